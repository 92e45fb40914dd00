/* Which jobs of a DAG may start, and how far its sub-DAGs are. */
#ifndef NODEGROUP_DAG_PROGRESS_H
#define NODEGROUP_DAG_PROGRESS_H

#include "core/dag/dag.h"

typedef enum DagState {
    DAG_UNSTARTED,
    DAG_RUNNING,
    DAG_SUCCEEDED,
    DAG_FAILED,
} DagState;

typedef struct DagProgress {
    DagState state; /* given, but worked out anew for a job that stands for a sub-DAG */
    bool is_held;   /* given: it waits for something outside the graph */
    bool is_subdag;
    bool is_ready; /* unstarted and free to start; never a sub-DAG, whose jobs start instead */
} DagProgress;

/* Takes a sorted DAG and one entry per job. */
void dag_progress(const Dag *dag, DagProgress *jobs);

#endif
