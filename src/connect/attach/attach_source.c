#include "connect/attach/attach_source.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "pg/run_as.h"

typedef struct QueriedRows {
    AttachBatch *batch;
    AttrNumber *columns;
} QueriedRows;

List *attach_relations(Oid source, LOCKMODE mode) {
    return get_rel_relkind(source) == RELKIND_PARTITIONED_TABLE
               ? find_all_inheritors(source, mode, NULL)
               : list_make1_oid(source);
}

bool attach_is_live(Relation source) {
    List *relations = attach_relations(RelationGetRelid(source), AccessShareLock);
    ListCell *cell;

    foreach (cell, relations) {
        char kind = get_rel_relkind(lfirst_oid(cell));
        if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
            return false;
    }
    return true;
}

AttrNumber *attach_columns(const AttachMapping *mapping, Relation relation) {
    NgError error = {0};
    AttrNumber *columns = attach_mapping_bind(mapping, relation, &error);
    if (!columns)
        ng_raise(&error);
    return columns;
}

void attach_check_readable(Relation source, const AttachMapping *mapping) {
    Oid id = RelationGetRelid(source);
    const AttrNumber *columns = attach_columns(mapping, source);

    if (pg_class_aclcheck(id, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
        for (int i = 0; i < list_length(mapping->columns); i++)
            if (pg_attribute_aclcheck(id, columns[i], GetUserId(), ACL_SELECT) != ACLCHECK_OK)
                aclcheck_error(ACLCHECK_NO_PRIV, get_relkind_objtype(source->rd_rel->relkind),
                               RelationGetRelationName(source));
    if (check_enable_rls(id, InvalidOid, true) == RLS_ENABLED)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security limits what you may read of \"%s\"",
                       RelationGetRelationName(source)),
                errhint("Attach a view of the table instead."));
}

bool attach_has_unfilled_table(Oid source) {
    ListCell *cell;

    foreach (cell, attach_relations(source, AccessShareLock)) {
        Relation table = table_open(lfirst_oid(cell), AccessShareLock);
        bool is_unfilled =
            table->rd_rel->relkind == RELKIND_RELATION && RelationGetNumberOfBlocks(table) == 0;

        table_close(table, NoLock);
        if (is_unfilled)
            return true;
    }
    return false;
}

void attach_scan(AttachBatch *batch, Snapshot snapshot, AttachRowHandler handler) {
    List *relations = attach_relations(batch->source, AccessShareLock);
    ListCell *cell;

    foreach (cell, relations) {
        Relation table = table_open(lfirst_oid(cell), AccessShareLock);
        if (table->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
            elog(ERROR, "a partition is a foreign table");
        if (table->rd_rel->relkind == RELKIND_RELATION) {
            const AttrNumber *columns = attach_columns(batch->mapping, table);
            TupleTableSlot *row = table_slot_create(table, NULL);
            TableScanDesc scan = table_beginscan_strat(table, snapshot, 0, NULL, true, false);

            while (table_scan_getnextslot(scan, ForwardScanDirection, row))
                handler(batch, row, columns);
            table_endscan(scan);
            ExecDropSingleTupleTableSlot(row);
        }
        table_close(table, NoLock);
    }
}

/*
 * A view runs its owner's code with its reader's rights. So of the caller and the owner, the
 * one whose rights the other has anyway does the reading, and neither gains any.
 */
static Oid reader_of(Relation source) {
    Oid owner = source->rd_rel->relowner;

    if (has_privs_of_role(owner, GetUserId()))
        return GetUserId();
    if (!has_privs_of_role(GetUserId(), owner))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("reading \"%s\" would run the code of role \"%s\" with your rights",
                       RelationGetRelationName(source), GetUserNameFromId(owner, false)),
                errhint("If you trust that role, attach a view of your own that selects from it."));
    return owner;
}

static void add_queried_row(void *state, TupleTableSlot *row) {
    QueriedRows *rows = state;
    attach_batch_add(rows->batch, row, rows->columns);
}

void attach_query(AttachBatch *batch, Relation source) {
    List *names = batch->mapping->columns;
    QueriedRows rows = {.batch = batch, .columns = NG_NEW(AttrNumber, list_length(names))};
    StringInfo query = makeStringInfo();

    for (int i = 0; i < list_length(names); i++) {
        appendStringInfo(query, "%s %s", i ? "," : "SELECT", quote_identifier(list_nth(names, i)));
        rows.columns[i] = (AttrNumber)(i + 1);
    }
    appendStringInfo(query, " FROM %s",
                     quote_qualified_identifier(get_namespace_name(RelationGetNamespace(source)),
                                                RelationGetRelationName(source)));

    RunAs before = run_as_begin(reader_of(source), SECURITY_RESTRICTED_OPERATION);
    /* Each row gets a subtransaction, which a parallel plan forbids. */
    set_config_option("max_parallel_workers_per_gather", "0", PGC_USERSET, PGC_S_SESSION,
                      GUC_ACTION_SAVE, true, 0, false);
    query_each_row((SqlQuery){.text = query->data}, (QueryRun){0}, add_queried_row, &rows);
    run_as_end(before);
}
