#include "workflow/cycle/job_placer.h"

#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "pg/subtransaction.h"
#include "index/copies/added_bookings.h"
#include "index/claim_reader.h"
#include "placement/search/fleet_terms.h"
#include "placement/choice/plain.h"
#include "placement/preempt.h"
#include "explain/explain.h"
#include "events/record.h"
#include "reservation/reserve.h"
#include "reservation/write/row_security.h"
#include "workflow/dags/job_request.h"
#include "workflow/dags/job_rights.h"
#include "workflow/cycle/ready_jobs.h"
#include "workflow/cycle/standing_claims.h"

/* Each costs a search. An owner's later jobs get theirs as the earlier ones start. */
#define STANDING_CLAIMS_PER_OWNER 32

/* What the jobs have in common that one booker has submitted for one owner. */
typedef struct Submitter {
    Oid role; /* It is invalid until it has been checked. */
    int claims_tried;
} Submitter;

/* Until a cycle displaces, it only adds bookings, so a request fares no better than the same one
 * did before. */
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
    bool plans_last;
    bool is_full; /* The job that was booked last could not start now. */
};

typedef struct JobAttempt {
    JobPlacer *placer;
    QueuedJob *job;
    Jsonb *request;
    Instant ready_since;
    bool may_plan;
    Submitter *submitter;
    Precedent *precedent;
    const WholeBooking *plan; /* May be NULL. */

    MemoryContext context;
    Question question;
    Answer answer;
    WholeBooking booking;
    bool has_plans_rows;
    Allocations claimed; /* See consider_displacing. */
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
    ng_text_append(&key, (const char *)&attempt->ready_since, sizeof(Instant));
    ng_text_append(&key, (const char *)attempt->request, VARSIZE(attempt->request));
    return find_or_add(attempt->placer, &attempt->placer->precedents, &key, sizeof(Precedent));
}

static const char *owner_of(const JobAttempt *attempt) {
    return attempt->job->owner ? attempt->job->owner : attempt->placer->runner;
}

