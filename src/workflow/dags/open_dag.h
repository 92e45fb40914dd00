/* The unfinished jobs of a DAG, the finished ones that bear on them, and how far each has got. */
#ifndef NODEGROUP_OPEN_DAG_H
#define NODEGROUP_OPEN_DAG_H

#include "workflow/dags/load_dag.h"

#include "pg/host.h"

#include "utils/jsonb.h"

#include "core/dag/dag_progress.h"

typedef enum JobState {
    JOB_WAITING,
    JOB_PLANNED,
    JOB_RUNNING,
    JOB_IMPOSSIBLE,
    JOB_HELD,
    JOB_SUCCEEDED,
    JOB_FAILED,
    JOB_CANCELLED,
} JobState;

extern const char *const job_state_names[JOB_CANCELLED + 1];

/* A row of jobs. Its pointers may be NULL. For a finished job, all of them are. */
typedef struct StoredJob {
    ItemPointerData place;
    JobState state;
    int64 id;
    int64 reservation; /* Zero for NULL. */
    Instant submitted_at;
    const char *reason, *category, *submitted_by;
    struct varlena *request; /* It may be toasted, and is left out for a running job. */
    bool has_max_wait;
} StoredJob;

typedef struct OpenDag {
    LoadedDag loaded;
    const char *owner; /* May be NULL. */
    Jsonb *throttles;
    int count, capacity;
    StoredJob *jobs; /* These two are numbered like the jobs of `loaded`. */
    DagProgress *progress;
    NgError flaw; /* It has a message if the DAG has a cycle, and so no order. */
} OpenDag;

/*
 * Reads with the user's rights, under the active snapshot, into the current memory context. The
 * search_path must be pinned. False if there is no such DAG, or if it has no unfinished job.
 */
bool open_dag_read(const char *name, OpenDag *open);

/* Works the progress out again, with the `is_held` that it has now. */
void open_dag_reconsider(OpenDag *open);

#endif
