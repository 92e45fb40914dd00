/* Reads a DAG from the tables, with the caller's privileges and under the active snapshot. */
#ifndef NODEGROUP_LOAD_DAG_H
#define NODEGROUP_LOAD_DAG_H

#include "pg/query.h"

#include "core/dag/dag.h"

/* The columns of jobs that are always read. Those of `more_columns` follow them. */
#define LOADED_JOB_COLUMNS 3

/* Starts zeroed, but for the three optional fields that ask for more of each job. */
typedef struct LoadedDag {
    const char *more_columns; /* each after a comma */
    RowHandler on_job;
    void *state;

    Dag dag; /* not yet sorted */
    int64 priority;
    DagScheme scheme;
    List *orphans; /* numbers of jobs that wait for one which the caller cannot see */
} LoadedDag;

/* Allocates in the current memory context. False if there is no such DAG. */
bool load_dag(const char *name, LoadedDag *loaded);

/* The spelling in the column jobs.kind. */
extern const char *const load_dag_kinds[DAG_SERVICE + 1];

#endif
