/*
 * Finds the changes to a table that fire no trigger, such as a dropped partition or ALTER TABLE.
 * While the table's fingerprint is that of its last refresh, there can have been none. Otherwise
 * its rows are compared with the nodes, so a restore or a VACUUM FULL costs time but lists nothing.
 */
#include "connect/attach/attach_links.h"

#include "access/relation.h"
#include "access/xlog.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "connect/attach/attach_source.h"
#include "pg/subtransaction.h"

typedef struct SourceComparison {
    Oid source;
    const AttachMapping *mapping;
    bool careful;
    bool differs;
} SourceComparison;

/* A row that is listed with an error of its own only has to be there still. */
static const char find_difference[] =
    "SELECT FROM entries e "
    "LEFT JOIN nodegroup._attached_rows l ON l.key = e.key AND l.source = $1 "
    "LEFT JOIN nodegroup.nodes n ON n.id = l.node_id "
    "LEFT JOIN nodegroup.metrics m ON m.node_id = n.id "
    "LEFT JOIN nodegroup._closures c ON c.node_id = n.id "
    "WHERE l.copies IS DISTINCT FROM e.copies OR l.error IS NULL AND e.copies > 0 AND ("
    "e.error IS NOT NULL OR " ATTACH_NODE_DIFFERS " OR coalesce(m.metrics, '{}') <> " ATTACH_MERGED(
        "m.metrics", "$4", "e.metrics") " "
                                        "OR CASE WHEN n.available THEN NOT e.available ELSE "
                                        "e.available AND 'mirror' = ANY (c.closers) "
                                        "END) LIMIT 1";

static void compare_chunk(AttachBatch *batch, List *entries) {
    batch->differs = batch->differs || attach_run_entries(find_difference, batch, entries).count;
}

static void compare(void *argument) {
    SourceComparison *comparison = argument;
    AttachBatch *batch =
        attach_batch_create(comparison->source, comparison->mapping, comparison->careful);

    batch->snapshot = attach_register_snapshot();
    attach_scan(batch, batch->snapshot, attach_batch_add);
    attach_missing_entries(batch, batch->snapshot);
    attach_in_chunks(batch, batch->entries, compare_chunk);
    UnregisterSnapshot(batch->snapshot);
    comparison->differs = batch->differs;
}

/* Another session's temporary table cannot be read, nor can an unlogged one on a standby. */
static bool is_readable(Relation source) {
    ListCell *cell;

    foreach (cell, attach_relations(RelationGetRelid(source), AccessShareLock))
        if (get_rel_persistence(lfirst_oid(cell)) != RELPERSISTENCE_PERMANENT &&
            RecoveryInProgress())
            return false;
    return !RELATION_IS_OTHER_TEMP(source);
}

static bool has_same_fingerprint(Oid source) {
    return attach_run("SELECT FROM nodegroup._attached_sources "
                      "WHERE source = $1 AND fingerprint = nodegroup._fingerprint($1)",
                      source, NULL) > 0;
}

PG_FUNCTION_INFO_V1(attach_differs_from_nodes);
Datum attach_differs_from_nodes(PG_FUNCTION_ARGS) {
    SourceComparison comparison = {.source = PG_GETARG_OID(0)};
    Jsonb *stored = attach_stored_mapping(comparison.source);
    Relation source = stored ? try_relation_open(comparison.source, AccessShareLock) : NULL;

    if (!source)
        PG_RETURN_BOOL(false);

    RunAs before = run_as_owner();
    comparison.mapping = attach_mapping_parse(stored);
    if (attach_is_live(source) && is_readable(source) &&
        attach_has_row_trigger(source, comparison.mapping) &&
        !has_same_fingerprint(comparison.source) && subtransaction_catch(compare, &comparison)) {
        comparison.careful = true;
        compare(&comparison);
    }
    run_as_end(before);
    relation_close(source, NoLock);
    PG_RETURN_BOOL(comparison.differs);
}
