/*
 * The triggers on an attached table, and on the tables under an attached view. Each table has one
 * for rows and one for statements. They depend on no column, so a column's type can be altered.
 * A WHEN clause would spare large UPDATEs some work, but double the cost of a one-row UPDATE.
 *
 * `view` is always the number of a followed view, or zero for an attached table.
 */
#include "connect/attach/attach_triggers.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/extension.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "connect/attach/attach_run.h"
#include "connect/attach/attach_source.h"
#include "pg/extension.h"
#include "pg/restore.h"

#define WRITES (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE)

/* What a row trigger keeps for a statement. */
typedef struct WatchedColumns {
    bool is_incomplete; /* An argument names no column, so that every UPDATE counts. */
    int count, last;
    int numbers[FLEXIBLE_ARRAY_MEMBER];
} WatchedColumns;

static char *function_name(int view) {
    return pstrdup(view ? "_mirror_view" : "_mirror");
}

static Oid mirror_function(int view) {
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(function_name(view)),
                           PointerGetDatum(buildoidvector(NULL, 0)),
                           ObjectIdGetDatum(get_namespace_oid("nodegroup", false)));
}

/* A view is mirrored at the commit, and so needs no trigger at the end of a write. */
static int trigger_type(int view, bool for_rows) {
    return for_rows ? WRITES | TRIGGER_TYPE_ROW : TRIGGER_TYPE_TRUNCATE | (view ? 0 : WRITES);
}

static const Trigger *find_trigger(Relation relation, int view, bool for_rows) {
    Oid function = mirror_function(view);
    const TriggerDesc *triggers = relation->trigdesc;

    for (int i = 0; triggers && i < triggers->numtriggers; i++) {
        const Trigger *trigger = &triggers->triggers[i];
        if (trigger->tgfoid == function && trigger->tgtype == trigger_type(view, for_rows) &&
            (!view || (trigger->tgnargs > ARGUMENT_VIEW &&
                       strcmp(trigger->tgargs[ARGUMENT_VIEW], psprintf("%d", view)) == 0)))
            return trigger;
    }
    return NULL;
}

static bool fires(const Trigger *trigger) {
    return trigger && (trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
                       trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN);
}

static char *signature(Jsonb *mapping, const char *reader) {
    char *text = JsonbToCString(NULL, &mapping->root, 0);
    return reader ? psprintf("%s read by %s", text, reader) : text;
}

static bool has_signature(const Trigger *trigger, const char *text) {
    return trigger && trigger->tgnargs > 0 && !strcmp(trigger->tgargs[ARGUMENT_SIGNATURE], text);
}

static List *arguments_for(const AttachWatch *watch, const WatchedTable *table, bool for_rows) {
    const AttachMapping *mapping = watch->mapping;
    ListCell *cell;

    if (!for_rows)
        return watch->number ? list_make2("", psprintf("%d", watch->number)) : NIL;
    List *arguments = list_make1(signature(mapping->document, watch->reader_name));
    if (!watch->number)
        return list_concat(arguments, mapping->columns);

    arguments = lappend(arguments, psprintf("%d", watch->number));
    arguments = lappend(arguments, psprintf("%d", list_length(table->routes)));
    foreach (cell, table->routes) {
        const AttachRoute *route = lfirst(cell);
        arguments = lappend(arguments, pstrdup(route->table_column));
        arguments = lappend(arguments, list_nth(mapping->columns, route->column));
    }
    for (int column = -1; (column = bms_next_member(table->columns, column)) >= 0;)
        arguments = lappend(arguments, column ? get_attname(table->id, column, false) : "");
    return arguments;
}

static bool has_arguments(const Trigger *trigger, List *arguments) {
    bool is_same = trigger && trigger->tgnargs == list_length(arguments);

    for (int i = 0; is_same && i < trigger->tgnargs; i++)
        is_same = strcmp(trigger->tgargs[i], list_nth(arguments, i)) == 0;
    return is_same;
}

