#include "tables/cycle_lock.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "pg/extension.h"

void cycle_lock(LOCKMODE mode) {
    LockDatabaseObject(extension_relation("jobs"), InvalidOid, 0, mode);
}

/* It holds up cycles, so it does nothing for a role that could not do that by locking nodes. */
PG_FUNCTION_INFO_V1(nodegroup_await_cycle);
Datum nodegroup_await_cycle(PG_FUNCTION_ARGS) {
    Oid nodes = extension_relation("nodes");

    if (pg_class_aclcheck(nodes, GetUserId(), ACL_UPDATE) == ACLCHECK_OK ||
        pg_attribute_aclcheck_all(nodes, GetUserId(), ACL_UPDATE, ACLMASK_ANY) == ACLCHECK_OK)
        cycle_lock(ShareLock);
    PG_RETURN_VOID();
}
