/* The triggers that hold every write, by a function or by plain SQL, to the rules of booking. */
#include "reservation/write/guard.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "pg/restore.h"
#include "pg/trigger_call.h"
#include "types/window_datum.h"
#include "tables/nodes/node_tables.h"
#include "tables/device_json.h"
#include "tables/later_columns.h"
#include "tables/turnarounds.h"
#include "index/claim_reader.h"
#include "index/view.h"
#include "caps/cap_guard.h"
#include "reservation/write/allocation_devices.h"
#include "reservation/write/device_filling.h"
#include "reservation/write/ledger.h"

/* Checks, once for each statement, that the trigger is on that table and that it is undamaged. */
static TriggerData *trigger_on(FunctionCallInfo fcinfo, IndexTable table) {
    if (!fcinfo->flinfo->fn_extra) {
        Tables tables;

        view_lock_tables(&tables);
        fcinfo->flinfo->fn_extra = trigger_call_on(fcinfo, tables.identity.tables[table]);
    }
    return (TriggerData *)fcinfo->context;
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
    if (row->maintenance && row->turnaround)
        fault = "maintenance has no turnaround";
    if (fault)
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("allocation on node \"%s\" is invalid: %s", row->node, fault));
}

static Allocation allocation_in_slot(TupleTableSlot *row) {
    slot_getallattrs(row);
    return allocation_in(row);
}

/* A row that comes to a node takes the node's turnaround, unless it is given one or restored. */
static bool lacks_turnaround(const TriggerData *trigger, const Allocation *row) {
    if (!TRIGGER_FIRED_BY_UPDATE(trigger->tg_event))
        return !turnaround_in_row(trigger->tg_trigslot, &(int64){0}) && !restore_is_loading();

    Allocation before = allocation_in_slot(trigger->tg_trigslot);
    return row->turnaround == before.turnaround &&
           (row->node_id != before.node_id || row->maintenance != before.maintenance);
}

static Jsonb *devices_of(const TriggerData *trigger, TupleTableSlot *slot, const Allocation *row) {
    Jsonb *written = devices_in_row(slot);

    if (!written || restore_is_loading())
        return written;
    if (!device_shares_are_well_formed(written))
        ereport(
            ERROR, errcode(ERRCODE_CHECK_VIOLATION),
            errmsg("allocation on node \"%s\" is invalid: its devices are malformed", row->node),
            errhint("Write {\"gpus\": {\"0\": 1, \"3\": 0.5}}, or leave them out to have them "
                    "chosen."));

    Allocation before = allocation_in_slot(trigger->tg_trigslot);
    DeviceShares devices = devices_normalized(row, slot == trigger->tg_trigslot ? NULL : &before);
    return devices.count && device_shares_equal(&devices, &row->devices)
               ? written
               : device_shares_to_json(&devices);
}

/* Returns the tuple itself if it is in normal form already, as a function's rows are. */
static HeapTuple with_normal_columns(HeapTuple tuple, const TupleTableSlot *slot,
                                     const Allocation *row, Jsonb *devices) {
    TupleDesc layout = slot->tts_tupleDescriptor;
    int columns[] = {ALLOCATIONS_COLUMN_NODE_ID, ALLOCATIONS_COLUMN_DURING,
                     ALLOCATIONS_COLUMN_EXCLUSIVE, later_column(layout, LATER_TURNAROUND) + 1,
                     later_column(layout, LATER_DEVICES) + 1};
    Datum values[] = {
        Int64GetDatum(row->node_id), window_to_datum(row->during),
        BoolGetDatum(row->exclusive || row->maintenance || row->exclusive_groups.count),
        turnaround_to_datum(row->turnaround), PointerGetDatum(devices)};
    bool nulls[lengthof(columns)] = {[lengthof(columns) - 1] = !devices};

    for (size_t i = 0; i < lengthof(columns); i++)
        if (!columns[i] || !row_has_value(slot, columns[i], values[i], nulls[i]))
            return heap_modify_tuple_by_cols(tuple, layout, lengthof(columns), columns, values,
                                             nulls);
    return tuple;
}

PG_FUNCTION_INFO_V1(nodegroup_normalize_allocation);
Datum nodegroup_normalize_allocation(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_ALLOCATIONS);
    bool updates = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
    TupleTableSlot *slot = updates ? trigger->tg_newslot : trigger->tg_trigslot;
    Allocation row = allocation_in_slot(slot);

    turnaround_check_row(slot);
    if (slot->tts_isnull[ALLOCATIONS_COLUMN_NODE_ID - 1] ||
        (updates && strcmp(row.node, allocation_in_slot(trigger->tg_trigslot).node) != 0)) {
        row.node_id = ledger_find_node(row.node);
        if (!row.node_id)
            ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
                    errmsg("node \"%s\" does not exist", row.node));
    }

    if (lacks_turnaround(trigger, &row)) {
        Snapshot latest = RegisterSnapshot(GetLatestSnapshot());

        claim_reader_set_turnarounds(latest, &(Allocations){.count = 1, .items = &row});
        UnregisterSnapshot(latest);
    }
    check_sense(&row);

    return PointerGetDatum(
        with_normal_columns(updates ? trigger->tg_newtuple : trigger->tg_trigtuple, slot, &row,
                            devices_of(trigger, slot, &row)));
}

