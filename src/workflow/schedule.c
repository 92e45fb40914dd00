/* The scheduling cycle. Each job is booked before any lower one is looked at. */
#include "workflow/queue.h"

#include "access/xact.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "core/base/name_table.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/run_as.h"
#include "pg/statement.h"
#include "pg/result_row.h"
#include "pg/subtransaction.h"
#include "request/request.h"

typedef enum Outcome {
    OUTCOME_STARTED,
    OUTCOME_PLANNED,
    OUTCOME_WAITING,
    OUTCOME_IMPOSSIBLE,
} Outcome;

static const char *const outcome_names[] = {"started", "planned", "waiting", "impossible"};
static const char *const state_after[] = {"running", "planned", "waiting", "impossible"};

typedef struct Verdict {
    Outcome outcome;
    const char *reason;
    bool is_booked;
    Datum reservation, during, start;
} Verdict;

typedef struct Cycle {
    MemoryContext context;

    /* A cycle only adds bookings, so a request fares no better than the same one did before. */
    NameTable requests;
    List *precedents;
} Cycle;

typedef struct Booking {
    Datum request;
    const Verdict *precedent;
    Verdict verdict;
} Booking;

/* The trigger that releases them fires once all these rows are locked. */
static const Statement give_back_plans = {
    "UPDATE nodegroup.jobs SET state = 'waiting', reservation = NULL WHERE state = 'planned'"};

/* A job starts when it can and need not end, also under a patch that takes those keys back. */
#define WITH_JOB_TIMES(document, add_missing)                                                      \
    "jsonb_set(jsonb_set(" document ", '{start}', "                                                \
    "CASE WHEN lower(btrim(" document " ->> 'start')) <> 'now' THEN " document " -> 'start' "      \
    "ELSE '\"earliest\"' END, " add_missing "), '{duration}', "                                    \
    "coalesce(nullif(" document " -> 'duration', 'null'), '\"infinity\"'), " add_missing ")"
#define JOB_REQUEST WITH_JOB_TIMES("request", "true")
#define JOB_PATCH WITH_JOB_TIMES("patch", "false")

static Statement claim_job = {
    "SELECT CASE WHEN jsonb_typeof(request) = 'object' THEN " JOB_REQUEST " || "
    "CASE WHEN jsonb_typeof(request -> 'otherwise') = 'array' THEN "
    "jsonb_build_object('otherwise', ARRAY("
    "SELECT CASE WHEN jsonb_typeof(patch) = 'object' THEN " JOB_PATCH " ELSE patch END "
    "FROM jsonb_array_elements(request -> 'otherwise') AS patch)) ELSE '{}' END "
    "ELSE nullif(request, 'null') END "
    "FROM nodegroup.jobs WHERE dag = $1 AND name = $2 AND state IN ('waiting', 'impossible') "
    "FOR NO KEY UPDATE",
    {TEXTOID, TEXTOID}};

/* $2 spares a long queue the search of times that are known to be full. A filter may seek load. */
static Statement reserve_job = {
    "SELECT min(reservation), tstzrange(min(lower(during)), "
    "CASE WHEN NOT bool_or(upper_inf(during)) THEN max(upper(during)) END), min(lower(during)) "
    "FROM nodegroup.reserve(CASE WHEN $2 IS NOT NULL AND $1 ->> 'start' = 'earliest' "
    "AND NOT $1 ?| '{filter,otherwise,parts}' "
    "THEN $1 || jsonb_build_object('not_before', $2) ELSE $1 END)",
    {JSONBOID, TIMESTAMPTZOID}};

static Statement store_verdict = {
    "UPDATE nodegroup.jobs SET state = $3, reason = $4, reservation = $5 "
    "WHERE dag = $1 AND name = $2 AND (state, reason, reservation) IS DISTINCT FROM ($3, $4, $5)",
    {TEXTOID, TEXTOID, TEXTOID, TEXTOID, INT8OID}};

static uint64 execute(Statement *statement, Datum *values, const char *nulls) {
    SPI_freetuptable(SPI_tuptable);
    return statement_run(statement, values, nulls, InvalidSnapshot);
}

static void reserve(void *argument) {
    Booking *booking = argument;
    const Verdict *precedent = booking->precedent;

    execute(&reserve_job, (Datum[]){booking->request, precedent->start},
            precedent->outcome == OUTCOME_PLANNED ? "  " : " n");
    Datum start = statement_result(3, NULL);
    booking->verdict = (Verdict){
        .outcome = DatumGetTimestampTz(start) > clock_now() ? OUTCOME_PLANNED : OUTCOME_STARTED,
        .is_booked = true,
        .reservation = statement_result(1, NULL),
        .during = datumCopy(statement_result(2, NULL), false, -1),
        .start = start,
    };
}

static void reserve_stored(void *booking) {
    request_run_for_job(reserve, booking);
}

