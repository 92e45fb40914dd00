#include "connect/attach/attach_source.h"

#include "access/table.h"
#include "access/tableam.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "connect/attach/attach_entries.h"

typedef struct QueriedRows {
    AttachBatch *batch;
    AttrNumber *columns;
    AttachRowHandler handler;
} QueriedRows;

char *attach_name_of(Oid relation) {
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(relation)));
}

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

/* Whether the table, or one of its partitions, has had no row since it was made or truncated. */
static bool has_unfilled_table(Oid source) {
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

void attach_refuse_unloaded(AttachBatch *batch, List *missing) {
    ATTACH_COMMAND(find_row, "SELECT FROM" ATTACH_LINKED_ENTRIES "WHERE l.copies > 0 LIMIT 1");
    bool is_empty = list_length(missing) == list_length(batch->entries);

    /* An update knows of no earlier refresh, so to it an empty partition means nothing. */
    if (!missing || !(is_empty || (!creating_extension && has_unfilled_table(batch->source))))
        return;
    if (attach_run("SELECT FROM nodegroup._attached_sources "
                   "WHERE source = $1 AND relation = $1 AND server = " ATTACH_THIS_SERVER,
                   batch->source, NULL) ||
        !attach_run_entries(&find_row, batch, missing).count)
        return;
    ereport(
        ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
        errmsg("%s seems to have been restored without its rows", attach_name_of(batch->source)),
        errdetail("A refresh would delete their nodes."),
        errhint("Load the rows first, or call detach to keep the nodes. "
                "If the source follows its writes, TRUNCATE deletes them."));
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
Oid attach_reader_of(Relation source) {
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

static void handle_queried_row(void *state, TupleTableSlot *row) {
    QueriedRows *rows = state;
    rows->handler(rows->batch, row, rows->columns);
}

static needs_fmgr_hook_type next_function_hook;

/* The server asks this before it calls or inlines any function that is not built in. */
static bool refuse_foreign_function(Oid function) {
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));

    if (HeapTupleIsValid(row)) {
        Form_pg_proc found = (Form_pg_proc)GETSTRUCT(row);
        if (!found->prosecdef && !has_privs_of_role(found->proowner, GetUserId()))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("function %s is another role's", format_procedure(function)));
        ReleaseSysCache(row);
    }
    return next_function_hook && next_function_hook(function);
}

/* The watch has looked for others' code, but cannot see into functions, or what has come since. */
static void run_query(const char *query, Datum values, QueriedRows *rows) {
    needs_fmgr_hook_type hook = needs_fmgr_hook;

    if (rows->batch->is_unattended && hook != refuse_foreign_function) {
        next_function_hook = hook;
        needs_fmgr_hook = refuse_foreign_function;
    }
    PG_TRY();
    query_each_row((SqlQuery){.text = query, .types = {TEXTARRAYOID}},
                   (QueryRun){.values = &values, .read_only = true}, handle_queried_row, rows);
    PG_FINALLY();
    needs_fmgr_hook = hook;
    PG_END_TRY();
}

/* The search path is fixed, so the type's own equality must be named for an index to serve. */
static void append_filter(StringInfo query, Oid source, const char *column) {
    Oid type = getBaseType(get_atttype(source, get_attnum(source, column)));
    Oid equality = lookup_type_cache(type, TYPECACHE_EQ_OPR)->eq_opr;
    List *parts, *types;

    format_operator_parts(equality, &parts, &types, false);
    appendStringInfo(
        query, " WHERE %s OPERATOR(%s.%s) ANY ($1::%s[])", quote_identifier(column),
        quote_identifier(linitial(parts)), (char *)lsecond(parts),
        format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY));
}

void attach_query(AttachBatch *batch, Oid reader, Snapshot snapshot, const AttachFilter *filter,
                  AttachRowHandler handler) {
    /* A parallel plan would forbid a subtransaction for a row. Exclusion runs a table's checks. */
    static const char *const settings[][2] = {{"max_parallel_workers_per_gather", "0"},
                                              {"constraint_exclusion", "off"},
                                              {"row_security", "on"},
                                              {"jit", "off"}};
    List *names = batch->mapping->columns;
    QueriedRows rows = {
        .batch = batch, .columns = NG_NEW(AttrNumber, list_length(names)), .handler = handler};
    StringInfo query = makeStringInfo();
    Datum values = attach_text_array(filter ? filter->values : NIL);

    for (int i = 0; i < list_length(names); i++) {
        appendStringInfo(query, "%s %s", i ? "," : "SELECT", quote_identifier(list_nth(names, i)));
        rows.columns[i] = (AttrNumber)(i + 1);
    }
    appendStringInfo(
        query, " FROM %s",
        quote_qualified_identifier(get_namespace_name(get_rel_namespace(batch->source)),
                                   get_rel_name(batch->source)));
    if (filter)
        append_filter(query, batch->source, list_nth(names, filter->column));

    RunAs before = run_as_begin(reader, SECURITY_RESTRICTED_OPERATION);
    attach_fix_settings();
    for (size_t i = 0; i < lengthof(settings); i++)
        set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
    PushActiveSnapshot(snapshot);
    run_query(query->data, values, &rows);
    PopActiveSnapshot();
    run_as_end(before);
}
