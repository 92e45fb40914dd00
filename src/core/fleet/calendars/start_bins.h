/*
 * A quick test of when enough nodes could start together. A range of starts is cut into at most 64
 * bins, so that one word says in which of them a node may have a start. A bin is ruled out once too
 * many nodes have none in it.
 */
#ifndef NODEGROUP_START_BINS_H
#define NODEGROUP_START_BINS_H

#include "core/fleet/calendars/calendar.h"

typedef struct StartBins {
    Span range;
    int shift;     /* A bin is two to this power long. */
    uint64_t open; /* The bins that are not ruled out. */

    /* For each bin, how many more nodes may lack a start in it. Word i has the counts' bits i. */
    int digit_count;
    uint64_t digits[32];
} StartBins;

/*
 * Up to `spare` nodes may lack a start in a bin. The range is not empty, and has no negative start.
 */
void start_bins_begin(StartBins *bins, Span range, uint32_t spare);

/*
 * The steps of one node's calendar. A step has no room if its flags have a forbidden bit. Those
 * before `first` end no later than the range begins.
 */
typedef struct NodeSteps {
    const Instant *at;
    const uint8_t *flags;
    int first, count;
    uint8_t forbidden;
} NodeSteps;

/* Each bin that has a start from which the node has room for so long, and maybe some others. */
uint64_t start_bins_of(const StartBins *bins, const NodeSteps *steps, int64_t duration);

/* Counts a node that has starts only in these bins. */
static inline void start_bins_add(StartBins *bins, uint64_t with_starts) {
    uint64_t borrow = ~with_starts;

    for (int i = 0; i < bins->digit_count; i++) {
        bins->digits[i] ^= borrow;
        borrow &= bins->digits[i];
    }
    bins->open &= ~borrow;
}

/* The shortest part of the range that covers the open bins. It is empty if there are none. */
Span start_bins_hull(const StartBins *bins);

#endif
