#include "reservation/closed_groups.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/json_value.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/subtransaction.h"
#include "pg/trigger_call.h"
#include "types/window_datum.h"
#include "tables/cycle_lock.h"
#include "tables/held_groups.h"
#include "tables/nodes/node_tables.h"
#include "index/scan/rows.h"
#include "index/view.h"
#include "events/record.h"

static Oid maintenance_table(void) {
    return extension_relation("_group_maintenance");
}

/* The lock on all groups. One on the table itself would hold up the deletion of any booking. */
static bool lock_groups(LOCKMODE mode, bool waits) {
    LOCKTAG tag;

    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, maintenance_table(), 0);
    return LockAcquire(&tag, mode, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
}

List *closed_groups_read(Snapshot snapshot) {
    Relation table = table_open(maintenance_table(), AccessShareLock);
    IndexScanDesc scan =
        tables_begin_scan(table, extension_relation("_group_maintenance_by_end"), snapshot, 1);
    TupleTableSlot *row = table_slot_create(table, NULL);
    List *found = NIL;
    ScanKeyData key;

    ScanKeyInit(&key, 1, BTGreaterStrategyNumber, F_TIMESTAMPTZ_GT,
                TimestampTzGetDatum(clock_now()));
    index_rescan(scan, &key, 1, NULL, 0);
    while (index_getnext_slot(scan, ForwardScanDirection, row)) {
        ClosedGroup *group = palloc(sizeof(ClosedGroup));

        slot_getallattrs(row);
        *group =
            (ClosedGroup){DatumGetInt64(row->tts_values[0]), DatumGetJsonbPCopy(row->tts_values[1]),
                          PointerGetDatum(PG_DETOAST_DATUM_COPY(row->tts_values[2]))};
        found = lappend(found, group);
    }
    ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
    return found;
}

static bool has_value(Jsonb *properties, const char *property, const PropertyValue *wanted) {
    List *values = node_groups_of(properties, property);
    ListCell *cell;

    foreach (cell, values) {
        const PropertyValue *value = lfirst(cell);

        if (value->kind == wanted->kind && value->length == wanted->length &&
            memcmp(value->text, wanted->text, (size_t)value->length) == 0)
            return true;
    }
    return false;
}

static bool is_in_group(const ClosedGroup *group, TupleTableSlot *node) {
    bool is_null;
    Datum stored = slot_getattr(node, NODES_COLUMN_PROPERTIES, &is_null);
    JsonMembers members = json_members(&group->key->root);
    JsonbValue name = {0}, json;
    PropertyValue value;

    while (!is_null && json_members_next(&members, &name, &json))
        if (!json_property_value(&json, &value) ||
            !has_value(DatumGetJsonbP(stored),
                       pnstrdup(name.val.string.val, (Size)name.val.string.len), &value))
            return false;
    return !is_null;
}

static int64 id_of(TupleTableSlot *node) {
    bool is_null;

    return DatumGetInt64(slot_getattr(node, NODES_COLUMN_ID, &is_null));
}

typedef struct Members {
    const ClosedGroup *group;
    MemoryContext context;
    IdList ids;
} Members;

static void note_member(void *state, TupleTableSlot *node) {
    Members *members = state;

    if (!is_in_group(members->group, node))
        return;
    MemoryContext caller = MemoryContextSwitchTo(members->context);
    id_list_add(&members->ids, id_of(node));
    MemoryContextSwitchTo(caller);
}

/* The nodes that are in the group by the latest commits, among those listed or else among all. */
static IdList members_of(const ClosedGroup *group, const IdList *among) {
    Members members = {.group = group, .context = CurrentMemoryContext};
    Tables tables;

    view_lock_tables(&tables);
    CommandCounterIncrement();

    Rows rows = {&tables, RegisterSnapshot(GetLatestSnapshot())};
    if (!among)
        rows_read_all(&rows, TABLE_NODES, note_member, &members);
    for (size_t i = 0; among && i < among->count; i++)
        rows_read_node(&rows, TABLE_NODES, among->items[i], note_member, &members);
    rows_close(&rows);
    UnregisterSnapshot(rows.snapshot);
    return members.ids;
}

/* An older snapshot would miss nodes and allocations that were committed before the lock came. */
static QueryResult run_on_latest(SqlQuery *query, Datum *values) {
    CommandCounterIncrement();
    return query_run_as_owner(query, (QueryRun){.values = values, .snapshot = GetLatestSnapshot()});
}

