/*
 * Keeps nodes in step with an attached table. The row trigger notes changes to mapped columns
 * and the statement trigger writes them together, in a subtransaction. Its failure is listed in
 * attach_errors, unless it is a conflict with another transaction, which reaches the writer.
 * Where no statement trigger will fire, each row is written alone.
 */
#include "connect/attach/attach_capture.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "connect/attach/attach_attempt.h"
#include "connect/attach/attach_compare.h"
#include "connect/attach/attach_entries.h"
#include "connect/attach/attach_lookup.h"
#include "connect/attach/attach_source.h"
#include "connect/attach/attach_triggers.h"
#include "pg/restore.h"

typedef struct RowEvent {
    Oid table, file; /* A rewrite changes the file, and perhaps the layout of rows. */
    SubTransactionId subtransaction;
    CommandId command;
    HeapTuple before, after;
    bool is_departure; /* The row moves to another partition, which may be outside the source. */
} RowEvent;

/* The nodes reflect the source as of this command, so events of earlier ones may be out of date. */
typedef struct MirrorProgress {
    Oid source;
    CommandId command;
} MirrorProgress;

/* What the triggers keep for a transaction. */
typedef struct CapturedChanges {
    List *events, *progress;
} CapturedChanges;

/* What a statement did to one source. */
typedef struct SourceChanges {
    Oid source;
    List *events; /* A TRUNCATE has none. */
    bool careful;
} SourceChanges;

static CapturedChanges *capture;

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
        capture = MemoryContextAllocZero(TopTransactionContext, sizeof(CapturedChanges));
}

static MirrorProgress *progress_of(Oid source) {
    ListCell *cell;

    foreach (cell, capture->progress)
        if (((MirrorProgress *)lfirst(cell))->source == source)
            return lfirst(cell);
    MemoryContext before = MemoryContextSwitchTo(TopTransactionContext);
    MirrorProgress *progress = NG_NEW(MirrorProgress, 1);
    progress->source = source;
    capture->progress = lappend(capture->progress, progress);
    MemoryContextSwitchTo(before);
    return progress;
}

