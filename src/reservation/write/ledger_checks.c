/* What a caller checks before it writes: the locks on the tables, who may act, and sizes. */
#include "reservation/write/ledger.h"

#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/extension.h"
#include "index/log/change_log.h"
#include "index/view.h"

#define NAME_MAX_BYTES 1000

void ledger_lock_tables(void) {
    Tables tables;

    view_lock_tables(&tables);
    LockRelationOid(tables.identity.tables[TABLE_ALLOCATIONS], RowExclusiveLock);
    change_log_lock(&tables, STREAM_NODES);
    LockRelationOid(extension_relation("reservations"), RowExclusiveLock);
    tables_lock_btrees(&tables);
}

bool ledger_is_own(const char *owner) {
    Oid role = get_role_oid(owner, true);

#if PG_VERSION_NUM >= 160000
    return OidIsValid(role) && member_can_set_role(GetUserId(), role);
#else
    return OidIsValid(role) && is_member_of_role(GetUserId(), role);
#endif
}

PG_FUNCTION_INFO_V1(nodegroup_is_own);
Datum nodegroup_is_own(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(ledger_is_own(text_to_cstring(PG_GETARG_TEXT_PP(0))));
}

bool ledger_may_act_for(const char *owner) {
    if (ledger_is_own(owner))
        return true;

    Oid user = GetUserId();
    Oid table = extension_relation("reservations");
    return pg_class_aclcheck(table, user, ACL_UPDATE) == ACLCHECK_OK ||
           pg_attribute_aclcheck(table, get_attnum(table, "owner"), user, ACL_UPDATE) ==
               ACLCHECK_OK;
}

void ledger_check_owner(const char *owner, const char *object) {
    if (!ledger_may_act_for(owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for a %s of another owner", object),
                errhint("That takes membership of the owner's role, or the access level "
                        "\"portal\"."));
}

void ledger_check_may_change(const Reservation *reservation) {
    if (reservation->is_maintenance && pg_class_aclcheck(extension_relation("allocations"),
                                                         GetUserId(), ACL_DELETE) != ACLCHECK_OK)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to change maintenance"),
                errhint("That takes the access level \"admin\"."));
    ledger_check_owner(reservation->owner, "reservation");
}

void ledger_check_length(const char *text, const char *column) {
    if (text && strlen(text) > NAME_MAX_BYTES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a reservation's %s may be %d bytes long at most", column, NAME_MAX_BYTES));
}

void ledger_check_duration(const RequestTime *time) {
    if (!time->has_duration)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("a reservation needs the request key \"duration\""),
            errhint("Give an interval such as \"2 hours\", or \"infinity\". Or give an \"end\"."));
}
