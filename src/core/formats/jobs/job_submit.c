#include "core/formats/jobs/job_submit.h"

#define MAX_COMMANDS 1000
#define EXPANSION_OVERHEAD 16 /* bytes: empty macros must not be free */

SubmitCommand *submit_find(const SubmitFile *file, const char *name) {
    for (int i = 0; i < file->count; i++)
        if (job_is(file->commands[i].name, name))
            return &file->commands[i];
    return NULL;
}

static void append_counted(SubmitFile *file, NgText *out, const char *text, size_t length) {
    file->expanded_bytes += length + EXPANSION_OVERHEAD;
    if (file->expanded_bytes > JOB_MAX_BYTES)
        job_too_many(file->reader, "bytes of expanded macros", JOB_MAX_BYTES);
    ng_text_append(out, text, job_ok(file->reader) ? length : 0);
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

static void expand(SubmitFile *file, NgText *out, const char *text, int depth) {
    JobReader *reader = file->reader;

    ng_check_interrupts();
    if (depth > JOB_MAX_NESTING)
        job_too_many(reader, "levels of macros", JOB_MAX_NESTING);
    for (const char *at; job_ok(reader) && (at = strchr(text, '$'));) {
        const char *open = at + 1 + strspn(at + 1, JOB_NAME_BYTES "$");
        const char *close = *open == '(' ? closing_parenthesis(open) : NULL;
        append_counted(file, out, text, (size_t)((close ? at : open) - text));
        text = close ? close + 1 : open;
        if (!close) {
            if (*open == '(')
                job_bad_value(reader, at, "a macro as $(name)");
            continue;
        }
        const char *fallback;
        const char *name = job_cut(job_trim(open + 1, (size_t)(close - open - 1)), ':', &fallback);
        const SubmitCommand *macro = submit_find(file, name);
        if (open == at + 1 && (macro ? !macro->varies : fallback != NULL))
            expand(file, out, macro ? macro->value : fallback, depth + 1);
        else
            job_refuse(reader, ng_format("The description alone does not give %s a value.",
                                         ng_excerpt(at, (size_t)(text - at))));
    }
    append_counted(file, out, text, strlen(text));
}

const char *submit_value(SubmitFile *file, const SubmitCommand *command) {
    NgText out = {0};
    if (command->varies)
        job_refuse(file->reader, "Its value depends on a condition or on the queue statement.");
    expand(file, &out, command->value, 0);
    return job_trim(out.data, out.length);
}

/* `a = $(a) && b` extends the earlier value. */
static const char *with_own_value(SubmitFile *file, const char *value,
                                  const SubmitCommand *before) {
    const char *reference = ng_format("$(%s)", before->name);
    NgText out = {0};

    for (const char *at = value; (at = strchr(at, '$')) && job_ok(file->reader); at++) {
        if (!job_starts(at, reference))
            continue;
        ng_text_append(&out, value, (size_t)(at - value));
        append_counted(file, &out, before->value, strlen(before->value));
        value = at + strlen(reference);
        at = value - 1;
    }
    ng_text_append(&out, value, strlen(value));
    return out.data;
}

static void assign(SubmitFile *file, const char *name, const char *value, int line, bool varies) {
    SubmitCommand command = {job_starts(name, "my.") ? ng_format("+%s", name + 3) : name, value,
                             line, varies};
    SubmitCommand *before = submit_find(file, command.name);

    if (before) {
        command.value = with_own_value(file, value, before);
        command.varies |= before->varies && strcmp(command.value, value) != 0;
        *before = command;
    } else if (file->count == MAX_COMMANDS) {
        job_too_many(file->reader, "different commands", MAX_COMMANDS);
    } else {
        NG_PUSH(file->commands, file->count, file->capacity, command);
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
    job_fail(reader, NG_INVALID, "the closing \"%s\" is missing", job_excerpt(end));
    return "";
}

/* queue [count] [variables in|from|matching items] */
static void read_queue(SubmitFile *file, const char *arguments) {
    const char *items = strchr(arguments, '(');

    for (const char *at = arguments; *at && job_ok(file->reader);) {
        size_t length = strcspn(at, " \t,(");
        const char *word = ng_copy_text(at, length);
        if (job_among(word, "in from matching"))
            break;
        if (job_all_of(word, JOB_NAME_BYTES) && !job_all_of(word, JOB_DIGITS))
            assign(file, word, "$(item)", file->reader->line, true);
        at += length + (at[length] != '\0');
    }
    if (items && !closing_parenthesis(items))
        read_block(file->reader, &file->rest, ")");
}

bool submit_read_to_queue(SubmitFile *file) {
    JobReader *reader = file->reader;
    int line = 0;

    for (const char *statement; (statement = next_statement(reader, &file->rest, &line));) {
        size_t length = strspn(statement, JOB_NAME_BYTES "+.-");
        const char *name = ng_copy_text(statement, length);
        const char *rest = statement + length + strspn(statement + length, JOB_SPACE);

        reader->rule = statement;
        if (length > 0 && (*rest == '=' || job_starts(rest, "@="))) {
            const char *value = *rest == '='
                                    ? job_trim(rest + 1, strlen(rest + 1))
                                    : read_block(reader, &file->rest, ng_format("@%s", rest + 2));
            assign(file, name, value, line, file->open_conditions > 0);
        } else if (job_is(name, "queue")) {
            read_queue(file, rest);
            return true;
        } else if (job_among(name, "if endif")) {
            file->open_conditions += job_is(name, "if") ? 1 : -(file->open_conditions > 0);
        } else if (job_among(name, "include use")) {
            job_refuse(reader, "It brings in commands that are not in the description.");
        } else if (!job_among(name, "else elif error warning")) {
            job_fail(reader, NG_INVALID, "\"%s\" is not a submit command", job_excerpt(statement));
        }
    }
    return false;
}
