/* What the site's vocabulary and its nodes say about the names in a job. */
#ifndef NODEGROUP_JOB_TERMS_H
#define NODEGROUP_JOB_TERMS_H

#include "core/formats/jobs/job_text.h"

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
