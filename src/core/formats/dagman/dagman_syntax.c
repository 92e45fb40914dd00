#include "core/formats/dagman/dagman_syntax.h"

#include <limits.h>

#include "core/base/text_scan.h"
#include "core/formats/jobs/htcondor/job_submit.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

typedef struct CommandSyntax {
    const char *name;
    DagmanKeyword keyword;
    int least_words, most_words;
    const char *arguments;
    const char *second_keyword;
} CommandSyntax;

#define JOB_SYNTAX(name, keyword)                                                                  \
    { name, keyword, 2, INT_MAX, "name file [DIR directory] [NOOP] [DONE]", NULL }
#define INERT(name)                                                                                \
    { name, DAGMAN_INERT, 0, 0, NULL, NULL }

/* Every command of DAGMan. An inert one changes neither what a job books nor where. */
static const CommandSyntax syntaxes[] = {
    JOB_SYNTAX("JOB", DAGMAN_JOB),
    JOB_SYNTAX("FINAL", DAGMAN_FINAL),
    JOB_SYNTAX("SERVICE", DAGMAN_SERVICE),
    JOB_SYNTAX("PROVISIONER", DAGMAN_PROVISIONER),
    {"SUBDAG", DAGMAN_SUBDAG, 2, INT_MAX, "EXTERNAL name file [DIR directory] [NOOP] [DONE]",
     "EXTERNAL"},
    {"SPLICE", DAGMAN_SPLICE, 2, INT_MAX, "name file [DIR directory]", NULL},
    {"INCLUDE", DAGMAN_INCLUDE, 1, 1, "file", NULL},
    {"SUBMIT_DESCRIPTION", DAGMAN_DESCRIPTION, 2, 2, "name { ... }", NULL},
    {"PARENT", DAGMAN_PARENT, 3, INT_MAX, "parent ... CHILD child ...", NULL},
    {"WEAK", DAGMAN_WEAK, 3, INT_MAX, "PARENT parent ... CHILD child ...", "PARENT"},
    {"PRIORITY", DAGMAN_PRIORITY, 2, 2, "name number", NULL},
    {"RETRY", DAGMAN_RETRY, 2, 4, "name number [UNLESS-EXIT status]", NULL},
    {"CATEGORY", DAGMAN_CATEGORY, 2, 2, "name category", NULL},
    {"MAXJOBS", DAGMAN_MAXJOBS, 2, 2, "category number", NULL},
    {"VARS", DAGMAN_VARS, 1, 1, "name [PREPEND|APPEND] macro=\"value\" ...", NULL},
    {"CONFIG", DAGMAN_CONFIG, 1, 1, "file", NULL},
    {"DONE", DAGMAN_DONE, 1, 1, "name", NULL},
    {"CONNECT", DAGMAN_CONNECT, 2, 2, "splice splice", NULL},
    {"PIN_IN", DAGMAN_PIN_IN, 2, 2, "name number", NULL},
    {"PIN_OUT", DAGMAN_PIN_OUT, 2, 2, "name number", NULL},
    INERT("SCRIPT"),
    INERT("ABORT_DAG_ON"),
    INERT("PRE_SKIP"),
    INERT("TOLERANCE"),
    INERT("DOT"),
    INERT("NODE_STATUS_FILE"),
    INERT("JOBSTATE_LOG"),
    INERT("SAVE_POINT_FILE"),
    INERT("SET_JOB_ATTR"),
    INERT("ENV"),
};

typedef struct DagmanSplitter {
    TextScan rest;
    int line;
    NgText joined;
    NgError *error;
} DagmanSplitter;

bool dagman_is_keyword(const char *word, const char *keyword) {
    for (; *keyword; word++, keyword++)
        if (ng_lower(*word) != ng_lower(*keyword) && !(*word == '-' && *keyword == '_'))
            return false;
    return !*word;
}

static bool starts_with(TextScan scan, const char *prefix) {
    size_t length = strlen(prefix);
    return text_rest(&scan) >= length && memcmp(scan.at, prefix, length) == 0;
}

static bool take(TextScan *scan, const char *prefix) {
    if (!starts_with(*scan, prefix))
        return false;
    scan->at += strlen(prefix);
    return true;
}

