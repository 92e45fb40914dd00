/* report_load. The usual report is written without planning a statement. Any other uses SQL. */
#include "index/direct_write.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "index/own_changes.h"
#include "index/view.h"
#include "tables/node_functions.h"
#include "tables/node_tables.h"
#include "tables/node_values.h"
#include "pg/run_as.h"

static bool may_write_directly(const Tables *tables) {
    const AclMode update = ACL_SELECT | ACL_UPDATE;
    Oid nodes = tables->identity.tables[TABLE_NODES];

    return pg_class_aclcheck(nodes, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
           check_enable_rls(nodes, InvalidOid, true) != RLS_ENABLED &&
           pg_class_aclmask(tables->identity.tables[TABLE_METRICS], GetUserId(), update,
                            ACLMASK_ALL) == update;
}

static bool find_row(Relation table, Oid btree, RegProcedure equals, Datum value,
                     TupleTableSlot *row) {
    IndexScanDesc scan = tables_begin_scan(table, btree, GetActiveSnapshot(), 1);
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTEqualStrategyNumber, equals, value);
    index_rescan(scan, &key, 1, NULL, 0);
    bool found = index_getnext_slot(scan, ForwardScanDirection, row);
    tables_end_scan(scan);
    return found;
}

/* Returns the node's id, or zero if no node has that name. */
static int64 find_node(const Tables *tables, Datum name) {
    Relation nodes = table_open(tables->identity.tables[TABLE_NODES], NoLock);
    TupleTableSlot *row = table_slot_create(nodes, NULL);
    bool null;
    int64 id = find_row(nodes, extension_relation("nodes_name_key"), F_TEXTEQ, name, row)
                   ? DatumGetInt64(slot_getattr(row, NODES_COLUMN_ID, &null))
                   : 0;

    ExecDropSingleTupleTableSlot(row);
    table_close(nodes, NoLock);
    return id;
}

/* Returns false to leave the report to SQL: if it is the node's first, is invalid, or lost a race.
 */
static bool merge(DirectWrite *write, Oid btree, int64 id, Jsonb *report, TupleTableSlot *row) {
    NgError error = {0};
    bool null;

    if (!id || !find_row(write->table, btree, F_INT8EQ, Int64GetDatum(id), row))
        return false;

    Datum stored = slot_getattr(row, METRICS_COLUMN_METRICS, &null);
    if (null)
        return false;
    Jsonb *merged =
        DatumGetJsonbP(DirectFunctionCall2(jsonb_concat, stored, JsonbPGetDatum(report)));
    if (!node_normalize_document(&merged, DOCUMENT_METRICS, DatumGetJsonbP(stored), &error))
        return false;

    Datum values[] = {Int64GetDatum(id), TimestampTzGetDatum(clock_now()), JsonbPGetDatum(merged)};
    memcpy(write->row->tts_values, values, sizeof(values));
    memset(write->row->tts_isnull, false, lengthof(values));
    if (!direct_write_update(write, &row->tts_tid))
        return false;
    own_changes_add(id, TABLE_METRICS);
    return true;
}

static bool merge_directly(Datum name, Jsonb *report) {
    DirectWrite write;
    Tables tables;

    view_lock_tables(&tables);
    if (!may_write_directly(&tables) ||
        !direct_write_begin(&write, &tables, TABLE_METRICS, METRICS_COLUMN_METRICS))
        return false;

    TupleTableSlot *row = table_slot_create(write.table, NULL);
    CommandCounterIncrement();
    PushActiveSnapshot(GetTransactionSnapshot());
    bool merged =
        merge(&write, tables.by_key[TABLE_METRICS], find_node(&tables, name), report, row);
    PopActiveSnapshot();
    ExecDropSingleTupleTableSlot(row);
    direct_write_end(&write);
    return merged;
}

PG_FUNCTION_INFO_V1(nodegroup_report_load);
Datum nodegroup_report_load(PG_FUNCTION_ARGS) {
    node_report_load(fcinfo, merge_directly);
    PG_RETURN_VOID();
}
