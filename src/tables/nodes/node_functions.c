/* register_node and report_load. They write through SQL, so triggers and privileges apply. */
#include "tables/nodes/node_functions.h"

#include "storage/lmgr.h"

#include "pg/query.h"
#include "tables/nodes/latest_rows.h"
#include "tables/nodes/node_tables.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"

#define EQUALS " OPERATOR(pg_catalog.=) "
#define MERGED_WITH " OPERATOR(pg_catalog.||) "
#define NOW "nodegroup._now()"

/* Every statement here takes the same parameters. */
enum {
    NAME,
    PROPERTIES,
    CAPACITY,
    METRICS,
    PARAMETER_COUNT
};

typedef struct NodeParameters {
    Datum values[PARAMETER_COUNT];
    char nulls[PARAMETER_COUNT];
} NodeParameters;

static SqlQuery update_node = {
    .text = "UPDATE nodegroup.nodes"
            " SET properties = coalesce($2, properties), capacity = coalesce($3, capacity)"
            " WHERE name" EQUALS "$1 RETURNING id"};

static SqlQuery insert_node = {
    .text = "INSERT INTO nodegroup.nodes AS n (name, properties, capacity) VALUES ($1, $2, $3)"
            " ON CONFLICT (name) DO UPDATE"
            " SET properties = coalesce($2, n.properties), capacity = coalesce($3, n.capacity)"
            " RETURNING id"};

static SqlQuery replace_metrics = {
    .text = "INSERT INTO nodegroup.metrics (node_id, metrics)"
            " SELECT id, $4 FROM nodegroup.nodes WHERE name" EQUALS "$1"
            " ON CONFLICT (node_id) DO UPDATE SET metrics = $4, reported_at = " NOW};

static SqlQuery merge_metrics = {
    .text = "UPDATE nodegroup.metrics SET metrics = metrics" MERGED_WITH "$4, reported_at = " NOW
            " WHERE node_id" EQUALS "(SELECT id FROM nodegroup.nodes WHERE name" EQUALS "$1)"};

static SqlQuery find_node = {.text = "SELECT FROM nodegroup.nodes WHERE name" EQUALS "$1"};

static SqlQuery start_metrics = {
    .text = "INSERT INTO nodegroup.metrics AS m (node_id, metrics)"
            " SELECT id, $4 FROM nodegroup.nodes WHERE name" EQUALS "$1"
            " ON CONFLICT (node_id) DO UPDATE"
            " SET metrics = m.metrics" MERGED_WITH "$4, reported_at = " NOW};

/* The type resources gets another OID with each CREATE EXTENSION, which outdates a kept plan. */
static QueryResult run(SqlQuery *query, NodeParameters *parameters) {
    Oid types[PARAMETER_COUNT] = {TEXTOID, JSONBOID, node_tables_resources_type(), JSONBOID};

    if (query->types[CAPACITY] != types[CAPACITY]) {
        query_forget(query);
        memcpy(query->types, types, sizeof(types));
    }
    return query_run(query, (QueryRun){.values = parameters->values, .nulls = parameters->nulls});
}

static void set_parameter(NodeParameters *parameters, int which, Datum value) {
    parameters->values[which] = value;
    parameters->nulls[which] = ' ';
}

Datum node_name_argument(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("a node's name must not be null"));
    return PointerGetDatum(PG_GETARG_TEXT_PP(0));
}

static NodeParameters parameters_with_name(Datum name) {
    NodeParameters parameters = {.nulls = {'n', 'n', 'n', 'n'}};

    set_parameter(&parameters, NAME, name);
    return parameters;
}

static __attribute__((noreturn)) void raise_about(const NodeParameters *parameters,
                                                  NgError *error) {
    text *name = DatumGetTextPP(parameters->values[NAME]);
    node_blame(error, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
    ng_raise(error);
}

static void set_document(NodeParameters *parameters, int which, Jsonb *document,
                         DocumentKind kind) {
    NgError error = {0};

    if (!node_normalize_document(&document, kind, NULL, &error))
        raise_about(parameters, &error);
    set_parameter(parameters, which, JsonbPGetDatum(document));
}

static void set_capacity(NodeParameters *parameters, Datum capacity) {
    NgError error = {0};

    if (!node_normalize_capacity(&capacity, NULL, &error))
        raise_about(parameters, &error);

    /* The type keeps no unit, so 64 cannot be told from 64B here. No node is that small. */
    Resources amounts = resources_from_datum(capacity);
    NG_FOREACH (item, amounts.items, amounts.count) {
        if (vocabulary_check_size(item->term, item->amount, &error))
            continue;
        ng_hint(&error, "Give the unit, such as MiB or GiB. If so few bytes are meant, write them "
                        "to nodes.capacity with UPDATE.");
        raise_about(parameters, &error);
    }
    set_parameter(parameters, CAPACITY, capacity);
}

PG_FUNCTION_INFO_V1(nodegroup_register_node);
Datum nodegroup_register_node(PG_FUNCTION_ARGS) {
    NodeParameters parameters = parameters_with_name(node_name_argument(fcinfo));

    /* The triggers apply aliases only to changed terms, but this call applies them to all. */
    vocabulary_refresh();
    if (!PG_ARGISNULL(PROPERTIES))
        set_document(&parameters, PROPERTIES, PG_GETARG_JSONB_P(PROPERTIES), DOCUMENT_PROPERTIES);
    if (!PG_ARGISNULL(CAPACITY))
        set_capacity(&parameters, PG_GETARG_DATUM(CAPACITY));
    if (!PG_ARGISNULL(METRICS))
        set_document(&parameters, METRICS, PG_GETARG_JSONB_P(METRICS), DOCUMENT_METRICS);

    /* An INSERT draws an id even where it ends as an UPDATE, so it comes second. */
    QueryResult node = run(&update_node, &parameters);
    if (!node.count)
        node = run(&insert_node, &parameters);
    if (!node.count) /* A trigger of the site's has skipped the row. */
        PG_RETURN_NULL();
    if (!PG_ARGISNULL(METRICS))
        run(&replace_metrics, &parameters);
    return query_value(&node, 0, 1, NULL);
}

/* Waits for a concurrent removal, so that the error can give the node's name and not its id. */
static bool hold_node(Datum name) {
    LatestRows nodes = latest_open("nodes", "nodes_name_key", 1);
    bool exists = latest_lock(&nodes, &name, LockTupleKeyShare);

    latest_close(&nodes);
    return exists;
}

bool node_report_load(Datum name, Jsonb *report, LoadShortcut shortcut, NgError *error) {
    NodeParameters parameters = parameters_with_name(name);
    const text *shown = DatumGetTextPP(name);

    if (!node_normalize_document(&report, DOCUMENT_LOAD_REPORT, NULL, error))
        return node_blame(error, VARDATA_ANY(shown), VARSIZE_ANY_EXHDR(shown));
    if (shortcut(name, report))
        return true;

    /* The statements would lock metrics first, and so deadlock with a TRUNCATE of nodes. */
    LockRelationOid(node_tables_nodes(), AccessShareLock);
    set_parameter(&parameters, METRICS, JsonbPGetDatum(report));
    if (run(&merge_metrics, &parameters).count)
        return true;
    if (!run(&find_node, &parameters).count || !hold_node(name)) {
        ng_fail(error, NG_INVALID, "node \"%s\" does not exist",
                ng_excerpt(VARDATA_ANY(shown), VARSIZE_ANY_EXHDR(shown)));
        return ng_hint(error, "Register it first with nodegroup.register_node.");
    }
    run(&start_metrics, &parameters);
    return true;
}
