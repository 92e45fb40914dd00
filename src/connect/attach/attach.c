/* The functions attach, refresh and detach. */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/objectaddress.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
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

#include "connect/attach/attach_capture.h"
#include "connect/attach/attach_compare.h"
#include "connect/attach/attach_follow.h"
#include "connect/attach/attach_lookup.h"
#include "connect/attach/attach_run.h"
#include "connect/attach/attach_source.h"
#include "connect/attach/attach_triggers.h"
#include "pg/access_level.h"
#include "pg/extension.h"
#include "pg/subtransaction.h"
#include "pg/trigger_call.h"
#include "tables/nodes/node_tables.h"

/* These tables have rows about a source, in a column of that name. */
static const char *const source_tables[] = {
    "_attached_rows",    "_attached_via",   "_attach_faults", "_removed_closures",
    "_attached_sources", "_followed_views", "attachments"};

/* $2 says whether the source follows its writes. */
static const char record_refresh[] =
    "WITH faults AS (DELETE FROM nodegroup._attach_faults WHERE source = $1), "
    "a AS (UPDATE nodegroup.attachments SET follows = $2::boolean, refreshed_at = nodegroup._now() "
    "WHERE source = $1 RETURNING source, mapping, follows, refreshed_at) "
    "INSERT INTO nodegroup._attached_sources SELECT a.*, source::text, NULL, " ATTACH_THIS_SERVER
    ", source, nodegroup._fingerprint(source) FROM a ON CONFLICT (source) DO UPDATE "
    "SET (mapping, follows, refreshed_at, name, server, relation, fingerprint) = "
    "(excluded.mapping, excluded.follows, excluded.refreshed_at, excluded.name, excluded.server, "
    "excluded.relation, excluded.fingerprint)";

#define IS_DROPPED "NOT EXISTS (SELECT FROM pg_class WHERE oid = s.source)"

static SqlQuery find_predecessor = {
    .text = "SELECT source FROM nodegroup._attached_sources s "
            "WHERE $1::text IN (name, former_name) AND " IS_DROPPED
            " AND NOT EXISTS (SELECT FROM nodegroup.attachments WHERE source = $1) "
            "ORDER BY name = $1::text DESC, refreshed_at DESC LIMIT 1",
    .types = {REGCLASSOID}};

static SqlQuery find_superseded = {
    .text = "SELECT source FROM nodegroup.attachments s WHERE " IS_DROPPED
            " AND NOT EXISTS (SELECT FROM nodegroup._attached_rows l "
            "JOIN nodegroup.nodes n ON n.id = l.node_id WHERE l.source = s.source) "
            "AND NOT EXISTS (SELECT FROM nodegroup._removed_closures WHERE source = s.source)"};

static SqlQuery find_number = {.text =
                                   "SELECT number FROM nodegroup._followed_views WHERE source = $1",
                               .types = {REGCLASSOID}};

/* The mirror writes as the extension's owner, so setting it up takes the right to do the same. */
static void check_may_write_nodes(void) {
    static const AclMode modes[] = {ACL_INSERT, ACL_UPDATE, ACL_DELETE};
    Oid nodes = node_tables_nodes();

    for (size_t i = 0; i < lengthof(modes); i++)
        if (pg_class_aclcheck(nodes, GetUserId(), modes[i]) != ACLCHECK_OK)
            access_level_refuse("nodes", "admin");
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
                errmsg("%s is not a table, a view or a foreign table", attach_name_of(id)));
    if (IsCatalogRelation(source) || RELATION_IS_OTHER_TEMP(source) ||
        getExtensionOfObject(RelationRelationId, id) == get_extension_oid("nodegroup", false))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%s cannot be attached", attach_name_of(id)));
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
                    errmsg("%s shares rows with %s, which is attached already", attach_name_of(id),
                           attach_name_of(lfirst_oid(cell))));
}