static void parse(void *state) {
    JobAttempt *attempt = state;

    attempt->question = place_question(attempt->request, WANT_PLACEMENT);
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

/* Parses the request for the present instant. */
static void ask(JobAttempt *attempt) {
    MemoryContext caller = MemoryContextSwitchTo(attempt->context);

    if (attempt->question.now != clock_now())
        request_run_for_job(attempt->ready_since, parse, attempt);
    attempt->question.snapshot = GetActiveSnapshot();
    attempt->question.books = true;
    attempt->question.applicant.owner = owner_of(attempt);
    reserve_check_owner_key(&attempt->question, owner_of(attempt));
    attempt->question.scenario = attempt->placer->scenario;
    if (attempt->placer->preemption)
        preemption_attach(attempt->placer->preemption, &attempt->question);
    MemoryContextSwitchTo(caller);
}

/* The same question, but for earliest starts only those within the span are looked at. */
static Question narrowed(const Question *question, Instant first, Instant last) {
    Question narrow = *question;

    narrow.choices.choices = NG_NEW(Request, narrow.choices.count);
    for (int i = 0; i < narrow.choices.count; i++) {
        RequestTime *time = &narrow.choices.choices[i].time;

        narrow.choices.choices[i] = question->choices.choices[i];
        if (!time->earliest)
            continue;
        time->start = time->origin = Max(time->start, first);
        time->last_start = Min(time->last_start, last);
        time->is_queued = false;
    }
    return narrow;
}

/* A booking's added load can make a filter true, and a later choice has a start of its own. */
static Instant least_start(const JobAttempt *attempt) {
    const RequestChoices *choices = &attempt->question.choices;
    const RequestPart *shape = &choices->choices[0].shape;
    bool only_worsens = choices->count == 1 && !shape->filter_count && !shape->part_count;

    return only_worsens ? attempt->precedent->start : INSTANT_MIN;
}

static bool starts_now(const JobAttempt *attempt) {
    return attempt->answer.windows.spans[0].start <= attempt->question.now;
}

static void take_answer(JobAttempt *attempt) {
    attempt->booking.rows = (Allocations){0};
    reserve_take_answer(&attempt->question, &attempt->answer, &attempt->booking.reservation,
                        &attempt->booking.rows);
    claim_reader_set_turnarounds(GetActiveSnapshot(), &attempt->booking.rows);
    attempt->has_plans_rows = attempt->plan && plan_has_rows(attempt->plan, &attempt->booking.rows);
}

/*
 * Lower jobs have since been started and planned around the plan. So while it can start no earlier,
 * it keeps its nodes, although others may now fit better. A job that has displaced also keeps them
 * when the cycle is late, since the others may have been cleared for another job.
 */
static void prefer_planned_nodes(JobAttempt *attempt, const Question *question) {
    const WholeBooking *plan = attempt->plan;

    if (!plan || attempt->answer.victims.count || attempt->has_plans_rows || !plan->rows.count)
        return;

    Instant planned = plan->reservation.during.start;
    if (attempt->booking.reservation.during.start !=
        (queue_has_displaced(attempt->job) ? Max(planned, question->now) : planned))
        return;

    Question within = attempt->answer.choice
                          ? *question
                          : narrowed(question, attempt->answer.start, attempt->answer.start);
    within.scenario.only = allocations_nodes(&plan->rows);

    Answer answer = place_request(&within);
    if (answer.verdict == VERDICT_FITS && reserve_is_as_good(question, &answer, &attempt->answer)) {
        attempt->answer = answer;
        take_answer(attempt);
    }
}

/* Whether it waits for more than its own start, and the grace and turnaround of its victims. */
static bool waits_for_others(const JobAttempt *attempt, const Answer *answer) {
    Instant ready = attempt->question.choices.choices[answer->choice].time.start;

    NG_FOREACH (victim, answer->victims.items, answer->victims.count)
        ready = Max(ready, preemptible_soonest_free(victim->preemptible));
    return !attempt->question.choices.choices[answer->choice].time.recurs &&
           answer->windows.spans[0].start > ready;
}

/*
 * A plan may yet move, and victims cannot be brought back. So a job that must wait for others
 * anyway displaces nobody in this cycle. It only keeps lower jobs off the room that it would take.
 */
static void consider_displacing(JobAttempt *attempt, const Question *question) {
    Answer better = preempt_improve(question, attempt->answer);
    AddedBookings *added = attempt->placer->scenario.added;
    WholeBooking claim = {0};

    if (!better.victims.count || !waits_for_others(attempt, &better)) {
        attempt->answer = better;
        return;
    }
    reserve_take_answer(question, &better, &claim.reservation, &claim.rows);

    MemoryContext caller = MemoryContextSwitchTo(added->context);
    attempt->claimed = (Allocations){0};
    ALLOCATIONS_FOREACH (row, &claim.rows)
        allocations_add(&attempt->claimed, allocation_copy(row));
    MemoryContextSwitchTo(caller);
}

/* False if the job cannot be booked without the avoided nodes, or could be booked better with them.
 */
static bool choose(JobAttempt *attempt, const IdList *avoided) {
    ask(attempt);

    Instant now = attempt->question.now;
    Question question =
        narrowed(&attempt->question, least_start(attempt), attempt->may_plan ? INSTANT_MAX : now);
    question.scenario.closed = *avoided;
    question.choices.choices[0].time.is_queued = attempt->placer->is_full && attempt->may_plan;
    attempt->answer = place_request(&question);

    /* A fallback is for a job whose earlier choices have no start at all. */
    if (!attempt->may_plan && attempt->answer.verdict == VERDICT_FITS && attempt->answer.choice) {
        question.choices = attempt->question.choices;
        attempt->answer = place_request(&question);
    }
    if (preempt_could_help(&question, &attempt->answer)) {
        attempt->placer->plans_last = false;
        if (avoided->count)
            return false;

        /* Even past plan_depth, a job gets the plan in which it waits for its victims. */
        if (!attempt->may_plan && attempt->answer.verdict == VERDICT_NO_FIT)
            question =
                narrowed(&attempt->question, least_start(attempt), preempt_longest_wait(&question));
        consider_displacing(attempt, &question);
    }
    if (attempt->answer.verdict != VERDICT_FITS ||
        !(attempt->may_plan || attempt->answer.victims.count || starts_now(attempt)) ||
        (avoided->count && !reserve_is_as_good(&attempt->question, &attempt->answer, NULL)))
        return false;
    take_answer(attempt);
    prefer_planned_nodes(attempt, &question);

    WholeBooking *booking = &attempt->booking;
    const QueuedJob *job = attempt->job;
    booking->reservation.owner = owner_of(attempt);
    booking->reservation.request =
        job_request_with_labels((Jsonb *)job->stored.request, job->dag, job->name);
    booking->reservation.id = booking->reused = attempt->plan ? attempt->plan->reservation.id : 0;
    booking->reservation.runs_job = starts_now(attempt);
    return true;
}

static bool choose_change(void *state, const IdList *avoided, BookingChange *change) {
    JobAttempt *attempt = state;

    change->wholes = list_make1(&attempt->booking);
    bool has_way = choose(attempt, avoided);
    change->victims = attempt->answer.victims;
    return has_way;
}

/* The trigger plan_started writes the event of a job that starts under its plan's id. */
static bool choose_and_write(JobAttempt *attempt) {
    EventScope scope = events_begin();
    bool is_booked =
        booking_run(&(Booker){.decide = choose_change, .state = attempt, .chooses_nodes = true});

    if (is_booked && attempt->booking.reservation.runs_job && !attempt->booking.reused)
        events_end(scope, "reserve", attempt->booking.reservation.id);
    else
        events_discard_of(scope, attempt->booking.reservation.id);
    return is_booked;
}

static void check_visible(const Reservation *reservation) {
    if (row_security_hides_reservation(reservation->id))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security would hide the new reservation of \"%s\" from \"%s\"",
                       reservation->owner, GetUserNameFromId(GetUserId(), false)));
}

