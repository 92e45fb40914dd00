/*
 * The two bounds. Each holds the best completion under one rule, and how far it exceeds the need.
 * Taking a node exchanges it for the cheapest thing it displaces, and is refused if that costs
 * more than the slack. Neither can be undone: after going back they are built anew.
 */
#ifndef NODEGROUP_SHAPE_BOUNDS_H
#define NODEGROUP_SHAPE_BOUNDS_H

#include "core/solver/shape_rules.h"

/* Stands where a measure is expected, for the number of nodes. */
#define MEASURE_NODES (-1)

/* How many more nodes the limit admits from a list, counting no further than `enough`. */
int shape_capped_count(const Plan *plan, const Limit *limit, NodeList list, const Copy *leaf,
                       int enough);

/*
 * The richest values that max_groups or compact leaves room for. A lasting pool stays as it is
 * throughout the attempt, so it is split only once.
 */
void shape_covers_clear(Limit *limit);
bool shape_covers_build(Plan *plan, Limit *limit, NodeList pool, bool lasting,
                        const Quantity *missing);
bool shape_covers_accept(Plan *plan, Limit *limit, int node, bool commit);

/* The heaviest nodes that the node count, and one max_per, leave room for. */
typedef struct Reach {
    int measure;
    const Limit *limit; /* or NULL */
    Quantity slack;
    int count; /* of members; the lightest is last */
    struct ReachMember *members;
    bool full; /* the node count is what keeps others out */

    /* Kept from build to build. */
    int *member_of; /* per node; to be checked against the member */
    struct ReachValue *values;
    uint32_t value_capacity;
    int64_t serial;
} Reach;

bool shape_reach_build(Plan *plan, Bump *memory, Reach *reach, const Copy *leaf, NodeList pool,
                       Quantity missing);
bool shape_reach_accept(Reach *reach, int node, Quantity weight, bool commit);

#endif
