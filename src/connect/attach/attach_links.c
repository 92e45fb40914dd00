#include "connect/attach/attach_links.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "replication/logicalworker.h"
#include "storage/bufmgr.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "pg/extension.h"
#include "pg/subtransaction.h"
#include "tables/nodes/node_tables.h"

#define SKIPPED_REASON "its row is listed in attach_errors"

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
    RunAs before = run_as_owner();

    /* These writes come from no publisher, so the triggers on nodes must see them. */
    if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
        set_config_option("session_replication_role", "origin", PGC_SUSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
    return before;
}

Snapshot attach_register_snapshot(void) {
    CommandCounterIncrement();
    return RegisterSnapshot(GetLatestSnapshot());
}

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

uint64 attach_run(const char *command, Oid source, const char *text) {
    Datum values[] = {ObjectIdGetDatum(source), CStringGetTextDatum(text ? text : "")};

    return query_run_once((SqlQuery){.text = command, .types = {REGCLASSOID, TEXTOID}},
                          (QueryRun){.values = values, .snapshot = GetLatestSnapshot()})
        .count;
}

bool attach_was_following(Oid source) {
    RunAs before = run_as_owner();
    uint64 found =
        attach_run("SELECT FROM nodegroup.attachments WHERE source = $1 AND follows IS NOT FALSE",
                   source, NULL);

    run_as_end(before);
    return found > 0;
}

QueryResult attach_run_query(SqlQuery *query, Datum *values) {
    return query_run(query, (QueryRun){.values = values, .snapshot = GetLatestSnapshot()});
}

/* Whether the write comes from a subscription, and this table of the extension has one too. */
static bool is_replicated_too(const char *table) {
    static SqlQuery query = {.text = "SELECT FROM pg_subscription_rel WHERE srrelid = $1",
                             .types = {OIDOID}};

    if (!IsLogicalWorker())
        return false;
    RunAs before = run_as_owner();
    Datum id = ObjectIdGetDatum(extension_relation(table));
    bool is_subscribed = query_run(&query, (QueryRun){.values = &id}).count > 0;
    run_as_end(before);
    return is_subscribed;
}

