/*
 * HTCondor's submit descriptions. Macros are expanded only in the commands that concern
 * placement, since a DAG or the queue statement often supplies the others.
 */
#include <math.h>

#include "formats/job_classad.h"
#include "formats/job_request.h"

#define MAX_COMMANDS 1000
#define EXPANSION_OVERHEAD 16 /* bytes: empty macros must not be free */

typedef struct Command {
    const char *name; /* "+Name" for "MY.Name" too */
    const char *value;
    int line;
    bool varies; /* set under an `if`, or by the queue statement */
} Command;

typedef struct Submit {
    ClassAdScope scope; /* first, to find the rest from it */
    JobReader *reader;
    Command *commands;
    int count, capacity;
    int open_conditions;
    size_t expanded_bytes;
    bool parallel;
} Submit;

static Command *find_command(const Submit *submit, const char *name) {
    for (int i = 0; i < submit->count; i++)
        if (job_is(submit->commands[i].name, name))
            return &submit->commands[i];
    return NULL;
}

static void append_counted(Submit *submit, NgText *out, const char *text, size_t length) {
    submit->expanded_bytes += length + EXPANSION_OVERHEAD;
    if (submit->expanded_bytes > JOB_MAX_BYTES)
        job_too_many(submit->reader, "bytes of expanded macros", JOB_MAX_BYTES);
    ng_text_append(out, text, job_ok(submit->reader) ? length : 0);
}

/* The parenthesis that closes the one at `text`, or NULL. */
static const char *closing_parenthesis(const char *text) {
    for (int depth = 0; *text; text++) {
        depth += (*text == '(') - (*text == ')');
        if (depth == 0)
            return text;
    }
    return NULL;
}

static void expand(Submit *submit, NgText *out, const char *text, int depth) {
    JobReader *reader = submit->reader;

    ng_check_interrupts();
    if (depth > JOB_MAX_NESTING)
        job_too_many(reader, "levels of macros", JOB_MAX_NESTING);
    for (const char *at; job_ok(reader) && (at = strchr(text, '$'));) {
        const char *open = at + 1 + strspn(at + 1, JOB_NAME_BYTES "$");
        const char *close = *open == '(' ? closing_parenthesis(open) : NULL;
        append_counted(submit, out, text, (size_t)((close ? at : open) - text));
        text = close ? close + 1 : open;
        if (!close) {
            if (*open == '(')
                job_bad_value(reader, at, "a macro as $(name)");
            continue;
        }
        const char *fallback;
        const char *name = job_cut(job_trim(open + 1, (size_t)(close - open - 1)), ':', &fallback);
        const Command *macro = find_command(submit, name);
        if (open == at + 1 && (macro ? !macro->varies : fallback != NULL))
            expand(submit, out, macro ? macro->value : fallback, depth + 1);
        else
            job_refuse(reader, ng_format("The description alone does not give %s a value.",
                                         ng_excerpt(at, (size_t)(text - at))));
    }
    append_counted(submit, out, text, strlen(text));
}

static const char *value_of(Submit *submit, const Command *command) {
    NgText out = {0};
    if (command->varies)
        job_refuse(submit->reader, "Its value depends on a condition or on the queue statement.");
    expand(submit, &out, command->value, 0);
    return job_trim(out.data, out.length);
}

/* request_memory, RequestMemory and +RequestMemory all ask for "memory". NULL for the rest. */
static const char *requested_resource(const char *name) {
    const char *plain = name + (*name == '+');
    if (job_starts(name, "request_"))
        return name + strlen("request_");
    if (job_among(plain, "requestcpus requestmemory requestdisk requestgpus"))
        return plain + strlen("request");
    return NULL;
}

static Quantity bare_unit(JobReader *reader, const char *resource) {
    if (job_among(resource, "memory disk"))
        return QUANTITY_ONE * (job_is(resource, "memory") ? JOB_MIB : JOB_KIB);
    return job_term(reader, resource).unit;
}

