#include "workflow/cycle/job_search.h"

#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "index/claim_reader.h"
#include "index/copies/added_bookings.h"
#include "explain/explain.h"
#include "reservation/reserve.h"
#include "workflow/dags/job_request.h"

void job_search_ask(JobSearch *search) {
    MemoryContext caller = MemoryContextSwitchTo(search->context);

    if (search->question.now != clock_now())
        search->question = (Question){
            .choices = request_parse_job(search->request, clock_now(), search->ready_since),
            .now = clock_now(),
            .wanted = WANT_PLACEMENT};
    search->question.snapshot = GetActiveSnapshot();
    search->question.books = true;
    search->question.applicant.owner = search->owner;
    reserve_check_owner_key(&search->question, search->owner);
    search->question.scenario = *search->scenario;
    if (search->preemption)
        preemption_attach(search->preemption, &search->question);
    MemoryContextSwitchTo(caller);
}

/* The same question, but an earliest start is sought only from `first` to `last`. */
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

/*
 * No start need be tried before that of the last equal request, unless further bookings could help:
 * their load can make a filter true, and a later choice has a start of its own.
 */
static Instant least_start(const JobSearch *search) {
    const RequestChoices *choices = &search->question.choices;
    const RequestPart *shape = &choices->choices[0].shape;
    bool only_worsens = choices->count == 1 && !shape->filter_count && !shape->part_count;

    return only_worsens ? search->precedent_start : INSTANT_MIN;
}

static bool starts_now(const JobSearch *search) {
    return search->answer.windows.spans[0].start <= search->question.now;
}

static void take_answer(JobSearch *search) {
    search->booking.rows = (Allocations){0};
    reserve_take_answer(&search->question, &search->answer, &search->booking.reservation,
                        &search->booking.rows);
    claim_reader_set_turnarounds(GetActiveSnapshot(), &search->booking.rows);
    search->has_plans_rows = search->plan && plan_has_rows(search->plan, &search->booking.rows);
}

/*
 * Lower jobs have since been started and planned around the plan. So while it can start no earlier,
 * it keeps its nodes, although others may now fit better. A job that has displaced also keeps them
 * when the cycle is late, since the others may have been cleared for another job.
 */
static void prefer_planned_nodes(JobSearch *search, const Question *question) {
    const WholeBooking *plan = search->plan;

    if (!plan || search->answer.victims.count || search->has_plans_rows || !plan->rows.count)
        return;

    Instant planned = plan->reservation.during.start;
    if (search->booking.reservation.during.start !=
        (queue_has_displaced(search->job) ? Max(planned, question->now) : planned))
        return;

    Question within = search->answer.choice
                          ? *question
                          : narrowed(question, search->answer.start, search->answer.start);
    within.scenario.only = allocations_nodes(&plan->rows);

    Answer answer = place_request(&within);
    if (answer.verdict == VERDICT_FITS && reserve_is_as_good(question, &answer, &search->answer)) {
        search->answer = answer;
        take_answer(search);
    }
}

/* Whether it waits for more than its own start, and the grace and turnaround of its victims. */
static bool waits_for_others(const JobSearch *search, const Answer *answer) {
    Instant ready = search->question.choices.choices[answer->choice].time.start;

    NG_FOREACH (victim, answer->victims.items, answer->victims.count)
        ready = Max(ready, preemptible_soonest_free(victim->preemptible));
    return !search->question.choices.choices[answer->choice].time.recurs &&
           answer->windows.spans[0].start > ready;
}

/*
 * A plan may yet move, and victims cannot be brought back. So a job that must wait for others
 * anyway displaces nobody in this cycle. It only keeps lower jobs off the room that it would take.
 */
