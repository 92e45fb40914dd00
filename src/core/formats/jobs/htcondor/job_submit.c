#include "core/formats/jobs/htcondor/job_submit.h"

#define MAX_COMMANDS 1000
/* Each expansion counts for so many bytes more, so that empty macros reach the limit too. */
#define EXPANSION_OVERHEAD 16

static const char *attribute_form(const char *name) {
    return job_starts(name, "my.") ? ng_format("+%s", name + strlen("my.")) : name;
}

const char *submit_key(const char *name) {
    return job_lower(attribute_form(name));
}

const char *submit_bare_name(const char *name) {
    char *bare = ng_copy_text(name, strlen(name)), *out = bare;

    for (name = attribute_form(name); *name; name++)
        if (*name != '+' && *name != '_')
            *out++ = *name;
    *out = '\0';
    return bare;
}

const SubmitCommand *submit_find(SubmitFile *file, const char *name) {
    const char *key = submit_key(name);
    int number = name_table_find(&file->keys, key, strlen(key));

    name_table_intern(&file->keys_read, key, strlen(key));
    return number < 0 ? NULL : &file->commands[number];
}

static void append_counted(SubmitFile *file, NgText *out, const char *text, size_t length) {
    file->expanded_bytes += length + EXPANSION_OVERHEAD;
    if (file->expanded_bytes > JOB_MAX_BYTES)
        job_too_many(file->reader, "bytes of expanded macros", JOB_MAX_BYTES);
    ng_text_append(out, text, job_ok(file->reader) ? length : 0);
}

const char *submit_closing_parenthesis(const char *text) {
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
        const char *close = *open == '(' ? submit_closing_parenthesis(open) : NULL;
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
            job_refuse(reader,
                       ng_format("The description alone does not give %s a value.",
                                 ng_excerpt(at, (size_t)(text - at))),
                       "Set the macro, give it a default as in $(name:1), or write its value.");
    }
    append_counted(file, out, text, strlen(text));
}

const char *submit_value(SubmitFile *file, const SubmitCommand *command) {
    NgText out = {0};
    if (command->varies)
        job_refuse(file->reader, "Its value depends on a condition or on the queue statement.",
                   "Give it one value for all the jobs.");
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
    SubmitCommand command = {attribute_form(name), submit_bare_name(name), value, line, varies};
    const char *key = submit_key(name);
    int number = name_table_find(&file->keys, key, strlen(key));

    job_push(&file->changed, key);
    if (number >= 0) {
        SubmitCommand *before = &file->commands[number];
        command.value = with_own_value(file, value, before);
        command.varies |= before->varies && strcmp(command.value, value) != 0;
        *before = command;
    } else if (file->count == MAX_COMMANDS) {
        job_too_many(file->reader, "different commands", MAX_COMMANDS);
    } else {
        name_table_add(&file->keys, key, strlen(key));
        NG_PUSH(file->commands, file->count, file->capacity, command);
    }
}

/* Sets a command that no line of the description has. */
static void preset(SubmitFile *file, const char *name, const char *value) {
    assign(file, name, value, 0, false);
}

bool submit_is_appended(const SubmitNode *node, const SubmitVariable *variable) {
    return variable->placement == SUBMIT_BY_DEFAULT ? node->appends_by_default
                                                    : variable->placement == SUBMIT_APPEND;
}

/* Of variables with one name, DAGMan keeps the place of the first and the value of the last. */
void submit_set_variables(SubmitFile *file, const SubmitNode *node, bool appended) {
    SubmitVariable *merged = NG_NEW(SubmitVariable, node->variable_count);
    NameTable keys = {0};

    for (int i = 0; i < node->variable_count; i++) {
        const SubmitVariable *variable = node->variables[i];
        SubmitVariable *first =
            &merged[name_table_intern(&keys, variable->key, strlen(variable->key))];
        if (!first->key)
            *first = *variable;
        first->value = variable->value;
    }
    NG_FOREACH (variable, merged, keys.count)
        if (submit_is_appended(node, variable) == appended)
            preset(file, variable->key, variable->value);
}

