#include "workflow/dags/job_rights.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"

#include "pg/access_level.h"
#include "pg/extension.h"
#include "reservation/write/ledger.h"
#include "reservation/write/row_security.h"

static bool may_use_table(Oid role, const char *table, AclMode privilege) {
    Oid relation = extension_relation(table);

    return pg_class_aclcheck(relation, role, privilege) == ACLCHECK_OK ||
           (privilege != ACL_DELETE &&
            pg_attribute_aclcheck_all(relation, role, privilege, ACLMASK_ANY) == ACLCHECK_OK);
}

static bool may_call(const char *signature) {
    return DatumGetBool(DirectFunctionCall2(has_function_privilege_name,
                                            CStringGetTextDatum(signature),
                                            CStringGetTextDatum("EXECUTE")));
}

static bool may_book(void) {
    return may_call("nodegroup.reserve(pg_catalog.jsonb, pg_catalog.text, pg_catalog.text)");
}

static const char *user_name(void) {
    return GetUserNameFromId(GetUserId(), false);
}

void job_rights_raise_missing(const char *dag) {
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("DAG \"%s\" does not exist", dag),
            errhint("Create it with add_dag or import_dag."));
}

/* The DAG's owner as the user sees it: NULL if it has none. False if the user sees no such DAG. */
static bool find_owner(const char *dag, bool read_only, const char **owner) {
    static SqlQuery find = {"SELECT owner FROM nodegroup.dags WHERE name = $1", {TEXTOID}};
    RunAs before = run_as_begin(GetUserId(), 0);
    QueryResult found = query_run(
        &find, (QueryRun){.values = (Datum[]){CStringGetTextDatum(dag)}, .read_only = read_only});

    run_as_end(before);
    *owner = found.count ? query_text(&found, 0, 1) : NULL;
    return found.count;
}

/* The owner is checked before the lock, so that nobody can hold up another's DAG. */
JobManager job_rights_for_dag(const char *dag, const char *table, AclMode privilege) {
    static SqlQuery lock = {
        "SELECT FROM nodegroup.dags WHERE name = $1 AND owner = $2 FOR KEY SHARE",
        {TEXTOID, TEXTOID}};
    const char *owner;

    if (may_use_table(GetUserId(), table, privilege))
        return (JobManager){run_as_begin(GetUserId(), 0)};
    if (!may_book())
        access_level_refuse(table, "booker");
    if (!find_owner(dag, false, &owner))
        job_rights_raise_missing(dag);
    if (!owner || !ledger_may_act_for(owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for DAG \"%s\", which is not yours", dag),
                errhint("That takes the access level \"%s\".", owner ? "portal" : "admin"));

    JobManager manager = {.booker = user_name()};
    manager.before = run_as_owner();
    if (!query_run(&lock, (QueryRun){.values = (Datum[]){CStringGetTextDatum(dag),
                                                         CStringGetTextDatum(owner)}})
             .count)
        job_rights_raise_missing(dag);
    return manager;
}

JobManager job_rights_for_new_dag(const char **owner) {
    if (may_use_table(GetUserId(), "dags", ACL_INSERT))
        return (JobManager){run_as_begin(GetUserId(), 0)};
    if (!may_book())
        access_level_refuse("dags", "booker");

    JobManager manager = {.booker = user_name()};
    *owner = *owner ? *owner : manager.booker;
    ledger_check_owner(*owner, "DAG");
    manager.before = run_as_owner();
    return manager;
}

bool job_rights_is_launcher(void) {
    return !may_use_table(GetUserId(), "jobs", ACL_UPDATE) &&
           may_call("nodegroup.poll_events(pg_catalog.text, integer)");
}

RunAs job_rights_begin_cycle(void) {
    static const char *const tables[] = {"nodes", "metrics", "reservations", "allocations",
                                         "dags",  "jobs",    "dependencies"};

    if (may_use_table(GetUserId(), "jobs", ACL_UPDATE))
        return run_as_begin(GetUserId(), 0);
    if (!job_rights_is_launcher())
        access_level_refuse("jobs", "launcher");
    NG_FOREACH (table, tables, lengthof(tables))
        if (row_security_binds(GetUserId(), *table))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("a launcher cannot run jobs while row security on %s binds it", *table),
                    errhint("Give the role BYPASSRLS, or the access level \"admin\"."));
    return run_as_owner();
}

Oid job_rights_placing_role(const char *submitted_by, const char *owner) {
    Oid booker = submitted_by ? get_role_oid(submitted_by, true) : GetUserId();
    bool is_allowed = false;

    if (OidIsValid(booker)) {
        RunAs before = run_as_begin(booker, 0);
        is_allowed = may_book() && (!owner || ledger_may_act_for(owner));
        run_as_end(before);
    }
    if (!is_allowed)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("role \"%s\" may not book%s", submitted_by ? submitted_by : user_name(),
                       owner ? psprintf(" for \"%s\"", owner) : ""));

    Oid role = owner && !submitted_by ? get_role_oid(owner, true) : InvalidOid;
    return OidIsValid(role) && may_use_table(role, "nodes", ACL_SELECT) ? role : booker;
}

PG_FUNCTION_INFO_V1(workflow_owns_job);
Datum workflow_owns_job(PG_FUNCTION_ARGS) {
    const char *name = PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1));

    if (name)
        PG_RETURN_BOOL(ledger_is_own(name));
    PG_RETURN_BOOL(!PG_ARGISNULL(0) && may_use_table(GetUserId(), "dags", ACL_SELECT) &&
                   find_owner(text_to_cstring(PG_GETARG_TEXT_PP(0)), true, &name) && name &&
                   ledger_is_own(name) &&
                   may_use_table(get_role_oid(name, false), "nodes", ACL_SELECT));
}