/* Errors that are not the request's fault end the cycle. */
static Outcome outcome_of(ErrorData *error) {
    int code = error->sqlerrcode, category = ERRCODE_TO_CATEGORY(code);

    if (code == ERRCODE_NG_BUSY || code == ERRCODE_NG_UNDECIDED)
        return OUTCOME_WAITING;
    if (code != ERRCODE_NG_IMPOSSIBLE && category != ERRCODE_DATA_EXCEPTION &&
        category != ERRCODE_PROGRAM_LIMIT_EXCEEDED && category != ERRCODE_FEATURE_NOT_SUPPORTED)
        ReThrowError(error);
    return OUTCOME_IMPOSSIBLE;
}

static Verdict *precedent_of(Cycle *cycle, const Jsonb *request) {
    MemoryContext before = MemoryContextSwitchTo(cycle->context);
    int number = name_table_intern(&cycle->requests, (const char *)request, VARSIZE(request));

    if (number == list_length(cycle->precedents))
        cycle->precedents = lappend(cycle->precedents, NG_NEW(Verdict, 1));
    MemoryContextSwitchTo(before);
    return list_nth(cycle->precedents, number);
}

static Verdict book(Cycle *cycle, Jsonb *request) {
    Verdict *precedent = precedent_of(cycle, request);
    Booking booking = {.request = JsonbPGetDatum(request), .precedent = precedent};

    if (precedent->reason)
        return *precedent;
    ErrorData *error = subtransaction_catch(reserve_stored, &booking);
    if (!error) {
        precedent->outcome = booking.verdict.outcome;
        precedent->start = booking.verdict.start;
        return booking.verdict;
    }
    precedent->outcome = outcome_of(error);
    precedent->reason = MemoryContextStrdup(
        cycle->context,
        error->detail ? psprintf("%s: %s", error->message, error->detail) : error->message);
    return *precedent;
}

/* Tells whether the job counts toward max_jobs, as an impossible one must not: it would block. */
static bool schedule_job(Cycle *cycle, const QueuedJob *job, ReturnSetInfo *result) {
    Datum names[] = {CStringGetTextDatum(job->dag), CStringGetTextDatum(job->name)};
    Verdict verdict = {.outcome = OUTCOME_STARTED};
    bool needs_no_nodes;

    if (!execute(&claim_job, names, NULL)) /* finished or removed meanwhile */
        return false;
    Datum request = statement_result(1, &needs_no_nodes);
    if (job->flaw)
        verdict = (Verdict){.outcome = OUTCOME_IMPOSSIBLE, .reason = job->flaw};
    else if (!needs_no_nodes)
        verdict = book(cycle, DatumGetJsonbPCopy(request));

    execute(&store_verdict,
            (Datum[]){names[0], names[1], CStringGetTextDatum(state_after[verdict.outcome]),
                      verdict.reason ? CStringGetTextDatum(verdict.reason) : 0,
                      verdict.reservation},
            (char[]){' ', ' ', ' ', verdict.reason ? ' ' : 'n', verdict.is_booked ? ' ' : 'n'});

    Datum values[] = {names[0], names[1], CStringGetTextDatum(outcome_names[verdict.outcome]),
                      verdict.reservation, verdict.during};
    bool nulls[] = {false, false, false, !verdict.is_booked, !verdict.is_booked};
    result_row_put(result, values, nulls, lengthof(values));
    return verdict.outcome != OUTCOME_IMPOSSIBLE;
}

PG_FUNCTION_INFO_V1(workflow_schedule);
Datum workflow_schedule(PG_FUNCTION_ARGS) {
    int64 room = PG_ARGISNULL(0) ? PG_INT64_MAX : PG_GETARG_INT32(0);

    if (room < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_jobs must not be negative"));
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    /* Cycles take turns. One whose snapshot is older than the last fails on a job's row. */
    PreventCommandIfReadOnly("schedule()");
    LockDatabaseObject(extension_relation("jobs"), InvalidOid, 0, ExclusiveLock);
    RunAs before = run_as_begin(GetUserId(), 0);
    SPI_connect();
    statement_run_once(give_back_plans, NULL, InvalidSnapshot);

    List *queue = queue_ready_jobs();
    Cycle cycle = {CurrentMemoryContext};
    MemoryContext per_job = AllocSetContextCreate(cycle.context, "job", ALLOCSET_DEFAULT_SIZES);
    for (int i = 0; i < list_length(queue) && room > 0; i++) {
        MemoryContextSwitchTo(per_job);
        room -= schedule_job(&cycle, list_nth(queue, i), (ReturnSetInfo *)fcinfo->resultinfo);
        MemoryContextSwitchTo(cycle.context);
        MemoryContextReset(per_job);
    }
    SPI_finish();
    run_as_end(before);
    return (Datum)0;
}
