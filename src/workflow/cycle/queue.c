#include "workflow/cycle/queue.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/json_value.h"
#include "reservation/write/displace.h"
#include "workflow/dags/job_request.h"
#include "workflow/dags/job_tables.h"
#include "workflow/cycle/ready_jobs.h"

/* One DAG while its jobs are queued. What is queued goes into `lasting`. */
typedef struct DagQueuer {
    OpenDag open;
    MemoryContext lasting;
    NameTable categories;
    Throttle *throttles; /* One for each category. */
} DagQueuer;

static const char *lasting_text(const DagQueuer *queuer, const char *text) {
    return text ? MemoryContextStrdup(queuer->lasting, text) : NULL;
}

static void read_throttles(DagQueuer *queuer) {
    JsonMembers members = json_members(&queuer->open.throttles->root);
    JsonbValue key, value;

    queuer->throttles = MemoryContextAlloc(queuer->lasting, members.count * sizeof(Throttle));
    while (members.has_keys && json_members_next(&members, &key, &value)) {
        if (value.type != jbvNumeric)
            continue;

        int at = name_table_add(&queuer->categories, key.val.string.val, key.val.string.len);
        queuer->throttles[at] =
            (Throttle){.category = lasting_text(queuer, queuer->categories.items[at].text),
                       .limit = DatumGetInt32(
                           DirectFunctionCall1(numeric_int4, NumericGetDatum(value.val.numeric)))};
    }
}

static Throttle *throttle_of(DagQueuer *queuer, int job) {
    const char *category = queuer->open.jobs[job].category;
    int at = category ? name_table_find(&queuer->categories, category, strlen(category)) : -1;

    return at < 0 ? NULL : &queuer->throttles[at];
}

/* A running sub-DAG counts as one job. Those that would begin past their throttle are held back. */
static void apply_throttles(DagQueuer *queuer) {
    OpenDag *open = &queuer->open;
    bool holds_some = false;

    for (int job = 0; job < open->count; job++) {
        Throttle *throttle = throttle_of(queuer, job);

        if (throttle && open->jobs[job].state == JOB_RUNNING)
            throttle->booked += open->progress[job].state == DAG_RUNNING;
    }
    for (int i = 0; i < open->count && !open->flaw.message; i++) {
        int job = open->loaded.dag.order[i];
        Throttle *throttle = throttle_of(queuer, job);

        if (!throttle || open->jobs[job].state == JOB_RUNNING ||
            open->progress[job].state != DAG_RUNNING)
            continue;
        if (throttle->booked < throttle->limit)
            throttle->booked++;
        else
            holds_some = open->progress[job].is_held = true;
    }
    if (holds_some)
        open_dag_reconsider(open);
}

static void note_ready_jobs(const char *dag, const OpenDag *open) {
    List *ready = NIL, *others = NIL;

    for (int job = 0; job < open->count; job++) {
        List **names = open->progress[job].is_ready ? &ready : &others;
        if (open->jobs[job].has_max_wait)
            *names = lappend(*names, unconstify(char *, open->loaded.dag.names.items[job].text));
    }
    ready_jobs_note(dag, ready, others);
}

static bool lacks_file(const StoredJob *job) {
    return job->request && job_request_missing_file(DatumGetJsonbP(PointerGetDatum(job->request)));
}

/* A job that is not ready is not tried again, so its reason would go stale. */
static JobDecision default_decision(const StoredJob *job, const DagProgress *progress) {
    static const JobState states[] = {[DAG_UNSTARTED] = JOB_WAITING,
                                      [DAG_RUNNING] = JOB_RUNNING,
                                      [DAG_SUCCEEDED] = JOB_SUCCEEDED,
                                      [DAG_FAILED] = JOB_FAILED,
                                      [DAG_CANCELLED] = JOB_CANCELLED};
    JobDecision unchanged = {job->state, job->reason};

    if (job->state == JOB_HELD)
        return unchanged;
    if (progress->is_subdag || job->state == JOB_PLANNED)
        return (JobDecision){states[progress->state]};
    if (progress->is_ready || progress->state != DAG_UNSTARTED || (job->reason && lacks_file(job)))
        return unchanged;
    return (JobDecision){JOB_WAITING};
}

