/* The SQL function import_dag, which reads a DAGMan file into the tables. */
#include "pg/host.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "core/formats/dagman/dagman.h"
#include "pg/json_value.h"
#include "pg/query.h"
#include "workflow/dags/import_labels.h"
#include "workflow/dags/import_requests.h"
#include "workflow/dags/job_request.h"
#include "workflow/dags/job_rights.h"
#include "workflow/dags/load_dag.h"
#include "workflow/dags/taken_names.h"

#define MAX_COLUMNS 11

typedef struct DagImport {
    Datum dag_name;
    const char *booker; /* May be NULL. */
    DagmanWorkflow workflow;
    ImportedRequest *requests; /* There is one for each job. */
    LabelImport *labels;
} DagImport;

typedef struct ImportedColumn {
    const char *name;
    Oid type;
} ImportedColumn;

/* Writes a row's columns into arrays that start zeroed. */
typedef void (*RowWriter)(const DagImport *import, int row, Datum *values, bool *nulls);

static DagmanFile *list_files(Jsonb *files, int *count) {
    if (!JB_ROOT_IS_OBJECT(files))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"files\" must be a JSON object"),
                errhint("Map each path to the text of that file."));

    DagmanFile *list = NG_NEW(DagmanFile, JB_ROOT_COUNT(files));
    JsonMembers members = json_members(&files->root);
    for (JsonbValue key = {0}, item; json_members_next(&members, &key, &item);) {
        const char *path = pnstrdup(key.val.string.val, key.val.string.len);

        if (item.type != jbvString)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("text of file \"%s\" must be a JSON string", path));
        list[(*count)++] = (DagmanFile){path, item.val.string.val, (size_t)item.val.string.len};
    }
    return list;
}

static Datum job_name(const DagImport *import, int job) {
    return CStringGetTextDatum(import->workflow.dag.names.items[job].text);
}

static const ImportedColumn job_columns[] = {
    {"name", TEXTOID},    {"priority", INT8OID},     {"request", JSONBOID},
    {"state", TEXTOID},   {"subdag", TEXTOID},       {"kind", TEXTOID},
    {"reason", TEXTOID},  {"submitted_by", TEXTOID}, {"max_attempts", INT4OID},
    {"labels", JSONBOID}, {"category", TEXTOID},     {NULL, InvalidOid},
};

static void write_job(const DagImport *import, int row, Datum *values, bool *nulls) {
    const DagJob *job = &import->workflow.dag.jobs[row];
    const DagmanJob *declared = &import->workflow.jobs[row];
    bool is_impossible = declared->missing_file && !declared->done;

    values[0] = job_name(import, row);
    values[1] = Int64GetDatum(job->priority ? job->priority : import->requests[row].priority);
    if (declared->missing_file)
        values[2] = JsonbPGetDatum(job_request_for_missing_file(declared->missing_file));
    else
        values[2] = PointerGetDatum(import->requests[row].request);
    values[3] = CStringGetTextDatum(declared->done  ? "succeeded"
                                    : is_impossible ? "impossible"
                                                    : "waiting");
    if (job->within >= 0)
        values[4] = job_name(import, job->within);
    values[5] = CStringGetTextDatum(load_dag_kinds[job->kind]);
    if (is_impossible)
        values[6] = CStringGetTextDatum(job_request_missing_file(DatumGetJsonbP(values[2])));
    if (import->booker)
        values[7] = CStringGetTextDatum(import->booker);
    values[8] = Int32GetDatum(declared->retries + 1);
    values[9] = PointerGetDatum(import_labels_of(import->labels, row));
    if (declared->category)
        values[10] = CStringGetTextDatum(declared->category);
    nulls[2] = !values[2];
    nulls[4] = !values[4];
    nulls[6] = !values[6];
    nulls[7] = !values[7];
    nulls[9] = !values[9];
    nulls[10] = !values[10];
}

static const ImportedColumn edge_columns[] = {
    {"parent", TEXTOID}, {"child", TEXTOID}, {"weak", BOOLOID}, {NULL, InvalidOid}};

static void write_edge(const DagImport *import, int row, Datum *values, bool *nulls) {
    DagEdge edge = import->workflow.dag.edges[row];
    values[0] = job_name(import, edge.parent);
    values[1] = job_name(import, edge.child);
    values[2] = BoolGetDatum(edge.weak);
}

