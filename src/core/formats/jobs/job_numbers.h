/* Counts, booleans and sizes, as the job dialects write them. */
#ifndef NODEGROUP_JOB_NUMBERS_H
#define NODEGROUP_JOB_NUMBERS_H

#include "core/formats/jobs/job_text.h"

#define JOB_KIB ((int64_t)1 << 10)
#define JOB_MIB ((int64_t)1 << 20)
#define JOB_MAX_COUNT 1000000000

/* Divides and rounds up. The divisor is positive. */
static inline int64_t job_divide_up(int64_t count, int64_t divisor) {
    return count / divisor + (count % divisor > 0);
}

const char *job_number(Quantity quantity);

/* An amount of a term. A size under 1 MiB gets a "B", since a request refuses it without a unit. */
const char *job_amount_text(TermMeaning term, Quantity amount);

/* A whole number from `least` to JOB_MAX_COUNT. */
int64_t job_count(JobReader *reader, const char *text, int least);
bool job_boolean(JobReader *reader, const char *text);

typedef enum JobUnits {
    JOB_BINARY_UNITS,    /* any case, with or without b */
    JOB_PBS_UNITS,       /* the same, and words of 8 bytes */
    JOB_GRIDENGINE_UNITS /* one letter: decimal in lower case, binary in upper */
} JobUnits;

/* Not negative. A number without a unit is in `bare_unit`s. False if the text is no size. */
bool job_try_size(const char *text, JobUnits units, Quantity bare_unit, Quantity *size);
Quantity job_size(JobReader *reader, const char *text, JobUnits units, Quantity bare_unit);

/* Fails if `size`, which was read from `text`, is a few bytes only because a unit was forgotten. */
void job_check_unit(JobReader *reader, TermMeaning term, const char *text, Quantity size);

/* Reads an amount of a term, and checks it so. */
Quantity job_term_size(JobReader *reader, TermMeaning term, const char *text, JobUnits units);

#endif
