#include "core/dag/dag.h"

#define CYCLE_NAMES_SHOWN 20

typedef enum SortVisit {
    UNSEEN,
    ON_PATH,
    SORTED,
} SortVisit;

typedef struct SortStep {
    int job;
    int next; /* The incoming edge to follow next. One past the last means `within`. */
} SortStep;

int dag_add_job(Dag *dag, const char *name, size_t length, DagJob job) {
    NG_PUSH(dag->jobs, dag->job_count, dag->job_capacity, job);
    return name_table_add(&dag->names, name, length);
}

int dag_mention_job(Dag *dag, const char *name, size_t length) {
    int job = name_table_find(&dag->names, name, length);
    return job >= 0 ? job : dag_add_job(dag, name, length, (DagJob){.within = -1});
}

void dag_add_edge(Dag *dag, DagEdge edge) {
    NG_PUSH(dag->edges, dag->edge_count, dag->edge_capacity, edge);
}

static const char *job_name(const Dag *dag, int job) {
    return dag->names.items[job].text;
}

static void group_edges_by_child(Dag *dag) {
    dag->first = NG_NEW(int, dag->job_count + 1);
    dag->incoming = ng_alloc(sizeof(int) * (size_t)dag->edge_count);
    for (int edge = 0; edge < dag->edge_count; edge++)
        dag->first[dag->edges[edge].child]++;
    for (int job = 0; job < dag->job_count; job++)
        dag->first[job + 1] += dag->first[job];
    for (int edge = dag->edge_count - 1; edge >= 0; edge--)
        dag->incoming[--dag->first[dag->edges[edge].child]] = edge;
}

/*
 * Each step is a child of the next. The text starts at the least name, so that it is the same
 * wherever the search entered the cycle.
 */
static bool fail_on_cycle(const Dag *dag, const SortStep *steps, int length, NgError *error) {
    int least = 0;
    for (int i = 1; i < length; i++)
        if (strcmp(job_name(dag, steps[i].job), job_name(dag, steps[least].job)) < 0)
            least = i;

    NgText names = {0};
    for (int i = 0; i < NG_MIN(length, CYCLE_NAMES_SHOWN); i++)
        ng_text_printf(&names, "%s -> ", job_name(dag, steps[(least - i + length) % length].job));
    if (length > CYCLE_NAMES_SHOWN)
        ng_text_printf(&names, "(%d more) -> ", length - CYCLE_NAMES_SHOWN);
    return ng_fail(error, NG_INVALID, "dependencies form a cycle: %s%s", names.data,
                   job_name(dag, steps[least].job));
}

bool dag_sort(Dag *dag, NgError *error) {
    unsigned char *visits = NG_NEW(unsigned char, dag->job_count);
    SortStep *path = ng_alloc(sizeof(SortStep) * (size_t)dag->job_count);
    int sorted = 0;

    group_edges_by_child(dag);
    dag->order = ng_alloc(sizeof(int) * (size_t)dag->job_count);
    for (int root = 0; root < dag->job_count; root++) {
        if (visits[root] != UNSEEN)
            continue;
        ng_check_interrupts();
        visits[root] = ON_PATH;
        path[0] = (SortStep){root, dag->first[root]};
        for (int depth = 1; depth > 0;) {
            int job = path[depth - 1].job, next = path[depth - 1].next++;
            if (next > dag->first[job + 1]) {
                visits[job] = SORTED;
                dag->order[sorted++] = job;
                depth--;
                continue;
            }
            int before = next < dag->first[job + 1] ? dag->edges[dag->incoming[next]].parent
                                                    : dag->jobs[job].within;
            if (before < 0 || visits[before] == SORTED)
                continue;
            if (visits[before] == ON_PATH) {
                int start = depth - 1;
                while (start > 0 && path[start].job != before)
                    start--;
                return fail_on_cycle(dag, path + start, depth - start, error);
            }
            visits[before] = ON_PATH;
            path[depth++] = (SortStep){before, dag->first[before]};
        }
    }
    ng_free(visits);
    ng_free(path);
    return true;
}

int64_t *dag_priorities(const Dag *dag, DagScheme scheme, int64_t dag_priority, NgError *error) {
    int64_t *effective = ng_alloc(sizeof(int64_t) * (size_t)dag->job_count);

    for (int i = 0; i < dag->job_count; i++) {
        int job = dag->order[i], within = dag->jobs[job].within;
        int64_t of_dag = within < 0 ? dag_priority : effective[within];

        /* With 128 bits, whether a sum overflows does not depend on the order of its terms. */
        __int128 value = dag->jobs[job].priority;
        if (scheme != DAG_EXPLICIT_PLUS_DAG)
            for (int at = dag->first[job]; at < dag->first[job + 1]; at++) {
                int64_t of_parent = effective[dag->edges[dag->incoming[at]].parent];
                value = scheme == DAG_SUM ? value + of_parent : NG_MAX(value, of_parent);
            }
        value = scheme == DAG_MAX ? NG_MAX(value, of_dag) : value + of_dag;

        if (value < INT64_MIN || value > INT64_MAX) {
            ng_fail(error, NG_OUT_OF_RANGE,
                    "effective priority of job \"%s\" is out of range for type bigint",
                    job_name(dag, job));
            if (scheme == DAG_SUM)
                ng_hint(error, "The scheme \"sum\" counts an ancestor once for each path to it.");
            return NULL;
        }
        effective[job] = (int64_t)value;
    }
    return effective;
}

bool dag_scheme_parse(const char *name, DagScheme *scheme, NgError *error) {
    static const char *const names[] = {
        [DAG_MAX] = "max",
        [DAG_MAX_PLUS_DAG] = "max_plus_dag",
        [DAG_SUM] = "sum",
        [DAG_EXPLICIT_PLUS_DAG] = "explicit_plus_dag",
    };
    for (size_t i = 0; i < NG_LENGTH(names); i++)
        if (strcmp(name, names[i]) == 0) {
            *scheme = (DagScheme)i;
            return true;
        }
    ng_fail(error, NG_INVALID, "unknown priority scheme \"%s\"", ng_excerpt(name, strlen(name)));
    return ng_hint(error, "The schemes are max, max_plus_dag, sum and explicit_plus_dag.");
}
