/*
 * A timeline that repeats for ever, in both directions. It is stored as a version (1 byte), its
 * origin and its period (8 each, low byte first), and then its cycle.
 */
#ifndef NODEGROUP_TIMELINE_PERIODIC_H
#define NODEGROUP_TIMELINE_PERIODIC_H

#include "core/timeline/timeline.h"

/* Equal values have equal bytes from here on. */
#define PERIODIC_IDENTITY_AT 9

typedef struct PeriodicTimeline {
    Instant origin; /* only says which cycle is printed */
    int64_t period;
    Timeline cycle; /* the amounts in [0, period), and zero outside */
} PeriodicTimeline;

bool periodic_open(TimelineSource source, PeriodicTimeline *result, NgError *error);

/* The bytes follow TIMELINE_HEADROOM spare ones. */
TimelineSource periodic_store(const PeriodicTimeline *periodic);

/* Sums a bounded timeline onto one cycle. */
bool periodic_fold(const Timeline *timeline, Instant origin, int64_t period,
                   PeriodicTimeline *result, NgError *error);

/* Wraps round. Fails with NG_INVALID and sets `below_zero` where it lowers an amount that far. */
bool periodic_add(const PeriodicTimeline *periodic, const Timeline *addend, Instant *below_zero,
                  PeriodicTimeline *result, NgError *error);
bool periodic_shift(const PeriodicTimeline *periodic, int64_t delta, PeriodicTimeline *result,
                    NgError *error);
bool periodic_slice(const PeriodicTimeline *periodic, Span window, Timeline *result,
                    NgError *error);

/* As for a plain timeline. The instants are finite. */
Resources periodic_at(const PeriodicTimeline *periodic, Instant instant);
Resources periodic_sampled_max(const PeriodicTimeline *periodic, Instant first, int64_t step);
bool periodic_extreme(const PeriodicTimeline *periodic, Span window, TimelineOperator op,
                      Resources *result, NgError *error);

#endif
