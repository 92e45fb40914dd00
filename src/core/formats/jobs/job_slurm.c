/* A Slurm job's rules about nodes and time, and its alternatives. */
#include "core/formats/jobs/job_slurm.h"

#include "core/values/hostlist.h"

JobList slurm_job_hosts(JobReader *reader, const char *hostlist) {
    Hostlist hosts = {0};
    NgError error = {0};
    NgText folded = {0};
    JobList names = {0};

    if (strchr(hostlist, '/'))
        job_refuse(reader, "It names a file of hosts.");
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

/* In the order of --extra-node-info. */
static const struct {
    SlurmOption option;
    const char *property;
} LEVELS[] = {{SLURM_SOCKETS_PER_NODE, "sockets"},
              {SLURM_CORES_PER_SOCKET, "cores_per_socket"},
              {SLURM_THREADS_PER_CORE, "threads_per_core"}};

static void require_at_least(JobReader *reader, JobRequest *request, const char *property,
                             const char *value) {
    int64_t least = value && !job_is(value, "*") ? job_count(reader, value, 1) : 1;
    if (least > 1)
        job_add_text(request, "filter", ng_format("%s >= %d", property, (int)least));
}

static void require_levels(const SlurmJob *job, JobRequest *request) {
    JobReader *reader = job->reader;
    const char *all = slurm_job_option(job, SLURM_EXTRA_NODE_INFO);
    JobList counts = all ? job_split(reader, all, ":") : (JobList){0};

    if (counts.count > (int)NG_LENGTH(LEVELS))
        job_bad_value(reader, all, "sockets[:cores[:threads]]");
    for (int i = 0; i < counts.count && job_ok(reader); i++)
        require_at_least(reader, request, LEVELS[i].property, counts.items[i]);
    for (size_t i = 0; i < NG_LENGTH(LEVELS); i++)
        require_at_least(reader, request, LEVELS[i].property,
                         slurm_job_option(job, LEVELS[i].option));
}

/* With these, Slurm also sets aside the other threads of each core that the job uses. */
static void warn_of_idle_threads(const SlurmJob *job) {
    static const SlurmOption options[] = {SLURM_HINT, SLURM_NTASKS_PER_CORE,
                                          SLURM_THREADS_PER_CORE};
    for (size_t i = 0; i < NG_LENGTH(options); i++) {
        const char *value = slurm_job_option(job, options[i]);
        if (value && job_among(value, "1 nomultithread compute_bound memory_bound"))
            job_pass_over(job->reader, "a request counts cpus, and leaves none of a core's idle");
    }
}

static JobRequest *common_rules(const SlurmJob *job) {
    JobReader *reader = job->reader;
    JobRequest *request = job_request();
    const char *value = slurm_job_option(job, SLURM_EXCLUDE);
    JobList excluded = value ? slurm_job_hosts(reader, value) : (JobList){0};
    if (excluded.count)
        job_add_text(request, "filter",
                     ng_format("not (%s)", job_one_of(reader, "name", excluded)));

    require_levels(job, request);
    warn_of_idle_threads(job);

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

/* All of a job's nodes are in one partition, so for several nodes each is an alternative. */
static JobRequest *add_partitions(const SlurmJob *job, JobRequest *first, JobRequest *request,
                                  bool one_node) {
    JobReader *reader = job->reader;
    const char *value = slurm_job_option(job, SLURM_PARTITION);

    if (!value)
        return add_durations(job, first, request);
    JobList names = job_split(reader, value, ",");
    for (int i = 0; i < (one_node ? 1 : names.count) && job_ok(reader); i++) {
        JobRequest *within = job_copy(request);
        job_match(reader, within, job_term(reader, "partitions").name,
                  one_node ? names : job_list_of(names.items[i]));
        first = add_durations(job, first, within);
    }
    return first;
}

static JobRequest *component_request(const SlurmJob *job) {
    JobReader *reader = job->reader;
    const JobRequest *common = common_rules(job);
    SlurmChoices choices = slurm_job_choices(job);
    JobRequest *first = NULL;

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
            bool one_node = slurm_job_shape(job, choices.items[i].subsets, request);
            first = add_partitions(job, first, request, one_node);
        }
    }
    return first ? first : job_request();
}

/* Of the rules about nodes, only these carry over from one component to the next. */
static void inherit(SlurmJob *job, const SlurmJob *before) {
    JobSetting *settings = job->settings;

    if (!settings[SLURM_EXCLUDE].value)
        settings[SLURM_EXCLUDE] = before->settings[SLURM_EXCLUDE];
    if (!settings[SLURM_MEM].value && !settings[SLURM_MEM_PER_CPU].value &&
        !settings[SLURM_MEM_PER_GPU].value)
        settings[SLURM_MEM] = before->settings[SLURM_MEM];
}

JobRequest *job_read_slurm(JobReader *reader, const char *text) {
    JobWords words = job_directive_words(reader, text, (JobSyntax){.prefix = "#SBATCH"});
    SlurmJob before = {0};
    JobRequest *components[JOB_MAX_CHOICES];
    int count = 0;

    for (bool more = true; more && job_ok(reader);) {
        SlurmJob job = {.reader = reader};
        more = slurm_job_read_options(&job, &words);
        inherit(&job, &before);
        components[count++] = component_request(&job);
        if (more && count == JOB_MAX_CHOICES)
            job_too_many(reader, "components", JOB_MAX_CHOICES);
        before = job;
    }
    return count == 1 ? components[0] : job_of_parts(reader, components, count);
}