bool attach_has_row_trigger(Relation relation, const AttachMapping *mapping) {
    const Trigger *trigger = find_trigger(relation, 0, true);
    return fires(trigger) && has_signature(trigger, signature(mapping->document, NULL));
}

bool attach_is_signed(const AttachWatch *watch, Jsonb *mapping) {
    const char *text = signature(mapping, watch->reader_name);
    bool is_signed = true;
    ListCell *cell;

    foreach (cell, watch->tables) {
        Relation relation = table_open(((WatchedTable *)lfirst(cell))->id, AccessShareLock);
        is_signed &= has_signature(find_trigger(relation, watch->number, true), text);
        table_close(relation, NoLock);
    }
    return is_signed;
}

/* Whether the table and its members have the trigger with these arguments, in one of the modes. */
static bool has_triggers(const AttachWatch *watch, const WatchedTable *table, List *members,
                         bool for_rows, const char *modes) {
    List *arguments = arguments_for(watch, table, for_rows);
    bool has_all = true;
    ListCell *cell;

    foreach (cell, members) {
        Relation relation = table_open(lfirst_oid(cell), AccessShareLock);
        const Trigger *trigger = find_trigger(relation, watch->number, for_rows);
        has_all &= has_arguments(trigger, arguments) && strchr(modes, trigger->tgenabled);
        table_close(relation, NoLock);
    }
    return has_all;
}

bool attach_has_all_triggers(const AttachWatch *watch) {
    static const char firing[] = {TRIGGER_FIRES_ALWAYS, TRIGGER_FIRES_ON_ORIGIN, 0};
    bool has_all = true;
    ListCell *cell;

    foreach (cell, watch->tables) {
        const WatchedTable *table = lfirst(cell);
        has_all &= has_triggers(watch, table, table->members, true, firing) &&
                   has_triggers(watch, table, list_make1_oid(table->id), false, firing);
    }
    return has_all;
}

/* Returns zeros if there is none. It reads the catalog, to lock no ancestor of a partition. */
static Trigger look_up_trigger(Oid table, int type) {
    Oid function = mirror_function(0);
    Relation catalog = table_open(TriggerRelationId, AccessShareLock);
    Trigger found = {0};
    ScanKeyData key;

    ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
                ObjectIdGetDatum(table));
    SysScanDesc scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1, &key);
    for (HeapTuple row; !OidIsValid(found.tgoid) && (row = systable_getnext(scan));) {
        Form_pg_trigger trigger = (Form_pg_trigger)GETSTRUCT(row);
        if (trigger->tgfoid == function && trigger->tgtype == type)
            found = (Trigger){.tgoid = trigger->oid,
                              .tgenabled = trigger->tgenabled,
                              .tgisclone = OidIsValid(trigger->tgparentid)};
    }
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return found;
}

Oid attach_source_of(Oid table) {
    Trigger trigger = look_up_trigger(table, trigger_type(0, true));

    if (trigger.tgisclone)
        return attach_source_of(get_partition_parent(table, true));
    return OidIsValid(trigger.tgoid) ? table : InvalidOid;
}

bool attach_has_statement_trigger(Relation relation) {
    return fires(find_trigger(relation, 0, false));
}

bool attach_ancestors_have_statement_triggers(Relation relation) {
    Oid id = RelationGetRelid(relation);
    bool has_all = true;

    /* Logical replication fires no statement triggers. */
    if (SessionReplicationRole == SESSION_REPLICATION_ROLE_REPLICA)
        return false;
    if (!relation->rd_rel->relispartition)
        return !has_superclass(id);

    List *ancestors = get_partition_ancestors(id);
    ListCell *cell;
    foreach (cell, ancestors) {
        Trigger trigger = look_up_trigger(lfirst_oid(cell), trigger_type(0, false));
        has_all &= fires(&trigger);
    }
    return has_all;
}

bool attach_is_being_restored(Relation relation, int view_number) {
    return restore_is_loading() && relation->rd_rel->relispartition &&
           !find_trigger(relation, view_number, false);
}

