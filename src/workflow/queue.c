#include "workflow/queue.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/dag/dag_progress.h"
#include "pg/statement.h"
#include "workflow/load_dag.h"

enum {
    ROW_STATE = LOADED_JOB_COLUMNS,
    ROW_KIND,
    ROW_ID,
};

typedef struct StoredJob {
    int64 id;
    DagState state;
} StoredJob;

typedef struct Survey {
    LoadedDag loaded;
    int count, capacity;
    StoredJob *jobs;
} Survey;

static const char *const state_names[] = {
    [DAG_UNSTARTED] = "waiting",
    [DAG_RUNNING] = "running",
    [DAG_SUCCEEDED] = "succeeded",
    [DAG_FAILED] = "failed",
};

/* Its place among the words, or 0. */
static int place_of(Datum datum, const char *const *words, int count) {
    const text *word = DatumGetTextPP(datum);
    size_t length = VARSIZE_ANY_EXHDR(word);

    for (int i = 1; i < count; i++)
        if (strlen(words[i]) == length && memcmp(words[i], VARDATA_ANY(word), length) == 0)
            return i;
    return 0;
}

static void note_job(void *state, TupleTableSlot *row) {
    Survey *survey = state;
    const Datum *values = row->tts_values;

    survey->loaded.dag.jobs[survey->count].kind =
        place_of(values[ROW_KIND], load_dag_kinds, lengthof(load_dag_kinds));
    NG_PUSH(survey->jobs, survey->count, survey->capacity,
            (StoredJob){DatumGetInt64(values[ROW_ID]),
                        place_of(values[ROW_STATE], state_names, lengthof(state_names))});
}

static DagProgress *progress_of(const Survey *survey) {
    DagProgress *progress = NG_NEW(DagProgress, survey->count);
    ListCell *cell;

    for (int job = 0; job < survey->count; job++)
        progress[job].state = survey->jobs[job].state;
    foreach (cell, survey->loaded.orphans)
        progress[lfirst_int(cell)].is_held = true;
    dag_progress(&survey->loaded.dag, progress);
    return progress;
}

static void store_state(const char *dag, const char *job, DagState state) {
    static Statement store = {"UPDATE nodegroup.jobs SET state = $3 WHERE dag = $1 AND name = $2",
                              {TEXTOID, TEXTOID, TEXTOID}};
    Datum values[] = {CStringGetTextDatum(dag), CStringGetTextDatum(job),
                      CStringGetTextDatum(state_names[state])};

    statement_run(&store, values, NULL, InvalidSnapshot);
}

/* Works in the current memory context, and appends to the queue in `lasting`. */
static List *add_dag(List *queue, const char *name, MemoryContext lasting) {
    Survey survey = {.loaded = {.more_columns = ", state, kind, id", .on_job = note_job}};
    LoadedDag *loaded = &survey.loaded;
    NgError error = {0};

    loaded->state = &survey;
    if (!load_dag(name, loaded))
        return queue;
    if (!dag_sort(&loaded->dag, &error)) {
        ereport(WARNING, errmsg("DAG \"%s\" is skipped: %s", name, error.message));
        return queue;
    }
    const int64_t *priorities =
        dag_priorities(&loaded->dag, loaded->scheme, loaded->priority, &error);
    const char *flaw = priorities ? NULL : MemoryContextStrdup(lasting, error.message);
    const DagProgress *progress = progress_of(&survey);

    for (int job = 0; job < survey.count; job++) {
        const char *job_name = loaded->dag.names.items[job].text;
        if (progress[job].state != survey.jobs[job].state)
            store_state(name, job_name, progress[job].state);
        if (!progress[job].is_ready)
            continue;
        MemoryContext before = MemoryContextSwitchTo(lasting);
        QueuedJob *queued = palloc(sizeof(QueuedJob));
        *queued = (QueuedJob){name, pstrdup(job_name), priorities ? priorities[job] : 0,
                              survey.jobs[job].id, flaw};
        queue = lappend(queue, queued);
        MemoryContextSwitchTo(before);
    }
    return queue;
}

static int compare_jobs(const ListCell *left, const ListCell *right) {
    const QueuedJob *a = lfirst(left), *b = lfirst(right);
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

List *queue_ready_jobs(void) {
    MemoryContext lasting = CurrentMemoryContext;
    MemoryContext per_dag = AllocSetContextCreate(lasting, "DAG", ALLOCSET_DEFAULT_SIZES);
    List *queue = NIL;

    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();
    if (SPI_execute("SELECT DISTINCT dag FROM nodegroup.jobs "
                    "WHERE state NOT IN ('succeeded', 'failed') ORDER BY dag",
                    true, 0) != SPI_OK_SELECT)
        elog(ERROR, "could not list the DAGs");

    SPITupleTable *dags = SPI_tuptable;
    for (uint64 i = 0; i < dags->numvals; i++) {
        const char *name = SPI_getvalue(dags->vals[i], dags->tupdesc, 1);
        MemoryContextSwitchTo(per_dag);
        queue = add_dag(queue, name, lasting);
        MemoryContextSwitchTo(lasting);
        MemoryContextReset(per_dag);
    }
    PopActiveSnapshot();
    list_sort(queue, compare_jobs);
    return queue;
}
