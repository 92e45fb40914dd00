/* Finds the rows of a batch that differ from their nodes. */
#include "connect/attach/attach_links.h"

#include "utils/builtins.h"

/*
 * Selects each such key, the nodes that it has or would take over, and whether the difference is
 * known already. A row that is listed only because it could not be written is selected every time.
 */
/* clang-format off */
ATTACH_COMMAND(find_differences,
    "SELECT e.key, n.id, ("
    "    SELECT id FROM nodegroup.nodes named WHERE n.id IS NULL AND named.name = e.name"
    "    AND NOT EXISTS (SELECT FROM nodegroup._attached_rows WHERE node_id = named.id AND copies > 0)"
    "), l.copies = e.copies AND (l.error IS NOT NULL OR e.copies = 0) "
    "FROM entries e "
    "LEFT JOIN nodegroup._attached_rows l ON l.key = e.key AND l.source = $1 "
    "LEFT JOIN nodegroup._attached_via v ON v.key = e.key AND v.source = $1 "
    "LEFT JOIN nodegroup.nodes n ON n.id = l.node_id "
    "LEFT JOIN nodegroup.metrics m ON m.node_id = n.id "
    "LEFT JOIN nodegroup._closures c ON c.node_id = n.id "
    "WHERE CASE WHEN e.copies = 0 THEN l.key IS NOT NULL"
    "    WHEN (l.copies, l.error) IS DISTINCT FROM (e.copies, e.error) THEN true"
    "    WHEN NOT coalesce(v.tags @> e.tags AND v.tags <@ e.tags, v.tags IS NULL AND e.tags IS NULL) THEN true"
    "    WHEN e.capacity IS NULL THEN n.available"
    "    WHEN n.name IS DISTINCT FROM e.name OR " ATTACH_TERMS_DIFFER " THEN true"
    "    WHEN coalesce(m.metrics, '{}') <> " ATTACH_MERGED("m.metrics", "$4", "e.metrics") " THEN true"
    "    WHEN n.available THEN NOT e.available"
    "    WHEN e.available THEN 'mirror' = ANY (c.closers)"
    "    ELSE c.closers <> '{}' AND ('mirror' <> ALL (c.closers) OR n.reason IS DISTINCT FROM e.reason"
    "                                AND (n.reason IS NULL OR c.reason_by = 'mirror')) END");
/* clang-format on */

static void compare_chunk(AttachBatch *batch, List *entries) {
    QueryResult found = attach_run_entries(&find_differences, batch, entries);
    bool is_null;

    for (uint64 i = 0; i < found.count; i++) {
        AttachEntry *entry =
            attach_batch_find(batch, TextDatumGetCString(query_value(&found, i, 1, NULL)));
        MemoryContext before = MemoryContextSwitchTo(batch->context);

        batch->differing = lappend(batch->differing, entry);
        for (int column = 2; column <= 3; column++) {
            Datum id = query_value(&found, i, column, &is_null);
            if (!is_null)
                accumArrayResult(batch->node_ids, id, false, INT8OID, batch->context);
        }
        batch->is_out_of_step |= !DatumGetBool(query_value(&found, i, 4, NULL));
        MemoryContextSwitchTo(before);
    }
}

void attach_compare(AttachBatch *batch) {
    batch->node_ids = initArrayResult(INT8OID, batch->context, false);
    attach_in_chunks(batch, batch->entries, compare_chunk);
}
