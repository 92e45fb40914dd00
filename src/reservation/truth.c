#include "reservation/truth.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "index/view.h"
#include "tables/node_tables.h"
#include "pg/run_as.h"
#include "types/resources_datum.h"
#include "types/window_datum.h"

void truth_open(Truth *truth, Span range) {
    *truth = (Truth){.context = CurrentMemoryContext, .range = range};
    view_lock_tables(&truth->tables);
    CommandCounterIncrement();
    truth->rows = (Rows){&truth->tables, RegisterSnapshot(GetLatestSnapshot()), range.start};
}

void truth_close(Truth *truth) {
    rows_close(&truth->rows);
    UnregisterSnapshot(truth->rows.snapshot);
}

typedef struct Reading {
    Truth *truth;
    TrueNode node;
    Allocations *found;
} Reading;

static void read_node(void *state, TupleTableSlot *row) {
    Reading *reading = state;
    const Datum *values = row->tts_values;

    if (row->tts_isnull[NODES_COLUMN_NAME - 1] || row->tts_isnull[NODES_COLUMN_CAPACITY - 1])
        return;
    MemoryContextSwitchTo(reading->truth->context);
    reading->node.name = TextDatumGetCString(values[NODES_COLUMN_NAME - 1]);
    reading->node.properties = row->tts_isnull[NODES_COLUMN_PROPERTIES - 1]
                                   ? NULL
                                   : DatumGetJsonbPCopy(values[NODES_COLUMN_PROPERTIES - 1]);
    reading->node.capacity = resources_from_datum(
        PointerGetDatum(PG_DETOAST_DATUM_COPY(values[NODES_COLUMN_CAPACITY - 1])));
    reading->node.available = DatumGetBool(values[NODES_COLUMN_AVAILABLE - 1]);
}

TrueNode truth_node(Truth *truth, int64 id) {
    Reading reading = {truth, {id}};
    rows_read_node(&truth->rows, TABLE_NODES, id, read_node, &reading);
    return reading.node;
}

static void read_allocation(Reading *reading, Relation table, TupleTableSlot *row) {
    Truth *truth = reading->truth;
    int during = ALLOCATIONS_COLUMN_DURING - 1;

    if (row->tts_isnull[during] ||
        window_from_datum(row->tts_values[during]).start >= truth->range.end)
        return;
    if (truth->unseen_by && table_tuple_satisfies_snapshot(table, row, truth->unseen_by))
        return;
    MemoryContextSwitchTo(truth->context);
    allocations_add(reading->found, allocation_from_columns(row->tts_values, row->tts_isnull));
}

static void read_node_allocation(void *state, TupleTableSlot *row) {
    Reading *reading = state;
    read_allocation(reading, reading->truth->rows.scans[TABLE_ALLOCATIONS]->heapRelation, row);
}

void truth_allocations(Truth *truth, int64 node_id, Allocations *found) {
    Reading reading = {truth, .found = found};
    rows_read_node(&truth->rows, TABLE_ALLOCATIONS, node_id, read_node_allocation, &reading);
}

void truth_group_holders(Truth *truth, Allocations *found) {
    Relation table = table_open(truth->tables.identity.tables[TABLE_ALLOCATIONS], NoLock);
    IndexScanDesc scan = tables_begin_scan(table, extension_relation("allocations_holding_groups"),
                                           truth->rows.snapshot, 1);
    TupleTableSlot *row = table_slot_create(table, NULL);
    Reading reading = {truth, .found = found};
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
                TimestampTzGetDatum(truth->range.start));
    index_rescan(scan, &key, 1, NULL, 0);
    while (index_getnext_slot(scan, ForwardScanDirection, row)) {
        slot_getallattrs(row);
        read_allocation(&reading, table, row);
        CHECK_FOR_INTERRUPTS();
    }
    ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
}
