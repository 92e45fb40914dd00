/* Reads a DAG from the tables, with the caller's privileges and under the active snapshot. */
#ifndef NODEGROUP_LOAD_DAG_H
#define NODEGROUP_LOAD_DAG_H

#include "pg/query.h"

#include "core/dag/dag.h"

/* A query of jobs begins with these columns, and one of dependencies has those. */
#define LOADED_JOB_COLUMNS "name, priority, subdag"
#define LOADED_JOB_COLUMN_COUNT 3
#define LOADED_EDGE_COLUMNS "parent, child, weak"

/* Starts zeroed, but for the optional handler that is shown each job's row. */
typedef struct LoadedDag {
    RowHandler on_job;
    void *state;

    Dag dag; /* It is not sorted. */
    int64 priority;
    DagScheme scheme;
    List *orphans; /* The numbers of the jobs that wait for one which the caller cannot see. */
} LoadedDag;

/* Allocates in the current memory context. Returns false if there is no such DAG. */
bool load_dag(const char *name, LoadedDag *loaded);

/* Reads only its jobs and dependencies, by two static queries whose parameter is its name. */
void load_dag_rows(const char *name, SqlQuery *jobs, SqlQuery *edges, LoadedDag *loaded);

/* How the column jobs.kind spells each kind. */
extern const char *const load_dag_kinds[DAG_SERVICE + 1];

#endif
