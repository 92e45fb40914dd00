/* Where the columns that triggers read lie in the tables jobs and dependencies. */
#ifndef NODEGROUP_JOB_TABLES_H
#define NODEGROUP_JOB_TABLES_H

#include "postgres.h"

#include "executor/tuptable.h"
#include "utils/builtins.h"

/* The condition of the index jobs_unfinished. */
#define JOB_IS_UNFINISHED "state NOT IN ('succeeded', 'failed', 'cancelled')"

enum JobsColumn {
    JOBS_COLUMN_NAME = 2,
    JOBS_COLUMN_REQUEST = 4,
    JOBS_COLUMN_STATE = 5,
    JOBS_COLUMN_SUBDAG = 6,
    JOBS_COLUMN_RESERVATION = 9,
};

enum DependenciesColumn {
    DEPENDENCIES_COLUMN_DAG = 1,
    DEPENDENCIES_COLUMN_PARENT,
    DEPENDENCIES_COLUMN_CHILD,
};

static inline char *job_name_in(TupleTableSlot *job) {
    bool is_null;

    return TextDatumGetCString(slot_getattr(job, JOBS_COLUMN_NAME, &is_null));
}

#endif
