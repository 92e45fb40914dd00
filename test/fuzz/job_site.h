/* A site for the job readers, and what must hold of whatever they return. */
#ifndef NODEGROUP_JOB_SITE_H
#define NODEGROUP_JOB_SITE_H

#include <stdlib.h>

#include "core/formats/jobs/job_numbers.h"

static TermMeaning term(const char *name) {
    if (job_among(name, "mem totalmemory"))
        return (TermMeaning){"memory", TERM_RESOURCE, QUANTITY_ONE * JOB_MIB, true, true};
    if (job_among(name, "gpu ncpus"))
        return (TermMeaning){job_is(name, "gpu") ? "gpus" : "cpus", TERM_RESOURCE, QUANTITY_ONE,
                             .aliased = true};
    return (TermMeaning){name,
                         job_among(name, "cpus memory disk gpus") ? TERM_RESOURCE
                         : job_among(name, "os arch")             ? TERM_PROPERTY
                         : job_is(name, "load_avg")               ? TERM_METRIC
                                                                  : TERM_UNDECLARED,
                         QUANTITY_ONE, .is_size = job_among(name, "memory disk")};
}

static const char *value(const char *name, const char *text) {
    if (!job_is(name, "pe"))
        return text;
    return job_is(text, "smp") ? "$pe_slots" : job_is(text, "mpi8") ? "8" : text;
}

static const char *timestamp(int64_t seconds, bool local) {
    return ng_format("%lld %d", (long long)seconds, local);
}

static void warn(int line, const char *message) {
    if (line < 0 || !*message)
        abort();
}

/* A fleet that has every property by which a scheduler's rules reach a translation. */
static JobSurvey survey(const char *name) {
    static const char *const properties[][2] = {{"default_partition", "main"},
                                                {"closed_partitions", "old"},
                                                {"partition_exclusive", "whole=node odd"},
                                                {"partition_def_mem_per_cpu", "whole=1024 odd=x"},
                                                {"partition_max_mem_per_cpu", "short=1024"},
                                                {"partition_max_time", "short=10:00"},
                                                {"partition_max_nodes", "short=2"},
                                                {"partition_unit", "main=core"},
                                                {"threads_per_core", "1 2 x"},
                                                {"sockets", "2"},
                                                {"weight", "1 5"},
                                                {"switch_tree", "east west"},
                                                {"host", "h1"},
                                                {"queue", "gpuq"},
                                                {"sharing", "force_excl default_exclhost"},
                                                {"block_sizes", "2 8 x"},
                                                {"partition_allow_qos", "short=low,high"},
                                                {"partition_deny_accounts", "whole=guests"},
                                                {JOB_NODE_NAMES, "n1 N1 n2 n3 n4"},
                                                {"fast", "true false"}};
    JobReader reader = {0};

    for (size_t i = 0; i < NG_LENGTH(properties); i++)
        if (job_is(name, properties[i][0]))
            return (JobSurvey){TERM_PROPERTY, 4,
                               .values = job_split(&reader, properties[i][1], " ")};
    return (JobSurvey){.kind = job_is(name, "cpu")              ? TERM_METRIC
                               : job_among(name, "h_vmem disk") ? TERM_RESOURCE
                                                                : TERM_UNDECLARED,
                       .largest = 16 * QUANTITY_ONE};
}

static const JobSite site = {term, value, survey, 1800000000, 1800003600, timestamp, warn};

static const char *after_json_string(const char *at) {
    if (*at++ != '"')
        abort();
    for (; *at != '"'; at++)
        if ((unsigned char)*at < ' ' || (*at == '\\' && (!*++at || !strchr("\"\\/bfnrtu", *at))))
            abort();
    return at + 1;
}

/* Aborts unless a JSON value starts here, as it would not if a user's text had broken out. */
static const char *after_json(const char *at) {
    at += strspn(at, " ");
    if (*at == '"')
        return after_json_string(at);
    if (*at != '{' && *at != '[') {
        size_t length = job_starts(at, "true") || job_starts(at, "null") ? 4
                        : job_starts(at, "false")                        ? 5
                                                  : strspn(at, "-." JOB_DIGITS);
        if (length == 0)
            abort();
        return at + length;
    }

    char closing = *at == '{' ? '}' : ']';
    if (at[1] == closing)
        return at + 2;
    do {
        at += 1 + strspn(at + 1, " ");
        if (closing == '}' && (at = after_json_string(at), *at++ != ':'))
            abort();
        at = after_json(at);
    } while (*at == ',');
    if (*at != closing)
        abort();
    return at + 1;
}

static void check_translation(const JobReader *reader, const char *request) {
    if (request ? reader->error.message || *after_json(request) : !reader->error.message)
        abort();
}

#endif
