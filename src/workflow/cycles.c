/*
 * A cycle through a new edge lies both among the descendants of its child and among the ancestors
 * of its parent. The two sets are gathered in turns and the first to be complete is searched, so
 * a chain grows from either end at a constant cost per edge.
 */
#include "workflow/latest.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "workflow/cycles.h"

typedef struct Walk {
    bool downward;
    LatestRows edges;
    Dag seen;
    int current; /* the job whose edges are being read; later ones wait their turn */
} Walk;

static int see(Walk *walk, const char *name) {
    return dag_mention_job(&walk->seen, name, strlen(name));
}

static Walk begin_walk(const Dag *added, bool downward) {
    Walk walk = {.downward = downward, .current = -1};
    walk.edges = downward ? latest_open("dependencies", "dependencies_pkey", DEPENDENCIES_DAG,
                                        DEPENDENCIES_PARENT)
                          : latest_open("dependencies", "dependencies_by_child", DEPENDENCIES_CHILD,
                                        DEPENDENCIES_DAG);
    for (int i = 0; i < added->edge_count; i++) {
        DagEdge edge = added->edges[i];
        see(&walk, added->names.items[downward ? edge.child : edge.parent].text);
    }
    return walk;
}

/* Reads one edge or moves on to the next job. False once there is nothing left. */
static bool step(Walk *walk, const char *dag_name) {
    if (latest_next(&walk->edges)) {
        char *name =
            latest_text(&walk->edges, walk->downward ? DEPENDENCIES_CHILD : DEPENDENCIES_PARENT);
        int other = see(walk, name);
        pfree(name);
        dag_add_edge(&walk->seen, walk->downward ? (DagEdge){walk->current, other, false}
                                                 : (DagEdge){other, walk->current, false});
        return true;
    }
    if (++walk->current == walk->seen.job_count)
        return false;
    const char *job = walk->seen.names.items[walk->current].text;
    latest_search(&walk->edges, walk->downward ? dag_name : job, walk->downward ? job : dag_name);
    return true;
}

static bool may_read_all(Relation table) {
    Oid id = RelationGetRelid(table);
    return check_enable_rls(id, InvalidOid, true) != RLS_ENABLED &&
           pg_class_aclcheck(id, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

void cycles_refuse(const char *dag_name, const Dag *added) {
    Walk walks[] = {begin_walk(added, true), begin_walk(added, false)};
    NgError error = {0};
    int turn = 0;

    while (step(&walks[turn], dag_name))
        turn = !turn;
    if (!dag_sort(&walks[turn].seen, &error)) {
        if (!may_read_all(walks[turn].edges.table))
            error.message = "dependencies form a cycle";
        error.detail = ng_format("The cycle is in DAG \"%s\".", dag_name);
        ng_raise(&error);
    }
    latest_close(&walks[0].edges);
    latest_close(&walks[1].edges);
}
