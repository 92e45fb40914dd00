#include "workflow/latest.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/run_as.h"
#include "pg/statement.h"
#include "reservation/ledger.h"
#include "reservation/row_security.h"
#include "workflow/follow.h"

#define MAX_NAMES 3

static Oid initiator; /* of the cascade that is running */

bool follow_is_running(void) {
    return OidIsValid(initiator);
}

/* As the table's owner, on the latest rows. The arguments are names. */
static void cascade(TriggerData *trigger, const char *command, List *arguments) {
    Statement statement = {command};
    Datum values[MAX_NAMES] = {0};
    Oid outer_initiator = initiator;

    for (int i = 0; i < list_length(arguments); i++) {
        statement.types[i] = TEXTOID;
        values[i] = CStringGetTextDatum(list_nth(arguments, i));
    }
    RunAs before = run_as_begin(trigger->tg_relation->rd_rel->relowner, SECURITY_NOFORCE_RLS);
    initiator = follow_is_running() ? initiator : before.user;
    PG_TRY();
    statement_run_once(statement, values, GetLatestSnapshot());
    PG_FINALLY();
    initiator = outer_initiator;
    PG_END_TRY();
    run_as_end(before);
}

static TriggerData *begin_following(FunctionCallInfo fcinfo, const char *table) {
    TriggerData *trigger = latest_trigger(fcinfo, table);
    SPI_connect();
    SPI_register_trigger_data(trigger);
    return trigger;
}

static bool deleted_rows(const TriggerData *trigger) {
    return trigger->tg_oldtable && tuplestore_tuple_count(trigger->tg_oldtable) > 0;
}

static char *column_text(const TriggerData *trigger, HeapTuple row, AttrNumber column) {
    return SPI_getvalue(row, RelationGetDescr(trigger->tg_relation), column);
}

PG_FUNCTION_INFO_V1(workflow_follow_dags);
Datum workflow_follow_dags(PG_FUNCTION_ARGS) {
    TriggerData *trigger = begin_following(fcinfo, "dags");

    if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event)) {
        cascade(trigger, "DELETE FROM nodegroup.jobs", NIL);
    } else if (deleted_rows(trigger)) {
        cascade(trigger, "DELETE FROM nodegroup.jobs WHERE dag IN (SELECT name FROM gone)", NIL);
    } else if (trigger->tg_newtuple) {
        List *names = list_make2(column_text(trigger, trigger->tg_trigtuple, DAGS_NAME),
                                 column_text(trigger, trigger->tg_newtuple, DAGS_NAME));
        cascade(trigger, "UPDATE nodegroup.jobs SET dag = $2 WHERE dag = $1", names);
        cascade(trigger, "UPDATE nodegroup.dependencies SET dag = $2 WHERE dag = $1", names);
    }
    SPI_finish();
    return PointerGetDatum(NULL);
}

static void follow_deleted_jobs(TriggerData *trigger) {
    cascade(trigger,
            "SELECT FROM nodegroup.dags WHERE name IN (SELECT dag FROM gone) "
            "ORDER BY name FOR NO KEY UPDATE",
            NIL);
    cascade(
        trigger,
        "DELETE FROM nodegroup.dependencies WHERE (dag, parent) IN (SELECT dag, name FROM gone)",
        NIL);
    cascade(trigger,
            "DELETE FROM nodegroup.dependencies WHERE (dag, child) IN (SELECT dag, name FROM gone)",
            NIL);
    cascade(trigger,
            "DELETE FROM nodegroup.jobs WHERE (dag, subdag) IN (SELECT dag, name FROM gone)", NIL);
}

static bool column_changed(const TriggerData *trigger, AttrNumber column) {
    const char *before = column_text(trigger, trigger->tg_trigtuple, column);
    const char *after = column_text(trigger, trigger->tg_newtuple, column);
    return before && after ? strcmp(before, after) != 0 : before != after;
}

