/* What the devices of one block's nodes have free, read from the columns for all nodes at once. */
#ifndef NODEGROUP_DEVICE_PAGES_H
#define NODEGROUP_DEVICE_PAGES_H

#include "core/fleet/room.h"

typedef struct DevicePages {
    const Room *room;
    Ref term;
    uint32_t block;
    const Ref *lists; /* The code of each node's list. NULL if no node of the block ever had one. */
    Mask unsettled;   /* The nodes whose columns do not hold for the room's windows. */
    int count;        /* No node of the block has more devices. */
    const DeviceAmount *pages[DEVICES_MAX];
} DevicePages;

/* `term` may be zero. */
void device_pages_open(DevicePages *pages, const Room *room, Ref term, uint32_t block);

/* The same as room_devices, but a settled node's calendar is not read. */
static inline void device_pages_read(const DevicePages *pages, Slot slot, const DeviceList *list,
                                     DeviceAmount *room) {
    if (mask_has(&pages->unsettled, slot))
        room_devices(pages->room, slot, pages->term, list, room);
    else
        for (int device = 0; device < list->count; device++)
            room[device] = pages->pages[device][slot % BLOCK_SLOTS];
}

/* These two write a number for each slot, which is right for the settled nodes with devices. */

/* How many of the group's devices are wholly free, and the most that is free on another. */
void device_pages_count(const DevicePages *pages, const DeviceSet *group, int16_t *wholes,
                        DeviceAmount *fractions);

/* The least that is free on a device with room for `size`, or more than a whole if none has. */
void device_pages_best_fit(const DevicePages *pages, DeviceAmount size, DeviceAmount *rooms);

#endif
