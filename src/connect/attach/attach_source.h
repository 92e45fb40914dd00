/* Reads the rows of a source. */
#ifndef NODEGROUP_ATTACH_SOURCE_H
#define NODEGROUP_ATTACH_SOURCE_H

#include "connect/attach/attach_batch.h"

#include "storage/lockdefs.h"
#include "utils/snapshot.h"

#define ATTACH_THIS_SERVER "(SELECT system_identifier FROM pg_control_system())"

char *attach_name_of(Oid relation);

/* Lists the source and then its partitions, which it locks. */
List *attach_relations(Oid source, LOCKMODE mode);

/* Whether the source is a table whose rows are all stored here. */
bool attach_is_live(Relation source);

/* Raises unless the current user may read every mapped column of every row. */
void attach_check_readable(Relation source, const AttachMapping *mapping);

typedef void (*AttachRowHandler)(AttachBatch *batch, TupleTableSlot *row,
                                 const AttrNumber *columns);

/*
 * Reads a live table directly: no privilege is checked and none of its owner's code runs. Raises
 * if it has got a foreign partition since.
 */
void attach_scan(AttachBatch *batch, Snapshot snapshot, AttachRowHandler handler);

/* Which role reads a view or a foreign table for the current user. Raises if none may. */
Oid attach_reader_of(Relation source);

/* Selects the rows of a view whose column, given by its place in the mapping, has such a value. */
typedef struct AttachFilter {
    int column;
    List *values; /* as text */
} AttachFilter;

/* Reads any other source as `reader`, under the snapshot. Without a filter it reads every row. */
void attach_query(AttachBatch *batch, Oid reader, Snapshot snapshot, const AttachFilter *filter,
                  AttachRowHandler handler);

/*
 * A dump can hold a source without its rows, whose nodes would then be deleted with all that admins
 * have put on them. This raises in that case. `missing` are the links that have no row.
 */
void attach_refuse_unloaded(AttachBatch *batch, List *missing);

/* Raises if a column is missing. */
AttrNumber *attach_columns(const AttachMapping *mapping, Relation relation);

#endif
