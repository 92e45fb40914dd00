/* The options of sbatch, read as getopt reads them. */
#include "core/formats/jobs/job_slurm.h"

typedef struct OptionName {
    const char *name;
    char letter;
    bool needs_value;
    SlurmOption option;
} OptionName;

static const OptionName OPTIONS[] = {
    {"begin", 'b', true, SLURM_BEGIN},
    {"constraint", 'C', true, SLURM_CONSTRAINT},
    {"cores-per-socket", 0, true, SLURM_CORES_PER_SOCKET},
    {"cpus-per-gpu", 0, true, SLURM_CPUS_PER_GPU},
    {"cpus-per-task", 'c', true, SLURM_CPUS_PER_TASK},
    {"deadline", 0, true, SLURM_DEADLINE},
    {"distribution", 'm', true, SLURM_DISTRIBUTION},
    {"exclude", 'x', true, SLURM_EXCLUDE},
    {"exclusive", 0, false, SLURM_EXCLUSIVE},
    {"extra-node-info", 'B', true, SLURM_EXTRA_NODE_INFO},
    {"gpus", 'G', true, SLURM_GPUS},
    {"gpus-per-node", 0, true, SLURM_GPUS_PER_NODE},
    {"gpus-per-task", 0, true, SLURM_GPUS_PER_TASK},
    {"gres", 0, true, SLURM_GRES},
    {"hint", 0, true, SLURM_HINT},
    {"mem", 0, true, SLURM_MEM},
    {"mem-per-cpu", 0, true, SLURM_MEM_PER_CPU},
    {"mem-per-gpu", 0, true, SLURM_MEM_PER_GPU},
    {"mincpus", 0, true, SLURM_MINCPUS},
    {"nodelist", 'w', true, SLURM_NODELIST},
    {"nodes", 'N', true, SLURM_NODES},
    {"ntasks", 'n', true, SLURM_NTASKS},
    {"ntasks-per-core", 0, true, SLURM_NTASKS_PER_CORE},
    {"ntasks-per-gpu", 0, true, SLURM_NTASKS_PER_GPU},
    {"ntasks-per-node", 0, true, SLURM_NTASKS_PER_NODE},
    {"overcommit", 'O', false, SLURM_OVERCOMMIT},
    {"partition", 'p', true, SLURM_PARTITION},
    {"prefer", 0, true, SLURM_PREFER},
    {"sockets-per-node", 0, true, SLURM_SOCKETS_PER_NODE},
    {"switches", 0, true, SLURM_SWITCHES},
    {"tasks-per-node", 0, true, SLURM_NTASKS_PER_NODE},
    {"threads-per-core", 0, true, SLURM_THREADS_PER_CORE},
    {"time", 't', true, SLURM_TIME},
    {"time-min", 0, true, SLURM_TIME_MIN},
    {"tmp", 0, true, SLURM_TMP},
    {"tres-per-task", 0, true, SLURM_TRES_PER_TASK},
    {"use-min-nodes", 0, false, SLURM_USE_MIN_NODES},
};

/* Each is "name", or "letter:name". */
#define IGNORED_WITH_VALUE                                                                         \
    "A:account acctg-freq a:array batch D:chdir comment container container-id context cpu-freq "  \
    "delay-boot d:dependency e:error export export-file gid gpu-bind gpu-freq gres-flags i:input " \
    "J:job-name kill-on-invalid-dep mail-type mail-user mcs-label mem-bind mem-update network "    \
    "open-mode o:output power priority profile q:qos runtime signal tres-bind uid "                \
    "wait-all-nodes wckey workdir wrap"
#define IGNORED_FLAGS                                                                              \
    "get-user-env h:help H:hold ignore-pbs nice k:no-kill no-requeue oom-kill-step "               \
    "s:oversubscribe parsable propagate Q:quiet reboot requeue resv-ports stepmgr test-only "      \
    "usage v:verbose V:version W:wait"
#define REFUSED                                                                                    \
    "bb bbf cluster cluster-constraint M:clusters consolidate-segments contiguous S:core-spec "    \
    "external extra gpus-per-socket L:licenses F:nodefile ntasks-per-socket ntasks-per-tres "      \
    "reservation resources segment spread-job spread-segments thread-spec"

typedef struct OptionNames {
    int count, capacity;
    OptionName *items;
} OptionNames;

static void add_names(JobReader *reader, OptionNames *names, const char *list, OptionName kind) {
    JobList words = job_split(reader, list, " ");
    for (int i = 0; i < words.count; i++) {
        const char *word = words.items[i];
        kind.letter = (char)(word[1] == ':' ? word[0] : 0);
        kind.name = kind.letter ? word + 2 : word;
        NG_PUSH(names->items, names->count, names->capacity, kind);
    }
}

static OptionNames all_options(JobReader *reader) {
    OptionNames names = {0};
    for (size_t i = 0; i < NG_LENGTH(OPTIONS); i++)
        NG_PUSH(names.items, names.count, names.capacity, OPTIONS[i]);
    add_names(reader, &names, IGNORED_WITH_VALUE, (OptionName){NULL, 0, true, SLURM_IGNORED});
    add_names(reader, &names, IGNORED_FLAGS, (OptionName){NULL, 0, false, SLURM_IGNORED});
    add_names(reader, &names, REFUSED, (OptionName){NULL, 0, false, SLURM_REFUSED});
    return names;
}

/* As in getopt, a long name may be cut short while it stays unique. */
static const OptionName *find_option(const OptionNames *names, const char *name, char letter) {
    const OptionName *found = NULL;
    int candidates = 0;

    for (int i = 0; i < names->count; i++) {
        const OptionName *option = &names->items[i];
        if (name ? job_is(option->name, name) : letter && option->letter == letter)
            return option;
        if (name && job_starts(option->name, name)) {
            found = option;
            candidates++;
        }
    }
    return candidates == 1 ? found : NULL;
}

static void set_option(SlurmJob *job, JobWords *words, const OptionName *option,
                       const char *value) {
    JobReader *reader = job->reader;

    if (!option) {
        job_unknown_option(reader);
        return;
    }
    if (option->option == SLURM_REFUSED)
        job_refuse(reader, ng_format("A request has nothing like --%s.", option->name));
    if (!value)
        value = option->needs_value ? job_argument(reader, words) : "";
    if (option->option < SLURM_OPTION_COUNT)
        job->settings[option->option] =
            (JobSetting){ng_format("--%s", option->name), value, reader->line};
}

static void read_option(SlurmJob *job, const OptionNames *names, JobWords *words,
                        const char *word) {
    if (job_starts(word, "--")) {
        const char *value, *name = job_cut(word + 2, '=', &value);
        set_option(job, words, find_option(names, name, 0), value);
        return;
    }
    if (word[0] != '-' || !word[1])
        job_unknown_option(job->reader);
    while (job_ok(job->reader) && *++word) {
        const OptionName *option = find_option(names, NULL, *word);
        bool rest_is_value = option && option->needs_value && word[1];
        set_option(job, words, option, rest_is_value ? word + 1 : NULL);
        if (rest_is_value)
            break;
    }
}

bool slurm_job_read_options(SlurmJob *job, JobWords *words) {
    OptionNames names = all_options(job->reader);

    for (const char *word; (word = job_next_option(job->reader, words));) {
        if (job_among(word, "hetjob packjob"))
            return true;
        read_option(job, &names, words, word);
    }
    return false;
}

const char *slurm_job_option(const SlurmJob *job, SlurmOption option) {
    return job_use(job->reader, &job->settings[option]);
}
