/* The triggers that check what is written into jobs, and what is deleted there. */
#include "pg/host.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/base/name_table.h"
#include "pg/extension.h"
#include "pg/query.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "tables/foreign_key.h"
#include "workflow/dags/job_request.h"
#include "workflow/dags/job_tables.h"

/*
 * Finds a deleted job that held up an unfinished one which is still there. A job holds up its own
 * children and, unless it is a service, those of the sub-DAGs around it. A weak child does not wait
 * for a parent that has failed. The subqueries force one index search for each row: as joins, they
 * could get a quadratic plan from statistics that predate the DAG.
 */
static const char find_awaited_job[] =
    "WITH RECURSIVE awaited (deleted, dag, name, state, subdag) AS ("
    "  SELECT name, dag, name, state, CASE WHEN kind <> 'service' THEN subdag END"
    "  FROM gone WHERE state <> 'succeeded'"
    "  UNION ALL"
    "  SELECT a.deleted, s.dag, s.name, s.state, CASE WHEN s.kind <> 'service' THEN s.subdag END"
    "  FROM awaited a, LATERAL ("
    "   SELECT * FROM nodegroup.jobs WHERE (dag, name) = (a.dag, a.subdag) LIMIT 1) s"
    "  WHERE s.state <> 'succeeded')"
    " SELECT a.deleted, a.dag, a.name FROM awaited a, LATERAL ("
    "  SELECT FROM nodegroup.dependencies d"
    "  WHERE (d.dag, d.parent) = (a.dag, a.name) AND NOT (d.weak AND a.state = 'failed')"
    "   AND (SELECT c." JOB_IS_UNFINISHED " FROM nodegroup.jobs c"
    "        WHERE (c.dag, c.name) = (d.dag, d.child)) LIMIT 1) waiting"
    " ORDER BY a.dag, a.deleted, a.name LIMIT 1";

/* Whoever adds a dependency locks its parent, so the DELETE has waited for those in progress. */
static void check_deleted(TriggerData *trigger) {
    if (!trigger->tg_oldtable || !tuplestore_tuple_count(trigger->tg_oldtable))
        return;

    RunAs before = run_as_owner();
    QueryResult awaited =
        query_run_once((SqlQuery){.text = find_awaited_job, .nested_loops = true},
                       (QueryRun){.snapshot = GetLatestSnapshot(), .transition = trigger});

    run_as_end(before);
    if (!awaited.count)
        return;

    const char *job = query_text(&awaited, 0, 1), *parent = query_text(&awaited, 0, 3);
    ereport(ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
            errmsg("job \"%s\" of DAG \"%s\" has not succeeded, and other jobs wait for it", job,
                   query_text(&awaited, 0, 2)),
            strcmp(job, parent) ? errdetail("They wait for its sub-DAG \"%s\".", parent) : 0,
            errhint("Delete them in the same statement, or delete their dependencies first."));
}

/* A cascade moves or deletes a whole DAG or sub-DAG, which is allowed. */
PG_FUNCTION_INFO_V1(workflow_check_jobs);
Datum workflow_check_jobs(PG_FUNCTION_ARGS) {
    TriggerData *trigger = trigger_call_on(fcinfo, extension_relation("jobs"));

    if (foreign_key_is_cascading())
        return PointerGetDatum(NULL);
    if (trigger->tg_trigslot)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("job \"%s\" cannot move to another DAG or sub-DAG",
                       job_name_in(trigger->tg_trigslot)),
                errhint("Delete it and add it again."));
    check_deleted(trigger);
    return PointerGetDatum(NULL);
}

/* Checks each distinct request once, as many jobs often share one. */
static void check_inserted_units(const TriggerData *trigger) {
    TransitionRows rows = trigger_call_rows(trigger, trigger->tg_newtable);
    MemoryContext outer = CurrentMemoryContext;
    MemoryContext per_request = AllocSetContextCreate(outer, "request", ALLOCSET_DEFAULT_SIZES);
    NameTable seen = {0};

    while (trigger_call_next_row(&rows)) {
        if (rows.row->tts_isnull[JOBS_COLUMN_REQUEST - 1])
            continue;

        Pointer request = DatumGetPointer(rows.row->tts_values[JOBS_COLUMN_REQUEST - 1]);
        int known = seen.count;
        if (name_table_intern(&seen, request, VARSIZE_ANY(request)) < known)
            continue;
        MemoryContextSwitchTo(per_request);
        job_request_check_units(DatumGetJsonbP(PointerGetDatum(request)));
        MemoryContextSwitchTo(outer);
        MemoryContextReset(per_request);
    }
    MemoryContextDelete(per_request);
}

PG_FUNCTION_INFO_V1(workflow_check_units);
Datum workflow_check_units(PG_FUNCTION_ARGS) {
    Oid jobs = extension_relation("jobs");
    TriggerData *trigger = trigger_call_on(fcinfo, jobs);

    if (trigger->tg_newslot) {
        bool is_null;
        Datum request = slot_getattr(trigger->tg_newslot, JOBS_COLUMN_REQUEST, &is_null);
        if (!is_null)
            job_request_check_units(DatumGetJsonbP(request));
    } else if (restore_target() != jobs) {
        check_inserted_units(trigger);
    }
    return PointerGetDatum(NULL);
}
