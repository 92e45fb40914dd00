#include "workflow/cycle/job_placer.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "pg/subtransaction.h"
#include "index/copies/added_bookings.h"
#include "placement/search/fleet_terms.h"
#include "placement/choice/plain.h"
#include "events/record.h"
#include "reservation/write/row_security.h"
#include "workflow/dags/job_request.h"
#include "workflow/dags/job_rights.h"
#include "workflow/cycle/job_search.h"
#include "workflow/cycle/ready_jobs.h"
#include "workflow/cycle/standing_claims.h"

/* Each costs a search. An owner's later jobs get theirs as the earlier ones start. */
#define STANDING_CLAIMS_PER_OWNER 32

/* What the jobs have in common that one booker has submitted for one owner. */
typedef struct Submitter {
    Oid role; /* It is invalid until it has been checked. */
    int claims_tried;
} Submitter;

/*
 * How the last equal request of one submitter fared. Until a cycle displaces somebody, it only adds
 * bookings, so the next such request can fare no better.
 */
typedef struct Precedent {
    Instant start;
    const char *refusal; /* May be NULL. */
    JobState state;
    bool is_busy; /* Bookings were in the way. */
} Precedent;

/* Zeroed structs of one size, found by keys of any bytes. */
typedef struct KeyedStructs {
    NameTable keys;
    List *items;
} KeyedStructs;

struct JobPlacer {
    MemoryContext context;
    const Plans *plans;
    const char *runner;
    bool writes;
    Scenario scenario;
    Preemption *preemption; /* NULL if the placer writes. */
    StandingClaims claims;
    KeyedStructs submitters, precedents;
    bool plans_last; /* See job_placer_plans_last. */
    bool is_full;    /* The job that was booked last could not start now. */
};

typedef struct JobAttempt {
    JobPlacer *placer;
    Submitter *submitter;
    Precedent *precedent;
    JobSearch search;
} JobAttempt;

JobPlacer *job_placer_create(const Plans *plans, const char *runner, bool writes) {
    JobPlacer *placer = palloc(sizeof(JobPlacer));

    *placer = (JobPlacer){.context = CurrentMemoryContext,
                          .plans = plans,
                          .runner = runner,
                          .writes = writes,
                          .plans_last = true,
                          .claims.context = CurrentMemoryContext};
    if (!writes)
        placer->scenario = (Scenario){.released = plans->ids, .released_nodes = plans->nodes};
    placer->scenario.added = added_bookings_create(writes ? NULL : &plans->ids);
    placer->preemption = writes ? NULL : preemption_create(&placer->scenario);
    return placer;
}

static void *find_or_add(JobPlacer *placer, KeyedStructs *structs, const NgText *key, size_t size) {
    MemoryContext before = MemoryContextSwitchTo(placer->context);
    int number = name_table_intern(&structs->keys, key->data, key->length);

    if (number == list_length(structs->items))
        structs->items = lappend(structs->items, palloc0(size));
    MemoryContextSwitchTo(before);
    return list_nth(structs->items, number);
}

static Submitter *submitter_of(JobPlacer *placer, const QueuedJob *job) {
    const char *names[] = {job->owner, job->stored.submitted_by};
    NgText key = {0};

    NG_FOREACH (name, names, lengthof(names))
        ng_text_append(&key, *name ? *name : "", *name ? strlen(*name) + 1 : 1);
    return find_or_add(placer, &placer->submitters, &key, sizeof(Submitter));
}

/* Under `max_wait`, equal requests mean the same only if their jobs have waited equally long. */
static Precedent *precedent_of(const JobAttempt *attempt) {
    NgText key = {0};

    ng_text_append(&key, (const char *)&attempt->submitter, sizeof(Submitter *));
    ng_text_append(&key, (const char *)&attempt->search.ready_since, sizeof(Instant));
    ng_text_append(&key, (const char *)attempt->search.request, VARSIZE(attempt->search.request));
    return find_or_add(attempt->placer, &attempt->placer->precedents, &key, sizeof(Precedent));
}

