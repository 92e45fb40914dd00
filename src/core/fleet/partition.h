/* Sorting nodes into groups by their values of some properties, in local memory. */
#ifndef NODEGROUP_PARTITION_H
#define NODEGROUP_PARTITION_H

#include "core/fleet/fleet.h"
#include "core/base/key_table.h"

#define SUBSET_MAX_PROPERTIES 100

/* Arrays multiply: this bounds the groups that one node is in for one subset. */
#define NODE_MAX_GROUPS 65536

/* Properties in name order. */
typedef struct Subset {
    int width;
    Ref terms[SUBSET_MAX_PROPERTIES];
} Subset;

/* False if some name is a property of no node, so that there can be no group. */
bool subset_find(const Fleet *fleet, const TermList *names, Subset *subset);

/* Steps through the keys of all the groups that a node is in. */
typedef struct NodeKeys {
    uint32_t count; /* past NODE_MAX_GROUPS, only that is known */
    Ref key[SUBSET_MAX_PROPERTIES];
    int width;
    int places[SUBSET_MAX_PROPERTIES];
    Codes values[SUBSET_MAX_PROPERTIES];
} NodeKeys;

/* Sets the first key. Where `fixed` is given and not zero, that value alone is taken. */
void node_keys_start(NodeKeys *keys, const Fleet *fleet, const Subset *subset, const Ref *fixed,
                     Slot slot);
void node_keys_next(NodeKeys *keys);

/* Group i has the key of that number and the members from starts[i] up to starts[i + 1]. */
typedef struct Partition {
    KeyTable keys;
    uint32_t *starts;
    Slot *members; /* in the order given */
} Partition;

bool partition_nodes(const Fleet *fleet, const Subset *subset, const Ref *fixed, const Slot *slots,
                     uint32_t count, Partition *partition, NgError *error);
void partition_free(Partition *partition);

/* The groups' numbers in the order of fleet_compare_keys. */
uint32_t *partition_key_order(const Fleet *fleet, const Partition *partition);

/* A stable counting sort of `order` by ranks[order[i]], all of which are below `bound`. */
void sort_by_rank(uint32_t *order, uint32_t count, const uint32_t *ranks, uint32_t bound);

#endif
