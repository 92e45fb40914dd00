/*
 * The trigger that checks new dependencies, a statement at a time. It first locks each DAG's row,
 * so that two transactions cannot each add half of a cycle.
 *
 * A cycle through a new edge lies both among the descendants of its child and among the ancestors
 * of its parent. The two sets are gathered in turns and the first to be complete is searched, so
 * a chain grows from either end at a constant cost per edge.
 */
#include "pg/host.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "core/dag/dag.h"
#include "pg/extension.h"
#include "pg/restore.h"
#include "pg/trigger_call.h"
#include "tables/foreign_key.h"
#include "tables/nodes/latest_rows.h"
#include "workflow/dags/job_tables.h"

/* The edges that a statement has written in one DAG. */
typedef struct NewEdges {
    char *dag_name;
    Dag graph;
} NewEdges;

/* A breadth-first search along the stored dependencies. */
typedef struct DependencyWalk {
    bool downward;
    LatestRows edges;
    Dag seen;
    int current; /* The job whose edges are being read, or -1 at first. */
} DependencyWalk;

static int mention_job(Dag *dag, TupleTableSlot *row, int column) {
    bool is_null;
    const text *name = DatumGetTextPP(slot_getattr(row, column, &is_null));

    return dag_mention_job(dag, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
}

static Datum job_name(const Dag *dag, int job) {
    return CStringGetTextDatum(dag->names.items[job].text);
}

static int compare_dag_names(const ListCell *a, const ListCell *b) {
    return strcmp(((NewEdges *)lfirst(a))->dag_name, ((NewEdges *)lfirst(b))->dag_name);
}

/* Returns a list of NewEdges in the order of the DAGs' names, which is the order of locking. */
static List *gather_edges(const TriggerData *trigger) {
    TransitionRows rows = trigger_call_rows(trigger, trigger->tg_newtable);
    NameTable dag_names = {0};
    List *dags = NIL;

    while (trigger_call_next_row(&rows)) {
        const text *name = DatumGetTextPP(rows.row->tts_values[DEPENDENCIES_COLUMN_DAG - 1]);
        int dag = name_table_intern(&dag_names, VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name));
        if (dag == list_length(dags)) {
            dags = lappend(dags, NG_NEW(NewEdges, 1));
            ((NewEdges *)llast(dags))->dag_name = text_to_cstring(name);
        }

        Dag *graph = &((NewEdges *)list_nth(dags, dag))->graph;
        int parent = mention_job(graph, rows.row, DEPENDENCIES_COLUMN_PARENT);
        int child = mention_job(graph, rows.row, DEPENDENCIES_COLUMN_CHILD);
        dag_add_edge(graph, (DagEdge){.parent = parent, .child = child});
    }
    list_sort(dags, compare_dag_names);
    return dags;
}

static void lock_dag(Datum name) {
    LatestRows dags = latest_open("dags", "dags_pkey", 1);

    latest_lock(&dags, &name, LockTupleNoKeyExclusive);
    latest_close(&dags);
}

/* Gives the jobs of each sub-DAG the same number in `within`. Only their names have a slash. */
static void number_subdags(Datum dag_name, Dag *graph) {
    LatestRows jobs = {0};
    Dag subdags = {0};

    for (int job = 0; job < graph->job_count; job++) {
        if (!strchr(graph->names.items[job].text, '/'))
            continue;
        if (!jobs.table)
            jobs = latest_open("jobs", "jobs_pkey", 2);
        latest_search(&jobs, (Datum[]){dag_name, job_name(graph, job)});
        if (latest_next(&jobs) && !slot_attisnull(jobs.row, JOBS_COLUMN_SUBDAG))
            graph->jobs[job].within = mention_job(&subdags, jobs.row, JOBS_COLUMN_SUBDAG);
    }
    if (jobs.table)
        latest_close(&jobs);
}

static void require_siblings(Datum dag_name, Dag *graph) {
    number_subdags(dag_name, graph);
    for (int i = 0; i < graph->edge_count; i++) {
        DagEdge edge = graph->edges[i];
        if (graph->jobs[edge.parent].within != graph->jobs[edge.child].within)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("jobs \"%s\" and \"%s\" are not in the same sub-DAG",
                           graph->names.items[edge.parent].text,
                           graph->names.items[edge.child].text),
                    errhint("From outside, depend on the job that stands for a sub-DAG."));
    }
}

static DependencyWalk begin_walk(const Dag *added, bool downward) {
    const char *index = downward ? "dependencies_pkey" : "dependencies_by_child";
    DependencyWalk walk = {
        .downward = downward, .edges = latest_open("dependencies", index, 2), .current = -1};

    for (int i = 0; i < added->edge_count; i++) {
        DagEdge edge = added->edges[i];
        TableName name = added->names.items[downward ? edge.child : edge.parent];
        dag_mention_job(&walk.seen, name.text, name.length);
    }
    return walk;
}

/* Reads one edge or moves on to the next job. Returns false once there is nothing left. */
static bool step(DependencyWalk *walk, Datum dag_name) {
    if (walk->current >= 0 && latest_next(&walk->edges)) {
        int other =
            mention_job(&walk->seen, walk->edges.row,
                        walk->downward ? DEPENDENCIES_COLUMN_CHILD : DEPENDENCIES_COLUMN_PARENT);
        dag_add_edge(&walk->seen, walk->downward
                                      ? (DagEdge){.parent = walk->current, .child = other}
                                      : (DagEdge){.parent = other, .child = walk->current});
        return true;
    }
    if (++walk->current == walk->seen.job_count)
        return false;

    Datum job = job_name(&walk->seen, walk->current);
    latest_search(&walk->edges,
                  walk->downward ? (Datum[]){dag_name, job} : (Datum[]){job, dag_name});
    return true;
}

static bool may_read_all(Relation table) {
    Oid id = RelationGetRelid(table);
    return check_enable_rls(id, InvalidOid, true) != RLS_ENABLED &&
           pg_class_aclcheck(id, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

/* The added edges are in the table already. */
static void refuse_cycles(Datum dag_name, const Dag *added) {
    DependencyWalk walks[] = {begin_walk(added, true), begin_walk(added, false)};
    NgError error = {0};
    int turn = 0;

    while (step(&walks[turn], dag_name))
        turn = !turn;
    if (!dag_sort(&walks[turn].seen, &error)) {
        if (!may_read_all(walks[turn].edges.table))
            error.message = "dependencies form a cycle";
        error.detail = ng_format("The cycle is in DAG \"%s\".", TextDatumGetCString(dag_name));
        ng_raise(&error);
    }
    latest_close(&walks[0].edges);
    latest_close(&walks[1].edges);
}

PG_FUNCTION_INFO_V1(workflow_check_dependencies);
Datum workflow_check_dependencies(PG_FUNCTION_ARGS) {
    Oid table = extension_relation("dependencies");
    TriggerData *trigger = trigger_call_on(fcinfo, table);
    ListCell *cell;

    /* A cascade only renames, which leaves the graph as it was. */
    if (foreign_key_is_cascading() || restore_target() == table)
        return PointerGetDatum(NULL);

    List *dags = gather_edges(trigger);
    foreach (cell, dags) {
        NewEdges *added = lfirst(cell);
        Datum dag_name = CStringGetTextDatum(added->dag_name);

        lock_dag(dag_name);
        require_siblings(dag_name, &added->graph);
        refuse_cycles(dag_name, &added->graph);
    }
    return PointerGetDatum(NULL);
}
