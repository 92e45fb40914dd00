#include "formats/dagman_syntax.h"

#include <limits.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define NO_BREAK_SPACE "\xC2\xA0"

typedef struct Syntax {
    const char *name;
    DagmanKeyword keyword;
    int least_words, most_words;
    const char *arguments;
    const char *second_keyword;
} Syntax;

#define JOB_SYNTAX(name, keyword)                                                                  \
    { name, keyword, 2, INT_MAX, "name file [DIR directory] [NOOP] [DONE]", NULL }
#define SKIPPED(name)                                                                              \
    { name, DAGMAN_SKIPPED, 0, 0, NULL, NULL }

static const Syntax syntaxes[] = {
    JOB_SYNTAX("JOB", DAGMAN_JOB),
    JOB_SYNTAX("FINAL", DAGMAN_FINAL),
    JOB_SYNTAX("SERVICE", DAGMAN_SERVICE),
    JOB_SYNTAX("PROVISIONER", DAGMAN_SERVICE),
    {"SUBDAG", DAGMAN_SUBDAG, 2, INT_MAX, "EXTERNAL name file [DIR directory] [NOOP] [DONE]",
     "EXTERNAL"},
    {"SPLICE", DAGMAN_SPLICE, 2, INT_MAX, "name file [DIR directory]", NULL},
    {"INCLUDE", DAGMAN_INCLUDE, 1, 1, "file", NULL},
    {"SUBMIT_DESCRIPTION", DAGMAN_DESCRIPTION, 2, 2, "name { ... }", NULL},
    {"PARENT", DAGMAN_PARENT, 3, INT_MAX, "parent ... CHILD child ...", NULL},
    {"WEAK", DAGMAN_WEAK, 3, INT_MAX, "PARENT parent ... CHILD child ...", "PARENT"},
    {"PRIORITY", DAGMAN_PRIORITY, 2, 2, "name number", NULL},
    {"DONE", DAGMAN_DONE, 1, 1, "name", NULL},
    {"CONNECT", DAGMAN_CONNECT, 2, 2, "splice splice", NULL},
    {"PIN_IN", DAGMAN_PIN_IN, 2, 2, "name number", NULL},
    {"PIN_OUT", DAGMAN_PIN_OUT, 2, 2, "name number", NULL},
    SKIPPED("SCRIPT"),
    SKIPPED("RETRY"),
    SKIPPED("ABORT_DAG_ON"),
    SKIPPED("VARS"),
    SKIPPED("PRE_SKIP"),
    SKIPPED("TOLERANCE"),
    SKIPPED("CATEGORY"),
    SKIPPED("MAXJOBS"),
    SKIPPED("DOT"),
    SKIPPED("NODE_STATUS_FILE"),
    SKIPPED("JOBSTATE_LOG"),
    SKIPPED("SAVE_POINT_FILE"),
    SKIPPED("SET_JOB_ATTR"),
    SKIPPED("ENV"),
    SKIPPED("CONFIG"),
};

typedef struct Stretch {
    const char *start, *end;
} Stretch;

typedef struct Splitter {
    Stretch rest;
    int line;
    NgText joined;
    NgError *error;
} Splitter;

bool dagman_is_keyword(const char *word, const char *keyword) {
    for (; *keyword; word++, keyword++)
        if (ng_lower(*word) != ng_lower(*keyword) && !(*word == '-' && *keyword == '_'))
            return false;
    return !*word;
}

static size_t length_of(Stretch stretch) {
    return (size_t)(stretch.end - stretch.start);
}

static bool starts_with(Stretch stretch, const char *prefix) {
    size_t length = strlen(prefix);
    return length_of(stretch) >= length && memcmp(stretch.start, prefix, length) == 0;
}

static bool take(Stretch *stretch, const char *prefix) {
    if (!starts_with(*stretch, prefix))
        return false;
    stretch->start += strlen(prefix);
    return true;
}

static bool take_blank(Stretch *stretch) {
    return take(stretch, " ") || take(stretch, "\t") || take(stretch, NO_BREAK_SPACE);
}

static bool at_word_end(Stretch stretch) {
    return !length_of(stretch) || take_blank(&stretch);
}

static void skip_blanks(Stretch *stretch) {
    while (take_blank(stretch) || take(stretch, BYTE_ORDER_MARK))
        continue;
}

/* Trimmed. False at the end of the file. */
static bool next_line(Splitter *splitter, Stretch *line) {
    Stretch *rest = &splitter->rest;
    if (!length_of(*rest))
        return false;
    ng_check_interrupts();
    line->start = rest->start;
    while (length_of(*rest) && *rest->start != '\n' && *rest->start != '\r')
        rest->start++;
    line->end = rest->start;
    take(rest, "\r");
    take(rest, "\n");
    splitter->line++;

    skip_blanks(line);
    while (length_of(*line) && (line->end[-1] == ' ' || line->end[-1] == '\t'))
        line->end--;
    return true;
}

