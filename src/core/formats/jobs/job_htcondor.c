/* The request in the commands of an HTCondor submit description. */
#include <math.h>

#include "core/formats/jobs/job_classad.h"
#include "core/formats/jobs/job_request.h"
#include "core/formats/jobs/job_submit.h"

typedef struct Submit {
    ClassAdScope scope; /* first, to find the rest from it */
    JobReader *reader;
    SubmitFile file;
    bool parallel, has_warned;
} Submit;

/* request_memory, RequestMemory and +RequestMemory all ask for "memory". NULL for the rest. */
static const char *requested_resource(Submit *submit, const char *name) {
    const char *plain = name + (*name == '+');

    if (job_starts(name, "request_"))
        return name + strlen("request_");
    if (job_is(name, "vm_memory") && !submit_find(&submit->file, "request_memory"))
        return "memory";
    if (job_is(name, "vm_vcpus") && !submit_find(&submit->file, "request_cpus"))
        return "cpus";
    if (!job_starts(plain, "request") || job_is(plain, "request"))
        return NULL;
    const char *resource = plain + strlen("request");
    return job_term(submit->reader, resource).kind == TERM_RESOURCE ? resource : NULL;
}

static Quantity bare_unit(JobReader *reader, const char *resource) {
    if (job_among(resource, "memory disk"))
        return QUANTITY_ONE * (job_is(resource, "memory") ? JOB_MIB : JOB_KIB);
    return job_term(reader, resource).unit;
}

static const char *own_attribute(ClassAdScope *scope, const char *name) {
    Submit *submit = (Submit *)scope;
    const SubmitCommand *command = submit_find(&submit->file, ng_format("+%s", name));
    const char *resource = job_starts(name, "request") ? name + strlen("request") : NULL;
    Quantity size;

    if (!command && resource)
        command = submit_find(&submit->file, ng_format("request_%s", resource));
    if (!command && resource)
        command = submit_find(&submit->file, name);
    if (!command)
        return job_is(name, "requestcpus") ? "1" : resource ? "undefined" : NULL;
    const char *value = submit_value(&submit->file, command);
    if (!resource || !*resource)
        return value;
    Quantity unit = bare_unit(submit->reader, resource);
    return job_try_size(value, JOB_BINARY_UNITS, unit, &size)
               ? job_number((size + unit - 1) / unit * QUANTITY_ONE)
               : value;
}

/* Rounded up. Zero if it is undefined. */
static int64_t constant(Submit *submit, const char *text) {
    ClassAdValue value = classad_read(&submit->scope, text);
    if (value.kind == CLASSAD_FORMULA)
        job_refuse(submit->reader, "Its value depends on the machine.");
    else if (value.kind == CLASSAD_STRING || value.number < 0 || value.number > 1e15)
        job_bad_value(submit->reader, text, "a number that is not negative");
    return job_ok(submit->reader) ? (int64_t)ceil(value.number) : 0;
}

static void read_request(Submit *submit, JobAmounts *share, const char *resource,
                         const char *text) {
    JobReader *reader = submit->reader;
    TermMeaning term = job_term(reader, resource);
    Quantity size;

    term.unit = bare_unit(reader, resource);
    if (!job_try_size(text, JOB_BINARY_UNITS, term.unit, &size))
        size = job_times(reader, term.unit, constant(submit, text));
    job_check_unit(reader, term, text, size);
    *job_amount(reader, share, term.name) =
        job_is(term.name, "cpus") ? NG_MAX(size, QUANTITY_ONE) : size;
}

static void read_seconds(Submit *submit, const char *text, int64_t *least) {
    int64_t seconds = constant(submit, text);
    if (seconds > JOB_MAX_COUNT)
        job_bad_value(submit->reader, text, "a number of seconds");
    if (seconds > 0 && (*least == 0 || seconds < *least))
        *least = seconds;
}

static void read_expression(Submit *submit, JobRequest *request, bool is_rank, const char *text) {
    ClassAdValue value = classad_read(&submit->scope, text);

    /* HTCondor prefers the highest rank, and takes an undefined one for zero. */
    if (is_rank && value.kind == CLASSAD_FORMULA)
        job_set_text(request, "rank", ng_format("-coalesce(%s, 0)", classad_formula(value)));
    if (!is_rank && (value.kind != CLASSAD_NUMBER || value.number == 0))
        job_add_text(request, "filter", classad_formula(value));
}

/* Most commands can also be written as the attribute that they set: +DeferralTime. */
static const char *plain_name(const char *name) {
    NgText plain = {0};

    if (job_among(name, "+maxruntime +requireswholemachine +wantwholenode"))
        return name; /* sites' conventions, which no command sets */
    ng_text_append(&plain, "", 0);
    for (; *name; name++)
        ng_text_append(&plain, name, !strchr("+_", *name));
    return plain.data;
}

#define DURATIONS "allowedexecuteduration allowedjobduration batchruntime +maxruntime"
#define WHOLE_MACHINE "+requireswholemachine +wantwholenode"
#define UNDERSTOOD                                                                                 \
    "requirements rank preferences machinecount nodecount universe deferraltime "                  \
    "wantparallelschedulinggroups " DURATIONS " " WHOLE_MACHINE

