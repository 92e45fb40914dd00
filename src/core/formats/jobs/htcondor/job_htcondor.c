/* The request in the commands of an HTCondor submit description. */
#include "core/formats/jobs/htcondor/job_htcondor.h"

#include <math.h>

#include "core/formats/jobs/htcondor/job_classad.h"
#include "core/formats/jobs/job_options.h"
#include "core/formats/jobs/job_request.h"
#include "core/formats/jobs/htcondor/job_submit.h"

typedef enum SubmitMeaning {
    SUBMIT_CONTAINER,
    SUBMIT_DEFERRAL,
    SUBMIT_DOCKER,
    SUBMIT_DURATION,
    SUBMIT_ENCRYPTION,
    SUBMIT_GPU_RULE,
    SUBMIT_GROUPS,
    SUBMIT_LIMITS,
    SUBMIT_MACHINE_COUNT,
    SUBMIT_NOOP,
    SUBMIT_PARALLEL,
    SUBMIT_PRIORITY,
    SUBMIT_RANK,
    SUBMIT_REQUIREMENTS,
    SUBMIT_RESOURCE,
    SUBMIT_UNIVERSE,
    SUBMIT_WHOLE_MACHINE,
} SubmitMeaning;

/*
 * The commands of condor_submit that bear on a machine, by their bare names. Those that begin with
 * `request` are not listed, since a site can add resources. A name with a + is a convention of some
 * sites, and counts only as an attribute. HTCondor itself takes a name that it does not know for a
 * macro, so the inert commands need no row: they too matter only where a listed one refers to them.
 */
static const JobOption COMMANDS[] = {
    {.names = "allowedexecuteduration allowedjobduration batchruntime +maxruntime",
     .meaning = SUBMIT_DURATION},
    {.names = "containerimage", .meaning = SUBMIT_CONTAINER},
    {.names = "deferraltime", .meaning = SUBMIT_DEFERRAL},
    {.names = "dockerimage", .meaning = SUBMIT_DOCKER},
    {.names = "encryptexecutedirectory", .meaning = SUBMIT_ENCRYPTION},
    {.names = "imagesize vmmemory vmvcpus", .meaning = SUBMIT_RESOURCE},
    {.names = "machinecount nodecount", .meaning = SUBMIT_MACHINE_COUNT},
    {.names = "noopjob", .meaning = SUBMIT_NOOP},
    {.names = "priority prio", .meaning = SUBMIT_PRIORITY},
    {.names = "rank preferences", .meaning = SUBMIT_RANK},
    {.names = "requirements", .meaning = SUBMIT_REQUIREMENTS},
    {.names = "universe", .meaning = SUBMIT_UNIVERSE},
    {.names = "wantparallelscheduling", .meaning = SUBMIT_PARALLEL},
    {.names = "wantparallelschedulinggroups", .meaning = SUBMIT_GROUPS},
    {.names = "+requireswholemachine +wantwholenode", .meaning = SUBMIT_WHOLE_MACHINE},
    {.names = "requiregpus gpusminimumcapability gpusmaximumcapability gpusminimummemory "
              "gpusminimumruntime",
     .meaning = SUBMIT_GPU_RULE},
    {.names = "concurrencylimits", .meaning = SUBMIT_LIMITS},
    {.names = "concurrencylimitsexpr",
     .meaning = JOB_REFUSED,
     .why = "What a request takes of the pools does not depend on its nodes.",
     .advice = "Use concurrency_limits, or a pool with \"per\"."},
    {.names = "cronminute cronhour crondayofmonth cronmonth crondayofweek",
     .meaning = JOB_REFUSED,
     .why = "A request recurs at a fixed interval only.",
     .advice = "Remove the schedule, and add \"every\" and \"until\" to the request."},
    {.names = "cudaversion",
     .meaning = JOB_REFUSED,
     .advice = "Name the driver's version in requirements."},
    {0},
};

/* What each universe requires of a machine. One with no requirement runs on none of the pool's. */
static const struct {
    const char *names, *requirement;
} UNIVERSES[] = {
    {"vanilla standard parallel mpi", "true"},
    {"container", "HasContainer"},
    {"docker", "HasDocker"},
    {"java", "HasJava"},
    {"vm", "HasVM"},
    {"local scheduler grid", NULL},
};

/* What one queue statement asks for. */
typedef struct SubmitJob {
    JobRequest *request; /* This has neither `nodes` nor `per_node` yet. */
    JobAmounts share;
    int64_t machines, seconds;
    int64_t processes;
    const char *requirement; /* Its universe implies this expression. */
    bool is_parallel, needs_no_machine;
} SubmitJob;