/* Returns NULL, or why the changes were missed. */
static const char *try_mirror(void (*mirror)(void *), void *argument, bool *careful) {
    /* The publisher's nodes would clash with the mirror's. Its links make the mirror needless. */
    if (is_replicated_too("nodes"))
        return is_replicated_too("_attached_rows") ? NULL : "nodegroup.nodes is replicated as well";

    ErrorData *error = subtransaction_catch(mirror, argument);
    if (error && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
        ReThrowError(error);
    *careful = true;
    return error ? attach_attempt(mirror, argument) : NULL;
}

void attach_mirror_or_list(Oid source, bool is_loaded, void (*mirror)(void *), void *argument,
                           bool *careful) {
    /* The dump may hold the nodes too, and its tables come in any order. */
    const char *fault =
        is_loaded ? "rows were loaded from a dump" : try_mirror(mirror, argument, careful);

    if (!fault)
        return;
    RunAs before = attach_as_owner();
    attach_run("INSERT INTO nodegroup._attach_faults SELECT $1, $2 WHERE NOT EXISTS "
               "(SELECT FROM nodegroup._attach_faults WHERE source = $1 AND error = $2)",
               source, fault);
    run_as_end(before);
}

/* Messages of server-free code may have been cut inside a character. */
static Datum valid_text(const char *text) {
    if (!text)
        return 0;
    int length = pg_encoding_verifymbstr(GetDatabaseEncoding(), text, (int)strlen(text));
    return PointerGetDatum(cstring_to_text_with_len(text, length));
}

Datum attach_text_array(List *texts) {
    Datum *items = NG_NEW(Datum, list_length(texts));

    for (int i = 0; i < list_length(texts); i++)
        items[i] = CStringGetTextDatum(list_nth(texts, i));
    return PointerGetDatum(
        construct_array(items, list_length(texts), TEXTOID, -1, false, TYPALIGN_INT));
}

static const char *entry_error(const AttachEntry *entry) {
    const AttachRecord *record = &entry->record;
    if (entry->failure || record->error || entry->added < 2)
        return entry->failure ? entry->failure : record->error;
    return psprintf("%d rows have this key, and only one is mirrored", entry->added);
}

static TupleDesc entry_columns(void) {
    const struct {
        const char *name;
        Oid type;
    } columns[] = {
        {"key", TEXTOID},
        {"node_id", INT8OID},
        {"copies", INT4OID},
        {"is_new", BOOLOID},
        {"name", TEXTOID},
        {"properties", JSONBOID},
        {"capacity", node_tables_resources_type()},
        {"metrics", JSONBOID},
        {"error", TEXTOID},
        {"available", BOOLOID},
        {"reason", TEXTOID},
        {"tags", TEXTARRAYOID},
        {"was_available", BOOLOID},
    };
    TupleDesc layout = CreateTemplateTupleDesc(lengthof(columns));

    for (size_t i = 0; i < lengthof(columns); i++)
        TupleDescInitEntry(layout, (AttrNumber)(i + 1), columns[i].name, columns[i].type, -1, 0);
    return layout;
}

/* Why the mirror closes the entry's node whatever the row says, or NULL. */
static const char *entry_reason(const AttachEntry *entry) {
    if (!entry->added)
        return ATTACH_REMOVED_REASON;
    return entry->failure || entry->record.error ? SKIPPED_REASON : NULL;
}

static void add_entry(const NamedRows *table, const AttachEntry *entry) {
    const AttachRecord *record = &entry->record;
    const char *reason = entry_reason(entry);
    Datum values[] = {
        valid_text(record->key),
        Int64GetDatum(entry->node_id),
        Int32GetDatum(entry->added),
        BoolGetDatum(entry->is_new),
        valid_text(record->name),
        record->sections[ATTACH_PROPERTIES],
        record->sections[ATTACH_CAPACITY],
        record->sections[ATTACH_METRICS],
        valid_text(entry_error(entry)),
        BoolGetDatum(record->available && !reason),
        valid_text(reason ? reason : record->reason),
        entry->tags ? attach_text_array(entry->tags) : 0,
        BoolGetDatum(entry->was_available),
    };
    bool nulls[lengthof(values)];

    Assert(table->columns->natts == lengthof(values));
    for (int i = 0; i < table->columns->natts; i++)
        nulls[i] = !values[i] && !TupleDescAttr(table->columns, i)->attbyval;
    nulls[lengthof(values) - 1] = !entry->knows_past;
    tuplestore_putvalues(table->rows, table->columns, values, nulls);
}

static Datum term_array(const AttachFields *fields) {
    List *terms = NIL;
    ListCell *cell;

    foreach (cell, fields->terms)
        terms = lappend(terms, (char *)((AttachField *)lfirst(cell))->term);
    return attach_text_array(terms);
}

QueryResult attach_run_entries(SqlQuery *command, const AttachBatch *batch, List *entries) {
    Datum values[1 + ATTACH_SECTIONS] = {ObjectIdGetDatum(batch->source)};
    char nulls[1 + ATTACH_SECTIONS] = {' '};
    ListCell *cell;

    if (!entries)
        return (QueryResult){0};
    for (int i = 0; i < ATTACH_SECTIONS; i++) {
        values[1 + i] = term_array(&batch->mapping->sections[i]);
        nulls[1 + i] = batch->mapping->sections[i].whole ? 'n' : ' ';
    }
    NamedRows table = {.name = "entries",
                       .columns = entry_columns(),
                       .rows = tuplestore_begin_heap(false, false, work_mem)};
    foreach (cell, entries)
        add_entry(&table, lfirst(cell));

    /* Planning costs a writer of one row more than the command does, so that plan is kept. */
    QueryRun run = {.values = values,
                    .nulls = nulls,
                    .snapshot = batch->snapshot ? batch->snapshot : GetLatestSnapshot(),
                    .named = &table};
    QueryResult result =
        list_length(entries) == 1 ? query_run(command, run) : query_run_once(*command, run);
    tuplestore_end(table.rows);
    return result;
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
