/* The bookings that are past a limit or a pool, which has been lowered since they were made. */
#ifndef NODEGROUP_CAP_CONFLICTS_H
#define NODEGROUP_CAP_CONFLICTS_H

#include "caps/caps.h"

#include "tables/allocation.h"

/* `node` is that of one of the reservation's allocations. */
typedef void (*CapConflictVisitor)(void *state, int64 reservation, int64 node, Span during,
                                   const Cap *cap);

/*
 * Visits their stretches from now on, which may overlap, without regard to row security. `only`
 * has the unfinished allocations of the one booking to look at, by node, or is NULL for all.
 */
void cap_conflicts_visit(const Allocations *only, CapConflictVisitor visit, void *state);

#endif
