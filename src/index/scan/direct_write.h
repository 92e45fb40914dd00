/*
 * Writes rows without planning a statement or firing triggers, for load reports and the logs. The
 * caller does what the extension's own triggers would have done, which includes own_changes_add.
 */
#ifndef NODEGROUP_DIRECT_WRITE_H
#define NODEGROUP_DIRECT_WRITE_H

#include "index/scan/tables.h"

#include "nodes/execnodes.h"

typedef struct DirectWrite {
    Relation table;
    EState *state;
    ResultRelInfo *target;
    TupleTableSlot *row; /* the caller fills its values and nulls before each write */
} DirectWrite;

/*
 * False if the site has added a column, a trigger, a rule or row security to the table, which only
 * SQL would honour. Added constraints and indexes hold either way. Checks no privileges.
 */
bool direct_write_begin(DirectWrite *write, const Tables *tables, IndexTable source, int columns);

/* Waits for other writers. False, with nothing written, if one has changed the row. */
bool direct_write_update(DirectWrite *write, ItemPointer old_row);

void direct_write_end(DirectWrite *write);

/* For an internal log, which has no constraints to check and no site's additions. */
void direct_write_open(DirectWrite *write, Oid relation);
void direct_write_append(DirectWrite *write);
void direct_write_close(DirectWrite *write);

#endif
