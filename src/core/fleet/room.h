/* What nodes have free throughout some windows. Calendars are read only where columns fail. */
#ifndef NODEGROUP_ROOM_H
#define NODEGROUP_ROOM_H

#include "core/fleet/columns/masks.h"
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

    if (!turnarounds->longest || (turnarounds->exempt && masks_have(turnarounds->exempt, slot)))
        return 0;
    return fleet_turnaround(room->fleet, slot, turnarounds->fallback);
}

typedef struct NeededAmount {
    Quantity amount;
    Ref term; /* zero if no node ever had it */
} NeededAmount;

/* What one node must offer. Of devices, any that are available will do. */
typedef struct Need {
    bool exclusive;
    bool takes_devices; /* Some node has one of the terms as devices. */
    int count;
    NeededAmount *amounts;
    ColumnBound *possible; /* One test for each amount. Every node with room passes it. */

    /* A stricter test for each amount that a sketch rounds. Only nodes with room pass it. */
    int tie_count;
    ColumnBound *ties;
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

/* The flags of the steps of a calendar in which the node has no room, whatever is free. */
static inline int room_forbidden_flags(const Need *need) {
    return need->exclusive ? STEP_CLOSED | STEP_RESERVED : STEP_CLOSED;
}

/* With a series of bookings or of windows, reading one node's calendar can take a while. */
static inline void room_check_interrupts(const Room *room, const Calendar *calendar) {
    if (room->window_count + calendar->step_count > 64)
        ng_check_interrupts();
}

#endif
