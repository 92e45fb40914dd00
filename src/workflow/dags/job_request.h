/* What the column jobs.request means to the cycle. */
#ifndef NODEGROUP_JOB_REQUEST_H
#define NODEGROUP_JOB_REQUEST_H

#include "pg/host.h"

#include "utils/jsonb.h"

#include "core/model/request_rules.h"

/*
 * The request that is placed, or NULL if the job needs no nodes. A job starts as soon as
 * it can and has no end unless it says otherwise, also under a patch that takes those keys back.
 */
Jsonb *job_request_to_book(Jsonb *stored);

/* The same for a request that parses, with the labels `dag` and `job` beside its own. */
Jsonb *job_request_with_labels(Jsonb *stored, const char *dag, const char *job);

/*
 * Raises if the request's only fault is a small size with no unit. The cycle reports any other
 * fault, but takes such a size for bytes, because jobs that 0.1.0 stored must still run.
 */
void job_request_check_units(Jsonb *stored);

/* Whether the request or one of its patches gives the key, other than as false. It never raises. */
bool job_request_has(Jsonb *stored, RequestKey key);

/* A job whose submit file was not given has the file's path under this key, for a request. */
#define JOB_MISSING_FILE_KEY "missing_submit_file"

Jsonb *job_request_for_missing_file(const char *path);

/* Why such a job is impossible, or NULL for any other request. */
const char *job_request_missing_file(Jsonb *stored);

#endif
