/* The jobs that a scheduling cycle may book or must put right, and what it makes of each. */
#ifndef NODEGROUP_QUEUE_H
#define NODEGROUP_QUEUE_H

#include "workflow/dags/open_dag.h"

#include "reservation/write/booking.h"

/* How many jobs of one category of a DAG may be booked at once, and how many are. */
typedef struct Throttle {
    const char *category;
    int limit, booked;
} Throttle;

typedef struct JobDecision {
    JobState state;
    const char *reason;   /* May be NULL. */
    WholeBooking booking; /* It has no rows unless the job is booked. */
    bool keeps_plan;      /* The booking is the job's plan, exactly as that is stored. */
} JobDecision;

typedef struct QueuedJob {
    const char *dag, *name;
    const char *owner; /* That of its DAG, which may be NULL. */
    StoredJob stored;
    int64 priority;     /* The effective one. */
    const char *flaw;   /* Why its DAG has no order or no priorities, or NULL. */
    Throttle *throttle; /* May be NULL. */
    JobDecision decision;
} QueuedJob;

/*
 * Each list has QueuedJobs. A decision begins as what becomes of the job if the cycle never gets to
 * it, which is that it loses its plan.
 */
typedef struct Queue {
    List *ready;
    List *all; /* The ready jobs, and any others whose state is out of date. */
} Queue;

/*
 * Reads all DAGs under the active snapshot, which must be the caller's own copy. It retries failed
 * sub-DAGs, and brings the table _ready_jobs up to date. The search_path must be pinned.
 */
Queue queue_read(void);

/* A planned job has this reason from when it displaces until it starts or loses its plan. */
#define DISPLACING_REASON "it waits for the reservations that it has displaced"

bool queue_has_displaced(const QueuedJob *job);

/* Locks the rows of the jobs, and is false if any has changed since it was read. */
bool queue_lock(const List *jobs);

/* Whether the job's row differs from what has been decided. */
bool queue_is_changed(const QueuedJob *job);

/* The jobs for which that is so. */
List *queue_changed(const List *jobs);

/* Writes the decisions into the rows, which must be locked. */
void queue_store(const List *jobs);

#endif
