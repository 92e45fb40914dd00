#include "unit.h"

#include "core/dag/dag_progress.h"

#define JOBS 7

typedef struct Matrix {
    bool edge[JOBS][JOBS];
    int within[JOBS];
    int64_t priority[JOBS];
} Matrix;

/* The definitions, by plain recursion. */
static int64_t expected_priority(const Matrix *matrix, int job, DagScheme scheme, int64_t root) {
    int64_t own = matrix->priority[job], highest = own, sum = own;
    int64_t dag = matrix->within[job] < 0
                      ? root
                      : expected_priority(matrix, matrix->within[job], scheme, root);
    for (int parent = 0; parent < JOBS; parent++)
        if (matrix->edge[parent][job]) {
            int64_t inherited = expected_priority(matrix, parent, scheme, root);
            highest = NG_MAX(highest, inherited);
            sum += inherited;
        }
    return scheme == DAG_MAX            ? NG_MAX(highest, dag)
           : scheme == DAG_MAX_PLUS_DAG ? highest + dag
           : scheme == DAG_SUM          ? sum + dag
                                        : own + dag;
}

static bool has_cycle(Matrix closure) {
    for (int job = 0; job < JOBS; job++)
        if (closure.within[job] >= 0)
            closure.edge[closure.within[job]][job] = true;
    for (int via = 0; via < JOBS; via++)
        for (int from = 0; from < JOBS; from++)
            for (int to = 0; to < JOBS; to++)
                closure.edge[from][to] |= closure.edge[from][via] && closure.edge[via][to];
    for (int job = 0; job < JOBS; job++)
        if (closure.edge[job][job])
            return true;
    return false;
}

static Matrix random_graph(Dag *dag) {
    Matrix matrix = {0};
    for (int job = 0; job < JOBS; job++) {
        char name = (char)('a' + job);
        matrix.priority[job] = (int64_t)unit_random(200) - 100;
        matrix.within[job] = unit_random(6) ? -1 : (int)unit_random(JOBS);
        dag_add_job(dag, &name, 1, (DagJob){matrix.priority[job], matrix.within[job], DAG_JOB});
        for (int child = 0; child < JOBS; child++)
            if (child != job && unit_random(6) == 0) {
                matrix.edge[job][child] = true;
                dag_add_edge(dag, (DagEdge){job, child, false});
            }
    }
    return matrix;
}

static void check_named_cycle(const Matrix *matrix, const char *message) {
    const char *first = strchr(message, ':') + 2, *at = first;
    for (; at[1]; at += strlen("a -> "))
        CHECK(matrix->edge[at[0] - 'a'][at[5] - 'a'] || matrix->within[at[5] - 'a'] == at[0] - 'a');
    CHECK(at > first && *at == *first);
}

static void random_graphs_follow_the_definitions(void) {
    int acyclic = 0;
    for (int round = 0; round < 3000; round++) {
        Dag dag = {0};
        NgError error = {0};
        Matrix matrix = random_graph(&dag);
        bool sorted = dag_sort(&dag, &error);
        if (!CHECK(sorted != has_cycle(matrix)))
            return;
        if (!sorted) {
            check_named_cycle(&matrix, error.message);
            continue;
        }
        acyclic++;
        for (DagScheme scheme = DAG_MAX; scheme <= DAG_EXPLICIT_PLUS_DAG; scheme++) {
            int64_t root = (int64_t)unit_random(200) - 100;
            const int64_t *effective = dag_priorities(&dag, scheme, root, &error);
            for (int job = 0; job < JOBS; job++)
                CHECK(effective[job] == expected_priority(&matrix, job, scheme, root));
        }
    }
    CHECK(acyclic > 300 && acyclic < 2700);
}