typedef struct Submit {
    ClassAdScope scope; /* It comes first, so that own_attribute can find the rest. */
    JobReader *reader;
    SubmitFile file;
    const SubmitNode *node; /* NULL outside a DAG */
    int64_t priority;
    SubmitJob needs; /* These are the last queue statement's. */
} Submit;

/* request_memory, RequestMemory and +RequestMemory all ask for "memory". NULL for the rest. */
static const char *requested_resource(Submit *submit, const char *name) {
    const char *plain = name + (*name == '+');

    if (job_starts(name, "request_"))
        return name + strlen("request_");
    if (job_is(name, "vm_memory") && !submit_find(&submit->file, "request_memory"))
        return "memory";
    if (job_is(name, "image_size") && !submit_find(&submit->file, "request_memory"))
        return "imagesize";
    if (job_is(name, "vm_vcpus") && !submit_find(&submit->file, "request_cpus"))
        return "cpus";
    if (!job_starts(plain, "request") || job_is(plain, "request"))
        return NULL;
    const char *resource = plain + strlen("request");
    return job_term(submit->reader, resource).kind == TERM_RESOURCE ? resource : NULL;
}

static Quantity bare_unit(JobReader *reader, const char *resource) {
    if (job_among(resource, "memory disk imagesize"))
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
        job_refuse(submit->reader, "Its value depends on the machine.", "Write a constant.");
    else if (value.kind == CLASSAD_STRING || value.number < 0 || value.number > 1e15)
        job_bad_value(submit->reader, text, "a number that is not negative");
    return job_ok(submit->reader) ? (int64_t)ceil(value.number) : 0;
}

static void refuse_device_rule(JobReader *reader, const SubmitCommand *command) {
    reader->line = command->line;
    reader->rule = command->name;
    job_refuse(reader, "A request chooses devices by their values, not by an expression.",
               "Remove it, and list the values under the request key \"devices\".");
}

