/* The failures, words and lists that all job dialects share. */
#ifndef NODEGROUP_JOB_TEXT_H
#define NODEGROUP_JOB_TEXT_H

#include "core/formats/jobs/job.h"

#define JOB_DIGITS "0123456789"
#define JOB_NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" JOB_DIGITS
#define JOB_SPACE " \t\r\n\f\v"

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

/* These write a string and the name of a term as a formula takes them. */
const char *job_quote(const char *text);
const char *job_quote_term(const char *term);

#endif
