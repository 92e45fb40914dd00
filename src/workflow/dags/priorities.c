/* The SQL function job_priorities, and the check of a scheme's name. */
#include "pg/host.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "pg/result_row.h"
#include "workflow/dags/job_rights.h"
#include "workflow/dags/load_dag.h"

/*
 * Priorities depend on every job of a DAG and say nothing about nodes. So the policy that hides the
 * jobs on hidden nodes lets all of them pass while this is set. A site's own policies still apply.
 */
static bool is_reading_priorities;

PG_FUNCTION_INFO_V1(workflow_is_reading_priorities);
Datum workflow_is_reading_priorities(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(is_reading_priorities);
}

static bool load_whole_dag(const char *name, LoadedDag *loaded) {
    volatile bool found;

    is_reading_priorities = true;
    PG_TRY();
    { found = load_dag(name, loaded); }
    PG_FINALLY();
    { is_reading_priorities = false; }
    PG_END_TRY();
    return found;
}

static DagScheme scheme_named(const text *name) {
    NgError error = {0};
    DagScheme scheme;
    if (!dag_scheme_parse(text_to_cstring(name), &scheme, &error))
        ng_raise(&error);
    return scheme;
}

PG_FUNCTION_INFO_V1(workflow_check_scheme);
Datum workflow_check_scheme(PG_FUNCTION_ARGS) {
    scheme_named(PG_GETARG_TEXT_PP(0));
    return PG_GETARG_DATUM(0);
}

static void put_priorities(ReturnSetInfo *result, const Dag *dag, const int64_t *effective) {
    text *name = palloc(VARHDRSZ + DAG_JOB_NAME_MAX_BYTES);

    for (int job = 0; job < dag->job_count; job++) {
        size_t length = Min(dag->names.items[job].length, DAG_JOB_NAME_MAX_BYTES);
        Datum values[] = {PointerGetDatum(name), Int64GetDatum(dag->jobs[job].priority),
                          Int64GetDatum(effective[job])};
        bool nulls[lengthof(values)] = {0};

        CHECK_FOR_INTERRUPTS();
        SET_VARSIZE(name, VARHDRSZ + length);
        memcpy(VARDATA(name), dag->names.items[job].text, length);
        result_row_put(result, values, nulls, lengthof(values));
    }
}

PG_FUNCTION_INFO_V1(workflow_job_priorities);
Datum workflow_job_priorities(PG_FUNCTION_ARGS) {
    LoadedDag loaded = {0};
    NgError error = {0};

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    if (PG_ARGISNULL(0))
        return (Datum)0;
    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    if (!load_whole_dag(name, &loaded))
        job_rights_raise_missing(name);
    DagScheme scheme = PG_ARGISNULL(1) ? loaded.scheme : scheme_named(PG_GETARG_TEXT_PP(1));

    const int64_t *effective = dag_sort(&loaded.dag, &error)
                                   ? dag_priorities(&loaded.dag, scheme, loaded.priority, &error)
                                   : NULL;
    if (!effective)
        ng_raise(&error);
    put_priorities((ReturnSetInfo *)fcinfo->resultinfo, &loaded.dag, effective);
    return (Datum)0;
}