static __attribute__((noreturn)) void raise_refusal(JobAttempt *attempt) {
    PushActiveSnapshot(attempt->placer->writes ? GetTransactionSnapshot() : GetActiveSnapshot());
    ask(attempt);
    if (attempt->answer.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();

    Question idle = attempt->question;
    idle.scenario.idle = true;
    idle.wanted = WANT_VERDICT;
    if (!attempt->may_plan && place_request(&idle).verdict != VERDICT_NO_FIT)
        ereport(ERROR, errcode(ERRCODE_NG_BUSY),
                errmsg("it cannot start now, and the cycle has made as many plans as plan_depth "
                       "allows"),
                errhint("A later cycle tries it again."));
    explain_raise_refusal(&attempt->question);
}

static void place(void *state) {
    JobAttempt *attempt = state;
    Submitter *submitter = attempt->submitter;
    Oid user = GetUserId();
    RunAs before = {0};

    if (!OidIsValid(submitter->role))
        submitter->role =
            job_rights_placing_role(attempt->job->stored.submitted_by, attempt->job->owner);
    if (submitter->role != user)
        before = run_as_begin(submitter->role, 0);
    if (!(attempt->placer->writes ? choose_and_write(attempt) : choose(attempt, &(IdList){0})))
        raise_refusal(attempt);
    if (attempt->placer->writes)
        check_visible(&attempt->booking.reservation);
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
    PushActiveSnapshot(placer->writes ? GetTransactionSnapshot() : GetActiveSnapshot());
    ask(attempt);
    standing_claims_add(&placer->claims, &attempt->question);
    PopActiveSnapshot();
    run_as_end(before);
}

static bool is_passing(int code) {
    return code == ERRCODE_NG_BUSY || code == ERRCODE_NG_UNDECIDED || code == ERRCODE_NG_LIMITED;
}

/* The later ones come from what a site has added to the tables, and from a booker's rights. */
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
                            !attempt->job->owner && !attempt->job->stored.submitted_by;

    if (!job_is_at_fault(error) || is_runners_fault)
        ReThrowError(error);
    precedent->state = is_passing(error->sqlerrcode) ? JOB_WAITING : JOB_IMPOSSIBLE;
    precedent->is_busy = error->sqlerrcode == ERRCODE_NG_BUSY;
    precedent->refusal = MemoryContextStrdup(attempt->placer->context,
                                             error->detail && precedent->state == JOB_IMPOSSIBLE
                                                 ? psprintf("%s: %s", error->message, error->detail)
                                                 : error->message);
}

