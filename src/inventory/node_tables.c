#include "inventory/node_tables.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

static Oid find_table(const char *name) {
    Oid table = get_relname_relid(name, get_namespace_oid("nodegroup", false));

    if (!OidIsValid(table))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
                errmsg("relation \"nodegroup.%s\" does not exist", name));
    return table;
}

Oid node_tables_nodes(void) {
    return find_table("nodes");
}

Oid node_tables_metrics(void) {
    return find_table("metrics");
}

Oid node_tables_resources_type(void) {
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("resources"),
                           ObjectIdGetDatum(get_namespace_oid("nodegroup", false)));
}
