/* Reads the counts and amounts of a Slurm job, with the defaults of its partition. */
#include "core/formats/jobs/slurm/job_slurm_amounts.h"

static Quantity megabytes_of(const SlurmShape *shape, SlurmOption option) {
    const char *value = slurm_job_option(shape->job, option);
    return value ? job_size(shape->reader, value, JOB_BINARY_UNITS, QUANTITY_ONE * JOB_MIB) : 0;
}

void slurm_shape_conflict(const SlurmShape *shape, SlurmOption option, const char *what) {
    slurm_job_option(shape->job, option);
    job_fail(shape->reader, NG_INVALID, "%s %s", shape->reader->rule, what);
}

void slurm_shape_refuse(const SlurmShape *shape, SlurmOption option, const char *why,
                        const char *advice) {
    slurm_job_option(shape->job, option);
    job_refuse(shape->reader, why, advice);
}

static void refuse_second_type(JobReader *reader) {
    job_refuse(reader, "A share takes devices of one type.", "Ask for one type of each resource.");
}

static void match_type(SlurmShape *shape, const char *name, const char *type) {
    JobReader *reader = shape->reader;
    JobRequest *rule =
        job_object(job_object(shape->request, "devices"), job_term(reader, name).name);
    JobRequest *asked = job_request();
    const char *property = job_term(reader, ng_format("%s_type", name)).name;

    job_match(reader, asked, property, job_list_of(type));
    if (!job_has(rule, "match"))
        job_match(reader, rule, property, job_list_of(type));
    else if (strcmp(job_print(rule), job_print(asked)) != 0)
        refuse_second_type(reader);
}

static void take_gres(JobReader *reader, JobAmounts *amounts, const char *term, Quantity count) {
    Quantity *amount = job_amount(reader, amounts, term);

    if (*amount)
        refuse_second_type(reader);
    *amount = job_ok(reader) ? count : 0;
}

/*
 * Shards and MPS percentages lie on one GPU, so they take a fraction of it: that which they are of
 * the most coarsely divided GPUs in the fleet. False if the name stands for no parts of GPUs.
 */
static bool take_part_of_gpu(SlurmShape *shape, JobAmounts *amounts, const char *name,
                             Quantity count) {
    JobReader *reader = shape->reader;
    const char *property = ng_format("%s_per_gpu", name);

    if (!job_among(name, "shard mps") || !count || !job_survey(reader, property).values.count)
        return false;
    take_gres(reader, amounts, "gpus",
              NG_MIN(NG_MAX(count / slurm_least_in_fleet(reader, property), 1), QUANTITY_ONE));
    job_add_text(shape->request, "filter", ng_format("%s >= %s", property, job_number(count)));
    return true;
}

/* name[:type][:count] */
static void read_gres(SlurmShape *shape, JobAmounts *amounts, const char *text) {
    JobReader *reader = shape->reader;
    bool prefixed = job_starts(text, "gres/") || job_starts(text, "gres:");
    JobList fields = job_split(reader, prefixed ? text + strlen("gres/") : text, ":");

    if (!job_ok(reader))
        return;
    TermMeaning term = job_term(reader, fields.items[0]);
    Quantity count = term.unit;
    bool counted = fields.count > 1 && job_try_size(fields.items[fields.count - 1],
                                                    JOB_BINARY_UNITS, term.unit, &count);
    if (fields.count - counted > 2 || (fields.count == 2 && !counted && *fields.items[1] == '-'))
        job_bad_value(reader, text, "name[:type][:count]");
    job_check_unit(reader, term, counted ? fields.items[fields.count - 1] : "1", count);
    take_gres(reader, amounts, term.name, count);

    bool is_part = take_part_of_gpu(shape, amounts, term.name, count);
    if (fields.count - counted == 2)
        match_type(shape, is_part ? "gpu" : fields.items[0], fields.items[1]);
}

static void read_gres_list(SlurmShape *shape, SlurmOption option, JobAmounts *amounts) {
    const char *value = slurm_job_option(shape->job, option);
    if (!value || job_is(value, "none"))
        return;
    JobList items = job_split(shape->reader, value, ",");
    for (int i = 0; i < items.count; i++)
        read_gres(shape, amounts,
                  option == SLURM_GRES ? items.items[i] : ng_format("gpu:%s", items.items[i]));
}

