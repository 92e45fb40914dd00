/* A Slurm job's rules about nodes and time, and its alternatives. */
#include "core/formats/jobs/slurm/job_slurm.h"

#include "core/values/hostlist.h"

JobList slurm_job_hosts(JobReader *reader, const char *hostlist) {
    Hostlist hosts = {0};
    NgError error = {0};
    NgText folded = {0};
    JobList names = {0};

    if (strchr(hostlist, '/'))
        job_refuse(reader, "It names a file of hosts.", "List the hosts themselves.");
    if (!hostlist_expand(hostlist, strlen(hostlist), &hosts, &error))
        job_fail(reader, error.code == NG_LIMIT ? NG_LIMIT : NG_INVALID, "%s", error.message);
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
        job_fail(reader, error.code, "%s", error.message);
    for (int i = 0; i < hosts.count; i++)
        job_push(&names, hosts.names[i]);
    return names;
}

static void require_levels(const SlurmJob *job, JobRequest *request) {
    static const char *const properties[SLURM_LEVEL_COUNT] = {"sockets", "cores_per_socket",
                                                              "threads_per_core"};

    for (int i = 0; i < SLURM_LEVEL_COUNT; i++) {
        int64_t least = slurm_job_count(job, SLURM_LEVELS[i]);
        if (least > 1)
            job_add_text(request, "filter", ng_format("%s >= %d", properties[i], (int)least));
    }
}

static void require_cluster(const SlurmJob *job, JobRequest *request) {
    JobReader *reader = job->reader;
    const char *value = slurm_job_option(job, SLURM_CLUSTERS);

    if (!value)
        return;
    if (!job_fleet_has(reader, "cluster", NULL))
        job_refuse(reader, "No node has the property \"cluster\".",
                   "Give each node its cluster's name in that property, or remove the option.");
    if (!job_is(value, "all"))
        job_match(reader, request, "cluster", job_split(reader, value, ","));
    job_add_text(request, "same", "cluster");
}

/* A misspelt name would leave the job free to take the very node. A range may have holes. */
static void check_excluded(JobReader *reader, const char *hostlist) {
    Hostlist hosts;

    if (!job_fleet_has(reader, JOB_NODE_NAMES, NULL) ||
        !hostlist_expand(hostlist, strlen(hostlist), &hosts, &(NgError){0}))
        return;
    for (int item = 0, first = 0; item < hosts.item_count; first = hosts.item_ends[item++]) {
        bool names_node = false;

        for (int i = first; i < hosts.item_ends[item]; i++) {
            JobList alike = job_spellings(reader, JOB_NODE_NAMES, hosts.names[i]);
            NG_FOREACH (name, alike.items, alike.count)
                names_node |= strcmp(*name, hosts.names[i]) == 0;
        }
        if (!names_node && job_fail(reader, NG_INVALID, "--exclude names the unknown node \"%s\"",
                                    job_excerpt(hosts.names[first])))
            ng_hint(&reader->error, "Correct the name, or take it out of the list.");
    }
}

