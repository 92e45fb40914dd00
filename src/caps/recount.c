/* The trigger that tells the caps when a reservation's owner, `pooled` or `preemptible` changes. */
#include "caps/cap_guard.h"

#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "tables/later_columns.h"
#include "index/log/own_changes.h"
#include "caps/uses.h"

static bool has_changed(const TriggerData *trigger, int column) {
    bool was_null;
    Datum before = slot_getattr(trigger->tg_trigslot, column, &was_null);

    slot_getsomeattrs(trigger->tg_newslot, column);
    return !row_has_value(trigger->tg_newslot, column, before, was_null);
}

/* Whether the column has become NULL, or has ceased to be. */
static bool has_flipped(const TriggerData *trigger, LaterColumn later) {
    int column = later_column(RelationGetDescr(trigger->tg_relation), later) + 1;

    return slot_attisnull(trigger->tg_trigslot, column) !=
           slot_attisnull(trigger->tg_newslot, column);
}

static Allocations latest_allocations(int64 reservation) {
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    UseReader reader;

    use_reader_open(&reader, NULL, latest, ALL_TIME);
    Allocations rows = use_reader_allocations(&reader, reservation);
    use_reader_close(&reader);
    UnregisterSnapshot(latest);
    return rows;
}

/*
 * Plain SQL adds and changes allocations without locking their reservation. Its guard would go by
 * the old owner while ours missed its rows, so one must wait for the other. The first lock here
 * conflicts with the one that a new row's foreign key takes.
 */
static void exclude_writers(Datum reservation) {
    static SqlQuery locks[] = {
        {"SELECT FROM nodegroup.reservations WHERE id = $1 FOR UPDATE", {INT8OID}},
        {"SELECT FROM nodegroup.allocations WHERE reservation = $1 FOR SHARE", {INT8OID}}};
    RunAs caller = run_as_owner();

    NG_FOREACH (lock, locks, lengthof(locks))
        query_run(lock, (QueryRun){.values = &reservation, .snapshot = GetLatestSnapshot()});
    run_as_end(caller);
}

/*
 * A WHEN clause would be compiled for every update, so the trigger itself looks at what has
 * changed. No row of allocations has, so the index's log must be told of their nodes here.
 */
PG_FUNCTION_INFO_V1(nodegroup_recount_reservation);
Datum nodegroup_recount_reservation(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_call_on(fcinfo, extension_relation("reservations"));
    TupleDesc columns = trigger->tg_newslot->tts_tupleDescriptor;

    if (!has_flipped(trigger, LATER_PREEMPTIBLE) &&
        !has_changed(trigger, RESERVATIONS_COLUMN_OWNER) &&
        !has_changed(trigger, later_column(columns, LATER_POOLED) + 1))
        return PointerGetDatum(NULL);

    bool is_null;
    Datum id = slot_getattr(trigger->tg_newslot, RESERVATIONS_COLUMN_ID, &is_null);
    bool is_judged =
        cap_guard_is_trying() || SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA;
    Allocations rows = latest_allocations(DatumGetInt64(id));

    /* A function that finds no rows is making the reservation, which nobody else can see. */
    if (is_judged && (rows.count || !cap_guard_is_trying()) && caps_read()) {
        exclude_writers(id);
        rows = latest_allocations(DatumGetInt64(id));
    }
    ALLOCATIONS_FOREACH (row, &rows)
        own_changes_add_allocation(row->node_id, row->during);
    if (is_judged)
        cap_guard_admit(&rows);
    return PointerGetDatum(NULL);
}
