/* Load reports. The usual one is written without planning a statement. Any other uses SQL. */
#include "index/scan/direct_write.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/chars.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "index/log/own_changes.h"
#include "index/view.h"
#include "tables/nodes/node_functions.h"
#include "tables/nodes/node_tables.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"
#include "pg/query.h"
#include "pg/result_row.h"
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

/*
 * Returns false to leave the report to SQL: if it is the node's first, is invalid, or lost a race.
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
    Datum name = node_name_argument(fcinfo);
    NgError error = {0};

    vocabulary_refresh();
    if (!node_report_load(name, PG_ARGISNULL(1) ? node_empty_document() : PG_GETARG_JSONB_P(1),
                          merge_directly, &error))
        ng_raise(&error);
    PG_RETURN_VOID();
}

/* JSON has no such numbers, so they come as strings. They become the null that deletes a metric. */
static Jsonb *without_non_finite(Jsonb *report) {
    JsonbIterator *iterator = JsonbIteratorInit(&report->root);
    JsonbParseState *state = NULL;
    JsonbValue value, *result = NULL;

    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&iterator, &value, true));) {
        if (token == WJB_VALUE && value.type == jbvString &&
            chars_is((Chars){value.val.string.val, (size_t)value.val.string.len},
                     "nan|-nan|inf|+inf|-inf|infinity|+infinity|-infinity"))
            value.type = jbvNull;
        result =
            pushJsonbValue(&state, token, token == WJB_KEY || token == WJB_VALUE ? &value : NULL);
    }
    return JsonbValueToJsonb(result);
}

/* The table's trigger would raise for a node that gets too many metrics in all. */
static bool check_merged(Jsonb *stored, Jsonb *report, NgError *error) {
    if (JB_ROOT_COUNT(stored) + JB_ROOT_COUNT(report) <= DOCUMENT_MAX_TERMS)
        return true;

    Jsonb *merged = DatumGetJsonbP(
        DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(stored), JsonbPGetDatum(report)));
    return node_normalize_document(&merged, DOCUMENT_METRICS, stored, error);
}

/* Nodes are written in the order of their ids, as an import writes them, so that none deadlock. */
static const char list_reports[] =
    "SELECT r.key, r.value, coalesce(m.metrics, '{}') FROM pg_catalog.jsonb_each($1) r"
    " LEFT JOIN nodegroup.nodes n ON n.name OPERATOR(pg_catalog.=) r.key"
    " LEFT JOIN nodegroup.metrics m ON m.node_id OPERATOR(pg_catalog.=) n.id ORDER BY n.id";

static bool report_row(const QueryResult *reports, uint64 row, NgError *error) {
    Jsonb *report = DatumGetJsonbP(query_value(reports, row, 2, NULL));

    if (JB_ROOT_IS_OBJECT(report)) {
        report = without_non_finite(report);
        if (!check_merged(DatumGetJsonbP(query_value(reports, row, 3, NULL)), report, error))
            return false;
    }
    return node_report_load(query_value(reports, row, 1, NULL), report, merge_directly, error);
}

PG_FUNCTION_INFO_V1(nodegroup_report_loads);
Datum nodegroup_report_loads(PG_FUNCTION_ARGS) {
    Datum document = JsonbPGetDatum(PG_GETARG_JSONB_P(0));

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    if (!JB_ROOT_IS_OBJECT(DatumGetJsonbP(document)))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("load reports must be a JSON object"),
                errhint("Map each node's name to its metrics: {\"n1\": {\"load_avg\": 0.5}}."));
    vocabulary_refresh();

    QueryResult reports = query_run_once((SqlQuery){.text = list_reports, .types = {JSONBOID}},
                                         (QueryRun){.values = &document});
    MemoryContext row_memory =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup report", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(row_memory);

    for (uint64 row = 0; row < reports.count; row++) {
        NgError error = {0};

        CHECK_FOR_INTERRUPTS();
        if (!report_row(&reports, row, &error)) {
            Datum values[] = {query_value(&reports, row, 1, NULL),
                              CStringGetTextDatum(error.message)};
            result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, (bool[]){false, false},
                           lengthof(values));
        }
        MemoryContextReset(row_memory);
    }
    MemoryContextSwitchTo(caller);
    return (Datum)0;
}
