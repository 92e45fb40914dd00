/* The header and the cells of sinfo's output, whether aligned or parted by a delimiter. */
#ifndef NODEGROUP_SINFO_TABLE_H
#define NODEGROUP_SINFO_TABLE_H

#include "core/formats/nodes/node_reader.h"

#define SINFO_MAX_COLUMNS 100

typedef enum SinfoSubject {
    SINFO_NODE,
    SINFO_PARTITION,
    SINFO_INERT, /* It cannot change what is booked or where. */
} SinfoSubject;

typedef struct SinfoColumn {
    const char *heading;
    SinfoSubject subject;
    const char *key; /* in most cases that of slurm.conf or scontrol */
} SinfoColumn;

typedef struct SinfoHeader {
    Chars line;
    char delimiter; /* zero if white space parts the columns */
    int count;
    Chars headings[SINFO_MAX_COLUMNS];
    size_t widths[SINFO_MAX_COLUMNS]; /* to which values are cut, or zero if that is not known */
    const SinfoColumn *columns[SINFO_MAX_COLUMNS]; /* NULL for an empty heading */
} SinfoHeader;

bool sinfo_is_header(Chars line);

/* Leaves the scan after the header. */
bool sinfo_find_header(NodeReader *reader, LineScan *lines, SinfoHeader *header);

/* The first column under any of the headings, which have "|" between them; else -1. */
int sinfo_column_of(const SinfoHeader *header, const char *headings);

bool sinfo_is_row(const SinfoHeader *header, Chars line);

/* Fills in a cell for each column. */
bool sinfo_split_row(NodeReader *reader, const SinfoHeader *header, Chars line, Chars *cells);

#endif
