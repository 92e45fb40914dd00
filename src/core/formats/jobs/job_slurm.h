/* The options of one Slurm job, or of one component of a heterogeneous job. */
#ifndef NODEGROUP_JOB_SLURM_H
#define NODEGROUP_JOB_SLURM_H

#include "core/formats/jobs/job_script.h"

typedef enum SlurmOption {
    SLURM_BEGIN,
    SLURM_CONSTRAINT,
    SLURM_CORES_PER_SOCKET,
    SLURM_CPUS_PER_GPU,
    SLURM_CPUS_PER_TASK,
    SLURM_DEADLINE,
    SLURM_DISTRIBUTION,
    SLURM_EXCLUDE,
    SLURM_EXCLUSIVE,
    SLURM_EXTRA_NODE_INFO,
    SLURM_GPUS,
    SLURM_GPUS_PER_NODE,
    SLURM_GPUS_PER_TASK,
    SLURM_GRES,
    SLURM_HINT,
    SLURM_MEM,
    SLURM_MEM_PER_CPU,
    SLURM_MEM_PER_GPU,
    SLURM_MINCPUS,
    SLURM_NODELIST,
    SLURM_NODES,
    SLURM_NTASKS,
    SLURM_NTASKS_PER_CORE,
    SLURM_NTASKS_PER_GPU,
    SLURM_NTASKS_PER_NODE,
    SLURM_OVERCOMMIT,
    SLURM_PARTITION,
    SLURM_PREFER,
    SLURM_SOCKETS_PER_NODE,
    SLURM_SWITCHES,
    SLURM_THREADS_PER_CORE,
    SLURM_TIME,
    SLURM_TIME_MIN,
    SLURM_TMP,
    SLURM_TRES_PER_TASK,
    SLURM_USE_MIN_NODES,
    SLURM_OPTION_COUNT,
    SLURM_IGNORED,
    SLURM_REFUSED,
} SlurmOption;

typedef struct SlurmJob {
    JobReader *reader;
    JobSetting settings[SLURM_OPTION_COUNT];
} SlurmJob;

/* Reads options into the job up to the end, or up to a `hetjob`, for which it returns true. */
bool slurm_job_read_options(SlurmJob *job, JobWords *words);

/* The option's value, or NULL. Later failures name the option, if it was given. */
const char *slurm_job_option(const SlurmJob *job, SlurmOption option);

/* So many of the job's nodes have a further rule to meet. */
typedef struct SlurmSubset {
    int64_t nodes;
    const char *filter, *hosts;
} SlurmSubset;

typedef struct SlurmSubsets {
    int count, capacity;
    SlurmSubset *items;
    SlurmOption option; /* that asks for them */
} SlurmSubsets;

/* One way to meet a constraint. */
typedef struct SlurmChoice {
    JobList filters;
    SlurmSubsets subsets;
} SlurmChoice;

typedef struct SlurmChoices {
    int count, capacity;
    SlurmChoice *items;
} SlurmChoices;

/* Those of --prefer and then of --constraint, in the order to try them. At least one. */
SlurmChoices slurm_job_choices(const SlurmJob *job);

/* Adds the node count and the shares to a request. True if that is one node for certain. */
bool slurm_job_shape(const SlurmJob *job, SlurmSubsets subsets, JobRequest *request);

/* Sorted and distinct. */
JobList slurm_job_hosts(JobReader *reader, const char *hostlist);

#endif
