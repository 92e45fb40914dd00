/* Builds the JSON of a request, for every dialect. */
#ifndef NODEGROUP_JOB_REQUEST_H
#define NODEGROUP_JOB_REQUEST_H

#include "core/formats/jobs/job_numbers.h"
#include "core/formats/jobs/job_terms.h"

typedef struct JobAmount {
    TermMeaning term;
    Quantity amount;
} JobAmount;

/* Starts zeroed. */
typedef struct JobAmounts {
    int count, capacity;
    JobAmount *items;
} JobAmounts;

/* The amount of a term, which starts at zero. */
Quantity *job_amount(JobReader *reader, JobAmounts *amounts, const char *term);
void job_add_amounts(JobReader *reader, JobAmounts *to, const JobAmounts *from, int64_t times);
Quantity job_times(JobReader *reader, Quantity amount, int64_t times);

/* Adds a list such as "ansys:2,matlab". One of `marks` stands before a count, which is else 1. */
void job_add_licences(JobReader *reader, JobAmounts *pooled, const char *list, const char *marks);

JobRequest *job_request(void);
JobRequest *job_copy(const JobRequest *request);
bool job_has(const JobRequest *request, const char *key);
const char *job_print(const JobRequest *request);

/* The object under a key, made if need be. */
JobRequest *job_object(JobRequest *request, const char *key);

/* These replace what the key held. */
void job_set_json(JobRequest *request, const char *key, const char *json);
void job_set_text(JobRequest *request, const char *key, const char *text);
void job_set_count(JobRequest *request, const char *key, int64_t count);
void job_set_amount(JobRequest *request, JobAmount item);
void job_set_amounts(JobRequest *request, const char *key, const JobAmounts *amounts);

/* Asks for so many tasks, or so many nodes, of which each takes the share. */
void job_set_shares(JobRequest *request, bool as_tasks, int64_t count, const JobAmounts *share);

/* This leaves the key `pooled` out if there are none. */
void job_set_pooled(JobRequest *request, const JobAmounts *pooled);

/* Negative seconds mean no limit. */
void job_set_interval(JobRequest *request, const char *key, int64_t seconds);
void job_set_duration(JobRequest *request, int64_t seconds);
void job_set_not_before(JobRequest *request, const char *timestamp);

/* These append to the array under a key. */
void job_add_text(JobRequest *request, const char *key, const char *text);
void job_add_filters(JobRequest *request, JobList filters);
void job_add_part(JobRequest *request, JobRequest *part);

/* The nodes must have one of the values of a property, or one of the names. */
void job_match(JobReader *reader, JobRequest *request, const char *property, JobList values);
void job_limit_hosts(JobRequest *request, JobList names);

/* A formula for the same. The property may be `name`. */
const char *job_one_of(JobReader *reader, const char *property, JobList values);

/* One request whose parts these are. Their time keys move to it, and must agree. */
JobRequest *job_of_parts(JobReader *reader, JobRequest **parts, int count);

/* Makes `fallback` what to try next when `first` does not fit. A NULL `first` becomes it. */
JobRequest *job_or_else(JobReader *reader, JobRequest *first, JobRequest *fallback);

#endif