/*
 * An allocation that keeps its start is changed in place. Rows are found by node and then by ctid,
 * so that no plan reads the whole group's for one node. The first step waits for whoever is
 * deleting the reservation.
 */
void closed_group_follow(const ClosedGroup *group, const IdList *nodes) {
    static SqlQuery hold = {"SELECT FROM nodegroup.reservations WHERE id = $1 FOR KEY SHARE",
                            {INT8OID}};
    /* clang-format off */
    static SqlQuery write = {
        "WITH held AS ("
        "    SELECT a.* FROM unnest($2) id, LATERAL ("
        "        SELECT ctid AS place, node_id, during FROM nodegroup.allocations"
        "        WHERE reservation = $1 AND node_id = id OFFSET 0) a"
        "), wanted AS ("
        "    SELECT node_id, unnest(range_agg(during)) AS during FROM ("
        "        SELECT node_id, during - $3 FROM held"
        "        UNION ALL SELECT id, during * $3 FROM unnest($5) id, unnest($4) during"
        "    ) parts (node_id, during) GROUP BY node_id"
        "), changes AS ("
        "    SELECT place, w.node_id AS id, w.during AS becomes"
        "    FROM held h FULL JOIN wanted w"
        "        ON h.node_id = w.node_id AND lower(h.during) = lower(w.during)"
        "    WHERE h.during IS DISTINCT FROM w.during"
        "), deleted AS ("
        "    DELETE FROM nodegroup.allocations USING changes WHERE ctid = place AND becomes IS NULL"
        "), updated AS ("
        "    UPDATE nodegroup.allocations SET during = becomes FROM changes"
        "    WHERE ctid = place AND becomes IS NOT NULL"
        ") "
        "INSERT INTO nodegroup.allocations"
        "    (reservation, node, node_id, during, exclusive, maintenance, group_key) "
        "SELECT $1, n.name, id, becomes, true, true, $6 "
        "FROM changes JOIN nodegroup.nodes n USING (id) WHERE place IS NULL",
        {INT8OID, INT8ARRAYOID, TSTZRANGEOID, TSTZMULTIRANGEOID, INT8ARRAYOID, JSONBOID},
        .nested_loops = true};
    /* clang-format on */
    if (!nodes->count)
        return;

    IdList members = members_of(group, nodes);
    Datum values[] = {Int64GetDatum(group->reservation),
                      id_list_to_array(nodes),
                      window_to_datum((Span){clock_now(), INSTANT_MAX}),
                      group->during,
                      id_list_to_array(&members),
                      JsonbPGetDatum(group->key)};

    EventScope scope = events_begin();
    if (run_on_latest(&hold, values).count)
        run_on_latest(&write, values);
    events_end(scope, "maintenance", group->reservation);
}

void closed_group_follow_all(const ClosedGroup *group, IdList nodes) {
    static SqlQuery held = {"SELECT node_id FROM nodegroup.allocations WHERE reservation = $1",
                            {INT8OID}};
    QueryResult found = run_on_latest(&held, (Datum[]){Int64GetDatum(group->reservation)});

    for (uint64 row = 0; row < found.count; row++)
        id_list_add(&nodes, DatumGetInt64(query_value(&found, row, 1, NULL)));
    id_list_sort(&nodes);
    closed_group_follow(group, &nodes);
}

/* False if some were skipped, or have been deleted. */
static bool lock_members(Members *members, bool waits) {
#define LOCK_NODES "SELECT FROM nodegroup.nodes WHERE id = ANY ($1) ORDER BY id FOR NO KEY UPDATE"
    static SqlQuery waiting = {LOCK_NODES, {INT8ARRAYOID}};
    static SqlQuery skipping = {LOCK_NODES " SKIP LOCKED", {INT8ARRAYOID}};

    members->ids = members_of(members->group, NULL);
    QueryResult locked =
        run_on_latest(waits ? &waiting : &skipping, (Datum[]){id_list_to_array(&members->ids)});
    return locked.count == members->ids.count;
}

static bool lock_groups_first(void *members) {
    lock_groups(ExclusiveLock, true);
    return lock_members(members, false);
}

static bool lock_members_first(void *members) {
    cycle_lock(ShareLock);
    lock_members(members, true);
    return lock_groups(ExclusiveLock, false) && lock_members(members, false);
}

