/* What the shell-script dialects share: directives, times, and rules about a node's terms. */
#ifndef NODEGROUP_JOB_SCRIPT_H
#define NODEGROUP_JOB_SCRIPT_H

#include "core/formats/jobs/job_options.h"
#include "core/formats/jobs/job_request.h"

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
    bool anywhere;      /* else directives end at the first command */
    bool continues;     /* a final backslash joins the next line */
    bool may_indent;    /* else the scheduler takes an indented directive for a comment */
    bool hash_in_words; /* else a # begins a comment even there */
} JobSyntax;

/* The words of the directives, unquoted. */
JobWords job_directive_words(JobReader *reader, const char *text, JobSyntax syntax);

/* NULL at the end or after a failure. Sets the reader's line and rule. */
const char *job_next_option(JobReader *reader, JobWords *words);

/* Whether another word is on the option's line, and that word, which must be there. */
bool job_has_argument(const JobReader *reader, const JobWords *words);
const char *job_argument(JobReader *reader, JobWords *words);
void job_unknown_option(JobReader *reader);

/* Each dialect's durations, in seconds. Negative means no limit. */
int64_t job_slurm_duration(JobReader *reader, const char *text);
int64_t job_pbs_duration(JobReader *reader, const char *text);
int64_t job_gridengine_duration(JobReader *reader, const char *text);

/* Each dialect's points in time, as timestamps. */
const char *job_slurm_time(JobReader *reader, const char *text);
const char *job_pbs_time(JobReader *reader, const char *text);
const char *job_gridengine_time(JobReader *reader, const char *text);

/* The seconds from now until such a time, or 0 if it is past. */
int64_t job_slurm_delay(JobReader *reader, const char *text);

/* The formula for Slurm's a&(b|c), or for Grid Engine's patterns, which also have ! and *. */
const char *job_features_formula(JobReader *reader, const char *text);
const char *job_pattern_formula(JobReader *reader, const char *property, const char *text);

/* For a pattern whose only operators are * and ?. */
const char *job_wildcard_formula(JobReader *reader, const char *property, const char *pattern);

/*
 * A formula for name=value about a property or a metric. NULL if it is an amount to take instead,
 * which is so for resources, and for undeclared terms whose value is a number.
 */
const char *job_condition(JobReader *reader, TermMeaning term, const char *value, JobUnits units);

#endif
