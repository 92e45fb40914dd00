#include "pg/restore.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "replication/logicalworker.h"
#include "tcop/pquery.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/syscache.h"

#include "pg/extension.h"
#include "pg/trigger_call.h"

/* A plan lists the functions that it calls, but for those that are built in. */
static bool calls_function(const PlannedStmt *statement) {
    ListCell *cell;

    foreach (cell, statement->invalItems)
        if (lfirst_node(PlanInvalItem, cell)->cacheId == PROCOID)
            return true;
    return false;
}

/* A statement that may call a function is no load, since that function's writes would pass too. */
static Oid table_loaded_by(const PlannedStmt *statement) {
    if (statement->commandType == CMD_INSERT && !calls_function(statement))
        return rt_fetch(linitial_int(statement->resultRelations), statement->rtable)->relid;
    if (!statement->utilityStmt || !IsA(statement->utilityStmt, CopyStmt))
        return InvalidOid;

    const CopyStmt *copy = (CopyStmt *)statement->utilityStmt;
    return copy->is_from && !copy->whereClause ? RangeVarGetRelid(copy->relation, NoLock, true)
                                               : InvalidOid;
}

Oid restore_target(void) {
    if (check_function_bodies || namespace_search_path[0] != '\0')
        return InvalidOid;
    /* The portals that functions open for their loops and cursors all have names. */
    if (!ActivePortal || ActivePortal->name[0] != '\0' || InLocalUserIdChange() ||
        trigger_call_depth() > 1)
        return InvalidOid;

    const PlannedStmt *statement = PortalGetPrimaryStmt(ActivePortal);
    Oid table = statement ? table_loaded_by(statement) : InvalidOid;
    return OidIsValid(table) && has_privs_of_role(GetUserId(), relation_owner(table)) ? table
                                                                                      : InvalidOid;
}

bool restore_or_replication_is_loading(void) {
    return restore_is_loading() || (IsLogicalWorker() && trigger_call_depth() <= 1);
}
