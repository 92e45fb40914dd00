/* How Slurm's counts of nodes, tasks, cpus and GPUs settle each other. */
#include "core/formats/jobs/slurm/job_slurm_amounts.h"

static void set_nodes(SlurmShape *shape, int64_t nodes) {
    shape->least_nodes = shape->most_nodes = nodes;
}

static bool has_fixed_nodes(const SlurmShape *shape) {
    return shape->least_nodes && shape->least_nodes == shape->most_nodes;
}

/* The job takes every listed host, unless it is too small for that. */
static void settle_nodelist(SlurmShape *shape, SlurmSubsets *subsets) {
    const char *hostlist = slurm_job_option(shape->job, SLURM_NODELIST);
    int64_t hosts = hostlist ? slurm_job_hosts(shape->reader, hostlist).count : 0;

    if (hosts == 0)
        return;
    if (!shape->least_nodes && shape->tasks && shape->tasks_per_node)
        set_nodes(shape, NG_MAX(hosts, job_divide_up(shape->tasks, shape->tasks_per_node)));
    if (shape->least_nodes <= hosts) {
        set_nodes(shape, shape->least_nodes ? NG_MIN(shape->most_nodes, hosts) : hosts);
        job_set_text(shape->request, "hosts", hostlist);
        return;
    }
    if (subsets->count)
        job_refuse(shape->reader,
                   "Further nodes beside the listed ones cannot have counted features.",
                   "List all the job's nodes, or none.");
    *subsets = (SlurmSubsets){.option = SLURM_NODELIST};
    NG_PUSH(subsets->items, subsets->count, subsets->capacity,
            (SlurmSubset){hosts, NULL, hostlist});
}

/* Turns a count for the whole job into one for each node or each task. */
static void settle_gpus(SlurmShape *shape) {
    int64_t gpus = shape->job_gpus;
    int64_t per_node = slurm_shape_gpus(shape, &shape->per_node),
            per_task = slurm_shape_gpus(shape, &shape->per_task);
    int64_t tasks_per_gpu = slurm_job_count(shape->job, SLURM_NTASKS_PER_GPU);

    if (tasks_per_gpu && per_node)
        shape->tasks_per_node = NG_MIN(tasks_per_gpu * per_node, JOB_MAX_COUNT);
    else if (tasks_per_gpu && gpus)
        shape->tasks = NG_MIN(tasks_per_gpu * gpus, JOB_MAX_COUNT);
    else if (tasks_per_gpu)
        gpus = job_divide_up(NG_MAX(shape->tasks, 1), tasks_per_gpu);
    shape->job_gpus = 0;
    if (!gpus)
        return;
    if (per_node || per_task) {
        int64_t each = per_node ? per_node : per_task;
        int64_t *count = per_node ? &shape->least_nodes : &shape->tasks;
        if (gpus % each != 0 || (*count && *count != gpus / each))
            slurm_shape_conflict(shape, SLURM_GPUS, "disagrees with the GPUs of each node or task");
        *count = NG_MAX(gpus / each, 1);
        shape->most_nodes = per_node ? *count : shape->most_nodes;
    } else if (shape->most_nodes == 1 || shape->tasks == 1 || (gpus == 1 && !shape->least_nodes)) {
        set_nodes(shape, 1);
        *job_amount(shape->reader, &shape->per_node, "gpus") = gpus * QUANTITY_ONE;
    } else {
        shape->job_gpus = gpus;
    }
}

/*
 * Settles the tasks of each node, for a rule that needs to know them. The job takes as few nodes as
 * it may, with at most so many tasks on each unless `most_per_node` is 0.
 */
static void lay_out(SlurmShape *shape, int64_t most_per_node) {
    if (!shape->tasks || shape->tasks_per_node)
        return;
    int64_t nodes = most_per_node ? job_divide_up(shape->tasks, most_per_node) : 1;

    nodes = NG_MAX(nodes, shape->least_nodes);
    nodes = shape->most_nodes ? NG_MIN(nodes, shape->most_nodes) : nodes;
    shape->tasks_per_node = job_divide_up(shape->tasks, nodes);
}

