/* When whole groups of nodes are out of bounds, through reservations that hold a group. */
#ifndef NODEGROUP_GROUP_HOLDS_H
#define NODEGROUP_GROUP_HOLDS_H

#include "core/fleet/fleet.h"
#include "core/base/spans.h"

typedef struct GroupHolds GroupHolds;

/*
 * The groups that others hold exclusively at some time in `range`. For a request that wants to
 * hold groups of the properties `exclusive_groups`, also those in which anything is reserved. NULL
 * if none.
 */
const GroupHolds *group_holds_create(const Fleet *fleet, Span range,
                                     const TermList *exclusive_groups);

/* Whether a node is in a group that is held in one of the windows or its turnaround, and the same
 * for a block. */
bool group_holds_meet(const GroupHolds *holds, Slot slot, const Span *windows, int window_count,
                      int64_t turnaround);
Mask group_holds_among(const GroupHolds *holds, uint32_t block, Mask nodes, const Span *windows,
                       int window_count, int64_t turnaround);

/* Adds all the times at which the node is in a held group, and says whether there are any. */
bool group_holds_add_spans(const GroupHolds *holds, Slot slot, Spans *spans);

/* The first time after `instant` at which one of the node's groups is taken or let go. */
Instant group_holds_next_change(const GroupHolds *holds, Slot slot, Instant instant);

#endif
