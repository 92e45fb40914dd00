/*
 * A repair, put as a request for the ordinary search. Each copy of a part that has lost nodes keeps
 * its rules over two kinds of inner parts: those pinned to the kept nodes, and those that ask for
 * the lost shares. So the search misses no repair, and tests no rule in a way of its own.
 */
#ifndef NODEGROUP_REPAIR_SHAPE_H
#define NODEGROUP_REPAIR_SHAPE_H

#include "tables/allocation.h"

#include "placement/search.h"

/* What one part holds on one node. */
typedef struct Holding {
    const Allocation *row; /* any of its occurrences */
    bool lost;
} Holding;

typedef struct RepairShape {
    RequestPart shape;
    bool can_resplit; /* some lost share is a piece of `tasks` or `total` */
    List *leaves; /* For each leaf, a lost Allocation that it replaces, or NULL if it is pinned. */
} RepairShape;

/*
 * The holdings are ordered by part. With `resplit`, the lost tasks or total of a part may be
 * divided anew among other nodes. Without, each lost share goes to one node.
 */
RepairShape repair_shape(const RequestPart *request, const Holding *holdings, int count,
                         bool resplit);

/* The allocation, but for its time, that a placed node stands for. False for a kept node. */
bool repair_shape_row(const RepairShape *repair, const PlacedNode *node, Allocation *row);

#endif