static const char *own_attribute(ClassAdScope *scope, const char *name) {
    Submit *submit = (Submit *)scope;
    const Command *command = find_command(submit, ng_format("+%s", name));
    const char *resource = job_starts(name, "request") ? name + strlen("request") : NULL;
    Quantity size;

    if (!command && resource)
        command = find_command(submit, ng_format("request_%s", resource));
    if (!command && resource)
        command = find_command(submit, name);
    if (!command)
        return job_is(name, "requestcpus") ? "1" : resource ? "undefined" : NULL;
    const char *value = value_of(submit, command);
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
    Quantity unit = bare_unit(reader, resource), size;

    if (!job_try_size(text, JOB_BINARY_UNITS, unit, &size))
        size = job_times(reader, unit, constant(submit, text));
    const char *term = job_term(reader, resource).name;
    *job_amount(reader, share, term) = job_is(term, "cpus") ? NG_MAX(size, QUANTITY_ONE) : size;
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

#define DURATIONS "allowed_execute_duration allowed_job_duration +maxruntime"
#define WHOLE_MACHINE "+requireswholemachine +wantwholenode"
#define UNDERSTOOD                                                                                 \
    "requirements rank preferences machine_count universe deferral_time "                          \
    "+wantparallelschedulinggroups " DURATIONS " " WHOLE_MACHINE

static const char *why_refused(const char *name) {
    if (job_among(name, "concurrency_limits concurrency_limits_expr"))
        return "A request takes only what nodes hold, not counters of the whole pool.";
    if (job_among(name, "cron_minute cron_hour cron_day_of_month cron_month cron_day_of_week"))
        return "A request recurs at a fixed interval only; add \"every\" to it.";
    if (job_among(name, "require_gpus cuda_version gpus_minimum_capability gpus_minimum_memory "
                        "gpus_maximum_capability gpus_minimum_runtime"))
        return "A request counts GPUs and cannot tell one from another.";
    return NULL;
}

static JobRequest *queued_request(Submit *submit) {
    JobReader *reader = submit->reader;
    JobRequest *request = job_request();
    JobAmounts share = {0};
    int64_t seconds = 0;
    int line = reader->line;

    job_set_count(request, "nodes", 1);
    *job_amount(reader, &share, "cpus") = QUANTITY_ONE;
    for (int i = 0; i < submit->count && job_ok(reader); i++) {
        const Command *command = &submit->commands[i];
        const char *name = command->name, *resource = requested_resource(name);

        reader->line = command->line;
        reader->rule = name;
        if (*command->value && why_refused(name))
            job_refuse(reader, why_refused(name));
        const char *text = resource || job_among(name, UNDERSTOOD) ? value_of(submit, command) : "";
        if (!*text)
            continue;
        if (resource) {
            read_request(submit, &share, resource, text);
        } else if (job_among(name, "requirements rank preferences")) {
            read_expression(submit, request, !job_is(name, "requirements"), text);
        } else if (job_is(name, "machine_count")) {
            job_set_count(request, "nodes", job_count(reader, text, 1));
        } else if (job_is(name, "universe")) {
            submit->parallel = job_is(text, "parallel");
        } else if (job_is(name, "deferral_time")) {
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
    reader->line = line;
    job_set_amounts(request, "per_node", &share);
    if (seconds)
        job_set_duration(request, seconds);
    return request;
}

/* `a = $(a) && b` extends the earlier value. */
static const char *with_own_value(Submit *submit, const char *value, const Command *before) {
    const char *reference = ng_format("$(%s)", before->name);
    NgText out = {0};

    for (const char *at = value; (at = strchr(at, '$')) && job_ok(submit->reader); at++) {
        if (!job_starts(at, reference))
            continue;
        ng_text_append(&out, value, (size_t)(at - value));
        append_counted(submit, &out, before->value, strlen(before->value));
        value = at + strlen(reference);
        at = value - 1;
    }
    ng_text_append(&out, value, strlen(value));
    return out.data;
}

static void assign(Submit *submit, const char *name, const char *value, int line, bool varies) {
    Command command = {job_starts(name, "my.") ? ng_format("+%s", name + 3) : name, value, line,
                       varies};
    Command *before = find_command(submit, command.name);

    if (before) {
        command.value = with_own_value(submit, value, before);
        command.varies |= before->varies && strcmp(command.value, value) != 0;
        *before = command;
    } else if (submit->count == MAX_COMMANDS) {
        job_too_many(submit->reader, "different commands", MAX_COMMANDS);
    } else {
        NG_PUSH(submit->commands, submit->count, submit->capacity, command);
    }
}

/* Joins continued lines, between which comments may stand. NULL at the end. */
static const char *next_statement(JobReader *reader, const char **text, int *first_line) {
    NgText statement = {0};

    for (const char *line; (line = job_next_line(reader, text));) {
        size_t length = strlen(line);
        if (*line == '#' || (length == 0 && !statement.data))
            continue;
        if (!statement.data)
            *first_line = reader->line;
        bool continued = length > 0 && line[length - 1] == '\\';
        ng_text_append(&statement, line, length - continued);
        if (!continued)
            break;
    }
    return statement.data;
}

/* The lines up to one that starts with `end`. */
static const char *read_block(JobReader *reader, const char **text, const char *end) {
    JobList lines = {0};
    for (const char *line; (line = job_next_line(reader, text)); job_push(&lines, line))
        if (job_starts(line, end))
            return job_join(lines, " ");
    job_fail(reader, NG_INVALID, ng_format("the closing \"%s\" is missing", job_excerpt(end)));
    return "";
}

/* queue [count] [variables in|from|matching items] */
static void read_queue(Submit *submit, const char *arguments, const char **text) {
    const char *items = strchr(arguments, '(');

    for (const char *at = arguments; *at && job_ok(submit->reader);) {
        size_t length = strcspn(at, " \t,(");
        const char *word = ng_copy_text(at, length);
        if (job_among(word, "in from matching"))
            break;
        if (job_all_of(word, JOB_NAME_BYTES) && !job_all_of(word, JOB_DIGITS))
            assign(submit, word, "$(item)", submit->reader->line, true);
        at += length + (at[length] != '\0');
    }
    if (items && !closing_parenthesis(items))
        read_block(submit->reader, text, ")");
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
    Submit submit = {.scope = {.reader = reader, .attribute = own_attribute}, .reader = reader};
    JobRequest **queued = NULL;
    int count = 0, capacity = 0, line = 0;

    for (const char *statement; (statement = next_statement(reader, &text, &line));) {
        size_t length = strspn(statement, JOB_NAME_BYTES "+.-");
        const char *name = ng_copy_text(statement, length);
        const char *rest = statement + length + strspn(statement + length, JOB_SPACE);

        reader->rule = statement;
        if (length > 0 && (*rest == '=' || job_starts(rest, "@="))) {
            const char *value = *rest == '='
                                    ? job_trim(rest + 1, strlen(rest + 1))
                                    : read_block(reader, &text, ng_format("@%s", rest + 2));
            assign(&submit, name, value, line, submit.open_conditions > 0);
        } else if (job_is(name, "queue")) {
            read_queue(&submit, rest, &text);
            if (count == JOB_MAX_ITEMS)
                job_too_many(reader, "queue statements", JOB_MAX_ITEMS);
            JobRequest *request = queued_request(&submit);
            NG_PUSH(queued, count, capacity, request);
        } else if (job_among(name, "if endif")) {
            submit.open_conditions += job_is(name, "if") ? 1 : -(submit.open_conditions > 0);
        } else if (job_among(name, "include use")) {
            job_refuse(reader, "It brings in commands that are not in the description.");
        } else if (!job_among(name, "else elif error warning")) {
            job_fail(reader, NG_INVALID,
                     ng_format("\"%s\" is not a submit command", job_excerpt(statement)));
        }
    }
    return count ? combine(&submit, queued, count) : queued_request(&submit);
}