static void follow_renamed_job(TriggerData *trigger) {
    char *dag = column_text(trigger, trigger->tg_trigtuple, JOBS_DAG);
    char *before = column_text(trigger, trigger->tg_trigtuple, JOBS_NAME);
    char *after = column_text(trigger, trigger->tg_newtuple, JOBS_NAME);

    if (!follow_is_running() &&
        (column_changed(trigger, JOBS_DAG) || column_changed(trigger, JOBS_SUBDAG)))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("job \"%s\" cannot move to another DAG or sub-DAG", before),
                errhint("Delete it and add it again."));
    if (!column_changed(trigger, JOBS_NAME))
        return;

    latest_lock_dag(dag, LockTupleNoKeyExclusive);
    List *names = list_make3(dag, before, after);
    cascade(trigger, "SELECT FROM nodegroup.jobs WHERE dag = $1 AND name = $3", names);
    if (!SPI_processed)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("job \"%s\" cannot be renamed together with its sub-DAG", before));
    cascade(trigger, "UPDATE nodegroup.dependencies SET parent = $3 WHERE dag = $1 AND parent = $2",
            names);
    cascade(trigger, "UPDATE nodegroup.dependencies SET child = $3 WHERE dag = $1 AND child = $2",
            names);
    cascade(trigger,
            "UPDATE nodegroup.jobs SET subdag = $3, name = $3 || substr(name, length($2) + 1) "
            "WHERE dag = $1 AND subdag = $2",
            names);
}

PG_FUNCTION_INFO_V1(workflow_follow_jobs);
Datum workflow_follow_jobs(PG_FUNCTION_ARGS) {
    TriggerData *trigger = begin_following(fcinfo, "jobs");

    if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event))
        cascade(trigger, "DELETE FROM nodegroup.dependencies", NIL);
    else if (deleted_rows(trigger))
        follow_deleted_jobs(trigger);
    else if (trigger->tg_newtuple)
        follow_renamed_job(trigger);
    SPI_finish();
    return PointerGetDatum(NULL);
}

/* RESTART IDENTITY hands the old ids to other reservations, which a job must not release. */
PG_FUNCTION_INFO_V1(workflow_unlink_jobs);
Datum workflow_unlink_jobs(PG_FUNCTION_ARGS) {
    cascade(begin_following(fcinfo, "reservations"),
            "UPDATE nodegroup.jobs SET reservation = NULL WHERE reservation IS NOT NULL", NIL);
    SPI_finish();
    return PointerGetDatum(NULL);
}

/* Even within a cascade, this takes the rights of whoever began it. */
PG_FUNCTION_INFO_V1(workflow_release_job);
Datum workflow_release_job(PG_FUNCTION_ARGS) {
    static Statement release = {
        "SELECT nodegroup.release(id) FROM nodegroup.reservations WHERE id = $1", {INT8OID}};
    TriggerData *trigger = latest_trigger(fcinfo, "jobs");
    bool is_null = true;
    Datum reservation =
        trigger->tg_trigtuple
            ? SPI_getbinval(trigger->tg_trigtuple, RelationGetDescr(trigger->tg_relation),
                            JOBS_RESERVATION, &is_null)
            : 0;

    if (is_null)
        return PointerGetDatum(NULL);
    RunAs before = run_as_begin(follow_is_running() ? initiator : GetUserId(), 0);
    SPI_connect();
    bool released = statement_run(&release, &reservation, NULL, InvalidSnapshot) > 0;

    if (!released && row_security_hides_reservation(DatumGetInt64(reservation)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security hides the reservation of job \"%s\"",
                       column_text(trigger, trigger->tg_trigtuple, JOBS_NAME)),
                errdetail("Its nodes would stay booked."));

    /* Or else every cycle would leave a row behind for each planned job. */
    if (released && trigger->tg_newtuple && column_changed(trigger, JOBS_RESERVATION))
        ledger_forget_if_empty(DatumGetInt64(reservation));
    SPI_finish();
    run_as_end(before);
    return PointerGetDatum(NULL);
}
