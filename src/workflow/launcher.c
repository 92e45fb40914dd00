#include "workflow/launcher.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/fmgrprotos.h"
#include "utils/builtins.h"
#include "utils/rls.h"

#include "core/base/base.h"
#include "pg/extension.h"

static bool is_mere_launcher(void) {
    Oid jobs = extension_relation("jobs");

    return pg_class_aclcheck(jobs, GetUserId(), ACL_UPDATE) != ACLCHECK_OK &&
           pg_attribute_aclcheck_all(jobs, GetUserId(), ACL_UPDATE, ACLMASK_ANY) != ACLCHECK_OK &&
           DatumGetBool(DirectFunctionCall2(
               has_function_privilege_name,
               CStringGetTextDatum("nodegroup.poll_events(pg_catalog.text, integer)"),
               CStringGetTextDatum("EXECUTE")));
}

RunAs launcher_begin(void) {
    static const char *const tables[] = {"nodes", "metrics", "reservations", "allocations",
                                         "dags",  "jobs",    "dependencies"};

    if (!is_mere_launcher())
        return run_as_begin(GetUserId(), 0);
    NG_FOREACH (table, tables, lengthof(tables))
        if (check_enable_rls(extension_relation(*table), InvalidOid, true) == RLS_ENABLED)
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("a launcher cannot run jobs while row security on %s binds it", *table),
                    errhint("Give the role BYPASSRLS, or the access level \"admin\"."));
    return run_as_owner();
}

PG_FUNCTION_INFO_V1(workflow_finish_job);
Datum workflow_finish_job(PG_FUNCTION_ARGS) {
    static SqlQuery finish = {"SELECT nodegroup._finish_job($1, $2, $3, $4)",
                              {TEXTOID, TEXTOID, BOOLOID, INT8OID}};
    Datum values[4];
    char nulls[lengthof(values)];

    for (size_t i = 0; i < lengthof(values); i++) {
        values[i] = PG_GETARG_DATUM(i);
        nulls[i] = PG_ARGISNULL(i) ? 'n' : ' ';
    }

    RunAs before = launcher_begin();
    query_run(&finish, (QueryRun){.values = values, .nulls = nulls});
    run_as_end(before);
    PG_RETURN_VOID();
}
