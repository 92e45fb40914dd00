/* The triggers that start and release a job's reservation as the job's state changes. */
#include "pg/host.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/query.h"
#include "pg/run_as.h"
#include "pg/subtransaction.h"
#include "pg/trigger_call.h"
#include "events/record.h"
#include "reservation/write/row_security.h"
#include "tables/foreign_key.h"
#include "tables/nodes/latest_rows.h"
#include "workflow/cycle/job_placer.h"
#include "workflow/dags/job_tables.h"
#include "workflow/cycle/plans.h"

static bool reservation_exists(Datum id) {
    LatestRows reservations = latest_open("reservations", "reservations_pkey", 1);

    latest_search(&reservations, &id);
    bool exists = latest_next(&reservations);
    latest_close(&reservations);
    return exists;
}

/* Releases it with the current user's rights, and raises rather than leave its nodes booked. */
static void release_reservation(Datum id, const char *job) {
    static SqlQuery release = {
        .text = "SELECT nodegroup.release(id) FROM nodegroup.reservations WHERE id = $1",
        .types = {INT8OID}};

    if (query_run(&release, (QueryRun){.values = &id}).count || !reservation_exists(id))
        return;
    if (row_security_hides_reservation(DatumGetInt64(id)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security hides the reservation of job \"%s\"", job),
                errdetail("Its nodes would stay booked."));
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to a concurrent booking of job \"%s\"", job),
            errhint("The transaction might succeed if retried."));
}

/* What only the job's state brings about is no event of the reservation. */
static uint64 run_silently(SqlQuery *query, Datum id) {
    RunAs before = run_as_owner();
    EventScope scope = events_begin();
    uint64 count = query_run(query, (QueryRun){.values = &id}).count;

    events_discard(scope);
    run_as_end(before);
    return count;
}

static void record_overrun(void *id) {
    static SqlQuery prolong = {
        "WITH prolonged AS (UPDATE nodegroup.allocations a"
        "  SET during = tstzrange(lower(a.during), nodegroup._now())"
        "  FROM nodegroup.reservations r WHERE r.id = $1 AND a.reservation = $1"
        "  AND upper(a.during) = upper(r.during) AND upper(r.during) < nodegroup._now()"
        "  RETURNING 1)"
        " UPDATE nodegroup.reservations SET during = tstzrange(lower(during), nodegroup._now())"
        " WHERE id = $1 AND EXISTS (SELECT FROM prolonged)",
        {INT8OID}};

    run_silently(&prolong, *(Datum *)id);
}

static void postpone_turnaround(void *id) {
    static SqlQuery postpone = {
        "UPDATE nodegroup.allocations a"
        " SET turnaround = a.turnaround + (nodegroup._now() - upper(a.during))"
        " FROM nodegroup.reservations r WHERE r.id = $1 AND a.reservation = $1"
        " AND upper(a.during) = upper(r.during) AND a.turnaround > '0'",
        {INT8OID}};

    run_silently(&postpone, *(Datum *)id);
}

static bool passes_guard(void (*write)(void *), Datum id) {
    ErrorData *error = subtransaction_catch(write, &id);

    if (error && !job_is_at_fault(error))
        ReThrowError(error);
    return !error;
}

/*
 * The time by which a job has overrun becomes part of its booking. If another booking or a limit
 * forbids that, the wiping of the nodes should at least begin only now. The job ends in any case.
 */
static void end_overrun(Datum id) {
    static SqlQuery end = {"UPDATE nodegroup.reservations SET overruns_at = NULL"
                           " WHERE id = $1 AND overruns_at IS NOT NULL",
                           {INT8OID}};

    if (run_silently(&end, id) && !passes_guard(record_overrun, id))
        passes_guard(postpone_turnaround, id);
}

/* A plan has had no event, so its end has none either, and nothing of it stays as history. */
static void release_for_job(Datum id, const char *job, Datum state) {
    EventScope scope = events_begin();

    release_reservation(id, job);
    if (strcmp(TextDatumGetCString(state), "planned") == 0) {
        plans_drop(&(IdList){.count = 1, .items = &(int64){DatumGetInt64(id)}});
        events_discard(scope);
    } else {
        end_overrun(id);
        events_end(scope, NULL, 0);
    }
}

PG_FUNCTION_INFO_V1(workflow_start_plan);
Datum workflow_start_plan(PG_FUNCTION_ARGS) {
    TupleTableSlot *job = trigger_call_on(fcinfo, extension_relation("jobs"))->tg_newslot;
    bool is_null = true;
    Datum id = job ? slot_getattr(job, JOBS_COLUMN_RESERVATION, &is_null) : 0;

    if (is_null)
        return PointerGetDatum(NULL);

    static SqlQuery begin = {
        "UPDATE nodegroup.reservations SET overruns_at = coalesce(upper(during), 'infinity')"
        " WHERE id = $1 AND overruns_at IS NULL AND during && tstzrange(nodegroup._now(), NULL)",
        {INT8OID}};
    run_silently(&begin, id);

    LatestRows reservations = latest_open("reservations", "reservations_pkey", 1);
    EventScope scope = events_begin();
    latest_search(&reservations, &id);
    if (latest_next(&reservations))
        events_note_whole(reservations.row, true);
    latest_close(&reservations);
    events_end(scope, "reserve", DatumGetInt64(id));
    return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(workflow_release_job);
Datum workflow_release_job(PG_FUNCTION_ARGS) {
    TupleTableSlot *job = trigger_call_on(fcinfo, extension_relation("jobs"))->tg_trigslot;
    bool is_null = true;
    Datum reservation = job ? slot_getattr(job, JOBS_COLUMN_RESERVATION, &is_null) : 0;

    if (!is_null) {
        RunAs before = run_as_begin(foreign_key_initiator(), 0);
        release_for_job(reservation, job_name_in(job),
                        slot_getattr(job, JOBS_COLUMN_STATE, &is_null));
        run_as_end(before);
    }
    return PointerGetDatum(NULL);
}

/*
 * TRUNCATE also removes the jobs that a policy or an old snapshot hides. A user who may truncate
 * reservations could wipe any of them, so the owner releases them on that user's behalf.
 */
PG_FUNCTION_INFO_V1(workflow_release_jobs);
Datum workflow_release_jobs(PG_FUNCTION_ARGS) {
    trigger_call_on(fcinfo, extension_relation("jobs"));

    static SqlQuery booked = {"SELECT reservation, name, state FROM nodegroup.jobs"
                              " WHERE state IN ('planned', 'running') AND reservation IS NOT NULL"
                              " ORDER BY reservation"};
    QueryResult jobs = query_run_as_owner(&booked, (QueryRun){.snapshot = GetLatestSnapshot()});
    bool may_truncate = pg_class_aclcheck(extension_relation("reservations"), GetUserId(),
                                          ACL_TRUNCATE) == ACLCHECK_OK;
    RunAs before = may_truncate ? run_as_owner() : run_as_begin(GetUserId(), 0);

    for (uint64 i = 0; i < jobs.count; i++)
        release_for_job(query_value(&jobs, i, 1, NULL), query_text(&jobs, i, 2),
                        query_value(&jobs, i, 3, NULL));
    run_as_end(before);
    return PointerGetDatum(NULL);
}
