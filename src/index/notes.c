#include "index/notes.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

typedef struct Note {
    int64 id;
    IndexTable source;
    CommandId command; /* at least that of the write, and never below an earlier note's */
    SubTransactionId subtransaction;
    bool undone;
} Note;

static struct {
    Note *items;
    size_t count, capacity;
    size_t counts[STREAM_COUNT];

    /* The follower has seen the notes before `followed`, under the command id `followed_at`. */
    size_t followed;
    CommandId followed_at;
    bool truncated;

    bool can_log[STREAM_COUNT]; /* the locks for it are held */
} notes;

/* Now, so that a wait that fails ends a statement, which can be caught, and not the COMMIT. */
static void prepare_to_log(Stream stream) {
    Tables tables;

    if (tables_lock(&tables))
        change_log_lock(&tables, stream);
    notes.can_log[stream] = true;
}

void notes_add(int64 id, IndexTable source) {
    if (!notes.can_log[stream_of(source)])
        prepare_to_log(stream_of(source));

    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    Note note = {id, source, GetCurrentCommandId(false), GetCurrentSubTransactionId()};

    if (notes.count == notes.capacity) { /* not NG_PUSH: the notes outlive a failed allocation */
        size_t capacity = Max(notes.capacity * 2, 16);
        notes.items = ng_realloc(notes.items, capacity * sizeof(Note));
        notes.capacity = capacity;
    }
    notes.items[notes.count++] = note;
    notes.counts[stream_of(source)]++;
    MemoryContextSwitchTo(caller);
}

/*
 * Called in the WHEN clause of the capture triggers, which runs as the row changes. An AFTER
 * trigger would come too late for a read within the same statement.
 */
PG_FUNCTION_INFO_V1(nodegroup_note_change);
Datum nodegroup_note_change(PG_FUNCTION_ARGS) {
    int source = PG_GETARG_INT32(0);
    int64 old_id = PG_GETARG_INT64(1), new_id = PG_GETARG_INT64(2);

    if (source < 0 || source >= SOURCE_COUNT || !TransactionIdIsValid(GetTopTransactionIdIfAny()))
        PG_RETURN_BOOL(false);
    if (old_id > 0)
        notes_add(old_id, source);
    if (new_id > 0 && new_id != old_id) {
        notes_add(new_id, source);
        if (source == TABLE_NODES) /* a restore may have loaded its metrics first */
            notes_add(new_id, TABLE_METRICS);
    }
    PG_RETURN_BOOL(false);
}

/* TRUNCATE changes the identity, except of a table whose file this transaction made. */
PG_FUNCTION_INFO_V1(nodegroup_note_truncation);
Datum nodegroup_note_truncation(PG_FUNCTION_ARGS) {
    notes.truncated = true;
    return PointerGetDatum(NULL);
}

size_t notes_count(Stream stream) {
    return notes.counts[stream];
}

static void collect_from(size_t first, bool with_metrics, Changes *changes) {
    for (size_t i = first; i < notes.count; i++)
        if (with_metrics || notes.items[i].source != TABLE_METRICS)
            changes_add(changes, notes.items[i].id, notes.items[i].source);
}

void notes_collect_all(bool with_metrics, Changes *changes) {
    collect_from(0, with_metrics, changes);
}

bool notes_collect_news(CommandId command, Changes *changes) {
    size_t first = notes.followed;
    bool truncated = notes.truncated;

    while (command != notes.followed_at && first > 0 &&
           notes.items[first - 1].command >= Min(command, notes.followed_at))
        first--;
    collect_from(first, true, changes);
    notes.followed = notes.count;
    notes.followed_at = command;
    notes.truncated = false;
    return !truncated;
}

void notes_rewind(void) {
    notes.followed = 0;
}

static void log_notes(bool may_prune) {
    Changes changes = {0};
    Tables tables;

    if (!notes.count)
        return;
    /* A procedure's COMMIT runs in a context that lasts as long as the procedure. */
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    NG_FOREACH (note, notes.items, notes.count)
        if (!note->undone)
            changes_add(&changes, note->id, note->source);
    PushActiveSnapshot(GetTransactionSnapshot());
    if (changes.count && tables_lock(&tables)) {
        changes_sort(&changes);
        change_log_write(&tables, &changes, may_prune);
    }
    PopActiveSnapshot();
    MemoryContextSwitchTo(caller);
}

static void on_transaction(XactEvent event, void *unused) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
        log_notes(event == XACT_EVENT_PRE_COMMIT);
    else if (event != XACT_EVENT_PARALLEL_PRE_COMMIT)
        memset(&notes, 0, sizeof(notes));
}

/* Notes of undone writes stay for the private mirror. Their locks go, so they are not logged. */
static void on_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
                              SubTransactionId parent, void *unused) {
    size_t kept = notes.count;

    if (event != SUBXACT_EVENT_ABORT_SUB)
        return;
    memset(notes.can_log, false, sizeof(notes.can_log));
    while (kept > 0 && notes.items[kept - 1].subtransaction >= subtransaction)
        notes.items[--kept].undone = true;
    notes.followed = Min(notes.followed, kept);
}

void notes_install(void) {
    RegisterXactCallback(on_transaction, NULL);
    RegisterSubXactCallback(on_subtransaction, NULL);
}
