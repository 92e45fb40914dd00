#include "workflow/dags/open_dag.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

#include "pg/result_row.h"
#include "pg/run_as.h"
#include "workflow/dags/job_tables.h"

const char *const job_state_names[] = {"waiting", "planned",   "running", "impossible",
                                       "held",    "succeeded", "failed",  "cancelled"};

enum {
    ROW_PLACE = LOADED_JOB_COLUMN_COUNT,
    ROW_STATE,
    ROW_KIND,
    ROW_ID,
    ROW_RESERVATION,
    ROW_SUBMITTED_AT,
    ROW_REASON,
    ROW_CATEGORY,
    ROW_SUBMITTED_BY,
    ROW_REQUEST,
    ROW_HAS_MAX_WAIT,
};

/* clang-format off */

#define SELECT_JOBS                                                                                \
    "SELECT " LOADED_JOB_COLUMNS ", ctid, state, kind, id, reservation, submitted_at, reason,"     \
    " category, submitted_by, request,"                                                            \
    " (request ? 'max_wait' OR request ? 'otherwise' AND request @? '$.otherwise[*].max_wait')"    \
    " IS TRUE"                                                                                     \
    " FROM nodegroup.jobs"

#define EDGES_INTO_UNFINISHED                                                                      \
    " FROM (SELECT name FROM nodegroup.jobs WHERE dag = $1 AND " JOB_IS_UNFINISHED ") j, LATERAL ("\
    "  SELECT * FROM nodegroup.dependencies WHERE (child, dag) = (j.name, $1) OFFSET 0) d"

/*
 * Where priorities are not inherited and there is no sub-DAG, a finished job matters only to its
 * own children. Looking those up costs more for each job, and pays if most jobs are finished.
 */
static SqlQuery describe_dag = {
    "SELECT priority, scheme, owner, throttles,"
    "       scheme = 'explicit_plus_dag'"
    "       AND EXISTS (SELECT FROM nodegroup.jobs WHERE dag = $1 OFFSET 4 * c.unfinished + 100)"
    "       AND NOT EXISTS (SELECT FROM nodegroup.jobs WHERE dag = $1 AND subdag IS NOT NULL) "
    "FROM nodegroup.dags, (SELECT count(*) FROM nodegroup.jobs"
    "                      WHERE dag = $1 AND " JOB_IS_UNFINISHED ") AS c (unfinished) "
    "WHERE name = $1 AND c.unfinished > 0",
    {TEXTOID}};

static SqlQuery all_jobs = {SELECT_JOBS " WHERE dag = $1", {TEXTOID}};
static SqlQuery all_edges = {
    "SELECT " LOADED_EDGE_COLUMNS " FROM nodegroup.dependencies WHERE dag = $1", {TEXTOID}};

static SqlQuery unfinished_jobs_and_parents = {
    SELECT_JOBS " WHERE dag = $1 AND " JOB_IS_UNFINISHED
    " UNION ALL SELECT finished.* FROM (SELECT DISTINCT parent" EDGES_INTO_UNFINISHED ") p,"
    " LATERAL (" SELECT_JOBS " WHERE (dag, name) = ($1, p.parent) AND NOT " JOB_IS_UNFINISHED
    "          OFFSET 0) finished",
    {TEXTOID}};
static SqlQuery edges_into_unfinished = {
    "SELECT " LOADED_EDGE_COLUMNS EDGES_INTO_UNFINISHED, {TEXTOID}};

/* clang-format on */

/* Returns the index of the word in the list, or 0 if it is not there. */
static int place_of(Datum datum, const char *const *words, int count) {
    const text *word = DatumGetTextPP(datum);
    size_t length = VARSIZE_ANY_EXHDR(word);

    for (int i = 1; i < count; i++)
        if (strlen(words[i]) == length && memcmp(words[i], VARDATA_ANY(word), length) == 0)
            return i;
    return 0;
}

static const char *text_in(const TupleTableSlot *row, int at) {
    return row->tts_isnull[at] ? NULL : TextDatumGetCString(row->tts_values[at]);
}

