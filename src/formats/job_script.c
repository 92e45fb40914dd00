#include "formats/job_script.h"

#include "core/text_scan.h"

#define NO_BREAK_SPACE "\xC2\xA0"

const char *job_directive(const char *line, const char *prefix) {
    size_t length = strlen(prefix);
    if (strncmp(line, prefix, length) != 0)
        return NULL;
    line += length;

    /* "#$ " also begins comments about shell variables and prompts. */
    if (job_is(prefix, "#$") && line[strspn(line, JOB_SPACE)] != '-' &&
        (unsigned char)line[strspn(line, JOB_SPACE)] < 128)
        return NULL;
    return text_is_space(*line) || *line == '-' || job_starts(line, NO_BREAK_SPACE) ? line : NULL;
}

static const char *read_word(JobReader *reader, const char **text) {
    NgText word = {0};
    const char *at = *text;
    char quote = 0;

    for (; *at && (quote || !text_is_space(*at)); at++) {
        if (quote ? *at == quote : *at == '"' || *at == '\'') {
            quote = (char)(quote ? 0 : *at);
            continue;
        }
        at += *at == '\\' && at[1] && !quote;
        ng_text_append(&word, at, 1);
    }
    if (quote)
        job_fail(reader, NG_INVALID,
                 ng_format("the quote in %s is not closed", job_excerpt(*text)));
    *text = at;
    return word.data ? word.data : "";
}

static void add_words(JobReader *reader, JobWords *words, const char *text) {
    while (*(text += strspn(text, JOB_SPACE)) && *text != '#' && job_ok(reader)) {
        JobWord word = {read_word(reader, &text), reader->line};
        if (strstr(word.text, NO_BREAK_SPACE))
            job_fail(reader, NG_INVALID, "the directive holds a no-break space (U+00A0)");
        if (words->count == JOB_MAX_ITEMS)
            job_too_many(reader, "words in its directives", JOB_MAX_ITEMS);
        NG_PUSH(words->items, words->count, words->capacity, word);
    }
}

JobWords job_directive_words(JobReader *reader, const char *text, const char *prefix,
                             bool anywhere) {
    JobWords words = {0};
    bool after_command = false;
    size_t bytes = 0;

    for (const char *line; (line = job_next_line(reader, &text));) {
        const char *directive = job_directive(line, prefix);
        after_command |= *line && *line != '#' && *line != ':' && !anywhere;
        if (!directive)
            continue;
        if (after_command) {
            reader->rule = line;
            job_pass_over(reader, "directives count only before the first command");
            break;
        }
        bytes += strlen(directive);
        if (bytes > JOB_MAX_RULE_BYTES)
            job_too_many(reader, "bytes of directives", JOB_MAX_RULE_BYTES);
        add_words(reader, &words, directive);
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
    job_fail(reader, NG_INVALID, ng_format("%s needs a value", job_excerpt(reader->rule)));
    return "";
}

void job_unknown_option(JobReader *reader) {
    if (!job_ok(reader))
        return;
    job_fail(reader, NG_INVALID, ng_format("unknown option \"%s\"", job_excerpt(reader->rule)));
    if ((unsigned char)*reader->rule > 127)
        ng_hint(&reader->error, "Begin options with a plain hyphen, not a dash.");
    else if (*reader->rule != '-')
        ng_hint(&reader->error, "Quote a value that holds spaces, and begin a comment with #.");
}
