#include "index/scan/rows.h"

#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/query.h"
#include "types/window_datum.h"
#include "tables/allocation.h"
#include "tables/turnarounds.h"

/* The index allocations_long has those that last longer, so this can never change. */
#define SHORT_ALLOCATION USECS_PER_DAY

typedef struct RowDelivery {
    Rows *rows;
    RowReader read;
    void *state;
} RowDelivery;

static RowDelivery reader_for(Rows *rows, RowReader read, void *state) {
    if (!rows->row_context)
        rows->row_context =
            AllocSetContextCreate(CurrentMemoryContext, "nodegroup row", ALLOCSET_DEFAULT_SIZES);
    return (RowDelivery){.rows = rows, .read = read, .state = state};
}

static void hand_over(void *state, TupleTableSlot *row) {
    const RowDelivery *reader = state;
    MemoryContext caller = MemoryContextSwitchTo(reader->rows->row_context);

    slot_getallattrs(row);
    reader->read(reader->state, row);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(reader->rows->row_context);
    CHECK_FOR_INTERRUPTS();
}

static void read_by_query(RowDelivery *reader, IndexTable source) {
    static const char *const queries[SOURCE_COUNT] = {
        [TABLE_NODES] = "SELECT * FROM ONLY nodegroup.nodes",
        [TABLE_ALLOCATIONS] =
            "SELECT * FROM ONLY nodegroup.allocations WHERE " HELD_AFTER_SQL("$1"),
        [TABLE_METRICS] = "SELECT * FROM ONLY nodegroup.metrics",
    };
    const char *text = (reader->rows->queries ? reader->rows->queries : queries)[source];
    Datum cutoff = TimestampTzGetDatum(reader->rows->cutoff);

    PushActiveSnapshot(reader->rows->snapshot);
    query_each_row((SqlQuery){.text = text, .types = {TIMESTAMPTZOID}},
                   (QueryRun){.values = &cutoff, .read_only = true}, hand_over, reader);
    PopActiveSnapshot();
}

static void ends_after(ScanKey key, AttrNumber column, Instant instant) {
    ScanKeyInit(key, column, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
                TimestampTzGetDatum(instant));
}

static void read_scan(RowDelivery *reader, IndexScanDesc scan, ScanKey keys, TupleTableSlot *row) {
    index_rescan(scan, keys, scan->numberOfKeys, NULL, 0);
    while (index_getnext_slot(scan, ForwardScanDirection, row))
        hand_over(reader, row);
}

static Span window_of(TupleTableSlot *allocation) {
    int during = ALLOCATIONS_COLUMN_DURING - 1;

    slot_getallattrs(allocation);
    return allocation->tts_isnull[during] ? ALL_TIME
                                          : window_from_datum(allocation->tts_values[during]);
}

static Instant held_until(TupleTableSlot *allocation) {
    Instant end = window_of(allocation).end;
    int64 turnaround;

    turnaround_in_row(allocation, &turnaround);
    return turnaround_add(end, turnaround);
}

static void read_if_ended(void *state, TupleTableSlot *allocation) {
    const RowDelivery *reader = state;

    if (window_of(allocation).end <= reader->rows->cutoff)
        reader->read(reader->state, allocation);
}

static void read_from_cutoff(RowDelivery reader, Relation table, TableIndex index,
                             TupleTableSlot *row) {
    const Rows *rows = reader.rows;
    IndexScanDesc scan = tables_begin_scan(table, rows->tables->indexes[index], rows->snapshot, 1);
    ScanKeyData key;

    ends_after(&key, 1, rows->cutoff);
    read_scan(&reader, scan, &key, row);
    tables_end_scan(scan);
}

void rows_read_all(Rows *rows, IndexTable source, RowReader read, void *state) {
    RowDelivery reader = reader_for(rows, read, state);

    if (rows->queried & (1U << source)) {
        read_by_query(&reader, source);
        return;
    }

    Relation table = table_open(rows->tables->identity.tables[source], NoLock);
    TupleTableSlot *row = table_slot_create(table, NULL);
    if (source == TABLE_ALLOCATIONS) {
        /* Most allocations have ended, and the indexes skip them. */
        read_from_cutoff(reader_for(rows, read_if_ended, &reader), table, INDEX_WITH_TURNAROUND,
                         row);
        read_from_cutoff(reader, table, INDEX_ALLOCATIONS_BY_END, row);
    } else {
        /* A scan that is not synchronized starts at the first page, so ids mostly ascend. */
        TableScanDesc scan = table_beginscan_strat(table, rows->snapshot, 0, NULL, true, false);
        while (table_scan_getnextslot(scan, ForwardScanDirection, row))
            hand_over(&reader, row);
        table_endscan(scan);
    }
    ExecDropSingleTupleTableSlot(row);
    table_close(table, NoLock);
}

