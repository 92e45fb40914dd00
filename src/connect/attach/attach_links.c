#include "connect/attach/attach_links.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "tables/node_tables.h"

#define ENTRY_COLUMNS 9
#define PARAMETERS (1 + ENTRY_COLUMNS + ATTACH_SECTIONS)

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

RunAs attach_as_owner(void) {
    /* These writes come from no publisher, so the triggers on nodes must see them. */
    RunAs before =
        run_as_begin(relation_owner(extension_relation("attachments")), SECURITY_NOFORCE_RLS);
    if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
        set_config_option("session_replication_role", "origin", PGC_SUSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
    return before;
}

Snapshot attach_register_snapshot(void) {
    CommandCounterIncrement();
    return RegisterSnapshot(GetLatestSnapshot());
}

/* A copy, or NULL. */
static HeapTuple fetch(Relation table, Oid index, Snapshot snapshot, int count, ScanKey keys) {
    SysScanDesc scan = systable_beginscan(table, index, true, snapshot, count, keys);
    HeapTuple row = heap_copytuple(systable_getnext(scan));
    systable_endscan(scan);
    return row;
}

/* 0 for NULL. */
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

static void run(SPIPlanPtr plan, Datum *values, const char *nulls) {
    if (SPI_execute_snapshot(plan, values, nulls, GetLatestSnapshot(), InvalidSnapshot, false, true,
                             0) < 0)
        elog(ERROR, "could not run a command of the mirror");
    SPI_freeplan(plan);
}

/* A scan of a table for each chunk would be quadratic. Triggers plan their own queries freely. */
static SPIPlanPtr plan_with_lookups(const char *command, Oid *types) {
    static const char *const scans[] = {"enable_seqscan", "enable_hashjoin", "enable_mergejoin",
                                        "jit"};
    int level = NewGUCNestLevel();

    for (size_t i = 0; i < lengthof(scans); i++)
        set_config_option(scans[i], "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
                          false);
    SPIPlanPtr plan = SPI_prepare_cursor(command, PARAMETERS, types, CURSOR_OPT_GENERIC_PLAN);
    ReleaseCachedPlan(SPI_plan_get_cached_plan(plan), NULL);
    AtEOXact_GUC(true, level);
    return plan;
}

void attach_run(const char *command, Oid source, const char *text) {
    run(SPI_prepare(command, text ? 2 : 1, (Oid[]){REGCLASSOID, TEXTOID}),
        (Datum[]){ObjectIdGetDatum(source), text ? CStringGetTextDatum(text) : 0}, NULL);
}

/* Messages of server-free code may have been cut inside a character. */
static Datum valid_text(const char *text) {
    if (!text)
        return 0;
    int length = pg_encoding_verifymbstr(GetDatabaseEncoding(), text, (int)strlen(text));
    return PointerGetDatum(cstring_to_text_with_len(text, length));
}

static const char *entry_error(const AttachEntry *entry) {
    const AttachRecord *record = &entry->record;
    if (entry->failure || record->error || entry->added < 2)
        return entry->failure ? entry->failure : record->error;
    return psprintf("%d rows have this key, and only one is mirrored", entry->added);
}

static void add_entry(ArrayBuildState **arrays, const AttachEntry *entry) {
    const AttachRecord *record = &entry->record;
    Datum values[ENTRY_COLUMNS] = {
        valid_text(record->key),           Int64GetDatum(entry->node_id),
        valid_text(record->name),          record->sections[ATTACH_PROPERTIES],
        record->sections[ATTACH_CAPACITY], record->sections[ATTACH_METRICS],
        BoolGetDatum(record->available),   valid_text(entry_error(entry)),
        Int32GetDatum(entry->added),
    };
    for (int i = 0; i < ENTRY_COLUMNS; i++)
        accumArrayResult(arrays[i], values[i], !values[i] && !arrays[i]->typbyval,
                         arrays[i]->element_type, CurrentMemoryContext);
}

static Datum term_array(const AttachFields *fields) {
    ArrayBuildState *terms = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    ListCell *cell;

    foreach (cell, fields->terms)
        accumArrayResult(terms, CStringGetTextDatum(((AttachField *)lfirst(cell))->term), false,
                         TEXTOID, CurrentMemoryContext);
    return makeArrayResult(terms, CurrentMemoryContext);
}

void attach_run_entries(const char *command, const AttachBatch *batch, List *entries) {
    Oid elements[ENTRY_COLUMNS] = {
        TEXTOID,  INT8OID, TEXTOID, JSONBOID, node_tables_resources_type(),
        JSONBOID, BOOLOID, TEXTOID, INT4OID};
    ArrayBuildState *arrays[ENTRY_COLUMNS];
    Oid types[PARAMETERS] = {REGCLASSOID};
    Datum values[PARAMETERS] = {ObjectIdGetDatum(batch->source)};
    char nulls[PARAMETERS];
    MemoryContext context = CurrentMemoryContext;
    ListCell *cell;

    if (!entries)
        return;
    memset(nulls, ' ', sizeof(nulls));
    for (int i = 0; i < ENTRY_COLUMNS; i++)
        arrays[i] = initArrayResult(elements[i], CurrentMemoryContext, false);
    foreach (cell, entries)
        add_entry(arrays, lfirst(cell));
    for (int i = 0; i < ENTRY_COLUMNS; i++) {
        types[1 + i] = get_array_type(elements[i]);
        values[1 + i] = makeArrayResult(arrays[i], CurrentMemoryContext);
    }
    for (int i = 0; i < ATTACH_SECTIONS; i++) {
        const AttachFields *fields = &batch->mapping->sections[i];
        types[1 + ENTRY_COLUMNS + i] = TEXTARRAYOID;
        values[1 + ENTRY_COLUMNS + i] = term_array(fields);
        nulls[1 + ENTRY_COLUMNS + i] = fields->whole ? 'n' : ' ';
    }
    SPI_freetuptable(SPI_tuptable);
    run(plan_with_lookups(command, types), values, nulls);
    MemoryContextSwitchTo(context);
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
    return link_in(lookup->links,
                   fetch(lookup->links, lookup->link_by_node, lookup->snapshot, 1, &key));
}

bool attach_node_exists(const AttachLookup *lookup, int64 node_id) {
    ScanKeyData key;
    ScanKeyInit(&key, NODES_COLUMN_ID, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(node_id));
    return node_id && fetch(lookup->nodes, lookup->node_by_id, lookup->snapshot, 1, &key);
}

int64 attach_node_named(const AttachLookup *lookup, const char *name) {
    ScanKeyData key;
    ScanKeyInit(&key, NODES_COLUMN_NAME, BTEqualStrategyNumber, F_TEXTEQ,
                CStringGetTextDatum(name));
    HeapTuple row = fetch(lookup->nodes, lookup->node_by_name, lookup->snapshot, 1, &key);
    return row ? DatumGetInt64(column_of(lookup->nodes, row, NODES_COLUMN_ID)) : 0;
}

List *attach_missing_entries(AttachBatch *batch, Snapshot snapshot) {
    Relation links = table_open(extension_relation("_attached_rows"), AccessShareLock);
    List *missing = NIL;
    ScanKeyData source;

    ScanKeyInit(&source, LINKS_SOURCE, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(batch->source));
    SysScanDesc scan = systable_beginscan(links, InvalidOid, false, snapshot, 1, &source);
    for (HeapTuple row; (row = systable_getnext(scan));) {
        char *key = TextDatumGetCString(column_of(links, row, LINKS_KEY));
        CHECK_FOR_INTERRUPTS();
        if (!attach_batch_find(batch, key))
            missing = lappend(missing, attach_batch_entry(batch, key));
        pfree(key);
    }
    systable_endscan(scan);
    table_close(links, NoLock);
    return missing;
}