static bool take_blank(TextScan *scan) {
    return take(scan, " ") || take(scan, "\t") || take(scan, NO_BREAK_SPACE);
}

static bool at_word_end(TextScan scan) {
    return !text_rest(&scan) || take_blank(&scan);
}

static void skip_blanks(TextScan *scan) {
    while (take_blank(scan) || take(scan, BYTE_ORDER_MARK))
        continue;
}

/* Reads a line without the spaces around it. Returns false at the end of the file. */
static bool next_line(DagmanSplitter *splitter, TextScan *line) {
    TextScan *rest = &splitter->rest;
    if (!text_rest(rest))
        return false;
    ng_check_interrupts();
    line->at = rest->at;
    while (text_rest(rest) && *rest->at != '\n' && *rest->at != '\r')
        rest->at++;
    line->end = rest->at;
    take(rest, "\r");
    take(rest, "\n");
    splitter->line++;

    skip_blanks(line);
    while (text_rest(line) && (line->end[-1] == ' ' || line->end[-1] == '\t'))
        line->end--;
    return true;
}

/* Joins continued lines, and notes the first one's number in case of an error. */
static bool next_command_line(DagmanSplitter *splitter, TextScan *command) {
    NgText *joined = &splitter->joined;
    TextScan line;

    joined->length = 0;
    while (next_line(splitter, &line)) {
        if (starts_with(line, "#") || starts_with(line, "//"))
            continue;
        if (!joined->length)
            splitter->error->line = splitter->line;
        bool continues = text_rest(&line) && line.end[-1] == '\\';
        if (text_rest(&line) > (size_t)continues) {
            ng_text_append(joined, line.at, text_rest(&line) - continues);
            ng_text_append(joined, " ", 1);
        }
        if (joined->length && !continues)
            break;
    }
    if (!joined->length)
        return false;
    *command = (TextScan){joined->data, joined->data + joined->length};
    return true;
}

static char *next_word(TextScan *line, NgError *error) {
    const char *start = line->at;
    if (*start != '"' && *start != '\'') {
        while (!at_word_end(*line))
            line->at++;
        return ng_copy_text(start, (size_t)(line->at - start));
    }

    const char quote[] = {*line->at++, '\0'}, escaped_quote[] = {'\\', *quote, '\0'};
    NgText word = {0};
    ng_text_append(&word, "", 0);
    while (!take(line, quote)) {
        if (!text_rest(line)) {
            ng_fail(error, NG_SYNTAX, "quotation is not closed: %s",
                    ng_excerpt(start, (size_t)(line->end - start)));
            return NULL;
        }
        if (starts_with(*line, escaped_quote) || starts_with(*line, "\\\\"))
            line->at++;
        ng_text_append(&word, line->at++, 1);
    }
    return word.data;
}

static bool add_words(TextScan line, DagmanCommand *command, NgError *error) {
    int capacity = command->word_count;
    for (skip_blanks(&line); text_rest(&line); skip_blanks(&line)) {
        ng_check_interrupts();
        char *word = next_word(&line, error);
        if (!word)
            return false;
        NG_PUSH(command->words, command->word_count, capacity, word);
    }
    return true;
}

static const CommandSyntax *read_keyword(TextScan *line, NgError *error) {
    char *word = next_word(line, error);
    if (!word)
        return NULL;
    for (size_t i = 0; i < NG_LENGTH(syntaxes); i++)
        if (dagman_is_keyword(word, syntaxes[i].name)) {
            ng_free(word);
            return &syntaxes[i];
        }
    ng_fail(error, NG_SYNTAX, "unknown DAG command \"%s\"", job_excerpt(word));
    ng_hint(error, "A line starts with a command such as JOB, PARENT or PRIORITY, or with #.");
    return NULL;
}

/* Options such as NOOP may follow the closing mark of an inline description. */
static bool read_description(DagmanSplitter *splitter, DagmanCommand *command) {
    const char *opening = command->words[1];
    const char *closing = strcmp(opening, "{") == 0                ? "}"
                          : opening[0] == '@' && opening[1] == '=' ? ng_format("@%s", opening + 2)
                                                                   : NULL;
    if (!closing)
        return true;

    const char *start = splitter->rest.at, *end = start;
    for (TextScan line; next_line(splitter, &line); end = splitter->rest.at)
        if (text_rest(&line) && take(&line, closing) && at_word_end(line)) {
            command->description = ng_copy_text(start, (size_t)(end - start));
            return add_words(line, command, splitter->error);
        }
    ng_fail(splitter->error, NG_SYNTAX, "submit description is not closed");
    return ng_hint(splitter->error, "End it with a line \"%s\".", job_excerpt(closing));
}