void attach_note_scan(Oid source) {
    begin_capture();
    progress_of(source)->command = GetCurrentCommandId(false);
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

/* A quick try supposes that an updated row is the only one with its key. Writing it checks that. */
static bool is_likely_alone(const AttachBatch *batch, const AttachEntry *entry) {
    return !batch->careful && entry->added == 1 && entry->removed == 1 && !entry->record.error;
}

static List *find_unsettled(AttachBatch *batch, bool scans_all) {
    AttachLookup lookup = attach_lookup_begin();
    List *unsettled = NIL;
    ListCell *cell;

    foreach (cell, batch->entries) {
        AttachEntry *entry = lfirst(cell);
        MemoryContext before = MemoryContextSwitchTo(batch->scratch);
        int copies = is_likely_alone(batch, entry)
                         ? 1
                         : attach_link_by_key(&lookup, batch->source, entry->record.key).copies;

        MemoryContextSwitchTo(before);
        MemoryContextReset(batch->scratch);
        entry->copies_before = copies;
        entry->is_plain = !scans_all && is_plain(entry, copies);
        if (!entry->is_plain) {
            *entry = (AttachEntry){.record.key = entry->record.key,
                                   .knows_past = entry->knows_past,
                                   .was_available = entry->was_available,
                                   .needs_scan = true};
            unsettled = lappend(unsettled, entry);
        }
        CHECK_FOR_INTERRUPTS();
    }
    attach_lookup_end(&lookup);
    return unsettled;
}

/* Waits for the writers of other rows with these keys, whose work the next snapshot then shows. */
static void lock_links(const AttachBatch *batch, List *entries) {
    ATTACH_COMMAND(lock, "SELECT FROM" ATTACH_LINKED_ENTRIES "ORDER BY l.key FOR UPDATE OF l");

    attach_run_entries(&lock, batch, entries);
}

static List *removed_entries(const AttachBatch *batch) {
    List *removed = NIL;
    ListCell *cell;

    foreach (cell, batch->entries)
        if (!((AttachEntry *)lfirst(cell))->added)
            removed = lappend(removed, lfirst(cell));
    return removed;
}

static void add_if_needed(AttachBatch *batch, TupleTableSlot *row, const AttrNumber *columns) {
    MemoryContext before = MemoryContextSwitchTo(batch->scratch);
    const AttachEntry *entry = attach_batch_find(batch, attach_batch_key(batch, row, columns));

    MemoryContextSwitchTo(before);
    MemoryContextReset(batch->scratch);
    if (entry && entry->needs_scan)
        attach_batch_add(batch, row, columns);
}

static void mirror_events(AttachBatch *batch, List *events) {
    MirrorProgress *progress = progress_of(batch->source);
    const RowEvent *first = linitial(events), *last = llast(events);
    bool is_overtaken = first->command < progress->command;
    bool may_arrive = last->is_departure && last->table != batch->source;

    add_events(batch, events);
    lock_links(batch, removed_entries(batch));
    List *unsettled = find_unsettled(batch, is_overtaken || may_arrive);
    if (unsettled) {
        lock_links(batch, unsettled);
        Snapshot snapshot = attach_register_snapshot();
        attach_scan(batch, snapshot, add_if_needed);
        attach_note_scan(batch->source);
        UnregisterSnapshot(snapshot);
    }
    attach_lock_and_apply(batch, batch->entries);
    progress->command = Max(progress->command, last->command);
}

/* Other partitions may have writers, so this only removes, and reads both sides at one instant. */
static void mirror_truncation(AttachBatch *batch) {
    Snapshot snapshot = attach_register_snapshot();

    attach_scan(batch, snapshot, attach_batch_remove);
    List *missing = attach_missing_entries(batch, snapshot);
    UnregisterSnapshot(snapshot);
    attach_lock_and_apply(batch, missing);
}

static void mirror(void *argument) {
    const SourceChanges *changes = argument;
    Jsonb *stored = attach_stored_mapping(changes->source);

    if (!stored)
        return;
    RunAs before = attach_as_owner();
    AttachMapping *mapping = attach_mapping_parse(stored);
    Relation source = table_open(changes->source, AccessShareLock);
    if (!attach_has_row_trigger(source, mapping))
        elog(ERROR, "the trigger is disabled or has another mapping");
    table_close(source, NoLock);

    AttachBatch *batch = attach_batch_create(changes->source, mapping, changes->careful);
    if (changes->events)
        mirror_events(batch, changes->events);
    else
        mirror_truncation(batch);
    run_as_end(before);
}

static void mirror_or_list(SourceChanges *changes) {
    attach_mirror_or_list(changes->source, restore_is_loading(), mirror, changes,
                          &changes->careful);
}

static SourceChanges *changes_to(List **sources, Oid source) {
    ListCell *cell;

    foreach (cell, *sources)
        if (((SourceChanges *)lfirst(cell))->source == source)
            return lfirst(cell);
    SourceChanges *changes = NG_NEW(SourceChanges, 1);
    changes->source = source;
    *sources = lappend(*sources, changes);
    return changes;
}

static void mirror_pending(void) {
    List *events = take_events(GetCurrentSubTransactionId()), *tables = NIL, *sources = NIL;
    List *changes_by_table = NIL;
    ListCell *cell;

    foreach (cell, events) {
        RowEvent *event = lfirst(cell);
        int place = list_length(tables) - 1;
        while (place >= 0 && list_nth_oid(tables, place) != event->table)
            place--;
        if (place < 0) {
            Oid source = get_rel_relispartition(event->table) ? attach_source_of(event->table)
                                                              : event->table;

            place = list_length(tables);
            tables = lappend_oid(tables, event->table);
            changes_by_table = lappend(changes_by_table, changes_to(&sources, source));
        }
        SourceChanges *changes = list_nth(changes_by_table, place);
        changes->events = lappend(changes->events, event);
    }
    foreach (cell, sources)
        if (OidIsValid(((SourceChanges *)lfirst(cell))->source))
            mirror_or_list(lfirst(cell));
    foreach (cell, events) {
        RowEvent *event = lfirst(cell);
        ng_free(event->before);
        ng_free(event->after);
        pfree(event);
    }
}

static void note_row(const TriggerData *data) {
    bool is_insert = TRIGGER_FIRED_BY_INSERT(data->tg_event);

    if (attach_is_paused() || attach_is_being_restored(data->tg_relation, 0))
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
    const RowEvent *last = capture->events ? llast(capture->events) : NULL;
    capture->events = lappend(capture->events, event);
    MemoryContextSwitchTo(before);

    /* What held for a row that is waiting holds for the next of its kind. */
    if (last && last->table == event->table && last->command == event->command &&
        last->is_departure == event->is_departure)
        return;

    /* No event may outlast its statement, since the next one could alter the table. */
    if (!attach_ancestors_have_statement_triggers(data->tg_relation) ||
        !(event->is_departure || attach_has_statement_trigger(data->tg_relation)))
        mirror_pending();
}

PG_FUNCTION_INFO_V1(attach_mirror);
Datum attach_mirror(PG_FUNCTION_ARGS) {
    const TriggerData *data = (TriggerData *)fcinfo->context;

    if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_AFTER(data->tg_event))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("function must be called by an AFTER trigger"));

    if (TRIGGER_FIRED_FOR_ROW(data->tg_event)) {
        if (!attach_is_idle_update(fcinfo, ARGUMENT_SIGNATURE + 1))
            note_row(data);
    } else if (attach_is_paused()) {
        if (!OidIsValid(get_namespace_oid("nodegroup", true)))
            ereport(WARNING,
                    errmsg("nodegroup missed changes to \"%s\": its schema was renamed",
                           RelationGetRelationName(data->tg_relation)),
                    errhint("Rename the schema back and call nodegroup.refresh."));
    } else if (TRIGGER_FIRED_BY_TRUNCATE(data->tg_event)) {
        SourceChanges changes = {.source = attach_source_of(RelationGetRelid(data->tg_relation))};
        if (OidIsValid(changes.source))
            mirror_or_list(&changes);
    } else {
        mirror_pending();
    }
    return PointerGetDatum(NULL);
}
