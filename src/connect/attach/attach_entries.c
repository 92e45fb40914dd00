#include "connect/attach/attach_entries.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "tables/nodes/node_tables.h"

#define REMOVED_REASON "removed from its inventory"
#define SKIPPED_REASON "its row is listed in attach_errors"

static Datum text_or_null(const char *text) {
    return text ? CStringGetTextDatum(text) : 0;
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
        return REMOVED_REASON;
    return entry->failure || entry->record.error ? SKIPPED_REASON : NULL;
}

static void add_entry(const NamedRows *table, const AttachEntry *entry) {
    const AttachRecord *record = &entry->record;
    const char *error = entry_error(entry), *reason = entry_reason(entry);
    Datum values[] = {
        text_or_null(record->key),
        Int64GetDatum(entry->node_id),
        Int32GetDatum(entry->added),
        BoolGetDatum(entry->is_new),
        text_or_null(record->name),
        record->sections[ATTACH_PROPERTIES],
        record->sections[ATTACH_CAPACITY],
        record->sections[ATTACH_METRICS],
        text_or_null(error ? ng_valid_text(error) : NULL),
        BoolGetDatum(record->available && !reason),
        text_or_null(reason ? reason : record->reason),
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