static void read_request(Submit *submit, JobAmounts *share, const char *resource,
                         const char *text) {
    JobReader *reader = submit->reader;
    TermMeaning term = job_term(reader, job_is(resource, "imagesize") ? "memory" : resource);
    Quantity size;

    term.unit = bare_unit(reader, resource);
    if (!job_try_size(text, JOB_BINARY_UNITS, term.unit, &size))
        size = job_times(reader, term.unit, constant(submit, text));
    job_check_unit(reader, term, text, size);

    const SubmitCommand *rule = submit_find(&submit->file, ng_format("require_%s", resource));
    if (size && rule && *rule->value)
        refuse_device_rule(reader, rule);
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

static const JobOption *find_command(const char *name, const char *bare_name) {
    const JobOption *option = job_find_option(COMMANDS, bare_name);
    return option || *name != '+' ? option : job_find_option(COMMANDS, name);
}

bool submit_is_command(const char *name) {
    const char *bare_name = submit_bare_name(name);
    return job_starts(bare_name, "request") || find_command(name, bare_name);
}

static void need_no_machine(Submit *submit, SubmitJob *job) {
    job->needs_no_machine = true;
    if (!submit->node)
        job_refuse(submit->reader, "Such a job runs on none of the pool's machines.",
                   "Run it without a reservation, or make it a job of the vanilla universe.");
}

static void read_universe(Submit *submit, SubmitJob *job, const char *universe) {
    submit->reader->rule = ng_format("universe = %s", universe);
    job->is_parallel |= job_among(universe, "parallel mpi");
    for (size_t i = 0; i < NG_LENGTH(UNIVERSES); i++) {
        if (!job_among(universe, UNIVERSES[i].names))
            continue;
        if (!UNIVERSES[i].requirement)
            need_no_machine(submit, job);
        else if (!job->requirement && !job_is(UNIVERSES[i].requirement, "true"))
            job->requirement = UNIVERSES[i].requirement;
        return;
    }
    submit->reader->rule = "universe";
    job_bad_value(submit->reader, universe, "vanilla, parallel, container, docker, java or vm");
}

static int64_t read_priority(Submit *submit, const char *text) {
    ClassAdValue value = classad_read(&submit->scope, text);
    if (value.kind == CLASSAD_NUMBER && fabs(value.number) <= INT32_MAX)
        return (int64_t)value.number;
    job_bad_value(submit->reader, text, "a whole number");
    return 0;
}

static void honour(Submit *submit, SubmitJob *job, SubmitMeaning meaning, const char *text) {
    JobReader *reader = submit->reader;

    switch (meaning) {
    case SUBMIT_CONTAINER:
        job->requirement = "HasContainer";
        break;
    case SUBMIT_DEFERRAL:
        job_set_text(job->request, "start", reader->site->timestamp(constant(submit, text), false));
        break;
    case SUBMIT_DOCKER:
        job->requirement = "HasDocker";
        break;
    case SUBMIT_DURATION:
        read_seconds(submit, text, &job->seconds);
        break;
    case SUBMIT_ENCRYPTION:
        if (job_boolean(reader, text))
            read_expression(submit, job->request, false, "HasEncryptExecuteDirectory");
        break;
    case SUBMIT_GROUPS:
        if (job_boolean(reader, text))
            job_add_text(job->request, "same", job_term(reader, "parallelschedulinggroup").name);
        break;
    case SUBMIT_LIMITS: {
        JobAmounts pooled = {0};

        job_add_licences(reader, &pooled, text, ":");
        job_set_pooled(job->request, &pooled);
        break;
    }
    case SUBMIT_MACHINE_COUNT:
        job->machines = job_count(reader, text, 1);
        break;
    case SUBMIT_NOOP:
        if (job_is(text, "true"))
            need_no_machine(submit, job);
        break;
    case SUBMIT_PARALLEL:
        job->is_parallel |= job_boolean(reader, text);
        break;
    case SUBMIT_PRIORITY:
        submit->priority = read_priority(submit, text);
        break;
    case SUBMIT_RANK:
    case SUBMIT_REQUIREMENTS:
        read_expression(submit, job->request, meaning == SUBMIT_RANK, text);
        break;
    case SUBMIT_UNIVERSE:
        read_universe(submit, job, text);
        break;
    case SUBMIT_WHOLE_MACHINE:
        if (job_boolean(reader, text))
            job_set_json(job->request, "exclusive", "true");
        break;
    case SUBMIT_GPU_RULE:
    case SUBMIT_RESOURCE:
        break;
    }
}

/* Only the presence of some commands matters, so their macros need no values. */
static const char *value_of(Submit *submit, const SubmitCommand *command, int meaning) {
    if (meaning == SUBMIT_PRIORITY && (!submit->node || *command->name == '+'))
        return "";
    if (meaning == JOB_REFUSED || meaning == SUBMIT_GPU_RULE || meaning == SUBMIT_RESOURCE ||
        ((meaning == SUBMIT_CONTAINER || meaning == SUBMIT_DOCKER) && !command->varies))
        return command->value;
    return submit_value(&submit->file, command);
}

static void read_commands(Submit *submit, SubmitJob *job) {
    JobReader *reader = submit->reader;
    const SubmitCommand *gpu_rule = NULL;

    for (int i = 0; i < submit->file.count && job_ok(reader); i++) {
        const SubmitCommand *command = &submit->file.commands[i];
        const JobOption *option = find_command(command->name, command->bare_name);
        const char *resource = requested_resource(submit, command->name);

        ng_check_interrupts();
        reader->line = command->line;
        reader->rule = command->name;
        const char *text = resource ? submit_value(&submit->file, command)
                           : option ? value_of(submit, command, option->meaning)
                                    : "";
        if (!*text)
            continue;
        if (resource)
            read_request(submit, &job->share, resource, text);
        else if (option->meaning == SUBMIT_GPU_RULE)
            gpu_rule = command;
        else if (job_accept_option(reader, option) != JOB_REFUSED)
            honour(submit, job, option->meaning, text);
    }
    if (gpu_rule && *job_amount(reader, &job->share, "gpus") > 0)
        refuse_device_rule(reader, gpu_rule);
}

/* How many processes the last queue statement makes. */
static int64_t count_processes(Submit *submit) {
    SubmitFile *file = &submit->file;

    if (!file->queue_count.name)
        return 1;
    submit->reader->line = file->queue_count.line;
    submit->reader->rule = "queue";
    if (file->queue_items < 0)
        job_refuse(submit->reader, "The description alone does not tell how many jobs it queues.",
                   "Write their number, or list the items in the statement.");
    const char *text = submit_value(file, &file->queue_count);
    int64_t each = *text ? constant(submit, text) : 1;
    if (file->queue_items > 0 && each > JOB_MAX_COUNT / file->queue_items)
        job_too_many(submit->reader, "processes", JOB_MAX_COUNT);
    return job_ok(submit->reader) ? each * file->queue_items : 1;
}

/* Whether a line since the last queue statement has set a command, or a macro that one has read. */
static bool needs_have_changed(SubmitFile *file) {
    bool has_changed = false;

    NG_FOREACH (key, file->changed.items, file->changed.count)
        has_changed |=
            submit_is_command(*key) || name_table_find(&file->keys_read, *key, strlen(*key)) >= 0;
    file->changed.count = 0;
    return has_changed;
}

static SubmitJob read_needs(Submit *submit) {
    SubmitJob job = {.request = job_request(), .machines = 1};

    *job_amount(submit->reader, &job.share, "cpus") = QUANTITY_ONE;
    read_commands(submit, &job);
    if (job.requirement)
        read_expression(submit, job.request, false, job.requirement);
    if (job.seconds)
        job_set_duration(job.request, job.seconds);
    return job;
}

/* Outside a DAG the processes are jobs of their own, unless they make up a parallel job. */
static SubmitJob read_queued_job(Submit *submit) {
    JobReader *reader = submit->reader;
    int line = reader->line;

    if (needs_have_changed(&submit->file) || !submit->needs.request)
        submit->needs = read_needs(submit);

    SubmitJob job = submit->needs;
    job.processes = job.needs_no_machine              ? 0
                    : submit->node || job.is_parallel ? count_processes(submit)
                                                      : 1;
    if (job.processes > JOB_MAX_COUNT / job.machines)
        job_too_many(reader, "processes", JOB_MAX_COUNT);
    reader->line = line;
    return job;
}

/* Processes may share a node, unless they ask for machines by number or for whole ones. */
static JobRequest *request_of(const SubmitJob *job) {
    JobRequest *request = job_copy(job->request);
    bool as_tasks = job->processes > 1 && job->machines == 1 && !job->is_parallel &&
                    !job_has(request, "exclusive");

    job_set_shares(request, as_tasks, job->processes * job->machines, &job->share);
    return request;
}

static bool are_alike(SubmitJob a, SubmitJob b) {
    a.processes = b.processes = 1;
    return a.request == b.request ||
           strcmp(job_print(request_of(&a)), job_print(request_of(&b))) == 0;
}

/* Statements whose needs differ become parts. The result is NULL if nothing needs a machine. */
static JobRequest *read_description(Submit *submit) {
    JobReader *reader = submit->reader;
    SubmitJob *jobs = NULL;
    int count = 0, capacity = 0, statements = 0;

    /* A description with no queue statement counts as if it ended with one. */
    for (bool more = true; more && job_ok(reader); statements++) {
        more = submit_read_to_queue(&submit->file);
        if (!more && statements)
            break;
        if (statements == JOB_MAX_ITEMS)
            job_too_many(reader, "queue statements", JOB_MAX_ITEMS);
        if (submit->node && !statements)
            submit_set_variables(&submit->file, submit->node, true);

        SubmitJob job = read_queued_job(submit);
        reader->rule = "queue";
        if (count && !job.is_parallel && are_alike(jobs[count - 1], job)) {
            jobs[count - 1].processes += submit->node ? job.processes : 0;
            jobs[count - 1].request = job.request;
            continue;
        }
        if (count && !job.is_parallel && !submit->node)
            job_refuse(reader, "The description queues jobs whose needs differ.",
                       "Translate a description for each of them.");
        if (job.processes)
            NG_PUSH(jobs, count, capacity, job);
    }
    if (count <= 1 || !job_ok(reader))
        return count && job_ok(reader) ? request_of(&jobs[0]) : NULL;

    JobRequest **parts = NG_NEW(JobRequest *, count);
    bool may_share = true;
    for (int i = 0; i < count; i++) {
        parts[i] = request_of(&jobs[i]);
        may_share &= !jobs[i].is_parallel && !job_has(parts[i], "exclusive");
    }
    JobRequest *whole = job_of_parts(reader, parts, count);
    if (may_share)
        job_set_json(whole, "share_nodes", "true");
    return whole;
}

static Submit begin_submit(JobReader *reader, const char *text, const SubmitNode *node) {
    return (Submit){.scope = {.reader = reader, .attribute = own_attribute},
                    .reader = reader,
                    .file = {.reader = reader, .rest = text, .is_complete = node != NULL},
                    .node = node};
}

JobRequest *job_read_htcondor(JobReader *reader, const char *text) {
    Submit submit = begin_submit(reader, text, NULL);
    JobRequest *request = read_description(&submit);

    if (!request)
        job_fail(reader, NG_INVALID, "the description queues no job");
    return request;
}

SubmitResult submit_translate_node(JobReader *reader, const char *text, const SubmitNode *node) {
    Submit submit = begin_submit(reader, text, node);

    submit_begin_node(&submit.file, node);

    const JobRequest *request = read_description(&submit);
    return (SubmitResult){.request = request && job_ok(reader) ? job_print(request) : NULL,
                          .priority = submit.priority,
                          .keys_read = submit.file.keys_read};
}
