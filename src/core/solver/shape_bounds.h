/*
 * The two relaxations that prune the search. Each keeps the best way to finish the leaf under one
 * rule alone, and its slack: by how much that exceeds the need. Taking a node from outside this
 * completion displaces the least valuable item in it, and is refused if the loss is more than the
 * slack. Neither can be undone, so both are rebuilt after backtracking.
 */
#ifndef NODEGROUP_SHAPE_BOUNDS_H
#define NODEGROUP_SHAPE_BOUNDS_H

#include "core/solver/shape_rules.h"

/* Stands in place of the index of a requirement for the number of nodes, where each weighs one. */
#define REQUIRE_NODES (-1)

/* How many more nodes the limit admits from a list, counting no further than `enough`. */
int shape_capped_count(const Plan *plan, const Limit *limit, NodeList list, const Copy *leaf,
                       int enough);

/*
 * The value bounds keep the top k values of a property, where max_groups or compact allows only k.
 * A `lasting` pool stays the same throughout the attempt, so it is grouped by value only once.
 */
void shape_value_bounds_clear(Limit *limit);
bool shape_value_bounds_build(Plan *plan, Limit *limit, NodeList pool, bool lasting,
                              const Quantity *missing);
bool shape_value_bounds_accept(Plan *plan, Limit *limit, int node, bool commit);

/* The node bound keeps the top k nodes by weight that the node count and one max_per allow. */
typedef struct NodeBound {
    int requirement;
    const Limit *limit; /* or NULL */
    Quantity slack;
    int count; /* The members are in order of falling weight. */
    struct BoundMember *members;
    bool full; /* It has as many members as the node count allows. */

    /* These are kept between builds, so that a build need not clear them. */
    int *member_of; /* Per node. Valid only if that member names the node. */
    struct BoundValue *values;
    uint32_t value_capacity;
    int64_t serial;
} NodeBound;

bool shape_node_bound_build(Plan *plan, Bump *memory, NodeBound *node_bound, const Copy *leaf,
                            NodeList pool, Quantity missing);
bool shape_node_bound_accept(NodeBound *node_bound, int node, Quantity weight, bool commit);

#endif
