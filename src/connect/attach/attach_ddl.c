/* Follows the commands that alter an attached source, or a table under it. */
#include "connect/attach/attach_follow.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "tcop/deparse_utility.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "connect/attach/attach_lookup.h"
#include "connect/attach/attach_run.h"
#include "connect/attach/attach_source.h"
#include "connect/attach/attach_triggers.h"

static SqlQuery rename_column = {.text = "SELECT nodegroup._rename_mapped_column($1, $2, $3)",
                                 .types = {JSONBOID, TEXTOID, TEXTOID}};

/* $2 is the path to an object, and $3 a key that it may have. */
static SqlQuery rename_key = {
    .text = "SELECT coalesce(jsonb_set($1 #- ($2 || $3), $2 || $4, $1 #> ($2 || $3)), $1)",
    .types = {JSONBOID, TEXTARRAYOID, TEXTOID, TEXTOID}};

static void refuse_drops(const AlterTableStmt *statement, Oid source,
                         const AttachMapping *mapping) {
    ListCell *cell, *column;

    foreach (cell, statement->cmds) {
        const AlterTableCmd *step = lfirst(cell);
        if (step->subtype != AT_DropColumn || step->behavior == DROP_CASCADE)
            continue;
        foreach (column, mapping->columns)
            if (strcmp(step->name, lfirst(column)) == 0)
                ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
                        errmsg("cannot drop column \"%s\" of %s because it is mirrored into "
                               "nodegroup.nodes",
                               step->name, attach_name_of(source)),
                        errhint("First call nodegroup.attach with a mapping that lacks the column, "
                                "or nodegroup.detach."));
    }
}

static Jsonb *rewritten(SqlQuery *query, Datum *values) {
    QueryResult result = attach_run_query(query, values);
    return DatumGetJsonbP(query_value(&result, 0, 1, NULL));
}

static Jsonb *with_key_renamed(Jsonb *document, List *path, const char *old, const char *new) {
    return rewritten(&rename_key, (Datum[]){JsonbPGetDatum(document), attach_text_array(path),
                                            CStringGetTextDatum(old), CStringGetTextDatum(new)});
}

/* Returns the mapping as it must read after a table under the view, or its column, was renamed. */
static Jsonb *with_routes_renamed(const AttachMapping *mapping, const RenameStmt *statement,
                                  Oid table) {
    Oid schema = get_rel_namespace(table);
    bool is_column = statement->renameType == OBJECT_COLUMN;
    Jsonb *document = mapping->document;
    ListCell *cell;

    foreach (cell, mapping->routes) {
        char *written = pstrdup(((AttachRoute *)lfirst(cell))->table);
        if (!attach_names_table(written, schema,
                                is_column ? get_rel_name(table) : statement->relation->relname))
            continue;
        if (is_column)
            document = with_key_renamed(document, list_make2("via", written), statement->subname,
                                        statement->newname);
        else
            document =
                with_key_renamed(document, list_make1("via"), written,
                                 strchr(written, '.') ? attach_name_of(table) : statement->newname);
    }
    return document;
}

static Jsonb *after_renaming(const AttachMapping *mapping, const RenameStmt *statement, Oid altered,
                             bool is_source) {
    if (!is_source && (statement->renameType == OBJECT_COLUMN || !statement->subname))
        return with_routes_renamed(mapping, statement, altered);
    if (statement->renameType != OBJECT_COLUMN)
        return mapping->document;
    return rewritten(&rename_column, (Datum[]){JsonbPGetDatum(mapping->document),
                                               CStringGetTextDatum(statement->subname),
                                               CStringGetTextDatum(statement->newname)});
}

/*
 * Triggers that were signed for the old mapping are renewed on the extension's authority. A view
 * that has been replaced may read other tables, and there its owner must be allowed to add them.
 */
static void renew_triggers(Relation source, const AttachWatch *watch, Jsonb *old,
                           bool is_replaced) {
    bool is_signed = attach_is_signed(watch, old);
    ListCell *cell, *member;

    if (!is_signed && !is_replaced)
        return;
    foreach (cell, is_signed ? NIL : watch->tables)
        foreach (member, ((WatchedTable *)lfirst(cell))->members)
            if (pg_class_aclcheck(lfirst_oid(member), source->rd_rel->relowner, ACL_TRIGGER) !=
                ACLCHECK_OK)
                return;
    attach_place_triggers(watch, false);
    if (watch->number)
        attach_note_view(watch->number);
}

/*
 * Following a command locks all of the source's tables, which can deadlock with a command on
 * another of them. A restore runs such commands in parallel. It turns check_function_bodies off,
 * and brings the triggers of new tables itself.
 */
static bool must_follow(const Node *command, Oid source) {
    return IsA(command, RenameStmt) || IsA(command, AlterObjectSchemaStmt) ||
           IsA(command, ViewStmt) ||
           (get_rel_relkind(source) == RELKIND_VIEW && check_function_bodies);
}

static void follow_command(Relation source, Jsonb *stored, const AttachMapping *mapping,
                           Node *command, Oid altered, bool is_source) {
    Oid id = RelationGetRelid(source);

    if (mapping && IsA(command, RenameStmt)) {
        Jsonb *document = after_renaming(mapping, (RenameStmt *)command, altered, is_source);
        mapping = attach_mapping_parse(document);
        attach_run("WITH dumped AS (UPDATE nodegroup._attached_sources SET mapping = $2::jsonb "
                   "WHERE source = $1 AND mapping <> $2::jsonb) "
                   "UPDATE nodegroup.attachments SET mapping = $2::jsonb "
                   "WHERE source = $1 AND mapping <> $2::jsonb",
                   id, JsonbToCString(NULL, &document->root, 0));
    }
    attach_run("UPDATE nodegroup._attached_sources SET name = $1::text, former_name = name "
               "WHERE source = $1 AND name <> $1::text",
               id, NULL);
    if (!mapping || !attach_mapping_bind(mapping, source, &(NgError){0}))
        return;

    const AttachWatch *watch = attach_watch(source, mapping);
    bool is_replaced = IsA(command, ViewStmt);
    if (!watch->obstacle && (IsA(command, RenameStmt) || is_replaced || watch->number))
        renew_triggers(source, watch, stored, is_replaced);
}

PG_FUNCTION_INFO_V1(attach_follow_command);
Datum attach_follow_command(PG_FUNCTION_ARGS) {
    Oid id = PG_GETARG_OID(0);
    Node *command = ((CollectedCommand *)PG_GETARG_POINTER(1))->parsetree;
    bool is_source = PG_GETARG_BOOL(3);
    Jsonb *stored = attach_is_paused() ? NULL : attach_stored_mapping(id);

    if (!stored)
        PG_RETURN_VOID();
    RunAs before = attach_as_owner();
    const AttachMapping *mapping = attach_mapping_try_parse(stored, &(NgError){0});
    if (mapping && is_source && IsA(command, AlterTableStmt))
        refuse_drops((AlterTableStmt *)command, id, mapping);

    Relation source = must_follow(command, id) ? try_relation_open(id, AccessShareLock) : NULL;
    if (source) {
        if (!RELATION_IS_OTHER_TEMP(source))
            follow_command(source, stored, mapping, command, PG_GETARG_OID(2), is_source);
        relation_close(source, NoLock);
    }
    run_as_end(before);
    PG_RETURN_VOID();
}
