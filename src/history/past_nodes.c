/*
 * Keeps and prunes the table _past_nodes, which past_nodes.sql describes. A writer holds its node's
 * row, so nobody else adds to that node's past meanwhile. Rows are added without SQL, which would
 * cost as much as the write to the node itself.
 */
#include "tables/nodes/node_tables.h"

#include "access/relscan.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "index/log/frontier.h"
#include "index/claim_reader.h"
#include "index/scan/direct_write.h"
#include "index/view.h"
#include "history/node_past.h"

/* The columns of nodes that make up a state. _past_nodes has them from PAST_NAME on. */
static const int state_columns[] = {NODES_COLUMN_NAME, NODES_COLUMN_PROPERTIES,
                                    NODES_COLUMN_CAPACITY, NODES_COLUMN_AVAILABLE};

typedef struct PastWriter {
    DirectWrite write;
    IndexScanDesc scan;
    TupleTableSlot *last; /* The row that find_last has found. */
    Instant now;
    Datum reservations; /* Zero unless the capacity changes. */
} PastWriter;

/* SnapshotSelf takes no predicate locks, which would tie serializable writers together. */
static PastWriter begin_writing(void) {
    PastWriter writer = {.now = clock_now()};

    direct_write_open(&writer.write, extension_relation("_past_nodes"));
    writer.scan = tables_begin_scan(writer.write.table, extension_relation("_past_nodes_pkey"),
                                    SnapshotSelf, 1);
    writer.last = table_slot_create(writer.write.table, NULL);
    return writer;
}

static void end_writing(PastWriter *writer) {
    ExecDropSingleTupleTableSlot(writer->last);
    tables_end_scan(writer->scan);
    direct_write_close(&writer->write);
}

/* The end of the node's last row, or INSTANT_MIN if it has none. */
static Instant find_last(PastWriter *writer, Datum id) {
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_INT8EQ, id);
    index_rescan(writer->scan, &key, 1, NULL, 0);
    if (!index_getnext_slot(writer->scan, BackwardScanDirection, writer->last))
        return INSTANT_MIN;
    slot_getallattrs(writer->last);
    return DatumGetTimestampTz(writer->last->tts_values[PAST_UNTIL]);
}

/* One reader serves all rows of a statement, so that it looks up each held group only once. */
typedef struct StatementReader {
    MemoryContext context;
    const Frontier *frontier; /* That of the snapshot under which the claims were opened. */
    CommandId command;
    ClaimReader claims;
} StatementReader;

static bool sees_the_same(const StatementReader *reader, Snapshot snapshot) {
    return reader->frontier && reader->command == snapshot->curcid &&
           frontier_equals(reader->frontier, frontier_of(snapshot));
}

/* It starts afresh whenever a transaction has ended, since that one may have booked a group. */
static ClaimReader *statement_reader(FmgrInfo *trigger, Snapshot snapshot, Instant now) {
    StatementReader *reader = trigger->fn_extra;

    if (!reader) {
        reader = trigger->fn_extra = MemoryContextAllocZero(trigger->fn_mcxt, sizeof(*reader));
        reader->context =
            AllocSetContextCreate(trigger->fn_mcxt, "nodegroup holders", ALLOCSET_DEFAULT_SIZES);
    }
    if (!sees_the_same(reader, snapshot)) {
        MemoryContext caller = MemoryContextSwitchTo(reader->context);

        reader->frontier = NULL;
        MemoryContextReset(reader->context);
        claim_reader_open(&reader->claims, snapshot, (Span){now, INSTANT_MAX});
        reader->frontier = frontier_of(snapshot);
        reader->command = snapshot->curcid;
        MemoryContextSwitchTo(caller);
    }
    reader->claims.rows.snapshot = snapshot;
    return &reader->claims;
}

/*
 * The reservations that have the node to themselves now or later, alone or through its group. Its
 * row is locked, so all its bookers have committed.
 */
