/* What a Slurm job takes from its site: its partition's rules and the size of the nodes' cores. */
#include "core/formats/jobs/slurm/job_slurm.h"

#include <stdlib.h>

#define MAX_THREADS 64

/* A property's value as a count. Anything else is 0, as if it were not set. */
static int64_t count_in(const char *value) {
    return job_all_of(value, JOB_DIGITS) && strlen(value) < 10 ? strtoll(value, NULL, 10) : 0;
}

/* An import leaves "partition=value" in a property for each setting. NULL if there is none. */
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

static bool lists(JobReader *reader, const char *list, const char *value) {
    JobList items = job_split(reader, list, ",");

    NG_FOREACH (item, items.items, items.count)
        if (job_is(*item, value))
            return true;
    return false;
}

/* The setting that keeps the job out of a partition whatever it asks for, or NULL. */
static const char *barring_setting(const SlurmJob *job, const char *partition) {
    static const struct {
        SlurmOption option;
        const char *key, *setting;
        bool admits;
    } gates[] = {{SLURM_ACCOUNT, "allow_accounts", "AllowAccounts", true},
                 {SLURM_ACCOUNT, "deny_accounts", "DenyAccounts", false},
                 {SLURM_QOS, "allow_qos", "AllowQos", true},
                 {SLURM_QOS, "deny_qos", "DenyQos", false}};

    for (size_t i = 0; i < NG_LENGTH(gates); i++) {
        const char *value = job->settings[gates[i].option].value;
        const char *list =
            value && *value ? setting_of(job->reader, partition, gates[i].key) : NULL;

        if (list && lists(job->reader, list, value) != gates[i].admits)
            return gates[i].setting;
    }
    return job_fleet_has(job->reader, "closed_partitions", partition) ? "State" : NULL;
}

/* A request cannot take a socket, or keep a node to one user. Taking the node whole is safe. */
static PartitionRules read_partition(const SlurmJob *job, const char *name) {
    JobReader *reader = job->reader;
    const char *unit = setting_of(reader, name, "unit");
    PartitionRules rules = {.name = name, .exclusive = setting_of(reader, name, "exclusive")};

    if (!rules.exclusive && unit && job_is(unit, "socket"))
        rules.exclusive = "node";
    rules.barred_by = barring_setting(job, name);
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
                read_partition(job, names.items[i]));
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

/* The first level is "block", and each larger size makes another. */
static const char *block_term(JobList sizes, int64_t size) {
    int level = 0;

    NG_FOREACH (value, sizes.items, sizes.count)
        level += count_in(*value) && count_in(*value) <= size;
    return level == 1 ? "block" : ng_format("block_%d", level);
}

/* A job lies within one block of the least size that holds it, on the fewest of the size below. */
void slurm_job_keep_to_blocks(JobReader *reader, SlurmFit fit, JobRequest *request) {
    JobList sizes = job_survey(reader, "block_sizes").values;
    int64_t nodes = fit.least_nodes, above = 0, below = 0;

    if (!sizes.count)
        return;
    int64_t cpus =
        (int64_t)NG_MIN(job_survey(reader, "cpus").largest / QUANTITY_ONE, JOB_MAX_COUNT);
    nodes = NG_MAX(nodes, cpus ? job_divide_up(fit.least_cpus, cpus) : 1);
    NG_FOREACH (value, sizes.items, sizes.count) {
        int64_t size = count_in(*value);

        if (size < nodes)
            below = NG_MAX(below, size);
        else if (size && (!above || size < above))
            above = size;
    }
    if (above)
        job_add_text(request, "same", block_term(sizes, above));
    if (below)
        job_set_count(job_object(request, "max_groups"), block_term(sizes, below),
                      job_divide_up(nodes, below));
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
