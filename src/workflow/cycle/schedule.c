/*
 * The scheduling cycle. It decides on all ready jobs in their order, each before any lower one is
 * looked at, on a scenario that lacks the last cycle's plans. It then writes what differs from the
 * tables, all at once. If that fails, because another transaction or a site's trigger is in the
 * way, it starts again and books one job at a time. A long queue in which nothing has changed
 * keeps its plans without a search.
 */
#include "workflow/cycle/job_placer.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/result_row.h"
#include "pg/subtransaction.h"
#include "types/window_datum.h"
#include "tables/cycle_lock.h"
#include "index/copies/intents.h"
#include "events/record.h"
#include "workflow/cycle/job_order.h"
#include "workflow/dags/job_rights.h"
#include "workflow/cycle/preempted_jobs.h"
#include "workflow/cycle/ready_jobs.h"
#include "workflow/cycle/steady_queue.h"

typedef struct Cycle {
    int64 max_jobs, plan_depth;
    const char *runner; /* The name of the role that has called it. */
    Queue queue;
    Plans plans;
    JobPlacer *placer;
    List *decided; /* The jobs that it has got to, in their order. */
    int64 started, planned;
} Cycle;

/* Reads the jobs under a new snapshot, which stays active. */
static void begin_attempt(Cycle *cycle) {
    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();
    clock_advance(intents_last_release());
    cycle->queue = queue_read();
    cycle->decided = NIL;
    cycle->started = cycle->planned = 0;
}

static void read_plans(Cycle *cycle) {
    IdList ids = {0};
    ListCell *cell;

    foreach (cell, cycle->queue.all) {
        const StoredJob *job = &((QueuedJob *)lfirst(cell))->stored;

        if (job->state == JOB_PLANNED && job->reservation)
            id_list_add(&ids, job->reservation);
    }
    cycle->plans = plans_read(ids);
}

static QueuedJob *next_job(const Cycle *cycle, JobOrder *order) {
    CHECK_FOR_INTERRUPTS();
    return cycle->started + cycle->planned < cycle->max_jobs ? job_order_next(order) : NULL;
}

static void count_decision(Cycle *cycle, QueuedJob *job) {
    cycle->started += job->decision.state == JOB_RUNNING;
    cycle->planned += job->decision.state == JOB_PLANNED;
    cycle->decided = lappend(cycle->decided, job);
}

static bool needs_booking(const QueuedJob *job) {
    return job->decision.booking.rows.count && !job->decision.keeps_plan;
}

static void decide_all(Cycle *cycle, JobOrder *order, bool writes, bool is_steady) {
    MemoryContext lasting = CurrentMemoryContext;
    MemoryContext per_job = AllocSetContextCreate(lasting, "job", ALLOCSET_DEFAULT_SIZES);

    cycle->placer = job_placer_create(&cycle->plans, cycle->runner, writes);
    for (QueuedJob *job; (job = next_job(cycle, order)); count_decision(cycle, job)) {
        MemoryContextSwitchTo(per_job);
        if (!is_steady || !job_placer_keep_plan(cycle->placer, job))
            job_placer_decide(cycle->placer, job, cycle->planned < cycle->plan_depth);
        is_steady = is_steady && job->decision.state == job->stored.state && !needs_booking(job);
        if (job->decision.state == JOB_RUNNING)
            job_order_charge(order, &job->decision.booking.rows);
        MemoryContextSwitchTo(lasting);
        MemoryContextReset(per_job);
    }
}

/* The plans whose jobs are booked no more. */
static IdList lost_plans(const Cycle *cycle) {
    IdList ids = {0};
    ListCell *cell;

    foreach (cell, cycle->queue.all) {
        const QueuedJob *job = lfirst(cell);

        if (job->stored.state == JOB_PLANNED && job->stored.reservation &&
            !job->decision.booking.rows.count)
            id_list_add(&ids, job->stored.reservation);
    }
    return ids;
}

static void raise_contested(void) {
    ereport(ERROR, errcode(ERRCODE_NG_BUSY),
            errmsg("another transaction has changed what the cycle decided on"),
            errhint("The next cycle decides anew."));
}

/* A job that starts under its plan's id gets its event from the trigger plan_started. */
static void write_bookings(const List *jobs) {
    BookingChange silent = {0}, announced = {0};
    IdList reused = {0};
    ListCell *cell;

    foreach (cell, jobs) {
        WholeBooking *booking = &((QueuedJob *)lfirst(cell))->decision.booking;
        BookingChange *change =
            booking->reservation.runs_job && !booking->reused ? &announced : &silent;

        change->wholes = lappend(change->wholes, booking);
        if (booking->reused)
            id_list_add(&reused, booking->reused);
    }
    plans_clear(&reused);

    EventScope scope = events_begin();
    if (announced.wholes && !booking_try(announced))
        raise_contested();

    EventScope of_plans = events_begin();
    if (silent.wholes && !booking_try(silent))
        raise_contested();
    events_discard(of_plans);
    events_end(scope, "reserve", EVERY_RESERVATION);
}

