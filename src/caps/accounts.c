#include "caps/accounts.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "pg/extension.h"
#include "pg/restore.h"
#include "pg/trigger_call.h"
#include "tables/nodes/latest_rows.h"

enum AccountsColumn {
    ACCOUNTS_COLUMN_NAME = 1,
    ACCOUNTS_COLUMN_PARENT,
    ACCOUNTS_COLUMN_SHARES
};

int accounts_intern(Accounts *accounts, const char *owner) {
    int count = accounts->names.count;
    int number = name_table_intern(&accounts->names, owner, strlen(owner));

    if (number == count)
        NG_PUSH(accounts->items, count, accounts->capacity, ((Account){ACCOUNT_ROOT, 1}));
    return number;
}

/* Each walk marks the accounts that it passes. One that meets its own mark has gone in a circle. */
static void cut_cycles(Accounts *accounts) {
    int *marks = NG_NEW(int, accounts->names.count);

    for (int first = 0; first < accounts->names.count; first++) {
        int at = first;

        for (; at != ACCOUNT_ROOT && !marks[at]; at = accounts->items[at].parent)
            marks[at] = first + 1;
        if (at != ACCOUNT_ROOT && marks[at] == first + 1)
            accounts->items[at].parent = ACCOUNT_ROOT;
    }
    ng_free(marks);
}

Accounts accounts_read(Snapshot snapshot) {
    Relation table = table_open(extension_relation("accounts"), AccessShareLock);
    TupleDesc columns = RelationGetDescr(table);
    SysScanDesc scan = systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
    Accounts accounts = {0};

    for (HeapTuple row; (row = systable_getnext(scan));) {
        bool is_null;
        int number = accounts_intern(&accounts, TextDatumGetCString(heap_getattr(
                                                    row, ACCOUNTS_COLUMN_NAME, columns, &is_null)));
        Datum shares = heap_getattr(row, ACCOUNTS_COLUMN_SHARES, columns, &is_null);
        Datum name = heap_getattr(row, ACCOUNTS_COLUMN_PARENT, columns, &is_null);
        int parent = is_null ? ACCOUNT_ROOT : accounts_intern(&accounts, TextDatumGetCString(name));

        accounts.items[number] = (Account){parent, DatumGetFloat8(shares)};
    }
    systable_endscan(scan);
    table_close(table, NoLock);
    cut_cycles(&accounts);
    return accounts;
}

/*
 * Walks up from one account. `seen` has the accounts that earlier walks have passed, which are
 * known to lead to the root.
 */
static void refuse_cycle(LatestRows *rows, NameTable *seen, Datum name) {
    int first = seen->count;

    for (bool is_root = false; !is_root;) {
        const char *account = TextDatumGetCString(name);
        int count = seen->count, number = name_table_intern(seen, account, strlen(account));

        if (number < first)
            return;
        if (number < count)
            ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                    errmsg("accounts would form a cycle: \"%s\" would be below itself", account),
                    errhint("Give one of them another parent, or none."));
        latest_search(rows, (Datum[]){CStringGetTextDatum(account)});
        if (!latest_next(rows))
            return;
        name = slot_getattr(rows->row, ACCOUNTS_COLUMN_PARENT, &is_root);
    }
}

/* Writers take turns, so that two of them cannot each add half of a cycle. */
PG_FUNCTION_INFO_V1(nodegroup_check_accounts);
Datum nodegroup_check_accounts(PG_FUNCTION_ARGS) {
    Oid table = extension_relation("accounts");
    TriggerData *trigger = trigger_call_on(fcinfo, table);
    NameTable seen = {0};

    if (restore_target() == table)
        return PointerGetDatum(NULL);
    LockDatabaseObject(table, InvalidOid, 0, ExclusiveLock);

    LatestRows latest = latest_open("accounts", "accounts_pkey", 1);
    for (TransitionRows rows = trigger_call_rows(trigger, trigger->tg_newtable);
         trigger_call_next_row(&rows);)
        refuse_cycle(&latest, &seen, rows.row->tts_values[ACCOUNTS_COLUMN_NAME - 1]);
    latest_close(&latest);
    return PointerGetDatum(NULL);
}
