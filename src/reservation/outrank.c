#include "reservation/outrank.h"

#include "utils/timestamp.h"

#include "pg/run_as.h"
#include "pg/subtransaction.h"
#include "tables/cycle_lock.h"

/* Plans on other nodes can be in the way too: through a group, a pool or a limit. */
typedef enum DroppedPlans {
    DROPS_NONE,
    DROPS_ON_OWN_NODES,
    DROPS_ANYWHERE,
} DroppedPlans;

typedef struct Outranking {
    const Booker *booker;
    Instant until;
    DroppedPlans dropped;
    bool is_booked;
} Outranking;

/* A trigger on jobs deletes the plans. */
static void drop_plans(const Outranking *attempt) {
    static SqlQuery give_way = {
        "WITH own AS (SELECT node_id, turnaround FROM nodegroup.allocations WHERE reservation = $1)"
        " UPDATE nodegroup.jobs j SET state = 'waiting', reservation = NULL"
        " WHERE state NOT IN ('succeeded', 'failed', 'cancelled') AND state = 'planned' AND ("
        "  SELECT true FROM nodegroup.allocations a WHERE a.reservation = j.reservation"
        "  AND lower(a.during) - (SELECT coalesce(max(turnaround), '0') FROM own) < $2"
        "  AND ($3 OR a.node_id IN (SELECT node_id FROM own)) LIMIT 1)",
        {INT8OID, TIMESTAMPTZOID, BOOLOID}};
    Datum values[] = {Int64GetDatum(attempt->booker->reservation->id),
                      TimestampTzGetDatum(attempt->until),
                      BoolGetDatum(attempt->dropped == DROPS_ANYWHERE)};

    cycle_lock(ShareLock);
    query_run_as_owner(&give_way, (QueryRun){.values = values});
}

static bool drop_plans_and_book(void *state) {
    Outranking *attempt = state;

    if (attempt->dropped != DROPS_NONE)
        drop_plans(attempt);
    return attempt->is_booked = booking_run(attempt->booker);
}

static void attempt_booking(void *attempt) {
    subtransaction_try(drop_plans_and_book, attempt);
}

bool outrank_booking_run(const Booker *booker, Instant until) {
    Outranking attempt = {booker, until};

    if (!booker->reservation->runs_job)
        return booking_run(booker);
    for (;; attempt.dropped++) {
        ErrorData *error = subtransaction_catch(attempt_booking, &attempt);
        bool is_last = attempt.dropped == DROPS_ANYWHERE;

        if (error && (is_last || ERRCODE_TO_CATEGORY(error->sqlerrcode) !=
                                     ERRCODE_TO_CATEGORY(ERRCODE_NG_BUSY)))
            ReThrowError(error);
        if (!error && (attempt.is_booked || is_last))
            return attempt.is_booked;
    }
}
