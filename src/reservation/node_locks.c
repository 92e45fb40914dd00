#include "reservation/node_locks.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "index/view.h"

typedef struct Locker {
    Tables tables;
    Rows rows;
    Relation nodes;
    TupleTableSlot *locked;
    LockWaitPolicy policy;
    TM_Result result;
} Locker;

static void begin(Locker *locker, Snapshot snapshot, LockWaitPolicy policy) {
    view_lock_tables(&locker->tables);
    locker->rows = (Rows){&locker->tables, RegisterSnapshot(snapshot)};
    locker->nodes = table_open(locker->tables.identity.tables[TABLE_NODES], RowShareLock);
    locker->locked = table_slot_create(locker->nodes, NULL);
    locker->policy = policy;
}

static void finish(Locker *locker) {
    ExecDropSingleTupleTableSlot(locker->locked);
    rows_close(&locker->rows);
    UnregisterSnapshot(locker->rows.snapshot);
    table_close(locker->nodes, NoLock);
}

static void lock_row(void *state, TupleTableSlot *row) {
    Locker *locker = state;
    uint8 flags = locker->policy == LockWaitBlock ? TUPLE_LOCK_FLAG_FIND_LAST_VERSION : 0;
    TM_FailureData failure;

    locker->result = table_tuple_lock(locker->nodes, &row->tts_tid, locker->rows.snapshot,
                                      locker->locked, GetCurrentCommandId(true),
                                      LockTupleNoKeyExclusive, locker->policy, flags, &failure);
}

static TM_Result lock_node(Locker *locker, int64 id) {
    locker->result = TM_Deleted;
    rows_read_node(&locker->rows, TABLE_NODES, id, lock_row, locker);
    return locker->result;
}

void node_locks_take(const NodeIds *ids) {
    Locker locker;

    CommandCounterIncrement();
    begin(&locker, GetLatestSnapshot(), LockWaitBlock);
    for (size_t i = 0; i < ids->count; i++)
        lock_node(&locker, ids->items[i]);
    finish(&locker);
}

bool node_locks_try(const NodeIds *ids, Snapshot snapshot, NodeIds *held) {
    Locker locker;
    bool unchanged = true;

    begin(&locker, snapshot, LockWaitSkip);
    for (size_t i = 0; i < ids->count && unchanged; i++) {
        TM_Result result = lock_node(&locker, ids->items[i]);
        if (result == TM_WouldBlock)
            node_ids_add(held, ids->items[i]);
        else
            unchanged = result == TM_Ok;
    }
    finish(&locker);
    return unchanged;
}
