#include "index/change_log.h"

#include "access/heapam.h"
#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "common/pg_prng.h"
#include "executor/tuptable.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "index/direct_write.h"
#include "index/locks.h"

/*
 * A row's ids are raw int64, negated where only the node's allocations changed. So few fit in a
 * row that it is never toasted. A row with a horizon says that rows up to that xid were pruned.
 */
enum {
    LOG_XID,
    LOG_HORIZON,
    LOG_IDS,
    LOG_COLUMNS
};
#define IDS_PER_ROW 200

#define PRUNE_ONE_IN 64
#define PRUNE_BATCH 1024

int change_log_retention = 100000;

static IndexTable log_of(Stream stream) {
    return stream == STREAM_METRICS ? TABLE_METRIC_LOG : TABLE_NODE_LOG;
}

void change_log_lock(const Tables *tables, Stream stream) {
    LockRelationOid(tables->identity.tables[log_of(stream)], RowExclusiveLock);
}

typedef struct LogScan {
    Relation table;
    IndexScanDesc scan;
    TupleTableSlot *row;
} LogScan;

static LogScan open_scan(const Tables *tables, Stream stream, Snapshot snapshot) {
    Relation table = table_open(tables->identity.tables[log_of(stream)], NoLock);
    return (LogScan){table, tables_begin_scan(table, tables->by_key[log_of(stream)], snapshot, 2),
                     table_slot_create(table, NULL)};
}

/* Over the rows with xids from `low` up to `high`. */
static void start_scan(LogScan *log, uint64 low, uint64 high) {
    ScanKeyData keys[2];
    ScanKeyInit(&keys[0], 1, BTGreaterEqualStrategyNumber, F_INT8GE, UInt64GetDatum(low));
    ScanKeyInit(&keys[1], 1, BTLessStrategyNumber, F_INT8LT, UInt64GetDatum(high));
    index_rescan(log->scan, keys, 2, NULL, 0);
}

static bool next_row(LogScan *log) {
    if (!index_getnext_slot(log->scan, ForwardScanDirection, log->row))
        return false;
    slot_getallattrs(log->row);
    return true;
}

static uint64 number_in(const LogScan *log, int column) {
    return DatumGetUInt64(log->row->tts_values[column]);
}

static void close_scan(LogScan *log) {
    ExecDropSingleTupleTableSlot(log->row);
    tables_end_scan(log->scan);
    table_close(log->table, NoLock);
}

typedef struct LogWriter {
    DirectWrite write;
    int count;
    int64 ids[IDS_PER_ROW];
} LogWriter;

static void write_row(LogWriter *writer, uint64 horizon) {
    size_t size = (size_t)writer->count * sizeof(int64);
    bytea *ids = palloc(VARHDRSZ + size);
    Datum values[] = {UInt64GetDatum(U64FromFullTransactionId(GetTopFullTransactionId())),
                      UInt64GetDatum(horizon), PointerGetDatum(ids)};
    TupleTableSlot *row = writer->write.row;

    SET_VARSIZE(ids, VARHDRSZ + size);
    memcpy(VARDATA(ids), writer->ids, size);
    memcpy(row->tts_values, values, sizeof(values));
    memset(row->tts_isnull, false, LOG_COLUMNS);
    direct_write_append(&writer->write);
    pfree(ids);
    writer->count = 0;
}

/* Returns the highest xid whose row it deleted, or zero. */
static uint64 prune(const Tables *tables, Stream stream) {
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    uint64 xmin = frontier_xmin(frontier_of(snapshot)), highest = 0;
    LogScan log = open_scan(tables, stream, snapshot);

    start_scan(&log, 0, xmin - Min(xmin, (uint64)change_log_retention));
    for (int deleted = 0; deleted < PRUNE_BATCH && next_row(&log); deleted++) {
        highest = number_in(&log, LOG_XID);
        simple_heap_delete(log.table, &log.row->tts_tid);
    }
    close_scan(&log);
    UnregisterSnapshot(snapshot);
    return highest;
}

static void write_stream(const Tables *tables, Stream stream, const Changes *changes,
                         bool may_prune) {
    LogWriter writer;

    direct_write_open(&writer.write, tables, log_of(stream));
    writer.count = 0;
    NG_FOREACH (change, changes->items, changes->count) {
        if (stream_of(change->source) != stream)
            continue;
        if (writer.count == IDS_PER_ROW)
            write_row(&writer, 0);
        writer.ids[writer.count++] = change->source == TABLE_ALLOCATIONS ? -change->id : change->id;
    }

    bool prunes = may_prune && pg_prng_uint32(&pg_global_prng_state) % PRUNE_ONE_IN == 0 &&
                  index_lock_try(MyDatabaseId, INDEX_LOCK_PRUNING, ExclusiveLock);
    write_row(&writer, prunes ? prune(tables, stream) : 0);
    direct_write_close(&writer.write);
}