static void note_job(void *state, TupleTableSlot *row) {
    OpenDag *open = state;
    const Datum *values = row->tts_values;
    StoredJob job = {
        .place = *(ItemPointer)DatumGetPointer(values[ROW_PLACE]),
        .state = place_of(values[ROW_STATE], job_state_names, lengthof(job_state_names)),
        .id = DatumGetInt64(values[ROW_ID]),
        .reservation =
            row->tts_isnull[ROW_RESERVATION] ? 0 : DatumGetInt64(values[ROW_RESERVATION]),
        .submitted_at = DatumGetTimestampTz(values[ROW_SUBMITTED_AT]),
        .has_max_wait = DatumGetBool(values[ROW_HAS_MAX_WAIT])};

    if (job.state < JOB_SUCCEEDED) {
        job.reason = text_in(row, ROW_REASON);
        job.category = text_in(row, ROW_CATEGORY);
        job.submitted_by = text_in(row, ROW_SUBMITTED_BY);
        if (job.state != JOB_RUNNING && !row->tts_isnull[ROW_REQUEST])
            job.request =
                (struct varlena *)DatumGetPointer(datumCopy(values[ROW_REQUEST], false, -1));
    }
    open->loaded.dag.jobs[open->count].kind =
        place_of(values[ROW_KIND], load_dag_kinds, lengthof(load_dag_kinds));
    NG_PUSH(open->jobs, open->count, open->capacity, job);
}

/* A DAG with a cycle has no order, so all its unstarted jobs count as ready, to be told why. */
static void progress_of_cyclic(const OpenDag *open) {
    const DagJob *jobs = open->loaded.dag.jobs;

    NG_FOREACH (progress, open->progress, open->count)
        progress->is_ready = progress->state == DAG_UNSTARTED && !progress->is_held;
    for (int job = 0; job < open->count; job++)
        if (jobs[job].within >= 0)
            open->progress[jobs[job].within].is_ready = false;
}

void open_dag_reconsider(OpenDag *open) {
    static const DagState states[] = {[JOB_RUNNING] = DAG_RUNNING,
                                      [JOB_SUCCEEDED] = DAG_SUCCEEDED,
                                      [JOB_FAILED] = DAG_FAILED,
                                      [JOB_CANCELLED] = DAG_CANCELLED};

    for (int job = 0; job < open->count; job++) {
        JobState state = open->jobs[job].state;

        open->progress[job] =
            (DagProgress){.state = states[state],
                          .is_held = open->progress[job].is_held || state == JOB_HELD,
                          .is_stuck = state == JOB_HELD || state == JOB_IMPOSSIBLE,
                          .blocker = -1};
    }
    if (open->flaw.message)
        progress_of_cyclic(open);
    else
        dag_progress(&open->loaded.dag, open->progress);
}

bool open_dag_read(const char *name, OpenDag *open) {
    QueryResult found =
        query_run(&describe_dag,
                  (QueryRun){.values = (Datum[]){CStringGetTextDatum(name)}, .read_only = true});
    NgError error = {0};
    ListCell *cell;

    if (!found.count)
        return false;
    *open = (OpenDag){.loaded = {.on_job = note_job,
                                 .state = open,
                                 .priority = DatumGetInt64(query_value(&found, 0, 1, NULL))},
                      .owner = query_text(&found, 0, 3),
                      .throttles = DatumGetJsonbP(query_value(&found, 0, 4, NULL))};
    if (!dag_scheme_parse(query_text(&found, 0, 2), &open->loaded.scheme, &error))
        ng_raise(&error);
    if (DatumGetBool(query_value(&found, 0, 5, NULL)))
        load_dag_rows(name, &unfinished_jobs_and_parents, &edges_into_unfinished, &open->loaded);
    else
        load_dag_rows(name, &all_jobs, &all_edges, &open->loaded);

    /* Only a restore, or a write with the triggers turned off, can bring a cycle. */
    dag_sort(&open->loaded.dag, &open->flaw);
    open->progress = NG_NEW(DagProgress, open->count);
    foreach (cell, open->loaded.orphans)
        open->progress[lfirst_int(cell)].is_held = true;
    open_dag_reconsider(open);
    return true;
}

static Datum job_name(const OpenDag *open, int job) {
    return CStringGetTextDatum(open->loaded.dag.names.items[job].text);
}

PG_FUNCTION_INFO_V1(workflow_blocked_jobs);
Datum workflow_blocked_jobs(PG_FUNCTION_ARGS) {
    OpenDag open = {0};

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    RunAs before = run_as_begin(GetUserId(), 0);
    open_dag_read(text_to_cstring(PG_GETARG_TEXT_PP(0)), &open);
    run_as_end(before);
    for (int job = 0; job < open.count; job++) {
        int blocker = open.progress[job].blocker;

        if (blocker < 0 || open.jobs[job].state != JOB_WAITING)
            continue;

        DagState derived = open.progress[blocker].state;
        JobState state = derived == DAG_FAILED      ? JOB_FAILED
                         : derived == DAG_CANCELLED ? JOB_CANCELLED
                                                    : open.jobs[blocker].state;
        Datum values[] = {job_name(&open, job), job_name(&open, blocker),
                          CStringGetTextDatum(job_state_names[state])};
        bool nulls[lengthof(values)] = {false};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
        CHECK_FOR_INTERRUPTS();
    }
    return (Datum)0;
}
