/* Jobs and their dependencies: order, cycles and priorities, in linear time without recursion. */
#ifndef NODEGROUP_DAG_H
#define NODEGROUP_DAG_H

#include "core/base/name_table.h"

#define DAG_JOB_NAME_MAX_BYTES 1000 /* two of them and a DAG's name fit in a btree key */

typedef enum DagScheme {
    DAG_MAX,
    DAG_MAX_PLUS_DAG,
    DAG_SUM,
    DAG_EXPLICIT_PLUS_DAG,
} DagScheme;

typedef enum DagJobKind {
    DAG_JOB,
    DAG_FINAL,   /* runs when nothing else in its DAG can */
    DAG_SERVICE, /* runs beside the others, and nobody waits for its end */
} DagJobKind;

typedef struct DagEdge {
    int parent, child;
    bool weak; /* the child runs even if the parent fails */
} DagEdge;

typedef struct DagJob {
    int64_t priority;
    int within; /* the job that stands for its sub-DAG, or -1 */
    DagJobKind kind;
} DagJob;

/* Starts zeroed. Jobs are numbered like their names. */
typedef struct Dag {
    NameTable names;
    int job_count, job_capacity;
    DagJob *jobs;
    int edge_count, edge_capacity;
    DagEdge *edges;

    /* Set by dag_sort. The edges into job j are numbered incoming[first[j] .. first[j + 1]). */
    int *first, *incoming;
    int *order; /* each job after its parents and after the job that it is within */
} Dag;

/* For a name that is known to be new. */
int dag_add_job(Dag *dag, const char *name, size_t length, DagJob job);
void dag_add_edge(Dag *dag, DagEdge edge);

/* Finds a job, or adds it with no priority and no sub-DAG. */
int dag_mention_job(Dag *dag, const char *name, size_t length);

/* Fails on a cycle, which the message names. */
bool dag_sort(Dag *dag, NgError *error);

/* The effective priority of each job of a sorted DAG with no repeated edge; NULL on overflow. */
int64_t *dag_priorities(const Dag *dag, DagScheme scheme, int64_t dag_priority, NgError *error);

bool dag_scheme_parse(const char *name, DagScheme *scheme, NgError *error);

#endif
