#include "workflow/dags/taken_names.h"

/* The error keeps its SQLSTATE, and the names of its table and constraint. */
static void reword(ErrorData *error, const char *dag, const char *job) {
    if (error->sqlerrcode != ERRCODE_UNIQUE_VIOLATION || !error->constraint_name ||
        strcmp(error->constraint_name, job ? "jobs_pkey" : "dags_pkey") != 0)
        return;
    error->detail = error->context = NULL;
    if (job) {
        error->message = psprintf("DAG \"%s\" already has a job \"%s\"", dag, job);
        error->hint = "To correct a job, cancel it and add it under a new name, or start again "
                      "after delete_dag. requeue_job runs it again as it is.";
    } else {
        error->message = psprintf("DAG \"%s\" already exists", dag);
        error->hint = "All owners share the names of DAGs. Choose another, or call delete_dag "
                      "first if this one is yours.";
    }
}

QueryResult query_run_adding(SqlQuery *query, QueryRun run, const char *dag, const char *job) {
    MemoryContext caller = CurrentMemoryContext;
    QueryResult result;

    PG_TRY();
    { result = query_run(query, run); }
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);

        ErrorData *error = CopyErrorData();
        FlushErrorState();
        reword(error, dag, job);
        ReThrowError(error);
    }
    PG_END_TRY();
    return result;
}
