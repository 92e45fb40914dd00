/* The triggers that tell the mirror of changes to the tables that it watches. */
#ifndef NODEGROUP_ATTACH_TRIGGERS_H
#define NODEGROUP_ATTACH_TRIGGERS_H

#include "connect/attach/attach_watch.h"

#include "commands/trigger.h"

/*
 * The arguments of a row trigger are the signature and then the columns to watch. On a view's
 * table, the signature is followed by the view's number and the number of routes, and each route
 * comes first as the table's column and the view's. The other trigger has only the number there.
 */
enum {
    ARGUMENT_SIGNATURE,
    ARGUMENT_VIEW,
    ARGUMENT_ROUTE_COUNT,
    ARGUMENT_ROUTES
};

/* Whether a row trigger was called for an UPDATE that left these arguments' columns as they were.
 */
bool attach_is_idle_update(FunctionCallInfo fcinfo, int first_column);

/* Whether the mirror can do nothing now. A later refresh catches up. */
bool attach_is_paused(void);

/*
 * Adds and replaces triggers until they match the watch, and drops them if it has an obstacle.
 * With `enables`, those that do not fire always are replaced too.
 */
void attach_place_triggers(const AttachWatch *watch, bool enables);
void attach_drop_triggers(Oid source, int view_number);

/* Waits for the writers of the tables that have the source's triggers, and lists those tables. */
List *attach_lock_writers(Oid source, int view_number);

/*
 * Whether each table has its row trigger, made for this mapping and the watch's reader. Whoever
 * could change the stored mapping thus cannot widen it without the right to make the triggers.
 */
bool attach_is_signed(const AttachWatch *watch, Jsonb *mapping);

/* Whether the triggers match the watch, and fire. A new partition may lack a statement trigger. */
bool attach_has_all_triggers(const AttachWatch *watch);

/* Whether an attached table's changes reach the mirror, and under this mapping. */
bool attach_has_row_trigger(Relation relation, const AttachMapping *mapping);

/* The attached table that a table is, or is a partition of, going by the triggers alone. */
Oid attach_source_of(Oid table);

bool attach_has_statement_trigger(Relation relation);

/* Whether a statement trigger will follow the row triggers, whichever ancestor was written to. */
bool attach_ancestors_have_statement_triggers(Relation relation);

/*
 * A parallel restore may load a partition after its parent has got the triggers, but always before
 * the partition gets its own. That dump holds the nodes of these rows too.
 */
bool attach_is_being_restored(Relation relation, int view_number);

#endif