static Datum sole_users_of(FmgrInfo *trigger, const TupleTableSlot *row, Instant now) {
    Snapshot latest = RegisterSnapshot(GetLatestSnapshot());
    ClaimReader *reader = statement_reader(trigger, latest, now);
    ClaimedNode node =
        claim_reader_node(reader, DatumGetInt64(row->tts_values[NODES_COLUMN_ID - 1]));
    IdList ids = {0};

    claim_reader_close(reader);
    UnregisterSnapshot(latest);
    NG_FOREACH (claim, node.holder.claims.items, node.holder.claims.count)
        if (claim->kind == CLAIM_EXCLUSIVE || claim->kind == CLAIM_GROUP)
            id_list_add(&ids, claim->reservation);
    id_list_sort(&ids);
    return id_list_to_array(&ids);
}

/* Adds a row that ends now. Without a node's row, it is a mark. */
static void append(PastWriter *writer, Datum id, Instant since, const TupleTableSlot *node) {
    Datum *values = writer->write.row->tts_values;
    bool *nulls = writer->write.row->tts_isnull;

    memset(nulls, true, (size_t)writer->write.row->tts_tupleDescriptor->natts);
    values[PAST_NODE_ID] = id;
    values[PAST_UNTIL] = TimestampTzGetDatum(writer->now);
    values[PAST_SINCE] = TimestampTzGetDatum(since);
    values[PAST_IS_REMOVED] = BoolGetDatum(false);
    nulls[PAST_NODE_ID] = nulls[PAST_UNTIL] = nulls[PAST_IS_REMOVED] = false;
    nulls[PAST_SINCE] = since == INSTANT_MIN;
    values[PAST_RESERVATIONS] = writer->reservations;
    nulls[PAST_RESERVATIONS] = !writer->reservations;
    for (size_t i = 0; node && i < lengthof(state_columns); i++) {
        values[PAST_NAME + i] = node->tts_values[state_columns[i] - 1];
        nulls[PAST_NAME + i] = node->tts_isnull[state_columns[i] - 1];
    }
    direct_write_append(&writer->write);
}

/*
 * A state that began within this statement has lasted no time, and leaves no row. Nor does one from
 * a statement that started later but came first, so a node's states never overlap.
 */
static void end_state(PastWriter *writer, TupleTableSlot *node) {
    Datum id = node->tts_values[NODES_COLUMN_ID - 1];
    Instant since = find_last(writer, id);

    if (since < writer->now)
        append(writer, id, since, node);
}

/* What the scan and the write allocate must outlast the row's memory context. */
static void end_state_of_read_row(void *state, TupleTableSlot *node) {
    PastWriter *writer = state;

    MemoryContextSwitchTo(writer->write.state->es_query_cxt);
    end_state(writer, node);
}

static void mark_registration(PastWriter *writer, TupleTableSlot *node) {
    Datum id = node->tts_values[NODES_COLUMN_ID - 1];
    Instant since = find_last(writer, id);

    /* A site's trigger has already updated the new node, which then seemed to have a past. */
    if (since == writer->now && !DatumGetBool(writer->last->tts_values[PAST_IS_REMOVED])) {
        CommandCounterIncrement();
        simple_table_tuple_delete(writer->write.table, &writer->last->tts_tid, SnapshotSelf);
        since = INSTANT_MIN;
    }
    if (since < writer->now)
        append(writer, id, since, NULL);
}

static bool differs_in(int column, const TupleTableSlot *before, const TupleTableSlot *after) {
    return !row_has_value(after, column, before->tts_values[column - 1],
                          before->tts_isnull[column - 1]);
}

static bool changes_state(TupleTableSlot *before, TupleTableSlot *after) {
    slot_getallattrs(before);
    slot_getallattrs(after);
    NG_FOREACH (column, state_columns, lengthof(state_columns))
        if (differs_in(*column, before, after))
            return true;
    return false;
}

/* The nodes' marks go, since they only say when a present state began. */
static void note_removal(TriggerData *trigger) {
#define NOTE_REMOVAL(nodes)                                                                        \
    "WITH marks AS (DELETE FROM nodegroup._past_nodes WHERE name IS NULL" nodes ")"                \
    " UPDATE nodegroup._past_nodes SET is_removed = true"                                          \
    " WHERE name IS NOT NULL AND NOT is_removed" nodes
    SqlQuery query = {.text = trigger->tg_oldtable
                                  ? NOTE_REMOVAL(" AND node_id IN (SELECT id FROM removed)")
                                  : NOTE_REMOVAL("")};
    RunAs before = run_as_owner();

    CommandCounterIncrement();
    query_run_once(query, (QueryRun){.snapshot = GetLatestSnapshot(), .transition = trigger});
    run_as_end(before);
}