/* The trigger fires in any session_replication_role, and is dropped with the extension or view. */
static void create_trigger(const AttachWatch *watch, Oid id, bool for_rows, List *arguments) {
    Relation relation = table_open(id, ShareRowExclusiveLock);
    const Trigger *old = find_trigger(relation, watch->number, for_rows);
    const char *kind = for_rows ? "rows" : "statements";
    CreateTrigStmt *statement = makeNode(CreateTrigStmt);
    ObjectAddress parent;
    ListCell *cell;

    statement->replace = old != NULL;
    statement->trigname = old             ? pstrdup(old->tgname)
                          : watch->number ? psprintf("nodegroup_view_%d_%s", watch->number, kind)
                                          : psprintf("nodegroup_%s", kind);
    statement->funcname =
        list_make2(makeString("nodegroup"), makeString(function_name(watch->number)));
    foreach (cell, arguments)
        statement->args = lappend(statement->args, makeString(lfirst(cell)));
    statement->row = for_rows;
    statement->timing = TRIGGER_TYPE_AFTER;
    statement->events = (int16)(trigger_type(watch->number, for_rows) & TRIGGER_TYPE_EVENT_MASK);
    table_close(relation, NoLock);

    ObjectAddress trigger = CreateTriggerFiringOn(
        statement, NULL, id, InvalidOid, InvalidOid, InvalidOid, mirror_function(watch->number),
        InvalidOid, NULL, false, false, TRIGGER_FIRES_ALWAYS);
    ObjectAddressSet(parent, ExtensionRelationId, get_extension_oid("nodegroup", false));
    recordDependencyOn(&trigger, &parent, DEPENDENCY_AUTO_EXTENSION);
    ObjectAddressSet(parent, RelationRelationId, watch->source);
    if (watch->number)
        recordDependencyOn(&trigger, &parent, DEPENDENCY_AUTO);
    CommandCounterIncrement();
}

/* Lists the tables that have a trigger of the view. */
static List *tables_with_triggers(int view) {
    static SqlQuery query = {.text =
                                 "SELECT DISTINCT tgrelid FROM pg_trigger WHERE tgfoid = $1 AND "
                                 "split_part(encode(tgargs, 'escape'), E'\\\\000', 2) = $2::text",
                             .types = {OIDOID, INT4OID}};
    RunAs before = run_as_owner();
    QueryResult found = attach_run_query(
        &query, (Datum[]){ObjectIdGetDatum(mirror_function(view)), Int32GetDatum(view)});
    List *tables = NIL;

    run_as_end(before);
    for (uint64 i = 0; i < found.count; i++)
        tables = lappend_oid(tables, DatumGetObjectId(query_value(&found, i, 1, NULL)));
    return tables;
}

static void drop_triggers(List *tables, int view) {
    ListCell *cell;

    foreach (cell, tables)
        for (int for_rows = 0; for_rows < 2; for_rows++) {
            Relation relation = try_relation_open(lfirst_oid(cell), AccessShareLock);
            const Trigger *trigger = relation ? find_trigger(relation, view, for_rows) : NULL;
            ObjectAddress address;

            if (trigger && !trigger->tgisclone) {
                ObjectAddressSet(address, TriggerRelationId, trigger->tgoid);
                performDeletion(&address, DROP_RESTRICT, 0);
                CommandCounterIncrement();
            }
            if (relation)
                relation_close(relation, NoLock);
        }
}

List *attach_lock_writers(Oid source, int view_number) {
    List *tables = NIL;
    ListCell *cell;

    if (view_number)
        tables = tables_with_triggers(view_number);
    else if (attach_source_of(source) == source)
        tables = attach_relations(source, AccessShareLock);
    foreach (cell, tables)
        LockRelationOid(lfirst_oid(cell), ShareRowExclusiveLock);
    return tables;
}

/* All writers go first, since one of a view's table needs to read the others as it commits. */
void attach_drop_triggers(Oid source, int view_number) {
    drop_triggers(attach_lock_writers(source, view_number), view_number);
}

