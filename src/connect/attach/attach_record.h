/* Turns a row of a source into the fields of a node. */
#ifndef NODEGROUP_ATTACH_RECORD_H
#define NODEGROUP_ATTACH_RECORD_H

#include "connect/attach/attach_mapping.h"

#include "executor/tuptable.h"

/* A row of a source as a node. */
typedef struct AttachRecord {
    const char *key; /* "" if the row has none */
    const char *name;
    const char *error; /* why the row is unusable; then the rest is unset */
    Datum sections[ATTACH_SECTIONS];
    bool available;
    const char *reason; /* why it is not available, or NULL */
} AttachRecord;

/* These run no function that a user could have written, such as a cast. */
const char *attach_row_key(const AttachMapping *mapping, TupleTableSlot *row,
                           const AttrNumber *columns);
bool attach_row_is_node(const AttachMapping *mapping, TupleTableSlot *row,
                        const AttrNumber *columns);
bool attach_row_is_available(const AttachMapping *mapping, TupleTableSlot *row,
                             const AttrNumber *columns);
AttachRecord attach_row_record(const AttachMapping *mapping, TupleTableSlot *row,
                               const AttrNumber *columns);

/* A column's value as text that its type reads back, or NULL. */
char *attach_cell_text(TupleTableSlot *row, AttrNumber column);

/* Makes values print alike for every writer, until the present level of settings ends. */
void attach_fix_settings(void);

#endif