static void a_deep_chain_needs_no_stack(void) {
    Dag dag = {0};
    NgError error = {0};
    int length = 300000;
    for (int job = 0; job < length; job++) {
        dag_add_job(&dag, (const char *)&job, sizeof(job), (DagJob){1, -1, DAG_JOB});
        if (job)
            dag_add_edge(&dag, (DagEdge){job, job - 1, false});
    }
    CHECK(dag_sort(&dag, &error));
    CHECK(dag_priorities(&dag, DAG_SUM, 0, &error)[0] == length);
    for (int job = 0; job < length; job += 997)
        CHECK(name_table_find_near(&dag.names, (const char *)&job, sizeof(job), 996) == job);
    CHECK(name_table_find(&dag.names, (const char *)&length, sizeof(length)) == -1);
}

static void only_the_result_can_overflow(void) {
    Dag dag = {0};
    NgError error = {0};
    dag_add_job(&dag, "up", 2, (DagJob){INT64_MAX, -1, DAG_JOB});
    dag_add_job(&dag, "down", 4, (DagJob){-5, -1, DAG_JOB});
    dag_add_job(&dag, "both", 4, (DagJob){5, -1, DAG_JOB});
    dag_add_edge(&dag, (DagEdge){0, 2, false});
    dag_add_edge(&dag, (DagEdge){1, 2, false});
    CHECK(dag_sort(&dag, &error));
    CHECK(dag_priorities(&dag, DAG_SUM, 0, &error)[2] == INT64_MAX);
    CHECK(!dag_priorities(&dag, DAG_EXPLICIT_PLUS_DAG, 1, &error));
    CHECK_TEXT(error.message, "effective priority of job \"up\" is out of range for type bigint");
}

/* States by letter: unstarted, running, succeeded, failed. In the result, * marks a ready job. */
static const char *progress_from(const char *states) {
    enum {
        A,
        SUB,
        X,
        Y,
        LAST,
        WATCH,
        B,
        WEAK,
        COUNT
    };
    static const char letters[] = "ursf";
    DagProgress jobs[COUNT] = {{0}};
    Dag dag = {0};
    char *result = ng_copy_text(states, COUNT);

    for (int job = 0; job < COUNT; job++) {
        DagJobKind kind = job == LAST ? DAG_FINAL : job == WATCH ? DAG_SERVICE : DAG_JOB;
        dag_add_job(&dag, "", 0, (DagJob){0, job >= X && job <= WATCH ? SUB : -1, kind});
        jobs[job].state = (DagState)(strchr(letters, states[job]) - letters);
    }
    dag_add_edge(&dag, (DagEdge){A, SUB, false});
    dag_add_edge(&dag, (DagEdge){X, Y, false});
    dag_add_edge(&dag, (DagEdge){SUB, B, false});
    dag_add_edge(&dag, (DagEdge){SUB, WEAK, true});
    dag_sort(&dag, &(NgError){0});
    dag_progress(&dag, jobs);
    for (int job = 0; job < COUNT; job++)
        result[job] = jobs[job].is_ready ? '*' : letters[jobs[job].state];
    return result;
}

static void a_subdag_runs_its_course(void) {
    CHECK_TEXT(progress_from("uuuuuuuu"), "*uuuuuuu");
    CHECK_TEXT(progress_from("fuuuuuuu"), "fuuuuuuu");
    CHECK_TEXT(progress_from("suuuuuuu"), "sr*uu*uu");
    CHECK_TEXT(progress_from("srsuuruu"), "srs*uruu");
    CHECK_TEXT(progress_from("srfuuruu"), "srfu*ruu");
    CHECK_TEXT(progress_from("srfusruu"), "ssfusr**");
    CHECK_TEXT(progress_from("srssfuuu"), "sfssfuu*");
    CHECK_TEXT(progress_from("sfssuuus"), "srss**us");
}

int main(void) {
    RUN(random_graphs_follow_the_definitions);
    RUN(a_deep_chain_needs_no_stack);
    RUN(only_the_result_can_overflow);
    RUN(a_subdag_runs_its_course);
    return unit_finish();
}