static void place_on(const AttachWatch *watch, const WatchedTable *table, const char *modes) {
    bool is_partitioned = get_rel_relkind(table->id) == RELKIND_PARTITIONED_TABLE;
    ListCell *cell;

    /* Partitions inherit row triggers, and other children nothing. */
    foreach (cell, table->members) {
        Oid id = lfirst_oid(cell);
        List *alone = list_make1_oid(id);

        if ((id == table->id || !is_partitioned) &&
            !has_triggers(watch, table, is_partitioned ? table->members : alone, true, modes))
            create_trigger(watch, id, true, arguments_for(watch, table, true));
        if (!has_triggers(watch, table, alone, false, modes))
            create_trigger(watch, id, false, arguments_for(watch, table, false));
    }
}

void attach_place_triggers(const AttachWatch *watch, bool enables) {
    static const char always[] = {TRIGGER_FIRES_ALWAYS, 0};
    static const char any[] = {TRIGGER_FIRES_ALWAYS, TRIGGER_FIRES_ON_ORIGIN,
                               TRIGGER_FIRES_ON_REPLICA, TRIGGER_DISABLED, 0};
    ListCell *cell;

    if (watch->obstacle) {
        attach_drop_triggers(watch->source, watch->number);
        return;
    }
    if (watch->number) {
        List *needless = tables_with_triggers(watch->number);
        foreach (cell, watch->tables)
            needless = list_difference_oid(needless, ((WatchedTable *)lfirst(cell))->members);
        drop_triggers(needless, watch->number);
    }
    foreach (cell, watch->tables)
        place_on(watch, lfirst(cell), enables ? always : any);
}

static const WatchedColumns *watched_columns(FunctionCallInfo fcinfo, int first) {
    const TriggerData *data = (TriggerData *)fcinfo->context;
    const Trigger *trigger = data->tg_trigger;
    WatchedColumns *columns = fcinfo->flinfo->fn_extra;

    if (columns)
        return columns;
    columns = MemoryContextAllocZero(
        fcinfo->flinfo->fn_mcxt, sizeof(WatchedColumns) + sizeof(int) * (size_t)trigger->tgnargs);
    for (int i = first; i < trigger->tgnargs; i++) {
        int number = column_named(RelationGetDescr(data->tg_relation), trigger->tgargs[i]);
        columns->numbers[columns->count++] = number;
        columns->last = Max(columns->last, number);
        columns->is_incomplete |= number <= 0;
    }
    fcinfo->flinfo->fn_extra = columns;
    return columns;
}

/* Goes by the bytes, since another trigger may have set a column that the UPDATE did not. */
bool attach_is_idle_update(FunctionCallInfo fcinfo, int first_column) {
    const TriggerData *data = (TriggerData *)fcinfo->context;
    TupleTableSlot *before = data->tg_trigslot, *after = data->tg_newslot;

    if (!TRIGGER_FIRED_BY_UPDATE(data->tg_event))
        return false;
    const WatchedColumns *columns = watched_columns(fcinfo, first_column);
    if (columns->is_incomplete)
        return false;
    slot_getsomeattrs(before, columns->last);
    slot_getsomeattrs(after, columns->last);
    for (int i = 0; i < columns->count; i++) {
        int at = columns->numbers[i] - 1;
        Form_pg_attribute type = TupleDescAttr(RelationGetDescr(data->tg_relation), at);

        if (before->tts_isnull[at] != after->tts_isnull[at] ||
            (!after->tts_isnull[at] && !datumIsEqual(before->tts_values[at], after->tts_values[at],
                                                     type->attbyval, type->attlen)))
            return false;
    }
    return true;
}

/*
 * The mirror cannot work while the extension's schema is renamed, or until the extension is updated
 * to this library's version. The update refreshes the source, and a renaming changes its
 * fingerprint.
 */
bool attach_is_paused(void) {
    return !OidIsValid(get_namespace_oid("nodegroup", true)) || !extension_is_current();
}