static void settle_sockets(SlurmShape *shape) {
    int64_t sockets = slurm_job_count(shape->job, SLURM_SOCKETS_PER_NODE);
    int64_t per_socket = slurm_job_count(shape->job, SLURM_NTASKS_PER_SOCKET);

    if (!per_socket)
        return;
    if (sockets && !shape->tasks && !shape->job->settings[SLURM_NTASKS_PER_NODE].value)
        shape->tasks_per_node =
            NG_MIN(NG_MAX(sockets * per_socket, shape->tasks_per_node), JOB_MAX_COUNT);
    lay_out(shape,
            per_socket * (sockets ? sockets : slurm_least_in_fleet(shape->reader, "sockets")));

    int64_t tasks =
        shape->tasks ? NG_MIN(shape->tasks, shape->tasks_per_node) : shape->tasks_per_node;
    int64_t needed = job_divide_up(tasks, per_socket);
    if (needed > NG_MAX(sockets, 1))
        job_add_text(shape->request, "filter", ng_format("sockets >= %d", (int)needed));
}

/* Tasks may be spread in any way, unless a node's share depends on how many it has. */
static void settle_tasks(SlurmShape *shape) {
    int64_t cpus = NG_MAX(shape->cpus_per_task, 1), most_cpus = shape->partition->max_cpus_per_node;
    bool has_task_amounts = shape->per_task.count > 1 || slurm_shape_gpus(shape, &shape->per_task);

    if (shape->overcommits && !has_task_amounts && !shape->job_gpus)
        shape->tasks = shape->tasks_per_node = 0;
    settle_sockets(shape);
    if (shape->overcommits || (shape->cpus_per_gpu && slurm_shape_gpus(shape, &shape->per_node)))
        lay_out(shape, 0);
    if (shape->least_cpus > cpus)
        lay_out(shape, job_divide_up(shape->least_cpus, cpus));
    if (most_cpus && shape->tasks * cpus > most_cpus)
        lay_out(shape, NG_MAX(most_cpus / cpus, 1));
}

/* Narrows the count of nodes to what the partition allows. */
static void limit_nodes(SlurmShape *shape) {
    int64_t least = NG_MAX(shape->partition->min_nodes, 1), most = shape->partition->max_nodes;
    int64_t pieces = shape->tasks ? shape->tasks : shape->job_gpus;

    if (!shape->least_nodes && (least > 1 || (most && pieces > most))) {
        shape->least_nodes = 1;
        shape->most_nodes = pieces;
        shape->takes_fewest_nodes = true;
    }
    if (!shape->least_nodes)
        return;
    if (shape->most_nodes < least) {
        shape->exceeded = "MinNodes";
    } else if (most && NG_MAX(shape->least_nodes, least) > most) {
        shape->exceeded = "MaxNodes";
    } else {
        shape->least_nodes = NG_MAX(shape->least_nodes, least);
        shape->most_nodes = most ? NG_MIN(shape->most_nodes, most) : shape->most_nodes;
    }
}

static void settle_nodes(SlurmShape *shape) {
    if (shape->tasks && shape->tasks_per_node) {
        int64_t needed = job_divide_up(shape->tasks, shape->tasks_per_node);
        if (shape->most_nodes && needed > shape->most_nodes)
            slurm_shape_conflict(shape, SLURM_NTASKS,
                                 "is more than --nodes and --ntasks-per-node allow");
        set_nodes(shape, NG_MAX(needed, shape->least_nodes));
    }
    if (shape->tasks == 1)
        set_nodes(shape, 1);
    else if (!shape->tasks && !shape->least_nodes && !shape->job_gpus)
        set_nodes(shape, NG_MAX(shape->partition->min_nodes, 1));
    if (shape->tasks) {
        shape->least_nodes = NG_MIN(shape->least_nodes, shape->tasks);
        shape->most_nodes = NG_MIN(shape->most_nodes, shape->tasks);
    }
}

/* Where memory for each cpu is limited, Slurm gives a job that asks for more the cpus for it. */
static int64_t cpus_for_memory(const SlurmShape *shape, Quantity memory) {
    Quantity most = slurm_mebibytes(shape->partition->max_mem_per_cpu);
    return most ? (int64_t)NG_MIN((memory + most - 1) / most, JOB_MAX_COUNT) : 0;
}

