#include "connect/attach/attach_compare.h"

#include "utils/builtins.h"

#include "connect/attach/attach_apply.h"
#include "connect/attach/attach_attempt.h"
#include "connect/attach/attach_entries.h"
#include "pg/subtransaction.h"
#include "tables/cycle_lock.h"

/*
 * Selects each key that differs or has a closed node, the node that applying it would lock or take
 * over, whether the difference is known already, and whether there is one. A row that is listed
 * only because it could not be written differs every time.
 */
/* clang-format off */
ATTACH_COMMAND(find_differences,
    "SELECT e.key, CASE WHEN node_differs OR NOT n.available THEN n.id END, ("
    "    SELECT id FROM nodegroup.nodes named WHERE n.id IS NULL AND named.name = e.name"
    "    AND NOT EXISTS (SELECT FROM nodegroup._attached_rows WHERE node_id = named.id AND copies > 0)"
    "), l.copies = e.copies AND (l.error IS NOT NULL OR e.copies = 0), differs IS TRUE "
    "FROM entries e "
    "LEFT JOIN nodegroup._attached_rows l ON l.key = e.key AND l.source = $1 "
    "LEFT JOIN nodegroup._attached_via v ON v.key = e.key AND v.source = $1 "
    "LEFT JOIN nodegroup.nodes n ON n.id = l.node_id "
    "LEFT JOIN nodegroup.metrics m ON m.node_id = n.id "
    "LEFT JOIN nodegroup._closures c ON c.node_id = n.id, "
    "LATERAL (SELECT CASE WHEN e.copies = 0 THEN l.key IS NOT NULL"
    "    WHEN (l.copies, l.error) IS DISTINCT FROM (e.copies, e.error) THEN true"
    "    WHEN NOT coalesce(v.tags @> e.tags AND v.tags <@ e.tags, v.tags IS NULL AND e.tags IS NULL) THEN true"
    "    WHEN e.capacity IS NULL THEN n.available"
    "    WHEN n.name IS DISTINCT FROM e.name OR " ATTACH_TERMS_DIFFER " THEN true"
    "    WHEN n.available THEN NOT e.available"
    "    WHEN e.available THEN 'mirror' = ANY (c.closers)"
    "    ELSE c.closers <> '{}' AND ('mirror' <> ALL (c.closers) OR n.reason IS DISTINCT FROM e.reason"
    "                                AND (n.reason IS NULL OR c.reason_by = 'mirror')) END"
    "    OFFSET 0) AS node (node_differs), "
    "LATERAL (SELECT node_differs OR coalesce(m.metrics, '{}') <> "
    ATTACH_MERGED("m.metrics", "$4", "e.metrics") ") AS row (differs) "
    "WHERE differs OR NOT n.available");
/* clang-format on */

static void compare_chunk(AttachBatch *batch, List *entries) {
    QueryResult found = attach_run_entries(&find_differences, batch, entries);
    bool is_null;

    for (uint64 i = 0; i < found.count; i++) {
        AttachEntry *entry =
            attach_batch_find(batch, TextDatumGetCString(query_value(&found, i, 1, NULL)));
        bool differs = DatumGetBool(query_value(&found, i, 5, NULL));
        MemoryContext before = MemoryContextSwitchTo(batch->context);

        if (differs) {
            batch->differing = lappend(batch->differing, entry);
            batch->is_out_of_step |= !DatumGetBool(query_value(&found, i, 4, NULL));
        }
        for (int column = 2; column <= 3 && (differs || batch->applies_all); column++) {
            Datum id = query_value(&found, i, column, &is_null);
            if (!is_null)
                accumArrayResult(batch->node_ids, id, false, INT8OID, batch->context);
        }
        MemoryContextSwitchTo(before);
    }
}

void attach_compare(AttachBatch *batch, List *entries) {
    batch->node_ids = initArrayResult(INT8OID, batch->context, false);
    attach_in_chunks(batch, entries, compare_chunk);
}

#define LOCK_NODES "SELECT FROM nodegroup.nodes WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE"

bool attach_try_lock_nodes(void *ids) {
    static SqlQuery find_busy = {.text = "SELECT FROM nodegroup.nodes WHERE id = ANY ($1) "
                                         "EXCEPT ALL SELECT FROM (" LOCK_NODES
                                         " SKIP LOCKED) AS locked",
                                 .types = {INT8ARRAYOID}};

    return !ARR_NDIM((ArrayType *)ids) ||
           !attach_run_query(&find_busy, (Datum[]){PointerGetDatum(ids)}).count;
}

/* This is nodegroup._lock_nodes, which above READ COMMITTED would use the writer's old snapshot. */
void attach_lock_nodes(void *ids) {
    static SqlQuery await = {.text = LOCK_NODES, .types = {INT8ARRAYOID}};

    if (ArrayGetNItems(ARR_NDIM((ArrayType *)ids), ARR_DIMS((ArrayType *)ids)) > 1) {
        if (subtransaction_try(attach_try_lock_nodes, ids))
            return;
        cycle_lock(ShareLock);
    }
    attach_run_query(&await, (Datum[]){PointerGetDatum(ids)});
}

void attach_lock_and_apply(AttachBatch *batch, List *entries) {
    if (list_length(entries) > 1 && !batch->has_no_nodes) {
        batch->applies_all = true;
        attach_compare(batch, entries);

        void *ids = DatumGetPointer(makeArrayResult(batch->node_ids, batch->context));
        const char *failure =
            batch->node_ids->nelems > 1 ? attach_attempt(attach_lock_nodes, ids) : NULL;
        if (failure)
            elog(ERROR, "%s", failure);
    }
    attach_apply(batch, entries);
}