PG_FUNCTION_INFO_V1(nodegroup_is_long);
Datum nodegroup_is_long(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    Span held = turnaround_span(window_from_datum(PG_GETARG_DATUM(0)),
                                PG_ARGISNULL(1) ? 0 : turnaround_from_datum(PG_GETARG_DATUM(1)));
    PG_RETURN_BOOL((uint64)held.end - (uint64)held.start > SHORT_ALLOCATION);
}

/*
 * Nodes that are booked together were mostly registered together, so their rows lie on one page in
 * the order of their ids. Looking there costs a tenth of a search of the index. A serializable
 * transaction does not guess, since a wrong guess would count as a read of another node.
 */
static bool find_near_last(Rows *rows, IndexTable source, int64 id) {
    const RowPlace *last = &rows->last_found[source];
    TupleTableSlot *row = rows->slots[source];
    uint64 distance = (uint64)id - (uint64)last->id;
    ItemPointerData guess = last->place;
    bool is_null;

    if (!ItemPointerIsValid(&guess) || distance > MaxHeapTuplesPerPage ||
        !TTS_IS_BUFFERTUPLE(row) || IsolationIsSerializable())
        return false;
    ItemPointerSetOffsetNumber(&guess, ItemPointerGetOffsetNumber(&guess) + distance);
    return table_index_fetch_tuple(rows->scans[source]->xs_heapfetch, &guess, rows->snapshot, row,
                                   &(bool){false}, NULL) &&
           DatumGetInt64(slot_getattr(row, 1, &is_null)) == id;
}

/* For a table whose first column is its key, and a snapshot that sees one version of a row. */
static bool find_only_row(Rows *rows, IndexTable source, int64 id, ScanKey key) {
    IndexScanDesc scan = rows->scans[source];

    if (find_near_last(rows, source, id))
        return true;
    index_rescan(scan, key, 1, NULL, 0);
    while (index_getnext_tid(scan, ForwardScanDirection)) {
        rows->last_found[source] = (RowPlace){id, scan->xs_heaptid};
        if (index_fetch_heap(scan, rows->slots[source]))
            return true;
    }
    return false;
}

bool rows_read_node(Rows *rows, IndexTable source, int64 id, RowReader read, void *state) {
    RowDelivery reader = reader_for(rows, read, state);
    ScanKeyData keys[2];

    Assert(source < SOURCE_COUNT);
    if (!rows->scans[source]) {
        Relation table = table_open(rows->tables->identity.tables[source], NoLock);
        rows->scans[source] = tables_begin_scan(table, rows->tables->by_key[source], rows->snapshot,
                                                source == TABLE_ALLOCATIONS ? 2 : 1);
        rows->slots[source] = table_slot_create(table, NULL);
    }
    ScanKeyInit(&keys[0], 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(id));
    ends_after(&keys[1], 2, rows->cutoff);

    IndexScanDesc scan = rows->scans[source];
    TupleTableSlot *row = rows->slots[source];
    bool is_bounded = source == TABLE_ALLOCATIONS && rows->horizon &&
                      rows->horizon < INSTANT_MAX - SHORT_ALLOCATION;
    bool found = false;

    if (source != TABLE_ALLOCATIONS && IsMVCCSnapshot(rows->snapshot)) {
        found = find_only_row(rows, source, id, keys);
        if (found)
            hand_over(&reader, row);
        return found;
    }
    index_rescan(scan, keys, scan->numberOfKeys, NULL, 0);
    for (; index_getnext_slot(scan, ForwardScanDirection, row); found = true) {
        /* They come by their ends. From here on, only a long one can start before the horizon. */
        if (is_bounded && held_until(row) > rows->horizon + SHORT_ALLOCATION) {
            scan =
                tables_begin_scan(scan->heapRelation, rows->tables->indexes[INDEX_LONG_ALLOCATIONS],
                                  rows->snapshot, 2);
            ends_after(&keys[1], 2, rows->horizon + SHORT_ALLOCATION);
            read_scan(&reader, scan, keys, row);
            tables_end_scan(scan);
            return true;
        }
        hand_over(&reader, row);
    }
    return found;
}

void rows_close(Rows *rows) {
    for (int source = 0; source < SOURCE_COUNT; source++) {
        if (!rows->scans[source])
            continue;
        Relation table = rows->scans[source]->heapRelation;
        ExecDropSingleTupleTableSlot(rows->slots[source]);
        tables_end_scan(rows->scans[source]);
        table_close(table, NoLock);
        rows->scans[source] = NULL;
        rows->last_found[source] = (RowPlace){0};
    }
    if (rows->row_context)
        MemoryContextDelete(rows->row_context);
    rows->row_context = NULL;
}
