/*
 * Keeps what is stored in step with the vocabulary. When a name becomes an alias, the nodes that
 * carry it are rewritten as if they had been registered afterwards. A change to a name that an
 * unfinished reservation uses is refused, since the booking and its nodes would no longer speak of
 * the same thing, and that thing could be booked again.
 */
#include "tables/nodes/vocabulary.h"

#include "access/htup_details.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "pg/extension.h"
#include "pg/restore.h"
#include "pg/run_as.h"
#include "pg/trigger_call.h"
#include "tables/nodes/node_tables.h"
#include "tables/nodes/node_values.h"

/* What a row of terms or aliases says, notes aside. Members that do not apply are NULL. */
typedef struct Definition {
    const char *name, *kind, *term, *unit, *value;
} Definition;

/* In these queries $1 is a name. If it is the spelling of a value, $2 is the value's term. */
#define NODE_HAS_SPELLING "n.properties -> $2 ? $1"

/*
 * A request may have the name anywhere, in a formula too, so any whole word of its text counts.
 * A new spelling also joins two groups, of which a reservation may hold one.
 */
#define FIND_BOOKING                                                                               \
    "WITH unfinished AS (SELECT * FROM nodegroup.allocations WHERE NOT maintenance"                \
    "  AND coalesce(upper(during), 'infinity') > nodegroup._now())"                                \
    " SELECT FROM unfinished WHERE CASE WHEN $2 IS NULL"                                           \
    "  THEN nodegroup.amount(share, $1) <> 0 OR $1 = ANY (exclusive_groups) OR group_key ? $1"     \
    "  ELSE $2 = ANY (exclusive_groups)"                                                           \
    "   AND EXISTS (SELECT FROM nodegroup.nodes n WHERE " NODE_HAS_SPELLING ") END"                \
    " UNION ALL"                                                                                   \
    " SELECT FROM nodegroup.reservations WHERE id IN (SELECT reservation FROM unfinished)"         \
    "  AND ($2 IS NULL AND nodegroup.amount(pooled, $1) <> 0"                                      \
    "  OR request::text COLLATE \"C\" ~ (CASE WHEN $2 IS NULL THEN '(?i)' ELSE '' END"             \
    "   || '(?:\\W|\\\\[nrt])' || regexp_replace($1 COLLATE \"C\", '[[:punct:]]', '\\\\\\&', 'g')" \
    "   || '\\W'))"                                                                                \
    " UNION ALL SELECT FROM nodegroup._group_maintenance"                                          \
    "  WHERE coalesce(upper(during), 'infinity') > nodegroup._now()"                               \
    "  AND CASE WHEN $2 IS NULL THEN group_key ? $1 ELSE group_key -> $2 ? $1 END"                 \
    " LIMIT 1"

/*
 * Each value comes with the rest of itself without the name. The normalizers leave that rest alone,
 * so that only this one name changes.
 */
#define FIND_NODES                                                                                 \
    "SELECT id, name, properties, properties - coalesce($2, $1), load_scaling, load_scaling - $1," \
    "  capacity, (capacity::jsonb - $1)::nodegroup.resources"                                      \
    " FROM nodegroup.nodes n WHERE CASE WHEN $2 IS NOT NULL THEN " NODE_HAS_SPELLING               \
    "  ELSE properties ? $1 OR load_scaling ? $1 OR nodegroup.amount(capacity, $1) <> 0 END"

#define FIND_METRICS                                                                               \
    "SELECT id, name, metrics, metrics - $1 FROM nodegroup.metrics"                                \
    " JOIN nodegroup.nodes ON id = node_id WHERE $2 IS NULL AND metrics ? $1"

/* The columns of those two queries. Each value is followed by its rest. */
enum {
    FOUND_ID = 1,
    FOUND_NAME,
    FOUND_DOCUMENT,
    FOUND_LOAD_SCALING = 5,
    FOUND_CAPACITY = 7,
};

/* Sees every commit, whatever the isolation level. */
static QueryResult run_on_latest(SqlQuery query, Datum *values, const char *nulls) {
    return query_run_once(
        query, (QueryRun){.values = values, .nulls = nulls, .snapshot = GetLatestSnapshot()});
}

static QueryResult find(const char *query, const char *name, const char *term) {
    Datum values[] = {CStringGetTextDatum(name), CStringGetTextDatum(term ? term : "")};
    return run_on_latest((SqlQuery){query, {TEXTOID, TEXTOID}}, values, term ? "  " : " n");
}

static void refuse_if_booked(const char *name, const char *term) {
    if (find(FIND_BOOKING, name, term).count)
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("cannot change what \"%s\" means while a reservation uses it", name),
                errdetail("An unfinished reservation holds it, or names it in its request."),
                errhint("Make the change once such reservations have ended or been released."));
}

static __attribute__((noreturn)) void refuse_node(const QueryResult *found, uint64 row,
                                                  NgError *error) {
    const char *name = query_text(found, row, FOUND_NAME);

    node_blame(error, name, strlen(name));
    error->detail = "An alias also applies to the nodes that are already registered.";
    ng_raise(error);
}

