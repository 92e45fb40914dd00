#include "tables/nodes/node_ids.h"

#include "utils/snapmgr.h"

#include "pg/query.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "tables/nodes/latest_rows.h"
#include "tables/nodes/node_tables.h"

static bool has_ids_from(const char *table, const char *index, int64 id) {
    LatestRows rows = latest_open(table, index, 1);

    latest_search_from(&rows, id);
    bool found = latest_next(&rows);
    latest_close(&rows);
    return found;
}

bool node_id_prepare(int64 id, Datum name) {
    /* Version 0.1.0 took loads for unknown ids, and its dumps still bring them. */
    static SqlQuery clear = {
        .text =
            "WITH unused AS (SELECT WHERE NOT EXISTS (SELECT FROM nodegroup.nodes WHERE id = $1)),"
            " stray AS (DELETE FROM nodegroup.metrics USING unused WHERE node_id = $1)"
            " SELECT FROM nodegroup.allocations, unused WHERE node_id = $1 AND node <> $2 LIMIT 1",
        .types = {INT8OID, TEXTOID}};

    if (restore_target() == node_tables_nodes() ||
        (!has_ids_from("allocations", "allocations_by_node", id) &&
         !has_ids_from("metrics", "metrics_pkey", id)))
        return true;

    QueryResult history =
        query_run_as_owner(&clear, (QueryRun){.values = (Datum[]){Int64GetDatum(id), name},
                                              .snapshot = GetLatestSnapshot()});
    if (history.count)
        ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                errmsg("id %lld belongs to a removed node whose history is kept", (long long)id),
                errhint("Move the sequence nodegroup.nodes_id_seq past the highest node_id in "
                        "nodegroup.allocations, or delete those reservations."));
    return false;
}

/*
 * TRUNCATE ... RESTART IDENTITY has restarted the sequence by the time that this fires. If it has
 * emptied reservations too, their allocations may be there still, but are about to go.
 */
PG_FUNCTION_INFO_V1(nodegroup_skip_used_ids);
Datum nodegroup_skip_used_ids(PG_FUNCTION_ARGS) {
    SqlQuery skip = {.text = "SELECT setval('nodegroup.nodes_id_seq', used)"
                             " FROM (SELECT max(node_id) FROM nodegroup.allocations) a (used),"
                             " nodegroup.nodes_id_seq WHERE NOT is_called AND used >= last_value"
                             " AND EXISTS (SELECT FROM nodegroup.reservations)"};

    trigger_call_on(fcinfo, node_tables_nodes());
    RunAs before = run_as_owner();
    query_run_once(skip, (QueryRun){.snapshot = GetLatestSnapshot()});
    run_as_end(before);
    return PointerGetDatum(NULL);
}
