/*
 * Keeps nodes in step with an attached table. The row trigger notes changes to mapped columns
 * and the statement trigger writes them together, in a subtransaction whose failure is recorded
 * and never reaches the writer. Where no statement trigger will fire, each row is written alone.
 */
#include "connect/attach/attach_links.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/subtransaction.h"
#include "connect/attach/attach_source.h"
#include "pg/restore.h"

typedef struct RowEvent {
    Oid table, file; /* a rewrite changes the file, and perhaps the layout of rows */
    SubTransactionId subtransaction;
    CommandId command;
    HeapTuple before, after;
    bool is_departure; /* for another partition, where it arrives in the next event or never */
} RowEvent;

/* Events of statements before this command may be older than what the mirror has already. */
typedef struct Horizon {
    Oid source;
    CommandId command;
} Horizon;

/* Lasts for a transaction. */
typedef struct Capture {
    List *events, *horizons;
} Capture;

/* What the row trigger keeps for a statement. */
typedef struct Watch {
    bool is_batched, are_departures_batched, is_batched_known;
    bool lacks_column;
    int column_count, last_column;
    int columns[FLEXIBLE_ARRAY_MEMBER];
} Watch;

/* One source's part in a statement. */
typedef struct Flush {
    Oid source;
    List *events; /* none for a TRUNCATE */
    bool careful;
    const char *failure;
} Flush;

static Capture *capture;

static void end_capture(XactEvent event, void *argument) {
    if (event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT || event == XACT_EVENT_PREPARE)
        capture = NULL;
}

/* Takes out the events of a subtransaction and of those within it, which are the last. */
static List *take_events(SubTransactionId subtransaction) {
    int kept = capture ? list_length(capture->events) : 0;

    while (kept > 0 &&
           ((RowEvent *)list_nth(capture->events, kept - 1))->subtransaction >= subtransaction)
        kept--;
    if (!capture || kept == list_length(capture->events))
        return NIL;
    List *taken = list_copy_tail(capture->events, kept);
    if (kept == 0)
        list_free(capture->events);
    capture->events = kept ? list_truncate(capture->events, kept) : NIL;
    return taken;
}

static void forget_aborted(SubXactEvent event, SubTransactionId subtransaction,
                           SubTransactionId parent, void *argument) {
    while (event == SUBXACT_EVENT_ABORT_SUB && capture && capture->events &&
           ((RowEvent *)llast(capture->events))->subtransaction >= subtransaction)
        capture->events = list_delete_last(capture->events);
}

static void begin_capture(void) {
    static bool is_registered;

    if (!is_registered) {
        RegisterXactCallback(end_capture, NULL);
        RegisterSubXactCallback(forget_aborted, NULL);
        is_registered = true;
    }
    if (!capture)
        capture = MemoryContextAllocZero(TopTransactionContext, sizeof(Capture));
}

static Horizon *horizon_of(Oid source) {
    ListCell *cell;

    foreach (cell, capture->horizons)
        if (((Horizon *)lfirst(cell))->source == source)
            return lfirst(cell);
    MemoryContext before = MemoryContextSwitchTo(TopTransactionContext);
    Horizon *horizon = NG_NEW(Horizon, 1);
    horizon->source = source;
    capture->horizons = lappend(capture->horizons, horizon);
    MemoryContextSwitchTo(before);
    return horizon;
}

void attach_note_scan(Oid source) {
    begin_capture();
    horizon_of(source)->command = GetCurrentCommandId(false);
}

