#include "core/dag/dag_progress.h"

typedef struct JobStanding {
    int first_member, next_sibling; /* These list a sub-DAG's jobs in order, up to -1. */
    bool is_free;                   /* Nothing in its own sub-DAG keeps it waiting. */
    bool is_doomed; /* An ancestor failed or was cancelled, so it will never start. */
} JobStanding;

/* Counts the jobs of one kind in one sub-DAG. */
typedef struct JobTally {
    int count, pending, succeeded;
} JobTally;

static bool lets_child_start(const Dag *dag, const DagProgress *jobs, DagEdge edge) {
    DagState state = jobs[edge.parent].state;

    return state == DAG_SUCCEEDED || (state == DAG_FAILED && edge.weak) ||
           (state == DAG_RUNNING && dag->jobs[edge.parent].kind == DAG_SERVICE);
}

static void look_at_parents(const Dag *dag, const DagProgress *jobs, JobStanding *standings,
                            int job) {
    JobStanding *standing = &standings[job];

    standing->is_free = !jobs[job].is_held && jobs[job].state != DAG_CANCELLED;
    for (int at = dag->first[job]; at < dag->first[job + 1]; at++) {
        DagEdge edge = dag->edges[dag->incoming[at]];
        if (lets_child_start(dag, jobs, edge))
            continue;
        standing->is_free = false;
        standing->is_doomed |=
            jobs[edge.parent].state >= DAG_FAILED || standings[edge.parent].is_doomed;
    }
    standing->is_doomed &= jobs[job].state == DAG_UNSTARTED;
}

/*
 * Returns the state of the sub-DAG whose jobs start at `first`, and marks those that are free. The
 * sub-DAGs within it must be settled. If it has final jobs, they alone decide between success
 * and failure.
 */
static DagState settle(const Dag *dag, const DagProgress *jobs, JobStanding *standings, int first) {
    JobTally tallies[DAG_SERVICE + 1] = {{0}};
    bool has_running = false, has_cancelled = false;

    for (int job = first; job >= 0; job = standings[job].next_sibling) {
        JobTally *tally = &tallies[dag->jobs[job].kind];
        DagState state = jobs[job].state;
        look_at_parents(dag, jobs, standings, job);
        tally->count++;
        tally->pending += state <= DAG_RUNNING && !standings[job].is_doomed;
        tally->succeeded += state == DAG_SUCCEEDED;
        has_running |= state == DAG_RUNNING;
        has_cancelled |= state == DAG_CANCELLED && dag->jobs[job].kind != DAG_SERVICE;
    }

    bool is_over = !tallies[DAG_JOB].pending && !tallies[DAG_FINAL].pending;
    for (int job = first; job >= 0; job = standings[job].next_sibling)
        if ((dag->jobs[job].kind == DAG_FINAL && tallies[DAG_JOB].pending) ||
            (dag->jobs[job].kind == DAG_SERVICE && is_over))
            standings[job].is_free = false;

    if (!is_over)
        return has_running ? DAG_RUNNING : DAG_UNSTARTED;
    if (has_cancelled)
        return DAG_CANCELLED;
    JobTally deciding = tallies[tallies[DAG_FINAL].count ? DAG_FINAL : DAG_JOB];
    return deciding.succeeded == deciding.count ? DAG_SUCCEEDED : DAG_FAILED;
}

static int blocker_through(const DagProgress *jobs, int ancestor) {
    const DagProgress *job = &jobs[ancestor];

    if (job->blocker >= 0)
        return job->blocker;
    return job->state >= DAG_FAILED || job->is_stuck ? ancestor : -1;
}

/* The job's parents and its sub-DAG must have theirs. */
static int find_blocker(const Dag *dag, const DagProgress *jobs, int job) {
    int within = dag->jobs[job].within, blocker = -1;

    if (jobs[job].state != DAG_UNSTARTED || jobs[job].is_ready)
        return -1;
    for (int at = dag->first[job]; at < dag->first[job + 1] && blocker < 0; at++) {
        DagEdge edge = dag->edges[dag->incoming[at]];
        if (!lets_child_start(dag, jobs, edge))
            blocker = blocker_through(jobs, edge.parent);
    }
    return blocker < 0 && within >= 0 ? blocker_through(jobs, within) : blocker;
}

void dag_progress(const Dag *dag, DagProgress *jobs) {
    JobStanding *standings = NG_NEW(JobStanding, dag->job_count);
    int first_of_root = -1;

    for (int job = 0; job < dag->job_count; job++)
        standings[job].first_member = -1;

    /* In reverse order, each sub-DAG is reached after all the jobs within it. */
    for (int i = dag->job_count - 1; i >= 0; i--) {
        int job = dag->order[i], within = dag->jobs[job].within;
        int *first = within < 0 ? &first_of_root : &standings[within].first_member;
        ng_check_interrupts();
        jobs[job].is_subdag = standings[job].first_member >= 0;
        if (jobs[job].is_subdag && jobs[job].state != DAG_CANCELLED)
            jobs[job].state = settle(dag, jobs, standings, standings[job].first_member);
        standings[job].next_sibling = *first;
        *first = job;
    }
    settle(dag, jobs, standings, first_of_root);

    for (int i = 0; i < dag->job_count; i++) {
        int job = dag->order[i], within = dag->jobs[job].within;
        standings[job].is_free &= within < 0 || standings[within].is_free;
        bool may_start = standings[job].is_free && jobs[job].state == DAG_UNSTARTED;
        jobs[job].is_ready = may_start && !jobs[job].is_subdag;
        if (may_start && jobs[job].is_subdag)
            jobs[job].state = DAG_RUNNING;
        jobs[job].blocker = find_blocker(dag, jobs, job);
    }
    ng_free(standings);
}
