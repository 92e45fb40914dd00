/* What the readers of job descriptions need from the server, and what becomes of their results. */
#ifndef NODEGROUP_TRANSLATION_H
#define NODEGROUP_TRANSLATION_H

#include "pg/host.h"

#include "utils/jsonb.h"

#include "core/formats/jobs/job.h"

/* The vocabulary, the clock, and the nodes that the current role may see. */
JobSite translation_site(void);

/* A user's text in the form that the readers take. Raises if it is too long. */
const char *translation_text(JobReader *reader, const char *text, size_t length);

/* Raises the reader's error if it has one, or any that the request has whatever the fleet. */
Jsonb *translation_result(const JobReader *reader, const char *json);

#endif