static void add_events(AttachBatch *batch, List *events) {
    for (int i = 0; i < list_length(events);) {
        Oid id = ((RowEvent *)list_nth(events, i))->table;
        Relation table = table_open(id, AccessShareLock);
        const AttrNumber *columns = attach_columns(batch->mapping, table);
        TupleTableSlot *row = MakeSingleTupleTableSlot(RelationGetDescr(table), &TTSOpsHeapTuple);

        for (; i < list_length(events) && ((RowEvent *)list_nth(events, i))->table == id; i++) {
            const RowEvent *event = list_nth(events, i);
            if (event->file != table->rd_rel->relfilenode)
                elog(ERROR, "the table was rewritten before its changes were mirrored");
            if (event->before)
                attach_batch_remove(batch, ExecStoreHeapTuple(event->before, row, false), columns);
            if (event->after)
                attach_batch_add(batch, ExecStoreHeapTuple(event->after, row, false), columns);
        }
        ExecDropSingleTupleTableSlot(row);
        table_close(table, NoLock);
    }
}

/* Whether the events alone tell what the source now holds for the key. */
static bool is_plain(const AttachEntry *entry, int copies_before) {
    if (copies_before > 1 || entry->added > 1 || entry->removed > 1)
        return false;
    return entry->added == 0 || (entry->removed ? entry->removed_first : copies_before == 0);
}

static List *find_doubts(AttachBatch *batch, bool doubts_all) {
    AttachLookup lookup = attach_lookup_begin();
    List *doubts = NIL;
    ListCell *cell;

    foreach (cell, batch->entries) {
        AttachEntry *entry = lfirst(cell);
        MemoryContext before = MemoryContextSwitchTo(batch->scratch);
        int copies = attach_link_by_key(&lookup, batch->source, entry->record.key).copies;

        MemoryContextSwitchTo(before);
        MemoryContextReset(batch->scratch);
        entry->copies_before = copies;
        entry->is_plain = !doubts_all && is_plain(entry, copies);
        if (!entry->is_plain) {
            *entry = (AttachEntry){.record.key = entry->record.key, .doubtful = true};
            doubts = lappend(doubts, entry);
        }
        CHECK_FOR_INTERRUPTS();
    }
    attach_lookup_end(&lookup);
    return doubts;
}

/* Waits for the writers of other rows with these keys, whose work the next snapshot then shows. */
static void lock_links(const AttachBatch *batch, List *entries) {
    attach_run_entries("SELECT FROM" ATTACH_LINKED_ENTRIES "ORDER BY l.key FOR UPDATE OF l", batch,
                       entries);
}

static List *removed_entries(const AttachBatch *batch) {
    List *removed = NIL;
    ListCell *cell;

    foreach (cell, batch->entries)
        if (!((AttachEntry *)lfirst(cell))->added)
            removed = lappend(removed, lfirst(cell));
    return removed;
}

static void add_if_doubtful(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns) {
    MemoryContext before = MemoryContextSwitchTo(batch->scratch);
    const AttachEntry *entry = attach_batch_find(batch, attach_batch_key(batch, row, columns));

    MemoryContextSwitchTo(before);
    MemoryContextReset(batch->scratch);
    if (entry && entry->doubtful)
        attach_batch_add(batch, row, columns);
}

static void mirror_events(AttachBatch *batch, List *events) {
    Horizon *horizon = horizon_of(batch->source);
    const RowEvent *first = linitial(events), *last = llast(events);
    bool is_overtaken = first->command < horizon->command;
    bool may_arrive = last->is_departure && last->table != batch->source;

    add_events(batch, events);
    lock_links(batch, removed_entries(batch));
    List *doubts = find_doubts(batch, is_overtaken || may_arrive);
    if (doubts) {
        lock_links(batch, doubts);
        Snapshot snapshot = attach_register_snapshot();
        attach_scan(batch, snapshot, add_if_doubtful);
        attach_note_scan(batch->source);
        UnregisterSnapshot(snapshot);
    }
    attach_apply(batch, batch->entries);
    horizon->command = Max(horizon->command, last->command);
}

/* Other partitions may have writers, so this only removes, and reads both sides at one instant. */
static void mirror_truncation(AttachBatch *batch) {
    Snapshot snapshot = attach_register_snapshot();

    attach_scan(batch, snapshot, attach_batch_remove);
    List *missing = attach_missing_entries(batch, snapshot);
    UnregisterSnapshot(snapshot);
    attach_apply(batch, missing);
}

