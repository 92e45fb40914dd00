#include "tables/nodes/node_tables.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/syscache.h"

#include "pg/extension.h"

Oid node_tables_nodes(void) {
    return extension_relation("nodes");
}

Oid node_tables_metrics(void) {
    return extension_relation("metrics");
}

Oid node_tables_resources_type(void) {
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("resources"),
                           ObjectIdGetDatum(get_namespace_oid("nodegroup", false)));
}
