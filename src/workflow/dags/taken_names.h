/* Words the refusal of a DAG or a job whose name is taken. */
#ifndef NODEGROUP_TAKEN_NAMES_H
#define NODEGROUP_TAKEN_NAMES_H

#include "pg/query.h"

/* As query_run, for a command that adds the job, or the DAG if `job` is NULL. */
QueryResult query_run_adding(SqlQuery *query, QueryRun run, const char *dag, const char *job);

#endif
