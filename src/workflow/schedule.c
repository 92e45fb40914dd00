/* The scheduling cycle. Each job is booked before any lower one is looked at. */
#include "workflow/queue.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/base/name_table.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/query.h"
#include "pg/result_row.h"
#include "pg/run_as.h"
#include "pg/subtransaction.h"
#include "tables/cycle_lock.h"
#include "request/request.h"
#include "events/record.h"
#include "workflow/job_request.h"
#include "workflow/launcher.h"
#include "workflow/plans.h"
#include "workflow/ready_jobs.h"

typedef enum JobOutcome {
    OUTCOME_STARTED,
    OUTCOME_PLANNED,
    OUTCOME_WAITING,
    OUTCOME_IMPOSSIBLE,
} JobOutcome;

static const char *const outcome_names[] = {"started", "planned", "waiting", "impossible"};
static const char *const state_after[] = {"running", "planned", "waiting", "impossible"};

typedef struct JobDecision {
    JobOutcome outcome;
    const char *reason;
    bool is_booked;
    Datum reservation, during, start;
} JobDecision;

typedef struct SchedulingCycle {
    MemoryContext context;
    Datum owner; /* The name of the role that runs it. */

    /* A cycle only adds bookings, so a request fares no better than the same one did before. */
    NameTable requests;
    List *precedents; /* The last JobDecision for each of those requests. */
} SchedulingCycle;

typedef struct JobBooking {
    Datum request, owner;
    Instant ready_since;
    const JobDecision *precedent;
    JobDecision decision;
} JobBooking;

static SqlQuery lock_job = {
    .text =
        "SELECT request FROM nodegroup.jobs"
        " WHERE dag = $1 AND name = $2 AND state IN ('waiting', 'impossible') FOR NO KEY UPDATE",
    .types = {TEXTOID, TEXTOID}};

/*
 * $2 is the start that this cycle last planned for the same request, so no earlier time need be
 * searched. That does not hold under a filter, which a booking's added load can make true.
 */
static SqlQuery reserve_job = {
    .text =
        "SELECT min(reservation), tstzrange(min(lower(during)), "
        "CASE WHEN NOT bool_or(upper_inf(during)) THEN max(upper(during)) END), min(lower(during)) "
        "FROM nodegroup.reserve(CASE WHEN $2 IS NOT NULL AND $1 ->> 'start' = 'earliest' "
        "AND NOT $1 ?| '{filter,otherwise,parts}' "
        "THEN $1 || jsonb_build_object('not_before', $2) ELSE $1 END, owner => $3)",
    .types = {JSONBOID, TIMESTAMPTZOID, TEXTOID}};

static SqlQuery store_decision = {
    .text = "UPDATE nodegroup.jobs SET state = $3, reason = $4, reservation = $5 "
            "WHERE dag = $1 AND name = $2 AND (state, reason, reservation) IS DISTINCT FROM ($3, "
            "$4, $5)",
    .types = {TEXTOID, TEXTOID, TEXTOID, TEXTOID, INT8OID}};

static void reserve(void *argument) {
    JobBooking *booking = argument;
    const JobDecision *precedent = booking->precedent;
    EventScope scope = events_begin();
    QueryResult booked = query_run(
        &reserve_job,
        (QueryRun){.values = (Datum[]){booking->request, precedent->start, booking->owner},
                   .nulls = precedent->outcome == OUTCOME_PLANNED ? "   " : " n "});
    Datum start = query_value(&booked, 0, 3, NULL);

    booking->decision = (JobDecision){
        .outcome = DatumGetTimestampTz(start) > clock_now() ? OUTCOME_PLANNED : OUTCOME_STARTED,
        .is_booked = true,
        .reservation = query_value(&booked, 0, 1, NULL),
        .during = query_value(&booked, 0, 2, NULL),
        .start = start,
    };
    if (booking->decision.outcome == OUTCOME_PLANNED)
        events_discard(scope);
    else
        events_end(scope, NULL, 0);
}

static void reserve_stored(void *booking) {
    request_run_for_job(((JobBooking *)booking)->ready_since, reserve, booking);
}

/* Errors that are not the request's fault end the cycle. */
static JobOutcome outcome_of(ErrorData *error) {
    int code = error->sqlerrcode, category = ERRCODE_TO_CATEGORY(code);

    if (code == ERRCODE_NG_BUSY || code == ERRCODE_NG_UNDECIDED)
        return OUTCOME_WAITING;
    if (code != ERRCODE_NG_IMPOSSIBLE && category != ERRCODE_DATA_EXCEPTION &&
        category != ERRCODE_PROGRAM_LIMIT_EXCEEDED && category != ERRCODE_FEATURE_NOT_SUPPORTED)
        ReThrowError(error);
    return OUTCOME_IMPOSSIBLE;
}

