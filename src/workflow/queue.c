#include "workflow/queue.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/dag/dag_progress.h"
#include "pg/query.h"
#include "workflow/job_request.h"
#include "workflow/load_dag.h"
#include "workflow/ready_jobs.h"

enum {
    ROW_STATE = LOADED_JOB_COLUMNS,
    ROW_KIND,
    ROW_ID,
    ROW_WAS_REFUSED,
    ROW_HAS_MAX_WAIT,
};

#define MORE_COLUMNS                                                                               \
    ", state, kind, id, state = 'impossible' AND (request ? '" JOB_MISSING_FILE_KEY "') IS NOT "   \
    "TRUE, (request ?| '{max_wait,otherwise}' AND request @? '$.**.max_wait') IS TRUE"

typedef struct StoredJob {
    int64 id;
    DagState state;
    bool was_refused; /* An earlier cycle has found it impossible. */
    bool has_max_wait;
} StoredJob;

typedef struct StoredDag {
    LoadedDag loaded;
    int count, capacity;
    StoredJob *jobs;
} StoredDag;

static const char *const state_names[] = {
    [DAG_UNSTARTED] = "waiting",
    [DAG_RUNNING] = "running",
    [DAG_SUCCEEDED] = "succeeded",
    [DAG_FAILED] = "failed",
};

/* Returns the index of the word in the list, or 0 if it is not there. */
static int place_of(Datum datum, const char *const *words, int count) {
    const text *word = DatumGetTextPP(datum);
    size_t length = VARSIZE_ANY_EXHDR(word);

    for (int i = 1; i < count; i++)
        if (strlen(words[i]) == length && memcmp(words[i], VARDATA_ANY(word), length) == 0)
            return i;
    return 0;
}

static void note_job(void *state, TupleTableSlot *row) {
    StoredDag *stored = state;
    const Datum *values = row->tts_values;

    stored->loaded.dag.jobs[stored->count].kind =
        place_of(values[ROW_KIND], load_dag_kinds, lengthof(load_dag_kinds));
    NG_PUSH(stored->jobs, stored->count, stored->capacity,
            (StoredJob){.id = DatumGetInt64(values[ROW_ID]),
                        .state = place_of(values[ROW_STATE], state_names, lengthof(state_names)),
                        .was_refused = DatumGetBool(values[ROW_WAS_REFUSED]),
                        .has_max_wait = DatumGetBool(values[ROW_HAS_MAX_WAIT])});
}

static DagProgress *progress_of(const StoredDag *stored) {
    DagProgress *progress = NG_NEW(DagProgress, stored->count);
    ListCell *cell;

    for (int job = 0; job < stored->count; job++)
        progress[job].state = stored->jobs[job].state;
    foreach (cell, stored->loaded.orphans)
        progress[lfirst_int(cell)].is_held = true;
    dag_progress(&stored->loaded.dag, progress);
    return progress;
}

/* A DAG with a cycle has no order, so all its unstarted jobs are queued, to be told the reason. */
static DagProgress *progress_of_cyclic(const StoredDag *stored) {
    DagProgress *progress = NG_NEW(DagProgress, stored->count);
    const DagJob *jobs = stored->loaded.dag.jobs;

    for (int job = 0; job < stored->count; job++) {
        progress[job].state = stored->jobs[job].state;
        progress[job].is_ready = progress[job].state == DAG_UNSTARTED;
    }
    for (int job = 0; job < stored->count; job++)
        if (jobs[job].within >= 0)
            progress[jobs[job].within].is_ready = false;
    return progress;
}

static void update_job(SqlQuery *update, const char *dag, const char *job, DagState state) {
    Datum values[] = {CStringGetTextDatum(dag), CStringGetTextDatum(job),
                      CStringGetTextDatum(state_names[state])};

    query_run(update, (QueryRun){.values = values});
}

static SqlQuery store_state = {
    .text = "UPDATE nodegroup.jobs SET state = $3, reason = NULL WHERE dag = $1 AND name = $2",
    .types = {TEXTOID, TEXTOID, TEXTOID}};

