/* Finds the booking that one job should get. It writes nothing, and changes no scenario. */
#ifndef NODEGROUP_JOB_SEARCH_H
#define NODEGROUP_JOB_SEARCH_H

#include "workflow/cycle/plans.h"
#include "workflow/cycle/queue.h"

#include "placement/preempt.h"

typedef struct JobSearch {
    /* The caller sets these, and zeroes the rest. */
    const QueuedJob *job;
    const char *owner;
    Jsonb *request;
    Instant ready_since;      /* `max_wait` counts from here. */
    const WholeBooking *plan; /* What the last cycle planned for the job, or NULL. */
    const Scenario *scenario;
    Preemption *preemption;  /* May be NULL. */
    Instant precedent_start; /* The start that the last equal request got, or zero. */
    bool may_plan;           /* The job may get a start that lies ahead. */
    bool likely_waits;       /* This changes no answer, only the way in which that is found. */
    MemoryContext context;   /* It holds the question from one run to the next. */

    Question question;
    Answer answer;
    WholeBooking booking;
    bool has_plans_rows; /* The booking's rows are exactly those of the plan. */
    bool could_displace; /* The search has looked for victims, or would have. */
    Allocations claimed; /* The room that the job would get by displacing others later. */
} JobSearch;

/* Sets `question` for the present instant and the active snapshot. */
void job_search_ask(JobSearch *search);

/* False if the job cannot be booked without the avoided nodes, or could do better with them. */
bool job_search_run(JobSearch *search, const IdList *avoided);

/* Says why a run has failed, under the active snapshot. */
__attribute__((noreturn)) void job_search_raise_refusal(JobSearch *search);

#endif
