#include "reservation/row_security.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/run_as.h"
#include "pg/statement.h"

bool row_security_applies(const char *table) {
    return check_enable_rls(extension_relation(table), InvalidOid, true) == RLS_ENABLED;
}

static int64 count_as(Oid user, int flags, const char *query, int64 id, Snapshot snapshot) {
    RunAs before = run_as_begin(user, flags);

    SPI_connect();
    statement_run_once((Statement){query, {INT8OID}}, (Datum[]){Int64GetDatum(id)}, snapshot);
    int64 count = DatumGetInt64(statement_result(1, NULL));
    SPI_finish();
    run_as_end(before);
    return count;
}

/* Whether the query counts less for the user than for the tables' owner. */
static bool hides_some(const char *query, int64 id) {
    Oid owner = relation_owner(extension_relation("nodes"));

    CommandCounterIncrement();
    Snapshot snapshot = RegisterSnapshot(GetTransactionSnapshot());
    bool hides =
        count_as(GetUserId(), 0, query, id, snapshot) <
        count_as(owner, SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS, query, id, snapshot);
    UnregisterSnapshot(snapshot);
    return hides;
}

bool row_security_hides_reservation(int64 id) {
    return row_security_applies("reservations") &&
           hides_some("SELECT count(*) FROM nodegroup.reservations WHERE id = $1", id);
}

void row_security_check_holdings(int64 reservation) {
    if ((row_security_applies("nodes") || row_security_applies("allocations")) &&
        hides_some("SELECT count(*) + count(n.id) FROM nodegroup.allocations a"
                   " LEFT JOIN nodegroup.nodes n ON n.id = a.node_id"
                   " WHERE a.reservation = $1 AND a.during && tstzrange(nodegroup._now(), NULL)",
                   reservation))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security hides some of what reservation %lld holds",
                       (long long)reservation),
                errhint("It can still be released."));
}