/* Inserts them in one statement, so that the table's checks run once. */
static void insert_rows(DagImport *import, const char *table, const ImportedColumn *columns,
                        int count, RowWriter write) {
    Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
    MemoryContext per_row =
        AllocSetContextCreate(CurrentMemoryContext, "imported row", ALLOCSET_SMALL_SIZES);
    int width = 0;

    while (columns[width].name)
        width++;
    TupleDesc shape = CreateTemplateTupleDesc(width);
    const char *names = "dag";
    for (int i = 0; i < width; i++) {
        TupleDescInitEntry(shape, (AttrNumber)(i + 1), columns[i].name, columns[i].type, -1, 0);
        names = psprintf("%s, %s", names, columns[i].name);
    }
    for (int row = 0; row < count; row++) {
        Datum values[MAX_COLUMNS] = {0};
        bool nulls[MAX_COLUMNS] = {0};
        MemoryContext before = MemoryContextSwitchTo(per_row);

        CHECK_FOR_INTERRUPTS();
        write(import, row, values, nulls);
        tuplestore_putvalues(rows, shape, values, nulls);
        MemoryContextSwitchTo(before);
        MemoryContextReset(per_row);
    }
    SqlQuery insert = {
        .text = psprintf("INSERT INTO nodegroup.%s (%s) SELECT $1, * FROM imported", table, names),
        .types = {TEXTOID}};
    NamedRows imported = {.name = "imported", .columns = shape, .rows = rows};
    query_run_once(insert, (QueryRun){.values = &import->dag_name, .named = &imported});
    tuplestore_end(rows);
}

static Datum throttles_of(const DagmanWorkflow *workflow) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    NG_FOREACH (throttle, workflow->throttles, workflow->throttle_count) {
        json_push_string(&state, WJB_KEY, throttle->category);
        pushJsonbValue(
            &state, WJB_VALUE,
            &(JsonbValue){.type = jbvNumeric, .val.numeric = int64_to_numeric(throttle->limit)});
    }
    return JsonbPGetDatum(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}

PG_FUNCTION_INFO_V1(workflow_import_dag);
Datum workflow_import_dag(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("\"%s\" must not be null", PG_ARGISNULL(0) ? "name" : "body"));

    DagImport import = {.dag_name = PG_GETARG_DATUM(0)};
    const Dag *dag = &import.workflow.dag;
    const text *body = PG_GETARG_TEXT_PP(1);
    int file_count = 0;
    const DagmanFile *files =
        PG_ARGISNULL(2) ? NULL : list_files(PG_GETARG_JSONB_P(2), &file_count);
    NgError error = {0};

    if (!dagman_read(VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body), files, file_count,
                     &import.workflow, &error))
        ng_raise(&error);
    if (!dag->job_count)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the DAG file declares no jobs"),
                errhint("Pass the text of the file as \"body\". add_dag makes an empty DAG."));

    static SqlQuery insert = {
        .text =
            "INSERT INTO nodegroup.dags (name, priority, owner, throttles) VALUES ($1, $2, $3, $4)",
        .types = {TEXTOID, INT8OID, TEXTOID, JSONBOID}};
    int64 priority = PG_ARGISNULL(3) ? 0 : PG_GETARG_INT64(3);
    const char *owner = PG_ARGISNULL(4) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(4));

    /* A translation looks at the fleet, so it is made with the user's own rights. */
    import.requests = import_requests(&import.workflow);
    import.labels = import_labels_begin(&import.workflow);

    JobManager manager = job_rights_for_new_dag(&owner);
    import.booker = manager.booker;
    query_run_adding(&insert,
                     (QueryRun){.values = (Datum[]){import.dag_name, Int64GetDatum(priority),
                                                    owner ? CStringGetTextDatum(owner) : 0,
                                                    throttles_of(&import.workflow)},
                                .nulls = owner ? "    " : "  n "},
                     TextDatumGetCString(import.dag_name), NULL);
    insert_rows(&import, "jobs", job_columns, dag->job_count, write_job);
    insert_rows(&import, "dependencies", edge_columns, dag->edge_count, write_edge);
    run_as_end(manager.before);
    PG_RETURN_INT32(dag->job_count);
}
