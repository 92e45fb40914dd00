/* The side of the source: reading it, and the triggers that keep a table in step. */
#ifndef NODEGROUP_ATTACH_SOURCE_H
#define NODEGROUP_ATTACH_SOURCE_H

#include "connect/attach/attach_batch.h"

#include "storage/lockdefs.h"
#include "utils/snapshot.h"

/* The source, then its partitions, which it locks. */
List *attach_relations(Oid source, LOCKMODE mode);

/* A table whose rows, or whose partitions' rows, are all stored here. Only these get triggers. */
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

/* Tells the triggers that a scan has just mirrored rows whose events may still be to come. */
void attach_note_scan(Oid source);

/* Adds the rows of any other source to the batch. Needs SPI. */
void attach_query(AttachBatch *batch, Relation source);

/* Raises if a column is missing. */
AttrNumber *attach_columns(const AttachMapping *mapping, Relation relation);

/* Adds the triggers that the table or its partitions lack. */
void attach_create_triggers(Relation source, const AttachMapping *mapping);
void attach_drop_triggers(Oid source);

/* Whether a live table's changes reach the mirror, and under this mapping. */
bool attach_has_row_trigger(Relation relation, const AttachMapping *mapping);

/* The same of its partitions, and of TRUNCATE, which only a partition made since may miss. */
bool attach_has_all_triggers(Relation source, const AttachMapping *mapping);

/* The table or the ancestor that its row trigger was made on, if any. Reads no table of ours. */
Oid attach_source_of(Oid table);

bool attach_has_statement_trigger(Relation relation);

/* Whether a statement trigger will follow the row triggers, whichever ancestor was written to. */
bool attach_ancestors_have_statement_triggers(Relation relation);

/*
 * A parallel restore may load a partition after its parent has got the triggers, but always before
 * the partition gets its own. That dump holds the nodes of these rows too.
 */
bool attach_is_being_restored(Relation relation);

#endif
