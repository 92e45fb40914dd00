/* import_dag. */
#include "pg/host.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/memutils.h"

#include "core/formats/dagman/dagman.h"
#include "pg/statement.h"
#include "workflow/load_dag.h"

#define MAX_COLUMNS 6

typedef struct Import {
    Datum dag_name;
    DagmanWorkflow workflow;
    Datum *requests; /* one per submit description, or 0 until it is translated */
    int job;         /* whose description is being translated */
} Import;

typedef struct ImportedColumn {
    const char *name;
    Oid type;
} ImportedColumn;

/* Writes a row's columns, and leaves `nulls` false for those that are not NULL. */
typedef void (*RowWriter)(const Import *import, int row, Datum *values, bool *nulls);

static DagmanFile *list_files(Jsonb *files, int *count) {
    if (!JB_ROOT_IS_OBJECT(files))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"files\" must be a JSON object"),
                errhint("Map each path to the text of that file."));

    DagmanFile *list = NG_NEW(DagmanFile, JB_ROOT_COUNT(files));
    JsonbIterator *iterator = JsonbIteratorInit(&files->root);
    JsonbValue item;
    for (JsonbIteratorToken token; (token = JsonbIteratorNext(&iterator, &item, true));) {
        if (token != WJB_KEY)
            continue;
        const char *path = pnstrdup(item.val.string.val, item.val.string.len);
        JsonbIteratorNext(&iterator, &item, true);
        if (item.type != jbvString)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("text of file \"%s\" must be a JSON string", path));
        list[(*count)++] = (DagmanFile){path, item.val.string.val, (size_t)item.val.string.len};
    }
    return list;
}

static void name_description(void *state) {
    const Import *import = state;
    const DagmanWorkflow *workflow = &import->workflow;
    const char *job = workflow->dag.names.items[import->job].text;
    const char *path = workflow->descriptions[workflow->jobs[import->job].description].path;
    if (path)
        errcontext("submit file \"%s\" of job \"%s\"", path, job);
    else
        errcontext("submit description of job \"%s\"", job);
}

static void translate_descriptions(Import *import) {
    static Statement translate = {"SELECT nodegroup.translate_job($1, 'htcondor')", {TEXTOID}};
    const DagmanWorkflow *workflow = &import->workflow;
    ErrorContextCallback context = {error_context_stack, name_description, import};

    import->requests = NG_NEW(Datum, workflow->description_count);
    error_context_stack = &context;
    for (import->job = 0; import->job < workflow->dag.job_count; import->job++) {
        int number = workflow->jobs[import->job].description;
        if (number < 0 || import->requests[number])
            continue;
        const DagmanFile *file = &workflow->descriptions[number];
        Datum body = PointerGetDatum(cstring_to_text_with_len(file->text, (int)file->length));

        statement_run(&translate, &body, NULL, InvalidSnapshot);
        import->requests[number] = PointerGetDatum(DatumGetJsonbPCopy(statement_result(1, NULL)));
        SPI_freetuptable(SPI_tuptable);
    }
    error_context_stack = context.previous;
}

static Datum job_name(const Import *import, int job) {
    return CStringGetTextDatum(import->workflow.dag.names.items[job].text);
}

static const ImportedColumn job_columns[] = {
    {"name", TEXTOID},   {"priority", INT8OID}, {"request", JSONBOID}, {"state", TEXTOID},
    {"subdag", TEXTOID}, {"kind", TEXTOID},     {NULL, InvalidOid},
};

static void write_job(const Import *import, int row, Datum *values, bool *nulls) {
    const DagJob *job = &import->workflow.dag.jobs[row];
    const DagmanJob *declared = &import->workflow.jobs[row];

    nulls[2] = declared->description < 0;
    nulls[4] = job->within < 0;
    values[0] = job_name(import, row);
    values[1] = Int64GetDatum(job->priority);
    values[2] = nulls[2] ? 0 : import->requests[declared->description];
    values[3] = CStringGetTextDatum(declared->done ? "succeeded" : "waiting");
    values[4] = nulls[4] ? 0 : job_name(import, job->within);
    values[5] = CStringGetTextDatum(load_dag_kinds[job->kind]);
}

static const ImportedColumn edge_columns[] = {
    {"parent", TEXTOID}, {"child", TEXTOID}, {"weak", BOOLOID}, {NULL, InvalidOid}};

static void write_edge(const Import *import, int row, Datum *values, bool *nulls) {
    DagEdge edge = import->workflow.dag.edges[row];
    values[0] = job_name(import, edge.parent);
    values[1] = job_name(import, edge.child);
    values[2] = BoolGetDatum(edge.weak);
}

/* In one statement, so that the table's checks run once. */
static void insert_rows(Import *import, const char *table, const ImportedColumn *columns, int count,
                        RowWriter write) {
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
        Datum values[MAX_COLUMNS];
        bool nulls[MAX_COLUMNS] = {0};
        MemoryContext before = MemoryContextSwitchTo(per_row);

        CHECK_FOR_INTERRUPTS();
        write(import, row, values, nulls);
        tuplestore_putvalues(rows, shape, values, nulls);
        MemoryContextSwitchTo(before);
        MemoryContextReset(per_row);
    }
    run_with_rows("imported", shape, rows);
    Statement insert = {
        psprintf("INSERT INTO nodegroup.%s (%s) SELECT $1, * FROM imported", table, names),
        {TEXTOID}};
    statement_run_once(insert, &import->dag_name, InvalidSnapshot);
    SPI_unregister_relation("imported");
    tuplestore_end(rows);
}

PG_FUNCTION_INFO_V1(workflow_import_dag);
Datum workflow_import_dag(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("\"%s\" must not be null", PG_ARGISNULL(0) ? "name" : "body"));

    Import import = {.dag_name = PG_GETARG_DATUM(0)};
    const Dag *dag = &import.workflow.dag;
    const text *body = PG_GETARG_TEXT_PP(1);
    int file_count = 0;
    const DagmanFile *files =
        PG_ARGISNULL(2) ? NULL : list_files(PG_GETARG_JSONB_P(2), &file_count);
    NgError error = {0};

    if (!dagman_read(VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body), files, file_count,
                     &import.workflow, &error))
        ng_raise(&error);

    Statement insert = {"INSERT INTO nodegroup.dags (name, priority) VALUES ($1, $2)",
                        {TEXTOID, INT8OID}};
    int64 priority = PG_ARGISNULL(3) ? 0 : PG_GETARG_INT64(3);

    SPI_connect();
    statement_run_once(insert, (Datum[]){import.dag_name, Int64GetDatum(priority)},
                       InvalidSnapshot);
    translate_descriptions(&import);
    insert_rows(&import, "jobs", job_columns, dag->job_count, write_job);
    insert_rows(&import, "dependencies", edge_columns, dag->edge_count, write_edge);
    SPI_finish();
    PG_RETURN_INT32(dag->job_count);
}
