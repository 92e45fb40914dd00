#include "reservation/maintenance.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_class.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/multirangetypes.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/json_value.h"
#include "pg/restore.h"
#include "pg/result_row.h"
#include "pg/run_as.h"
#include "pg/subtransaction.h"
#include "pg/trigger_call.h"
#include "types/window_datum.h"
#include "tables/cycle_lock.h"
#include "tables/held_groups.h"
#include "tables/nodes/node_tables.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"
#include "index/scan/rows.h"
#include "index/view.h"
#include "events/record.h"
#include "reservation/write/ledger.h"
#include "reservation/write/row_security.h"

/* A row of _group_maintenance. */
typedef struct GroupMaintenance {
    int64 reservation;
    Jsonb *key;
    Datum during;
} GroupMaintenance;

static Oid maintenance_table(void) {
    return extension_relation("_group_maintenance");
}

/* The lock of maintenance.h. One on the table itself would hold up the deletion of any booking. */
static bool lock_groups(LOCKMODE mode, bool waits) {
    LOCKTAG tag;

    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, maintenance_table(), 0);
    return LockAcquire(&tag, mode, false, !waits) != LOCKACQUIRE_NOT_AVAIL;
}

/*
 * A list of each GroupMaintenance that has not finished. Writers pass SnapshotSelf, which shows the
 * latest commits and takes no predicate locks.
 */
static List *read_unfinished(Snapshot snapshot) {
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
        GroupMaintenance *group = palloc(sizeof(GroupMaintenance));

        slot_getallattrs(row);
        *group = (GroupMaintenance){DatumGetInt64(row->tts_values[0]),
                                    DatumGetJsonbPCopy(row->tts_values[1]),
                                    PointerGetDatum(PG_DETOAST_DATUM_COPY(row->tts_values[2]))};
        found = lappend(found, group);
    }
    ExecDropSingleTupleTableSlot(row);
    tables_end_scan(scan);
    table_close(table, NoLock);
    return found;
}

static GroupMaintenance *find_unfinished(int64 reservation) {
    List *groups = read_unfinished(SnapshotSelf);
    ListCell *cell;

    foreach (cell, groups)
        if (((GroupMaintenance *)lfirst(cell))->reservation == reservation)
            return lfirst(cell);
    return NULL;
}

