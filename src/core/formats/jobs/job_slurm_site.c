/* What a Slurm job takes from its site: its partition's rules and the size of the nodes' cores. */
#include "core/formats/jobs/job_slurm.h"

#include <stdlib.h>

#define MAX_THREADS 64

/* A property's value as a count. Anything else is 0, as if it were not set. */
static int64_t count_in(const char *value) {
    return job_all_of(value, JOB_DIGITS) && strlen(value) < 10 ? strtoll(value, NULL, 10) : 0;
}

/* Importing slurm.conf leaves "partition=value" in a property for each setting. NULL if it has
 * none. */
static const char *setting_of(JobReader *reader, const char *partition, const char *key) {
    JobList items = job_survey(reader, ng_format("partition_%s", key)).values;
    size_t length = strlen(partition);

    NG_FOREACH (item, items.items, items.count)
        if (strncmp(*item, partition, length) == 0 && strrchr(*item, '=') == *item + length)
            return *item + length + 1;
    return NULL;
}

static int64_t count_of(JobReader *reader, const char *partition, const char *key) {
    const char *value = setting_of(reader, partition, key);
    return value ? count_in(value) : 0;
}

static int64_t seconds_of(JobReader *reader, const char *partition, const char *key) {
    const char *value = setting_of(reader, partition, key);

    reader->rule = ng_format("partition_%s", key);
    int64_t seconds = value ? job_slurm_duration(reader, value) : 0;
    return NG_MAX(seconds, 0);
}

/* A request cannot take a socket, or keep a node to one user. Taking the node whole is safe. */
static PartitionRules read_partition(JobReader *reader, const char *name) {
    const char *unit = setting_of(reader, name, "unit");
    PartitionRules rules = {.name = name, .exclusive = setting_of(reader, name, "exclusive")};

    if (!rules.exclusive && unit && job_is(unit, "socket"))
        rules.exclusive = "node";
    rules.is_closed = job_fleet_has(reader, "closed_partitions", name);
    rules.gives_whole_cores = unit && !rules.exclusive;
    rules.takes_least_loaded = setting_of(reader, name, "lln") != NULL;
    rules.default_time = seconds_of(reader, name, "default_time");
    rules.max_time = seconds_of(reader, name, "max_time");
    rules.min_nodes = count_of(reader, name, "min_nodes");
    rules.max_nodes = count_of(reader, name, "max_nodes");
    rules.max_cpus_per_node = count_of(reader, name, "max_cpus_per_node");
    rules.tasks_per_core = count_of(reader, name, "tasks_per_core");
    rules.def_cpu_per_gpu = count_of(reader, name, "def_cpu_per_gpu");
    rules.def_mem_per_cpu = count_of(reader, name, "def_mem_per_cpu");
    rules.def_mem_per_gpu = count_of(reader, name, "def_mem_per_gpu");
    rules.def_mem_per_node = count_of(reader, name, "def_mem_per_node");
    rules.max_mem_per_cpu = count_of(reader, name, "max_mem_per_cpu");
    rules.max_mem_per_node = count_of(reader, name, "max_mem_per_node");
    return rules;
}

/* Not every inventory tells the default partition. Without it, a job may use any that is shared. */
static JobList default_partitions(JobReader *reader) {
    JobList names = job_survey(reader, "default_partition").values;
    JobList all = job_survey(reader, "partitions").values;

    if (names.count || all.count <= 1)
        return names.count ? names : all;
    reader->line = 0;
    if (job_fleet_has(reader, "partition_exclusive", NULL) &&
        job_fail(reader, NG_INVALID,
                 "the job names no partition, and the nodes have no default one"))
        ng_hint(&reader->error, "Add --partition, or import a slurm.conf that has Default=YES.");
    return names;
}

