/* Slurm's #SBATCH directives: the options, the rules about nodes, and the times. */
#include "formats/job_slurm.h"

#include "core/hostlist.h"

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
    {"gpus", 'G', true, SLURM_GPUS},
    {"gpus-per-node", 0, true, SLURM_GPUS_PER_NODE},
    {"gpus-per-task", 0, true, SLURM_GPUS_PER_TASK},
    {"gres", 0, true, SLURM_GRES},
    {"mem", 0, true, SLURM_MEM},
    {"mem-per-cpu", 0, true, SLURM_MEM_PER_CPU},
    {"mem-per-gpu", 0, true, SLURM_MEM_PER_GPU},
    {"mincpus", 0, true, SLURM_MINCPUS},
    {"nodelist", 'w', true, SLURM_NODELIST},
    {"nodes", 'N', true, SLURM_NODES},
    {"ntasks", 'n', true, SLURM_NTASKS},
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
    {"use-min-nodes", 0, false, SLURM_USE_MIN_NODES},
};

/* Each is "name", or "letter:name". */
#define IGNORED_WITH_VALUE                                                                         \
    "A:account acctg-freq a:array D:chdir comment container container-id cpu-freq delay-boot "     \
    "d:dependency e:error export export-file gid gpu-bind gpu-freq gres-flags hint i:input "       \
    "J:job-name kill-on-invalid-dep mail-type mail-user mcs-label mem-bind ntasks-per-core "       \
    "open-mode o:output power priority profile q:qos signal tres-bind uid "                        \
    "wait-all-nodes wckey workdir wrap"
#define IGNORED_FLAGS                                                                              \
    "get-user-env H:hold ignore-pbs nice k:no-kill no-requeue oom-kill-step s:oversubscribe "      \
    "parsable propagate Q:quiet reboot requeue stepmgr test-only v:verbose W:wait"
#define REFUSED                                                                                    \
    "batch bb bbf cluster-constraint M:clusters contiguous S:core-spec extra "                     \
    "B:extra-node-info gpus-per-socket L:licenses network F:nodefile ntasks-per-socket "           \
    "reservation segment spread-job thread-spec tres-per-task"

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
            (SlurmSetting){value, ng_format("--%s", option->name), reader->line};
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

const char *slurm_job_option(const SlurmJob *job, SlurmOption option) {
    const SlurmSetting *setting = &job->settings[option];
    if (setting->value) {
        job->reader->line = setting->line;
        job->reader->rule = setting->name;
    }
    return setting->value;
}

JobList slurm_job_hosts(JobReader *reader, const char *hostlist) {
    Hostlist hosts = {0};
    NgError error = {0};
    NgText folded = {0};
    JobList names = {0};

    if (strchr(hostlist, '/'))
        job_refuse(reader, "It names a file of hosts.");
    if (!hostlist_expand(hostlist, strlen(hostlist), &hosts, &error))
        job_fail(reader, error.code == NG_LIMIT ? NG_LIMIT : NG_INVALID, error.message);
    else if (hosts.count > JOB_MAX_ITEMS)
        job_too_many(reader, "hosts in a list", JOB_MAX_ITEMS);
    size_t bytes = 0;
    for (int i = 0; i < hosts.count && job_ok(reader); i++)
        bytes += strlen(hosts.names[i]);
    if (bytes > JOB_MAX_RULE_BYTES)
        job_too_many(reader, "bytes of host names in a list", JOB_MAX_RULE_BYTES);
    if (!job_ok(reader) || hosts.count == 0)
        return names;
    hostlist_fold(&folded, &hosts);
    if (!hostlist_expand(folded.data, folded.length, &hosts, &error))
        job_fail(reader, error.code, error.message);
    for (int i = 0; i < hosts.count; i++)
        job_push(&names, hosts.names[i]);
    return names;
}

/* One way to meet a constraint. */
typedef struct FeatureChoice {
    JobList filters;
    SlurmSubsets subsets;
} FeatureChoice;

typedef struct FeatureChoices {
    int count, capacity;
    FeatureChoice *items;
} FeatureChoices;