/* DAGMan's own macros are as they are before a node's first run. */
void submit_begin_node(SubmitFile *file, const SubmitNode *node) {
    preset(file, "job", node->name);
    preset(file, "dag_node_name", node->name);
    preset(file, "retry", "0");
    preset(file, "dag_status", "0");
    preset(file, "failed_count", "0");
    submit_set_variables(file, node, false);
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
static JobList read_block(JobReader *reader, const char **text, const char *end) {
    JobList lines = {0};
    for (const char *line; (line = job_next_line(reader, text)); job_push(&lines, line))
        if (job_starts(line, end))
            return lines;
    job_fail(reader, NG_INVALID, "the closing \"%s\" is missing", job_excerpt(end));
    return lines;
}

static SubmitTruth is_active(const SubmitFile *file, int depth) {
    return depth ? file->branches[depth - 1].is_active : SUBMIT_TRUE;
}

static SubmitTruth opposite(SubmitTruth truth) {
    return SUBMIT_TRUE - truth;
}

/* Decides `defined name`, a constant, or a macro that is one. Each may follow a `!`. */
static SubmitTruth decide(SubmitFile *file, const char *condition) {
    bool is_negated = *condition == '!';
    const char *text = job_trim(condition + is_negated, strlen(condition + is_negated));
    size_t length = strlen(text), first = strcspn(text, JOB_SPACE);
    bool asks_defined = job_is(ng_copy_text(text, first), "defined");
    const char *name = asks_defined ? job_trim(text + first, length - first)
                       : job_starts(text, "$(") && text[length - 1] == ')'
                           ? job_trim(text + 2, length - 3)
                           : NULL;

    if (name) {
        const SubmitCommand *macro = submit_find(file, name);
        if (macro ? macro->varies : !file->is_complete || strpbrk(name, "$: "))
            return SUBMIT_UNKNOWN;
        text = macro ? macro->value : "";
    }
    if (strchr(text, '$') || (!asks_defined && !job_among(text, "true yes 1 false no 0")))
        return SUBMIT_UNKNOWN;
    bool holds = asks_defined ? *text != '\0' : job_among(text, "true yes 1");
    return holds != is_negated ? SUBMIT_TRUE : SUBMIT_FALSE;
}

/* Takes an if, elif, else or endif. */
static void read_conditional(SubmitFile *file, const char *keyword, const char *condition) {
    if (job_is(keyword, "if") && file->depth == JOB_MAX_NESTING)
        job_too_many(file->reader, "levels of nesting", JOB_MAX_NESTING);
    else if (job_is(keyword, "if"))
        file->branches[file->depth++].is_open = SUBMIT_TRUE;
    else if (file->depth == 0)
        job_fail(file->reader, NG_INVALID, "\"%s\" has no \"if\" before it", keyword);
    if (!job_ok(file->reader))
        return;
    if (job_is(keyword, "endif")) {
        file->depth--;
        return;
    }

    SubmitBranch *branch = &file->branches[file->depth - 1];
    SubmitTruth holds = *condition ? decide(file, condition) : SUBMIT_TRUE;
    SubmitTruth is_taken = NG_MIN(branch->is_open, holds);
    branch->is_active = NG_MIN(is_taken, is_active(file, file->depth - 1));
    branch->is_open = NG_MIN(branch->is_open, opposite(holds));
}

static int64_t count_words(const char *text) {
    int64_t count = 0;
    for (; *(text += strspn(text, JOB_SPACE ",()")); count++)
        text += strcspn(text, JOB_SPACE ",()");
    return count;
}

/* Counts what follows `in`, `from` or `matching`. The result is negative if it cannot be known. */
static int64_t read_queue_items(SubmitFile *file, const char *keyword, const char *text) {
    const char *open = strchr(text, '(');
    JobList lines = open && !submit_closing_parenthesis(open)
                        ? read_block(file->reader, &file->rest, ")")
                        : (JobList){0};
    bool by_word = job_is(keyword, "in");
    bool is_known = !job_is(keyword, "matching") && *text != '[' && (by_word || *text == '(');
    int64_t count = 0;

    job_push(&lines, text);
    NG_FOREACH (line, lines.items, lines.count) {
        int64_t words = **line == '#' ? 0 : count_words(*line);
        count += by_word ? words : words > 0;
        is_known &= !by_word || !strchr(*line, '$');
    }
    return is_known ? count : -1;
}

/* queue [count] [variables in|from|matching items] */
static void read_queue(SubmitFile *file, const char *arguments, int line) {
    const char *count_end = NULL, *at = arguments + strspn(arguments, " \t,");
    JobList variables = {0};

    file->queue_items = 1;
    for (; *at; at += strspn(at, " \t,")) {
        size_t length = strspn(at, JOB_NAME_BYTES);
        const char *word = ng_copy_text(at, length);
        bool is_name = length && !strchr(JOB_DIGITS, *at);

        count_end = is_name && !count_end ? at : count_end;
        at += length ? length : strcspn(at, " \t,");
        if (job_among(word, "in from matching")) {
            file->queue_items = read_queue_items(file, word, at + strspn(at, " \t"));
            break;
        }
        if (is_name)
            job_push(&variables, word);
    }
    NG_FOREACH (variable, variables.items, variables.count)
        assign(file, *variable, "$(item)", line, true);
    file->queue_count =
        (SubmitCommand){.name = "queue",
                        .value = job_trim(arguments, count_end ? (size_t)(count_end - arguments)
                                                               : strlen(arguments)),
                        .line = line,
                        .varies = is_active(file, file->depth) == SUBMIT_UNKNOWN};
}

bool submit_read_to_queue(SubmitFile *file) {
    JobReader *reader = file->reader;
    int line = 0;

    for (const char *statement; (statement = next_statement(reader, &file->rest, &line));) {
        size_t length = strspn(statement, JOB_NAME_BYTES "+.-");
        const char *name = ng_copy_text(statement, length);
        const char *rest = statement + length + strspn(statement + length, JOB_SPACE);
        SubmitTruth counts = is_active(file, file->depth);

        reader->rule = statement;
        if (length > 0 && (*rest == '=' || job_starts(rest, "@="))) {
            const char *value =
                *rest == '='
                    ? job_trim(rest + 1, strlen(rest + 1))
                    : job_join(read_block(reader, &file->rest, ng_format("@%s", rest + 2)), " ");
            if (counts != SUBMIT_FALSE)
                assign(file, name, value, line, counts == SUBMIT_UNKNOWN);
        } else if (job_among(name, "if elif else endif")) {
            read_conditional(file, name, rest);
        } else if (counts == SUBMIT_FALSE) {
            continue;
        } else if (job_is(name, "queue")) {
            read_queue(file, rest, line);
            return true;
        } else if (job_among(name, "include use")) {
            job_refuse(reader, "It brings in commands that are not in the description.",
                       "Write those commands in its place.");
        } else if (job_is(name, "error") && counts == SUBMIT_TRUE) {
            job_fail(reader, NG_INVALID, "the description reports \"%s\"", job_excerpt(statement));
        } else if (!job_among(name, "error warning")) {
            job_fail(reader, NG_INVALID, "\"%s\" is not a submit command", job_excerpt(statement));
        }
    }
    return false;
}
