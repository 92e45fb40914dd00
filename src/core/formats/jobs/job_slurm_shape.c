/* How Slurm's counts of nodes, tasks, cpus and GPUs settle each other. */
#include "core/formats/jobs/job_slurm.h"

/* A count of zero was not given. */
typedef struct SlurmShape {
    const SlurmJob *job;
    JobReader *reader;
    JobRequest *request;
    int64_t least_nodes, most_nodes;
    int64_t tasks, tasks_per_node;
    int64_t cpus_per_task, cpus_per_gpu, least_cpus;
    int64_t job_gpus; /* those of --gpus that are not yet shared out */
    Quantity memory_per_cpu, memory_per_gpu;
    bool all_memory;
    JobAmounts per_node, per_task; /* as written: cpus and what they imply are added later */
} SlurmShape;

static int64_t count_of(const SlurmShape *shape, SlurmOption option) {
    const char *value = slurm_job_option(shape->job, option);
    return value ? job_count(shape->reader, value, 1) : 0;
}

static Quantity megabytes_of(const SlurmShape *shape, SlurmOption option) {
    const char *value = slurm_job_option(shape->job, option);
    return value ? job_size(shape->reader, value, JOB_BINARY_UNITS, QUANTITY_ONE * JOB_MIB) : 0;
}

static void conflict(const SlurmShape *shape, SlurmOption option, const char *what) {
    slurm_job_option(shape->job, option);
    job_fail(shape->reader, NG_INVALID, "%s %s", shape->reader->rule, what);
}

static void refuse(const SlurmShape *shape, SlurmOption option, const char *why) {
    slurm_job_option(shape->job, option);
    job_refuse(shape->reader, why);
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
    Quantity *amount = job_amount(reader, amounts, term.name);
    if (*amount)
        job_refuse(reader, "A node's resource is one count, not one for each type.");
    *amount = job_ok(reader) ? count : 0;
    if (fields.count - counted == 2)
        job_match(reader, shape->request,
                  job_term(reader, ng_format("%s_type", fields.items[0])).name,
                  job_list_of(fields.items[1]));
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
                conflict(shape, SLURM_TRES_PER_TASK, "disagrees with --cpus-per-task");
            shape->cpus_per_task = cpus;
        } else {
            job_refuse(reader, "A request takes only what nodes hold: cpu and gres.");
        }
    }
}