/* At the separators that no parenthesis or bracket encloses. */
static JobList split_outer(const char *text, const char *separators) {
    JobList items = {0};
    int depth = 0;

    for (const char *at = text;; at++) {
        if (!*at || (depth == 0 && strchr(separators, *at))) {
            job_push(&items, job_trim(text, (size_t)(at - text)));
            text = at + 1;
        }
        if (!*at)
            return items;
        depth += (*at == '(' || *at == '[') - (*at == ')' || *at == ']');
    }
}

/* "a*2" */
static void add_counted(JobReader *reader, SlurmSubsets *subsets, const char *text) {
    const char *count, *features = job_cut(text, '*', &count);
    SlurmSubset subset = {job_count(reader, count ? count : text, 1),
                          job_features_formula(reader, features), NULL};
    if (subsets->count == JOB_MAX_CHOICES)
        job_too_many(reader, "counted features", JOB_MAX_CHOICES);
    NG_PUSH(subsets->items, subsets->count, subsets->capacity, subset);
}

/* "[a|b]" lets every node have a, or else every node have b. */
static JobList read_constraint(JobReader *reader, const char *text, FeatureChoice *common) {
    JobList terms = strpbrk(text, "[*") ? split_outer(text, "&,") : job_list_of(text);
    JobList alternatives = {0};

    if (strpbrk(text, "[*") && split_outer(text, "|").count > 1)
        job_refuse(reader, "Brackets and counts can be joined to other features only by &.");
    for (int i = 0; i < terms.count && job_ok(reader); i++) {
        const char *term = terms.items[i];
        size_t length = strlen(term);
        bool bracketed = length > 2 && term[0] == '[' && term[length - 1] == ']';
        const char *inner = bracketed ? ng_copy_text(term + 1, length - 2) : term;

        if (strchr(inner, '*')) {
            if (!bracketed && common->subsets.count > 0)
                job_refuse(reader, "Several counts must stand in one pair of brackets.");
            JobList counted = split_outer(inner, "&,");
            for (int k = 0; k < counted.count && job_ok(reader); k++)
                add_counted(reader, &common->subsets, counted.items[k]);
        } else if (bracketed && alternatives.count == 0) {
            alternatives = split_outer(inner, "|");
        } else {
            job_push(&common->filters, job_features_formula(reader, term));
        }
    }
    return alternatives;
}

static void add_choices(const SlurmJob *job, SlurmOption option, FeatureChoices *choices) {
    const char *text = slurm_job_option(job, option);
    FeatureChoice common = {.subsets.option = option};
    JobList alternatives =
        text && *text ? read_constraint(job->reader, text, &common) : (JobList){0};

    if (alternatives.count > JOB_MAX_CHOICES)
        job_too_many(job->reader, "alternatives", JOB_MAX_CHOICES);
    for (int i = 0; i < NG_MAX(alternatives.count, 1) && job_ok(job->reader); i++) {
        FeatureChoice choice = {.subsets = common.subsets};
        if (common.filters.count)
            job_push(&choice.filters, common.filters.count == 1
                                          ? common.filters.items[0]
                                          : ng_format("(%s)", job_join(common.filters, ") and (")));
        if (alternatives.count)
            job_push(&choice.filters, job_features_formula(job->reader, alternatives.items[i]));
        NG_PUSH(choices->items, choices->count, choices->capacity, choice);
    }
}

static void require_at_least(const SlurmJob *job, JobRequest *request, SlurmOption option,
                             const char *property) {
    const char *value = slurm_job_option(job, option);
    int64_t least = value ? job_count(job->reader, value, 1) : 1;
    if (least > 1)
        job_add_text(request, "filter", ng_format("%s >= %d", property, (int)least));
}

