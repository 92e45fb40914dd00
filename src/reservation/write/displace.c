#include "reservation/write/displace.h"

#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/run_as.h"
#include "index/copies/intents.h"
#include "events/record.h"
#include "reservation/write/ledger.h"

/* Whoever changes a job locks it before its reservation, and that before its allocations. */
#define JOBS_OF "nodegroup.jobs WHERE reservation = $1 AND state IN ('planned', 'running')"
#define RESERVATION_OF "nodegroup.reservations WHERE id = $1"

static QueryResult run(SqlQuery *query, int64 reservation, Instant ends) {
    Datum values[] = {Int64GetDatum(reservation), TimestampTzGetDatum(ends),
                      TimestampTzGetDatum(clock_now())};

    return query_run_as_owner(query, (QueryRun){.values = values});
}

static LockOutcome try_lock(const Victim *victim) {
    static SqlQuery busy_jobs = {"SELECT FROM " JOBS_OF " AND ctid NOT IN ("
                                 " SELECT ctid FROM " JOBS_OF " FOR NO KEY UPDATE SKIP LOCKED)",
                                 {INT8OID}};
    static SqlQuery lock = {"SELECT ctid FROM " RESERVATION_OF " FOR NO KEY UPDATE SKIP LOCKED",
                            {INT8OID}};
    ItemPointerData version = victim->preemptible->version, busy_row;
    int64 id = victim->preemptible->reservation;

    if (run(&busy_jobs, id, 0).count)
        return LOCKS_CONTESTED;

    QueryResult locked = run(&lock, id, 0);
    if (!locked.count)
        return LOCKS_CONTESTED;
    if (!ItemPointerEquals(&version,
                           (ItemPointer)DatumGetPointer(query_value(&locked, 0, 1, NULL))))
        return LOCKS_OUTDATED;
    return ledger_try_lock_allocations(id, ALL_TIME, &busy_row) ? LOCKS_TAKEN : LOCKS_CONTESTED;
}

void displace_await(int64 reservation) {
    static SqlQuery locks[] = {
        {"SELECT FROM " JOBS_OF " FOR NO KEY UPDATE", {INT8OID}},
        {"SELECT FROM " RESERVATION_OF " FOR NO KEY UPDATE", {INT8OID}},
        {"SELECT FROM nodegroup.allocations WHERE reservation = $1 FOR NO KEY UPDATE", {INT8OID}}};

    NG_FOREACH (lock, locks, lengthof(locks))
        run(lock, reservation, 0);
}

/*
 * A planned job only loses its plan. One that runs goes on until its new end, and may not overrun
 * that. For those that wait from now on, the trigger on jobs releases the reservation.
 */
static void end_victim(const Victim *victim) {
    static SqlQuery stop_job = {
        "UPDATE nodegroup.jobs SET"
        "  state = CASE WHEN state = 'running' AND $2 > $3 THEN state ELSE 'waiting' END,"
        "  reason = CASE state WHEN 'running' THEN '" PREEMPTED_REASON "' END,"
        "  reservation = CASE state WHEN 'running' THEN reservation END"
        " WHERE reservation = $1 AND state IN ('planned', 'running') RETURNING reason IS NULL",
        {INT8OID, TIMESTAMPTZOID, TIMESTAMPTZOID}};
    static SqlQuery mark = {
        "UPDATE nodegroup.reservations SET preempted_at = $2, overruns_at = NULL WHERE id = $1",
        {INT8OID, TIMESTAMPTZOID}};
    int64 id = victim->preemptible->reservation;
    EventScope scope = events_begin();
    QueryResult jobs = run(&stop_job, id, victim->ends);

    if (!jobs.count || !DatumGetBool(query_value(&jobs, 0, 1, NULL))) {
        run(&mark, id, victim->ends);
        ledger_trim(id, &(Cut){{victim->ends, INSTANT_MAX}});
        ledger_update_during(id);
    }
    events_end(scope, "preempt", id);
}

LockOutcome displace_try(const Victims *victims, int64 *busy) {
    NG_FOREACH (victim, victims->items, victims->count) {
        LockOutcome outcome = try_lock(victim);

        if (outcome == LOCKS_CONTESTED)
            *busy = victim->preemptible->reservation;
        if (outcome != LOCKS_TAKEN)
            return outcome;
    }
    intents_note_release(clock_now());
    NG_FOREACH (victim, victims->items, victims->count)
        end_victim(victim);
    return LOCKS_TAKEN;
}
