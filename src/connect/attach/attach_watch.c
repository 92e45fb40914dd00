/* Finds the tables and columns that a source's mapped columns depend on, through any views. */
#include "connect/attach/attach_watch.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "connect/attach/attach_run.h"
#include "connect/attach/attach_source.h"
#include "pg/extension.h"

/* A walk through the query of one view. */
typedef struct QueryWalk {
    List *levels;    /* the range tables of the enclosing queries, the innermost first */
    List *relations; /* of WatchedTable, which here may be views too */
} QueryWalk;

static SqlQuery find_view = {.text = "SELECT number, reader FROM nodegroup._followed_views "
                                     "WHERE source = $1",
                             .types = {REGCLASSOID}};

/* The planner runs code too: that of partition keys, and of indexes and statistics on expressions.
 */
static SqlQuery find_foreign_code = {
    .text = "SELECT pg_describe_object(d.refclassid, d.refobjid, 0), owner::regrole "
            "FROM pg_depend part JOIN pg_depend d USING (classid, objid), LATERAL ("
            "SELECT proowner FROM pg_proc WHERE (tableoid, oid) = (d.refclassid, d.refobjid) "
            "AND NOT prosecdef UNION ALL SELECT oprowner FROM pg_operator "
            "WHERE (tableoid, oid) = (d.refclassid, d.refobjid) "
            "UNION ALL SELECT typowner FROM pg_type WHERE (tableoid, oid) = (d.refclassid, "
            "d.refobjid) AND typtype = 'd' AND d.classid = 'pg_rewrite'::regclass) AS code (owner) "
            "WHERE part.refclassid = 'pg_class'::regclass AND part.refobjid = ANY ($1) "
            "AND part.deptype IN ('a', 'i') AND part.classid::regclass IN "
            "('pg_class'::regclass, 'pg_rewrite'::regclass, 'pg_statistic_ext'::regclass) "
            "AND d.deptype = 'n' AND NOT pg_has_role(owner, $2, 'USAGE') LIMIT 1",
    .types = {OIDARRAYOID, OIDOID},
    .nested_loops = true};

static WatchedTable *table_in(List **tables, Oid id) {
    ListCell *cell;

    foreach (cell, *tables)
        if (((WatchedTable *)lfirst(cell))->id == id)
            return lfirst(cell);
    WatchedTable *table = NG_NEW(WatchedTable, 1);
    table->id = id;
    table->members = list_make1_oid(id);
    *tables = lappend(*tables, table);
    return table;
}

static bool walk_node(Node *node, void *state);

static void walk_variable(const Var *variable, QueryWalk *walk) {
    List *levels = list_copy_tail(walk->levels, (int)variable->varlevelsup);
    const RangeTblEntry *entry = rt_fetch(variable->varno, (List *)linitial(levels));
    int column = Max(variable->varattno, 0);

    if (entry->rtekind == RTE_RELATION) {
        WatchedTable *table = table_in(&walk->relations, entry->relid);
        table->columns = bms_add_member(table->columns, column);
    } else if (entry->rtekind == RTE_JOIN) {
        QueryWalk outer = {.levels = levels, .relations = walk->relations};
        walk_node(column ? list_nth(entry->joinaliasvars, column - 1) : entry->joinaliasvars,
                  &outer);
        walk->relations = outer.relations;
    }
}

