/*
 * Sums unsorted intervals. Each is a word for its start, one for its end, and one or more
 * for its amounts. From the low bit up, an amount's word holds whether it is the interval's last,
 * its term, a shift, and a signed mantissa. An amount with more digits takes several words.
 */
#ifndef NODEGROUP_TIMELINE_SWEEP_H
#define NODEGROUP_TIMELINE_SWEEP_H

#include "core/timeline/timeline.h"

#define SWEEP_LAST 1
#define SWEEP_TERM_AT 1
#define SWEEP_SHIFT_AT 11
#define SWEEP_MANTISSA_AT 18
#define SWEEP_MANTISSA_BITS (63 - SWEEP_MANTISSA_AT)

_Static_assert(RESOURCES_MAX_TERMS <= 1 << (SWEEP_SHIFT_AT - SWEEP_TERM_AT), "a term must fit");

static inline uint64_t sweep_word(int term, int shift, int64_t mantissa) {
    return (uint64_t)term << SWEEP_TERM_AT | (uint64_t)shift << SWEEP_SHIFT_AT |
           (uint64_t)mantissa << SWEEP_MANTISSA_AT;
}

typedef struct SweepTerm {
    const char *name;
    int size;   /* with the NUL */
    int number; /* in order of arrival */
} SweepTerm;

typedef struct SweepInput {
    SweepTerm *terms; /* in byte order */
    int term_count, term_capacity;
    uint64_t *words;
    size_t word_count, word_capacity;
    Span finite; /* the least and the greatest of the finite instants */
} SweepInput;

bool timeline_sweep(const SweepInput *input, bool partial, Timeline *result, NgError *error);

#endif