static void write_difference(void *state) {
    Cycle *cycle = state;
    List *booked = NIL;
    IdList lost = lost_plans(cycle);
    ListCell *cell;

    /* A job whose plan only moves keeps its row as it is, but must not be cancelled meanwhile. */
    List *changed = queue_changed(cycle->queue.all), *locked = list_copy(changed);
    foreach (cell, cycle->decided) {
        QueuedJob *job = lfirst(cell);

        if (!needs_booking(job))
            continue;
        booked = lappend(booked, job);
        if (!queue_is_changed(job))
            locked = lappend(locked, job);
    }
    Victims victims = job_placer_victims(cycle->placer);
    if (!queue_lock(locked) || (victims.count && !booking_try((BookingChange){.victims = victims})))
        raise_contested();
    plans_drop(&lost);
    write_bookings(booked);
    foreach (cell, booked)
        job_placer_check_visible(cycle->placer, lfirst(cell));
    queue_store(changed);
}

static uint64 hash_question(const Cycle *cycle, JobOrder *order) {
    int64 given[] = {cycle->max_jobs, cycle->plan_depth};
    uint64 hash = hash_bytes_extended((const unsigned char *)given, sizeof(given), 0);

    hash =
        hash_bytes_extended((const unsigned char *)cycle->runner, (int)strlen(cycle->runner), hash);
    return job_order_hash(order, hash);
}

static bool run_at_once(Cycle *cycle) {
    begin_attempt(cycle);
    read_plans(cycle);

    JobOrder *order = job_order_create(cycle->queue.ready, &cycle->plans, cycle->runner);
    uint64 question = hash_question(cycle, order);
    bool is_steady =
        cycle->plans.ids.count >= STEADY_QUEUE_LEAST_PLANS && steady_queue_holds(question);
    decide_all(cycle, order, false, is_steady);

    ErrorData *error = subtransaction_catch(write_difference, cycle);
    if (!error && !is_steady && !cycle->started && cycle->planned >= STEADY_QUEUE_LEAST_PLANS &&
        job_placer_plans_last(cycle->placer))
        steady_queue_note(question);
    PopActiveSnapshot();
    if (error && !job_is_at_fault(error))
        ReThrowError(error);
    return !error;
}

/* The locks stay, so each pass can be upset only by jobs that the one before did not have. */
static void run_job_by_job(Cycle *cycle) {
    for (begin_attempt(cycle); !queue_lock(cycle->queue.all); begin_attempt(cycle))
        PopActiveSnapshot();
    read_plans(cycle);

    JobOrder *order = job_order_create(cycle->queue.ready, &cycle->plans, cycle->runner);
    plans_clear(&cycle->plans.ids);
    decide_all(cycle, order, true, false);

    IdList lost = lost_plans(cycle);
    plans_drop(&lost);
    queue_store(queue_changed(cycle->queue.all));
    PopActiveSnapshot();
}

/* The names of the nodes, each once and in the order of their ids. */
static Datum node_names(const Allocations *rows) {
    TermList names = {.names = NG_NEW(const char *, rows->count)};
    IdList nodes = allocations_nodes(rows);

    ALLOCATIONS_FOREACH (row, rows)
        names.names[id_list_find(&nodes, row->node_id)] = row->node;
    names.count = (int)nodes.count;
    return term_list_to_array(&names);
}

static void report(const QueuedJob *job, ReturnSetInfo *result) {
    const WholeBooking *booking = &job->decision.booking;
    JobState state = job->decision.state;
    bool is_booked = booking->rows.count > 0;
    Datum values[] = {
        CStringGetTextDatum(job->dag),
        CStringGetTextDatum(job->name),
        CStringGetTextDatum(state == JOB_RUNNING ? "started" : job_state_names[state]),
        Int64GetDatum(booking->reservation.id),
        is_booked ? window_to_datum(booking->reservation.during) : 0,
        is_booked ? node_names(&booking->rows) : 0};
    bool nulls[] = {false, false, false, !is_booked, !is_booked, !is_booked};

    result_row_put(result, values, nulls, lengthof(values));
    if (job->stored.has_max_wait && state == JOB_RUNNING)
        ready_jobs_note(job->dag, NIL, list_make1(unconstify(char *, job->name)));
}

static int64 bound_at(FunctionCallInfo fcinfo, int argument, const char *name) {
    if (PG_ARGISNULL(argument))
        return PG_INT64_MAX;
    if (PG_GETARG_INT32(argument) < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must not be negative", name));
    return PG_GETARG_INT32(argument);
}

PG_FUNCTION_INFO_V1(workflow_schedule);
Datum workflow_schedule(PG_FUNCTION_ARGS) {
    ListCell *cell;

    extension_check_version();

    Cycle cycle = {.max_jobs = bound_at(fcinfo, 0, "max_jobs"),
                   .plan_depth = bound_at(fcinfo, 1, "plan_depth"),
                   .runner = GetUserNameFromId(GetUserId(), false)};
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    PreventCommandIfReadOnly("schedule()");

    /* Cycles take turns. One that cannot see the last one's work fails when it locks a job. */
    RunAs before = job_rights_begin_cycle();
    cycle_lock(ExclusiveLock);
    ledger_lock_tables();
    preempted_jobs_report((ReturnSetInfo *)fcinfo->resultinfo);
    if (!run_at_once(&cycle))
        run_job_by_job(&cycle);
    preempted_jobs_report((ReturnSetInfo *)fcinfo->resultinfo);
    foreach (cell, cycle.decided)
        report(lfirst(cell), (ReturnSetInfo *)fcinfo->resultinfo);
    run_as_end(before);
    return (Datum)0;
}
