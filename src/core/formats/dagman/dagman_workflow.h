/* The files that dagman_read takes, the workflow that it gives, and its limits. */
#ifndef NODEGROUP_DAGMAN_WORKFLOW_H
#define NODEGROUP_DAGMAN_WORKFLOW_H

#include "core/dag/dag.h"
#include "core/formats/jobs/htcondor/job_htcondor.h"

#define DAGMAN_MAX_DEPTH 64
#define DAGMAN_MAX_JOBS 2000000
#define DAGMAN_MAX_EDGES 10000000
#define DAGMAN_MAX_FILE_USES 100000  /* includes, splices and sub-DAGs, each time they are read */
#define DAGMAN_MAX_BYTES (256 << 20) /* of those, and of the names of the jobs */
#define DAGMAN_MAX_LABEL_BYTES (1 << 30)
#define DAGMAN_MAX_COUNT 999999999 /* of RETRY and MAXJOBS */

typedef struct DagmanFile {
    const char *path;
    const char *text;
    size_t length;
} DagmanFile;

typedef struct DagmanJob {
    int description; /* its number, or -1 */
    bool done;
    int retries;
    const char *unless_exit, *category; /* These may be NULL. */
    const char *directory;
    const char *missing_file; /* the path of its submit file if that was not given, or NULL */
    SubmitNode node;          /* This is what DAGMan adds to its description. */
} DagmanJob;

typedef struct DagmanThrottle {
    const char *category;
    int limit;
} DagmanThrottle;

/* Starts zeroed. */
typedef struct DagmanWorkflow {
    Dag dag; /* sorted, with no repeated edge */
    DagmanJob *jobs;

    /* Submit descriptions, shared by the jobs that name them. An inline one has a NULL path. */
    int description_count;
    DagmanFile *descriptions;

    /* What MAXJOBS has said, in order. Of two for one category, the later counts. */
    int throttle_count, throttle_capacity;
    DagmanThrottle *throttles;
} DagmanWorkflow;

#endif