static Span time_left(const GroupMaintenance *group) {
    TypeCacheEntry *type = lookup_type_cache(TSTZRANGEOID, TYPECACHE_RANGE_INFO);
    Span left = {0};
    RangeType **ranges;
    int32 count;

    multirange_deserialize(type, DatumGetMultirangeTypeP(group->during), &count, &ranges);
    for (int i = 0; i < count; i++) {
        Span stretch = window_from_datum(RangeTypePGetDatum(ranges[i]));
        left = (Span){i && left.end > clock_now() ? left.start : stretch.start, stretch.end};
    }
    return left;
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

static bool is_in_group(const GroupMaintenance *group, TupleTableSlot *node) {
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
    const GroupMaintenance *group;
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
static IdList members_of(const GroupMaintenance *group, const IdList *among) {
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
    RunAs before = run_as_owner();

    CommandCounterIncrement();
    QueryResult result =
        query_run(query, (QueryRun){.values = values, .snapshot = GetLatestSnapshot()});
    run_as_end(before);
    return result;
}

/*
 * From now on, closes those of the nodes that are in the group during its stretches, and the others
 * not at all. An allocation that keeps its start is changed in place. Rows are found by node and
 * then by ctid, so that no plan reads the whole group's for one node. The first step waits for
 * whoever is deleting the reservation.
 */
static void follow_nodes(const GroupMaintenance *group, const IdList *nodes) {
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

/* Does the same for the nodes, and for all others that the reservation has allocations on. */
static void follow_all(const GroupMaintenance *group, IdList nodes) {
    static SqlQuery held = {"SELECT node_id FROM nodegroup.allocations WHERE reservation = $1",
                            {INT8OID}};
    QueryResult found = run_on_latest(&held, (Datum[]){Int64GetDatum(group->reservation)});

    for (uint64 row = 0; row < found.count; row++)
        id_list_add(&nodes, DatumGetInt64(query_value(&found, row, 1, NULL)));
    id_list_sort(&nodes);
    follow_nodes(group, &nodes);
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
 * Takes the lock on groups and the group's nodes, and returns those. A node's writer may hold
 * either while it waits for the other. So this waits for each in turn, and lets go unless the other
 * is free.
 */
static IdList lock_for_change(const GroupMaintenance *group) {
    Members members = {.group = group};

    while (!subtransaction_try(lock_groups_first, &members) &&
           !subtransaction_try(lock_members_first, &members))
        CHECK_FOR_INTERRUPTS();
    return members.ids;
}

/* The key is spelt as a node's properties would be stored. */
static Jsonb *read_key(Jsonb *given) {
    bool is_sound = JB_ROOT_IS_OBJECT(given) && JB_ROOT_COUNT(given) > 0;
    JsonMembers members = json_members(&given->root);
    JsonbValue name, value, root = json_root(given);
    NgError error = {0};

    while (is_sound && json_members_next(&members, &name, &value))
        is_sound = json_property_value(&value, &(PropertyValue){0});
    if (!is_sound)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s is no group key", json_excerpt(&root)),
                errhint("Give one value for each property, as in {\"switch\": \"sw1\"}."));
    vocabulary_refresh();
    if (!node_normalize_document(&given, DOCUMENT_PROPERTIES, NULL, &error))
        ng_raise(&error);
    return given;
}

static void check_privilege(const char *table, AclMode mode) {
    AclResult result = pg_class_aclcheck(extension_relation(table), GetUserId(), mode);

    if (result != ACLCHECK_OK)
        aclcheck_error(result, OBJECT_TABLE, table);
}

PG_FUNCTION_INFO_V1(nodegroup_maintenance);
Datum nodegroup_maintenance(PG_FUNCTION_ARGS) {
    SqlQuery add = {"SELECT nodegroup._add_maintenance($1, $2, $3)",
                    {TEXTOID, TSTZRANGEOID, TEXTOID}};

    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("nodes and during must not be null"));

    EventScope scope = events_begin();
    Datum values[] = {PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), PG_GETARG_DATUM(2)};
    QueryResult made =
        query_run_once(add, (QueryRun){.values = values, .nulls = PG_ARGISNULL(2) ? "  n" : NULL});
    int64 id = DatumGetInt64(query_value(&made, 0, 1, NULL));
    events_end(scope, "maintenance", id);
    PG_RETURN_INT64(id);
}

PG_FUNCTION_INFO_V1(nodegroup_group_maintenance);
Datum nodegroup_group_maintenance(PG_FUNCTION_ARGS) {
    SqlQuery reserve = {"INSERT INTO nodegroup.reservations (kind, request, during, reason)"
                        " VALUES ('maintenance', jsonb_build_object('match', $1),"
                        "  nodegroup._maintenance_window($2), $3) RETURNING id, multirange(during)",
                        {JSONBOID, TSTZRANGEOID, TEXTOID}};
    static SqlQuery record = {"INSERT INTO nodegroup._group_maintenance VALUES ($1, $2, $3)",
                              {INT8OID, JSONBOID, TSTZMULTIRANGEOID}};

    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("group_key and during must not be null"));
    PreventCommandIfReadOnly("group_maintenance()");
    check_privilege("nodes", ACL_UPDATE);
    check_privilege("allocations", ACL_INSERT);
    ledger_lock_tables();

    Jsonb *key = read_key(PG_GETARG_JSONB_P(0));
    EventScope scope = events_begin();
    RunAs before = run_as_begin(GetUserId(), 0);
    QueryResult made = query_run_once(
        reserve,
        (QueryRun){.values = (Datum[]){JsonbPGetDatum(key), PG_GETARG_DATUM(1), PG_GETARG_DATUM(2)},
                   .nulls = PG_ARGISNULL(2) ? "  n" : NULL});
    run_as_end(before);
    if (!made.count)
        ledger_raise_skipped();

    GroupMaintenance group = {DatumGetInt64(query_value(&made, 0, 1, NULL)), key,
                              query_value(&made, 0, 2, NULL)};
    IdList members = lock_for_change(&group);
    run_on_latest(&record,
                  (Datum[]){Int64GetDatum(group.reservation), JsonbPGetDatum(key), group.during});
    follow_nodes(&group, &members);
    events_end(scope, "maintenance", group.reservation);

    JsonbValue shown = json_root(key);
    if (row_security_hides_holdings(group.reservation))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security hides some of the group %s", json_excerpt(&shown)),
                errhint("nodegroup.maintenance closes a list of the nodes that you see."));
    if (!members.count)
        ereport(NOTICE, errmsg("no node is in the group %s yet", json_excerpt(&shown)));
    PG_RETURN_INT64(group.reservation);
}