static bool walk_node(Node *node, void *state) {
    QueryWalk *walk = state;

    if (!node)
        return false;
    if (IsA(node, Var)) {
        walk_variable((Var *)node, walk);
    } else if (IsA(node, RangeTblEntry)) {
        const RangeTblEntry *entry = (RangeTblEntry *)node;
        /* PostgreSQL 15 gives each view two entries for itself, which are in no FROM clause. */
        if (entry->rtekind == RTE_RELATION && entry->inFromCl) {
            WatchedTable *table = table_in(&walk->relations, entry->relid);
            table->references++;
            if (entry->inh)
                table->members = find_all_inheritors(table->id, AccessShareLock, NULL);
        }
    } else if (IsA(node, CommonTableExpr)) {
        const CommonTableExpr *shared = (CommonTableExpr *)node;
        for (int i = 0; i < shared->cterefcount + shared->cterecursive; i++)
            walk_node(shared->ctequery, walk);
    } else if (IsA(node, Query)) {
        walk->levels = lcons(((Query *)node)->rtable, walk->levels);
        query_tree_walker((Query *)node, walk_node, walk,
                          QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
        walk->levels = list_delete_first(walk->levels);
    } else {
        expression_tree_walker(node, walk_node, walk);
    }
    return false;
}

/* Lists the relations that a view reads directly, with what these of its columns need of them. */
static List *relations_of(Relation view, const Bitmapset *columns) {
    Query *query = copyObjectImpl(get_view_query(view));
    QueryWalk walk = {0};
    ListCell *cell;

    foreach (cell, query->targetList) {
        const TargetEntry *target = lfirst(cell);
        if (!bms_is_member(0, columns) && !bms_is_member(target->resno, columns) &&
            !target->ressortgroupref && !query->hasTargetSRFs)
            query->targetList = foreach_delete_current(query->targetList, cell);
    }
    walk_node((Node *)query, &walk);
    return walk.relations;
}

static void obstruct(AttachWatch *watch, Oid relation, const char *problem) {
    if (!watch->obstacle)
        watch->obstacle = psprintf("%s %s", attach_name_of(relation), problem);
}

static void check_member(AttachWatch *watch, Oid id) {
    char kind = get_rel_relkind(id);

    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        obstruct(watch, id, "is not a table of this database");
    else if (IsCatalogRelationOid(id) ||
             get_rel_namespace(id) == get_rel_namespace(extension_relation("nodes")))
        obstruct(watch, id, "cannot have the mirror's triggers");
}

static bool is_trusted(const AttachWatch *watch, Oid relation) {
    return has_privs_of_role(relation_owner(relation), watch->reader);
}

/* Adds the tables under a view to the watch, and every relation on the way to `seen`. */
static void watch_view(AttachWatch *watch, const WatchedTable *use, int times, List **seen) {
    check_stack_depth();
    Relation view = relation_open(use->id, AccessShareLock);
    Oid user = RelationHasSecurityInvoker(view) ? watch->reader : view->rd_rel->relowner;
    ListCell *cell;

    *seen = lappend_oid(*seen, use->id);
    if (!is_trusted(watch, use->id) && contain_volatile_functions((Node *)get_view_query(view)))
        obstruct(watch, use->id, "is another role's, and calls a volatile function");
    foreach (cell, relations_of(view, use->columns)) {
        const WatchedTable *found = lfirst(cell);
        LockRelationOid(found->id, AccessShareLock);
        if (get_rel_relkind(found->id) == RELKIND_VIEW) {
            watch_view(watch, found, times * found->references, seen);
            continue;
        }

        WatchedTable *table = table_in(&watch->tables, found->id);
        table->members = list_concat_unique_oid(table->members, found->members);
        table->columns = bms_add_members(table->columns, found->columns);
        table->references += times * found->references;
        *seen = list_concat(*seen, found->members);
        if (check_enable_rls(found->id, user, true) == RLS_ENABLED) {
            table->columns = bms_add_member(table->columns, 0);
            if (!is_trusted(watch, found->id))
                obstruct(watch, found->id, "has row security, whose policies are another role's");
        }
    }
    relation_close(view, NoLock);
}

/* A table that is read both by itself and through its parent gets only the parent's triggers. */
static void merge_relatives(AttachWatch *watch) {
    ListCell *cell, *other;

    foreach (cell, list_copy(watch->tables))
        foreach (other, watch->tables) {
            WatchedTable *child = lfirst(cell), *parent = lfirst(other);
            if (parent != child && list_member_oid(parent->members, child->id)) {
                parent->members = list_concat_unique_oid(parent->members, child->members);
                parent->columns = bms_make_singleton(0);
                parent->references += child->references;
                watch->tables = list_delete_ptr(watch->tables, child);
                break;
            }
        }
}

bool attach_names_table(const char *written, Oid schema, const char *table) {
    const char *schema_name = get_namespace_name(schema);

    return strcmp(written, table) == 0 || strcmp(written, quote_identifier(table)) == 0 ||
           strcmp(written, psprintf("%s.%s", schema_name, table)) == 0 ||
           strcmp(written, quote_qualified_identifier(schema_name, table)) == 0;
}

/* Returns NULL unless exactly one of the tables has that name. */
static WatchedTable *table_named(const AttachWatch *watch, const char *written) {
    List *named = NIL;
    ListCell *cell;

    foreach (cell, watch->tables) {
        Oid id = ((WatchedTable *)lfirst(cell))->id;
        if (attach_names_table(written, get_rel_namespace(id), get_rel_name(id)))
            named = lappend(named, lfirst(cell));
    }
    return list_length(named) == 1 ? linitial(named) : NULL;
}

void attach_check_routes(const AttachWatch *watch) {
    ListCell *cell;

    foreach (cell, watch->number ? watch->mapping->routes : NIL) {
        const AttachRoute *route = lfirst(cell);
        const WatchedTable *table = table_named(watch, route->table);

        if (!table)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("invalid mapping of \"via\": %s reads no table \"%s\", or several",
                           attach_name_of(watch->source), route->table),
                    errhint("Name a table, not a view, with its schema if two have that name."));
        if (get_attnum(table->id, route->table_column) <= 0)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("invalid mapping of \"via\": table \"%s\" has no column \"%s\"",
                           route->table, route->table_column));
    }
}