/* Joins continued lines, and leaves the number of the first in the error. */
static bool next_command_line(Splitter *splitter, Stretch *command) {
    NgText *joined = &splitter->joined;
    Stretch line;

    joined->length = 0;
    while (next_line(splitter, &line)) {
        if (starts_with(line, "#") || starts_with(line, "//"))
            continue;
        if (!joined->length)
            splitter->error->line = splitter->line;
        bool continues = length_of(line) && line.end[-1] == '\\';
        if (length_of(line) > (size_t)continues) {
            ng_text_append(joined, line.start, length_of(line) - continues);
            ng_text_append(joined, " ", 1);
        }
        if (joined->length && !continues)
            break;
    }
    if (!joined->length)
        return false;
    *command = (Stretch){joined->data, joined->data + joined->length};
    return true;
}

static char *next_word(Stretch *line, NgError *error) {
    const char *start = line->start;
    if (*start != '"' && *start != '\'') {
        while (!at_word_end(*line))
            line->start++;
        return ng_copy_text(start, (size_t)(line->start - start));
    }

    const char quote[] = {*line->start++, '\0'}, escaped_quote[] = {'\\', *quote, '\0'};
    NgText word = {0};
    ng_text_append(&word, "", 0);
    while (!take(line, quote)) {
        if (!length_of(*line)) {
            ng_fail(error, NG_SYNTAX, "quotation is not closed: %s",
                    ng_excerpt(start, (size_t)(line->end - start)));
            return NULL;
        }
        if (starts_with(*line, escaped_quote) || starts_with(*line, "\\\\"))
            line->start++;
        ng_text_append(&word, line->start++, 1);
    }
    return word.data;
}

static bool add_words(Stretch line, DagmanCommand *command, NgError *error) {
    int capacity = command->word_count;
    for (skip_blanks(&line); length_of(line); skip_blanks(&line)) {
        char *word = next_word(&line, error);
        if (!word)
            return false;
        NG_PUSH(command->words, command->word_count, capacity, word);
    }
    return true;
}

static const Syntax *read_keyword(Stretch *line, NgError *error) {
    char *word = next_word(line, error);
    if (!word)
        return NULL;
    for (size_t i = 0; i < NG_LENGTH(syntaxes); i++)
        if (dagman_is_keyword(word, syntaxes[i].name)) {
            ng_free(word);
            return &syntaxes[i];
        }
    ng_fail(error, NG_SYNTAX, "unknown DAG command \"%s\"", ng_excerpt(word, strlen(word)));
    ng_hint(error, "A line starts with a command such as JOB, PARENT or PRIORITY, or with #.");
    return NULL;
}

/* Options such as NOOP may follow its closing mark. */
static bool read_description(Splitter *splitter, DagmanCommand *command) {
    const char *opening = command->words[1];
    const char *closing = strcmp(opening, "{") == 0                ? "}"
                          : opening[0] == '@' && opening[1] == '=' ? ng_format("@%s", opening + 2)
                                                                   : NULL;
    if (!closing)
        return true;

    const char *start = splitter->rest.start, *end = start;
    for (Stretch line; next_line(splitter, &line); end = splitter->rest.start)
        if (length_of(line) && take(&line, closing) && at_word_end(line)) {
            command->description = ng_copy_text(start, (size_t)(end - start));
            return add_words(line, command, splitter->error);
        }
    ng_fail(splitter->error, NG_SYNTAX, "submit description is not closed");
    return ng_hint(splitter->error, "End it with a line \"%s\".",
                   ng_excerpt(closing, strlen(closing)));
}

static bool fail_on_form(const Syntax *syntax, NgError *error) {
    ng_fail(error, NG_SYNTAX, "malformed %s command", syntax->name);
    return ng_hint(error, "Write %s %s. Comments take a line of their own.", syntax->name,
                   syntax->arguments);
}

static bool read_arguments(Splitter *splitter, const Syntax *syntax, Stretch line,
                           DagmanCommand *command) {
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
        return read_description(splitter, command);
    case DAGMAN_DESCRIPTION:
        return read_description(splitter, command) &&
               ((command->description && command->word_count == 2) ||
                fail_on_form(syntax, splitter->error));
    default:
        return true;
    }
}

bool dagman_split(const char *text, size_t length, DagmanCommands *commands, NgError *error) {
    Splitter splitter = {.rest = {text, text + length}, .error = error};

    for (Stretch line; next_command_line(&splitter, &line);) {
        const Syntax *syntax = read_keyword(&line, error);
        if (!syntax)
            return false;
        if (syntax->keyword == DAGMAN_SKIPPED)
            continue;
        DagmanCommand command = {.keyword = syntax->keyword, .line = error->line};
        if (!read_arguments(&splitter, syntax, line, &command))
            return false;
        NG_PUSH(commands->items, commands->count, commands->capacity, command);
    }
    error->line = 0;
    return true;
}
