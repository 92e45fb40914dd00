/* Which jobs of a DAG may start, which never will as things stand, and how far its sub-DAGs are. */
#ifndef NODEGROUP_DAG_PROGRESS_H
#define NODEGROUP_DAG_PROGRESS_H

#include "core/dag/dag.h"

typedef enum DagState {
    DAG_UNSTARTED,
    DAG_RUNNING,
    DAG_SUCCEEDED,
    DAG_FAILED,
    DAG_CANCELLED, /* Unlike a failure, this stops weak children too. */
} DagState;

typedef struct DagProgress {
    DagState state; /* This is given, but worked out anew for a sub-DAG that is not cancelled. */
    bool is_held;   /* This is given: the job waits for something outside the graph. */
    bool is_stuck;  /* This is given: it will not start until somebody acts. */
    bool is_subdag;
    bool is_ready; /* It is unstarted and free to start. In a sub-DAG, its jobs start instead. */
    int blocker;   /* The failed, cancelled or stuck job that keeps it unstarted, or -1. */
} DagProgress;

/* Takes a sorted DAG and one entry per job. */
void dag_progress(const Dag *dag, DagProgress *jobs);

#endif