/* Whether rows can be looked up by the text of this column's values. */
static bool is_searchable(Oid relation, const char *column) {
    AttrNumber number = get_attnum(relation, column);
    Oid type = number > 0 ? getBaseType(get_atttype(relation, number)) : InvalidOid;
    char category = TYPCATEGORY_INVALID;
    bool is_preferred;

    if (OidIsValid(type))
        get_type_category_preferred(type, &category, &is_preferred);
    return category == TYPCATEGORY_STRING || category == TYPCATEGORY_ENUM ||
           category == TYPCATEGORY_NETWORK || category == TYPCATEGORY_DATETIME || type == INT2OID ||
           type == INT4OID || type == INT8OID || type == NUMERICOID || type == UUIDOID ||
           type == MACADDROID;
}

/* A table keeps its routes only if they are sure to lead to every row that it has a part in. */
static void assign_routes(AttachWatch *watch) {
    const AttachMapping *mapping = watch->mapping;
    bool has_key = !mapping->key->path &&
                   is_searchable(watch->source, list_nth(mapping->columns, mapping->key->column));
    ListCell *cell, *item;

    foreach (cell, watch->tables) {
        WatchedTable *table = lfirst(cell);
        Bitmapset *carriers = NULL;
        bool is_usable = has_key;

        foreach (item, mapping->routes) {
            AttachRoute *route = lfirst(item);
            if (table_named(watch, route->table) != table)
                continue;
            table->routes = lappend(table->routes, route);
            carriers = bms_add_member(carriers, route->column);
            is_usable &= is_searchable(table->id, route->table_column) &&
                         is_searchable(watch->source, list_nth(mapping->columns, route->column));
        }
        if (!is_usable || bms_num_members(carriers) < table->references)
            table->routes = NIL;
    }
}

/* Any writer can have the view read, so none may have a say in the code that its reader runs. */
static void check_code(AttachWatch *watch, List *relations) {
    ArrayBuildState *ids = initArrayResult(OIDOID, CurrentMemoryContext, false);
    ListCell *cell;

    foreach (cell, relations)
        accumArrayResult(ids, ObjectIdGetDatum(lfirst_oid(cell)), false, OIDOID,
                         CurrentMemoryContext);
    Datum values[] = {makeArrayResult(ids, CurrentMemoryContext), ObjectIdGetDatum(watch->reader)};
    QueryResult found = attach_run_query(&find_foreign_code, values);
    if (found.count)
        obstruct(watch, watch->source,
                 psprintf("would run %s of role %s with the rights of another",
                          query_text(&found, 0, 1), query_text(&found, 0, 2)));
}

static void watch_tables_under(AttachWatch *watch, Relation view, const WatchedTable *use) {
    RunAs before = run_as_owner();
    QueryResult stored = attach_run_query(&find_view, (Datum[]){ObjectIdGetDatum(watch->source)});
    List *seen = NIL;

    if (!stored.count) {
        obstruct(watch, watch->source, "was not attached to follow");
    } else {
        watch->number = DatumGetInt32(query_value(&stored, 0, 1, NULL));
        watch->reader_name = query_text(&stored, 0, 2);
        watch->reader =
            watch->reader_name ? get_role_oid(watch->reader_name, true) : view->rd_rel->relowner;
        if (!is_trusted(watch, watch->source)) {
            obstruct(watch, watch->source, "can no longer be read as the role that attached it");
            watch->reader = view->rd_rel->relowner;
        }
        watch_view(watch, use, 1, &seen);
        merge_relatives(watch);
        assign_routes(watch);
        check_code(watch, seen);
    }
    run_as_end(before);
}

AttachWatch *attach_watch(Relation source, const AttachMapping *mapping) {
    AttachWatch *watch = NG_NEW(AttachWatch, 1);
    WatchedTable *use = NG_NEW(WatchedTable, 1);
    const AttrNumber *columns = attach_columns(mapping, source);
    ListCell *cell, *member;

    watch->source = use->id = RelationGetRelid(source);
    watch->mapping = mapping;
    for (int i = 0; i < list_length(mapping->columns); i++)
        use->columns = bms_add_member(use->columns, columns[i]);
    if (mapping->must_not_follow)
        obstruct(watch, watch->source, "was not attached to follow");

    if (source->rd_rel->relkind != RELKIND_VIEW) {
        use->members = attach_relations(watch->source, AccessShareLock);
        watch->tables = list_make1(use);
    } else {
        if (source->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
            obstruct(watch, watch->source, "is temporary");
        watch_tables_under(watch, source, use);
    }
    if (!watch->tables)
        obstruct(watch, watch->source, "reads no table");
    foreach (cell, watch->tables)
        foreach (member, ((WatchedTable *)lfirst(cell))->members)
            check_member(watch, lfirst_oid(member));
    return watch;
}
