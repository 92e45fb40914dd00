#include "connect/attach/attach_batch.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/subtransaction.h"
#include "tables/vocabulary.h"

#define ATTEMPTS 3
#define CHUNK_ENTRIES 2000

typedef struct RowConversion {
    const AttachMapping *mapping;
    TupleTableSlot *row;
    const AttrNumber *columns;
    AttachRecord record;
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

static void keep_record(AttachRecord *kept, const AttachRecord *record) {
    kept->name = record->name ? pstrdup(record->name) : NULL;
    kept->error = record->error ? pstrdup(record->error) : NULL;
    kept->available = record->available;
    for (int i = 0; i < ATTACH_SECTIONS && !record->error; i++)
        kept->sections[i] = datumCopy(record->sections[i], false, -1);
}

void attach_batch_add(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns) {
    MemoryContext before = MemoryContextSwitchTo(batch->scratch);
    RowConversion conversion = {.mapping = batch->mapping, .row = row, .columns = columns};

    CHECK_FOR_INTERRUPTS();
    const char *failure = run_conversion(batch, convert, &conversion);
    if (failure)
        conversion.record =
            (AttachRecord){.key = attach_batch_key(batch, row, columns), .error = failure};
    AttachEntry *entry = attach_batch_entry(batch, conversion.record.key);
    MemoryContextSwitchTo(batch->context);
    if (entry->added++ == 0 || (entry->record.error && !conversion.record.error))
        keep_record(&entry->record, &conversion.record);
    MemoryContextSwitchTo(before);
    MemoryContextReset(batch->scratch);
}

void attach_batch_remove(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns) {
    MemoryContext before = MemoryContextSwitchTo(batch->scratch);
    AttachEntry *entry = attach_batch_entry(batch, attach_batch_key(batch, row, columns));

    CHECK_FOR_INTERRUPTS();
    if (!entry->added && !entry->removed) {
        RowConversion conversion = {.mapping = batch->mapping, .row = row, .columns = columns};
        entry->knows_past = !run_conversion(batch, convert_availability, &conversion);
        entry->was_available = conversion.record.available;
    }
    entry->removed++;
    entry->removed_first |= entry->added == 0;
    MemoryContextSwitchTo(before);
    MemoryContextReset(batch->scratch);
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

const char *attach_attempt(void (*action)(void *), void *argument) {
    ErrorData *error = subtransaction_catch(action, argument);

    /* Above READ COMMITTED, waiting for another writer ends so, and the next try sees its work. */
    for (int i = 1; i < ATTEMPTS && error && error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE;
         i++)
        error = subtransaction_catch(action, argument);
    if (error && (error->sqlerrcode == ERRCODE_T_R_SERIALIZATION_FAILURE ||
                  error->sqlerrcode == ERRCODE_T_R_DEADLOCK_DETECTED ||
                  error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE))
        ReThrowError(error);
    return error ? error->message : NULL;
}
