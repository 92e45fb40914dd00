#include "index/log/change_log.h"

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

#include "index/scan/direct_write.h"
#include "index/log/locks.h"

/*
 * A row's ids are raw int64, negated where the node's allocations changed, and come after the span
 * in which they did. A row holds so few that it is never toasted. A nonzero pruned_xid says that
 * its writer deleted rows up to that xid.
 */
enum {
    LOG_XID,
    LOG_PRUNED_XID,
    LOG_IDS,
    LOG_COLUMNS
};
#define IDS_PER_ROW 200

#define PRUNE_ONE_IN 64
#define PRUNE_BATCH 1024

int change_log_retention = 100000;

static IndexTable log_of(LogStream stream) {
    return stream == STREAM_METRICS ? TABLE_METRIC_LOG : TABLE_NODE_LOG;
}

void change_log_lock(const Tables *tables, LogStream stream) {
    LockRelationOid(tables->identity.tables[log_of(stream)], RowExclusiveLock);
}

typedef struct LogScan {
    Relation table;
    IndexScanDesc scan;
    TupleTableSlot *row;
} LogScan;

static LogScan open_scan(const Tables *tables, LogStream stream, Snapshot snapshot) {
    Relation table = table_open(tables->identity.tables[log_of(stream)], NoLock);
    return (LogScan){.table = table,
                     .scan = tables_begin_scan(table, tables->by_key[log_of(stream)], snapshot, 2),
                     .row = table_slot_create(table, NULL)};
}

/* Starts on the rows whose xids are at least `low` and below `high`. */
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
    Span during;
    int count;
    int64 ids[IDS_PER_ROW];
} LogWriter;

static void write_row(LogWriter *writer, uint64 pruned_xid) {
    size_t size = (size_t)writer->count * sizeof(int64);
    bytea *ids = palloc(VARHDRSZ + sizeof(Span) + size);
    Datum values[] = {UInt64GetDatum(U64FromFullTransactionId(GetTopFullTransactionId())),
                      UInt64GetDatum(pruned_xid), PointerGetDatum(ids)};
    TupleTableSlot *row = writer->write.row;

    SET_VARSIZE(ids, VARHDRSZ + sizeof(Span) + size);
    memcpy(VARDATA(ids), &writer->during, sizeof(Span));
    memcpy(VARDATA(ids) + sizeof(Span), writer->ids, size);
    memcpy(row->tts_values, values, sizeof(values));
    memset(row->tts_isnull, false, LOG_COLUMNS);
    direct_write_append(&writer->write);
    pfree(ids);
    writer->count = 0;
}

/* Returns the highest xid whose row it deleted, or zero. */
static uint64 prune(const Tables *tables, LogStream stream) {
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

static void write_stream(const Tables *tables, LogStream stream, const Changes *changes,
                         bool may_prune) {
    LogWriter writer;

    direct_write_open(&writer.write, tables->identity.tables[log_of(stream)]);
    writer.during = stream == STREAM_NODES ? changes->during : (Span){0};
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

    Assert(ActiveSnapshotSet());
    for (size_t i = 0; i < changes->count; i++)
        written[changes->items[i].source] = true;
    if (written[TABLE_NODES] || written[TABLE_ALLOCATIONS])
        write_stream(tables, STREAM_NODES, changes, may_prune);
    if (written[TABLE_METRICS])
        write_stream(tables, STREAM_METRICS, changes, may_prune);

    /*
     * A serializable reader that took its predicate lock after our writes, and scanned the log
     * before our rows were in it, has missed us. Checking again finds its lock.
     */
    for (IndexTable source = 0; source < SOURCE_COUNT && IsolationIsSerializable(); source++) {
        if (!written[source])
            continue;
        Relation table = table_open(tables->identity.tables[source], NoLock);
        CheckForSerializableConflictIn(table, NULL, InvalidBlockNumber);
        table_close(table, NoLock);
    }
}

typedef struct LogDifference {
    LogScan log;
    LogStream stream;
    const Frontier *a, *b;
    size_t limit;
    Changes *changes;
} LogDifference;

static bool differs(const LogDifference *difference, uint64 xid) {
    return frontier_has_finished(difference->a, xid) != frontier_has_finished(difference->b, xid);
}

static void add_ids(LogDifference *difference) {
    const bytea *ids = DatumGetByteaPP(difference->log.row->tts_values[LOG_IDS]);
    Span during;

    memcpy(&during, VARDATA_ANY(ids), sizeof(Span));
    difference->changes->during = span_hull(difference->changes->during, during);
    for (size_t at = sizeof(Span); at < VARSIZE_ANY_EXHDR(ids); at += sizeof(int64)) {
        int64 id;
        memcpy(&id, VARDATA_ANY(ids) + at, sizeof(id));
        if (id < 0)
            changes_add(difference->changes, -id, TABLE_ALLOCATIONS);
        else
            changes_add(difference->changes, id,
                        difference->stream == STREAM_METRICS ? TABLE_METRICS : TABLE_NODES);
    }
}

/*
 * Adds the ids that the xids in a range logged. False if rows were pruned, or there are too many.
 */
static bool collect(LogDifference *difference, uint64 low, uint64 high) {
    uint64 oldest = Min(frontier_xmin(difference->a), frontier_xmin(difference->b));

    start_scan(&difference->log, low, high);
    while (next_row(&difference->log)) {
        if (!differs(difference, number_in(&difference->log, LOG_XID)))
            continue;
        add_ids(difference);
        if (number_in(&difference->log, LOG_PRUNED_XID) >= oldest ||
            difference->changes->count > difference->limit)
            return false;
    }
    return true;
}

static bool collect_unfinished(LogDifference *difference, const Frontier *frontier, uint64 below) {
    for (uint64 i = 0; i < frontier->count && frontier->unfinished[i] < below; i++) {
        uint64 xid = frontier->unfinished[i];
        if (differs(difference, xid) && !collect(difference, xid, xid + 1))
            return false;
    }
    return true;
}

bool change_log_difference(const Tables *tables, LogStream stream, const Frontier *a,
                           const Frontier *b, size_t limit, Changes *changes) {
    if (frontier_equals(a, b))
        return true;

    uint64 low = Min(a->xmax, b->xmax), high = Max(a->xmax, b->xmax);
    LogDifference difference = {.log = open_scan(tables, stream, SnapshotAny),
                                .stream = stream,
                                .a = a,
                                .b = b,
                                .limit = changes->count + limit,
                                .changes = changes};
    bool complete = collect_unfinished(&difference, a, low) &&
                    collect_unfinished(&difference, b, low) &&
                    (low == high || collect(&difference, low, high));

    close_scan(&difference.log);
    return complete;
}

void change_log_declare_read(const Tables *tables, LogStream stream, Snapshot snapshot,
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