static int64_t gpus_in(const SlurmShape *shape, JobAmounts *amounts) {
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

static void read_counts(SlurmShape *shape) {
    const char *most, *nodes = slurm_job_option(shape->job, SLURM_NODES);

    if (nodes && strpbrk(nodes, ",:"))
        job_refuse(shape->reader, "Give one number of nodes, or one range.");
    if (nodes) {
        shape->least_nodes = node_count(shape->reader, job_cut(nodes, '-', &most), 1);
        shape->most_nodes =
            most ? node_count(shape->reader, most, shape->least_nodes) : shape->least_nodes;
    }
    shape->tasks = count_of(shape, SLURM_NTASKS);
    shape->tasks_per_node = count_of(shape, SLURM_NTASKS_PER_NODE);
    shape->cpus_per_task = count_of(shape, SLURM_CPUS_PER_TASK);
    shape->cpus_per_gpu = count_of(shape, SLURM_CPUS_PER_GPU);
    shape->least_cpus = count_of(shape, SLURM_MINCPUS);
    if (shape->cpus_per_task && shape->cpus_per_gpu)
        conflict(shape, SLURM_CPUS_PER_GPU, "cannot be used with --cpus-per-task");
    if (slurm_job_option(shape->job, SLURM_OVERCOMMIT))
        shape->tasks = shape->tasks_per_node = 0;
}

static void read_amounts(SlurmShape *shape) {
    const JobSetting *settings = shape->job->settings;
    JobAmounts of_job = {0};

    read_gres_list(shape, SLURM_GRES, &shape->per_node);
    read_gres_list(shape, SLURM_GPUS_PER_NODE, &shape->per_node);
    read_gres_list(shape, SLURM_GPUS_PER_TASK, &shape->per_task);
    read_task_resources(shape);
    read_gres_list(shape, SLURM_GPUS, &of_job);
    shape->job_gpus = gpus_in(shape, &of_job);

    Quantity memory = megabytes_of(shape, SLURM_MEM);
    *job_amount(shape->reader, &shape->per_node, "memory") += memory;
    *job_amount(shape->reader, &shape->per_node, "disk") += megabytes_of(shape, SLURM_TMP);
    shape->memory_per_cpu = megabytes_of(shape, SLURM_MEM_PER_CPU);
    shape->memory_per_gpu = megabytes_of(shape, SLURM_MEM_PER_GPU);
    shape->all_memory = (settings[SLURM_MEM].value && memory == 0) ||
                        (settings[SLURM_MEM_PER_CPU].value && shape->memory_per_cpu == 0);
    if (settings[SLURM_MEM_PER_CPU].value && settings[SLURM_MEM].value)
        conflict(shape, SLURM_MEM_PER_CPU, "cannot be used with --mem");
    if (settings[SLURM_MEM_PER_GPU].value &&
        (settings[SLURM_MEM].value || settings[SLURM_MEM_PER_CPU].value))
        conflict(shape, SLURM_MEM_PER_GPU, "cannot be used with --mem or --mem-per-cpu");
}

static void set_nodes(SlurmShape *shape, int64_t nodes) {
    shape->least_nodes = shape->most_nodes = nodes;
}

/* The job takes every listed host, unless it is too small for that. */
static void settle_nodelist(SlurmShape *shape, SlurmSubsets *subsets) {
    const char *hostlist = slurm_job_option(shape->job, SLURM_NODELIST);
    int64_t hosts = hostlist ? slurm_job_hosts(shape->reader, hostlist).count : 0;

    if (hosts == 0)
        return;
    if (!shape->least_nodes && shape->tasks && shape->tasks_per_node)
        set_nodes(shape, NG_MAX(hosts, (shape->tasks - 1) / shape->tasks_per_node + 1));
    if (shape->least_nodes <= hosts) {
        set_nodes(shape, shape->least_nodes ? NG_MIN(shape->most_nodes, hosts) : hosts);
        job_set_text(shape->request, "hosts", hostlist);
        return;
    }
    if (subsets->count)
        job_refuse(shape->reader,
                   "Further nodes beside the listed ones cannot have counted features.");
    *subsets = (SlurmSubsets){.option = SLURM_NODELIST};
    NG_PUSH(subsets->items, subsets->count, subsets->capacity,
            (SlurmSubset){hosts, NULL, hostlist});
}

/* Turns a count for the whole job into one for each node or each task. */
static void settle_gpus(SlurmShape *shape) {
    int64_t gpus = shape->job_gpus;
    int64_t per_node = gpus_in(shape, &shape->per_node),
            per_task = gpus_in(shape, &shape->per_task);
    int64_t tasks_per_gpu = count_of(shape, SLURM_NTASKS_PER_GPU);

    if (tasks_per_gpu && per_node)
        shape->tasks_per_node = NG_MIN(tasks_per_gpu * per_node, JOB_MAX_COUNT);
    else if (tasks_per_gpu && gpus)
        shape->tasks = NG_MIN(tasks_per_gpu * gpus, JOB_MAX_COUNT);
    else if (tasks_per_gpu)
        gpus = (NG_MAX(shape->tasks, 1) - 1) / tasks_per_gpu + 1;
    shape->job_gpus = 0;
    if (!gpus)
        return;
    if (per_node || per_task) {
        int64_t each = per_node ? per_node : per_task;
        int64_t *count = per_node ? &shape->least_nodes : &shape->tasks;
        if (gpus % each != 0 || (*count && *count != gpus / each))
            conflict(shape, SLURM_GPUS, "disagrees with the GPUs of each node or task");
        *count = NG_MAX(gpus / each, 1);
        shape->most_nodes = per_node ? *count : shape->most_nodes;
    } else if (shape->most_nodes == 1 || shape->tasks == 1 || (gpus == 1 && !shape->least_nodes)) {
        set_nodes(shape, 1);
        *job_amount(shape->reader, &shape->per_node, "gpus") = gpus * QUANTITY_ONE;
    } else {
        shape->job_gpus = gpus;
    }
}

static void settle_nodes(SlurmShape *shape) {
    if (shape->tasks && shape->tasks_per_node) {
        int64_t needed = (shape->tasks - 1) / shape->tasks_per_node + 1;
        if (shape->most_nodes && needed > shape->most_nodes)
            conflict(shape, SLURM_NTASKS, "is more than --nodes and --ntasks-per-node allow");
        set_nodes(shape, NG_MAX(needed, shape->least_nodes));
    }
    if (shape->tasks == 1 || (!shape->tasks && !shape->least_nodes && !shape->job_gpus))
        set_nodes(shape, 1);
    if (shape->tasks) {
        shape->least_nodes = NG_MIN(shape->least_nodes, shape->tasks);
        shape->most_nodes = NG_MIN(shape->most_nodes, shape->tasks);
    }
}

/* What so many tasks take, with a node's own amounts if `on_node`. */
static JobAmounts share_of(SlurmShape *shape, int64_t tasks, bool on_node) {
    JobReader *reader = shape->reader;
    JobAmounts share = {0};

    job_add_amounts(reader, &share, &shape->per_task, tasks);
    if (on_node && gpus_in(shape, &shape->per_node))
        *job_amount(reader, &share, "gpus") = 0; /* the node's count is the same GPUs */
    job_add_amounts(reader, &share, &shape->per_node, on_node);

    int64_t gpus = gpus_in(shape, &share);
    int64_t cpus = NG_MAX(tasks * NG_MAX(shape->cpus_per_task, 1), gpus * shape->cpus_per_gpu);
    cpus = NG_MAX(cpus, on_node ? shape->least_cpus : 0);
    if (!gpus && (shape->cpus_per_gpu || shape->memory_per_gpu))
        refuse(shape, shape->cpus_per_gpu ? SLURM_CPUS_PER_GPU : SLURM_MEM_PER_GPU,
               "It needs a fixed number of GPUs on each node or for each task.");
    *job_amount(reader, &share, "cpus") = cpus * QUANTITY_ONE;
    *job_amount(reader, &share, "memory") += job_times(reader, shape->memory_per_cpu, cpus) +
                                             job_times(reader, shape->memory_per_gpu, gpus);
    return share;
}

static void write_node_count(const SlurmShape *shape) {
    if (shape->least_nodes < shape->most_nodes) {
        job_set_text(shape->request, "nodes",
                     ng_format("[%d,%d]", (int)shape->least_nodes, (int)shape->most_nodes));
        if (!shape->job->settings[SLURM_USE_MIN_NODES].value)
            job_set_text(shape->request, "prefer", "most");
    } else if (shape->least_nodes) {
        job_set_count(shape->request, "nodes", shape->least_nodes);
    }
}

/* A node taken whole has no share, but must be large enough for one. */
static void write_node_share(SlurmShape *shape, JobRequest *part, int64_t tasks) {
    JobAmounts share = share_of(shape, tasks, true);

    if (!shape->all_memory || shape->job_gpus) {
        job_set_amounts(part, "per_node", &share);
        if (shape->job_gpus) /* at least one of the total */
            job_set_text(job_object(part, "per_node"), "gpus", "[1,)");
        return;
    }
    for (int i = 0; i < share.count; i++)
        if (share.items[i].amount)
            job_add_text(part, "filter",
                         ng_format("total(%s) >= %s", job_quote_term(share.items[i].term.name),
                                   job_amount_text(share.items[i].term, share.items[i].amount)));
}

static void add_nodes(SlurmShape *shape, SlurmSubset subset, int64_t tasks) {
    JobRequest *part = job_request();

    if (subset.nodes == 0)
        return;
    job_set_count(part, "nodes", subset.nodes);
    if (subset.filter)
        job_add_text(part, "filter", subset.filter);
    if (subset.hosts)
        job_set_text(part, "hosts", subset.hosts);
    write_node_share(shape, part, tasks);
    job_add_part(shape->request, part);
}

/* Parts whose tasks are spread as evenly as can be, the first nodes taking one more. */
static void write_parts(SlurmShape *shape, SlurmSubsets subsets) {
    int64_t nodes = shape->least_nodes, left = nodes;
    int64_t each = shape->tasks ? shape->tasks / nodes : NG_MAX(shape->tasks_per_node, 1);
    int64_t fuller = shape->tasks % nodes;

    for (int i = 0; i <= subsets.count && job_ok(shape->reader); i++) {
        SlurmSubset subset = i < subsets.count ? subsets.items[i] : (SlurmSubset){.nodes = left};
        int64_t more = NG_MIN(fuller, subset.nodes);
        left -= subset.nodes;
        fuller -= more;
        if (left < 0)
            conflict(shape, subsets.option, "asks for more nodes than the job has");
        add_nodes(shape, (SlurmSubset){more, subset.filter, subset.hosts}, each + 1);
        subset.nodes -= more;
        add_nodes(shape, subset, each);
    }
}

static void write_tasks(SlurmShape *shape) {
    JobReader *reader = shape->reader;
    JobAmounts per_node = {0};
    int64_t node_gpus = gpus_in(shape, &shape->per_node);

    job_add_amounts(reader, &per_node, &shape->per_node, 1);
    if (node_gpus && gpus_in(shape, &shape->per_task))
        refuse(shape, SLURM_GPUS_PER_TASK, "With GPUs on each node too, give --ntasks-per-node.");
    if (node_gpus) {
        *job_amount(reader, &per_node, "memory") +=
            job_times(reader, shape->memory_per_gpu, node_gpus);
        shape->memory_per_gpu = 0;
    }
    JobAmounts per_task = share_of(shape, 1, false);
    write_node_count(shape);
    job_set_count(shape->request, "tasks", shape->tasks);
    job_set_amounts(shape->request, "per_task", &per_task);
    for (int i = 0; i < per_node.count; i++)
        if (per_node.items[i].amount)
            job_set_amount(job_object(shape->request, "per_node"), per_node.items[i]);
    if (shape->least_cpus)
        job_add_text(shape->request, "filter", ng_format("cpus >= %d", (int)shape->least_cpus));
}

/* --gpus over several nodes: a total where nothing hangs on how it is shared, else equal shares. */
static void share_out_gpus(SlurmShape *shape, bool in_parts) {
    bool coupled = shape->cpus_per_gpu || shape->memory_per_gpu;
    bool fixed = shape->least_nodes && shape->least_nodes == shape->most_nodes;

    if (shape->job_gpus < shape->least_nodes)
        conflict(shape, SLURM_GPUS, "is less than one GPU for each node");
    if (!shape->tasks && !coupled && !in_parts) {
        job_set_count(job_object(shape->request, "total"), "gpus", shape->job_gpus);
        return;
    }
    if (!shape->tasks && !fixed && !shape->tasks_per_node)
        shape->tasks = shape->job_gpus;
    if (shape->tasks && shape->job_gpus % shape->tasks == 0)
        *job_amount(shape->reader, &shape->per_task, "gpus") =
            shape->job_gpus / shape->tasks * QUANTITY_ONE;
    else if (fixed && shape->job_gpus % shape->least_nodes == 0)
        *job_amount(shape->reader, &shape->per_node, "gpus") =
            shape->job_gpus / shape->least_nodes * QUANTITY_ONE;
    else
        refuse(shape, SLURM_GPUS, "The GPUs divide evenly among neither the tasks nor the nodes.");
    shape->job_gpus = 0;
}

bool slurm_job_shape(const SlurmJob *job, SlurmSubsets subsets, JobRequest *request) {
    SlurmShape shape = {.job = job, .reader = job->reader, .request = request};

    read_counts(&shape);
    read_amounts(&shape);
    settle_nodelist(&shape, &subsets);
    if (!shape.least_nodes)
        for (int i = 0; i < subsets.count; i++)
            set_nodes(&shape, NG_MIN(shape.least_nodes + subsets.items[i].nodes, JOB_MAX_COUNT));
    settle_gpus(&shape);
    settle_nodes(&shape);
    if (shape.job_gpus)
        share_out_gpus(&shape, subsets.count > 0);
    if (shape.all_memory && !job_has(request, "exclusive"))
        job_set_json(request, "exclusive", "true");

    bool fixed = shape.least_nodes && shape.least_nodes == shape.most_nodes;
    bool laid_out = fixed && (shape.tasks_per_node || shape.least_nodes == 1 ||
                              shape.least_nodes == shape.tasks);
    if (subsets.count && !fixed) {
        refuse(&shape, subsets.option, "It needs a fixed number of nodes.");
    } else if (subsets.count || (laid_out && shape.tasks % shape.least_nodes != 0)) {
        write_parts(&shape, subsets);
    } else if (shape.tasks && !laid_out) {
        write_tasks(&shape);
    } else {
        write_node_count(&shape);
        write_node_share(&shape, request,
                         shape.tasks ? shape.tasks / shape.least_nodes
                                     : NG_MAX(shape.tasks_per_node, 1));
    }
    return shape.most_nodes == 1;
}
