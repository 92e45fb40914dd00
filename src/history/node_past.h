/* What one node was before, as far as counting its use needs that. */
#ifndef NODEGROUP_NODE_PAST_H
#define NODEGROUP_NODE_PAST_H

#include "pg/host.h"

#include "utils/jsonb.h"
#include "utils/snapshot.h"

#include "core/base/id_list.h"
#include "core/values/resources.h"

/* The places of the columns in a row of _past_nodes. */
enum PastColumn {
    PAST_NODE_ID,
    PAST_UNTIL,
    PAST_SINCE,
    PAST_IS_REMOVED,
    PAST_RESERVATIONS,
    PAST_NAME,
    PAST_PROPERTIES,
    PAST_CAPACITY,
    PAST_AVAILABLE,
    PAST_RETURNS,
};

/* A capacity that a node has lost. */
typedef struct FormerCapacity {
    Instant until;
    IdList reservations; /* Those that had booked the node for themselves alone, sorted. */
    Datum returns;       /* The column of that name, or zero. */
    Resources capacity;
} FormerCapacity;

typedef struct NodePast {
    size_t count, capacity;
    FormerCapacity *items;  /* The oldest first. */
    Jsonb *last_properties; /* Those of a node that has been removed, or NULL. */
} NodePast;

/* Reads without regard to privileges and row security. */
NodePast node_past_read(Snapshot snapshot, int64 node_id, bool is_removed);

/* Those of the nodes whose capacity may have changed. It is much quicker than reading each. */
IdList node_past_resized(Snapshot snapshot, const IdList *nodes);

/*
 * What the node had when the reservation booked it or, for a use that was loaded later, at its end.
 * NULL stands for what it has now. So it does for a reservation that has no id yet.
 */
const Resources *node_past_capacity(const NodePast *past, int64 reservation, Span during);

/* Notes that the reservation's uses of the node that begin at `since` or later are booked anew. */
void node_past_note_return(int64 reservation, int64 node, Instant since);

#endif
