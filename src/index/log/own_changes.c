#include "index/log/own_changes.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "core/model/turnaround.h"
#include "types/window_datum.h"
#include "tables/turnarounds.h"

typedef struct OwnChange {
    int64 id;
    IndexTable source;
    CommandId command; /* At least that of the write, and never below an earlier change's. */
    SubTransactionId subtransaction;
    bool undone;
} OwnChange;

/* A follower has the changes before `count`, as that command sees them. */
typedef struct Followed {
    size_t count;
    CommandId command;
    bool truncated;
} Followed;

static struct {
    OwnChange *items;
    size_t count, capacity;
    size_t counts[STREAM_COUNT];
    Span during; /* As in Changes. */

    Followed followed[FOLLOWER_COUNT];

    bool can_log[STREAM_COUNT]; /* The locks for writing to that log are held. */
} own;

/* Locks the log at the first write. A wait that fails then ends a statement, not the COMMIT. */
static void prepare_to_log(LogStream stream) {
    Tables tables;

    if (tables_lock(&tables))
        change_log_lock(&tables, stream);
    own.can_log[stream] = true;
}

/* An update names its node twice, and a series once for each occurrence. */
static bool repeats_last(const OwnChange *change) {
    const OwnChange *last = own.count ? &own.items[own.count - 1] : NULL;

    NG_FOREACH (followed, own.followed, FOLLOWER_COUNT)
        last = followed->count < own.count ? last : NULL;
    return last && last->id == change->id && last->source == change->source &&
           last->command == change->command && last->subtransaction == change->subtransaction;
}

void own_changes_add(int64 id, IndexTable source) {
    Assert(id > 0 && source < SOURCE_COUNT);
    if (!own.can_log[stream_of(source)])
        prepare_to_log(stream_of(source));

    OwnChange change = {.id = id,
                        .source = source,
                        .command = GetCurrentCommandId(false),
                        .subtransaction = GetCurrentSubTransactionId()};
    if (repeats_last(&change))
        return;

    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    /* NG_PUSH would raise the capacity before an allocation that may fail and be caught. */
    if (own.count == own.capacity) {
        size_t capacity = Max(own.capacity * 2, 16);
        own.items = ng_realloc(own.items, capacity * sizeof(OwnChange));
        own.capacity = capacity;
    }
    own.items[own.count++] = change;
    own.counts[stream_of(source)]++;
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

    extension_check_version();
    if ((source != TABLE_NODES && source != TABLE_METRICS) ||
        !TransactionIdIsValid(GetTopTransactionIdIfAny()))
        PG_RETURN_BOOL(false);
    if (old_id > 0)
        own_changes_add(old_id, source);
    if (new_id > 0 && new_id != old_id) {
        own_changes_add(new_id, source);
        if (source == TABLE_NODES) /* a restore may have loaded its metrics first */
            own_changes_add(new_id, TABLE_METRICS);
    }
    PG_RETURN_BOOL(false);
}

void own_changes_add_allocation(int64 node_id, Span during) {
    own.during = span_hull(own.during, during);
    if (node_id > 0)
        own_changes_add(node_id, TABLE_ALLOCATIONS);
}

PG_FUNCTION_INFO_V1(nodegroup_note_allocation);
Datum nodegroup_note_allocation(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_GETARG_INT64(0) <= 0 ||
        !TransactionIdIsValid(GetTopTransactionIdIfAny()))
        PG_RETURN_BOOL(false);

    Span during = PG_ARGISNULL(1) ? ALL_TIME : window_from_datum(PG_GETARG_DATUM(1));
    int64 turnaround = PG_ARGISNULL(2) ? 0 : turnaround_from_datum(PG_GETARG_DATUM(2));
    own_changes_add_allocation(PG_GETARG_INT64(0), turnaround_span(during, turnaround));
    PG_RETURN_BOOL(false);
}

/* TRUNCATE changes the identity, except of a table whose file this transaction made. */
PG_FUNCTION_INFO_V1(nodegroup_note_truncation);
Datum nodegroup_note_truncation(PG_FUNCTION_ARGS) {
    NG_FOREACH (followed, own.followed, FOLLOWER_COUNT)
        followed->truncated = true;
    return PointerGetDatum(NULL);
}

size_t own_changes_count(LogStream stream) {
    return own.counts[stream];
}

static void collect_from(size_t first, bool with_metrics, Changes *changes) {
    changes->during = span_hull(changes->during, own.during);
    for (size_t i = first; i < own.count; i++)
        if (with_metrics || own.items[i].source != TABLE_METRICS)
            changes_add(changes, own.items[i].id, own.items[i].source);
}

void own_changes_collect_all(bool with_metrics, Changes *changes) {
    collect_from(0, with_metrics, changes);
}

bool own_changes_collect_since_last(ChangeFollower follower, CommandId command, Changes *changes) {
    Followed before = own.followed[follower];
    size_t first = before.count;

    while (command != before.command && first > 0 &&
           own.items[first - 1].command >= Min(command, before.command))
        first--;
    collect_from(first, true, changes);
    own.followed[follower] = (Followed){own.count, command};
    return !before.truncated;
}

void own_changes_rewind(ChangeFollower follower) {
    own.followed[follower].count = 0;
}

static void log_own_changes(bool may_prune) {
    Changes changes = {.during = own.during};
    Tables tables;

    if (!own.count)
        return;
    /* A procedure's COMMIT runs in a context that lasts as long as the procedure. */
    MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
    NG_FOREACH (change, own.items, own.count)
        if (!change->undone)
            changes_add(&changes, change->id, change->source);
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
        log_own_changes(event == XACT_EVENT_PRE_COMMIT);
    else if (event != XACT_EVENT_PARALLEL_PRE_COMMIT)
        memset(&own, 0, sizeof(own));
}

/*
 * Undone changes stay listed, for the private copy. They are not logged, as their locks are gone.
 */
static void on_subtransaction(SubXactEvent event, SubTransactionId subtransaction,
                              SubTransactionId parent, void *unused) {
    size_t kept = own.count;

    if (event != SUBXACT_EVENT_ABORT_SUB)
        return;
    memset(own.can_log, false, sizeof(own.can_log));
    while (kept > 0 && own.items[kept - 1].subtransaction >= subtransaction)
        own.items[--kept].undone = true;
    NG_FOREACH (followed, own.followed, FOLLOWER_COUNT)
        followed->count = Min(followed->count, kept);
}

void own_changes_install(void) {
    RegisterXactCallback(on_transaction, NULL);
    RegisterSubXactCallback(on_subtransaction, NULL);
}
