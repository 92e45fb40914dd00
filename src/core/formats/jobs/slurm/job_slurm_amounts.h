/* A Slurm job's counts of nodes, tasks, cpus and GPUs, and its sizes. */
#ifndef NODEGROUP_JOB_SLURM_AMOUNTS_H
#define NODEGROUP_JOB_SLURM_AMOUNTS_H

#include "core/formats/jobs/slurm/job_slurm.h"

/* A count of zero was not given. */
typedef struct SlurmShape {
    const SlurmJob *job;
    const PartitionRules *partition;
    const SlurmCores *cores;
    JobReader *reader;
    JobRequest *request;
    const char *exceeded; /* See SlurmFit. */
    int64_t least_nodes, most_nodes;
    int64_t tasks, tasks_per_node;
    int64_t cpus_per_task, cpus_per_gpu, least_cpus;
    int64_t job_gpus; /* These are those of --gpus that no node or task has yet. */
    Quantity memory_per_cpu, memory_per_gpu;
    bool all_memory, overcommits, takes_fewest_nodes;
    JobAmounts per_node, per_task; /* These lack the cpus, and the memory that they bring. */
} SlurmShape;

static inline Quantity slurm_mebibytes(int64_t count) {
    return (Quantity)count * JOB_MIB * QUANTITY_ONE;
}

/* The caller has set the members up to `request`. A type of GPU goes straight into the request. */
void slurm_shape_read(SlurmShape *shape);

int64_t slurm_shape_gpus(const SlurmShape *shape, JobAmounts *amounts);

/* These fail at the option's line. */
void slurm_shape_conflict(const SlurmShape *shape, SlurmOption option, const char *what);
void slurm_shape_refuse(const SlurmShape *shape, SlurmOption option, const char *why,
                        const char *advice);

#endif