/*
 * Whether a search would find the plan again while only the clock and the loads change. A rank may
 * read loads, but equal shares on the plan's nodes are the same whatever their rank.
 */
static bool plan_lasts(const Request *request) {
    const RequestPart *shape = &request->shape;

    return !request->time.recurs &&
           ((!shape->filter_count && plain_serves(shape)) || !fleet_terms_need_metrics(shape));
}

bool job_placer_plans_last(const JobPlacer *placer) {
    return placer->plans_last;
}

Victims job_placer_victims(const JobPlacer *placer) {
    return placer->preemption ? preemption_ended(placer->preemption) : (Victims){0};
}

static bool choose_change(void *state, const IdList *avoided, BookingChange *change) {
    JobAttempt *attempt = state;

    change->wholes = list_make1(&attempt->search.booking);
    bool has_way = job_search_run(&attempt->search, avoided);
    change->victims = attempt->search.answer.victims;
    return has_way;
}

/* The trigger plan_started writes the event of a job that starts under its plan's id. */
static bool choose_and_write(JobAttempt *attempt) {
    EventScope scope = events_begin();
    bool is_booked =
        booking_run(&(Booker){.decide = choose_change, .state = attempt, .chooses_nodes = true});

    if (is_booked && attempt->search.booking.reservation.runs_job &&
        !attempt->search.booking.reused)
        events_end(scope, "reserve", attempt->search.booking.reservation.id);
    else
        events_discard_of(scope, attempt->search.booking.reservation.id);
    return is_booked;
}

static void check_visible(const Reservation *reservation) {
    if (row_security_hides_reservation(reservation->id))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security would hide the new reservation of \"%s\" from \"%s\"",
                       reservation->owner, GetUserNameFromId(GetUserId(), false)));
}

/* A placer that writes must see its own earlier bookings. */
static void push_snapshot(const JobPlacer *placer) {
    PushActiveSnapshot(placer->writes ? GetTransactionSnapshot() : GetActiveSnapshot());
}

static void place(void *state) {
    JobAttempt *attempt = state;
    Submitter *submitter = attempt->submitter;
    Oid user = GetUserId();
    RunAs before = {0};

    if (!OidIsValid(submitter->role))
        submitter->role = job_rights_placing_role(attempt->search.job->stored.submitted_by,
                                                  attempt->search.job->owner);
    if (submitter->role != user)
        before = run_as_begin(submitter->role, 0);
    if (!(attempt->placer->writes ? choose_and_write(attempt)
                                  : job_search_run(&attempt->search, &(IdList){0}))) {
        push_snapshot(attempt->placer);
        job_search_raise_refusal(&attempt->search);
    }
    if (attempt->placer->writes)
        check_visible(&attempt->search.booking.reservation);
    if (submitter->role != user)
        run_as_end(before);
}

void job_placer_check_visible(JobPlacer *placer, const QueuedJob *job) {
    Oid role = submitter_of(placer, job)->role;

    if (!row_security_binds(role, "reservations"))
        return;

    RunAs before = run_as_begin(role, 0);
    check_visible(&job->decision.booking.reservation);
    run_as_end(before);
}

static void claim(void *state) {
    JobAttempt *attempt = state;
    JobPlacer *placer = attempt->placer;
    RunAs before = run_as_begin(attempt->submitter->role, 0);

    if (placer->writes)
        standing_claims_forget_tables(&placer->claims);
    push_snapshot(placer);
    job_search_ask(&attempt->search);
    standing_claims_add(&placer->claims, &attempt->search.question);
    PopActiveSnapshot();
    run_as_end(before);
}

static bool is_temporary(int code) {
    return code == ERRCODE_NG_BUSY || code == ERRCODE_NG_UNDECIDED || code == ERRCODE_NG_LIMITED;
}

