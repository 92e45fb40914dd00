#include "core/formats/jobs/job_text.h"

#include <stdlib.h>

#include "core/base/chars.h"
#include "core/base/text_scan.h"

#define MAX_SETTINGS 1000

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

JobSetting *job_find_setting(const JobSettings *settings, const char *name) {
    NG_FOREACH (setting, settings->items, settings->count)
        if (job_is(setting->name, name))
            return setting;
    return NULL;
}

void job_put_setting(JobReader *reader, JobSettings *settings, const char *name,
                     const char *value) {
    JobSetting setting = {name, value, reader->line}, *before = job_find_setting(settings, name);

    if (before)
        *before = setting;
    else if (settings->count == MAX_SETTINGS)
        job_too_many(reader, "resources", MAX_SETTINGS);
    else
        NG_PUSH(settings->items, settings->count, settings->capacity, setting);
}

const char *job_use(JobReader *reader, const JobSetting *setting) {
    if (setting->value) {
        reader->line = setting->line;
        reader->rule = setting->name;
    }
    return setting->value;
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

const char *job_number(Quantity quantity) {
    NgText out = {0};
    quantity_print_plain(&out, quantity);
    return out.data;
}

const char *job_amount_text(TermMeaning term, Quantity amount) {
    return ng_format("%s%s", job_number(amount),
                     term.is_size && quantity_is_small_size(amount) ? "B" : "");
}

int64_t job_count(JobReader *reader, const char *text, int least) {
    int64_t count = job_all_of(text, JOB_DIGITS) ? strtoll(text, NULL, 10) : -1;
    if (count >= least && count <= JOB_MAX_COUNT)
        return count;
    job_bad_value(reader, text, ng_format("a whole number from %d to %d", least, JOB_MAX_COUNT));
    return 1;
}

bool job_boolean(JobReader *reader, const char *text) {
    if (job_among(text, "true t yes y 1"))
        return true;
    if (!job_among(text, "false f no n 0"))
        job_bad_value(reader, text, "true or false");
    return false;
}

/* Zero if the dialect has no such unit. */
static int64_t unit_size(const char *unit, JobUnits units) {
    static const char letters[] = "kmgtp";
    const char *letter = strchr(letters, ng_lower(*unit));
    int64_t base = units == JOB_GRIDENGINE_UNITS && *unit == ng_lower(*unit) ? 1000 : 1024;
    int64_t size = 1;

    for (const char *at = letters; letter && at <= letter; at++)
        size *= base;
    unit += letter != NULL;
    if (!*unit)
        return size;
    if (units == JOB_GRIDENGINE_UNITS)
        return 0;
    if (job_is(unit, "b") || (letter && job_is(unit, "ib")))
        return size;
    return units == JOB_PBS_UNITS && job_is(unit, "w") ? size * 8 : 0;
}

bool job_try_size(const char *text, JobUnits units, Quantity bare_unit, Quantity *size) {
    size_t digits = strspn(text, JOB_DIGITS ".");
    const char *unit = text + digits + strspn(text + digits, " \t");
    Quantity scale = *unit ? unit_size(unit, units) * QUANTITY_ONE : bare_unit;
    NgError error = {0};
    Quantity number;

    if (scale == 0 || !quantity_parse(text, digits, &number, &error) ||
        !quantity_multiply(number, scale, size, &error))
        return false;
    if (scale > QUANTITY_ONE) /* 0.1G is no whole number of bytes */
        *size = (*size + QUANTITY_ONE - 1) / QUANTITY_ONE * QUANTITY_ONE;
    return true;
}

Quantity job_size(JobReader *reader, const char *text, JobUnits units, Quantity bare_unit) {
    Quantity size;
    if (job_try_size(text, units, bare_unit, &size))
        return size;
    job_bad_value(
        reader, text,
        units == JOB_GRIDENGINE_UNITS
            ? "a number, alone or followed by one of the letters k, K, m, M, g, G, t and T"
            : "a number, alone or followed by a unit such as MB or GB");
    return 0;
}

void job_check_unit(JobReader *reader, TermMeaning term, const char *text, Quantity size) {
    if (term.is_size && quantity_is_small_size(size) && term.unit == QUANTITY_ONE &&
        job_all_of(text, JOB_DIGITS ".") &&
        job_fail(reader, NG_INVALID, "%s for %s has no unit, and would be bytes", job_excerpt(text),
                 job_excerpt(reader->rule)))
        ng_hint(&reader->error, "Write the unit, as in %sM or %sG.", job_excerpt(text),
                job_excerpt(text));
}

Quantity job_term_size(JobReader *reader, TermMeaning term, const char *text, JobUnits units) {
    Quantity size = job_size(reader, text, units, term.unit);
    job_check_unit(reader, term, text, size);
    return size;
}

TermMeaning job_term(JobReader *reader, const char *name) {
    if (!*name)
        job_bad_value(reader, name, "the name of a resource");
    return reader->site->term(job_lower(name));
}

TermMeaning job_fleet_term(JobReader *reader, const char *name) {
    TermMeaning term = job_term(reader, name);
    if (term.kind == TERM_UNDECLARED)
        term.kind = job_survey(reader, term.name).kind;
    return term;
}

static JobSurvey *kept_survey(JobReader *reader, const char *term) {
    int number = name_table_intern(&reader->surveyed, term, strlen(term));
    if (number == reader->survey_count)
        NG_PUSH(reader->surveys, reader->survey_count, reader->survey_capacity,
                reader->site->survey(term));
    return &reader->surveys[number];
}

JobSurvey job_survey(JobReader *reader, const char *term) {
    return *kept_survey(reader, term);
}

JobList job_spellings(JobReader *reader, const char *property, const char *value) {
    JobSurvey *survey = kept_survey(reader, property);

    if (!survey->spellings) {
        survey->spellings = NG_NEW(JobList, survey->values.count + 1);
        NG_FOREACH (item, survey->values.items, survey->values.count) {
            ng_check_interrupts();
            int number = name_table_intern(&survey->folded, job_lower(*item), strlen(*item));
            job_push(&survey->spellings[number], *item);
        }
    }
    int number = name_table_find(&survey->folded, job_lower(value), strlen(value));
    return number < 0 ? (JobList){0} : survey->spellings[number];
}

bool job_fleet_has(JobReader *reader, const char *property, const char *value) {
    JobList values = job_survey(reader, property).values;
    NG_FOREACH (item, values.items, values.count)
        if (!value || strcmp(*item, value) == 0)
            return true;
    return false;
}
