#include "index/scan/direct_write.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#define OWN_PREFIX "nodegroup_"

#if PG_VERSION_NUM >= 160000
typedef TU_UpdateIndexes IndexesToUpdate;
#define ONLY_SUMMARIZING TU_Summarizing
#else
typedef bool IndexesToUpdate;
#define ONLY_SUMMARIZING (-1)
#endif

/* This goes by the C symbol, since a site's function may well lie in our schema. */
static bool is_own_function(Oid function) {
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    bool null;

    if (!HeapTupleIsValid(row))
        return false;
    text *symbol = DatumGetTextPP(SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &null));
    bool own = ((Form_pg_proc)GETSTRUCT(row))->prolang == ClanguageId &&
               VARSIZE_ANY_EXHDR(symbol) > strlen(OWN_PREFIX) &&
               memcmp(VARDATA_ANY(symbol), OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
    ReleaseSysCache(row);
    return own;
}

static bool is_as_installed(Relation table, int columns) {
    /* Triggers are in name order, so most have the same function as the one before. */
    Oid checked = InvalidOid;

    for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++) {
        Oid function = table->trigdesc->triggers[i].tgfoid;

        if (function != checked && !is_own_function(function))
            return false;
        checked = function;
    }
    return RelationGetNumberOfAttributes(table) == columns && !table->rd_rules &&
           check_enable_rls(RelationGetRelid(table), InvalidOid, true) != RLS_ENABLED &&
           !table->rd_rel->relispartition;
}

void direct_write_open(DirectWrite *write, Oid relation) {
    Relation table = table_open(relation, RowExclusiveLock);

    *write = (DirectWrite){.table = table,
                           .state = CreateExecutorState(),
                           .target = makeNode(ResultRelInfo),
                           .row = table_slot_create(table, NULL)};
    /* InitResultRelInfo would copy every trigger. CatalogOpenIndexes too sets only this. */
    write->target->ri_RelationDesc = table;
}

bool direct_write_begin(DirectWrite *write, const Tables *tables, IndexTable source, int columns) {
    if (XactReadOnly)
        return false;
    direct_write_open(write, tables->identity.tables[source]);
    if (is_as_installed(write->table, columns))
        return true;
    direct_write_close(write);
    return false;
}

/* The indexes are opened only when they are needed, since most load reports change none. */
static void open_indexes(DirectWrite *write) {
    if (!write->target->ri_IndexRelationDescs)
        ExecOpenIndices(write->target, false);
}

/* Adds the row to each index that is ready, as one that REINDEX CONCURRENTLY builds may be. */
static void add_to_indexes(DirectWrite *write, bool update, bool only_summarizing) {
    open_indexes(write);
#if PG_VERSION_NUM >= 160000
    ExecInsertIndexTuples(write->target, write->row, write->state, update, false, NULL, NIL,
                          only_summarizing);
#else
    ExecInsertIndexTuples(write->target, write->row, write->state, update, false, NULL, NIL);
#endif
}

void direct_write_append(DirectWrite *write) {
    simple_table_tuple_insert(write->table, ExecStoreVirtualTuple(write->row));
    add_to_indexes(write, false, false);
    ExecClearTuple(write->row);
}

/* ExecSimpleRelationUpdate would need the row locked first, which costs as much as the update. */
bool direct_write_update(DirectWrite *write, ItemPointer old_row) {
    TupleTableSlot *row = ExecStoreVirtualTuple(write->row);
    TM_FailureData failure;
    LockTupleMode mode;
    IndexesToUpdate indexes;

    CheckCmdReplicaIdentity(write->table, CMD_UPDATE);
    if (RelationGetDescr(write->table)->constr)
        ExecConstraints(write->target, row, write->state);
    if (table_tuple_update(write->table, old_row, row, GetCurrentCommandId(true),
                           GetActiveSnapshot(), InvalidSnapshot, true, &failure, &mode,
                           &indexes) != TM_Ok)
        return false;
    if (indexes)
        add_to_indexes(write, true, (int)indexes == ONLY_SUMMARIZING);
    ExecClearTuple(write->row);
    return true;
}

void direct_write_close(DirectWrite *write) {
    ExecCloseIndices(write->target);
    ExecDropSingleTupleTableSlot(write->row);
    FreeExecutorState(write->state);
    table_close(write->table, NoLock);
}

void direct_write_end(DirectWrite *write) {
    direct_write_close(write);
    CommandCounterIncrement();
}