static void keep_statement(TriggerData *trigger, const Tables *tables) {
    bool inserts = TRIGGER_FIRED_BY_INSERT(trigger->tg_event);
    Tuplestorestate *written = inserts ? trigger->tg_newtable : trigger->tg_oldtable;

    if (written && !tuplestore_tuple_count(written))
        return;

    PastWriter writer = begin_writing();
    if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event)) {
        Rows all = {tables, RegisterSnapshot(GetLatestSnapshot())};

        rows_read_all(&all, TABLE_NODES, end_state_of_read_row, &writer);
        rows_close(&all);
        UnregisterSnapshot(all.snapshot);
    } else {
        for (TransitionRows rows = trigger_call_rows(trigger, written);
             trigger_call_next_row(&rows);)
            (inserts ? mark_registration : end_state)(&writer, rows.row);
    }
    end_writing(&writer);
    if (!inserts)
        note_removal(trigger);
}

PG_FUNCTION_INFO_V1(past_nodes_keep);
Datum past_nodes_keep(PG_FUNCTION_ARGS) {
    Tables tables;

    view_lock_tables(&tables);
    TriggerData *trigger = trigger_call_on(fcinfo, tables.identity.tables[TABLE_NODES]);

    if (restore_or_replication_is_loading())
        return PointerGetDatum(trigger->tg_newtuple);
    if (TRIGGER_FIRED_FOR_STATEMENT(trigger->tg_event)) {
        keep_statement(trigger, &tables);
    } else if (changes_state(trigger->tg_trigslot, trigger->tg_newslot)) {
        PastWriter writer = begin_writing();

        if (differs_in(NODES_COLUMN_CAPACITY, trigger->tg_trigslot, trigger->tg_newslot))
            writer.reservations = sole_users_of(fcinfo->flinfo, trigger->tg_trigslot, writer.now);
        end_state(&writer, trigger->tg_trigslot);
        end_writing(&writer);
    }
    return PointerGetDatum(trigger->tg_newtuple);
}

/*
 * A pruned state becomes a mark, which is a row without a name. Only a node's last row is needed as
 * a mark, so this one and the one before it are then deleted unless they are the last.
 */
PG_FUNCTION_INFO_V1(past_nodes_prune);
Datum past_nodes_prune(PG_FUNCTION_ARGS) {
    static SqlQuery blank = {
        "UPDATE nodegroup._past_nodes"
        " SET name = NULL, properties = NULL, capacity = NULL, available = NULL"
        " WHERE node_id = $1 AND until = upper($2) AND name IS NOT NULL",
        {INT8OID, TSTZRANGEOID}};
    static SqlQuery drop_marks = {
        "DELETE FROM nodegroup._past_nodes"
        " WHERE node_id = $1 AND until IN (lower($2), upper($2)) AND name IS NULL AND (is_removed"
        "  OR until < (SELECT max(until) FROM nodegroup._past_nodes WHERE node_id = $1))",
        {INT8OID, TSTZRANGEOID}};
    TriggerData *trigger = trigger_call_on(fcinfo, extension_relation("node_history"));
    TupleDesc columns = RelationGetDescr(trigger->tg_relation);
    bool is_null;
    Datum values[] = {
        slot_getattr(trigger->tg_trigslot, column_named(columns, "node_id"), &is_null),
        slot_getattr(trigger->tg_trigslot, column_named(columns, "during"), &is_null)};

    RunAs before = run_as_owner();
    bool is_pruned = query_run(&blank, (QueryRun){.values = values}).count;
    if (is_pruned)
        query_run(&drop_marks, (QueryRun){.values = values});
    run_as_end(before);
    return PointerGetDatum(is_pruned ? trigger->tg_trigtuple : NULL);
}

PG_FUNCTION_INFO_V1(past_nodes_are_hidden);
Datum past_nodes_are_hidden(PG_FUNCTION_ARGS) {
    Tables tables;

    view_lock_tables(&tables);
    PG_RETURN_BOOL(tables_check_access(&tables, TABLE_NODES));
}
