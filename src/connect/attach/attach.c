/* The functions attach, refresh and detach. */
#include "connect/attach/attach_links.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/trigger_call.h"
#include "connect/attach/attach_source.h"
#include "tables/node_tables.h"

#define FORGET(condition)                                                                          \
    "WITH links AS (DELETE FROM nodegroup._attached_rows WHERE " condition "), "                   \
    "faults AS (DELETE FROM nodegroup._attach_faults WHERE " condition "), "                       \
    "states AS (DELETE FROM nodegroup._attached_sources WHERE " condition "), "                    \
    "closures AS (DELETE FROM nodegroup._removed_closures WHERE " condition ") "                   \
    "DELETE FROM nodegroup.attachments WHERE " condition

#define THIS_SERVER "(SELECT system_identifier FROM pg_control_system())"

static const char record_refresh[] =
    "WITH faults AS (DELETE FROM nodegroup._attach_faults WHERE source = $1) "
    "INSERT INTO nodegroup._attached_sources "
    "SELECT source, mapping, source::text, " THIS_SERVER ", source, nodegroup._fingerprint(source) "
    "FROM nodegroup.attachments WHERE source = $1 "
    "ON CONFLICT (source) DO UPDATE SET (mapping, name, server, relation, fingerprint) = "
    "(excluded.mapping, excluded.name, excluded.server, excluded.relation, excluded.fingerprint)";

static char *name_of(Oid source) {
    return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(source)));
}

/* The mirror writes as the extension's owner, so setting it up takes the right to do the same. */
static void check_may_write_nodes(void) {
    static const AclMode modes[] = {ACL_INSERT, ACL_UPDATE, ACL_DELETE};
    Oid nodes = node_tables_nodes();

    for (size_t i = 0; i < lengthof(modes); i++)
        if (pg_class_aclcheck(nodes, GetUserId(), modes[i]) != ACLCHECK_OK)
            aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, "nodes");
    if (check_enable_rls(nodes, InvalidOid, true) == RLS_ENABLED)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security limits what you may write to \"nodes\""));
}

/* Calls for one source take turns, and none holds up the readers of a view. */
static void take_turn(Oid source) {
    check_may_write_nodes();
    LockDatabaseObject(extension_relation("attachments"), source, 0, ExclusiveLock);
}

static Relation open_source(Oid id) {
    Relation source = try_relation_open(id, AccessShareLock);

    if (!source)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("source %u does not exist", id));
    char kind = source->rd_rel->relkind;
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_VIEW &&
        kind != RELKIND_MATVIEW && kind != RELKIND_FOREIGN_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%s is not a table, a view or a foreign table", name_of(id)));
    if (IsCatalogRelation(source) || RELATION_IS_OTHER_TEMP(source) ||
        getExtensionOfObject(RelationRelationId, id) == get_extension_oid("nodegroup", false))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%s cannot be attached", name_of(id)));
    return source;
}

static void refuse_attached_relatives(Relation source) {
    Oid id = RelationGetRelid(source);
    List *relatives =
        list_concat(attach_relations(id, AccessShareLock),
                    source->rd_rel->relispartition ? get_partition_ancestors(id) : NIL);
    ListCell *cell;

    foreach (cell, relatives)
        if (lfirst_oid(cell) != id && attach_stored_mapping(lfirst_oid(cell)))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
                    errmsg("%s shares rows with %s, which is attached already", name_of(id),
                           name_of(lfirst_oid(cell))));
}

static Jsonb *require_attached(Oid source) {
    Jsonb *mapping = attach_stored_mapping(source);
    if (!mapping)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s is not attached", name_of(source)));
    return mapping;
}

static int64 count_mirrored(const AttachBatch *batch, const char *source_name) {
    int64 mirrored = 0, skipped = 0;
    ListCell *cell;

    foreach (cell, batch->entries) {
        const AttachEntry *entry = lfirst(cell);
        bool is_mirrored = entry->added && !entry->failure && !entry->record.error;
        mirrored += is_mirrored;
        skipped += entry->added - is_mirrored;
    }
    if (skipped)
        ereport(WARNING,
                errmsg_plural("%lld row of %s was skipped", "%lld rows of %s were skipped",
                              (unsigned long)skipped, (long long)skipped, source_name),
                errhint("See nodegroup.attach_errors."));
    return mirrored;
}

