#include "pg/run_as.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "pg/extension.h"

RunAs run_as_begin(Oid user, int flags) {
    RunAs before;
    GetUserIdAndSecContext(&before.user, &before.security_context);
    SetUserIdAndSecContext(user, before.security_context | SECURITY_LOCAL_USERID_CHANGE | flags);
    before.guc_level = NewGUCNestLevel();
    set_config_option("search_path", "pg_catalog, pg_temp", PGC_USERSET, PGC_S_SESSION,
                      GUC_ACTION_SAVE, true, 0, false);
    return before;
}

RunAs run_as_owner(void) {
    return run_as_begin(relation_owner(extension_relation("nodes")), SECURITY_NOFORCE_RLS);
}

void run_as_end(RunAs before) {
    AtEOXact_GUC(false, before.guc_level);
    SetUserIdAndSecContext(before.user, before.security_context);
}

QueryResult query_run_as_owner(SqlQuery *query, QueryRun run) {
    RunAs before = run_as_owner();
    QueryResult result = query_run(query, run);

    run_as_end(before);
    return result;
}