void change_log_write(const Tables *tables, const Changes *changes, bool may_prune) {
    bool written[SOURCE_COUNT] = {false};

    for (size_t i = 0; i < changes->count; i++)
        written[changes->items[i].source] = true;
    if (written[TABLE_NODES] || written[TABLE_ALLOCATIONS])
        write_stream(tables, STREAM_NODES, changes, may_prune);
    if (written[TABLE_METRICS])
        write_stream(tables, STREAM_METRICS, changes, may_prune);

    /* A reader that locked after our writes but read the log before our rows shows up here. */
    for (IndexTable source = 0; source < SOURCE_COUNT && IsolationIsSerializable(); source++) {
        if (!written[source])
            continue;
        Relation table = table_open(tables->identity.tables[source], NoLock);
        CheckForSerializableConflictIn(table, NULL, InvalidBlockNumber);
        table_close(table, NoLock);
    }
}

typedef struct Difference {
    LogScan log;
    Stream stream;
    const Frontier *a, *b;
    size_t limit;
    Changes *changes;
} Difference;

static bool differs(const Difference *difference, uint64 xid) {
    return frontier_has_finished(difference->a, xid) != frontier_has_finished(difference->b, xid);
}

static void add_ids(Difference *difference) {
    const bytea *ids = DatumGetByteaPP(difference->log.row->tts_values[LOG_IDS]);

    for (size_t at = 0; at < VARSIZE_ANY_EXHDR(ids); at += sizeof(int64)) {
        int64 id;
        memcpy(&id, VARDATA_ANY(ids) + at, sizeof(id));
        if (id < 0)
            changes_add(difference->changes, -id, TABLE_ALLOCATIONS);
        else
            changes_add(difference->changes, id,
                        difference->stream == STREAM_METRICS ? TABLE_METRICS : TABLE_NODES);
    }
}

static bool collect(Difference *difference, uint64 low, uint64 high) {
    uint64 oldest = Min(frontier_xmin(difference->a), frontier_xmin(difference->b));

    start_scan(&difference->log, low, high);
    while (next_row(&difference->log)) {
        if (!differs(difference, number_in(&difference->log, LOG_XID)))
            continue;
        add_ids(difference);
        if (number_in(&difference->log, LOG_HORIZON) >= oldest ||
            difference->changes->count > difference->limit)
            return false;
    }
    return true;
}

static bool collect_listed(Difference *difference, const Frontier *frontier, uint64 below) {
    for (uint64 i = 0; i < frontier->count && frontier->unfinished[i] < below; i++) {
        uint64 xid = frontier->unfinished[i];
        if (differs(difference, xid) && !collect(difference, xid, xid + 1))
            return false;
    }
    return true;
}

bool change_log_difference(const Tables *tables, Stream stream, const Frontier *a,
                           const Frontier *b, size_t limit, Changes *changes) {
    if (frontier_equals(a, b))
        return true;

    uint64 low = Min(a->xmax, b->xmax), high = Max(a->xmax, b->xmax);
    Difference difference = {
        open_scan(tables, stream, SnapshotAny), stream, a, b, changes->count + limit, changes};
    bool complete = collect_listed(&difference, a, low) && collect_listed(&difference, b, low) &&
                    (low == high || collect(&difference, low, high));

    close_scan(&difference.log);
    return complete;
}

void change_log_declare_read(const Tables *tables, Stream stream, Snapshot snapshot,
                             const Frontier *frontier) {
    for (IndexTable source = 0; source < SOURCE_COUNT; source++) {
        if (stream_of(source) != stream)
            continue;
        Relation table = table_open(tables->identity.tables[source], NoLock);
        PredicateLockRelation(table, snapshot);
        table_close(table, NoLock);
    }

    Relation nodes = table_open(tables->identity.tables[TABLE_NODES], NoLock);
    LogScan log = open_scan(tables, stream, SnapshotAny);
    start_scan(&log, frontier_xmin(frontier), PG_INT64_MAX);
    while (next_row(&log))
        if (!frontier_has_finished(frontier, number_in(&log, LOG_XID)))
            CheckForSerializableConflictOut(nodes, (TransactionId)number_in(&log, LOG_XID),
                                            snapshot);
    close_scan(&log);
    table_close(nodes, NoLock);
}