/*
 * A node's writer may hold either the lock on groups or a node while it waits for the other. So
 * this waits for each in turn, and lets go unless the other is free.
 */
IdList closed_group_lock(const ClosedGroup *group) {
    Members members = {.group = group};

    while (!subtransaction_try(lock_groups_first, &members) &&
           !subtransaction_try(lock_members_first, &members))
        CHECK_FOR_INTERRUPTS();
    return members.ids;
}

void closed_group_insert(const ClosedGroup *group) {
    static SqlQuery insert = {"INSERT INTO nodegroup._group_maintenance VALUES ($1, $2, $3)",
                              {INT8OID, JSONBOID, TSTZMULTIRANGEOID}};

    run_on_latest(&insert, (Datum[]){Int64GetDatum(group->reservation), JsonbPGetDatum(group->key),
                                     group->during});
}

void closed_group_change(ClosedGroup *group, Span added, Span given_back) {
    static SqlQuery change = {
        "WITH next AS (SELECT $2 + multirange($3) - multirange($4) AS during),"
        " hull AS (UPDATE nodegroup.reservations SET during = range_merge(next.during)"
        "  FROM next WHERE id = $1),"
        " cancelled AS (DELETE FROM nodegroup._group_maintenance USING next"
        "  WHERE reservation = $1 AND isempty(next.during)),"
        " changed AS (UPDATE nodegroup._group_maintenance SET during = next.during FROM next"
        "  WHERE reservation = $1 AND NOT isempty(next.during))"
        " TABLE next",
        {INT8OID, TSTZMULTIRANGEOID, TSTZRANGEOID, TSTZRANGEOID}};
    QueryResult next =
        run_on_latest(&change, (Datum[]){Int64GetDatum(group->reservation), group->during,
                                         window_to_datum(added), window_to_datum(given_back)});

    group->during = query_value(&next, 0, 1, NULL);
}

static void follow_update(const TriggerData *trigger) {
    TupleTableSlot *old = trigger->tg_trigslot, *node = trigger->tg_newslot;
    bool is_null;
    Datum properties = slot_getattr(node, NODES_COLUMN_PROPERTIES, &is_null);
    ListCell *cell;

    slot_getallattrs(old);
    if (row_has_value(old, NODES_COLUMN_PROPERTIES, properties, is_null))
        return;

    lock_groups(ShareLock, true);
    List *groups = closed_groups_read(SnapshotSelf);
    foreach (cell, groups)
        if (is_in_group(lfirst(cell), old) != is_in_group(lfirst(cell), node))
            closed_group_follow(lfirst(cell),
                                &(IdList){.count = 1, .items = &(int64){id_of(node)}});
}

static void follow_statement(const TriggerData *trigger) {
    Tuplestorestate *written = trigger->tg_newtable ? trigger->tg_newtable : trigger->tg_oldtable;
    ListCell *cell;

    if (written && !tuplestore_tuple_count(written))
        return;

    lock_groups(ShareLock, true);
    List *groups = closed_groups_read(SnapshotSelf);
    foreach (cell, groups) {
        Members members = {.group = lfirst(cell), .context = CurrentMemoryContext};
        MemoryContext per_row =
            AllocSetContextCreate(members.context, "nodegroup row", ALLOCSET_SMALL_SIZES);

        if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event)) {
            closed_group_follow_all(members.group, members.ids);
            continue;
        }
        for (TransitionRows rows = trigger_call_rows(trigger, written);
             trigger_call_next_row(&rows);) {
            MemoryContextSwitchTo(per_row);
            note_member(&members, rows.row);
            MemoryContextSwitchTo(members.context);
            MemoryContextReset(per_row);
        }
        closed_group_follow(members.group, &members.ids);
    }
}

PG_FUNCTION_INFO_V1(group_maintenance_follow);
Datum group_maintenance_follow(PG_FUNCTION_ARGS) {
    Tables tables;

    view_lock_tables(&tables);
    TriggerData *trigger = trigger_call_on(fcinfo, tables.identity.tables[TABLE_NODES]);

    if (restore_or_replication_is_loading())
        return PointerGetDatum(NULL);
    if (TRIGGER_FIRED_FOR_ROW(trigger->tg_event))
        follow_update(trigger);
    else
        follow_statement(trigger);
    return PointerGetDatum(NULL);
}