static bool have_same_text(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static QueuedJob *copy_job(DagQueuer *queuer, int job, QueuedJob queued) {
    MemoryContext before = MemoryContextSwitchTo(queuer->lasting);
    QueuedJob *copy = palloc(sizeof(QueuedJob));
    StoredJob *stored = &queued.stored;

    queued.name = pstrdup(queuer->open.loaded.dag.names.items[job].text);
    stored->reason = lasting_text(queuer, stored->reason);
    stored->submitted_by = lasting_text(queuer, stored->submitted_by);
    stored->category = NULL;
    stored->request = stored->request ? pg_detoast_datum_copy(stored->request) : NULL;
    queued.decision.reason = queued.decision.reason ? stored->reason : NULL;
    *copy = queued;
    MemoryContextSwitchTo(before);
    return copy;
}

/*
 * Requeues the sub-DAGs that have just failed and have attempts left. The sub-DAGs around such a
 * one have then not failed. Returns whether there was any, and has the active snapshot show that.
 */
static bool retry_subdags(const char *dag, const OpenDag *open) {
    static SqlQuery retry = {
        "SELECT nodegroup._requeue_job(dag, name) FROM (SELECT dag, name FROM nodegroup.jobs"
        " WHERE (dag, name) = ($1, $2) AND state = 'running'"
        " AND greatest(attempt, 1) < max_attempts"
        " AND labels ->> 'unless_exit' IS DISTINCT FROM '1' FOR NO KEY UPDATE) AS failed",
        {TEXTOID, TEXTOID}};
    const Dag *graph = &open->loaded.dag;
    bool *goes_on = NG_NEW(bool, open->count), has_retried = false;

    for (int i = open->count - 1; i >= 0 && !open->flaw.message; i--) {
        int job = graph->order[i], within = graph->jobs[job].within;

        if (!goes_on[job] && open->jobs[job].state == JOB_RUNNING &&
            open->progress[job].state == DAG_FAILED) {
            Datum values[] = {CStringGetTextDatum(dag),
                              CStringGetTextDatum(graph->names.items[job].text)};

            goes_on[job] = query_run(&retry, (QueryRun){.values = values}).count;
            has_retried |= goes_on[job];
        }
        if (goes_on[job] && within >= 0)
            goes_on[within] = true;
    }
    if (has_retried) {
        CommandCounterIncrement();
        UpdateActiveSnapshotCommandId();
    }
    return has_retried;
}

static void add_dag(Queue *queue, const char *name, MemoryContext lasting) {
    DagQueuer queuer = {.lasting = lasting};
    OpenDag *open = &queuer.open;

    if (!open_dag_read(name, open) || (retry_subdags(name, open) && !open_dag_read(name, open)))
        return;
    read_throttles(&queuer);
    if (queuer.categories.count)
        apply_throttles(&queuer);
    note_ready_jobs(name, open);

    NgError error = open->flaw;
    const int64_t *priorities =
        error.message
            ? NULL
            : dag_priorities(&open->loaded.dag, open->loaded.scheme, open->loaded.priority, &error);
    QueuedJob queued = {.dag = name,
                        .owner = lasting_text(&queuer, open->owner),
                        .flaw = lasting_text(&queuer, error.message)};

    for (int job = 0; job < open->count; job++) {
        bool is_ready = open->progress[job].is_ready;

        queued.stored = open->jobs[job];
        if (queued.stored.state == JOB_WAITING &&
            have_same_text(queued.stored.reason, PREEMPTED_REASON))
            continue;
        queued.decision = default_decision(&queued.stored, &open->progress[job]);
        if (!is_ready && queued.decision.state == queued.stored.state &&
            have_same_text(queued.decision.reason, queued.stored.reason))
            continue;
        queued.priority = priorities ? priorities[job] : 0;
        queued.throttle = throttle_of(&queuer, job);

        QueuedJob *copy = copy_job(&queuer, job, queued);
        MemoryContext before = MemoryContextSwitchTo(lasting);
        queue->all = lappend(queue->all, copy);
        queue->ready = is_ready ? lappend(queue->ready, copy) : queue->ready;
        MemoryContextSwitchTo(before);
    }
}

Queue queue_read(void) {
    static SqlQuery unfinished = {"SELECT DISTINCT dag FROM nodegroup.jobs WHERE " JOB_IS_UNFINISHED
                                  " ORDER BY dag"};
    MemoryContext lasting = CurrentMemoryContext;
    MemoryContext per_dag = AllocSetContextCreate(lasting, "DAG", ALLOCSET_DEFAULT_SIZES);
    QueryResult dags = query_run(&unfinished, (QueryRun){.read_only = true});
    Queue queue = {0};

    for (uint64 i = 0; i < dags.count; i++) {
        const char *name = query_text(&dags, i, 1);
        MemoryContextSwitchTo(per_dag);
        add_dag(&queue, name, lasting);
        MemoryContextSwitchTo(lasting);
        MemoryContextReset(per_dag);
    }
    MemoryContextDelete(per_dag);
    return queue;
}

bool queue_has_displaced(const QueuedJob *job) {
    return job->stored.state == JOB_PLANNED &&
           have_same_text(job->stored.reason, DISPLACING_REASON);
}

/* The snapshot that read the rows is still active, so no other row can have taken their places. */
bool queue_lock(const List *jobs) {
    static SqlQuery lock = {"SELECT FROM (SELECT ctid FROM nodegroup.jobs WHERE ctid = ANY ($1)"
                            " FOR NO KEY UPDATE OFFSET 0) locked WHERE ctid IN (SELECT unnest($1))",
                            {TIDARRAYOID}};
    Datum *places = NG_NEW(Datum, list_length(jobs));

    if (!jobs)
        return true;
    for (int i = 0; i < list_length(jobs); i++)
        places[i] = PointerGetDatum(&((QueuedJob *)list_nth(jobs, i))->stored.place);

    Datum array = PointerGetDatum(construct_array(places, list_length(jobs), TIDOID,
                                                  sizeof(ItemPointerData), false, TYPALIGN_SHORT));
    return query_run_once(lock, (QueryRun){.values = &array}).count == (uint64)list_length(jobs);
}

/* A job that gets no new booking and loses no plan keeps the id of its last reservation. */
static int64 reservation_after(const QueuedJob *job) {
    if (job->decision.booking.rows.count)
        return job->decision.booking.reservation.id;
    return job->stored.state == JOB_PLANNED || job->decision.state == JOB_RUNNING
               ? 0
               : job->stored.reservation;
}

bool queue_is_changed(const QueuedJob *job) {
    return job->decision.state != job->stored.state ||
           !have_same_text(job->decision.reason, job->stored.reason) ||
           reservation_after(job) != job->stored.reservation ||
           (job->decision.booking.rows.count && !job->decision.booking.reservation.id);
}

List *queue_changed(const List *jobs) {
    List *changed = NIL;
    ListCell *cell;

    foreach (cell, jobs)
        if (queue_is_changed(lfirst(cell)))
            changed = lappend(changed, lfirst(cell));
    return changed;
}

void queue_store(const List *jobs) {
    static SqlQuery update = {
        "UPDATE nodegroup.jobs j SET state = d.state, reason = d.reason,"
        "  reservation = nullif(d.reservation, 0),"
        "  attempt = j.attempt + (d.state = 'running' AND j.state <> 'running')::int"
        " FROM decided d WHERE (j.dag, j.name) = (d.dag, d.name)",
        .nested_loops = true};
    static const char *const names[] = {"dag", "name", "state", "reason", "reservation"};
    ListCell *cell;

    if (!jobs)
        return;

    NamedRows decided = {.name = "decided",
                         .columns = CreateTemplateTupleDesc(lengthof(names)),
                         .rows = tuplestore_begin_heap(false, false, work_mem)};
    for (int i = 0; i < (int)lengthof(names); i++)
        TupleDescInitEntry(decided.columns, (AttrNumber)(i + 1), names[i],
                           i + 1 < (int)lengthof(names) ? TEXTOID : INT8OID, -1, 0);
    foreach (cell, jobs) {
        const QueuedJob *job = lfirst(cell);
        const char *reason = job->decision.reason;
        Datum values[] = {CStringGetTextDatum(job->dag), CStringGetTextDatum(job->name),
                          CStringGetTextDatum(job_state_names[job->decision.state]),
                          reason ? CStringGetTextDatum(reason) : 0,
                          Int64GetDatum(reservation_after(job))};
        bool nulls[] = {false, false, false, !reason, false};

        tuplestore_putvalues(decided.rows, decided.columns, values, nulls);
    }
    query_run_once(update, (QueryRun){.named = &decided});
    tuplestore_end(decided.rows);
}