/* A job that is no longer ready is not tried again, so its reason would go stale. */
static SqlQuery forget_refusal = {.text = "UPDATE nodegroup.jobs SET state = $3, reason = NULL"
                                          " WHERE dag = $1 AND name = $2 AND state = 'impossible'",
                                  .types = {TEXTOID, TEXTOID, TEXTOID}};

static void note_ready_jobs(const char *dag, const StoredDag *stored, const DagProgress *progress) {
    List *ready = NIL, *others = NIL;

    for (int job = 0; job < stored->count; job++) {
        List **names = progress[job].is_ready ? &ready : &others;
        if (stored->jobs[job].has_max_wait)
            *names = lappend(*names, unconstify(char *, stored->loaded.dag.names.items[job].text));
    }
    ready_jobs_note(dag, ready, others);
}

/* Works in the current memory context, and appends to the queue in `lasting`. */
static List *add_dag(List *queue, const char *name, MemoryContext lasting) {
    StoredDag stored = {.loaded = {.more_columns = MORE_COLUMNS, .on_job = note_job}};
    LoadedDag *loaded = &stored.loaded;
    NgError error = {0};

    loaded->state = &stored;
    if (!load_dag(name, loaded))
        return queue;

    /* Only a restore, or a write with the triggers turned off, can bring a cycle. */
    bool is_sorted = dag_sort(&loaded->dag, &error);
    const int64_t *priorities =
        is_sorted ? dag_priorities(&loaded->dag, loaded->scheme, loaded->priority, &error) : NULL;
    const char *flaw = priorities ? NULL : MemoryContextStrdup(lasting, error.message);
    const DagProgress *progress = is_sorted ? progress_of(&stored) : progress_of_cyclic(&stored);

    note_ready_jobs(name, &stored, progress);
    for (int job = 0; job < stored.count; job++) {
        const char *job_name = loaded->dag.names.items[job].text;
        if (progress[job].state != stored.jobs[job].state)
            update_job(&store_state, name, job_name, progress[job].state);
        else if (stored.jobs[job].was_refused && !progress[job].is_ready)
            update_job(&forget_refusal, name, job_name, DAG_UNSTARTED);
        if (!progress[job].is_ready)
            continue;
        MemoryContext before = MemoryContextSwitchTo(lasting);
        QueuedJob *queued = palloc(sizeof(QueuedJob));
        *queued = (QueuedJob){.dag = name,
                              .name = pstrdup(job_name),
                              .priority = priorities ? priorities[job] : 0,
                              .id = stored.jobs[job].id,
                              .has_max_wait = stored.jobs[job].has_max_wait,
                              .flaw = flaw};
        queue = lappend(queue, queued);
        MemoryContextSwitchTo(before);
    }
    return queue;
}

static int compare_jobs(const ListCell *left, const ListCell *right) {
    const QueuedJob *a = lfirst(left), *b = lfirst(right);
    if (a->priority != b->priority)
        return a->priority > b->priority ? -1 : 1;
    return NG_COMPARE(a->id, b->id);
}

List *queue_ready_jobs(void) {
    SqlQuery unfinished = {.text = "SELECT DISTINCT dag FROM nodegroup.jobs"
                                   " WHERE state NOT IN ('succeeded', 'failed') ORDER BY dag"};
    MemoryContext lasting = CurrentMemoryContext;
    MemoryContext per_dag = AllocSetContextCreate(lasting, "DAG", ALLOCSET_DEFAULT_SIZES);
    List *queue = NIL;

    CommandCounterIncrement();
    PushCopiedSnapshot(GetTransactionSnapshot());
    UpdateActiveSnapshotCommandId();
    QueryResult dags = query_run_once(unfinished, (QueryRun){.read_only = true});
    for (uint64 i = 0; i < dags.count; i++) {
        const char *name = query_text(&dags, i, 1);
        MemoryContextSwitchTo(per_dag);
        queue = add_dag(queue, name, lasting);
        MemoryContextSwitchTo(lasting);
        MemoryContextReset(per_dag);
    }
    PopActiveSnapshot();
    list_sort(queue, compare_jobs);
    return queue;
}
