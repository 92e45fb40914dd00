#include "workflow/dags/load_dag.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "pg/host.h"

const char *const load_dag_kinds[] = {
    [DAG_JOB] = "job",
    [DAG_FINAL] = "final",
    [DAG_SERVICE] = "service",
};

typedef struct DagLoader {
    LoadedDag *loaded;
    MemoryContext context;
    bool found;
    NameTable subdags; /* Until all jobs are read, a job's `within` is a number in this table. */
    DagEdge last_edge;
} DagLoader;

static int find_near(NameTable *names, Datum name, int near) {
    const text *value = DatumGetTextPP(name);
    return name_table_find_near(names, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), near);
}

static void read_dag(void *state, TupleTableSlot *row) {
    DagLoader *loader = state;
    NgError error = {0};

    loader->found = true;
    loader->loaded->priority = DatumGetInt64(row->tts_values[0]);
    if (!dag_scheme_parse(TextDatumGetCString(row->tts_values[1]), &loader->loaded->scheme, &error))
        ng_raise(&error);
}

static void read_job(void *state, TupleTableSlot *row) {
    DagLoader *loader = state;
    LoadedDag *loaded = loader->loaded;
    MemoryContext before = MemoryContextSwitchTo(loader->context);
    const text *name = DatumGetTextPP(row->tts_values[0]);
    DagJob job = {.priority = DatumGetInt64(row->tts_values[1]), .within = -1};

    if (!row->tts_isnull[2]) {
        const text *subdag = DatumGetTextPP(row->tts_values[2]);
        job.within =
            name_table_intern(&loader->subdags, VARDATA_ANY(subdag), VARSIZE_ANY_EXHDR(subdag));
    }
    dag_add_job(&loaded->dag, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name), job);
    if (loaded->on_job)
        loaded->on_job(loaded->state, row);
    MemoryContextSwitchTo(before);
}

static void read_edge(void *state, TupleTableSlot *row) {
    DagLoader *loader = state;
    LoadedDag *loaded = loader->loaded;
    MemoryContext before = MemoryContextSwitchTo(loader->context);
    DagEdge *edge = &loader->last_edge;

    edge->parent = find_near(&loaded->dag.names, row->tts_values[0], edge->parent);
    edge->child = find_near(&loaded->dag.names, row->tts_values[1], edge->child);
    edge->weak = DatumGetBool(row->tts_values[2]);
    if (edge->parent >= 0 && edge->child >= 0)
        dag_add_edge(&loaded->dag, *edge);
    else if (edge->child >= 0)
        loaded->orphans = lappend_int(loaded->orphans, edge->child);
    MemoryContextSwitchTo(before);
}

static void resolve_subdags(const DagLoader *loader) {
    Dag *dag = &loader->loaded->dag;
    int *jobs = NG_NEW(int, loader->subdags.count);

    for (int i = 0; i < loader->subdags.count; i++) {
        TableName name = loader->subdags.items[i];
        jobs[i] = name_table_find(&dag->names, name.text, name.length);
    }
    for (int job = 0; job < dag->job_count; job++) {
        int *within = &dag->jobs[job].within;
        if (*within < 0)
            continue;
        *within = jobs[*within];
        if (*within < 0)
            loader->loaded->orphans = lappend_int(loader->loaded->orphans, job);
    }
}

static void read_rows(const char *query, const char *name, RowHandler handler, DagLoader *loader) {
    query_each_row((SqlQuery){.text = query, .types = {TEXTOID}},
                   (QueryRun){.values = (Datum[]){CStringGetTextDatum(name)}, .read_only = true},
                   handler, loader);
}

bool load_dag(const char *name, LoadedDag *loaded) {
    DagLoader loader = {.loaded = loaded, .context = CurrentMemoryContext};

    read_rows("SELECT priority, scheme FROM nodegroup.dags WHERE name OPERATOR(pg_catalog.=) $1",
              name, read_dag, &loader);
    read_rows("SELECT " LOADED_JOB_COLUMNS
              " FROM nodegroup.jobs WHERE dag OPERATOR(pg_catalog.=) $1",
              name, read_job, &loader);
    read_rows("SELECT " LOADED_EDGE_COLUMNS " FROM nodegroup.dependencies"
              " WHERE dag OPERATOR(pg_catalog.=) $1",
              name, read_edge, &loader);
    resolve_subdags(&loader);
    return loader.found;
}

void load_dag_rows(const char *name, SqlQuery *jobs, SqlQuery *edges, LoadedDag *loaded) {
    DagLoader loader = {.loaded = loaded, .context = CurrentMemoryContext};
    QueryRun run = {.values = (Datum[]){CStringGetTextDatum(name)}, .read_only = true};

    query_stream(jobs, run, read_job, &loader);
    query_stream(edges, run, read_edge, &loader);
    resolve_subdags(&loader);
}