static bool fail_on_form(const CommandSyntax *syntax, NgError *error) {
    ng_fail(error, NG_SYNTAX, "malformed %s command", syntax->name);
    return ng_hint(error, "Write %s %s. Comments take a line of their own.", syntax->name,
                   syntax->arguments);
}

/* Takes the text up to a blank or an equals sign, and the blanks after it. */
static const char *take_name(TextScan *line) {
    const char *start = line->at;

    while (!at_word_end(*line) && *line->at != '=')
        line->at++;
    const char *name = ng_copy_text(start, (size_t)(line->at - start));
    skip_blanks(line);
    return name;
}

static bool read_variables(const CommandSyntax *syntax, TextScan line, DagmanCommand *command,
                           NgError *error) {
    SubmitPlacement placement = SUBMIT_BY_DEFAULT;
    int capacity = 0;

    command->words = NG_NEW(char *, 1);
    skip_blanks(&line);
    if (text_rest(&line) && !(command->words[command->word_count++] = next_word(&line, error)))
        return false;
    for (skip_blanks(&line); text_rest(&line); skip_blanks(&line)) {
        const char *name = take_name(&line);
        bool appends = dagman_is_keyword(name, "APPEND");

        ng_check_interrupts();
        if (!take(&line, "=")) {
            if (command->variable_count || !(appends || dagman_is_keyword(name, "PREPEND")))
                return fail_on_form(syntax, error);
            placement = appends ? SUBMIT_APPEND : SUBMIT_PREPEND;
            continue;
        }
        skip_blanks(&line);
        if (!*name || !text_rest(&line))
            return fail_on_form(syntax, error);
        const char *value = next_word(&line, error);
        if (!value)
            return false;
        NG_PUSH(command->variables, command->variable_count, capacity,
                (SubmitVariable){submit_key(name), value, placement});
    }
    return command->variable_count || fail_on_form(syntax, error);
}

static bool read_arguments(DagmanSplitter *splitter, const CommandSyntax *syntax, TextScan line,
                           DagmanCommand *command) {
    if (syntax->keyword == DAGMAN_VARS)
        return read_variables(syntax, line, command, splitter->error);
    if (!add_words(line, command, splitter->error))
        return false;
    if (syntax->second_keyword) {
        if (!command->word_count || !dagman_is_keyword(command->words[0], syntax->second_keyword))
            return fail_on_form(syntax, splitter->error);
        command->words++;
        command->word_count--;
    }
    if (!command->words || command->word_count < syntax->least_words ||
        command->word_count > syntax->most_words)
        return fail_on_form(syntax, splitter->error);

    switch (command->keyword) {
    case DAGMAN_JOB:
    case DAGMAN_FINAL:
    case DAGMAN_SERVICE:
    case DAGMAN_PROVISIONER:
        return read_description(splitter, command);
    case DAGMAN_RETRY:
        return command->word_count == 2 ||
               (command->word_count == 4 && dagman_is_keyword(command->words[2], "UNLESS_EXIT")) ||
               fail_on_form(syntax, splitter->error);
    case DAGMAN_DESCRIPTION:
        return read_description(splitter, command) &&
               ((command->description && command->word_count == 2) ||
                fail_on_form(syntax, splitter->error));
    default:
        return true;
    }
}

bool dagman_split(const char *text, size_t length, DagmanCommands *commands, NgError *error) {
    DagmanSplitter splitter = {.rest = {text, text + length}, .error = error};

    for (TextScan line; next_command_line(&splitter, &line);) {
        const CommandSyntax *syntax = read_keyword(&line, error);
        if (!syntax)
            return false;
        if (syntax->keyword == DAGMAN_INERT)
            continue;
        DagmanCommand command = {.keyword = syntax->keyword, .line = error->line};
        if (!read_arguments(&splitter, syntax, line, &command))
            return false;
        NG_PUSH(commands->items, commands->count, commands->capacity, command);
    }
    error->line = 0;
    return true;
}
