/* Sums many intervals and timelines, by sorting their ends and sweeping over them once. */
#ifndef NODEGROUP_TIMELINE_BUILDER_H
#define NODEGROUP_TIMELINE_BUILDER_H

#include "core/timeline/timeline_sweep.h"

#define TIMELINE_BUILDER_MAX_PARTS 16

/* Starts zeroed. It copies what it is given. */
typedef struct TimelineBuilder {
    SweepInput pending; /* The intervals that have not been summed yet. */
    size_t word_limit;  /* Past so many words they are summed into a part. Zero is the default. */

    Timeline *parts;
    int part_count, part_capacity;
} TimelineBuilder;

/* An empty span adds nothing. */
bool timeline_builder_add(TimelineBuilder *builder, Span span, const Resources *amount,
                          NgError *error);

/* The same for trusted bytes from resources_pack, with no allocation in the usual case. */
bool timeline_builder_add_packed(TimelineBuilder *builder, Span span, const char *bytes,
                                 size_t length, NgError *error);
bool timeline_builder_add_timeline(TimelineBuilder *builder, const Timeline *timeline,
                                   NgError *error);

/*
 * Leaves the builder as it is. Only a sum that is not `partial` is held to QUANTITY_MAX, so the
 * order of the additions never decides whether it fails.
 */
bool timeline_builder_sum(const TimelineBuilder *builder, bool partial, Timeline *result,
                          NgError *error);

#endif