/* cpu=4,gres/gpu:a100=2 */
static void read_task_resources(SlurmShape *shape) {
    JobReader *reader = shape->reader;
    const char *value = slurm_job_option(shape->job, SLURM_TRES_PER_TASK);
    JobList items = value ? job_split(reader, value, ",") : (JobList){0};

    for (int i = 0; i < items.count && job_ok(reader); i++) {
        const char *item = job_join(job_split(reader, items.items[i], "="), ":");
        if (job_starts(item, "gres")) {
            read_gres(shape, &shape->per_task, item);
        } else if (job_starts(item, "cpu:")) {
            int64_t cpus = job_count(reader, item + strlen("cpu:"), 1);
            if (shape->cpus_per_task && shape->cpus_per_task != cpus)
                slurm_shape_conflict(shape, SLURM_TRES_PER_TASK, "disagrees with --cpus-per-task");
            shape->cpus_per_task = cpus;
        } else {
            job_refuse(reader, "A request takes only what nodes hold.",
                       "Ask only for cpu and gres.");
        }
    }
}

int64_t slurm_shape_gpus(const SlurmShape *shape, JobAmounts *amounts) {
    Quantity gpus = *job_amount(shape->reader, amounts, "gpus") / QUANTITY_ONE;
    if (gpus > JOB_MAX_COUNT)
        job_too_many(shape->reader, "GPUs", JOB_MAX_COUNT);
    return (int64_t)NG_MIN(gpus, JOB_MAX_COUNT);
}

/* 2k is 2048. */
static int64_t node_count(JobReader *reader, const char *text, int64_t least) {
    Quantity count;
    bool is_size = job_try_size(text, JOB_BINARY_UNITS, QUANTITY_ONE, &count);
    return job_count(reader, is_size ? job_number(count) : text, (int)least);
}

/* Given a count of nodes but none of tasks, sbatch puts a task on each socket, core or thread. */
static int64_t implied_tasks_per_node(const SlurmShape *shape) {
    const JobSetting *settings = shape->job->settings;
    int64_t tasks = 1;

    if (shape->least_nodes < shape->most_nodes ||
        !(shape->least_nodes || settings[SLURM_EXTRA_NODE_INFO].value ||
          settings[SLURM_NODELIST].value))
        return 0;
    NG_FOREACH (level, SLURM_LEVELS, SLURM_LEVEL_COUNT) {
        int64_t count = slurm_job_count(shape->job, *level);
        tasks = NG_MIN(tasks * NG_MAX(count, 1), JOB_MAX_COUNT);
    }
    return tasks > 1 ? tasks : 0;
}

static void read_counts(SlurmShape *shape) {
    const char *most, *nodes = slurm_job_option(shape->job, SLURM_NODES);

    if (nodes && strpbrk(nodes, ",:"))
        job_refuse(shape->reader, NULL, "Give one number of nodes, or one range.");
    if (nodes) {
        shape->least_nodes = node_count(shape->reader, job_cut(nodes, '-', &most), 1);
        shape->most_nodes =
            most ? node_count(shape->reader, most, shape->least_nodes) : shape->least_nodes;
    }
    shape->tasks = slurm_job_count(shape->job, SLURM_NTASKS);
    shape->tasks_per_node = slurm_job_count(shape->job, SLURM_NTASKS_PER_NODE);
    shape->cpus_per_task = slurm_job_count(shape->job, SLURM_CPUS_PER_TASK);
    shape->cpus_per_gpu = slurm_job_count(shape->job, SLURM_CPUS_PER_GPU);
    shape->least_cpus = slurm_job_count(shape->job, SLURM_MINCPUS);
    if (shape->cpus_per_task && shape->cpus_per_gpu)
        slurm_shape_conflict(shape, SLURM_CPUS_PER_GPU, "cannot be used with --cpus-per-task");
    shape->overcommits = shape->job->settings[SLURM_OVERCOMMIT].value != NULL;
    shape->takes_fewest_nodes = shape->job->settings[SLURM_USE_MIN_NODES].value != NULL;
    if (!shape->tasks && !shape->tasks_per_node)
        shape->tasks_per_node = implied_tasks_per_node(shape);
}

