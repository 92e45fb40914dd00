#include "tables/nodes/latest_rows.h"

#include "access/relscan.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"

static void begin_scan(LatestRows *rows) {
    CommandCounterIncrement();
    rows->snapshot = RegisterSnapshot(GetLatestSnapshot());
#if PG_VERSION_NUM >= 180000
    rows->scan =
        index_beginscan(rows->table, rows->index, rows->snapshot, NULL, rows->key_count, 0);
#else
    rows->scan = index_beginscan(rows->table, rows->index, rows->snapshot, rows->key_count, 0);
#endif
}

static void end_scan(LatestRows *rows) {
    index_endscan(rows->scan);
    UnregisterSnapshot(rows->snapshot);
}

LatestRows latest_open(const char *table, const char *index, int key_count) {
    LatestRows rows = {.table = table_open(extension_relation(table), RowShareLock),
                       .key_count = key_count};

    Assert(key_count <= LATEST_MAX_KEY_COLUMNS);
    rows.index = index_open(extension_relation(index), AccessShareLock);
    rows.row = table_slot_create(rows.table, NULL);
    for (int i = 0; i < key_count; i++)
        ScanKeyInit(&rows.keys[i], (AttrNumber)(i + 1), BTEqualStrategyNumber,
                    rows.index->rd_opcintype[i] == TEXTOID ? F_TEXTEQ : F_INT8EQ, 0);
    begin_scan(&rows);
    return rows;
}

void latest_close(LatestRows *rows) {
    ExecDropSingleTupleTableSlot(rows->row);
    end_scan(rows);
    index_close(rows->index, AccessShareLock);
    table_close(rows->table, NoLock);
}

void latest_search(LatestRows *rows, const Datum *key) {
    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < rows->key_count; i++)
        rows->keys[i].sk_argument = key[i];
    index_rescan(rows->scan, rows->keys, rows->key_count, NULL, 0);
}

void latest_search_from(LatestRows *rows, int64 least) {
    ScanKeyData key;

    Assert(rows->key_count == 1);
    ScanKeyInit(&key, 1, BTGreaterEqualStrategyNumber, F_INT8GE, Int64GetDatum(least));
    index_rescan(rows->scan, &key, 1, NULL, 0);
}

bool latest_next(LatestRows *rows) {
    return index_getnext_slot(rows->scan, ForwardScanDirection, rows->row);
}

/* Such a row needs no lock: others either cannot see it, or must wait for our update of it. */
static bool is_own_write(TupleTableSlot *row) {
    bool is_null;

    return TransactionIdIsCurrentTransactionId(
        DatumGetTransactionId(slot_getsysattr(row, MinTransactionIdAttributeNumber, &is_null)));
}

bool latest_lock(LatestRows *rows, const Datum *key, LockTupleMode mode) {
    Assert(mode <= LockTupleNoKeyExclusive);
    for (;;) {
        latest_search(rows, key);
        if (!latest_next(rows))
            return false;
        if (is_own_write(rows->row))
            return true;

        ItemPointerData place = rows->row->tts_tid;
        TM_FailureData failure;
        TM_Result result = table_tuple_lock(rows->table, &place, rows->snapshot, rows->row,
                                            GetCurrentCommandId(true), mode, LockWaitBlock,
                                            TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure);
        if (result != TM_Updated && result != TM_Deleted)
            return true;
        end_scan(rows);
        begin_scan(rows);
    }
}