PG_FUNCTION_INFO_V1(nodegroup_guard_inserted);
Datum nodegroup_guard_inserted(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_ALLOCATIONS);
    Allocations added = {0};

    /* Only a restore skips the guard. Its bookings may clash, and its nodes may come later. */
    if (restore_target() == RelationGetRelid(trigger->tg_relation))
        return PointerGetDatum(NULL);
    for (TransitionRows rows = trigger_call_rows(trigger, trigger->tg_newtable);
         trigger_call_next_row(&rows);)
        allocations_add(&added, allocation_in(rows.row));
    guard_admit(&added);
    return PointerGetDatum(NULL);
}

static void add_stretch(Allocations *added, Allocation row, Instant start, Instant end) {
    row.during = (Span){Max(start, row.during.start), Min(end, row.during.end)};
    if (row.during.start < row.during.end)
        allocations_add(added, row);
}

/* Adds what the row claims that it did not claim before. */
static void add_gains(Allocations *added, Allocation before, Allocation row) {
    if (row.reservation == before.reservation && row.node_id == before.node_id &&
        row.maintenance == before.maintenance && row.exclusive <= before.exclusive &&
        term_lists_equal(&row.exclusive_groups, &before.exclusive_groups) &&
        resources_fit(&row.share, &before.share) && !devices_are_gained(&row, &before)) {
        add_stretch(added, row, INSTANT_MIN, before.during.start);
        add_stretch(added, row, before.during.end, INSTANT_MAX);
        if (row.during.end <= before.during.end &&
            allocation_held_span(&row).end > allocation_held_span(&before).end) {
            turnaround_cut(&row.during, &row.turnaround,
                           (Span){allocation_held_span(&before).end, INSTANT_MAX});
            allocations_add(added, row);
        }
    } else {
        allocations_add(added, row);
    }
}

/* A row that gains nothing locks no node, so it can shrink or be renamed even when in conflict. */
PG_FUNCTION_INFO_V1(nodegroup_guard_updated);
Datum nodegroup_guard_updated(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_ALLOCATIONS);
    TransitionRows before = trigger_call_rows(trigger, trigger->tg_oldtable);
    TransitionRows after = trigger_call_rows(trigger, trigger->tg_newtable);
    Allocations added = {0}, handed_over = {0};

    /* The server appends each row's two versions to these tables together. */
    while (trigger_call_next_row(&before) && trigger_call_next_row(&after)) {
        Allocation old = allocation_in(before.row), row = allocation_in(after.row);

        add_gains(&added, old, row);
        if (strcmp(old.past_owner ? old.past_owner : "", row.past_owner ? row.past_owner : "") != 0)
            allocations_add(&handed_over, row);
    }
    if (trigger_call_next_row(&after))
        elog(ERROR, "an update of allocations has more new rows than old ones");
    guard_admit(&added);
    cap_guard_admit(&handed_over);
    return PointerGetDatum(NULL);
}

static void refuse_removal(void *unused, TupleTableSlot *slot) {
    Allocation row = allocation_in(slot);

    if (row.during.end <= clock_now()) /* A node may go during its turnaround. */
        return;
    ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("node \"%s\" cannot be removed while reservation %lld holds it", row.node,
                   (long long)row.reservation),
            errhint("Close the node with set_available. Then wait for the reservation to end, or "
                    "move it with repair."));
}

/* The nodes' rows are locked by now, so no booking of them can still be on its way. */
PG_FUNCTION_INFO_V1(nodegroup_guard_removed_nodes);
Datum nodegroup_guard_removed_nodes(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_NODES);
    Tables tables;

    view_lock_tables(&tables);
    CommandCounterIncrement();

    Rows unfinished = {&tables, RegisterSnapshot(GetLatestSnapshot()), clock_now()};
    if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event)) {
        rows_read_all(&unfinished, TABLE_ALLOCATIONS, refuse_removal, NULL);
    } else {
        for (TransitionRows rows = trigger_call_rows(trigger, trigger->tg_oldtable);
             trigger_call_next_row(&rows);)
            rows_read_node(&unfinished, TABLE_ALLOCATIONS,
                           DatumGetInt64(rows.row->tts_values[NODES_COLUMN_ID - 1]), refuse_removal,
                           NULL);
    }
    rows_close(&unfinished);
    UnregisterSnapshot(unfinished.snapshot);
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

PG_FUNCTION_INFO_V1(nodegroup_follow_devices);
Datum nodegroup_follow_devices(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_on(fcinfo, TABLE_NODES);
    bool null;

    devices_fill_node(DatumGetInt64(slot_getattr(trigger->tg_newslot, NODES_COLUMN_ID, &null)),
                      true);
    return PointerGetDatum(NULL);
}
