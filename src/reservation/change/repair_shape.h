/*
 * A repair, put as a request for the ordinary search. Each copy of a part that has lost nodes keeps
 * its rules over two kinds of inner parts: those pinned to the kept nodes, and those that ask for
 * the lost shares. So the search misses no repair, and tests no rule in a way of its own.
 */
#ifndef NODEGROUP_REPAIR_SHAPE_H
#define NODEGROUP_REPAIR_SHAPE_H

#include "reservation/holdings.h"

typedef struct RepairShape {
    RequestPart shape;
    bool can_resplit; /* some lost share is a piece of `tasks` or `total` */
    bool shares_nodes;
    List *leaves; /* For each leaf, the lost Holding that it replaces, or NULL if it is pinned. */
} RepairShape;

/*
 * The windows of a lost holding are those in which it must be replaced. With `resplit`, the lost
 * tasks or total of a part may be divided anew among other nodes. Without, each lost share goes to
 * one node.
 */
RepairShape repair_shape(const RequestPart *request, const Holdings *holdings, bool resplit);

/* Adds the rows that a placed node stands for. A kept node has none. */
void repair_shape_add_rows(const RepairShape *repair, const PlacedNode *node, Allocations *rows);

#endif
