/* The failures, words, lists and numbers that all job dialects share. */
#ifndef NODEGROUP_JOB_TEXT_H
#define NODEGROUP_JOB_TEXT_H

#include "core/formats/jobs/job.h"

#define JOB_DIGITS "0123456789"
#define JOB_NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" JOB_DIGITS
#define JOB_SPACE " \t\r\n\f\v"
#define JOB_KIB ((int64_t)1 << 10)
#define JOB_MIB ((int64_t)1 << 20)
#define JOB_MAX_COUNT 1000000000

/* Divides and rounds up. The divisor is positive. */
static inline int64_t job_divide_up(int64_t count, int64_t divisor) {
    return count / divisor + (count % divisor > 0);
}

static inline bool job_ok(const JobReader *reader) {
    return reader->error.code == NG_OK;
}

/* Records a failure at the reader's line, unless there has been one. Returns whether it did. */
bool job_fail(JobReader *reader, NgErrorCode code, const char *format, ...) NG_PRINTF(3, 4);

/* These name reader->rule. `why` may be NULL, and `expected` completes "Write ...". */
void job_refuse(JobReader *reader, const char *why, const char *advice);
void job_bad_value(JobReader *reader, const char *value, const char *expected);
void job_too_many(JobReader *reader, const char *things, int limit);

/* Warns of something that the job's own scheduler ignores too, though it looks like a rule. */
void job_warn_ignored(JobReader *reader, const char *why);

/* An option, a resource or a command, kept until the whole job has been read. */
typedef struct JobSetting {
    const char *name;
    const char *value; /* NULL if not given */
    int line;
} JobSetting;

/* Starts zeroed. It keeps the last setting of each name, in whatever letter case. */
typedef struct JobSettings {
    int count, capacity;
    JobSetting *items;
} JobSettings;

/* NULL if there is none. */
JobSetting *job_find_setting(const JobSettings *settings, const char *name);
void job_put_setting(JobReader *reader, JobSettings *settings, const char *name, const char *value);

/* Its value. If it has one, later failures name the setting and its line. */
const char *job_use(JobReader *reader, const JobSetting *setting);

void job_push(JobList *list, const char *item);
JobList job_list_of(const char *item);
const char *job_join(JobList list, const char *separator);

/* At any of the separators. Items are trimmed, and an empty one is an error. */
JobList job_split(JobReader *reader, const char *text, const char *separators);

/* The same, but empty items are dropped. There must be one that is not. */
JobList job_words(JobReader *reader, const char *text, const char *separators);

/* What comes before the first separator; `rest` is what follows it, or NULL. Both are trimmed. */
const char *job_cut(const char *text, char separator, const char **rest);

/* These ignore letter case. `words` are separated by single spaces. */
bool job_is(const char *text, const char *word);
bool job_starts(const char *text, const char *prefix);
bool job_among(const char *text, const char *words);

bool job_all_of(const char *text, const char *bytes);
const char *job_lower(const char *text);
const char *job_trim(const char *text, size_t length);
const char *job_excerpt(const char *text);

/* The next line, trimmed, or NULL at the end or after a failure. Counts in reader->line. */
const char *job_next_line(JobReader *reader, const char **text);

/* Frees such a line, so that a long script takes no more memory than its directives. */
void job_drop_line(const char *line);

/* Pieces of formulas. */
const char *job_quote(const char *text);
const char *job_quote_term(const char *term);
const char *job_number(Quantity quantity);

/* An amount of a term. A size under 1 MiB gets a "B", since a request refuses it without a unit. */
const char *job_amount_text(TermMeaning term, Quantity amount);

/* A whole number from `least` to JOB_MAX_COUNT. */
int64_t job_count(JobReader *reader, const char *text, int least);
bool job_boolean(JobReader *reader, const char *text);

typedef enum JobUnits {
    JOB_BINARY_UNITS,    /* any case, with or without b */
    JOB_PBS_UNITS,       /* the same, and words of 8 bytes */
    JOB_GRIDENGINE_UNITS /* one letter: decimal in lower case, binary in upper */
} JobUnits;

/* Not negative. A number without a unit is in `bare_unit`s. False if the text is no size. */
bool job_try_size(const char *text, JobUnits units, Quantity bare_unit, Quantity *size);
Quantity job_size(JobReader *reader, const char *text, JobUnits units, Quantity bare_unit);

/* Fails if `size`, which was read from `text`, is a few bytes only because a unit was forgotten. */
void job_check_unit(JobReader *reader, TermMeaning term, const char *text, Quantity size);

/* Reads an amount of a term, and checks it so. */
Quantity job_term_size(JobReader *reader, TermMeaning term, const char *text, JobUnits units);

TermMeaning job_term(JobReader *reader, const char *name);

/* The same, but a term that is not declared gets the kind that it has on the site's nodes. */
TermMeaning job_fleet_term(JobReader *reader, const char *name);

/* Asks the site only once for each term, which is given in lower case. */
JobSurvey job_survey(JobReader *reader, const char *term);

/* Whether some node has this value of the property or, if `value` is NULL, any. */
bool job_fleet_has(JobReader *reader, const char *property, const char *value);

/* The values of a property on the site's nodes that are this one but for letter case. */
JobList job_spellings(JobReader *reader, const char *property, const char *value);

#endif