/* What so many tasks take, with a node's own amounts if `on_node`. */
static JobAmounts share_of(SlurmShape *shape, int64_t tasks, bool on_node) {
    JobReader *reader = shape->reader;
    JobAmounts share = {0};

    job_add_amounts(reader, &share, &shape->per_task, tasks);
    if (on_node && slurm_shape_gpus(shape, &shape->per_node))
        *job_amount(reader, &share, "gpus") = 0; /* The node's count includes its tasks'. */
    job_add_amounts(reader, &share, &shape->per_node, on_node);

    int64_t gpus = slurm_shape_gpus(shape, &share);
    int64_t busy = shape->overcommits ? 1 : NG_MAX(tasks, 1);
    int64_t cpus = NG_MAX(busy * NG_MAX(shape->cpus_per_task, 1), gpus * shape->cpus_per_gpu);
    cpus = NG_MAX(cpus, on_node ? shape->least_cpus : 0);
    if (!gpus && (shape->cpus_per_gpu || shape->memory_per_gpu))
        slurm_shape_refuse(shape, shape->cpus_per_gpu ? SLURM_CPUS_PER_GPU : SLURM_MEM_PER_GPU,
                           "It needs a fixed number of GPUs on each node or for each task.",
                           "Give --gpus-per-node or --gpus-per-task.");

    /* Threads that the job was told not to use bring it no memory. */
    int64_t held = slurm_cpus_held(shape->cores, busy, cpus, on_node);
    Quantity memory = *job_amount(reader, &share, "memory") +=
        job_times(reader, shape->memory_per_cpu, shape->cores->usable_threads ? cpus : held) +
        job_times(reader, shape->memory_per_gpu, gpus);
    held = NG_MAX(held, cpus_for_memory(shape, memory));
    *job_amount(reader, &share, "cpus") = held * QUANTITY_ONE;
    if (shape->partition->max_cpus_per_node && held > shape->partition->max_cpus_per_node)
        shape->exceeded = "MaxCPUsPerNode";
    if (shape->partition->max_mem_per_node &&
        NG_MAX(memory, *job_amount(reader, &shape->per_node, "memory")) >
            slurm_mebibytes(shape->partition->max_mem_per_node))
        shape->exceeded = "MaxMemPerNode";
    return share;
}

static void write_node_count(const SlurmShape *shape) {
    if (shape->least_nodes < shape->most_nodes) {
        job_set_text(shape->request, "nodes",
                     ng_format("[%d,%d]", (int)shape->least_nodes, (int)shape->most_nodes));
        if (!shape->takes_fewest_nodes)
            job_set_text(shape->request, "prefer", "most");
    } else if (shape->least_nodes) {
        job_set_count(shape->request, "nodes", shape->least_nodes);
    }
}

/*
 * A node taken whole has no share, but must be large enough for one. A job that names a type keeps
 * its share, since the node's other devices may be of another.
 */
static void write_node_share(SlurmShape *shape, JobRequest *part, int64_t tasks) {
    JobAmounts share = share_of(shape, tasks, true);

    if (!shape->all_memory || shape->job_gpus || job_has(shape->request, "devices")) {
        job_set_amounts(part, "per_node", &share);
        if (shape->job_gpus) /* Each node gives at least one GPU of the total. */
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
            slurm_shape_conflict(shape, subsets.option, "asks for more nodes than the job has");
        add_nodes(shape, (SlurmSubset){more, subset.filter, subset.hosts}, each + 1);
        subset.nodes -= more;
        add_nodes(shape, subset, each);
    }
}

static void write_tasks(SlurmShape *shape) {
    JobReader *reader = shape->reader;
    JobAmounts per_node = {0};
    int64_t node_gpus = slurm_shape_gpus(shape, &shape->per_node);

    job_add_amounts(reader, &per_node, &shape->per_node, 1);
    if (node_gpus && slurm_shape_gpus(shape, &shape->per_task))
        slurm_shape_refuse(shape, SLURM_GPUS_PER_TASK, NULL,
                           "With GPUs on each node too, give --ntasks-per-node.");
    if (node_gpus) {
        *job_amount(reader, &per_node, "memory") +=
            job_times(reader, shape->memory_per_gpu, node_gpus);
        shape->memory_per_gpu = 0;
    }
    JobAmounts per_task = share_of(shape, 1, false);
    write_node_count(shape);
    job_set_shares(shape->request, true, shape->tasks, &per_task);
    for (int i = 0; i < per_node.count; i++)
        if (per_node.items[i].amount)
            job_set_amount(job_object(shape->request, "per_node"), per_node.items[i]);
    if (shape->job_gpus)
        job_set_text(job_object(shape->request, "per_node"), "gpus", "[1,)");

    int64_t least_cpus = cpus_for_memory(shape, *job_amount(reader, &per_node, "memory"));
    if (least_cpus > 1)
        job_add_text(shape->request, "filter", ng_format("cpus >= %d", (int)least_cpus));
}

