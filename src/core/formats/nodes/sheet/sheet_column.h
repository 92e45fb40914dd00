/*
 * A column of a CSV file, or a key of a keyvalue file: what its heading means and what its cells
 * are. Every cell is observed before any is stored, so that all are read by one rule.
 */
#ifndef NODEGROUP_SHEET_COLUMN_H
#define NODEGROUP_SHEET_COLUMN_H

#include "core/formats/nodes/node_reader.h"

#define SHEET_MAX_COLUMNS 1000

typedef enum ColumnUse {
    COLUMN_PROPERTY,
    COLUMN_RESOURCE,
    COLUMN_METRIC,
    COLUMN_AVAILABLE,
    COLUMN_REASON,
    COLUMN_NAME,
    COLUMN_SKIPPED,
} ColumnUse;

/* Sets of these say which decimal marks a cell can be read with. */
enum {
    MARK_POINT = 1,
    MARK_COMMA = 2,
    MARK_EITHER = 3
};

typedef struct SheetColumn {
    Chars heading;
    ColumnUse use;
    const char *term;
    Quantity unit;
    bool says_bytes; /* The heading gives bytes as the unit. */
    bool is_known;   /* to the vocabulary, or as a column of nodes */

    /* What has been observed. */
    int number_count, stray_count; /* A stray is a cell that is no number. */
    int boolean_count, word_count; /* These strays are true or false, or else have no digit. */
    bool has_label;                /* a cell in quotes, or a number that must keep its form */
    bool has_padded_fraction, has_mixed_fractions;
    size_t fraction_digits;
    int ruled_out;          /* Some cell cannot be read with these decimal marks. */
    Chars stray, ambiguous; /* the first of each */
    int stray_line, ambiguous_line;

    /* What has been settled. */
    int mark;
    FieldKind kind; /* of the cells that can be read so; the others are text */
    bool is_list, is_status;

    /* Of a resource: what has been stored in all, and up to the latest row of totals. */
    Quantity sum, subtotal;
} SheetColumn;

SheetColumn sheet_column(const NodeReader *reader, Chars heading);

/* `is_label` keeps a property's cell, and so its column, from being a number or a boolean. */
void sheet_observe(const NodeReader *reader, SheetColumn *column, Chars cell, bool is_label);

/* `delimiter` is the file's, and tells which decimal mark to expect. */
bool sheet_settle(NodeReader *reader, SheetColumn *columns, int count, char delimiter);

/*
 * Names the source of a file by its format and its terms, in whatever order it has them. A file
 * with other terms describes other things about the nodes, and leaves what this one has said.
 */
const char *sheet_source(const char *format, const SheetColumn *columns, int count);

/* `is_repeat` if the record may have the column's term already. */
bool sheet_store(NodeReader *reader, SheetColumn *column, Chars cell, bool is_repeat);

/* Call this after a node's cells. If none has given the cpus, they follow from the sockets. */
bool sheet_finish_node(NodeReader *reader);

/* Whether a cell holds the sum of its resource so far, or since the latest row of totals. */
bool sheet_is_total(NodeReader *reader, SheetColumn *column, Chars cell);

#endif