static JobRequest *common_rules(const SlurmJob *job) {
    JobReader *reader = job->reader;
    JobRequest *request = job_request();
    const char *value = slurm_job_option(job, SLURM_PARTITION);

    if (value)
        job_match(reader, request, job_term(reader, "partitions").name,
                  job_split(reader, value, ","));
    value = slurm_job_option(job, SLURM_EXCLUDE);
    JobList excluded = value ? slurm_job_hosts(reader, value) : (JobList){0};
    if (excluded.count)
        job_add_text(request, "filter",
                     ng_format("not (%s)", job_one_of(reader, "name", excluded)));

    require_at_least(job, request, SLURM_SOCKETS_PER_NODE, "sockets");
    require_at_least(job, request, SLURM_CORES_PER_SOCKET, "cores_per_socket");
    require_at_least(job, request, SLURM_THREADS_PER_CORE, "threads_per_core");

    value = slurm_job_option(job, SLURM_EXCLUSIVE);
    if (value && job_is(value, "topo"))
        job_add_text(request, "exclusive", "switch");
    else if (value && *value)
        job_refuse(reader,
                   "A node is held by one reservation or open to all, not to a user's own.");
    else if (value)
        job_set_json(request, "exclusive", "true");
    value = slurm_job_option(job, SLURM_DISTRIBUTION);
    if (value && job_starts(value, "arbitrary"))
        job_refuse(reader, "An arbitrary distribution is read from a file.");

    value = slurm_job_option(job, SLURM_TIME);
    if (value)
        job_set_duration(request, job_slurm_duration(reader, value));
    value = slurm_job_option(job, SLURM_BEGIN);
    if (value)
        job_set_not_before(request, job_slurm_time(reader, value));
    value = slurm_job_option(job, SLURM_DEADLINE);
    if (value) {
        job_set_text(request, "start", "earliest");
        job_set_text(request, "deadline", job_slurm_time(reader, value));
    }
    return request;
}

/* Adds the request, and then itself with the least time that it accepts. */
static JobRequest *add_durations(const SlurmJob *job, JobRequest *first, JobRequest *request) {
    const char *least = slurm_job_option(job, SLURM_TIME_MIN);
    JobRequest *shorter = least ? job_copy(request) : NULL;

    first = job_or_else(job->reader, first, request);
    if (!shorter)
        return first;
    job_set_duration(shorter, job_slurm_duration(job->reader, least));
    return job_or_else(job->reader, first, shorter);
}

static JobRequest *component_request(const SlurmJob *job) {
    JobReader *reader = job->reader;
    const JobRequest *common = common_rules(job);
    FeatureChoices choices = {0};
    JobRequest *first = NULL;

    if (slurm_job_option(job, SLURM_PREFER))
        add_choices(job, SLURM_PREFER, &choices);
    add_choices(job, SLURM_CONSTRAINT, &choices);

    /* With a time to wait, the limit on switches is one that the job can do without. */
    const char *wait = NULL, *switches = slurm_job_option(job, SLURM_SWITCHES);
    int64_t most_switches = switches ? job_count(reader, job_cut(switches, '@', &wait), 1) : 0;
    if (wait)
        job_slurm_duration(reader, wait);

    for (int round = 0; round < (wait ? 2 : 1); round++, most_switches = 0) {
        for (int i = 0; i < choices.count && job_ok(reader); i++) {
            JobRequest *request = job_copy(common);
            job_add_filters(request, choices.items[i].filters);
            if (most_switches == 1)
                job_add_text(request, "same", "switch");
            else if (most_switches)
                job_set_count(job_object(request, "max_groups"), "switch", most_switches);
            slurm_job_shape(job, choices.items[i].subsets, request);
            first = add_durations(job, first, request);
        }
    }
    return first ? first : job_request();
}

JobRequest *job_read_slurm(JobReader *reader, const char *text) {
    OptionNames names = all_options(reader);
    JobWords words = job_directive_words(reader, text, "#SBATCH", false);
    SlurmJob job = {.reader = reader};
    JobRequest *components[JOB_MAX_CHOICES];
    int count = 0;

    for (const char *word; (word = job_next_option(reader, &words));) {
        if (!job_among(word, "hetjob packjob")) {
            read_option(&job, &names, &words, word);
        } else if (count == JOB_MAX_CHOICES - 1) {
            job_too_many(reader, "components", JOB_MAX_CHOICES);
        } else {
            components[count++] = component_request(&job);
            if (job_has(components[count - 1], "otherwise"))
                break; /* job_of_parts refuses it */

            /* Of the rules about nodes, only this one carries over. */
            SlurmSetting excluded = job.settings[SLURM_EXCLUDE];
            job = (SlurmJob){.reader = reader, .settings[SLURM_EXCLUDE] = excluded};
        }
    }
    components[count++] = component_request(&job);
    return count == 1 ? components[0] : job_of_parts(reader, components, count);
}
