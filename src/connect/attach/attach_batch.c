#include "connect/attach/attach_batch.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

#include "connect/attach/attach_attempt.h"
#include "tables/nodes/vocabulary.h"

#define CHUNK_ENTRIES 2000
#define TAG_VALUE_BYTES 200

typedef struct RowConversion {
    const AttachMapping *mapping;
    TupleTableSlot *row;
    const AttrNumber *columns;
    AttachRecord record;
    bool is_node;
} RowConversion;

AttachBatch *attach_batch_create(Oid source, const AttachMapping *mapping, bool careful) {
    AttachBatch *batch = palloc(sizeof(AttachBatch));
    *batch = (AttachBatch){
        .source = source,
        .mapping = mapping,
        .careful = careful,
        .context = CurrentMemoryContext,
        .scratch =
            AllocSetContextCreate(CurrentMemoryContext, "attached row", ALLOCSET_DEFAULT_SIZES),
    };
    vocabulary_refresh();
    return batch;
}

AttachEntry *attach_batch_entry(AttachBatch *batch, const char *key) {
    MemoryContext before = MemoryContextSwitchTo(batch->context);
    int number = name_table_intern(&batch->keys, key, strlen(key));

    if (number == list_length(batch->entries)) {
        AttachEntry *entry = NG_NEW(AttachEntry, 1);
        entry->record.key = batch->keys.items[number].text;
        batch->entries = lappend(batch->entries, entry);
    }
    MemoryContextSwitchTo(before);
    return list_nth(batch->entries, number);
}

AttachEntry *attach_batch_find(AttachBatch *batch, const char *key) {
    MemoryContext before = MemoryContextSwitchTo(batch->context);
    int number = name_table_find(&batch->keys, key, strlen(key));
    MemoryContextSwitchTo(before);
    return number < 0 ? NULL : list_nth(batch->entries, number);
}

static void convert(void *argument) {
    RowConversion *conversion = argument;
    conversion->record =
        attach_row_record(conversion->mapping, conversion->row, conversion->columns);
}

static void convert_key(void *argument) {
    RowConversion *conversion = argument;
    conversion->record.key =
        attach_row_key(conversion->mapping, conversion->row, conversion->columns);
}

static void convert_availability(void *argument) {
    RowConversion *conversion = argument;
    conversion->record.available =
        attach_row_is_available(conversion->mapping, conversion->row, conversion->columns);
}

static void convert_conditions(void *argument) {
    RowConversion *conversion = argument;
    conversion->is_node =
        attach_row_is_node(conversion->mapping, conversion->row, conversion->columns);
}

/* Returns NULL or, in a careful batch, why the conversion failed. */
static const char *run_conversion(const AttachBatch *batch, void (*step)(void *),
                                  RowConversion *conversion) {
    if (batch->careful)
        return attach_attempt(step, conversion);
    step(conversion);
    return NULL;
}

const char *attach_batch_key(const AttachBatch *batch, TupleTableSlot *row,
                             const AttrNumber *columns) {
    RowConversion conversion = {
        .mapping = batch->mapping, .row = row, .columns = columns, .record.key = ""};

    run_conversion(batch, convert_key, &conversion);
    return conversion.record.key;
}

char *attach_tag(const char *column, const char *value) {
    const char *lower = str_tolower(value, strlen(value), DEFAULT_COLLATION_OID);

    return psprintf("%s=%.*s", column, pg_mbcliplen(lower, (int)strlen(lower), TAG_VALUE_BYTES),
                    lower);
}

static void add_tags(const AttachBatch *batch, AttachEntry *entry, const RowConversion *row) {
    ListCell *cell;

    foreach (cell, batch->mapping->routes) {
        int place = ((AttachRoute *)lfirst(cell))->column;
        MemoryContext before = MemoryContextSwitchTo(batch->scratch);
        const char *value = attach_cell_text(row->row, row->columns[place]);
        char *tag = value ? attach_tag(list_nth(batch->mapping->columns, place), value) : NULL;

        MemoryContextSwitchTo(before);
        if (tag)
            entry->tags = lappend(entry->tags, pstrdup(tag));
    }
}

static void keep_record(AttachRecord *kept, const AttachRecord *record) {
    kept->name = record->name ? pstrdup(record->name) : NULL;
    kept->error = record->error ? pstrdup(record->error) : NULL;
    kept->available = record->available;
    kept->reason = record->reason ? pstrdup(record->reason) : NULL;
    for (int i = 0; i < ATTACH_SECTIONS && !record->error; i++)
        kept->sections[i] = datumCopy(record->sections[i], false, -1);
}

static void add_row(AttachBatch *batch, RowConversion *row) {
    const char *failure = run_conversion(batch, convert, row);

    if (failure)
        row->record = (AttachRecord){.key = attach_batch_key(batch, row->row, row->columns),
                                     .error = failure};
    AttachEntry *entry = attach_batch_entry(batch, row->record.key);
    MemoryContextSwitchTo(batch->context);
    if (entry->added++ == 0 || (entry->record.error && !row->record.error))
        keep_record(&entry->record, &row->record);
    add_tags(batch, entry, row);
}

static void remove_row(AttachBatch *batch, RowConversion *row) {
    AttachEntry *entry = attach_batch_entry(batch, attach_batch_key(batch, row->row, row->columns));

    if (!entry->added && !entry->removed) {
        entry->knows_past = !run_conversion(batch, convert_availability, row);
        entry->was_available = row->record.available;
    }
    entry->removed++;
    entry->removed_first |= entry->added == 0;
}

static void take_row(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns,
                     void (*take)(AttachBatch *, RowConversion *)) {
    MemoryContext before = MemoryContextSwitchTo(batch->scratch);
    RowConversion conversion = {
        .mapping = batch->mapping, .row = row, .columns = columns, .is_node = true};

    CHECK_FOR_INTERRUPTS();
    if (batch->mapping->conditions)
        run_conversion(batch, convert_conditions, &conversion);
    if (conversion.is_node)
        take(batch, &conversion);
    MemoryContextSwitchTo(before);
    MemoryContextReset(batch->scratch);
}

void attach_batch_add(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns) {
    take_row(batch, row, columns, add_row);
}

void attach_batch_remove(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns) {
    take_row(batch, row, columns, remove_row);
}

void attach_in_chunks(AttachBatch *batch, List *entries, AttachAction action) {
    for (int start = 0; start < list_length(entries); start += CHUNK_ENTRIES) {
        MemoryContext before = MemoryContextSwitchTo(batch->scratch);
        List *chunk = NIL;

        CHECK_FOR_INTERRUPTS();
        for (int i = start; i < Min(list_length(entries), start + CHUNK_ENTRIES); i++)
            chunk = lappend(chunk, list_nth(entries, i));
        action(batch, chunk);
        MemoryContextSwitchTo(before);
        MemoryContextReset(batch->scratch);
    }
}
