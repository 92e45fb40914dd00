#include "reservation/write/node_locks.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "tables/nodes/node_tables.h"
#include "index/claim_reader.h"
#include "index/log/frontier.h"
#include "index/view.h"

#define MAX_REMEMBERED 4096

/* A look at the tables that takes in uncommitted rows. */
typedef struct DirtyLook {
    SnapshotData snapshot; /* After each row, its xmin is the row's writer if that is still open. */
    ClaimReader reader;
    LockAttempt *attempt;
    const Allocation *holder; /* The allocation whose node is being read. */
    List *versions;           /* The properties that its node has, before and after any move. */
    HeldGroups groups;
    IdList nodes;
    bool outdated;
} DirtyLook;

/* An allocation that holds a group, which the caller's snapshot does not show. */
typedef struct UnseenHolder {
    Allocation allocation;
    TransactionId writer; /* Invalid once it has committed. */
} UnseenHolder;

static void begin_look(DirtyLook *look, const Allocations *rows, LockAttempt *attempt) {
    *look = (DirtyLook){.attempt = attempt};
    InitDirtySnapshot(look->snapshot);
    claim_reader_open(&look->reader, &look->snapshot, allocations_held_range(rows));
}

static Jsonb *properties_in(const TupleTableSlot *node) {
    int column = NODES_COLUMN_PROPERTIES - 1;
    return node->tts_isnull[column] ? NULL : DatumGetJsonbP(node->tts_values[column]);
}

static void note_holder_node(void *state, TupleTableSlot *row) {
    DirtyLook *look = state;

    MemoryContextSwitchTo(look->reader.context);

    Jsonb *properties = properties_in(row);
    properties = properties ? DatumGetJsonbPCopy(JsonbPGetDatum(properties)) : NULL;
    held_groups_add(&look->groups, look->holder, properties);
    look->versions = lappend(look->versions, properties);
}

/* If its node is being moved, it counts as holding the groups both before and after the move. */
static void add_groups_of(DirtyLook *look, const Allocation *holder) {
    look->holder = holder;
    look->versions = NIL;
    rows_read_node(&look->reader.rows, TABLE_NODES, holder->node_id, note_holder_node, look);
}

static void note_group_member(void *state, TupleTableSlot *row) {
    DirtyLook *look = state;

    if (!held_groups_contain(&look->groups, properties_in(row)))
        return;
    if (TransactionIdIsValid(look->snapshot.xmin))
        look->attempt->rival.transaction = look->snapshot.xmin;
    id_list_add(&look->nodes, DatumGetInt64(row->tts_values[NODES_COLUMN_ID - 1]));
}

/* Whether the row is another occurrence of the one before it. */
static bool repeats_node(const Allocations *rows, const Allocation *row) {
    return row > rows->items && row->node_id == row[-1].node_id &&
           term_lists_equal(&row->exclusive_groups, &row[-1].exclusive_groups);
}

/*
 * The nodes that the rows lie on, and all nodes of the groups that they hold, in order. An open
 * transaction that has written such a member becomes the attempt's rival.
 */
static IdList nodes_needed(const Allocations *rows, LockAttempt *attempt) {
    DirtyLook look;

    attempt->rival = (Rival){0};
    if (!allocations_hold_groups(rows))
        return allocations_nodes(rows);

    begin_look(&look, rows, attempt);
    look.nodes = allocations_nodes(rows);

    GroupReader members = {&look.reader.rows, look.reader.context};
    ALLOCATIONS_FOREACH (row, rows) {
        if (!row->exclusive_groups.count || repeats_node(rows, row))
            continue;
        add_groups_of(&look, row);
        for (int i = 0; i < list_length(look.versions); i++)
            group_reader_members(&members, list_nth(look.versions, i), &row->exclusive_groups,
                                 note_group_member, &look);
    }
    claim_reader_close(&look.reader);
    id_list_sort(&look.nodes);
    return look.nodes;
}

/*
 * Whether the allocation was committed too late for a decision that has to know of it. The
 * decision's snapshot also lacks the rows that the change itself has just shortened.
 */
static bool came_too_late(const DirtyLook *look, TupleTableSlot *allocation) {
    bool is_null;

    if (!look->attempt->minds_bookings || TransactionIdIsValid(look->snapshot.xmin) ||
        TransactionIdIsCurrentTransactionId(DatumGetTransactionId(
            slot_getsysattr(allocation, MinTransactionIdAttributeNumber, &is_null))))
        return false;

    Relation table = table_open(allocation->tts_tableOid, NoLock);
    bool is_seen = table_tuple_satisfies_snapshot(table, allocation, look->attempt->snapshot);
    table_close(table, NoLock);
    return !is_seen;
}

