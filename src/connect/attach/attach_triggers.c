/*
 * The triggers on an attached table. They name no column, so the table can be altered freely.
 * A WHEN clause would spare large UPDATEs some work, but double the cost of a one-row UPDATE.
 * The row trigger's arguments are the mapping and its columns. The mirror needs that mapping and
 * the stored one to agree, so neither side can widen it without the other.
 */
#include "connect/attach/attach_source.h"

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
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/restore.h"

#define WRITES (TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE)
#define ROW_TRIGGER (WRITES | TRIGGER_TYPE_ROW)
#define STATEMENT_TRIGGER (WRITES | TRIGGER_TYPE_TRUNCATE)

static Oid mirror_function(void) {
    return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("_mirror"),
                           PointerGetDatum(buildoidvector(NULL, 0)),
                           ObjectIdGetDatum(get_namespace_oid("nodegroup", false)));
}

static const Trigger *find_trigger(Relation relation, int type) {
    Oid function = mirror_function();
    const TriggerDesc *triggers = relation->trigdesc;

    for (int i = 0; triggers && i < triggers->numtriggers; i++)
        if (triggers->triggers[i].tgfoid == function && triggers->triggers[i].tgtype == type)
            return &triggers->triggers[i];
    return NULL;
}

static bool fires(const Trigger *trigger) {
    return trigger && (trigger->tgenabled == TRIGGER_FIRES_ALWAYS ||
                       trigger->tgenabled == TRIGGER_FIRES_ON_ORIGIN);
}

static char *mapping_text(const AttachMapping *mapping) {
    return JsonbToCString(NULL, &mapping->document->root, 0);
}

bool attach_has_row_trigger(Relation relation, const AttachMapping *mapping) {
    const Trigger *trigger = find_trigger(relation, ROW_TRIGGER);
    return fires(trigger) && trigger->tgnargs > 0 &&
           strcmp(trigger->tgargs[0], mapping_text(mapping)) == 0;
}

static bool fires_always(const Trigger *trigger) {
    return !trigger || trigger->tgenabled == TRIGGER_FIRES_ALWAYS;
}

/* With `always`, the triggers must also fire when session_replication_role is replica. */
static bool has_triggers(Relation source, const AttachMapping *mapping, bool always) {
    List *relations = attach_relations(RelationGetRelid(source), AccessShareLock);
    bool has_all = true;
    ListCell *cell;

    foreach (cell, relations) {
        Relation relation = table_open(lfirst_oid(cell), NoLock);
        const Trigger *statements = find_trigger(relation, STATEMENT_TRIGGER);
        has_all &= attach_has_row_trigger(relation, mapping) &&
                   (statements ? fires(statements) : relation != source);
        if (always)
            has_all &=
                fires_always(statements) && fires_always(find_trigger(relation, ROW_TRIGGER));
        table_close(relation, NoLock);
    }
    return has_all;
}

bool attach_has_all_triggers(Relation source, const AttachMapping *mapping) {
    return has_triggers(source, mapping, false);
}

/* Returns zeros if there is none. It reads the catalog, so as not to lock a partition's ancestor.
 */
static Trigger look_up_trigger(Oid table, int type) {
    Oid function = mirror_function();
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
    Trigger trigger = look_up_trigger(table, ROW_TRIGGER);

    if (trigger.tgisclone)
        return attach_source_of(get_partition_parent(table, true));
    return OidIsValid(trigger.tgoid) ? table : InvalidOid;
}

bool attach_has_statement_trigger(Relation relation) {
    return fires(find_trigger(relation, STATEMENT_TRIGGER));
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
        Trigger trigger = look_up_trigger(lfirst_oid(cell), STATEMENT_TRIGGER);
        has_all &= fires(&trigger);
    }
    return has_all;
}

bool attach_is_being_restored(Relation relation) {
    return restore_is_loading() && relation->rd_rel->relispartition &&
           !find_trigger(relation, STATEMENT_TRIGGER);
}

/* The trigger fires in any session_replication_role, and is dropped with the extension. */
static void create_trigger(Relation relation, const char *name, int type, List *arguments) {
    CreateTrigStmt *statement = makeNode(CreateTrigStmt);
    ObjectAddress extension;

    statement->trigname = pstrdup(name);
    statement->funcname = list_make2(makeString("nodegroup"), makeString("_mirror"));
    statement->args = arguments;
    statement->row = (type & TRIGGER_TYPE_ROW) != 0;
    statement->timing = TRIGGER_TYPE_AFTER;
    statement->events = (int16)(type & TRIGGER_TYPE_EVENT_MASK);
    ObjectAddress trigger = CreateTriggerFiringOn(
        statement, NULL, RelationGetRelid(relation), InvalidOid, InvalidOid, InvalidOid,
        mirror_function(), InvalidOid, NULL, false, false, TRIGGER_FIRES_ALWAYS);
    ObjectAddressSet(extension, ExtensionRelationId, get_extension_oid("nodegroup", false));
    recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);
    CommandCounterIncrement();
}

void attach_create_triggers(Relation source, const AttachMapping *mapping) {
    List *relations = attach_relations(RelationGetRelid(source), ShareRowExclusiveLock);
    ListCell *cell;

    if (!has_triggers(source, mapping, true)) {
        List *arguments = list_make1(makeString(mapping_text(mapping)));
        foreach (cell, mapping->columns)
            arguments = lappend(arguments, makeString(lfirst(cell)));
        attach_drop_triggers(RelationGetRelid(source));
        create_trigger(source, "nodegroup_rows", ROW_TRIGGER, arguments);
    }

    /* Partitions inherit row triggers only. */
    foreach (cell, relations) {
        Relation relation = table_open(lfirst_oid(cell), NoLock);
        if (!find_trigger(relation, STATEMENT_TRIGGER))
            create_trigger(relation, "nodegroup_statements", STATEMENT_TRIGGER, NIL);
        table_close(relation, NoLock);
    }
}

static void drop_trigger(Oid table, int type) {
    Relation relation = relation_open(table, AccessShareLock);
    const Trigger *trigger = find_trigger(relation, type);

    if (trigger && !trigger->tgisclone) {
        ObjectAddress address;
        ObjectAddressSet(address, TriggerRelationId, trigger->tgoid);
        performDeletion(&address, DROP_RESTRICT, 0);
        CommandCounterIncrement();
    }
    relation_close(relation, NoLock);
}

void attach_drop_triggers(Oid source) {
    List *relations = attach_relations(source, ShareRowExclusiveLock);
    ListCell *cell;

    drop_trigger(source, ROW_TRIGGER);
    foreach (cell, relations)
        drop_trigger(lfirst_oid(cell), STATEMENT_TRIGGER);
}
