/* Finds the allocations whose nodes no longer meet the rules of their reservation's request. */
#ifndef NODEGROUP_BROKEN_PLACEMENTS_H
#define NODEGROUP_BROKEN_PLACEMENTS_H

#include "tables/allocation.h"

typedef struct BrokenRow {
    const Allocation *row;
    const char *cause;
} BrokenRow;

typedef struct BrokenRows {
    size_t count, capacity;
    BrokenRow *items;
    bool
        has_scanned_fleet; /* Row security has made the search copy all nodes that the user sees. */
} BrokenRows;

/*
 * `rows` are all the unfinished allocations of some reservations, and are reordered. If they
 * `are_few`, it pays to read their nodes one by one. Reads under the active snapshot.
 */
BrokenRows broken_placements_find(const Allocations *rows, Instant now, bool are_few);

#endif