static const char *why_refused(const char *name, bool has_gpus) {
    if (job_among(name, "concurrencylimits concurrencylimitsexpr"))
        return "A request takes only what nodes hold, not counters of the whole pool.";
    if (job_among(name, "cronminute cronhour crondayofmonth cronmonth crondayofweek"))
        return "A request recurs at a fixed interval only; add \"every\" to it.";
    if (job_is(name, "cudaversion") ||
        (has_gpus && job_among(name, "requiregpus gpusminimumcapability gpusminimummemory "
                                     "gpusmaximumcapability gpusminimumruntime")))
        return "A request counts GPUs and cannot tell one from another.";
    return NULL;
}

static void warn_once(Submit *submit, const char *why) {
    if (!submit->has_warned)
        job_pass_over(submit->reader, why);
    submit->has_warned = true;
}

static void read_universe(Submit *submit, const char *universe) {
    submit->parallel = job_is(universe, "parallel");
    submit->reader->rule = ng_format("universe = %s", universe);
    if (job_among(universe, "docker container java vm"))
        warn_once(submit, "name what it needs of a node in requirements");
    else if (job_among(universe, "local scheduler grid"))
        warn_once(submit, "the job is placed on a node like any other");
}

/* The rules that a request lacks. Those about GPUs bind only a job that has some. */
static void check_commands(Submit *submit, bool has_gpus) {
    JobReader *reader = submit->reader;

    for (int i = 0; i < submit->file.count && job_ok(reader); i++) {
        const SubmitCommand *command = &submit->file.commands[i];
        const char *why = why_refused(plain_name(command->name), has_gpus);

        reader->line = command->line;
        reader->rule = command->name;
        if (*command->value && why)
            job_refuse(reader, why);
        if (*command->value && job_among(command->name, "docker_image container_image image_size"))
            warn_once(submit, "name what it needs of a node in requirements");
    }
}

static JobRequest *queued_request(Submit *submit) {
    JobReader *reader = submit->reader;
    JobRequest *request = job_request();
    JobAmounts share = {0};
    int64_t seconds = 0;
    int line = reader->line;

    job_set_count(request, "nodes", 1);
    *job_amount(reader, &share, "cpus") = QUANTITY_ONE;
    for (int i = 0; i < submit->file.count && job_ok(reader); i++) {
        const SubmitCommand *command = &submit->file.commands[i];
        const char *name = plain_name(command->name);
        const char *resource = requested_resource(submit, command->name);

        reader->line = command->line;
        reader->rule = command->name;
        const char *text =
            resource || job_among(name, UNDERSTOOD) ? submit_value(&submit->file, command) : "";
        if (!*text)
            continue;
        if (resource) {
            read_request(submit, &share, resource, text);
        } else if (job_among(name, "requirements rank preferences")) {
            read_expression(submit, request, !job_is(name, "requirements"), text);
        } else if (job_among(name, "machinecount nodecount")) {
            job_set_count(request, "nodes", job_count(reader, text, 1));
        } else if (job_is(name, "universe")) {
            read_universe(submit, text);
        } else if (job_is(name, "deferraltime")) {
            job_set_text(request, "start", reader->site->timestamp(constant(submit, text), false));
        } else if (job_among(name, DURATIONS)) {
            read_seconds(submit, text, &seconds);
        } else if (job_boolean(reader, text)) {
            if (job_among(name, WHOLE_MACHINE))
                job_set_json(request, "exclusive", "true");
            else
                job_add_text(request, "same", job_term(reader, "parallelschedulinggroup").name);
        }
    }
    check_commands(submit, *job_amount(reader, &share, "gpus") > 0);
    reader->line = line;
    job_set_amounts(request, "per_node", &share);
    if (seconds)
        job_set_duration(request, seconds);
    return request;
}

/* Several queue statements make the parts of one parallel job, or else jobs of their own. */
static JobRequest *combine(Submit *submit, JobRequest **queued, int count) {
    if (count > 1 && submit->parallel)
        return job_of_parts(submit->reader, queued, count);
    submit->reader->rule = "queue";
    for (int i = 1; i < count; i++)
        if (strcmp(job_print(queued[0]), job_print(queued[i])) != 0)
            job_refuse(submit->reader, "The description queues jobs whose needs differ.");
    return queued[0];
}

JobRequest *job_read_htcondor(JobReader *reader, const char *text) {
    Submit submit = {.scope = {.reader = reader, .attribute = own_attribute},
                     .reader = reader,
                     .file = {.reader = reader, .rest = text}};
    JobRequest **queued = NULL;
    int count = 0, capacity = 0;

    while (submit_read_to_queue(&submit.file)) {
        if (count == JOB_MAX_ITEMS)
            job_too_many(reader, "queue statements", JOB_MAX_ITEMS);
        JobRequest *request = queued_request(&submit);
        NG_PUSH(queued, count, capacity, request);
    }
    return count ? combine(&submit, queued, count) : queued_request(&submit);
}