static void note_group_holder(void *state, TupleTableSlot *row) {
    DirtyLook *look = state;

    if (!TransactionIdIsValid(look->snapshot.xmin) && !came_too_late(look, row))
        return;

    UnseenHolder *holder = palloc(sizeof(UnseenHolder));
    *holder = (UnseenHolder){.allocation = allocation_in(row), .writer = look->snapshot.xmin};
    add_groups_of(look, &holder->allocation);
}

static void note_booking(void *state, TupleTableSlot *row) {
    DirtyLook *look = state;

    if (came_too_late(look, row) && allocation_in(row).during.start < look->reader.range.end)
        look->outdated = true;
}

static void meet_unseen_holders(DirtyLook *look, const Allocation *row) {
    Claims claims = {0};
    Jsonb *properties = claim_reader_properties(&look->reader, row->node_id);

    group_reader_holders(&look->reader.holders, properties, note_group_holder, look);
    held_groups_add_claims(&look->groups, properties, &claims);
    NG_FOREACH (claim, claims.items, claims.count) {
        TransactionId writer = ((const UnseenHolder *)claim->source)->writer;

        if (claim->during.start >= allocation_held_span(row).end ||
            claim_held_span(claim).end <= row->during.start)
            continue;
        look->outdated |= !TransactionIdIsValid(writer);
        look->attempt->rival.transaction = writer;
        id_list_add(&look->attempt->contested_nodes, row->node_id);
        break;
    }
    ng_free(claims.items);
}

/* Whether any transaction has ended since the snapshot was taken. */
static bool is_behind(Snapshot snapshot) {
    return !frontier_equals(frontier_of(snapshot), frontier_of(GetLatestSnapshot()));
}

/* Looks for the claims that the locks on the nodes have not kept out. */
static LockOutcome find_new_claims(const Allocations *rows, const IdList *locked,
                                   LockAttempt *attempt) {
    DirtyLook look;

    attempt->rival = (Rival){0};
    begin_look(&look, rows, attempt);
    ALLOCATIONS_FOREACH (row, rows)
        if (!row->maintenance &&
            (group_reader_has_holders(&look.reader.holders) || look.groups.claims))
            meet_unseen_holders(&look, row);
    if (attempt->minds_bookings && is_behind(attempt->snapshot))
        for (size_t i = 0; i < locked->count && !look.outdated; i++)
            rows_read_node(&look.reader.rows, TABLE_ALLOCATIONS, locked->items[i], note_booking,
                           &look);
    claim_reader_close(&look.reader);
    if (look.outdated)
        return LOCKS_OUTDATED;
    return TransactionIdIsValid(attempt->rival.transaction) ? LOCKS_CONTESTED : LOCKS_TAKEN;
}

typedef struct NodeLocker {
    Relation nodes;
    Snapshot snapshot;
    TupleTableSlot *locked;
    LockWaitPolicy policy;
    TM_Result result;
} NodeLocker;

static void lock_row(void *state, TupleTableSlot *row) {
    NodeLocker *locker = state;
    uint8 flags = locker->policy == LockWaitBlock ? TUPLE_LOCK_FLAG_FIND_LAST_VERSION : 0;
    TM_FailureData failure;

    locker->result = table_tuple_lock(locker->nodes, &row->tts_tid, locker->snapshot,
                                      locker->locked, GetCurrentCommandId(true),
                                      LockTupleNoKeyExclusive, locker->policy, flags, &failure);
}

/*
 * Without an attempt, it waits for each node and passes over those that are gone. With one, it
 * lists the nodes that others have locked, and is false if one has changed since the snapshot.
 */
static bool lock_nodes(const IdList *ids, LockAttempt *attempt) {
    Tables tables;
    bool unchanged = true;

    view_lock_tables(&tables);
    CommandCounterIncrement();

    Rows rows = {&tables, RegisterSnapshot(attempt ? attempt->snapshot : GetLatestSnapshot())};
    NodeLocker locker = {.nodes = table_open(tables.identity.tables[TABLE_NODES], RowShareLock),
                         .snapshot = rows.snapshot,
                         .policy = attempt ? LockWaitSkip : LockWaitBlock};

    locker.locked = table_slot_create(locker.nodes, NULL);
    for (size_t i = 0; i < ids->count && unchanged; i++) {
        bool is_seen = rows_read_node(&rows, TABLE_NODES, ids->items[i], lock_row, &locker);

        if (attempt && is_seen && locker.result == TM_WouldBlock)
            id_list_add(&attempt->contested_nodes, ids->items[i]);
        else if (attempt) /* A node that the snapshot lacks is gone, or has just joined a group. */
            unchanged = is_seen ? locker.result == TM_Ok : !attempt->minds_bookings;
    }
    ExecDropSingleTupleTableSlot(locker.locked);
    table_close(locker.nodes, NoLock);
    rows_close(&rows);
    UnregisterSnapshot(rows.snapshot);
    return unchanged;
}

