#include "tables/node_sequence.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_class.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"

#include "pg/extension.h"
#include "pg/query.h"
#include "tables/node_tables.h"

/* Setting the next id, as one not yet drawn, leaves even this sequence's currval() as it was. */
static SqlQuery advance = {
    .text = "SELECT first::bigint, seqincrement, "
            "CASE WHEN last + seqincrement BETWEEN seqmin AND seqmax "
            "THEN setval(seqrelid, (last + seqincrement)::bigint, false) "
            "ELSE setval(seqrelid, last::bigint) END "
            "FROM nodegroup.nodes_id_seq s JOIN pg_sequence ON seqrelid = s.tableoid, "
            "LATERAL (SELECT last_value::numeric + seqincrement * is_called::int) AS f (first), "
            "LATERAL (SELECT first + seqincrement * ($1 - 1)) AS l (last) "
            "WHERE last BETWEEN seqmin AND seqmax",
    .types = {INT4OID}};

/* The sequence's own lock comes first, so that nobody waits for it while holding the brief one. */
static Oid lock_sequence(LOCKMODE mode) {
    Oid sequence = extension_relation("nodes_id_seq");

    LockRelationOid(sequence, RowExclusiveLock);
    LockDatabaseObject(RelationRelationId, sequence, 0, mode);
    return sequence;
}

NodeIdRange node_sequence_take(int count) {
    PreventCommandIfReadOnly("INSERT");

    /* The table comes first, as in an INSERT: whoever has locked it may be setting the sequence. */
    LockRelationOid(node_tables_nodes(), RowExclusiveLock);
    Oid sequence = lock_sequence(ExclusiveLock);
    QueryResult taken = query_run(&advance, (QueryRun){.values = (Datum[]){Int32GetDatum(count)}});
    UnlockDatabaseObject(RelationRelationId, sequence, 0, ExclusiveLock);

    if (!taken.count)
        ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
                errmsg("sequence \"nodes_id_seq\" has no more ids"));
    return (NodeIdRange){.first = DatumGetInt64(query_value(&taken, 0, 1, NULL)),
                         .step = DatumGetInt64(query_value(&taken, 0, 2, NULL))};
}

/* As with an identity column, the right to insert a node is the right to draw its id. */
PG_FUNCTION_INFO_V1(nodegroup_next_node_id);
Datum nodegroup_next_node_id(PG_FUNCTION_ARGS) {
    Oid nodes = node_tables_nodes();

    if (pg_class_aclcheck(nodes, GetUserId(), ACL_INSERT) != ACLCHECK_OK &&
        pg_attribute_aclcheck_all(nodes, GetUserId(), ACL_INSERT, ACLMASK_ANY) != ACLCHECK_OK)
        aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, "nodes");

    Oid sequence = lock_sequence(ShareLock);
    int64 id = nextval_internal(sequence, false);
    UnlockDatabaseObject(RelationRelationId, sequence, 0, ShareLock);
    PG_RETURN_INT64(id);
}
