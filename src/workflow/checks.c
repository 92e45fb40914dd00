/* The triggers that check new jobs and dependencies, a statement at a time. */
#include "workflow/latest.h"

#include "utils/builtins.h"

#include "pg/restore.h"
#include "workflow/cycles.h"
#include "workflow/follow.h"

/* The names that a statement's rows refer to in one DAG, and the edges among them. */
typedef struct Mentions {
    char *dag_name;
    Dag added;
} Mentions;

static int mention(Mentions *mentions, Datum name) {
    const text *value = DatumGetTextPP(name);
    return dag_mention_job(&mentions->added, VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value));
}

static void mention_subdag(Mentions *mentions, const TupleTableSlot *row) {
    if (!row->tts_isnull[JOBS_SUBDAG - 1])
        mention(mentions, row->tts_values[JOBS_SUBDAG - 1]);
}

static void mention_edge(Mentions *mentions, const TupleTableSlot *row) {
    int parent = mention(mentions, row->tts_values[DEPENDENCIES_PARENT - 1]);
    int child = mention(mentions, row->tts_values[DEPENDENCIES_CHILD - 1]);
    dag_add_edge(&mentions->added, (DagEdge){.parent = parent, .child = child});
}

static int compare_name_table(const ListCell *a, const ListCell *b) {
    return strcmp(((Mentions *)lfirst(a))->dag_name, ((Mentions *)lfirst(b))->dag_name);
}

/* A list of Mentions in name order, which is the order of locking. */
static List *gather(const TriggerData *trigger, void (*note)(Mentions *, const TupleTableSlot *)) {
    TransitionRows rows = trigger_call_rows(trigger, trigger->tg_newtable);
    NameTable name_table = {0};
    List *dags = NIL;

    while (trigger_call_next_row(&rows)) {
        const text *name = DatumGetTextPP(rows.row->tts_values[JOBS_DAG - 1]);
        int dag = name_table_intern(&name_table, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
        if (dag == list_length(dags)) {
            dags = lappend(dags, NG_NEW(Mentions, 1));
            ((Mentions *)llast(dags))->dag_name = text_to_cstring(name);
        }
        note(list_nth(dags, dag), rows.row);
    }
    list_sort(dags, compare_name_table);
    return dags;
}

/* Also numbers the sub-DAGs that the jobs are in, in `within`. */
static void require_jobs(Mentions *mentions) {
    LatestRows jobs = latest_open("jobs", "jobs_pkey", JOBS_DAG, JOBS_NAME);
    Dag *added = &mentions->added;
    NameTable subdags = {0};

    for (int job = 0; job < added->job_count; job++) {
        const char *name = added->names.items[job].text;
        latest_search(&jobs, mentions->dag_name, name);
        if (!latest_next(&jobs))
            latest_raise_no_job(ERRCODE_FOREIGN_KEY_VIOLATION, mentions->dag_name, name);
        const char *subdag = latest_text(&jobs, JOBS_SUBDAG);
        if (subdag)
            added->jobs[job].within = name_table_intern(&subdags, subdag, strlen(subdag));
    }
    latest_close(&jobs);
}

static void require_siblings(const Dag *added) {
    for (int i = 0; i < added->edge_count; i++) {
        DagEdge edge = added->edges[i];
        if (added->jobs[edge.parent].within != added->jobs[edge.child].within)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("jobs \"%s\" and \"%s\" are not in the same sub-DAG",
                           added->names.items[edge.parent].text,
                           added->names.items[edge.child].text),
                    errhint("From outside, depend on the job that stands for a sub-DAG."));
    }
}

PG_FUNCTION_INFO_V1(workflow_check_jobs);
Datum workflow_check_jobs(PG_FUNCTION_ARGS) {
    TriggerData *trigger = latest_trigger(fcinfo, "jobs");
    List *dags = restore_is_loading() ? NIL : gather(trigger, mention_subdag);
    ListCell *cell;

    foreach (cell, dags) {
        Mentions *mentions = lfirst(cell);
        bool in_subdags = mentions->added.job_count > 0;
        if (!latest_lock_dag(mentions->dag_name,
                             in_subdags ? LockTupleNoKeyExclusive : LockTupleKeyShare))
            latest_raise_no_dag(ERRCODE_FOREIGN_KEY_VIOLATION, mentions->dag_name);
        if (in_subdags)
            require_jobs(mentions);
    }
    return PointerGetDatum(NULL);
}

PG_FUNCTION_INFO_V1(workflow_check_dependencies);
Datum workflow_check_dependencies(PG_FUNCTION_ARGS) {
    TriggerData *trigger = latest_trigger(fcinfo, "dependencies");
    List *dags = follow_is_running() ? NIL : gather(trigger, mention_edge);
    ListCell *cell;

    foreach (cell, dags) {
        Mentions *mentions = lfirst(cell);
        bool exists = latest_lock_dag(mentions->dag_name, LockTupleNoKeyExclusive);
        if (!restore_is_loading()) {
            if (!exists)
                latest_raise_no_dag(ERRCODE_FOREIGN_KEY_VIOLATION, mentions->dag_name);
            require_jobs(mentions);
            require_siblings(&mentions->added);
        }
        cycles_refuse(mentions->dag_name, &mentions->added);
    }
    return PointerGetDatum(NULL);
}