/*
 * A dump can hold a source without its rows. The first refresh after the restore would then delete
 * their nodes, with all that admins have put on them. `missing` are the links that have no row.
 */
static void refuse_unloaded_source(AttachBatch *batch, List *missing, bool is_live) {
    bool is_empty = list_length(missing) == list_length(batch->entries);

    /* An update knows of no earlier refresh, so to it an empty partition means nothing. */
    if (!missing ||
        !(is_empty || (is_live && !creating_extension && attach_has_unfilled_table(batch->source))))
        return;
    if (attach_run("SELECT FROM nodegroup._attached_sources "
                   "WHERE source = $1 AND relation = $1 AND server = " THIS_SERVER,
                   batch->source, NULL) ||
        !attach_run_entries("SELECT FROM" ATTACH_LINKED_ENTRIES "WHERE l.copies > 0 LIMIT 1", batch,
                            missing)
             .count)
        return;
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("%s seems to have been restored without its rows", name_of(batch->source)),
            errdetail("A refresh would delete their nodes."),
            errhint("Load the rows first, or call detach to keep the nodes.%s",
                    is_live ? " To delete them, TRUNCATE the empty table." : ""));
}

static int64 synchronize(Relation source, const AttachMapping *mapping) {
    Oid id = RelationGetRelid(source);
    const char *name = name_of(id);
    AttachBatch *batch = attach_batch_create(id, mapping, true);

    /* Writers wait, so that none falls between the scan and the triggers. */
    bool is_live = attach_is_live(source);
    if (is_live) {
        LockRelation(source, ShareRowExclusiveLock);
        attach_create_triggers(source, mapping);
    } else {
        if (attach_source_of(id) == id) /* It was live until it got a foreign partition. */
            attach_drop_triggers(id);
        attach_query(batch, source);
    }

    RunAs before = attach_as_owner();
    Snapshot snapshot = attach_register_snapshot();
    if (is_live) {
        attach_scan(batch, snapshot, attach_batch_add);
        attach_note_scan(id);
    }
    List *missing = attach_missing_entries(batch, snapshot);
    UnregisterSnapshot(snapshot);
    refuse_unloaded_source(batch, missing, is_live);
    attach_apply(batch, batch->entries);
    attach_run(record_refresh, id, NULL);
    run_as_end(before);
    return count_mirrored(batch, name);
}

static Jsonb *infer_mapping(Oid source) {
    Datum argument = ObjectIdGetDatum(source);
    QueryResult result = query_run_once(
        (SqlQuery){.text = "SELECT nodegroup._infer_mapping($1)", .types = {REGCLASSOID}},
        (QueryRun){.values = &argument, .read_only = true});
    Jsonb *mapping = DatumGetJsonbPCopy(query_value(&result, 0, 1, NULL));

    ereport(NOTICE, errmsg("inferred the mapping %s", JsonbToCString(NULL, &mapping->root, 0)),
            errhint("To change it, call attach again with a mapping."));
    return mapping;
}

static void store_mapping(Oid source, Jsonb *mapping) {
    const char *text = JsonbToCString(NULL, &mapping->root, 0);
    RunAs before = attach_as_owner();

    attach_run(FORGET("NOT EXISTS (SELECT FROM pg_class WHERE oid = source)"), source, NULL);

    /* Keys of another column mean nothing, so rows find their nodes by name. */
    attach_run("UPDATE nodegroup._attached_rows l SET key = 'nodegroup had key ' || md5(l.key) "
               "FROM nodegroup.attachments a WHERE l.source = $1 AND a.source = $1 AND "
               "coalesce(a.mapping->'key', a.mapping->'name') <> "
               "coalesce($2::jsonb->'key', $2::jsonb->'name')",
               source, text);
    attach_run("INSERT INTO nodegroup.attachments VALUES ($1, $2::jsonb) "
               "ON CONFLICT (source) DO UPDATE SET mapping = excluded.mapping",
               source, text);
    run_as_end(before);
}

