/* The statements on the table allocations. */
#include "reservation/write/ledger.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/extension.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/turnarounds.h"
#include "index/view.h"

#define ALLOCATION_COLUMNS_WITH(during)                                                            \
    " reservation, node, share, " during ", exclusive, node_id, maintenance, exclusive_groups,"    \
    " part, tasks, group_key, turnaround, devices "
#define ALLOCATION_COLUMNS ALLOCATION_COLUMNS_WITH("during")

/*
 * Whether a row lies on one of the nodes $3, or none is listed. Unlike = ANY ($3), a subquery that
 * is no join is hashed, whatever the statistics say.
 */
#define ON_NODES " AND (cardinality($3) = 0 OR node_id IN (SELECT unnest($3)))"
#define CUT_TYPES                                                                                  \
    { INT8OID, TSTZRANGEOID, INT8ARRAYOID }

/* Whether a row reaches past the stretch $2 on both sides, and what is then left after it. */
#define SPANS_STRETCH " NOT (during &> $2 OR during &< $2) "
#define FAR_END ALLOCATION_COLUMNS_WITH("during - tstzrange(NULL, upper($2))")
#define FAR_ENDS                                                                                   \
    "SELECT" FAR_END "FROM nodegroup.allocations WHERE reservation = $1 AND" SPANS_STRETCH ON_NODES

#define RUNNING_END ALLOCATION_COLUMNS_WITH("tstzrange($2, upper(during))")
#define RUNNING_ENDS                                                                               \
    "SELECT" RUNNING_END                                                                           \
    "FROM nodegroup.allocations WHERE reservation = $1 AND lower(during) < $2 AND during @> $2"

static QueryResult run(SqlQuery *query, Datum *values) {
    return query_run_as_owner(query, (QueryRun){.values = values});
}

static QueryResult run_cut(SqlQuery *query, int64 reservation, const Cut *cut) {
    return run(query, (Datum[]){Int64GetDatum(reservation), window_to_datum(cut->during),
                                id_list_to_array(&cut->nodes)});
}

static Allocations allocations_in(QueryResult result) {
    Allocations allocations = {0};

    for (uint64 i = 0; i < result.count; i++) {
        Datum values[ALLOCATION_WRITTEN_COLUMNS];
        bool nulls[ALLOCATION_WRITTEN_COLUMNS];

        heap_deform_tuple(result.rows[i], result.columns, values, nulls);
        allocations_add(&allocations, allocation_from_columns(result.columns, values, nulls));
        heap_freetuple(result.rows[i]);
        CHECK_FOR_INTERRUPTS();
    }
    return allocations;
}

Allocations ledger_allocations(int64 reservation, Instant instant) {
    static SqlQuery query = {"SELECT" ALLOCATION_COLUMNS "FROM nodegroup.allocations"
                             " WHERE reservation = $1 AND during && tstzrange($2, NULL)"
                             " ORDER BY part, node_id, lower(during)",
                             {INT8OID, TIMESTAMPTZOID}};

    return allocations_in(
        run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(instant)}));
}

Allocations ledger_far_ends(int64 reservation, const Cut *cut) {
    static SqlQuery query = {FAR_ENDS, CUT_TYPES};

    return allocations_in(run_cut(&query, reservation, cut));
}

Allocations ledger_running_ends(int64 reservation, Instant instant) {
    static SqlQuery query = {RUNNING_ENDS, {INT8OID, TIMESTAMPTZOID}};

    return allocations_in(
        run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(instant)}));
}

IdList ledger_nodes_named(int64 reservation, Datum hostlist) {
    static SqlQuery query = {
        "WITH held AS ("
        "  SELECT DISTINCT node, node_id FROM nodegroup.allocations WHERE reservation = $1)"
        " SELECT node, node_id"
        " FROM nodegroup._named_hosts($2, ARRAY(SELECT node FROM held)) AS named (node)"
        " LEFT JOIN held USING (node)",
        {INT8OID, TEXTOID}};
    QueryResult named = run(&query, (Datum[]){Int64GetDatum(reservation), hostlist});
    IdList nodes = {0};

    if (!named.count)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the hostlist names no node"));
    for (uint64 i = 0; i < named.count; i++) {
        bool is_null;

        id_list_add(&nodes, DatumGetInt64(query_value(&named, i, 2, &is_null)));
        if (is_null)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("reservation %lld does not hold node \"%s\"", (long long)reservation,
                           query_text(&named, i, 1)),
                    errhint("nodegroup.allocations lists its nodes."));
    }
    id_list_sort(&nodes);
    return nodes;
}

