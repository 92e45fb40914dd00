/* The options of sbatch, read as getopt reads them. */
#include "core/formats/jobs/slurm/job_slurm.h"

/* Every option of sbatch. The first name of an honoured one is the one that errors use. */
static const JobOption OPTIONS[] = {
    {.names = "--account -A", .meaning = SLURM_ACCOUNT, .takes_value = true},
    {.names = "--begin -b", .meaning = SLURM_BEGIN, .takes_value = true},
    {.names = "--clusters --cluster -M", .meaning = SLURM_CLUSTERS, .takes_value = true},
    {.names = "--constraint -C", .meaning = SLURM_CONSTRAINT, .takes_value = true},
    {.names = "--cores-per-socket", .meaning = SLURM_CORES_PER_SOCKET, .takes_value = true},
    {.names = "--cpus-per-gpu", .meaning = SLURM_CPUS_PER_GPU, .takes_value = true},
    {.names = "--cpus-per-task -c", .meaning = SLURM_CPUS_PER_TASK, .takes_value = true},
    {.names = "--deadline", .meaning = SLURM_DEADLINE, .takes_value = true},
    {.names = "--distribution -m", .meaning = SLURM_DISTRIBUTION, .takes_value = true},
    {.names = "--exclude -x", .meaning = SLURM_EXCLUDE, .takes_value = true},
    {.names = "--exclusive", .meaning = SLURM_EXCLUSIVE},
    {.names = "--extra-node-info -B", .meaning = SLURM_EXTRA_NODE_INFO, .takes_value = true},
    {.names = "--gpus -G", .meaning = SLURM_GPUS, .takes_value = true},
    {.names = "--gpus-per-node", .meaning = SLURM_GPUS_PER_NODE, .takes_value = true},
    {.names = "--gpus-per-socket", .meaning = SLURM_GPUS_PER_SOCKET, .takes_value = true},
    {.names = "--gpus-per-task", .meaning = SLURM_GPUS_PER_TASK, .takes_value = true},
    {.names = "--gres", .meaning = SLURM_GRES, .takes_value = true},
    {.names = "--hint", .meaning = SLURM_HINT, .takes_value = true},
    {.names = "--licenses -L", .meaning = SLURM_LICENSES, .takes_value = true},
    {.names = "--mem", .meaning = SLURM_MEM, .takes_value = true},
    {.names = "--mem-per-cpu", .meaning = SLURM_MEM_PER_CPU, .takes_value = true},
    {.names = "--mem-per-gpu", .meaning = SLURM_MEM_PER_GPU, .takes_value = true},
    {.names = "--mincpus", .meaning = SLURM_MINCPUS, .takes_value = true},
    {.names = "--nodelist -w", .meaning = SLURM_NODELIST, .takes_value = true},
    {.names = "--nodes -N", .meaning = SLURM_NODES, .takes_value = true},
    {.names = "--ntasks -n", .meaning = SLURM_NTASKS, .takes_value = true},
    {.names = "--ntasks-per-core", .meaning = SLURM_NTASKS_PER_CORE, .takes_value = true},
    {.names = "--ntasks-per-gpu", .meaning = SLURM_NTASKS_PER_GPU, .takes_value = true},
    {.names = "--ntasks-per-node --tasks-per-node",
     .meaning = SLURM_NTASKS_PER_NODE,
     .takes_value = true},
    {.names = "--ntasks-per-socket", .meaning = SLURM_NTASKS_PER_SOCKET, .takes_value = true},
    {.names = "--overcommit -O", .meaning = SLURM_OVERCOMMIT},
    {.names = "--partition -p", .meaning = SLURM_PARTITION, .takes_value = true},
    {.names = "--prefer", .meaning = SLURM_PREFER, .takes_value = true},
    {.names = "--qos -q", .meaning = SLURM_QOS, .takes_value = true},
    {.names = "--sockets-per-node", .meaning = SLURM_SOCKETS_PER_NODE, .takes_value = true},
    {.names = "--switches", .meaning = SLURM_SWITCHES, .takes_value = true},
    {.names = "--threads-per-core", .meaning = SLURM_THREADS_PER_CORE, .takes_value = true},
    {.names = "--time -t", .meaning = SLURM_TIME, .takes_value = true},
    {.names = "--time-min", .meaning = SLURM_TIME_MIN, .takes_value = true},
    {.names = "--tmp", .meaning = SLURM_TMP, .takes_value = true},
    {.names = "--tres-per-task", .meaning = SLURM_TRES_PER_TASK, .takes_value = true},
    {.names = "--use-min-nodes", .meaning = SLURM_USE_MIN_NODES},

    /* These say who the job is, when it may be considered, or how many such jobs there are. */
    {.names = "--array -a --comment --dependency -d --gid --job-name -J "
              "--kill-on-invalid-dep --mcs-label --priority --uid --wckey",
     .meaning = JOB_INERT,
     .takes_value = true},
    {.names = "--hold -H --nice --no-kill -k --no-requeue --requeue", .meaning = JOB_INERT},

    /* These act within the nodes that the job has got. */
    {.names = "--acctg-freq --batch --chdir -D --container --container-id --context --cpu-freq "
              "--delay-boot --error -e --export --export-file --gpu-bind --gpu-freq --gres-flags "
              "--input -i --mail-type --mail-user --mem-bind --mem-update --network --open-mode "
              "--output -o --power --profile --runtime --signal --tres-bind --wait-all-nodes "
              "--workdir --wrap",
     .meaning = JOB_INERT,
     .takes_value = true},
    {.names = "--get-user-env --oom-kill-step --oversubscribe -s --propagate --reboot --resv-ports "
              "--stepmgr",
     .meaning = JOB_INERT},

    /* These concern the command sbatch. */
    {.names = "--help -h --ignore-pbs --parsable --quiet -Q --test-only --usage --verbose -v "
              "--version -V --wait -W",
     .meaning = JOB_INERT},

    {.names = "--bb --bbf --resources",
     .meaning = JOB_REFUSED,
     .why = "A request takes only what nodes and pools hold.",
     .advice = "Remove the option, and see to that resource in another way."},
    {.names = "--cluster-constraint --extra",
     .meaning = JOB_REFUSED,
     .why = "Nodes are imported without what it tests.",
     .advice = "Give the nodes features, and use --constraint."},
    {.names = "--consolidate-segments --contiguous --segment --spread-job --spread-segments",
     .meaning = JOB_REFUSED,
     .advice = "Remove the option, and add \"same\", \"compact\" or \"max_per\" to the request."},
    {.names = "--core-spec -S --thread-spec",
     .meaning = JOB_REFUSED,
     .why = "A job cannot change which cpus a node keeps for the system.",
     .advice = "Use --exclusive instead."},
    {.names = "--external",
     .meaning = JOB_REFUSED,
     .why = "Such a job runs on none of the cluster's nodes.",
     .advice = "Run it without a reservation."},
    {.names = "--nodefile -F",
     .meaning = JOB_REFUSED,
     .why = "It names a file of hosts.",
     .advice = "List the hosts with --nodelist."},
    {.names = "--ntasks-per-tres", .meaning = JOB_REFUSED, .advice = "Use --ntasks-per-gpu."},
    {.names = "--reservation",
     .meaning = JOB_REFUSED,
     .why = "A request is not placed within another reservation.",
     .advice = "Remove the option, or run the job on that reservation's nodes."},
    {0},
};

