#include "workflow/latest.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/run_as.h"

LatestRows latest_open(const char *table, const char *index, AttrNumber first, AttrNumber second) {
    LatestRows rows = {.table = table_open(extension_relation(table), RowShareLock),
                       .index = extension_relation(index),
                       .key_columns = {first, second}};
    CommandCounterIncrement();
    rows.snapshot = RegisterSnapshot(GetLatestSnapshot());
    return rows;
}

void latest_search(LatestRows *rows, const char *first, const char *second) {
    const char *values[] = {first, second};
    int count = rows->key_columns[1] ? 2 : 1;
    ScanKeyData keys[2];

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < count; i++)
        ScanKeyInit(&keys[i], rows->key_columns[i], BTEqualStrategyNumber, F_TEXTEQ,
                    CStringGetTextDatum(values[i]));
    if (rows->scan)
        systable_endscan(rows->scan);
    rows->scan = systable_beginscan(rows->table, rows->index, true, rows->snapshot, count, keys);
}

bool latest_next(LatestRows *rows) {
    rows->row = rows->scan ? systable_getnext(rows->scan) : NULL;
    return rows->row != NULL;
}

void latest_close(LatestRows *rows) {
    if (rows->scan)
        systable_endscan(rows->scan);
    UnregisterSnapshot(rows->snapshot);
    table_close(rows->table, NoLock);
}

char *latest_text(const LatestRows *rows, AttrNumber column) {
    bool is_null;
    Datum value = heap_getattr(rows->row, column, RelationGetDescr(rows->table), &is_null);
    return is_null ? NULL : TextDatumGetCString(value);
}

bool latest_lock_dag(const char *dag, LockTupleMode mode) {
    for (;;) {
        LatestRows dags = latest_open("dags", "dags_pkey", DAGS_NAME, 0);
        TM_Result result = TM_Ok;

        latest_search(&dags, dag, NULL);
        bool found = latest_next(&dags);
        if (found) {
            TupleTableSlot *slot = table_slot_create(dags.table, NULL);
            TM_FailureData failure;
            result = table_tuple_lock(dags.table, &dags.row->t_self, dags.snapshot, slot,
                                      GetCurrentCommandId(true), mode, LockWaitBlock,
                                      TUPLE_LOCK_FLAG_LOCK_UPDATE_IN_PROGRESS, &failure);
            ExecDropSingleTupleTableSlot(slot);
        }
        latest_close(&dags);
        if (result != TM_Updated && result != TM_Deleted)
            return found;
    }
}

TriggerData *latest_trigger(FunctionCallInfo fcinfo, const char *table) {
    TriggerData *trigger = trigger_call_on(fcinfo, extension_relation(table));

    if (!TRIGGER_FIRED_AFTER(trigger->tg_event))
        trigger_call_refuse();
    return trigger;
}

void latest_raise_no_dag(int sqlstate, const char *dag) {
    ereport(ERROR, errcode(sqlstate), errmsg("DAG \"%s\" does not exist", dag),
            errhint("Create it with add_dag or import_dag."));
}

void latest_raise_no_job(int sqlstate, const char *dag, const char *job) {
    ereport(ERROR, errcode(sqlstate), errmsg("DAG \"%s\" has no job \"%s\"", dag, job));
}
