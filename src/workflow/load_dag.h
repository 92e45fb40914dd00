/* Reads a DAG from the tables, with the caller's privileges and under the active snapshot. */
#ifndef NODEGROUP_LOAD_DAG_H
#define NODEGROUP_LOAD_DAG_H

#include "pg/query.h"

#include "core/dag/dag.h"

/* The columns of jobs that are always read. Those of `more_columns` follow them. */
#define LOADED_JOB_COLUMNS 3

/* Starts zeroed, but for the three optional fields that ask for more of each job. */
typedef struct LoadedDag {
    const char *more_columns; /* A comma must come before each. */
    RowHandler on_job;
    void *state;

    Dag dag; /* It is not sorted. */
    int64 priority;
    DagScheme scheme;
    List *orphans; /* The numbers of the jobs that wait for one which the caller cannot see. */
} LoadedDag;

/* Allocates in the current memory context. Returns false if there is no such DAG. */
bool load_dag(const char *name, LoadedDag *loaded);

/* How the column jobs.kind spells each kind. */
extern const char *const load_dag_kinds[DAG_SERVICE + 1];

#endif
