#include "core/formats/jobs/job_script.h"

#include "core/base/text_scan.h"

const char *job_directive(const char *line, const char *prefix) {
    size_t length = strlen(prefix);
    if (strncmp(line, prefix, length) != 0)
        return NULL;
    line += length;

    /* "#$ " also begins comments about shell variables and prompts. */
    if (job_is(prefix, "#$") && line[strspn(line, JOB_SPACE)] != '-' &&
        (unsigned char)line[strspn(line, JOB_SPACE)] < 128)
        return NULL;
    return text_is_space(*line) || *line == '-' ? line : NULL;
}

static const char *read_word(JobReader *reader, const char **text, JobSyntax syntax) {
    NgText word = {0};
    const char *at = *text;
    char quote = 0;

    for (; *at && (quote || !text_is_space(*at)); at++) {
        if (*at == '#' && !quote && !syntax.hash_in_words)
            break;
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        at += *at == '\\' && at[1] && !quote;
        ng_text_append(&word, at, 1);
    }
    if (quote)
        job_fail(reader, NG_INVALID, "the quote in %s is not closed", job_excerpt(*text));
    *text = at;
    return word.data ? word.data : "";
}

static void add_words(JobReader *reader, JobWords *words, const char *text, JobSyntax syntax) {
    while (*(text += strspn(text, JOB_SPACE)) && *text != '#' && job_ok(reader)) {
        JobWord word = {read_word(reader, &text, syntax), reader->line};
        if (words->count == JOB_MAX_ITEMS)
            job_too_many(reader, "words in its directives", JOB_MAX_ITEMS);
        NG_PUSH(words->items, words->count, words->capacity, word);
    }
}

/* A directive with the lines that continue it. Before a comment, a backslash does nothing. */
static const char *join_lines(JobReader *reader, const char *line, const char **text,
                              JobSyntax syntax) {
    NgText whole = {0};

    for (;;) {
        size_t length = strlen(line);
        bool continued = line[length - 1] == '\\';
        char next = (*text)[strspn(*text, " \t")];

        ng_text_append(&whole, line, length - continued);
        if (!continued || strchr("#\r\n", next))
            break;
        if (!syntax.continues)
            job_fail(reader, NG_INVALID, "a %s directive cannot continue on the next line",
                     syntax.prefix);
        if (next == '-' && **text != '-')
            ng_text_append(&whole, " ", 1);
        line = job_next_line(reader, text);
        if (!line || !*line)
            break;
    }
    return whole.data;
}

/*
 * A script within an SQL string is often indented as a whole, from its second line on. It is not,
 * if a directive stands at the margin there.
 */
static bool has_directive_at_margin(const char *text, const char *prefix) {
    for (const char *at = text; (at = strstr(at, prefix)); at++)
        if (at > text && strchr("\r\n", at[-1]) && job_directive(at, prefix))
            return true;
    return false;
}

JobWords job_directive_words(JobReader *reader, const char *text, JobSyntax syntax) {
    JobWords words = {0};
    bool after_command = false;
    bool heeds_margin = !syntax.may_indent && has_directive_at_margin(text, syntax.prefix);
    size_t bytes = 0;

    for (const char *line, *start = text; (line = job_next_line(reader, &text)); start = text) {
        after_command |= *line && *line != '#' && *line != ':' && !syntax.anywhere;
        if (!job_directive(line, syntax.prefix)) {
            job_drop_line(line);
            continue;
        }
        if (after_command) {
            reader->rule = line;
            job_warn_ignored(reader, "directives count only before the first command");
            break;
        }
        if (heeds_margin && *start != '#') {
            reader->rule = line;
            job_warn_ignored(reader, "its scheduler takes an indented directive for a comment");
            continue;
        }
        int first_line = reader->line;
        const char *directive = join_lines(reader, line, &text, syntax) + strlen(syntax.prefix);
        int last_line = reader->line;

        reader->line = first_line;
        bytes += strlen(directive);
        if (bytes > JOB_MAX_RULE_BYTES)
            job_too_many(reader, "bytes of directives", JOB_MAX_RULE_BYTES);
        add_words(reader, &words, directive, syntax);
        reader->line = last_line;
    }
    return words;
}

const char *job_next_option(JobReader *reader, JobWords *words) {
    if (words->next == words->count || !job_ok(reader))
        return NULL;
    JobWord word = words->items[words->next++];
    reader->line = word.line;
    reader->rule = word.text;
    return word.text;
}

bool job_has_argument(const JobReader *reader, const JobWords *words) {
    return words->next < words->count && words->items[words->next].line == reader->line;
}

const char *job_argument(JobReader *reader, JobWords *words) {
    if (job_has_argument(reader, words))
        return words->items[words->next++].text;
    job_fail(reader, NG_INVALID, "%s needs a value", job_excerpt(reader->rule));
    return "";
}

void job_unknown_option(JobReader *reader) {
    if (!job_fail(reader, NG_INVALID, "unknown option \"%s\"", job_excerpt(reader->rule)))
        return;
    if ((unsigned char)*reader->rule > 127)
        ng_hint(&reader->error, "Begin options with a plain hyphen, not a dash.");
    else if (*reader->rule != '-')
        ng_hint(&reader->error, "Quote a value that holds spaces, and begin a comment with #.");
}

void job_read_option(JobReader *reader, JobWords *words, const JobOption *option,
                     const char *attached, JobOptionHandler honour, void *job) {
    if (!option) {
        job_unknown_option(reader);
        return;
    }

    int meaning = job_accept_option(reader, option);
    const char *value = attached              ? attached
                        : option->takes_value ? job_argument(reader, words)
                                              : "";
    if (meaning >= 0)
        honour(job, option, value);
}

void job_read_letters(JobReader *reader, JobWords *words, const JobOption *table, const char *word,
                      JobOptionHandler honour, void *job) {
    if (word[0] != '-' || !word[1])
        job_unknown_option(reader);
    for (bool has_value = false; !has_value && job_ok(reader) && *++word;) {
        const JobOption *option = job_find_option(table, (char[]){'-', *word, '\0'});

        has_value = option && option->takes_value;
        job_read_option(reader, words, option, has_value && word[1] ? word + 1 : NULL, honour, job);
    }
}
