/* A set of the groups that allocations hold exclusively. A group is one value of one property. */
#ifndef NODEGROUP_HELD_GROUPS_H
#define NODEGROUP_HELD_GROUPS_H

#include "reservation/truth.h"

#include "pg/bytes_table.h"

/* Starts zeroed, but for `payload_size`. */
typedef struct HeldGroups {
    size_t payload_size; /* each group has so many bytes for the caller, which start as zeros */
    List *properties;
    bytes_table_hash *table;
} HeldGroups;

/* These return lists of payloads. */

/* Adds the groups that an allocation on this node holds, where the set lacks them. */
List *held_groups_add(HeldGroups *groups, const Allocation *holder, const TrueNode *its_node);

/* Those in the set that an allocation on this node holds. */
List *held_groups_by(const HeldGroups *groups, const Allocation *holder, const TrueNode *its_node);

/* Those in the set that a node with these properties, which may be NULL, is in. */
List *held_groups_around(const HeldGroups *groups, Jsonb *properties);

/* The nodes that the allocations lie on, and all nodes of the groups they hold; ascending. */
NodeIds held_groups_nodes_concerned(const Allocations *allocations);

#endif