PG_FUNCTION_INFO_V1(attach_attach);
Datum attach_attach(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("\"source\" must not be null"));
    Oid id = PG_GETARG_OID(0);

    take_turn(id);
    Relation source = open_source(id);
    Jsonb *document = PG_ARGISNULL(1) ? infer_mapping(id) : PG_GETARG_JSONB_P(1);
    const AttachMapping *mapping = attach_mapping_parse(document);

    refuse_attached_relatives(source);
    attach_check_readable(source, mapping);
    store_mapping(id, document);
    synchronize(source, mapping);
    relation_close(source, NoLock);
    PG_RETURN_JSONB_P(document);
}

PG_FUNCTION_INFO_V1(attach_refresh);
Datum attach_refresh(PG_FUNCTION_ARGS) {
    Oid id = PG_GETARG_OID(0);

    take_turn(id);
    const AttachMapping *mapping = attach_mapping_parse(require_attached(id));
    Relation source = open_source(id);
    attach_check_readable(source, mapping);
    int64 mirrored = synchronize(source, mapping);
    relation_close(source, NoLock);
    PG_RETURN_INT64(mirrored);
}

PG_FUNCTION_INFO_V1(attach_detach);
Datum attach_detach(PG_FUNCTION_ARGS) {
    Oid id = PG_GETARG_OID(0);

    take_turn(id);
    require_attached(id);
    Relation source = try_relation_open(id, AccessShareLock);
    if (source) {
        attach_drop_triggers(id);
        relation_close(source, NoLock);
    }

    RunAs before = attach_as_owner();
    attach_run(FORGET("source = $1"), id, NULL);
    run_as_end(before);
    PG_RETURN_VOID();
}

/*
 * Returns NULL if a change of the vocabulary has made the mapping invalid. That error leaves
 * nothing to clean up, so it is caught without a subtransaction, which a parallel query could not
 * start.
 */
static const AttachMapping *try_parse(Jsonb *document, NgError *error) {
    MemoryContext caller = CurrentMemoryContext;
    const AttachMapping *volatile mapping = NULL;

    PG_TRY();
    mapping = attach_mapping_parse(document);
    PG_CATCH();
    {
        if (geterrcode() != ERRCODE_INVALID_PARAMETER_VALUE)
            PG_RE_THROW();
        MemoryContextSwitchTo(caller);
        error->message = CopyErrorData()->message;
        FlushErrorState();
    }
    PG_END_TRY();
    return mapping;
}

PG_FUNCTION_INFO_V1(attach_fault);
Datum attach_fault(PG_FUNCTION_ARGS) {
    Relation source = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
    NgError error = {0};

    if (!source)
        PG_RETURN_TEXT_P(cstring_to_text("the source was dropped; call detach"));
    const AttachMapping *mapping = try_parse(PG_GETARG_JSONB_P(1), &error);
    if (!mapping || !attach_mapping_bind(mapping, source, &error))
        error.message = psprintf("%s; call attach with a new mapping", error.message);
    else if (attach_is_live(source) && !attach_has_all_triggers(source, mapping))
        error.message = "the trigger is missing, disabled or has another mapping; call refresh";
    relation_close(source, AccessShareLock);
    if (!error.message)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(error.message));
}

/* TRUNCATE ... RESTART IDENTITY hands the old ids to other nodes. */
PG_FUNCTION_INFO_V1(attach_forget_nodes);
Datum attach_forget_nodes(PG_FUNCTION_ARGS) {
    trigger_call_on(fcinfo, node_tables_nodes());

    RunAs before = attach_as_owner();
    attach_run("WITH links AS (DELETE FROM nodegroup._attached_rows), "
               "closures AS (DELETE FROM nodegroup._removed_closures) "
               "INSERT INTO nodegroup._attach_faults SELECT source, $2 FROM nodegroup.attachments",
               InvalidOid, "nodegroup.nodes was truncated");
    run_as_end(before);
    return PointerGetDatum(NULL);
}
