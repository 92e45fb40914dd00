/*
 * Remembers which terms a source has given each node. A format such as Kubernetes's can give any
 * term, so only this record tells one that has vanished from one that somebody else has set.
 */
#include "pg/query.h"

#include "miscadmin.h"

#include "pg/run_as.h"

/* In these commands $1 is the source, $2 the statements, and $3 the result of the step before. */
#define STATED                                                                                     \
    " jsonb_to_recordset($2) AS s (ids bigint[], terms text[], available boolean, is_partial "     \
    "boolean)"                                                                                     \
    " CROSS JOIN unnest(s.ids) AS stated (id)"                                                     \
    " LEFT JOIN nodegroup._imported_terms old ON (old.node_id, old.source) = (stated.id, $1) "

/* clang-format off */
static const char find_changed[] =
    "SELECT array_agg(id) FROM" STATED
    "WHERE coalesce(old.is_closed, false) <> (s.available IS FALSE)"
    "   OR NOT s.terms <@ coalesce(old.terms, '{}') OR NOT (s.is_partial OR s.terms @> old.terms)";

static const char lock_nodes[] =
    "SELECT array_agg(id) FROM ("
    "    SELECT id FROM nodegroup.nodes WHERE id = ANY ($3) ORDER BY id FOR NO KEY UPDATE) locked";

static const char write_records[] =
    "WITH change AS ("
    "    SELECT id, s.terms, s.available, s.is_partial, old.is_closed,"
    "           CASE WHEN NOT s.terms @> old.terms THEN"
    "               ARRAY(SELECT unnest(old.terms) EXCEPT SELECT unnest(s.terms)) END AS lacking"
    "    FROM" STATED "WHERE id IN (SELECT unnest($3))"
    "), written AS ("
    "    INSERT INTO nodegroup._imported_terms"
    "    SELECT id, $1, CASE WHEN is_partial THEN terms || lacking ELSE terms END, available IS FALSE"
    "    FROM change ON CONFLICT (node_id, source)"
    "    DO UPDATE SET terms = excluded.terms, is_closed = excluded.is_closed"
    ") "
    "SELECT jsonb_agg(jsonb_build_object('id', id, 'terms', CASE WHEN NOT is_partial THEN lacking END,"
    "    'closure', is_closed AND available IS NULL AND NOT EXISTS ("
    "        SELECT FROM nodegroup._imported_terms other"
    "        WHERE other.node_id = id AND other.source <> $1 AND other.is_closed))) "
    "FROM change WHERE lacking IS NOT NULL OR is_closed AND available IS NULL";

static const char find_visible[] = "SELECT array_agg(id) FROM nodegroup.nodes WHERE id = ANY ($3)";

static const char find_alike[] =
    "SELECT array_agg(node_id) FROM nodegroup._imported_terms WHERE source = $1 AND terms = ("
    "    SELECT mode() WITHIN GROUP (ORDER BY terms) FROM nodegroup._imported_terms"
    "    WHERE source = $1 AND terms <> '{}' AND node_id IN (SELECT unnest($3)))";
/* clang-format on */

/* Returns the value that the command has selected, or zero. */
static Datum run_step(RunAs before, const char *command, Datum source, Datum statements,
                      Datum ids) {
    QueryResult result =
        query_run_once((SqlQuery){.text = command, .types = {UUIDOID, JSONBOID, INT8ARRAYOID}},
                       (QueryRun){.values = (Datum[]){source, statements, ids},
                                  .nulls = (char[]){' ', statements ? ' ' : 'n', ids ? ' ' : 'n'}});
    bool is_null;
    Datum selected = query_value(&result, 0, 1, &is_null);

    run_as_end(before);
    return is_null ? 0 : selected;
}

/*
 * Each statement has the `ids` of some nodes, the `terms` and `available` that the source gives
 * them, and `is_partial` if it may have left terms out. Each element of the result has a node's
 * `id`, the `terms` that have vanished, and `closure` if that has and no other source states one.
 * The nodes are locked with the caller's rights, so only those who may update a node can change or
 * read its record.
 */
PG_FUNCTION_INFO_V1(imported_terms_replace);
Datum imported_terms_replace(PG_FUNCTION_ARGS) {
    Datum source = PG_GETARG_DATUM(0), statements = PG_GETARG_DATUM(1);
    Datum changed = run_step(run_as_owner(), find_changed, source, statements, 0);
    Datum locked =
        changed ? run_step(run_as_begin(GetUserId(), 0), lock_nodes, source, statements, changed)
                : 0;
    Datum vanished =
        locked ? run_step(run_as_owner(), write_records, source, statements, locked) : 0;

    fcinfo->isnull = !vanished;
    return vanished;
}

/* Finds the record that most of the nodes have, and then all visible nodes that have it. */
PG_FUNCTION_INFO_V1(imported_terms_find_alike);
Datum imported_terms_find_alike(PG_FUNCTION_ARGS) {
    Datum source = PG_GETARG_DATUM(0);
    Datum ids = run_step(run_as_begin(GetUserId(), 0), find_visible, source, 0, PG_GETARG_DATUM(1));

    ids = ids ? run_step(run_as_owner(), find_alike, source, 0, ids) : 0;
    ids = ids ? run_step(run_as_begin(GetUserId(), 0), find_visible, source, 0, ids) : 0;
    fcinfo->isnull = !ids;
    return ids;
}
