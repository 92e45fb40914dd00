#include "tables/nodes/node_sequence.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "pg/access_level.h"
#include "tables/nodes/node_tables.h"

static IdSequence node_ids = ID_SEQUENCE("nodes_id_seq");

IdRange node_sequence_take(int count) {
    PreventCommandIfReadOnly("INSERT");

    /* The table comes first, as in an INSERT: whoever has locked it may be setting the sequence. */
    LockRelationOid(node_tables_nodes(), RowExclusiveLock);
    return sequence_take(&node_ids, count);
}

/* As with an identity column, the right to insert a node is the right to draw its id. */
PG_FUNCTION_INFO_V1(nodegroup_next_node_id);
Datum nodegroup_next_node_id(PG_FUNCTION_ARGS) {
    Oid nodes = node_tables_nodes();

    if (pg_class_aclcheck(nodes, GetUserId(), ACL_INSERT) != ACLCHECK_OK &&
        pg_attribute_aclcheck_all(nodes, GetUserId(), ACL_INSERT, ACLMASK_ANY) != ACLCHECK_OK)
        access_level_refuse("nodes", "admin");
    PG_RETURN_INT64(sequence_next(&node_ids));
}