/* Under `max_wait`, equal requests mean the same only if their jobs have waited equally long. */
static JobDecision *precedent_of(SchedulingCycle *cycle, const Jsonb *request,
                                 Instant ready_since) {
    NgText key = {0};

    ng_text_append(&key, (const char *)&ready_since, sizeof(ready_since));
    ng_text_append(&key, (const char *)request, VARSIZE(request));

    MemoryContext before = MemoryContextSwitchTo(cycle->context);
    int number = name_table_intern(&cycle->requests, key.data, key.length);

    if (number == list_length(cycle->precedents))
        cycle->precedents = lappend(cycle->precedents, NG_NEW(JobDecision, 1));
    MemoryContextSwitchTo(before);
    return list_nth(cycle->precedents, number);
}

static JobDecision book(SchedulingCycle *cycle, const QueuedJob *job, Jsonb *request) {
    /* The time means nothing to a job without `max_wait`. */
    Instant ready_since = job->has_max_wait ? ready_jobs_since(job->dag, job->name) : INSTANT_MIN;
    JobDecision *precedent = precedent_of(cycle, request, ready_since);
    JobBooking booking = {.request = JsonbPGetDatum(request),
                          .owner = cycle->owner,
                          .ready_since = ready_since,
                          .precedent = precedent};

    if (precedent->reason)
        return *precedent;
    ErrorData *error = subtransaction_catch(reserve_stored, &booking);
    if (!error) {
        precedent->outcome = booking.decision.outcome;
        precedent->start = booking.decision.start;
        return booking.decision;
    }
    precedent->outcome = outcome_of(error);
    precedent->reason = MemoryContextStrdup(
        cycle->context,
        error->detail ? psprintf("%s: %s", error->message, error->detail) : error->message);
    return *precedent;
}

/* `stored` is the job's column request, or NULL. */
static JobDecision decide(SchedulingCycle *cycle, const QueuedJob *job, Jsonb *stored) {
    const char *flaw = job->flaw || !stored ? job->flaw : job_request_missing_file(stored);

    if (flaw)
        return (JobDecision){.outcome = OUTCOME_IMPOSSIBLE, .reason = flaw};

    Jsonb *request = stored ? job_request_to_book(stored) : NULL;
    return request ? book(cycle, job, request) : (JobDecision){.outcome = OUTCOME_STARTED};
}

/* Tells whether the job counts toward max_jobs, which impossible ones would always use up. */
static bool schedule_job(SchedulingCycle *cycle, const QueuedJob *job, ReturnSetInfo *result) {
    Datum names[] = {CStringGetTextDatum(job->dag), CStringGetTextDatum(job->name)};
    QueryResult locked = query_run(&lock_job, (QueryRun){.values = names});
    bool is_null;

    if (!locked.count) /* It was changed or removed after the queue was read. */
        return false;
    Datum request = query_value(&locked, 0, 1, &is_null);
    JobDecision decision = decide(cycle, job, is_null ? NULL : DatumGetJsonbP(request));

    Datum stored[] = {names[0], names[1], CStringGetTextDatum(state_after[decision.outcome]),
                      decision.reason ? CStringGetTextDatum(decision.reason) : 0,
                      decision.reservation};
    char stored_nulls[] = {' ', ' ', ' ', decision.reason ? ' ' : 'n',
                           decision.is_booked ? ' ' : 'n'};
    query_run(&store_decision, (QueryRun){.values = stored, .nulls = stored_nulls});
    if (job->has_max_wait && decision.outcome == OUTCOME_STARTED)
        ready_jobs_note(job->dag, NIL, list_make1(unconstify(char *, job->name)));

    Datum values[] = {names[0], names[1], CStringGetTextDatum(outcome_names[decision.outcome]),
                      decision.reservation, decision.during};
    bool nulls[] = {false, false, false, !decision.is_booked, !decision.is_booked};
    result_row_put(result, values, nulls, lengthof(values));
    return decision.outcome != OUTCOME_IMPOSSIBLE;
}

PG_FUNCTION_INFO_V1(workflow_schedule);
Datum workflow_schedule(PG_FUNCTION_ARGS) {
    int64 room = PG_ARGISNULL(0) ? PG_INT64_MAX : PG_GETARG_INT32(0);

    if (room < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_jobs must not be negative"));
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    /* Cycles take turns. One that cannot see the last one's work fails when it locks a job. */
    PreventCommandIfReadOnly("schedule()");
    cycle_lock(ExclusiveLock);
    Datum owner = CStringGetTextDatum(GetUserNameFromId(GetUserId(), false));
    RunAs before = launcher_begin();
    plans_give_back();

    List *queue = queue_ready_jobs();
    SchedulingCycle cycle = {.context = CurrentMemoryContext, .owner = owner};
    MemoryContext per_job = AllocSetContextCreate(cycle.context, "job", ALLOCSET_DEFAULT_SIZES);
    for (int i = 0; i < list_length(queue) && room > 0; i++) {
        MemoryContextSwitchTo(per_job);
        room -= schedule_job(&cycle, list_nth(queue, i), (ReturnSetInfo *)fcinfo->resultinfo);
        MemoryContextSwitchTo(cycle.context);
        MemoryContextReset(per_job);
    }
    run_as_end(before);
    return (Datum)0;
}