bool group_maintenance_left(int64 reservation, Span *left) {
    const GroupMaintenance *group = find_unfinished(reservation);

    if (group)
        *left = time_left(group);
    return group != NULL;
}

bool group_maintenance_change(int64 reservation, Span added, Span given_back) {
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
    GroupMaintenance *group = find_unfinished(reservation);

    if (!group)
        return false;

    IdList members = lock_for_change(group);
    QueryResult next =
        run_on_latest(&change, (Datum[]){Int64GetDatum(reservation), group->during,
                                         window_to_datum(added), window_to_datum(given_back)});
    group->during = query_value(&next, 0, 1, NULL);
    follow_all(group, members);
    return true;
}

static void follow_update(const TriggerData *trigger) {
    TupleTableSlot *old = trigger->tg_trigslot, *node = trigger->tg_newslot;
    bool was_null, is_null;
    Datum before = slot_getattr(old, NODES_COLUMN_PROPERTIES, &was_null);
    Datum after = slot_getattr(node, NODES_COLUMN_PROPERTIES, &is_null);
    ListCell *cell;

    if (!was_null && !is_null && datum_image_eq(before, after, false, -1))
        return;

    lock_groups(ShareLock, true);
    List *groups = read_unfinished(SnapshotSelf);
    foreach (cell, groups)
        if (is_in_group(lfirst(cell), old) != is_in_group(lfirst(cell), node))
            follow_nodes(lfirst(cell), &(IdList){.count = 1, .items = &(int64){id_of(node)}});
}

static void follow_statement(const TriggerData *trigger) {
    Tuplestorestate *written = trigger->tg_newtable ? trigger->tg_newtable : trigger->tg_oldtable;
    ListCell *cell;

    if (written && !tuplestore_tuple_count(written))
        return;

    lock_groups(ShareLock, true);
    List *groups = read_unfinished(SnapshotSelf);
    foreach (cell, groups) {
        Members members = {.group = lfirst(cell), .context = CurrentMemoryContext};
        MemoryContext per_row =
            AllocSetContextCreate(members.context, "nodegroup row", ALLOCSET_SMALL_SIZES);

        if (TRIGGER_FIRED_BY_TRUNCATE(trigger->tg_event)) {
            follow_all(members.group, members.ids);
            continue;
        }
        for (TransitionRows rows = trigger_call_rows(trigger, written);
             trigger_call_next_row(&rows);) {
            MemoryContextSwitchTo(per_row);
            note_member(&members, rows.row);
            MemoryContextSwitchTo(members.context);
            MemoryContextReset(per_row);
        }
        follow_nodes(members.group, &members.ids);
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

PG_FUNCTION_INFO_V1(group_maintenance_list);
Datum group_maintenance_list(PG_FUNCTION_ARGS) {
    SqlQuery visible = {"SELECT FROM nodegroup.reservations WHERE id OPERATOR(pg_catalog.=) $1",
                        {INT8OID}};
    ListCell *cell;

    check_privilege("reservations", ACL_SELECT);
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    List *groups = read_unfinished(GetActiveSnapshot());
    foreach (cell, groups) {
        const GroupMaintenance *group = lfirst(cell);
        Datum values[] = {Int64GetDatum(group->reservation), window_to_datum(time_left(group))};
        bool nulls[lengthof(values)] = {false};

        if (query_run_once(visible, (QueryRun){.values = values, .read_only = true}).count)
            result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
