/* A PBS or Torque job between its three steps: its options, its chunks and their placement. */
#ifndef NODEGROUP_JOB_PBS_H
#define NODEGROUP_JOB_PBS_H

#include "core/formats/jobs/job_pattern.h"
#include "core/formats/jobs/job_script.h"
#include "core/formats/jobs/job_time.h"

/* So many equal pieces, each on one node. */
typedef struct PbsChunk {
    int64_t count;
    JobAmounts share;
    JobList filters;
} PbsChunk;

typedef enum PbsArrangement {
    PBS_FREE,
    PBS_SCATTER,  /* Each chunk has a host of its own. */
    PBS_VSCATTER, /* Each chunk has a vnode of its own. */
    PBS_PACK,
} PbsArrangement;

/* In the order of how much a job holds. */
typedef enum PbsSharing {
    PBS_SHARED,
    PBS_SHARING_UNSAID,
    PBS_EXCL,
    PBS_EXCLHOST,
} PbsSharing;

typedef struct Pbs {
    JobReader *reader;
    JobRequest *request;
    JobAmounts pooled;
    JobSettings settings;   /* of -l */
    JobSetting *task_lists; /* Each -L gives one. */
    int task_list_count, task_list_capacity;
    PbsChunk *chunks;
    int chunk_count, chunk_capacity;
    PbsArrangement arrangement;
    PbsSharing sharing;
    const char *queue;
    JobList filters; /* for every chunk */
} Pbs;

/* The meanings of the names in -l. Any other name is a term of the nodes. */
typedef enum PbsResourceRole {
    PBS_FEATURE,
    PBS_FILE,
    PBS_LICENCES,
    PBS_NODE_ACCESS,
    PBS_NODE_NAME,
    PBS_PER_PROCESS,
    PBS_STORAGE,
    PBS_STRUCTURE, /* It is read by its name, in its turn. */
    PBS_TERM,
} PbsResourceRole;

/* Returns a PbsResourceRole, JOB_INERT, or JOB_REFUSED after refusing it. */
int pbs_resource_meaning(JobReader *reader, const char *name);

void pbs_read_options(Pbs *pbs, JobWords *words);

/* The requests for the job's chunks and queue, in the order to try them. They have no duration. */
typedef struct PbsPlacements {
    int count;
    JobRequest *items[6];
} PbsPlacements;

PbsPlacements pbs_place(const Pbs *pbs);

/* Whether some host of the fleet has several vnodes. */
bool pbs_has_vnodes(JobReader *reader);

#endif