static void mirror(void *argument) {
    const Flush *flush = argument;
    Jsonb *stored = attach_stored_mapping(flush->source);

    if (!stored)
        return;
    RunAs before = attach_as_owner();
    SPI_connect();
    AttachMapping *mapping = attach_mapping_parse(stored);
    Relation source = table_open(flush->source, AccessShareLock);
    if (!attach_has_row_trigger(source, mapping))
        elog(ERROR, "the trigger is disabled or has another mapping");
    table_close(source, NoLock);

    AttachBatch *batch = attach_batch_create(flush->source, mapping, flush->careful);
    if (flush->events)
        mirror_events(batch, flush->events);
    else
        mirror_truncation(batch);
    SPI_finish();
    run_as_end(before);
}

static void record_failure(void *argument) {
    const Flush *flush = argument;
    RunAs before = attach_as_owner();

    SPI_connect();
    attach_run("INSERT INTO nodegroup._attach_faults SELECT $1, $2 WHERE NOT EXISTS "
               "(SELECT FROM nodegroup._attach_faults WHERE source = $1 AND error = $2)",
               flush->source, flush->failure);
    SPI_finish();
    run_as_end(before);
}

static void flush_source(Flush *flush) {
    /* The dump may hold the nodes too, and its tables come in any order. */
    if (restore_is_loading()) {
        flush->failure = "rows were loaded from a dump";
    } else if (subtransaction_catch(mirror, flush)) {
        flush->careful = true;
        flush->failure = attach_attempt(mirror, flush);
    }
    if (flush->failure && attach_attempt(record_failure, flush))
        ereport(WARNING,
                errmsg("nodegroup missed changes to \"%s\": %s", get_rel_name(flush->source),
                       flush->failure),
                errhint("Call nodegroup.refresh."));
}

static Flush *flush_for(List **flushes, Oid source) {
    ListCell *cell;

    foreach (cell, *flushes)
        if (((Flush *)lfirst(cell))->source == source)
            return lfirst(cell);
    Flush *flush = NG_NEW(Flush, 1);
    flush->source = source;
    *flushes = lappend(*flushes, flush);
    return flush;
}

static void flush_events(void) {
    List *events = take_events(GetCurrentSubTransactionId()), *tables = NIL, *flushes = NIL;
    List *flush_by_table = NIL;
    ListCell *cell;

    foreach (cell, events) {
        RowEvent *event = lfirst(cell);
        int place = list_length(tables) - 1;
        while (place >= 0 && list_nth_oid(tables, place) != event->table)
            place--;
        if (place < 0) {
            place = list_length(tables);
            tables = lappend_oid(tables, event->table);
            flush_by_table =
                lappend(flush_by_table, flush_for(&flushes, attach_source_of(event->table)));
        }
        Flush *flush = list_nth(flush_by_table, place);
        flush->events = lappend(flush->events, event);
    }
    foreach (cell, flushes)
        if (OidIsValid(((Flush *)lfirst(cell))->source))
            flush_source(lfirst(cell));
    foreach (cell, events) {
        RowEvent *event = lfirst(cell);
        ng_free(event->before);
        ng_free(event->after);
        pfree(event);
    }
}

static Watch *watch_of(FunctionCallInfo fcinfo, const TriggerData *data) {
    const Trigger *trigger = data->tg_trigger;
    Watch *watch = fcinfo->flinfo->fn_extra;

    if (watch)
        return watch;
    watch = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt,
                                   sizeof(Watch) + sizeof(int) * (size_t)trigger->tgnargs);
    for (int i = 1; i < trigger->tgnargs; i++) {
        int column = SPI_fnumber(RelationGetDescr(data->tg_relation), trigger->tgargs[i]);
        watch->columns[watch->column_count++] = column;
        watch->last_column = Max(watch->last_column, column);
        watch->lacks_column |= column <= 0;
    }
    fcinfo->flinfo->fn_extra = watch;
    return watch;
}

