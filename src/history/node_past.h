/* What one node was before, as far as counting its use needs that. */
#ifndef NODEGROUP_NODE_PAST_H
#define NODEGROUP_NODE_PAST_H

#include "pg/host.h"

#include "utils/jsonb.h"
#include "utils/snapshot.h"

#include "core/base/id_list.h"
#include "core/values/resources.h"

/* A capacity that a node has lost. */
typedef struct FormerCapacity {
    Instant until;
    int64 last_reservation;
    IdList reservations; /* Those that had an allocation on the node, sorted. */
    Resources capacity;
} FormerCapacity;

typedef struct NodePast {
    size_t count, capacity;
    FormerCapacity *items;  /* The oldest first. */
    Jsonb *last_properties; /* Those of a node that has been removed, or NULL. */
} NodePast;

/* Reads without regard to privileges and row security. */
NodePast node_past_read(Snapshot snapshot, int64 node_id, bool is_removed);

/*
 * What the node had when the reservation booked it or, for one that was loaded later, at `start`.
 * NULL stands for what it has now. So it does for a reservation that has no id yet.
 * Who held a node through its group is not recorded, so such a hold goes by the reservation's age.
 */
const Resources *node_past_capacity(const NodePast *past, int64 reservation, Instant start,
                                    bool holds_groups);

#endif
