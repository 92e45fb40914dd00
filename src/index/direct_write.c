#include "index/direct_write.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "index/notes.h"

static bool is_as_installed(Relation table, int columns) {
    for (int i = 0; table->trigdesc && i < table->trigdesc->numtriggers; i++)
        if (get_func_namespace(table->trigdesc->triggers[i].tgfoid) != RelationGetNamespace(table))
            return false;
    return RelationGetNumberOfAttributes(table) == columns && !table->rd_rules &&
           !table->rd_rel->relrowsecurity && !table->rd_rel->relispartition;
}

bool direct_write_begin(DirectWrite *write, const Tables *tables, IndexTable source, int columns) {
    if (XactReadOnly)
        return false;

    Relation table = table_open(tables->identity.tables[source], RowExclusiveLock);
    if (!is_as_installed(table, columns)) {
        table_close(table, NoLock);
        return false;
    }
    *write = (DirectWrite){
        source, table, CreateExecutorState(), makeNode(ResultRelInfo),
        MakeSingleTupleTableSlot(RelationGetDescr(table), table_slot_callbacks(table))};
    InitResultRelInfo(write->target, table, 0, NULL, 0);
    write->target->ri_TrigDesc = NULL;
    return true;
}

/* Most load reports change no index. */
static void open_indexes(DirectWrite *write) {
    if (!write->target->ri_IndexRelationDescs)
        ExecOpenIndices(write->target, false);
}

static void written(DirectWrite *write, int64 node_id) {
    notes_add(node_id, write->source);
    ExecClearTuple(write->row);
    ResetPerTupleExprContext(write->state);
}

void direct_write_insert(DirectWrite *write, int64 node_id) {
    open_indexes(write);
    ExecSimpleRelationInsert(write->target, write->state, ExecStoreVirtualTuple(write->row));
    written(write, node_id);
}

/* ExecSimpleRelationUpdate would need the row locked first, which costs as much as the update. */
bool direct_write_update(DirectWrite *write, ItemPointer old_row, int64 node_id) {
    TupleTableSlot *row = ExecStoreVirtualTuple(write->row);
    TM_FailureData failure;
    LockTupleMode mode;
#if PG_VERSION_NUM >= 160000
    TU_UpdateIndexes indexes;
#else
    bool indexes;
#endif

    CheckCmdReplicaIdentity(write->table, CMD_UPDATE);
    if (RelationGetDescr(write->table)->constr)
        ExecConstraints(write->target, row, write->state);
    if (table_tuple_update(write->table, old_row, row, GetCurrentCommandId(true),
                           GetActiveSnapshot(), InvalidSnapshot, true, &failure, &mode,
                           &indexes) != TM_Ok)
        return false;
    if (indexes) {
        open_indexes(write);
#if PG_VERSION_NUM >= 160000
        ExecInsertIndexTuples(write->target, row, write->state, true, false, NULL, NIL,
                              indexes == TU_Summarizing);
#else
        ExecInsertIndexTuples(write->target, row, write->state, true, false, NULL, NIL);
#endif
    }
    written(write, node_id);
    return true;
}

void direct_write_end(DirectWrite *write) {
    ExecCloseIndices(write->target);
    ExecDropSingleTupleTableSlot(write->row);
    FreeExecutorState(write->state);
    table_close(write->table, NoLock);
    CommandCounterIncrement();
}