const SlurmOption SLURM_LEVELS[SLURM_LEVEL_COUNT] = {SLURM_SOCKETS_PER_NODE, SLURM_CORES_PER_SOCKET,
                                                     SLURM_THREADS_PER_CORE};

static void set_option(void *state, const JobOption *option, const char *value) {
    SlurmJob *job = state;

    job->settings[option->meaning] = (JobSetting){
        ng_copy_text(option->names, strcspn(option->names, " ")), value, job->reader->line};
}

static void read_option(SlurmJob *job, JobWords *words, const char *word) {
    const char *value, *name = job_cut(word, '=', &value);

    if (job_starts(word, "--"))
        job_read_option(job->reader, words, job_find_abbreviated(OPTIONS, name), value, set_option,
                        job);
    else
        job_read_letters(job->reader, words, OPTIONS, word, set_option, job);
}

/* -B sockets[:cores[:threads]] sets three options at once. */
static void spell_out_levels(SlurmJob *job) {
    const char *all = slurm_job_option(job, SLURM_EXTRA_NODE_INFO);
    JobList counts = all ? job_split(job->reader, all, ":") : (JobList){0};
    JobSetting setting = job->settings[SLURM_EXTRA_NODE_INFO];

    if (counts.count > SLURM_LEVEL_COUNT)
        job_bad_value(job->reader, all, "sockets[:cores[:threads]]");
    for (int i = 0; i < counts.count && job_ok(job->reader); i++) {
        setting.value = counts.items[i];
        if (job->settings[SLURM_LEVELS[i]].line <= setting.line && !job_is(setting.value, "*"))
            job->settings[SLURM_LEVELS[i]] = setting;
    }
}

bool slurm_job_read_options(SlurmJob *job, JobWords *words) {
    const char *word;

    while ((word = job_next_option(job->reader, words)) && !job_among(word, "hetjob packjob"))
        read_option(job, words, word);
    spell_out_levels(job);
    return word != NULL;
}

const char *slurm_job_option(const SlurmJob *job, SlurmOption option) {
    return job_use(job->reader, &job->settings[option]);
}

int64_t slurm_job_count(const SlurmJob *job, SlurmOption option) {
    const char *value = slurm_job_option(job, option);
    return value && !job_is(value, "*") ? job_count(job->reader, value, 1) : 0;
}
