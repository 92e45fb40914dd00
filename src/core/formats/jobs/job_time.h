/* Durations and points in time, as the batch systems write them. */
#ifndef NODEGROUP_JOB_TIME_H
#define NODEGROUP_JOB_TIME_H

#include "core/formats/jobs/job_text.h"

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

#endif