/* A job that takes a node whole gets all its cpus and GPUs, and needs memory for each of them. */
static void require_memory_for_all(const SlurmShape *shape) {
    const JobSetting *settings = shape->job->settings;
    const SlurmCores *cores = shape->cores;
    bool per_cpu = settings[SLURM_MEM_PER_CPU].value != NULL;
    Quantity each = per_cpu ? shape->memory_per_cpu : shape->memory_per_gpu;

    if (!each || !(per_cpu || settings[SLURM_MEM_PER_GPU].value))
        return;
    job_add_text(shape->request, "filter",
                 ng_format("total(memory) >= %s * total(%s)%s",
                           job_amount_text(job_term(shape->reader, "memory"), each),
                           per_cpu ? "cpus" : "gpus",
                           per_cpu && cores->usable_threads && cores->threads > 1
                               ? ng_format(" * min(1, %d / coalesce(threads_per_core, 1))",
                                           (int)cores->usable_threads)
                               : ""));
}

/* --gpus becomes a total if nothing depends on how it is divided, and otherwise equal shares. */
static void share_out_gpus(SlurmShape *shape, bool in_parts) {
    bool coupled = shape->cpus_per_gpu || shape->memory_per_gpu;
    bool fixed = has_fixed_nodes(shape);

    if (shape->job_gpus < shape->least_nodes)
        slurm_shape_conflict(shape, SLURM_GPUS, "is less than one GPU for each node");
    bool is_even = (shape->tasks && shape->job_gpus % shape->tasks == 0) ||
                   (fixed && shape->job_gpus % shape->least_nodes == 0);
    bool has_equal_nodes =
        !shape->tasks_per_node || !fixed || shape->tasks % shape->least_nodes == 0;
    if ((!shape->tasks || (!is_even && has_equal_nodes && !shape->all_memory)) && !coupled &&
        !in_parts) {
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
        slurm_shape_refuse(shape, SLURM_GPUS,
                           "The GPUs divide evenly among neither the tasks nor the nodes.",
                           "Give --gpus-per-node or --gpus-per-task.");
    shape->job_gpus = 0;
}

SlurmFit slurm_job_shape(const SlurmJob *job, const PartitionRules *partition,
                         const SlurmCores *cores, SlurmSubsets subsets, JobRequest *request) {
    SlurmShape shape = {.job = job,
                        .partition = partition,
                        .cores = cores,
                        .reader = job->reader,
                        .request = request};

    slurm_shape_read(&shape);
    settle_nodelist(&shape, &subsets);
    if (!shape.least_nodes)
        for (int i = 0; i < subsets.count; i++)
            set_nodes(&shape, NG_MIN(shape.least_nodes + subsets.items[i].nodes, JOB_MAX_COUNT));
    settle_gpus(&shape);
    settle_tasks(&shape);
    settle_nodes(&shape);
    limit_nodes(&shape);
    if (shape.job_gpus)
        share_out_gpus(&shape, subsets.count > 0);
    if (job_has(request, "exclusive"))
        require_memory_for_all(&shape);
    if (shape.all_memory && !job_has(request, "exclusive"))
        job_set_json(request, "exclusive", "true");

    bool fixed = has_fixed_nodes(&shape);
    bool laid_out = fixed && (shape.tasks_per_node || shape.least_nodes == 1 ||
                              shape.least_nodes == shape.tasks);
    if (subsets.count && !fixed) {
        slurm_shape_refuse(&shape, subsets.option, "It needs a fixed number of nodes.",
                           "Give --nodes one number.");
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
    return (SlurmFit){shape.most_nodes == 1, shape.exceeded, shape.least_nodes,
                      shape.tasks * NG_MAX(shape.cpus_per_task, 1)};
}