/* Runs a command that reads the allocations as the table "placed". The snapshot may be NULL. */
static void run_on_placed(SqlQuery *query, const Allocations *allocations, Snapshot snapshot) {
    NamedRows placed = {.name = "placed",
                        .columns = CreateTemplateTupleDesc(ALLOCATION_WRITTEN_COLUMNS),
                        .rows = tuplestore_begin_heap(false, false, work_mem)};
    Relation table = table_open(extension_relation("allocations"), RowExclusiveLock);

    for (int column = 1; column <= ALLOCATIONS_COLUMNS; column++)
        TupleDescCopyEntry(placed.columns, column, RelationGetDescr(table), column);
    table_close(table, NoLock);
    TupleDescInitEntry(placed.columns, ALLOCATIONS_COLUMNS + 1, "turnaround", INTERVALOID, -1, 0);
    TupleDescInitEntry(placed.columns, ALLOCATIONS_COLUMNS + 2, "devices", JSONBOID, -1, 0);
    ALLOCATIONS_FOREACH (row, allocations) {
        Datum values[ALLOCATION_WRITTEN_COLUMNS];
        bool nulls[ALLOCATION_WRITTEN_COLUMNS];

        allocation_to_columns(row, values, nulls);
        tuplestore_putvalues(placed.rows, placed.columns, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
    query_run_as_owner(query, (QueryRun){.named = &placed, .snapshot = snapshot});
    tuplestore_end(placed.rows);
}

void ledger_insert_allocations(int64 reservation, const Allocations *allocations) {
    static SqlQuery query = {"INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ")"
                             " SELECT * FROM placed"};

    ALLOCATIONS_FOREACH (row, allocations)
        row->reservation = reservation ? reservation : row->reservation;
    run_on_placed(&query, allocations, NULL);
}

void ledger_update_devices(const Allocations *allocations) {
    static SqlQuery query = {"UPDATE nodegroup.allocations a SET devices = p.devices FROM placed p"
                             " WHERE (a.reservation, a.node_id, a.part, a.during) = "
                             "(p.reservation, p.node_id, p.part, p.during)",
                             .nested_loops = true};
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());

    run_on_placed(&query, allocations, latest);
    UnregisterSnapshot(latest);
}

/* Rows are changed in place here and below, so that columns of the site's keep their values. */
void ledger_prolong(int64 reservation, const Allocations *gains) {
    static SqlQuery query = {"UPDATE nodegroup.allocations SET during = during + $2"
                             " WHERE reservation = $1 AND upper(during) = lower($2)" ON_NODES,
                             CUT_TYPES};

    run_cut(&query, reservation, &(Cut){gains->items[0].during, allocations_nodes(gains)});
}

/* False if another transaction has locked the row, or has changed it since the snapshot. */
static bool try_lock_row(Relation table, TupleTableSlot *row, Snapshot snapshot) {
    ItemPointerData place = row->tts_tid;
    TM_FailureData failure;
    TM_Result result = table_tuple_lock(table, &place, snapshot, row, GetCurrentCommandId(true),
                                        LockTupleNoKeyExclusive, LockWaitSkip, 0, &failure);

    return result == TM_Ok || result == TM_SelfModified;
}

/* SKIP LOCKED does not say what it has skipped, so SQL would have to read the rows twice. */
bool ledger_try_lock_allocations(int64 reservation, Span stretch, ItemPointer busy_row) {
    Tables tables;
    ScanKeyData key;
    bool is_free = true, is_null;

    view_lock_tables(&tables);
    CommandCounterIncrement();

    Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
    Relation table = table_open(tables.identity.tables[TABLE_ALLOCATIONS], RowShareLock);
    IndexScanDesc scan =
        tables_begin_scan(table, extension_relation("allocations_pkey"), snapshot, 1);
    TupleTableSlot *row = table_slot_create(table, NULL);

    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, Int64GetDatum(reservation));
    index_rescan(scan, &key, 1, NULL, 0);
    while (is_free && index_getnext_slot(scan, ForwardScanDirection, row)) {
        ItemPointerData place = row->tts_tid;
        Datum during = slot_getattr(row, ALLOCATIONS_COLUMN_DURING, &is_null);
        Span shared = span_overlap(is_null ? (Span){0} : window_from_datum(during), stretch);

        is_free = shared.start >= shared.end || try_lock_row(table, row, snapshot);
        if (!is_free)
            *busy_row = place;
        CHECK_FOR_INTERRUPTS();
    }
    ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
    UnregisterSnapshot(snapshot);
    return is_free;
}