/* The rules that hold in each of the job's alternatives. */
static JobRequest *common_rules(const SlurmJob *job) {
    JobReader *reader = job->reader;
    JobRequest *request = job_request();
    const char *value = slurm_job_option(job, SLURM_EXCLUDE);
    JobList excluded = value ? slurm_job_hosts(reader, value) : (JobList){0};
    if (excluded.count) {
        check_excluded(reader, value);
        job_add_text(request, "filter",
                     ng_format("not (%s)", job_one_of(reader, "name", excluded)));
    }

    require_levels(job, request);
    require_cluster(job, request);

    value = slurm_job_option(job, SLURM_EXCLUSIVE);
    if (value && *value && !job_is(value, "topo"))
        job_refuse(reader, "A node is held by one reservation or open to all, not to a user's own.",
                   "Write --exclusive without a value.");
    value = slurm_job_option(job, SLURM_DISTRIBUTION);
    if (value && job_starts(value, "arbitrary"))
        job_refuse(reader, "An arbitrary distribution is read from a file.",
                   "List the hosts with --nodelist, and give --ntasks-per-node.");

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

/* Slurm takes the lightest nodes first. Equal weights leave the site's own rank in force. */
static void set_rank(JobReader *reader, const PartitionRules *partition, JobRequest *request) {
    bool has_weights =
        job_survey(reader, "weight").values.count > job_fleet_has(reader, "weight", "1");

    if (has_weights || partition->takes_least_loaded)
        job_set_text(
            request, "rank",
            ng_format("%s%s", has_weights ? "coalesce(weight, 1)" : "1",
                      partition->takes_least_loaded ? " + used(cpus) / total(cpus) / 2" : ""));
}

static void set_exclusive(const SlurmJob *job, const PartitionRules *partition,
                          JobRequest *request) {
    const char *own = job->settings[SLURM_EXCLUSIVE].value;

    if ((own && job_is(own, "topo")) ||
        (partition->exclusive && job_is(partition->exclusive, "topo")))
        job_add_text(request, "exclusive", "switch");
    else if (own || partition->exclusive)
        job_set_json(request, "exclusive", "true");
}

/* The option's seconds, or 0 if it was not given. They are negative for no limit. */
static int64_t seconds_of(const SlurmJob *job, SlurmOption option) {
    const char *value = slurm_job_option(job, option);
    return value ? job_slurm_duration(job->reader, value) : 0;
}

/* Returns false if the partition does not let the job run for as long as it needs. */
static bool set_time(const SlurmJob *job, const PartitionRules *partition, JobRequest *request) {
    int64_t least = seconds_of(job, SLURM_TIME_MIN), seconds = seconds_of(job, SLURM_TIME);
    int64_t limit = partition->max_time;

    if (!seconds)
        seconds = partition->default_time ? partition->default_time : limit;
    bool is_too_long = limit && (seconds < 0 || seconds > limit);
    if (seconds)
        job_set_duration(request, is_too_long ? limit : seconds);
    return !is_too_long || (least > 0 && least <= limit);
}

/* A job's alternatives so far, in the order to try them. */
typedef struct SlurmAlternatives {
    const SlurmJob *job;
    PartitionList partitions;
    int tried; /* So many requests were made, though some turned out alike. */
    JobRequest *first;
    const char *exclusion; /* This says why a partition was left out. */
} SlurmAlternatives;

/* Adds the request, and then itself with the least time that it accepts. */
static void add_durations(SlurmAlternatives *all, JobRequest *request) {
    int64_t least = seconds_of(all->job, SLURM_TIME_MIN);
    JobRequest *shorter = least ? job_copy(request) : NULL;

    all->first = job_or_else(all->job->reader, all->first, request);
    if (!shorter)
        return;
    job_set_duration(shorter, least);
    all->first = job_or_else(all->job->reader, all->first, shorter);
}

/* Completes the request for one partition. The result says whether the job may run there. */
static SlurmFit fit_partition(const SlurmJob *job, const PartitionRules *partition,
                              const SlurmCores *cores, SlurmSubsets subsets, JobRequest *request) {
    set_exclusive(job, partition, request);
    SlurmFit fit = slurm_job_shape(job, partition, cores, subsets, request);

    if (!set_time(job, partition, request))
        fit.exceeded = "MaxTime";
    if (partition->barred_by)
        fit.exceeded = partition->barred_by;
    set_rank(job->reader, partition, request);

    /* Whichever partition the job is in, it has all its nodes there. */
    if (!partition->name && job_fleet_has(job->reader, "partitions", NULL)) {
        if (fit.is_one_node)
            job_add_text(request, "filter", "partitions is not null");
        else
            job_add_text(request, "same", "partitions");
    }

    /* A job stays within one tree of switches. */
    JobSurvey trees = job_survey(job->reader, "switch_tree");
    if (!fit.is_one_node && trees.values.count > trees.is_universal)
        job_add_text(request, "same", "switch_tree");
    if (!fit.is_one_node)
        slurm_job_keep_to_blocks(job->reader, fit, request);
    return fit;
}

/* A request for some partitions, which it does not name yet. */
typedef struct PartitionGroup {
    JobRequest *request;
    const char *text; /* This is the request as printed, if other partitions may join. */
    JobList names;
} PartitionGroup;

typedef struct PartitionGroups {
    int count, capacity;
    PartitionGroup *items;
} PartitionGroups;

/* A job stays in one partition. If it takes one node, partitions with equal requests are joined. */
static void add_to_group(PartitionGroups *groups, JobRequest *request, bool may_join,
                         const char *name) {
    const char *text = may_join ? job_print(request) : NULL;
    int at = 0;

    while (at < groups->count &&
           !(text && groups->items[at].text && strcmp(groups->items[at].text, text) == 0))
        at++;
    if (at == groups->count)
        NG_PUSH(groups->items, groups->count, groups->capacity,
                (PartitionGroup){request, text, {0}});
    if (name)
        job_push(&groups->items[at].names, name);
}

/* Larger cores cost a job more cpus, so each size that makes a difference is an alternative. */
static void add_partition(SlurmAlternatives *all, const PartitionRules *partition,
                          const JobRequest *rules, SlurmSubsets subsets, PartitionGroups *groups) {
    JobReader *reader = all->job->reader;
    SlurmCoreKinds kinds = slurm_job_core_kinds(all->job, partition);
    JobRequest *smaller = NULL;
    bool may_join = false;

    for (int i = 0; i < kinds.count && job_ok(reader); i++) {
        JobRequest *request = job_copy(rules);
        SlurmFit fit = fit_partition(all->job, partition, &kinds.items[i], subsets, request);

        if (++all->tried > 4 * JOB_MAX_CHOICES)
            job_too_many(reader, "alternatives", JOB_MAX_CHOICES);
        if (smaller && (fit.exceeded || strcmp(job_print(smaller), job_print(request)) != 0)) {
            job_add_text(
                smaller, "filter",
                ng_format("coalesce(threads_per_core, 1) <= %d", (int)kinds.items[i - 1].threads));
            add_to_group(groups, smaller, may_join, partition->name);
        }
        if (fit.exceeded) {
            all->exclusion =
                ng_format("the %s of partition \"%s\"", fit.exceeded, job_excerpt(partition->name));
            return;
        }
        smaller = request;
        may_join = fit.is_one_node && all->partitions.count > 1;
    }
    if (smaller)
        add_to_group(groups, smaller, may_join, partition->name);
}

static void add_partitions(SlurmAlternatives *all, const JobRequest *rules, SlurmSubsets subsets) {
    JobReader *reader = all->job->reader;
    PartitionGroups groups = {0};

    NG_FOREACH (partition, all->partitions.items, all->partitions.count)
        add_partition(all, partition, rules, subsets, &groups);
    for (int i = 0; i < groups.count && job_ok(reader); i++) {
        PartitionGroup *group = &groups.items[i];
        if (group->names.count)
            job_match(reader, group->request, job_term(reader, "partitions").name, group->names);
        add_durations(all, group->request);
    }
}

/* Adds each choice of features, which waits at most `wait` seconds unless that is negative. */
static void add_choices(SlurmAlternatives *all, const JobRequest *rules, int64_t wait) {
    const SlurmJob *job = all->job;
    SlurmChoices choices = slurm_job_choices(job);
    const char *begin = slurm_job_option(job, SLURM_BEGIN);
    int64_t delay = begin ? job_slurm_delay(job->reader, begin) : 0;

    for (int i = 0; i < choices.count && job_ok(job->reader); i++) {
        const SlurmChoice *choice = &choices.items[i];
        JobRequest *request = job_copy(rules);

        job_add_filters(request, choice->filters);
        if (choice->is_preferred || wait >= 0)
            job_set_interval(request, "max_wait", delay + (choice->is_preferred ? 0 : wait));
        add_partitions(all, request, choice->subsets);
    }
}

/* With a time to wait, the limit on switches is one that the job can do without. */
static void add_switches(SlurmAlternatives *all, const JobRequest *rules) {
    JobReader *reader = all->job->reader;
    const char *time = NULL, *switches = slurm_job_option(all->job, SLURM_SWITCHES);

    if (switches) {
        int64_t most = job_count(reader, job_cut(switches, '@', &time), 1);
        int64_t wait = !time ? -1 : job_all_of(time, "0:") ? 0 : job_slurm_duration(reader, time);
        JobRequest *request = job_copy(rules);

        if (most == 1)
            job_add_text(request, "same", "switch");
        else
            job_set_count(job_object(request, "max_groups"), "switch", most);
        add_choices(all, request, wait);
        if (wait < 0)
            return;
    }
    add_choices(all, rules, -1);
}

static JobRequest *component_request(const SlurmJob *job) {
    JobReader *reader = job->reader;
    const JobRequest *rules = common_rules(job);
    SlurmAlternatives all = {.job = job, .partitions = slurm_job_partitions(job)};

    add_switches(&all, rules);
    if (all.first)
        return all.first;
    reader->line = job->settings[SLURM_PARTITION].line;
    if (all.exclusion && job_fail(reader, NG_INVALID, "%s rules the job out", all.exclusion))
        ng_hint(&reader->error, "Change what it asks for, or name another partition.");
    return job_request();
}

/* Of the rules about nodes and their time, these carry over from one component to the next. */
static void inherit(SlurmJob *job, const SlurmJob *before) {
    static const SlurmOption inherited[] = {SLURM_EXCLUDE, SLURM_ACCOUNT, SLURM_QOS, SLURM_TIME};
    JobSetting *settings = job->settings;

    NG_FOREACH (option, inherited, NG_LENGTH(inherited))
        if (!settings[*option].value)
            settings[*option] = before->settings[*option];
    if (!settings[SLURM_MEM].value && !settings[SLURM_MEM_PER_CPU].value &&
        !settings[SLURM_MEM_PER_GPU].value)
        settings[SLURM_MEM] = before->settings[SLURM_MEM];
}

JobRequest *job_read_slurm(JobReader *reader, const char *text) {
    JobWords words = job_directive_words(reader, text, (JobSyntax){.prefix = "#SBATCH"});
    SlurmJob before = {0};
    JobAmounts pooled = {0};
    JobRequest *components[JOB_MAX_CHOICES];
    int count = 0;

    for (bool more = true; more && job_ok(reader);) {
        SlurmJob job = {.reader = reader};
        more = slurm_job_read_options(&job, &words);
        inherit(&job, &before);

        const char *licences = slurm_job_option(&job, SLURM_LICENSES);
        job_add_licences(reader, &pooled, licences ? licences : "", ":*");
        components[count++] = component_request(&job);
        if (more && count == JOB_MAX_CHOICES)
            job_too_many(reader, "components", JOB_MAX_CHOICES);
        before = job;
    }

    JobRequest *request = count == 1 ? components[0] : job_of_parts(reader, components, count);
    job_set_pooled(request, &pooled);
    return request;
}