/* Beside refusals and bad requests, these come from a site's constraints and a booker's rights. */
bool job_is_at_fault(const ErrorData *error) {
    int code = error->sqlerrcode, category = ERRCODE_TO_CATEGORY(code);

    return category == ERRCODE_TO_CATEGORY(ERRCODE_NG_BUSY) || category == ERRCODE_DATA_EXCEPTION ||
           category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
           category == ERRCODE_FEATURE_NOT_SUPPORTED ||
           category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
           category == ERRCODE_PLPGSQL_ERROR || category == ERRCODE_TRIGGERED_ACTION_EXCEPTION ||
           code == ERRCODE_INSUFFICIENT_PRIVILEGE;
}

/* What is in the way changes from cycle to cycle, so the reason of a waiting job leaves it out. */
static void note_refusal(const JobAttempt *attempt, ErrorData *error) {
    Precedent *precedent = attempt->precedent;
    bool is_runners_fault = error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE &&
                            !attempt->search.job->owner &&
                            !attempt->search.job->stored.submitted_by;

    if (!job_is_at_fault(error) || is_runners_fault)
        ReThrowError(error);
    precedent->state = is_temporary(error->sqlerrcode) ? JOB_WAITING : JOB_IMPOSSIBLE;
    precedent->is_busy = error->sqlerrcode == ERRCODE_NG_BUSY;
    precedent->refusal = MemoryContextStrdup(attempt->placer->context,
                                             error->detail && precedent->state == JOB_IMPOSSIBLE
                                                 ? psprintf("%s: %s", error->message, error->detail)
                                                 : error->message);
}

static JobDecision refuse(JobAttempt *attempt) {
    const Precedent *precedent = attempt->precedent;

    if (precedent->is_busy && attempt->search.may_plan &&
        attempt->submitter->claims_tried++ < STANDING_CLAIMS_PER_OWNER) {
        ErrorData *error = subtransaction_catch(claim, attempt);

        if (error && !job_is_at_fault(error))
            ReThrowError(error);
    }
    return (JobDecision){precedent->state, precedent->refusal};
}

static bool is_stored_as(const Reservation *stored, const Reservation *wanted) {
    return stored->request && VARSIZE(stored->request) == VARSIZE(wanted->request) &&
           memcmp(stored->request, wanted->request, VARSIZE(wanted->request)) == 0 &&
           stored->choice == wanted->choice && strcmp(stored->owner, wanted->owner) == 0 &&
           stored->during.start == wanted->during.start && stored->during.end == wanted->during.end;
}

static void add_to_scenario(JobPlacer *placer, const char *owner, const WholeBooking *booking) {
    added_bookings_append(placer->scenario.added,
                          (AddedBooking){.owner = owner,
                                         .request = booking->reservation.request,
                                         .choice = booking->reservation.choice,
                                         .rows = booking->rows});
}

static JobDecision keep_booking(const JobAttempt *attempt) {
    JobPlacer *placer = attempt->placer;
    const JobSearch *search = &attempt->search;
    const WholeBooking *booking = &search->booking;
    JobDecision decision = {.state = booking->reservation.runs_job ? JOB_RUNNING : JOB_PLANNED,
                            .booking = *booking,
                            .keeps_plan =
                                search->has_plans_rows && !booking->reservation.runs_job &&
                                is_stored_as(&search->plan->reservation, &booking->reservation)};
    MemoryContext caller = MemoryContextSwitchTo(placer->context);

    if (decision.keeps_plan) {
        decision.booking = *search->plan;
    } else {
        decision.booking.reservation.request =
            DatumGetJsonbPCopy(JsonbPGetDatum(booking->reservation.request));
        decision.booking.rows = (Allocations){0};
        ALLOCATIONS_FOREACH (row, &booking->rows)
            allocations_add(&decision.booking.rows, allocation_copy(row));
    }
    MemoryContextSwitchTo(caller);
    if (decision.state == JOB_PLANNED &&
        (search->answer.victims.count || queue_has_displaced(search->job)))
        decision.reason = DISPLACING_REASON;
    attempt->precedent->start = search->answer.start;
    placer->is_full = decision.state == JOB_PLANNED;
    if (decision.state == JOB_PLANNED && search->question.choices.count == 1)
        placer->plans_last &= plan_lasts(&search->question.choices.choices[0]);
    if (search->answer.victims.count) {
        placer->precedents = (KeyedStructs){0};
        if (placer->preemption)
            preemption_end(placer->preemption, &search->answer.victims);
    }
    if (!placer->writes)
        add_to_scenario(placer, search->owner, &decision.booking);
    return decision;
}