void ledger_lock_allocation(ItemPointer row) {
    static SqlQuery query = {"SELECT FROM nodegroup.allocations WHERE ctid = $1 FOR NO KEY UPDATE",
                             {TIDOID}};

    run(&query, (Datum[]){PointerGetDatum(row)});
}

void ledger_trim(int64 reservation, const Cut *cut) {
    static SqlQuery query = {
        "WITH gone AS (DELETE FROM nodegroup.allocations"
        "  WHERE reservation = $1 AND during <@ $2" ON_NODES ")"
        " UPDATE nodegroup.allocations SET during = during - $2 WHERE reservation = $1"
        " AND during && $2 AND NOT during <@ $2 AND NOT" SPANS_STRETCH ON_NODES,
        CUT_TYPES};

    run_cut(&query, reservation, cut);
}

/* In one statement, the guard can see that the far ends were held before. They are cut first. */
void ledger_split(int64 reservation, const Cut *cut) {
    static SqlQuery query = {
        "WITH cut AS (UPDATE nodegroup.allocations SET during = tstzrange(lower(during), lower($2))"
        "  WHERE reservation = $1 AND" SPANS_STRETCH ON_NODES " RETURNING 1)"
        " INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ") " FAR_ENDS
        " AND (SELECT count(*) FROM cut) > 0",
        CUT_TYPES};

    run_cut(&query, reservation, cut);
}

void ledger_close_past(int64 reservation, Instant instant, const char *owner) {
    static SqlQuery query = {
        "WITH cut AS (UPDATE nodegroup.allocations"
        "  SET during = during * tstzrange(NULL, $2), past_owner = $3"
        "  WHERE reservation = $1 AND lower(during) < $2 AND past_owner IS NULL RETURNING 1)"
        " INSERT INTO nodegroup.allocations (" ALLOCATION_COLUMNS ") " RUNNING_ENDS
        " AND past_owner IS NULL AND (SELECT count(*) FROM cut) > 0",
        {INT8OID, TIMESTAMPTZOID, TEXTOID}};

    run(&query, (Datum[]){Int64GetDatum(reservation), TimestampTzGetDatum(instant),
                          CStringGetTextDatum(owner)});
}

/* None is under way where the reservation is using the same again, as it is after a transfer. */
QueryResult ledger_end_turnaround(const IdList *nodes, Instant instant) {
    static SqlQuery query = {
        "UPDATE nodegroup.allocations a SET turnaround = $2 - upper(during)"
        " WHERE node_id = ANY ($1) AND " HELD_UNTIL_SQL " > $2 AND upper(during) <= $2"
        " AND NOT EXISTS (SELECT FROM nodegroup.allocations b"
        "  WHERE b.reservation = a.reservation AND b.node_id = a.node_id AND b.during @> $2"
        "  AND b.share OPERATOR(nodegroup.=) a.share AND b.exclusive = a.exclusive"
        "  AND b.exclusive_groups IS NOT DISTINCT FROM a.exclusive_groups)"
        " RETURNING reservation, node_id",
        {INT8ARRAYOID, TIMESTAMPTZOID}};

    return run(&query, (Datum[]){id_list_to_array(nodes), TimestampTzGetDatum(instant)});
}

void ledger_rename_node(int64 id, Datum old_name, Datum new_name) {
    static SqlQuery query = {
        "UPDATE nodegroup.allocations SET node = $3 WHERE node_id = $1 AND node = $2",
        {INT8OID, TEXTOID, TEXTOID}};

    /* An older snapshot would miss the bookings that were committed since. */
    query_run_as_owner(&query,
                       (QueryRun){.values = (Datum[]){Int64GetDatum(id), old_name, new_name},
                                  .snapshot = GetLatestSnapshot()});
}

int64 ledger_find_node(const char *name) {
    static SqlQuery query = {"SELECT id FROM nodegroup.nodes WHERE name = $1", {TEXTOID}};
    QueryResult found = run(&query, (Datum[]){CStringGetTextDatum(name)});

    return found.count ? DatumGetInt64(query_value(&found, 0, 1, NULL)) : 0;
}
