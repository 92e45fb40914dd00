/* register_node and report_load. They write through SQL, so triggers and privileges apply. */
#include "tables/node_functions.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"

#include "tables/node_tables.h"
#include "tables/node_values.h"
#include "pg/statement.h"
#include "tables/vocabulary.h"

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

typedef struct Parameters {
    Datum values[PARAMETER_COUNT];
    char nulls[PARAMETER_COUNT];
} Parameters;

static Statement update_node = {
    .text = "UPDATE nodegroup.nodes"
            " SET properties = coalesce($2, properties), capacity = coalesce($3, capacity)"
            " WHERE name" EQUALS "$1 RETURNING id"};

static Statement insert_node = {
    .text = "INSERT INTO nodegroup.nodes AS n (name, properties, capacity) VALUES ($1, $2, $3)"
            " ON CONFLICT (name) DO UPDATE"
            " SET properties = coalesce($2, n.properties), capacity = coalesce($3, n.capacity)"
            " RETURNING id"};

static Statement replace_metrics = {
    .text = "INSERT INTO nodegroup.metrics (node_id, metrics)"
            " SELECT id, $4 FROM nodegroup.nodes WHERE name" EQUALS "$1"
            " ON CONFLICT (node_id) DO UPDATE SET metrics = $4, reported_at = " NOW};

static Statement merge_metrics = {
    .text = "UPDATE nodegroup.metrics SET metrics = metrics" MERGED_WITH "$4, reported_at = " NOW
            " WHERE node_id" EQUALS "(SELECT id FROM nodegroup.nodes WHERE name" EQUALS "$1)"};

static Statement find_node = {.text = "SELECT ctid FROM nodegroup.nodes WHERE name" EQUALS "$1"};

static Statement start_metrics = {
    .text = "INSERT INTO nodegroup.metrics AS m (node_id, metrics)"
            " SELECT id, $4 FROM nodegroup.nodes WHERE name" EQUALS "$1"
            " ON CONFLICT (node_id) DO UPDATE"
            " SET metrics = m.metrics" MERGED_WITH "$4, reported_at = " NOW};

/* Tells whether it met a row. The type resources gets another OID with each CREATE EXTENSION. */
static bool run(Statement *statement, Parameters *parameters) {
    Oid types[PARAMETER_COUNT] = {TEXTOID, JSONBOID, node_tables_resources_type(), JSONBOID};

    if (statement->types[CAPACITY] != types[CAPACITY]) {
        statement_forget(statement);
        memcpy(statement->types, types, sizeof(types));
    }
    return statement_run(statement, parameters->values, parameters->nulls, InvalidSnapshot) > 0;
}

static void set_parameter(Parameters *parameters, int which, Datum value) {
    parameters->values[which] = value;
    parameters->nulls[which] = ' ';
}

static Parameters parameters_with_name(FunctionCallInfo fcinfo) {
    Parameters parameters = {.nulls = {'n', 'n', 'n', 'n'}};

    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("a node's name must not be null"));
    set_parameter(&parameters, NAME, PointerGetDatum(PG_GETARG_TEXT_PP(0)));
    return parameters;
}

static __attribute__((noreturn)) void raise_about(const Parameters *parameters, NgError *error) {
    text *name = DatumGetTextPP(parameters->values[NAME]);
    node_blame(error, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
    ng_raise(error);
}

static void set_document(Parameters *parameters, int which, Jsonb *document, DocumentKind kind) {
    NgError error = {0};

    if (!node_normalize_document(&document, kind, NULL, &error))
        raise_about(parameters, &error);
    set_parameter(parameters, which, JsonbPGetDatum(document));
}

static void set_capacity(Parameters *parameters, Datum capacity) {
    NgError error = {0};

    if (!node_normalize_capacity(&capacity, NULL, &error))
        raise_about(parameters, &error);
    set_parameter(parameters, CAPACITY, capacity);
}

PG_FUNCTION_INFO_V1(nodegroup_register_node);
Datum nodegroup_register_node(PG_FUNCTION_ARGS) {
    Parameters parameters = parameters_with_name(fcinfo);

    /* The triggers would spare a term that is stored already from aliases added since. */
    vocabulary_refresh();
    if (!PG_ARGISNULL(PROPERTIES))
        set_document(&parameters, PROPERTIES, PG_GETARG_JSONB_P(PROPERTIES), DOCUMENT_PROPERTIES);
    if (!PG_ARGISNULL(CAPACITY))
        set_capacity(&parameters, PG_GETARG_DATUM(CAPACITY));
    if (!PG_ARGISNULL(METRICS))
        set_document(&parameters, METRICS, PG_GETARG_JSONB_P(METRICS), DOCUMENT_METRICS);

    /* An INSERT draws an id even where it ends as an UPDATE, so it comes second. */
    SPI_connect();
    if (!run(&update_node, &parameters) && !run(&insert_node, &parameters)) {
        SPI_finish(); /* a trigger of the site's has skipped the row */
        PG_RETURN_NULL();
    }
    int64 id = DatumGetInt64(statement_result(1, NULL));
    if (!PG_ARGISNULL(METRICS))
        run(&replace_metrics, &parameters);
    SPI_finish();
    PG_RETURN_INT64(id);
}

/*
 * Keeps the node from being deleted until its first metrics are committed, as a foreign key
 * would. SELECT FOR KEY SHARE would demand the right to update nodes.
 */
static bool hold_node(Oid nodes, Parameters *parameters) {
    for (;;) {
        if (!run(&find_node, parameters))
            return false;

        Relation table = table_open(nodes, RowShareLock);
        TupleTableSlot *slot = table_slot_create(table, NULL);
        TM_FailureData failure;
        TM_Result result = table_tuple_lock(
            table, (ItemPointer)DatumGetPointer(statement_result(1, NULL)), GetActiveSnapshot(),
            slot, GetCurrentCommandId(true), LockTupleKeyShare, LockWaitBlock, 0, &failure);
        ExecDropSingleTupleTableSlot(slot);
        table_close(table, NoLock);

        if (result != TM_Updated && result != TM_Deleted)
            return true;
        if (IsolationUsesXactSnapshot())
            ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
                    errmsg("could not serialize access due to concurrent update"));
    }
}

void node_report_load(FunctionCallInfo fcinfo, bool (*shortcut)(Datum name, Jsonb *report)) {
    Parameters parameters = parameters_with_name(fcinfo);

    vocabulary_refresh();
    set_document(&parameters, METRICS,
                 PG_ARGISNULL(1) ? node_empty_document() : PG_GETARG_JSONB_P(1),
                 DOCUMENT_LOAD_REPORT);

    if (shortcut(parameters.values[NAME], DatumGetJsonbP(parameters.values[METRICS])))
        return;

    /* The statements would lock metrics first, and so deadlock with a TRUNCATE of nodes. */
    Oid nodes = node_tables_nodes();
    LockRelationOid(nodes, AccessShareLock);
    SPI_connect();
    if (!run(&merge_metrics, &parameters)) {
        if (!hold_node(nodes, &parameters)) {
            text *name = PG_GETARG_TEXT_PP(0);
            NgError error = {.hint = "Register it first with nodegroup.register_node."};
            ng_fail(&error, NG_INVALID, "node \"%s\" does not exist",
                    ng_excerpt(VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name)));
            ng_raise(&error);
        }
        run(&start_metrics, &parameters);
    }
    SPI_finish();
}