static void consider_displacing(JobSearch *search, const Question *question) {
    Answer better = preempt_improve(question, search->answer);
    AddedBookings *added = search->scenario->added;
    WholeBooking claim = {0};

    if (!better.victims.count || !waits_for_others(search, &better)) {
        search->answer = better;
        return;
    }
    reserve_take_answer(question, &better, &claim.reservation, &claim.rows);

    MemoryContext caller = MemoryContextSwitchTo(added->context);
    search->claimed = (Allocations){0};
    ALLOCATIONS_FOREACH (row, &claim.rows)
        allocations_add(&search->claimed, allocation_copy(row));
    MemoryContextSwitchTo(caller);
}

bool job_search_run(JobSearch *search, const IdList *avoided) {
    job_search_ask(search);

    Instant now = search->question.now;
    Question question =
        narrowed(&search->question, least_start(search), search->may_plan ? INSTANT_MAX : now);
    question.scenario.closed = *avoided;
    question.choices.choices[0].time.is_queued = search->likely_waits && search->may_plan;
    search->answer = place_request(&question);

    /* A fallback is for a job whose earlier choices have no start at all. */
    if (!search->may_plan && search->answer.verdict == VERDICT_FITS && search->answer.choice) {
        question.choices = search->question.choices;
        search->answer = place_request(&question);
    }
    if (preempt_could_help(&question, &search->answer)) {
        search->could_displace = true;
        if (avoided->count)
            return false;

        /* Even past plan_depth, a job gets the plan in which it waits for its victims. */
        if (!search->may_plan && search->answer.verdict == VERDICT_NO_FIT)
            question =
                narrowed(&search->question, least_start(search), preempt_longest_wait(&question));
        consider_displacing(search, &question);
    }
    if (search->answer.verdict != VERDICT_FITS ||
        !(search->may_plan || search->answer.victims.count || starts_now(search)) ||
        (avoided->count && !reserve_is_as_good(&search->question, &search->answer, NULL)))
        return false;
    take_answer(search);
    prefer_planned_nodes(search, &question);

    WholeBooking *booking = &search->booking;
    const QueuedJob *job = search->job;
    booking->reservation.owner = search->owner;
    booking->reservation.request =
        job_request_with_labels((Jsonb *)job->stored.request, job->dag, job->name);
    booking->reservation.id = booking->reused = search->plan ? search->plan->reservation.id : 0;
    booking->reservation.runs_job = starts_now(search);
    return true;
}

/* Time alone brings a later start within `max_ahead`, and shortens a job that has an `end`. */
static bool time_may_help(const Question *question, const Cap *cap) {
    NG_FOREACH (choice, question->choices.choices, question->choices.count)
        if (!choice->time.earliest || choice->time.start > question->now)
            return true;
    return cap->during.end != INSTANT_MAX;
}

/* Raises if a limit is what refuses the job on an idle fleet. Such a job waits for no nodes. */
static void check_limits_alone(const Question *idle) {
    CapExcess excess = explain_limit_excess(idle);

    if (excess.cap)
        ereport(
            ERROR,
            errcode(time_may_help(idle, excess.cap) ? ERRCODE_NG_LIMITED : ERRCODE_NG_IMPOSSIBLE),
            errmsg("the request is past a limit, even if nothing else is booked: %s",
                   cap_excess_text(&excess)),
            errhint("Ask for less, or have an admin raise the limit."));
}

void job_search_raise_refusal(JobSearch *search) {
    job_search_ask(search);
    if (search->answer.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();

    Question idle = search->question;
    idle.scenario.idle = true;
    idle.wanted = WANT_VERDICT;
    idle.applicant.is_limited_when_idle = true;
    if (place_request(&idle).verdict == VERDICT_NO_FIT)
        check_limits_alone(&idle);
    else if (!search->may_plan)
        ereport(ERROR, errcode(ERRCODE_NG_BUSY),
                errmsg("it cannot start now, and the cycle has made as many plans as plan_depth "
                       "allows"),
                errhint("A later cycle tries it again."));
    explain_raise_refusal(&search->question);
}
