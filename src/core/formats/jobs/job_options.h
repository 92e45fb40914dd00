/*
 * Each format has a table of its options. An option is honoured, or is inert because it cannot
 * change what is booked or where, or is refused. No reader passes over any other.
 */
#ifndef NODEGROUP_JOB_OPTIONS_H
#define NODEGROUP_JOB_OPTIONS_H

#include "core/formats/jobs/job_text.h"

#define JOB_INERT (-1)
#define JOB_REFUSED (-2)

/* A table ends with a row that has no names. */
typedef struct JobOption {
    const char *names; /* Single spaces separate them. */
    int meaning;       /* JOB_INERT, JOB_REFUSED or, from 0, one that the format defines. */
    bool takes_value;
    const char *why, *advice; /* These are for a refusal, as in job_refuse. */
} JobOption;

/* NULL if no row has the name. Letter case counts only in names of one letter, such as -V. */
const JobOption *job_find_option(const JobOption *table, const char *name);

/* The same, but as in getopt a long name may be cut short while it stays unique. */
const JobOption *job_find_abbreviated(const JobOption *table, const char *name);

/* Returns the option's meaning. If that is JOB_REFUSED, it has refused reader->rule. */
int job_accept_option(JobReader *reader, const JobOption *option);

/* An option, a resource or a command, kept until the whole job has been read. */
typedef struct JobSetting {
    const char *name;
    const char *value; /* This is NULL if it was not given. */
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

#endif