PartitionList slurm_job_partitions(const SlurmJob *job) {
    JobReader *reader = job->reader;
    const char *value = slurm_job_option(job, SLURM_PARTITION);
    JobList names = value ? job_split(reader, value, ",") : default_partitions(reader);
    PartitionList partitions = {0};

    if (names.count > JOB_MAX_CHOICES)
        job_too_many(reader, "partitions", JOB_MAX_CHOICES);
    for (int i = 0; i < names.count && job_ok(reader); i++)
        NG_PUSH(partitions.items, partitions.count, partitions.capacity,
                read_partition(reader, names.items[i]));
    if (!partitions.count)
        NG_PUSH(partitions.items, partitions.count, partitions.capacity, (PartitionRules){0});
    return partitions;
}

int64_t slurm_least_in_fleet(JobReader *reader, const char *property) {
    JobList values = job_survey(reader, property).values;
    int64_t least = 0;

    NG_FOREACH (value, values.items, values.count) {
        int64_t count = count_in(*value);
        least = count && (!least || count < least) ? count : least;
    }
    return NG_MAX(least, 1);
}

static SlurmCores read_core_limits(const SlurmJob *job) {
    SlurmCores cores = {.threads = 1};

    cores.usable_threads = slurm_job_count(job, SLURM_THREADS_PER_CORE);
    cores.tasks_per_core = slurm_job_count(job, SLURM_NTASKS_PER_CORE);

    const char *hint = slurm_job_option(job, SLURM_HINT);
    JobList hints = hint ? job_split(job->reader, hint, ",") : (JobList){0};
    NG_FOREACH (item, hints.items, hints.count) {
        if (job_among(*item, "nomultithread compute_bound memory_bound"))
            cores.usable_threads = NG_MAX(cores.usable_threads, 1);
        else if (!job_is(*item, "multithread"))
            job_bad_value(job->reader, *item,
                          "multithread, nomultithread, compute_bound or memory_bound");
    }
    return cores;
}

static bool leaves_threads_idle(const SlurmCores *cores) {
    return (cores->usable_threads && cores->usable_threads < cores->threads) ||
           (cores->tasks_per_core && cores->tasks_per_core < cores->threads);
}

SlurmCoreKinds slurm_job_core_kinds(const SlurmJob *job, const PartitionRules *partition) {
    SlurmCores cores = read_core_limits(job);
    SlurmCoreKinds kinds = {0};

    cores.are_whole = partition->gives_whole_cores;
    if (!cores.tasks_per_core)
        cores.tasks_per_core = partition->tasks_per_core;
    if (cores.usable_threads || cores.tasks_per_core || cores.are_whole) {
        JobSurvey survey = job_survey(job->reader, "threads_per_core");
        bool is_present[MAX_THREADS + 1] = {[1] = !survey.is_universal};

        NG_FOREACH (value, survey.values.items, survey.values.count)
            is_present[count_in(*value) <= MAX_THREADS ? count_in(*value) : 0] = true;
        for (cores.threads = 1; cores.threads <= MAX_THREADS; cores.threads++)
            if (is_present[cores.threads])
                NG_PUSH(kinds.items, kinds.count, kinds.capacity, cores);
    }
    cores.threads = 1;
    if (!kinds.count)
        NG_PUSH(kinds.items, kinds.count, kinds.capacity, cores);
    return kinds;
}

int64_t slurm_cpus_held(const SlurmCores *cores, int64_t tasks, int64_t cpus, bool on_node) {
    if (!(leaves_threads_idle(cores) || (cores->are_whole && on_node)) || cpus > JOB_MAX_COUNT)
        return cpus;
    int64_t usable =
        cores->usable_threads ? NG_MIN(cores->usable_threads, cores->threads) : cores->threads;
    int64_t count = job_divide_up(cpus, usable);

    if (cores->tasks_per_core == 1)
        count = NG_MAX(count, tasks * job_divide_up(cpus / tasks, usable));
    else if (cores->tasks_per_core)
        count = NG_MAX(count, job_divide_up(tasks, cores->tasks_per_core));
    return count * cores->threads;
}