static JobDecision refuse(JobAttempt *attempt) {
    const Precedent *precedent = attempt->precedent;

    if (precedent->is_busy && attempt->may_plan &&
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
    const WholeBooking *booking = &attempt->booking;
    JobDecision decision = {.state = booking->reservation.runs_job ? JOB_RUNNING : JOB_PLANNED,
                            .booking = *booking,
                            .keeps_plan =
                                attempt->has_plans_rows && !booking->reservation.runs_job &&
                                is_stored_as(&attempt->plan->reservation, &booking->reservation)};
    MemoryContext caller = MemoryContextSwitchTo(placer->context);

    if (decision.keeps_plan) {
        decision.booking = *attempt->plan;
    } else {
        decision.booking.reservation.request =
            DatumGetJsonbPCopy(JsonbPGetDatum(booking->reservation.request));
        decision.booking.rows = (Allocations){0};
        ALLOCATIONS_FOREACH (row, &booking->rows)
            allocations_add(&decision.booking.rows, allocation_copy(row));
    }
    MemoryContextSwitchTo(caller);
    if (decision.state == JOB_PLANNED &&
        (attempt->answer.victims.count || queue_has_displaced(attempt->job)))
        decision.reason = DISPLACING_REASON;
    attempt->precedent->start = attempt->answer.start;
    placer->is_full = decision.state == JOB_PLANNED;
    if (decision.state == JOB_PLANNED && attempt->question.choices.count == 1)
        placer->plans_last &= plan_lasts(&attempt->question.choices.choices[0]);
    if (attempt->answer.victims.count) {
        placer->precedents = (KeyedStructs){0};
        if (placer->preemption)
            preemption_end(placer->preemption, &attempt->answer.victims);
    }
    if (!placer->writes)
        add_to_scenario(placer, owner_of(attempt), &decision.booking);
    return decision;
}

static JobDecision book(JobPlacer *placer, QueuedJob *job, Jsonb *request, bool may_plan) {
    JobAttempt attempt = {.placer = placer,
                          .job = job,
                          .request = request,
                          .ready_since = job->stored.has_max_wait
                                             ? ready_jobs_since(job->dag, job->name)
                                             : INSTANT_MIN,
                          .may_plan = may_plan || queue_has_displaced(job),
                          .submitter = submitter_of(placer, job),
                          .plan = job->stored.state == JOB_PLANNED
                                      ? plans_find(placer->plans, job->stored.reservation)
                                      : NULL,
                          .context = CurrentMemoryContext};

    attempt.precedent = precedent_of(&attempt);
    if (attempt.precedent->refusal)
        return refuse(&attempt);

    ErrorData *error = subtransaction_catch(place, &attempt);
    if (attempt.claimed.count)
        added_bookings_append(placer->scenario.added, (AddedBooking){.rows = attempt.claimed});
    if (!error)
        return keep_booking(&attempt);

    /* A site's constraint or trigger may refuse a job for its name alone. */
    Precedent own = {0};
    if (placer->writes && !is_passing(error->sqlerrcode))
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
