#include "core/formats/jobs/job_text.h"

#include "core/base/chars.h"
#include "core/base/text_scan.h"

bool job_fail(JobReader *reader, NgErrorCode code, const char *format, ...) {
    NgText message = {0};
    va_list arguments;

    if (!job_ok(reader))
        return false;
    va_start(arguments, format);
    ng_text_vprintf(&message, format, arguments);
    va_end(arguments);
    reader->error = (NgError){.code = code, .message = message.data, .line = reader->line};
    return true;
}

void job_refuse(JobReader *reader, const char *why, const char *advice) {
    if (job_fail(reader, NG_UNSUPPORTED, "cannot express \"%s\" in a request",
                 job_excerpt(reader->rule))) {
        reader->error.detail = why;
        reader->error.hint = advice;
    }
}

void job_bad_value(JobReader *reader, const char *value, const char *expected) {
    if (job_fail(reader, NG_INVALID, "invalid value \"%s\" for %s", job_excerpt(value),
                 job_excerpt(reader->rule)))
        ng_hint(&reader->error, "Write %s.", expected);
}

void job_warn_ignored(JobReader *reader, const char *why) {
    if (job_ok(reader))
        reader->site->warn(reader->line,
                           ng_format("\"%s\" is passed over: %s", job_excerpt(reader->rule), why));
}

void job_too_many(JobReader *reader, const char *things, int limit) {
    job_fail(reader, NG_LIMIT, "a job cannot have more than %d %s", limit, things);
}

void job_push(JobList *list, const char *item) {
    NG_PUSH(list->items, list->count, list->capacity, item);
}

JobList job_list_of(const char *item) {
    JobList list = {0};
    job_push(&list, item);
    return list;
}

const char *job_join(JobList list, const char *separator) {
    NgText out = {0};
    for (int i = 0; i < list.count; i++)
        ng_text_printf(&out, "%s%s", i ? separator : "", list.items[i]);
    return out.data ? out.data : "";
}

static JobList split(JobReader *reader, const char *text, const char *separators,
                     bool drops_empty) {
    JobList list = {0};

    for (const char *at = text; job_ok(reader); at++) {
        size_t length = strcspn(at, separators);
        const char *item = job_trim(at, length);
        ng_check_interrupts();
        if (!*item && !drops_empty)
            job_bad_value(reader, text, "a value, or a list with no empty entry");
        else if (list.count == JOB_MAX_ITEMS)
            job_too_many(reader, "entries in a list", JOB_MAX_ITEMS);
        else if (*item)
            job_push(&list, item);
        at += length;
        if (!*at)
            break;
    }
    return list;
}

JobList job_split(JobReader *reader, const char *text, const char *separators) {
    return split(reader, text, separators, false);
}

JobList job_words(JobReader *reader, const char *text, const char *separators) {
    JobList words = split(reader, text, separators, true);
    if (words.count == 0)
        job_bad_value(reader, text, "a value");
    return words;
}

const char *job_cut(const char *text, char separator, const char **rest) {
    const char *at = strchr(text, separator);
    *rest = at ? job_trim(at + 1, strlen(at + 1)) : NULL;
    return job_trim(text, at ? (size_t)(at - text) : strlen(text));
}

static bool same_letters(const char *a, const char *b, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (ng_lower(a[i]) != ng_lower(b[i]))
            return false;
    return true;
}

bool job_is(const char *text, const char *word) {
    return same_letters(text, word, strlen(word) + 1);
}

bool job_starts(const char *text, const char *prefix) {
    return same_letters(text, prefix, strlen(prefix));
}

bool job_among(const char *text, const char *words) {
    while (*words) {
        size_t length = strcspn(words, " ");
        if (same_letters(text, words, length) && !text[length])
            return true;
        words += length + (words[length] == ' ');
    }
    return false;
}

bool job_all_of(const char *text, const char *bytes) {
    return *text && !text[strspn(text, bytes)];
}

const char *job_lower(const char *text) {
    return ng_copy_lower(text, strlen(text));
}

const char *job_trim(const char *text, size_t length) {
    Chars trimmed = chars_trim((Chars){text, length});
    return trimmed.length ? ng_copy_text(trimmed.text, trimmed.length) : "";
}

const char *job_excerpt(const char *text) {
    return text ? ng_excerpt(text, strlen(text)) : "";
}

const char *job_next_line(JobReader *reader, const char **text) {
    const char *start = *text;
    size_t length = strcspn(start, "\r\n");

    ng_check_interrupts();
    if (!*start || !job_ok(reader))
        return NULL;
    *text += length;
    *text += **text == '\r';
    *text += **text == '\n';
    reader->line++;
    return job_trim(start, length);
}

void job_drop_line(const char *line) {
    if (*line)
        ng_free((void *)line);
}

static const char *enclose(const char *text, char quote) {
    NgText out = {0};
    text_print_quoted(&out, text, quote);
    return out.data;
}

const char *job_quote(const char *text) {
    return enclose(text, '\'');
}

const char *job_quote_term(const char *term) {
    bool plain = job_all_of(term, JOB_NAME_BYTES) && !text_is_digit(*term) &&
                 !job_among(term, "and or not in like is null true false if");
    return plain ? term : enclose(term, '"');
}
