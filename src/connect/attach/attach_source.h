/* The side of the source: reading it, and the triggers that keep a table in step. */
#ifndef NODEGROUP_ATTACH_SOURCE_H
#define NODEGROUP_ATTACH_SOURCE_H

#include "connect/attach/attach_batch.h"

#include "storage/lockdefs.h"
#include "utils/snapshot.h"

/* Lists the source and then its partitions, which it locks. */
List *attach_relations(Oid source, LOCKMODE mode);

/* Whether the source is a table whose rows are all stored here. Only such a table gets triggers. */
bool attach_is_live(Relation source);

/* Raises unless the current user may read every mapped column of every row. */
void attach_check_readable(Relation source, const AttachMapping *mapping);

/* Whether the table, or one of its partitions, has had no row since it was created or truncated. */
bool attach_has_unfilled_table(Oid source);

typedef void (*AttachRowHandler)(AttachBatch *batch, TupleTableSlot *row,
                                 const AttrNumber *columns);

/*
 * Reads a live table directly: no privilege is checked and none of its owner's code runs. Raises
 * if it has got a foreign partition since.
 */
void attach_scan(AttachBatch *batch, Snapshot snapshot, AttachRowHandler handler);

/* Tells the triggers that a scan has just mirrored rows whose events may still be to come. */
void attach_note_scan(Oid source);

/* Adds the rows of any other source to the batch. */
void attach_query(AttachBatch *batch, Relation source);

/* Raises if a column is missing. */
AttrNumber *attach_columns(const AttachMapping *mapping, Relation relation);

/* Adds the triggers that the table or its partitions lack. */
void attach_create_triggers(Relation source, const AttachMapping *mapping);
void attach_drop_triggers(Oid source);

/* Whether a live table's changes reach the mirror, and under this mapping. */
bool attach_has_row_trigger(Relation relation, const AttachMapping *mapping);

/* The same, of its partitions too. A partition that is new may lack the statement trigger. */
bool attach_has_all_triggers(Relation source, const AttachMapping *mapping);

/* The attached table that a table is, or is a partition of, going by the triggers alone. */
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
