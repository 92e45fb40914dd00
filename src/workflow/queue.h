/* The jobs that a scheduling cycle may book. */
#ifndef NODEGROUP_QUEUE_H
#define NODEGROUP_QUEUE_H

#include "pg/host.h"

typedef struct QueuedJob {
    const char *dag, *name;
    int64 priority, id;
    bool has_max_wait;
    const char *flaw; /* Why its DAG has no order or no priorities, or NULL. */
} QueuedJob;

/*
 * The ready jobs of all DAGs, highest first. Also brings the states of the jobs that stand for
 * sub-DAGs up to date, and the table _ready_jobs. The caller must have pinned the search_path.
 */
List *queue_ready_jobs(void);

#endif