/* A node's GPUs may be given twice over, if the counts agree. */
static void read_node_gpus(SlurmShape *shape, SlurmOption option, int64_t times) {
    JobAmounts amounts = {0};

    read_gres_list(shape, option, &amounts);
    Quantity gpus = job_times(shape->reader, *job_amount(shape->reader, &amounts, "gpus"), times);
    Quantity *before = job_amount(shape->reader, &shape->per_node, "gpus");
    if (shape->job->settings[option].value && !times)
        slurm_shape_conflict(shape, option, "needs --sockets-per-node");
    else if (gpus && *before && gpus != *before)
        slurm_shape_conflict(shape, option, "disagrees with another count of each node's GPUs");
    *before = NG_MAX(*before, gpus);
}

/* A partition's defaults hold where the job says nothing of the kind. */
static void apply_defaults(SlurmShape *shape) {
    const JobSetting *settings = shape->job->settings;
    const PartitionRules *partition = shape->partition;
    bool has_gpus = shape->job_gpus || slurm_shape_gpus(shape, &shape->per_node) ||
                    slurm_shape_gpus(shape, &shape->per_task);

    if (has_gpus && !shape->cpus_per_task && !shape->cpus_per_gpu)
        shape->cpus_per_gpu = partition->def_cpu_per_gpu;
    if (settings[SLURM_MEM].value || settings[SLURM_MEM_PER_CPU].value ||
        settings[SLURM_MEM_PER_GPU].value)
        return;
    if (has_gpus && partition->def_mem_per_gpu)
        shape->memory_per_gpu = slurm_mebibytes(partition->def_mem_per_gpu);
    else if (partition->def_mem_per_cpu)
        shape->memory_per_cpu = slurm_mebibytes(partition->def_mem_per_cpu);
    else
        *job_amount(shape->reader, &shape->per_node, "memory") +=
            slurm_mebibytes(partition->def_mem_per_node);
}

static void read_amounts(SlurmShape *shape) {
    const JobSetting *settings = shape->job->settings;
    JobAmounts of_job = {0};

    read_gres_list(shape, SLURM_GRES, &shape->per_node);
    read_node_gpus(shape, SLURM_GPUS_PER_NODE, 1);
    read_node_gpus(shape, SLURM_GPUS_PER_SOCKET,
                   slurm_job_count(shape->job, SLURM_SOCKETS_PER_NODE));
    read_gres_list(shape, SLURM_GPUS_PER_TASK, &shape->per_task);
    read_task_resources(shape);
    read_gres_list(shape, SLURM_GPUS, &of_job);
    shape->job_gpus = slurm_shape_gpus(shape, &of_job);

    Quantity memory = megabytes_of(shape, SLURM_MEM);
    *job_amount(shape->reader, &shape->per_node, "memory") += memory;
    *job_amount(shape->reader, &shape->per_node, "disk") += megabytes_of(shape, SLURM_TMP);
    shape->memory_per_cpu = megabytes_of(shape, SLURM_MEM_PER_CPU);
    shape->memory_per_gpu = megabytes_of(shape, SLURM_MEM_PER_GPU);
    shape->all_memory = (settings[SLURM_MEM].value && memory == 0) ||
                        (settings[SLURM_MEM_PER_CPU].value && shape->memory_per_cpu == 0);
    if (settings[SLURM_MEM_PER_CPU].value && settings[SLURM_MEM].value)
        slurm_shape_conflict(shape, SLURM_MEM_PER_CPU, "cannot be used with --mem");
    if (settings[SLURM_MEM_PER_GPU].value &&
        (settings[SLURM_MEM].value || settings[SLURM_MEM_PER_CPU].value))
        slurm_shape_conflict(shape, SLURM_MEM_PER_GPU,
                             "cannot be used with --mem or --mem-per-cpu");
    apply_defaults(shape);
}

void slurm_shape_read(SlurmShape *shape) {
    read_counts(shape);
    read_amounts(shape);
}
