/*
 * A calendar in 32 bytes: one bit for each bin of time, set if the node is never idle in it. All
 * nodes of a fleet have the same bins, so adding up their bits shows when too few of them are idle.
 */
#ifndef NODEGROUP_BUSY_BINS_H
#define NODEGROUP_BUSY_BINS_H

#include "core/fleet/calendars/calendar.h"

#define BUSY_BIN_COUNT 255
#define BUSY_BIN_WORDS 4

/* Bins of equal length. Nothing is known of the time before and after them. */
typedef struct BinGrid {
    Instant start;
    int shift; /* A bin is two to this power long. */
} BinGrid;

/* The bit after the last bin is set if the node is ever booked without being closed. */
typedef struct BusyBins {
    uint64_t words[BUSY_BIN_WORDS];
} BusyBins;

/* A calendar without steps has no bit set. */
BusyBins busy_bins_of(BinGrid grid, const Calendar *calendar);

/* How many steps of some calendars call for each shift. It starts zeroed. */
typedef struct GridVotes {
    uint32_t total, for_shift[64];
} GridVotes;

void grid_votes_add(GridVotes *votes, const Calendar *calendar, Instant now);

/* A grid that reaches over twice as far as the median step, or `current` if that will still do. */
BinGrid grid_votes_choose(const GridVotes *votes, BinGrid current, Instant now);

/* Counts the nodes that cannot start in each bin. */
typedef struct BusyCount {
    BinGrid grid;
    Span range;
    bool exclusive;
    int reach;       /* A window covers at least so many bins after that of its start. */
    BusyBins barred; /* The bins that are ruled out. */

    /* digits[i] has bit i of each bin's count. A bin is ruled out when its count overflows. */
    int digit_count;
    BusyBins digits[32];
} BusyCount;

/*
 * Up to `spare` nodes may lack a start in a bin. Returns false if the range, which is not empty,
 * does not begin on the grid.
 */
bool busy_count_begin(BusyCount *count, BinGrid grid, Span range, int64_t duration, bool exclusive,
                      uint32_t spare);

void busy_count_add(BusyCount *count, const BusyBins *const *nodes, uint32_t node_count);

/* The shortest part of the range that covers all that is not ruled out. It may be empty. */
Span busy_count_hull(const BusyCount *count);

#endif
