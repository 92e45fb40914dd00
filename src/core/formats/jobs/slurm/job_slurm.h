/* The options of one Slurm job, or of one component of a heterogeneous job. */
#ifndef NODEGROUP_JOB_SLURM_H
#define NODEGROUP_JOB_SLURM_H

#include "core/formats/jobs/job_pattern.h"
#include "core/formats/jobs/job_script.h"
#include "core/formats/jobs/job_time.h"

typedef enum SlurmOption {
    SLURM_ACCOUNT,
    SLURM_BEGIN,
    SLURM_CLUSTERS,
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
    SLURM_GPUS_PER_SOCKET,
    SLURM_GPUS_PER_TASK,
    SLURM_GRES,
    SLURM_HINT,
    SLURM_LICENSES,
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
    SLURM_NTASKS_PER_SOCKET,
    SLURM_OVERCOMMIT,
    SLURM_PARTITION,
    SLURM_PREFER,
    SLURM_QOS,
    SLURM_SOCKETS_PER_NODE,
    SLURM_SWITCHES,
    SLURM_THREADS_PER_CORE,
    SLURM_TIME,
    SLURM_TIME_MIN,
    SLURM_TMP,
    SLURM_TRES_PER_TASK,
    SLURM_USE_MIN_NODES,
    SLURM_OPTION_COUNT,
} SlurmOption;

/* The options that count a node's sockets, the cores of a socket and the threads of a core. */
#define SLURM_LEVEL_COUNT 3
extern const SlurmOption SLURM_LEVELS[SLURM_LEVEL_COUNT];

typedef struct SlurmJob {
    JobReader *reader;
    JobSetting settings[SLURM_OPTION_COUNT];
} SlurmJob;

/* Reads options into the job up to the end, or up to a `hetjob`, for which it returns true. */
bool slurm_job_read_options(SlurmJob *job, JobWords *words);

/* The option's value, or NULL. Later failures name the option, if it was given. */
const char *slurm_job_option(const SlurmJob *job, SlurmOption option);

/* The same for an option that is a count. It is 0 if the option was not given, or is "*". */
int64_t slurm_job_count(const SlurmJob *job, SlurmOption option);

/* What slurm.conf sets for the jobs of one partition. Sizes are in MiB, and 0 is no setting. */
typedef struct PartitionRules {
    const char *name;      /* This is NULL if neither the job nor the site names one. */
    const char *exclusive; /* This is "node", "user", "topo" or NULL. */
    const char *barred_by; /* This names the setting that keeps the job out, or is NULL. */
    bool gives_whole_cores, takes_least_loaded;
    int64_t default_time, max_time;
    int64_t min_nodes, max_nodes, max_cpus_per_node, tasks_per_core;
    int64_t def_mem_per_cpu, def_mem_per_node, def_mem_per_gpu, def_cpu_per_gpu;
    int64_t max_mem_per_cpu, max_mem_per_node;
} PartitionRules;

typedef struct PartitionList {
    int count, capacity;
    PartitionRules *items;
} PartitionList;

/* Those that the job names, or else the site's default. At least one. */
PartitionList slurm_job_partitions(const SlurmJob *job);

/* How a job uses the threads of a core. Slurm gives it the whole core all the same. */
typedef struct SlurmCores {
    int64_t usable_threads, tasks_per_core; /* 0 is no limit. */
    bool are_whole;                         /* The partition gives whole cores to every job. */
    int64_t threads;                        /* A node's cores have at most so many. */
} SlurmCores;

typedef struct SlurmCoreKinds {
    int count, capacity;
    SlurmCores *items;
} SlurmCoreKinds;

/* One for each size of core in the fleet, smallest first, if that can matter. At least one. */
SlurmCoreKinds slurm_job_core_kinds(const SlurmJob *job, const PartitionRules *partition);

/*
 * How many cpus are held by `tasks` tasks that use `cpus` in all. With `on_node` they are all that
 * the job has on a node, and otherwise they may share a core with its other tasks.
 */
int64_t slurm_cpus_held(const SlurmCores *cores, int64_t tasks, int64_t cpus, bool on_node);

/* The least count of a numeric property among the site's nodes, or 1. */
int64_t slurm_least_in_fleet(JobReader *reader, const char *property);

/* So many of the job's nodes have a further rule to meet. */
typedef struct SlurmSubset {
    int64_t nodes;
    const char *filter, *hosts;
} SlurmSubset;

typedef struct SlurmSubsets {
    int count, capacity;
    SlurmSubset *items;
    SlurmOption option; /* This option asks for them. */
} SlurmSubsets;

/* One way to meet a constraint. */
typedef struct SlurmChoice {
    JobList filters;
    SlurmSubsets subsets;
    bool is_preferred; /* It comes from --prefer, so the job does not wait for it. */
} SlurmChoice;

typedef struct SlurmChoices {
    int count, capacity;
    SlurmChoice *items;
} SlurmChoices;

/* Those of --prefer and then of --constraint, in the order to try them. At least one. */
SlurmChoices slurm_job_choices(const SlurmJob *job);

typedef struct SlurmFit {
    bool is_one_node;     /* The job takes one node for certain. */
    const char *exceeded; /* This names the partition's limit that keeps the job out, or is NULL. */
    int64_t least_nodes;  /* This is 0 if the job leaves the count open. */
    int64_t least_cpus;   /* Its tasks take at least so many in all. */
} SlurmFit;

/* Adds the node count and the shares to a request, which already says whether it is exclusive. */
SlurmFit slurm_job_shape(const SlurmJob *job, const PartitionRules *partition,
                         const SlurmCores *cores, SlurmSubsets subsets, JobRequest *request);

/* Keeps a job that may take several nodes to as few blocks as Slurm would. */
void slurm_job_keep_to_blocks(JobReader *reader, SlurmFit fit, JobRequest *request);

/* Sorted and distinct. */
JobList slurm_job_hosts(JobReader *reader, const char *hostlist);

#endif