static Jsonb *require_attached(Oid source) {
    Jsonb *mapping = attach_stored_mapping(source);
    if (!mapping)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s is not attached", attach_name_of(source)));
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

static void scan_table(void *argument) {
    AttachBatch *batch = argument;
    Snapshot snapshot = attach_register_snapshot();

    attach_scan(batch, snapshot, attach_batch_add);
    UnregisterSnapshot(snapshot);
}

/* Few tables have a row that raises an error, so the first scan spares each row a subtransaction.
 */
static AttachBatch *refresh_table(const AttachWatch *watch) {
    AttachBatch *batch = attach_batch_create(watch->source, watch->mapping, false);
    RunAs before = attach_as_owner();

    if (subtransaction_catch(scan_table, batch)) {
        batch = attach_batch_create(watch->source, watch->mapping, true);
        scan_table(batch);
    }
    batch->careful = true;
    attach_note_scan(watch->source);

    Snapshot snapshot = attach_register_snapshot();
    List *missing = attach_missing_entries(batch, snapshot);
    UnregisterSnapshot(snapshot);
    attach_refuse_unloaded(batch, missing);
    attach_lock_and_apply(batch, batch->entries);
    run_as_end(before);
    return batch;
}

static int64 synchronize(Relation source, const AttachWatch *watch) {
    bool is_table = attach_is_live(source);
    Oid reader = is_table ? InvalidOid : attach_reader_of(source);

    /* A table's writers wait, so that none falls between the scan and the triggers. */
    if (is_table)
        attach_lock_writers(watch->source, 0);
    attach_place_triggers(watch, true);
    const AttachBatch *batch =
        is_table ? refresh_table(watch) : attach_refresh_by_query(watch, reader);

    RunAs before = attach_as_owner();
    attach_run(record_refresh, watch->source, watch->obstacle ? "false" : "true");
    run_as_end(before);
    return count_mirrored(batch, attach_name_of(watch->source));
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

static void run_on_each_table(const char *verb, const char *rest, Oid source, const char *text) {
    for (size_t i = 0; i < lengthof(source_tables); i++)
        attach_run(psprintf("%s nodegroup.%s %s", verb, source_tables[i], rest), source, text);
}

/* Returns zero unless the source is a view that was attached to follow. */
static int number_of(Oid source) {
    QueryResult view = attach_run_query(&find_number, (Datum[]){ObjectIdGetDatum(source)});
    return view.count ? DatumGetInt32(query_value(&view, 0, 1, NULL)) : 0;
}

static void forget(Oid source) {
    attach_drop_triggers(source, number_of(source));
    run_on_each_table("DELETE FROM", "WHERE source = $1", source, NULL);
}

/* A source that was dropped and made again has another OID, and takes over by its name. */
static void succeed_dropped(Oid source) {
    QueryResult dropped = attach_run_query(&find_predecessor, (Datum[]){ObjectIdGetDatum(source)});

    if (!dropped.count)
        return;
    Oid predecessor = DatumGetObjectId(query_value(&dropped, 0, 1, NULL));
    attach_drop_triggers(predecessor, number_of(predecessor));
    run_on_each_table("UPDATE", "SET source = $1 WHERE source = $2::oid", source,
                      psprintf("%u", predecessor));
    attach_run("UPDATE nodegroup._attached_sources SET relation = $1 WHERE source = $1 "
               "AND relation = $2::oid",
               source, psprintf("%u", predecessor));
}

/* A dropped source is kept while it has nodes, for a successor to take over. */
static void forget_superseded(void) {
    RunAs before = attach_as_owner();
    QueryResult dropped = attach_run_query(&find_superseded, NULL);

    for (uint64 i = 0; i < dropped.count; i++)
        forget(DatumGetObjectId(query_value(&dropped, i, 1, NULL)));
    run_as_end(before);
}

/* The lock keeps two views from getting one number. */
static void store_view(Relation view, Oid reader) {
    LockDatabaseObject(extension_relation("attachments"), InvalidOid, 0, ExclusiveLock);
    attach_run("INSERT INTO nodegroup._followed_views SELECT $1, coalesce(max(number), 0) + 1, "
               "nullif($2, '') FROM nodegroup._followed_views "
               "ON CONFLICT (source) DO UPDATE SET reader = excluded.reader",
               RelationGetRelid(view),
               reader == view->rd_rel->relowner ? NULL : GetUserNameFromId(reader, false));
}

static void store_mapping(Relation relation, Jsonb *mapping) {
    Oid source = RelationGetRelid(relation);
    const char *text = JsonbToCString(NULL, &mapping->root, 0);
    Oid reader =
        relation->rd_rel->relkind == RELKIND_VIEW ? attach_reader_of(relation) : InvalidOid;
    RunAs before = attach_as_owner();

    succeed_dropped(source);

    /* Writers end first, since they need the rows that are changed below before they can commit. */
    attach_lock_writers(source, number_of(source));
    if (OidIsValid(reader))
        store_view(relation, reader);
    else
        attach_run("DELETE FROM nodegroup._followed_views WHERE source = $1", source, NULL);

    /* Keys of another column mean nothing, so rows find their nodes by name. */
    attach_run("UPDATE nodegroup._attached_rows l SET key = 'nodegroup had key ' || md5(l.key) "
               "FROM nodegroup.attachments a WHERE l.source = $1 AND a.source = $1 AND "
               "coalesce(a.mapping->'key', a.mapping->'name') <> "
               "coalesce($2::jsonb->'key', $2::jsonb->'name')",
               source, text);
    attach_run("DELETE FROM nodegroup._attached_via WHERE source = $1", source, NULL);
    attach_run("INSERT INTO nodegroup.attachments (source, mapping, follows) "
               "VALUES ($1, $2::jsonb, false) "
               "ON CONFLICT (source) DO UPDATE SET mapping = excluded.mapping",
               source, text);
    run_as_end(before);
}

static void report_obstacle(const AttachWatch *watch, int level) {
    if (watch->obstacle)
        ereport(level, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("%s can follow its changes only on refresh", attach_name_of(watch->source)),
                errdetail("The cause is that %s.", watch->obstacle));
}

static void check_may_place_triggers(const AttachWatch *watch) {
    ListCell *cell;

    foreach (cell, watch->number && !watch->obstacle ? watch->tables : NIL) {
        Oid table = ((WatchedTable *)lfirst(cell))->id;
        if (pg_class_aclcheck(table, GetUserId(), ACL_TRIGGER) != ACLCHECK_OK)
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("permission denied for table %s", get_rel_name(table)),
                    errhint("To follow its tables, a view needs TRIGGER on them. "
                            "With \"follow\": false in the mapping, it is left to refresh."));
    }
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
    store_mapping(source, document);

    const AttachWatch *watch = attach_watch(source, mapping);
    attach_check_routes(watch);
    if (mapping->must_follow)
        report_obstacle(watch, ERROR);
    else if (watch->number && watch->tables && !mapping->must_not_follow)
        report_obstacle(watch, NOTICE);
    if (source->rd_rel->relkind == RELKIND_RELATION && find_inheritance_children(id, NoLock))
        ereport(NOTICE,
                errmsg("the rows of tables that inherit from %s are no nodes", attach_name_of(id)),
                errhint("To include them, attach a view that selects from it."));
    check_may_place_triggers(watch);
    synchronize(source, watch);
    forget_superseded();
    relation_close(source, NoLock);
    PG_RETURN_JSONB_P(document);
}

PG_FUNCTION_INFO_V1(attach_refresh);
Datum attach_refresh(PG_FUNCTION_ARGS) {
    Oid id = PG_GETARG_OID(0);

    take_turn(id);
    require_attached(id);
    Relation source = open_source(id); /* This waits for a command that renames a column. */
    const AttachMapping *mapping = attach_mapping_parse(require_attached(id));
    attach_check_readable(source, mapping);

    const AttachWatch *watch = attach_watch(source, mapping);
    if (attach_was_following(id))
        report_obstacle(watch, NOTICE);
    int64 mirrored = synchronize(source, watch);
    relation_close(source, NoLock);
    PG_RETURN_INT64(mirrored);
}

/* A restore may bring a source's links and lose its attachment. */
static bool has_links(Oid source) {
    RunAs before = run_as_owner();
    uint64 found =
        attach_run("SELECT FROM nodegroup._attached_rows WHERE source = $1 LIMIT 1", source, NULL);

    run_as_end(before);
    return found > 0;
}

PG_FUNCTION_INFO_V1(attach_detach);
Datum attach_detach(PG_FUNCTION_ARGS) {
    Oid id = PG_GETARG_OID(0);

    take_turn(id);
    if (!attach_stored_mapping(id) && !has_links(id))
        require_attached(id);
    LockRelationOid(id, AccessShareLock);

    RunAs before = attach_as_owner();
    forget(id);
    run_as_end(before);
    PG_RETURN_VOID();
}

/* TRUNCATE ... RESTART IDENTITY hands the old ids to other nodes. */
PG_FUNCTION_INFO_V1(attach_forget_nodes);
Datum attach_forget_nodes(PG_FUNCTION_ARGS) {
    trigger_call_on(fcinfo, node_tables_nodes());

    RunAs before = attach_as_owner();
    attach_run("WITH links AS (DELETE FROM nodegroup._attached_rows), "
               "tags AS (DELETE FROM nodegroup._attached_via), "
               "closures AS (DELETE FROM nodegroup._removed_closures) "
               "INSERT INTO nodegroup._attach_faults SELECT source, $2 FROM nodegroup.attachments",
               InvalidOid, "nodegroup.nodes was truncated");
    run_as_end(before);
    return PointerGetDatum(NULL);
}
