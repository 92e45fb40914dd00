#include "index/scan/overruns.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "miscadmin.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "pg/known_empty.h"
#include "index/scan/tables.h"

/* Every search comes here and nearly always finds nothing, so this is a bare scan. */
static IdList find_due(Snapshot snapshot, Instant by) {
    Relation table = table_open(extension_relation("reservations"), AccessShareLock);
    IndexScanDesc scan =
        tables_begin_scan(table, extension_relation("reservations_by_overrun"), snapshot, 1);
    TupleTableSlot *row = NULL;
    IdList ids = {0};
    ScanKeyData key;
    bool is_null;

    ScanKeyInit(&key, 1, BTLessEqualStrategyNumber, F_TIMESTAMPTZ_LE, TimestampTzGetDatum(by));
    index_rescan(scan, &key, 1, NULL, 0);
    while (index_getnext_tid(scan, ForwardScanDirection)) {
        row = row ? row : table_slot_create(table, NULL);
        if (index_fetch_heap(scan, row))
            id_list_add(&ids, DatumGetInt64(slot_getattr(row, 1, &is_null)));
        CHECK_FOR_INTERRUPTS();
    }
    if (row)
        ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
    return ids;
}

/* Later calls rely on an empty scan for as long as its note lasts, so it looks that far ahead. */
static IdList find_overdue(Snapshot snapshot, Instant now) {
    static KnownEmpty none_due;

    if (known_empty_holds(&none_due, snapshot, now))
        return (IdList){0};
    if (find_due(snapshot, now + KNOWN_EMPTY_LIFETIME).count)
        return find_due(snapshot, now);
    known_empty_note(&none_due, snapshot, now);
    return (IdList){0};
}

/* Keeps the rows that end last. If plain SQL has prolonged some, the job has not overrun. */
static void add_last_rows(Allocations *overruns, const Allocations *rows, Instant now) {
    Instant end = allocations_range(rows).end;

    ALLOCATIONS_FOREACH (row, rows) {
        if (row->during.end != end || end > now)
            continue;
        row->during = (Span){end, (now / USECS_PER_MINUTE + 2) * USECS_PER_MINUTE};
        row->is_overrun = true;
        allocations_add(overruns, *row);
    }
}

Allocations overruns_read(Snapshot snapshot, Instant now) {
    Allocations overruns = {0};
    IdList ids = find_overdue(snapshot, now);

    if (!ids.count)
        return overruns;

    Relation table = table_open(extension_relation("allocations"), AccessShareLock);
    IndexScanDesc scan =
        tables_begin_scan(table, extension_relation("allocations_pkey"), snapshot, 1);
    TupleTableSlot *row = table_slot_create(table, NULL);
    NG_FOREACH (id, ids.items, ids.count) {
        Allocations rows = {0};
        ScanKeyData key;

        ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(*id));
        index_rescan(scan, &key, 1, NULL, 0);
        while (index_getnext_slot(scan, ForwardScanDirection, row)) {
            slot_getallattrs(row);
            allocations_add(&rows, allocation_in(row));
        }
        add_last_rows(&overruns, &rows, now);
        CHECK_FOR_INTERRUPTS();
    }
    ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
    return overruns;
}