static Datum rewritten_document(const QueryResult *found, uint64 row, int column,
                                DocumentKind kind) {
    Jsonb *document = DatumGetJsonbP(query_value(found, row, column, NULL));
    Jsonb *rest = DatumGetJsonbP(query_value(found, row, column + 1, NULL));
    NgError error = {0};

    if (!node_normalize_document(&document, kind, rest, &error))
        refuse_node(found, row, &error);
    return JsonbPGetDatum(document);
}

static Datum rewritten_capacity(const QueryResult *found, uint64 row) {
    Datum capacity = query_value(found, row, FOUND_CAPACITY, NULL);
    Datum rest = query_value(found, row, FOUND_CAPACITY + 1, NULL);
    NgError error = {0};

    if (!node_normalize_capacity(&capacity, &rest, &error))
        refuse_node(found, row, &error);
    return capacity;
}

static void rewrite_nodes(const char *name, const char *term) {
    SqlQuery update_node = {"UPDATE nodegroup.nodes SET (properties, load_scaling, capacity) = "
                            "($2, $3, $4) WHERE id = $1",
                            {INT8OID, JSONBOID, JSONBOID, node_tables_resources_type()}};
    SqlQuery update_metrics = {"UPDATE nodegroup.metrics SET metrics = $2 WHERE node_id = $1",
                               {INT8OID, JSONBOID}};
    QueryResult found = find(FIND_NODES, name, term);

    for (uint64 row = 0; row < found.count; row++) {
        Datum values[] = {
            query_value(&found, row, FOUND_ID, NULL),
            rewritten_document(&found, row, FOUND_DOCUMENT, DOCUMENT_PROPERTIES),
            rewritten_document(&found, row, FOUND_LOAD_SCALING, DOCUMENT_LOAD_SCALING),
            rewritten_capacity(&found, row)};
        run_on_latest(update_node, values, NULL);
    }
    found = find(FIND_METRICS, name, term);
    for (uint64 row = 0; row < found.count; row++) {
        Datum values[] = {query_value(&found, row, FOUND_ID, NULL),
                          rewritten_document(&found, row, FOUND_DOCUMENT, DOCUMENT_METRICS)};
        run_on_latest(update_metrics, values, NULL);
    }
}

/*
 * The locks wait for writers that went by the old meaning, and make later ones read the new. They
 * are taken in the order in which those writers take theirs.
 */
static void follow_name(const char *name, const char *term) {
    static const char *const tables[] = {"nodes",       "metrics", "reservations",
                                         "allocations", "limits",  "pools"};

    for (size_t i = 0; i < lengthof(tables); i++)
        LockRelationOid(extension_relation(tables[i]), ShareRowExclusiveLock);
    refuse_if_booked(name, term);
    vocabulary_refresh();
    if (term ? strcmp(vocabulary_value(term, name), name) != 0 : vocabulary_alias(name) != NULL)
        rewrite_nodes(name, term);
}

/* A term overrides a core alias of its name, and its kind decides where its own aliases apply. */
static void follow_term(const char *name, bool is_withdrawn) {
    QueryResult aliases =
        find(is_withdrawn
                 ? "SELECT name FROM nodegroup.aliases WHERE value IS NULL AND $1 IN (name, term)"
                 : "SELECT name FROM nodegroup.aliases WHERE value IS NULL AND name = $1",
             name, NULL);

    for (uint64 row = 0; row < aliases.count; row++)
        follow_name(query_text(&aliases, row, 1), NULL);
}

static void follow(const Definition *definition, bool is_withdrawn) {
    if (definition->kind)
        follow_term(definition->name, is_withdrawn);
    else if (definition->name)
        follow_name(definition->name, definition->value ? definition->term : NULL);
}

static Definition read_definition(Relation table, HeapTuple row) {
    if (!row)
        return (Definition){0};
    return (Definition){.name = vocabulary_column(table, row, "name"),
                        .kind = vocabulary_column(table, row, "kind"),
                        .term = vocabulary_column(table, row, "term"),
                        .unit = vocabulary_column(table, row, "unit"),
                        .value = vocabulary_column(table, row, "value")};
}

static bool same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static bool same_definition(const Definition *a, const Definition *b) {
    return same_text(a->name, b->name) && same_text(a->kind, b->kind) &&
           same_text(a->term, b->term) && same_text(a->value, b->value) &&
           (a->kind || same_text(a->unit, b->unit));
}

PG_FUNCTION_INFO_V1(vocabulary_keep_meanings);
Datum vocabulary_keep_meanings(PG_FUNCTION_ARGS) {
    Oid terms = extension_relation("terms");
    bool on_terms = CALLED_AS_TRIGGER(fcinfo) &&
                    RelationGetRelid(((TriggerData *)fcinfo->context)->tg_relation) == terms;
    TriggerData *trigger =
        trigger_call_on(fcinfo, on_terms ? terms : extension_relation("aliases"));
    bool inserts = TRIGGER_FIRED_BY_INSERT(trigger->tg_event);
    Definition before =
        read_definition(trigger->tg_relation, inserts ? NULL : trigger->tg_trigtuple);
    Definition after = read_definition(trigger->tg_relation,
                                       inserts ? trigger->tg_trigtuple : trigger->tg_newtuple);

    if (restore_is_loading() || same_definition(&before, &after))
        return PointerGetDatum(NULL);

    RunAs caller = run_as_owner();
    follow(&before, true);
    follow(&after, false);
    run_as_end(caller);
    return PointerGetDatum(NULL);
}
