/*
 * The groups that some allocations hold exclusively. A group is one value of one property, and an
 * allocation that holds it has a claim on every node with that value.
 */
#ifndef NODEGROUP_HELD_GROUPS_H
#define NODEGROUP_HELD_GROUPS_H

#include "tables/allocation.h"

#include "core/base/name_table.h"

/* A PropertyValue for each group of that property which a node is in. One may come twice. */
List *node_groups_of(Jsonb *properties, const char *property);

/* A text that stands for one group. Equal values give equal keys, as 1 and 1.0 do. */
char *node_group_key(const char *property, const PropertyValue *value);
PropertyValue node_group_value(const char *key); /* It points into such a key. */

/* Starts zeroed. Everything that is added must lie in one memory context. */
typedef struct HeldGroups {
    List *properties;
    NameTable keys;
    List *claims; /* For each key, a Claims. */
} HeldGroups;

/* `properties` are those of the allocation's node, and may be NULL. The allocation must last. */
void held_groups_add(HeldGroups *groups, const Allocation *holder, Jsonb *properties);

/* Whether a node with these properties is in one of the groups. */
bool held_groups_contain(HeldGroups *groups, Jsonb *properties);

/* Adds the claims that the groups have on a node with these properties. */
void held_groups_add_claims(HeldGroups *groups, Jsonb *properties, Claims *claims);

#endif
