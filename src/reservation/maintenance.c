/* maintenance and group_maintenance: closing nodes for a time. */
#include "reservation/maintenance.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/multirangetypes.h"
#include "utils/snapmgr.h"

#include "pg/access_level.h"
#include "pg/clock.h"
#include "pg/extension.h"
#include "pg/json_value.h"
#include "pg/result_row.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"
#include "events/record.h"
#include "reservation/closed_groups.h"
#include "reservation/write/ledger.h"
#include "reservation/write/row_security.h"

static ClosedGroup *find_unfinished(int64 reservation) {
    List *groups = closed_groups_read(SnapshotSelf);
    ListCell *cell;

    foreach (cell, groups)
        if (((ClosedGroup *)lfirst(cell))->reservation == reservation)
            return lfirst(cell);
    return NULL;
}

static Span time_left(const ClosedGroup *group) {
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
        access_level_refuse(table, "admin");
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

    ClosedGroup group = {DatumGetInt64(query_value(&made, 0, 1, NULL)), key,
                         query_value(&made, 0, 2, NULL)};
    IdList members = closed_group_lock(&group);
    closed_group_insert(&group);
    closed_group_follow(&group, &members);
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
    const ClosedGroup *group = find_unfinished(reservation);

    if (group)
        *left = time_left(group);
    return group != NULL;
}

bool group_maintenance_change(int64 reservation, Span added, Span given_back) {
    ClosedGroup *group = find_unfinished(reservation);

    if (!group)
        return false;

    IdList members = closed_group_lock(group);
    closed_group_change(group, added, given_back);
    closed_group_follow_all(group, members);
    return true;
}

PG_FUNCTION_INFO_V1(group_maintenance_list);
Datum group_maintenance_list(PG_FUNCTION_ARGS) {
    SqlQuery visible = {"SELECT FROM nodegroup.reservations WHERE id OPERATOR(pg_catalog.=) $1",
                        {INT8OID}};
    ListCell *cell;

    check_privilege("reservations", ACL_SELECT);
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    List *groups = closed_groups_read(GetActiveSnapshot());
    foreach (cell, groups) {
        const ClosedGroup *group = lfirst(cell);
        Datum values[] = {Int64GetDatum(group->reservation), window_to_datum(time_left(group))};
        bool nulls[lengthof(values)] = {false};

        if (query_run_once(visible, (QueryRun){.values = values, .read_only = true}).count)
            result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