/* A lock that only keeps the key, as a site's foreign key takes, is in no booker's way. */
static void note_if_locked(void *nodes, TupleTableSlot *row) {
    const BufferHeapTupleTableSlot *stored = (BufferHeapTupleTableSlot *)row;

    if (!TTS_IS_BUFFERTUPLE(row))
        return;

    HeapTuple tuple = stored->base.tuple;
    LockBuffer(stored->buffer, BUFFER_LOCK_SHARE);
    bool is_locked =
        HeapTupleSatisfiesUpdate(tuple, GetCurrentCommandId(false), stored->buffer) ==
            TM_BeingModified &&
        !HEAP_XMAX_IS_KEYSHR_LOCKED(tuple->t_data->t_infomask) &&
        (tuple->t_data->t_infomask & HEAP_XMAX_IS_MULTI ||
         !TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmax(tuple->t_data)));
    LockBuffer(stored->buffer, BUFFER_LOCK_UNLOCK);
    if (is_locked) {
        MemoryContextSwitchTo(MemoryContextGetParent(CurrentMemoryContext));
        id_list_add(nodes, DatumGetInt64(row->tts_values[NODES_COLUMN_ID - 1]));
    }
}

void node_locks_list_all(IdList *nodes) {
    Tables tables;

    view_lock_tables(&tables);

    Rows rows = {&tables, RegisterSnapshot(GetLatestSnapshot())};
    rows_read_all(&rows, TABLE_NODES, note_if_locked, nodes);
    rows_close(&rows);
    UnregisterSnapshot(rows.snapshot);
}

void node_locks_await(Rival rival) {
    if (rival.node)
        lock_nodes(&(IdList){.count = 1, .items = &rival.node}, NULL);
    else
        XactLockTableWait(rival.transaction, NULL, NULL, XLTW_None);
}

/* The nodes that the last try has locked. A booker's own rows come to the guard right after it. */
static struct {
    FullTransactionId transaction;
    SubTransactionId subtransaction;
    IdList ids;
} last_try;

/* Unless it minds bookings, a try passes over the nodes that its snapshot lacks. */
static void remember_try(const IdList *ids, const LockAttempt *attempt) {
    MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

    last_try.ids.count = 0;
    if (attempt->minds_bookings && ids->count <= MAX_REMEMBERED)
        id_list_add_all(&last_try.ids, ids);
    last_try.transaction = GetTopFullTransactionId();
    last_try.subtransaction = GetCurrentSubTransactionId();
    MemoryContextSwitchTo(caller);
}

/* Within one subtransaction, no lock is given up. */
static bool are_locked(const IdList *ids) {
    return FullTransactionIdEquals(last_try.transaction, GetTopFullTransactionIdIfAny()) &&
           last_try.subtransaction == GetCurrentSubTransactionId() &&
           last_try.ids.count == ids->count &&
           memcmp(last_try.ids.items, ids->items, ids->count * sizeof(int64)) == 0;
}

IdList node_locks_take(const Allocations *rows) {
    LockAttempt attempt = {0};
    IdList ids = nodes_needed(rows, &attempt);

    while (TransactionIdIsValid(attempt.rival.transaction)) {
        node_locks_await(attempt.rival);
        ids = nodes_needed(rows, &attempt);
    }
    if (!are_locked(&ids))
        lock_nodes(&ids, NULL);
    while (find_new_claims(rows, &ids, &attempt) == LOCKS_CONTESTED)
        node_locks_await(attempt.rival);
    return ids;
}

LockOutcome node_locks_try(const Allocations *rows, LockAttempt *attempt) {
    IdList ids = nodes_needed(rows, attempt);

    if (!TransactionIdIsValid(attempt->rival.transaction) && !lock_nodes(&ids, attempt))
        return LOCKS_OUTDATED;
    if (attempt->contested_nodes.count)
        attempt->rival.node = attempt->contested_nodes.items[0];
    else if (!TransactionIdIsValid(attempt->rival.transaction)) {
        remember_try(&ids, attempt);
        return find_new_claims(rows, &ids, attempt);
    }
    if (allocations_hold_groups(rows))
        attempt->contested_nodes = ids;
    return LOCKS_CONTESTED;
}
