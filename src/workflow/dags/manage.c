/* The functions that add and change DAGs and jobs. Each takes on the proper rights and runs SQL. */
#include "pg/host.h"

#include "utils/builtins.h"

#include "workflow/dags/job_rights.h"
#include "workflow/dags/job_tables.h"
#include "workflow/dags/taken_names.h"

/* A query's parameters: the call's arguments, with the text `last` at the place `last_at`. */
static QueryRun with_arguments(FunctionCallInfo fcinfo, int last_at, const char *last) {
    Datum *values = NG_NEW(Datum, last_at + 1);
    char *nulls = NG_NEW(char, last_at + 1);

    for (int i = 0; i < last_at; i++) {
        values[i] = PG_GETARG_DATUM(i);
        nulls[i] = PG_ARGISNULL(i) ? 'n' : ' ';
    }
    values[last_at] = last ? CStringGetTextDatum(last) : 0;
    nulls[last_at] = last ? ' ' : 'n';
    return (QueryRun){.values = values, .nulls = nulls};
}

static const char *text_argument(FunctionCallInfo fcinfo, int number) {
    return PG_ARGISNULL(number) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(number));
}

/* Returns the first argument, which is the DAG. */
static const char *require_arguments(FunctionCallInfo fcinfo, int count, const char *names) {
    for (int i = 0; i < count; i++)
        if (PG_ARGISNULL(i))
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("%s must not be null", names));
    return text_argument(fcinfo, 0);
}

static Datum manage(FunctionCallInfo fcinfo, const char *dag, const char *table, AclMode privilege,
                    SqlQuery *query) {
    JobManager manager = job_rights_for_dag(dag, table, privilege);

    if (!query_run(query, with_arguments(fcinfo, PG_NARGS(), NULL)).count)
        job_rights_raise_missing(dag);
    run_as_end(manager.before);
    PG_RETURN_VOID();
}

static Datum change_job(FunctionCallInfo fcinfo, SqlQuery *query) {
    return manage(fcinfo, require_arguments(fcinfo, 2, "dag and job"), "jobs", ACL_UPDATE, query);
}

PG_FUNCTION_INFO_V1(workflow_add_dag);
Datum workflow_add_dag(PG_FUNCTION_ARGS) {
    static SqlQuery insert = {
        "INSERT INTO nodegroup.dags (name, priority, scheme, owner) VALUES"
        " ($1, coalesce($2, 0), nodegroup._check_scheme(coalesce($3, 'explicit_plus_dag')), $4)",
        {TEXTOID, INT8OID, TEXTOID, TEXTOID}};
    const char *owner = text_argument(fcinfo, 3);
    JobManager manager = job_rights_for_new_dag(&owner);

    query_run_adding(&insert, with_arguments(fcinfo, 3, owner), text_argument(fcinfo, 0), NULL);
    run_as_end(manager.before);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(workflow_add_job);
Datum workflow_add_job(PG_FUNCTION_ARGS) {
    static SqlQuery add = {"SELECT nodegroup._add_job($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
                           {TEXTOID, TEXTOID, INT8OID, JSONBOID, TEXTARRAYOID, TEXTOID, INT4OID,
                            JSONBOID, TEXTOID, TEXTOID}};
    const char *dag = require_arguments(fcinfo, 2, "dag and name");
    const char *name = text_argument(fcinfo, 1), *subdag = text_argument(fcinfo, 5);
    JobManager manager = job_rights_for_dag(dag, "jobs", ACL_INSERT);

    query_run_adding(&add, with_arguments(fcinfo, PG_NARGS(), manager.booker), dag,
                     subdag ? psprintf("%s/%s", subdag, name) : name);
    run_as_end(manager.before);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(workflow_finish_job);
Datum workflow_finish_job(PG_FUNCTION_ARGS) {
    static SqlQuery finish = {"SELECT nodegroup._finish_job($1, $2, $3, $4, $5)",
                              {TEXTOID, TEXTOID, BOOLOID, INT8OID, INT4OID}};
    const char *dag = require_arguments(fcinfo, 3, "dag, job and succeeded");

    if (!job_rights_is_launcher())
        return manage(fcinfo, dag, "jobs", ACL_UPDATE, &finish);

    RunAs before = job_rights_begin_cycle();
    query_run(&finish, with_arguments(fcinfo, PG_NARGS(), NULL));
    run_as_end(before);
    PG_RETURN_VOID();
}

PG_FUNCTION_INFO_V1(workflow_cancel_job);
Datum workflow_cancel_job(PG_FUNCTION_ARGS) {
    static SqlQuery cancel = {"SELECT nodegroup._cancel_job($1, $2)", {TEXTOID, TEXTOID}};

    return change_job(fcinfo, &cancel);
}

PG_FUNCTION_INFO_V1(workflow_hold_job);
Datum workflow_hold_job(PG_FUNCTION_ARGS) {
    static SqlQuery hold = {"SELECT nodegroup._hold_job($1, $2)", {TEXTOID, TEXTOID}};

    return change_job(fcinfo, &hold);
}

PG_FUNCTION_INFO_V1(workflow_requeue_job);
Datum workflow_requeue_job(PG_FUNCTION_ARGS) {
    static SqlQuery requeue = {"SELECT nodegroup._requeue_job($1, $2)", {TEXTOID, TEXTOID}};

    return change_job(fcinfo, &requeue);
}

PG_FUNCTION_INFO_V1(workflow_cancel_dag);
Datum workflow_cancel_dag(PG_FUNCTION_ARGS) {
    static SqlQuery cancel = {
        "WITH cancelled AS (UPDATE nodegroup.jobs SET state = 'cancelled', reason = NULL"
        "  WHERE dag = $1 AND " JOB_IS_UNFINISHED ") SELECT FROM nodegroup.dags WHERE name = $1",
        {TEXTOID}};

    return manage(fcinfo, require_arguments(fcinfo, 1, "dag"), "jobs", ACL_UPDATE, &cancel);
}

PG_FUNCTION_INFO_V1(workflow_delete_dag);
Datum workflow_delete_dag(PG_FUNCTION_ARGS) {
    static SqlQuery delete = {"DELETE FROM nodegroup.dags WHERE name = $1", {TEXTOID}};

    return manage(fcinfo, require_arguments(fcinfo, 1, "dag"), "dags", ACL_DELETE, &delete);
}
