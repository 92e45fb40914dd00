/* What nodes have free throughout some windows. Calendars are read only where columns fail. */
#ifndef NODEGROUP_ROOM_H
#define NODEGROUP_ROOM_H

#include "core/fleet/fleet_devices.h"
#include "core/fleet/group_holds.h"

/* For how long after each window the nodes must have room too. Zeroed, for no time at all. */
typedef struct Turnarounds {
    int64_t fallback;   /* That of a node without one of its own. */
    int64_t longest;    /* No node has a longer one. */
    const Mask *exempt; /* For each block, the nodes that need none. It may be NULL. */
} Turnarounds;

typedef struct Room {
    const Fleet *fleet;
    int window_count; /* zero: as if nothing were booked */
    const Span *windows;
    const GroupHolds *holds; /* or NULL */
    Turnarounds turnarounds;
} Room;

static inline int64_t room_turnaround(const Room *room, Slot slot) {
    const Turnarounds *turnarounds = &room->turnarounds;

    if (!turnarounds->longest ||
        (turnarounds->exempt && mask_has(&turnarounds->exempt[slot / BLOCK_SLOTS], slot)))
        return 0;
    return fleet_turnaround(room->fleet, slot, turnarounds->fallback);
}

typedef struct NeededAmount {
    Quantity amount;
    Ref term; /* zero if no node ever had it */
    Column sketches;
    int16_t sketch;
    bool sketch_is_exact;
} NeededAmount;

/* What one node must offer. Of devices, any that are available will do. */
typedef struct Need {
    bool exclusive;
    bool sketches_decide;
    bool takes_devices; /* Some node has one of the terms as devices. */
    int count;
    NeededAmount *amounts;
} Need;

/* `share` may be NULL. */
Need room_need(const Fleet *fleet, const Resources *share, bool exclusive);

/* Keeps those nodes that have room, in up to ROOM_MAX_BLOCKS blocks from `first` on. */
#define ROOM_MAX_BLOCKS 16
void room_keep_fitting(const Room *room, const Need *need, uint32_t first, uint32_t count,
                       Mask *masks);

/*
 * Whether the nodes that can be taken whole in these windows are exactly the bucket-heaps' idle
 * ones. The second function asks only whether they are all among the idle ones.
 */
bool room_is_idleness(const Room *room);
bool room_is_within_idleness(const Room *room);

/* Never negative, and zero on a node that is closed or in a held group. `term` may be zero. */
Quantity room_free(const Room *room, Slot slot, Ref term);

/* The same for a block, in whole units. The result is a column's own page, or `scratch`. */
const double *room_free_page(const Room *room, uint32_t number, Ref term, double *scratch);

/* Writes what each device has free. Without windows, even one that is unavailable has all. */
void room_devices(const Room *room, Slot slot, Ref ref, const DeviceList *list, DeviceAmount *free);

/* The nodes of a block whose columns may not say what they have free. */
Mask room_unsettled(const Room *room, uint32_t number);

/* Replaces `blocked` by the merged times in `range` that a window on a large enough node must
 * avoid: those without room, and a turnaround before each. */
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

#endif
