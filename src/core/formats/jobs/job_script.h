/* The directives of a shell script, as words and as options. */
#ifndef NODEGROUP_JOB_SCRIPT_H
#define NODEGROUP_JOB_SCRIPT_H

#include "core/formats/jobs/job_options.h"

typedef struct JobWord {
    const char *text;
    int line;
} JobWord;

typedef struct JobWords {
    int count, capacity;
    JobWord *items;
    int next;
} JobWords;

/* What follows `prefix` on a line, or NULL if the line is no such directive. */
const char *job_directive(const char *line, const char *prefix);

typedef struct JobSyntax {
    const char *prefix;
    bool anywhere;      /* Directives count after the first command too. */
    bool continues;     /* A final backslash joins the next line. */
    bool may_indent;    /* An indented directive is not taken for a comment. */
    bool hash_in_words; /* A # within a word does not begin a comment. */
} JobSyntax;

/* The words of the directives, unquoted. */
JobWords job_directive_words(JobReader *reader, const char *text, JobSyntax syntax);

/* NULL at the end or after a failure. Sets the reader's line and rule. */
const char *job_next_option(JobReader *reader, JobWords *words);

/* Whether another word is on the option's line, and that word, which must be there. */
bool job_has_argument(const JobReader *reader, const JobWords *words);
const char *job_argument(JobReader *reader, JobWords *words);
void job_unknown_option(JobReader *reader);

/* Carries out an option that is honoured. One that takes no value has an empty one. */
typedef void (*JobOptionHandler)(void *job, const JobOption *option, const char *value);

/*
 * Accepts an option that has been looked up, or fails if it is NULL. Unless a value is `attached`
 * to it, one that needs a value takes the next word.
 */
void job_read_option(JobReader *reader, JobWords *words, const JobOption *option,
                     const char *attached, JobOptionHandler honour, void *job);

/* The same for each option in a word such as -Vq or -qshort, as getopt would read it. */
void job_read_letters(JobReader *reader, JobWords *words, const JobOption *table, const char *word,
                      JobOptionHandler honour, void *job);

#endif
