/* The triggers that hold plain SQL to the rules of reservations. */
#include "reservation/guard.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "index/view.h"
#include "tables/node_tables.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "types/window_datum.h"
#include "reservation/ledger.h"
#include "reservation/truth.h"

static TriggerData *trigger_on(FunctionCallInfo fcinfo, IndexTable table) {
    Tables tables;

    view_lock_tables(&tables);
    return trigger_call_on(fcinfo, tables.identity.tables[table]);
}

/*
 * A dump may hold bookings that a shrunken node no longer has room for, and its tables load in any
 * order. Only the table's owner is believed, who could as well turn the triggers off.
 */
static bool is_restore(const TriggerData *trigger) {
    return restore_is_loading() &&
           has_privs_of_role(GetUserId(), trigger->tg_relation->rd_rel->relowner);
}

static Allocation allocation_in(TupleTableSlot *row) {
    slot_getallattrs(row);
    return allocation_from_columns(row->tts_values, row->tts_isnull);
}

static void check_sense(const Allocation *row) {
    const char *fault = NULL;

    for (int i = 0; i < row->share.count; i++)
        if (row->share.items[i].amount < 0)
            fault = "its share is negative";
    if (row->during.start >= row->during.end || row->during.start == INSTANT_MIN)
        fault = "its window is empty or has no start";
    if (row->maintenance && (row->share.count || row->exclusive_groups.count))
        fault = "maintenance takes no share and holds no group";
    if (fault)
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("allocation on node \"%s\" is invalid: %s", row->node, fault));
}

PG_FUNCTION_INFO_V1(nodegroup_normalize_allocation);
Datum nodegroup_normalize_allocation(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_ALLOCATIONS);
    bool updates = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
    TupleTableSlot *slot = updates ? trigger->tg_newslot : trigger->tg_trigslot;
    Allocation row = allocation_in(slot);

    check_sense(&row);
    if (slot->tts_isnull[ALLOCATIONS_COLUMN_NODE_ID - 1] ||
        (updates && strcmp(row.node, allocation_in(trigger->tg_trigslot).node) != 0)) {
        row.node_id = ledger_find_node(CStringGetTextDatum(row.node));
        if (!row.node_id)
            ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
                    errmsg("node \"%s\" does not exist", row.node));
    }

    int columns[] = {ALLOCATIONS_COLUMN_NODE_ID, ALLOCATIONS_COLUMN_DURING,
                     ALLOCATIONS_COLUMN_EXCLUSIVE};
    Datum values[] = {Int64GetDatum(row.node_id), window_to_datum(row.during),
                      BoolGetDatum(row.exclusive || row.maintenance || row.exclusive_groups.count)};
    bool nulls[lengthof(columns)] = {false};
    return PointerGetDatum(heap_modify_tuple_by_cols(
        updates ? trigger->tg_newtuple : trigger->tg_trigtuple,
        RelationGetDescr(trigger->tg_relation), lengthof(columns), columns, values, nulls));
}

PG_FUNCTION_INFO_V1(nodegroup_guard_inserted);
Datum nodegroup_guard_inserted(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_ALLOCATIONS);
    Allocations added = {0};

    if (ledger_is_splitting() || is_restore(trigger))
        return PointerGetDatum(NULL);
    for (TransitionRows rows = trigger_call_rows(trigger, trigger->tg_newtable);
         trigger_call_next_row(&rows);)
        allocations_add(&added, allocation_in(rows.row));
    guard_lock_and_check(&added);
    return PointerGetDatum(NULL);
}

static void add_stretch(Allocations *added, Allocation row, Instant start, Instant end) {
    row.during = (Span){Max(start, row.during.start), Min(end, row.during.end)};
    if (row.during.start < row.during.end)
        allocations_add(added, row);
}

/* Only what the row gains is checked, so that one in conflict can still shrink or be renamed. */
PG_FUNCTION_INFO_V1(nodegroup_guard_updated);
Datum nodegroup_guard_updated(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_ALLOCATIONS);
    Allocation before = allocation_in(trigger->tg_trigslot),
               row = allocation_in(trigger->tg_newslot);
    Allocations added = {0};

    if (row.reservation == before.reservation && row.node_id == before.node_id &&
        row.maintenance == before.maintenance && row.exclusive <= before.exclusive &&
        term_lists_equal(&row.exclusive_groups, &before.exclusive_groups) &&
        resources_fit(&row.share, &before.share)) {
        add_stretch(&added, row, INSTANT_MIN, before.during.start);
        add_stretch(&added, row, before.during.end, INSTANT_MAX);
    } else {
        allocations_add(&added, row);
    }
    guard_lock_and_check(&added);
    return PointerGetDatum(NULL);
}

static void refuse_removal(void *unused, TupleTableSlot *slot) {
    Allocation row = allocation_in(slot);
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("node \"%s\" cannot be removed while reservation %lld holds it", row.node,
                   (long long)row.reservation),
            errhint("Release or repair the reservation first. set_available keeps new ones away."));
}

/* The rows are locked by now, so no booking of them can still be on its way. */
PG_FUNCTION_INFO_V1(nodegroup_guard_removed_nodes);
Datum nodegroup_guard_removed_nodes(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_NODES);
    Truth truth;

    truth_open(&truth, (Span){clock_now(), INSTANT_MAX});
    if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event)) {
        rows_read_all(&truth.rows, TABLE_ALLOCATIONS, refuse_removal, NULL);
    } else {
        for (TransitionRows rows = trigger_call_rows(trigger, trigger->tg_oldtable);
             trigger_call_next_row(&rows);)
            rows_read_node(&truth.rows, TABLE_ALLOCATIONS,
                           DatumGetInt64(rows.row->tts_values[NODES_COLUMN_ID - 1]), refuse_removal,
                           NULL);
    }
    truth_close(&truth);
    return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(nodegroup_follow_rename);
Datum nodegroup_follow_rename(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_NODES);
    bool null;

    ledger_rename_node(DatumGetInt64(slot_getattr(trigger->tg_newslot, NODES_COLUMN_ID, &null)),
                       slot_getattr(trigger->tg_trigslot, NODES_COLUMN_NAME, &null),
                       slot_getattr(trigger->tg_newslot, NODES_COLUMN_NAME, &null));
    return PointerGetDatum(NULL);
}
