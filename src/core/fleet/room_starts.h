/* When nodes have room: the starts that their calendars allow, and the times that they block. */
#ifndef NODEGROUP_ROOM_STARTS_H
#define NODEGROUP_ROOM_STARTS_H

#include "core/fleet/room.h"

/*
 * Replaces `blocked` by the merged times in `range` that a window on a large enough node must
 * avoid: those without room, and a turnaround before each.
 */
void room_blocked_spans(const Room *room, const Need *need, Slot slot, Span range, Spans *blocked);

/*
 * Adds the starts in `range` from which a large enough node has room for so long. If the need takes
 * devices, they are only candidates: at each instant some have room, but maybe not the same ones.
 */
void room_add_starts(const Room *room, const Need *need, Slot slot, int64_t duration, Span range,
                     Spans *starts);

/*
 * Returns a part of `range`, maybe empty, outside of which fewer than `enough` of the nodes have
 * room for so long. It costs a fraction of listing their starts.
 */
Span room_narrow_starts(const Room *room, const Need *need, const Slot *slots, uint32_t count,
                        uint32_t enough, int64_t duration, Span range);

/* The same, from the nodes' busy bins alone. It is cheaper still, but knows nothing of amounts. */
Span room_sift_starts(const Room *room, const Need *need, const Slot *slots, uint32_t count,
                      uint32_t enough, int64_t duration, Span range);

#endif
