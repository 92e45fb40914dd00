/* Conditions on a node's terms: feature expressions, patterns and name=value rules. */
#ifndef NODEGROUP_JOB_PATTERN_H
#define NODEGROUP_JOB_PATTERN_H

#include "core/formats/jobs/job_request.h"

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