static JobDecision book(JobPlacer *placer, QueuedJob *job, Jsonb *request, bool may_plan) {
    JobAttempt attempt = {.placer = placer, .submitter = submitter_of(placer, job)};
    JobSearch *search = &attempt.search;

    *search =
        (JobSearch){.job = job,
                    .owner = job->owner ? job->owner : placer->runner,
                    .request = request,
                    .ready_since = job->stored.has_max_wait ? ready_jobs_since(job->dag, job->name)
                                                            : INSTANT_MIN,
                    .plan = job->stored.state == JOB_PLANNED
                                ? plans_find(placer->plans, job->stored.reservation)
                                : NULL,
                    .scenario = &placer->scenario,
                    .preemption = placer->preemption,
                    .may_plan = may_plan || queue_has_displaced(job),
                    .likely_waits = placer->is_full,
                    .context = CurrentMemoryContext};
    attempt.precedent = precedent_of(&attempt);
    search->precedent_start = attempt.precedent->start;
    if (attempt.precedent->refusal)
        return refuse(&attempt);

    ErrorData *error = subtransaction_catch(place, &attempt);
    placer->plans_last &= !search->could_displace;
    if (search->claimed.count)
        added_bookings_append(placer->scenario.added, (AddedBooking){.rows = search->claimed});
    if (!error)
        return keep_booking(&attempt);

    /* A site's constraint or trigger may refuse a job for its name alone. */
    Precedent own = {0};
    if (placer->writes && !is_temporary(error->sqlerrcode))
        attempt.precedent = &own;
    note_refusal(&attempt, error);
    return refuse(&attempt);
}

static JobDecision decide(JobPlacer *placer, QueuedJob *job, bool may_plan) {
    Jsonb *stored = (Jsonb *)job->stored.request;
    const char *flaw = job->flaw || !stored ? job->flaw : job_request_missing_file(stored);
    const Throttle *throttle = job->throttle;

    if (flaw)
        return (JobDecision){JOB_IMPOSSIBLE, MemoryContextStrdup(placer->context, flaw)};
    if (throttle && throttle->booked >= throttle->limit)
        return (JobDecision){
            JOB_WAITING,
            MemoryContextStrdup(placer->context,
                                psprintf("category \"%s\" is at its limit of %d at once",
                                         throttle->category, throttle->limit))};

    Jsonb *request = stored ? job_request_to_book(stored) : NULL;
    return request ? book(placer, job, request, may_plan) : (JobDecision){JOB_RUNNING};
}

void job_placer_decide(JobPlacer *placer, QueuedJob *job, bool may_plan) {
    job->decision = decide(placer, job, may_plan);
    if (job->throttle && (job->decision.state == JOB_RUNNING || job->decision.state == JOB_PLANNED))
        job->throttle->booked++;
}

bool job_placer_keep_plan(JobPlacer *placer, QueuedJob *job) {
    const WholeBooking *plan = plans_find(placer->plans, job->stored.reservation);

    if (job->stored.state != JOB_PLANNED || !plan ||
        job_request_has((Jsonb *)job->stored.request, KEY_OTHERWISE))
        return false;
    job->decision =
        (JobDecision){JOB_PLANNED, job->stored.reason, .booking = *plan, .keeps_plan = true};
    add_to_scenario(placer, plan->reservation.owner, plan);
    if (job->throttle)
        job->throttle->booked++;
    return true;
}
