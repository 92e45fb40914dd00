#include "connect/attach/attach_lookup.h"

#include "access/genam.h"
#include "access/table.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "connect/attach/attach_run.h"
#include "pg/extension.h"
#include "tables/nodes/node_tables.h"

enum {
    ATTACHMENTS_SOURCE = 1,
    ATTACHMENTS_MAPPING,
};

enum {
    LINKS_KEY = 1,
    LINKS_SOURCE,
    LINKS_NODE_ID,
    LINKS_COPIES,
    LINKS_ERROR,
};

/* Returns a copy of the first row that matches, or NULL. */
static HeapTuple fetch(Relation table, Oid index, Snapshot snapshot, int count, ScanKey keys) {
    SysScanDesc scan = systable_beginscan(table, index, true, snapshot, count, keys);
    HeapTuple row = heap_copytuple(systable_getnext(scan));
    systable_endscan(scan);
    return row;
}

/* Returns zero for NULL. */
static Datum column_of(Relation table, HeapTuple row, int column) {
    bool is_null;
    Datum value = heap_getattr(row, column, RelationGetDescr(table), &is_null);
    return is_null ? 0 : value;
}

Jsonb *attach_stored_mapping(Oid source) {
    Relation table = table_open(extension_relation("attachments"), AccessShareLock);
    Snapshot snapshot = attach_register_snapshot();
    ScanKeyData key;

    ScanKeyInit(&key, ATTACHMENTS_SOURCE, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(source));
    HeapTuple row = fetch(table, extension_relation("attachments_pkey"), snapshot, 1, &key);
    Jsonb *mapping = row ? DatumGetJsonbPCopy(column_of(table, row, ATTACHMENTS_MAPPING)) : NULL;
    UnregisterSnapshot(snapshot);
    table_close(table, NoLock);
    return mapping;
}

AttachLookup attach_lookup_begin(void) {
    AttachLookup lookup = {.nodes = table_open(node_tables_nodes(), AccessShareLock)};
    lookup.links = table_open(extension_relation("_attached_rows"), AccessShareLock);
    lookup.link_by_key = extension_relation("_attached_rows_pkey");
    lookup.link_by_node = extension_relation("_attached_rows_node_id_key");
    lookup.node_by_id = extension_relation("nodes_pkey");
    lookup.node_by_name = extension_relation("nodes_name_key");
    lookup.snapshot = attach_register_snapshot();
    return lookup;
}

void attach_lookup_end(AttachLookup *lookup) {
    UnregisterSnapshot(lookup->snapshot);
    table_close(lookup->links, NoLock);
    table_close(lookup->nodes, NoLock);
}

static AttachLink link_in(Relation links, HeapTuple row) {
    if (!row)
        return (AttachLink){0};
    return (AttachLink){.has_error = column_of(links, row, LINKS_ERROR) != 0,
                        .source = DatumGetObjectId(column_of(links, row, LINKS_SOURCE)),
                        .node_id = DatumGetInt64(column_of(links, row, LINKS_NODE_ID)),
                        .copies = DatumGetInt32(column_of(links, row, LINKS_COPIES))};
}

AttachLink attach_link_by_key(const AttachLookup *lookup, Oid source, const char *key) {
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], LINKS_KEY, BTEqualStrategyNumber, F_TEXTEQ, CStringGetTextDatum(key));
    ScanKeyInit(&keys[1], LINKS_SOURCE, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(source));
    return link_in(lookup->links,
                   fetch(lookup->links, lookup->link_by_key, lookup->snapshot, 2, keys));
}

AttachLink attach_link_by_node(const AttachLookup *lookup, int64 node_id) {
    ScanKeyData key;
    ScanKeyInit(&key, LINKS_NODE_ID, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(node_id));
    AttachLink link = link_in(
        lookup->links, fetch(lookup->links, lookup->link_by_node, lookup->snapshot, 1, &key));

    /* The rows of a dropped source are gone with it. */
    if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(link.source)))
        link.copies = 0;
    return link;
}

static AttachNode node_in(Relation nodes, HeapTuple row) {
    if (!row)
        return (AttachNode){0};
    return (AttachNode){.id = DatumGetInt64(column_of(nodes, row, NODES_COLUMN_ID)),
                        .name = TextDatumGetCString(column_of(nodes, row, NODES_COLUMN_NAME)),
                        .is_open = DatumGetBool(column_of(nodes, row, NODES_COLUMN_AVAILABLE)) &&
                                   !column_of(nodes, row, NODES_COLUMN_REASON)};
}

AttachNode attach_node_by_id(const AttachLookup *lookup, int64 node_id) {
    ScanKeyData key;
    ScanKeyInit(&key, NODES_COLUMN_ID, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(node_id));
    return node_in(lookup->nodes,
                   node_id ? fetch(lookup->nodes, lookup->node_by_id, lookup->snapshot, 1, &key)
                           : NULL);
}

AttachNode attach_node_named(const AttachLookup *lookup, const char *name) {
    ScanKeyData key;
    ScanKeyInit(&key, NODES_COLUMN_NAME, BTEqualStrategyNumber, F_TEXTEQ,
                CStringGetTextDatum(name));
    return node_in(lookup->nodes,
                   fetch(lookup->nodes, lookup->node_by_name, lookup->snapshot, 1, &key));
}

List *attach_missing_entries(AttachBatch *batch, Snapshot snapshot) {
    Relation links = table_open(extension_relation("_attached_rows"), AccessShareLock);
    List *missing = NIL;
    ScanKeyData source;

    ScanKeyInit(&source, LINKS_SOURCE, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(batch->source));
    SysScanDesc scan = systable_beginscan(links, InvalidOid, false, snapshot, 1, &source);
    batch->has_no_links = true;
    for (HeapTuple row; (row = systable_getnext(scan));) {
        char *key = TextDatumGetCString(column_of(links, row, LINKS_KEY));
        CHECK_FOR_INTERRUPTS();
        batch->has_no_links = false;
        if (!attach_batch_find(batch, key))
            missing = lappend(missing, attach_batch_entry(batch, key));
        pfree(key);
    }
    systable_endscan(scan);
    table_close(links, NoLock);

    Relation nodes = table_open(node_tables_nodes(), AccessShareLock);
    batch->has_no_nodes = batch->has_no_links && RelationGetNumberOfBlocks(nodes) == 0;
    table_close(nodes, NoLock);
    return missing;
}
