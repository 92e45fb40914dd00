#include "reservation/write/row_security.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/query.h"
#include "pg/run_as.h"

bool row_security_binds(Oid role, const char *table) {
    return check_enable_rls(extension_relation(table), role, true) == RLS_ENABLED;
}

static bool applies_to(const char *table) {
    return row_security_binds(GetUserId(), table);
}

/* Runs the query as the role that `before` switched to, and switches back. */
static int64 count_as(RunAs before, const char *query, int64 id, Snapshot snapshot) {
    QueryResult result =
        query_run_once((SqlQuery){query, {INT8OID}},
                       (QueryRun){.values = (Datum[]){Int64GetDatum(id)}, .snapshot = snapshot});

    run_as_end(before);
    return DatumGetInt64(query_value(&result, 0, 1, NULL));
}

/* Whether the query counts less for the user than for the tables' owner. */
static bool hides_some(const char *query, int64 id) {
    CommandCounterIncrement();

    Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
    int64 visible = count_as(run_as_begin(GetUserId(), 0), query, id, snapshot);
    int64 all = count_as(run_as_owner(), query, id, snapshot);
    UnregisterSnapshot(snapshot);
    return visible < all;
}

bool row_security_hides_reservation(int64 id) {
    return applies_to("reservations") &&
           hides_some("SELECT count(*) FROM nodegroup.reservations WHERE id = $1", id);
}

bool row_security_hides_holdings(int64 reservation) {
    return (applies_to("nodes") || applies_to("allocations")) &&
           hides_some("SELECT count(*) + count(n.id) FROM nodegroup.allocations a"
                      " LEFT JOIN nodegroup.nodes n ON n.id = a.node_id"
                      " WHERE a.reservation = $1 AND a.during && tstzrange(nodegroup._now(), NULL)",
                      reservation);
}

void row_security_check_holdings(int64 reservation) {
    if (row_security_hides_holdings(reservation))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security hides some of what reservation %lld holds",
                       (long long)reservation),
                errhint("It can still be released."));
}

static bool may_read(Oid role, const char *table) {
    return pg_class_aclcheck(extension_relation(table), role, ACL_SELECT) == ACLCHECK_OK;
}

const char *row_security_describe(const Allocation *row) {
    Oid role = GetOuterUserId();

    if (!may_read(role, "reservations") || !may_read(role, "allocations") ||
        !may_read(role, "nodes"))
        return NULL;

    RunAs before = run_as_begin(role, 0);
    QueryResult found =
        query_run_once((SqlQuery){"SELECT CASE kind WHEN 'maintenance' THEN concat('maintenance ', "
                                  "id, ' (' || left(reason, 60) || ')')"
                                  " ELSE concat('reservation ', id, ' \"' || left(name, 60) || "
                                  "'\"', ' of ', left(owner, 60)) END"
                                  " FROM nodegroup.reservations WHERE id = $1"
                                  " AND EXISTS (SELECT FROM nodegroup.allocations WHERE "
                                  "reservation = $1 AND node_id = $2)",
                                  {INT8OID, INT8OID}},
                       (QueryRun){.values = (Datum[]){Int64GetDatum(row->reservation),
                                                      Int64GetDatum(row->node_id)},
                                  .snapshot = GetLatestSnapshot()});
    run_as_end(before);
    return found.count ? query_text(&found, 0, 1) : NULL;
}