/* Goes by the bytes, since another trigger may have set a column that the UPDATE did not. */
static bool changes_mapped_column(const Watch *watch, const TriggerData *data) {
    TupleTableSlot *before = data->tg_trigslot, *after = data->tg_newslot;

    if (watch->lacks_column)
        return true;
    slot_getsomeattrs(before, watch->last_column);
    slot_getsomeattrs(after, watch->last_column);
    for (int i = 0; i < watch->column_count; i++) {
        int at = watch->columns[i] - 1;
        if (before->tts_isnull[at] != after->tts_isnull[at])
            return true;
        if (after->tts_isnull[at] || before->tts_values[at] == after->tts_values[at])
            continue;
        Form_pg_attribute type = TupleDescAttr(RelationGetDescr(data->tg_relation), at);
        if (!datumIsEqual(before->tts_values[at], after->tts_values[at], type->attbyval,
                          type->attlen))
            return true;
    }
    return false;
}

/* Nothing of the extension can be found then, not even the table that lists faults. */
static bool is_schema_renamed(void) {
    return !OidIsValid(get_namespace_oid("nodegroup", true));
}

static void note_row(Watch *watch, const TriggerData *data) {
    bool is_insert = TRIGGER_FIRED_BY_INSERT(data->tg_event);

    if (is_schema_renamed() || attach_is_being_restored(data->tg_relation))
        return;
    begin_capture();
    MemoryContext before = MemoryContextSwitchTo(TopTransactionContext);
    RowEvent *event = palloc(sizeof(RowEvent));
    *event = (RowEvent){
        .table = RelationGetRelid(data->tg_relation),
        .file = data->tg_relation->rd_rel->relfilenode,
        .subtransaction = GetCurrentSubTransactionId(),
        .command = ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : GetCurrentCommandId(false),
        .before = is_insert ? NULL : heap_copytuple(data->tg_trigtuple),
        .after = heap_copytuple(is_insert ? data->tg_trigtuple : data->tg_newtuple),
        .is_departure = TRIGGER_FIRED_BY_DELETE(data->tg_event) &&
                        HeapTupleHeaderIndicatesMovedPartitions(data->tg_trigtuple->t_data),
    };
    capture->events = lappend(capture->events, event);
    MemoryContextSwitchTo(before);

    if (!watch->is_batched_known) {
        watch->are_departures_batched = attach_ancestors_have_statement_triggers(data->tg_relation);
        watch->is_batched =
            watch->are_departures_batched && attach_has_statement_trigger(data->tg_relation);
        watch->is_batched_known = true;
    }

    /* No event may outlast its statement, since the next one could alter the table. */
    if (!(event->is_departure ? watch->are_departures_batched : watch->is_batched))
        flush_events();
}

PG_FUNCTION_INFO_V1(attach_mirror);
Datum attach_mirror(PG_FUNCTION_ARGS) {
    const TriggerData *data = (TriggerData *)fcinfo->context;

    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("function must be called by an AFTER trigger"));

    if (TRIGGER_FIRED_FOR_ROW(data->tg_event)) {
        Watch *watch = watch_of(fcinfo, data);
        if (!TRIGGER_FIRED_BY_UPDATE(data->tg_event) || changes_mapped_column(watch, data))
            note_row(watch, data);
    } else if (is_schema_renamed()) {
        ereport(WARNING,
                errmsg("nodegroup missed changes to \"%s\": its schema was renamed",
                       RelationGetRelationName(data->tg_relation)),
                errhint("Rename the schema back and call nodegroup.refresh."));
    } else if (TRIGGER_FIRED_BY_TRUNCATE(data->tg_event)) {
        Flush flush = {.source = attach_source_of(RelationGetRelid(data->tg_relation))};
        if (OidIsValid(flush.source))
            flush_source(&flush);
    } else {
        flush_events();
    }
    return PointerGetDatum(NULL);
}
