/* The trigger that tells the caps when a column of `reservations` that they go by changes. */
#include "caps/cap_guard.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "tables/later_columns.h"
#include "index/log/own_changes.h"
#include "caps/cap_claims.h"

static bool has_changed(const TriggerData *trigger, int column) {
    bool was_null;
    Datum before = slot_getattr(trigger->tg_trigslot, column, &was_null);

    slot_getsomeattrs(trigger->tg_newslot, column);
    return !row_has_value(trigger->tg_newslot, column, before, was_null);
}

/* Whether the column has become NULL, or has ceased to be. */
static bool has_flipped(const TriggerData *trigger, int column) {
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

static bool has_spent_hours(const CapClaim *claim) {
    Span past = {INSTANT_MIN, clock_now()};

    return claim->quota && claim->quota->period != PERIOD_INSTANT &&
           spans_cut_to(&claim->windows, span_overlap(tally_range(claim->quota, clock_now()), past))
               .count;
}

/* `preemptible` and `pooled` hold for all of a reservation's time, so also for what has passed. */
static void refuse_refund(int64 reservation, const Allocations *rows) {
    Caps *caps = caps_read();
    UseReader old, new;
    ListCell *cell;

    if (!caps)
        return;
    CommandCounterIncrement();

    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    SnapshotData earlier = *latest;
    earlier.curcid = GetActiveSnapshot()->curcid;
    use_reader_open(&old, caps, &earlier, (Span){INSTANT_MIN, clock_now()});
    use_reader_open(&new, caps, latest, ALL_TIME);

    const Owned *before = use_reader_owned(&old, reservation);
    const Owned *after = use_reader_owned(&new, reservation);
    NodeUses past = use_reader_uses(&old, rows, before);
    List *claims = after->owner < 0 ? NIL : cap_claims_of(&old, &past);
    foreach (cell, claims) {
        const CapClaim *claim = lfirst(cell);

        if (!has_spent_hours(claim))
            continue;

        const char *term = claim->quota->term;
        bool is_exempt = !cap_counts(claim->cap, after->is_preemptible);
        bool pools_less = is_pooled_node(((const NodeUse *)linitial(claim->uses))->node) &&
                          amount_under_any_name(&after->pooled, term) <
                              amount_under_any_name(&before->pooled, term);
        if (is_exempt || pools_less)
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("reservation %lld has spent hours of %s, so it cannot %s",
                           (long long)reservation, cap_title(claim->cap),
                           is_exempt ? "become preemptible" : psprintf("pool less %s", term)),
                    errhint("Release it, and book the rest of its time as a %s reservation.",
                            is_exempt ? "preemptible" : "new"));
    }
    use_reader_close(&new);
    use_reader_close(&old);
    UnregisterSnapshot(latest);
}

/*
 * A WHEN clause would be compiled for every update, so the trigger itself looks at what has
 * changed. No row of allocations has, so the index's log must be told of their nodes here.
 */
PG_FUNCTION_INFO_V1(nodegroup_recount_reservation);
Datum nodegroup_recount_reservation(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_call_on(fcinfo, extension_relation("reservations"));
    TupleDesc columns = trigger->tg_newslot->tts_tupleDescriptor;

    if (!has_flipped(trigger, later_column(columns, LATER_PREEMPTIBLE) + 1) &&
        !has_flipped(trigger, RESERVATIONS_COLUMN_SERIES_START) &&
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
        refuse_refund(DatumGetInt64(id), &rows);
    }
    ALLOCATIONS_FOREACH (row, &rows)
        own_changes_add_allocation(row->node_id, row->during);
    if (is_judged)
        cap_guard_admit(&rows);
    return PointerGetDatum(NULL);
}
