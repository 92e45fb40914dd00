/* What a leaf of a request asks of the devices of each node, and whether a node can give it. */
#ifndef NODEGROUP_DEVICE_NEED_H
#define NODEGROUP_DEVICE_NEED_H

#include "placement/search/search.h"

#include "core/fleet/device_pages.h"

/* For one resource that the part may take, and that has devices somewhere or a rule about them. */
typedef struct DeviceNeed {
    const Search *search;
    const RequestPart *leaf;
    Room room;
    const char *name;
    Ref term; /* Zero if no node ever had it. */
    DeviceRule rule;
    Quantity per_task;
    DeviceDemand least; /* What it takes of each of its nodes at the least. */
    struct GroupCache *cache;
    DevicePages *pages; /* Those of the block that was last read. */
} DeviceNeed;

/* Zeroed, devices do not matter to the part. */
typedef struct DeviceNeeds {
    int count;
    DeviceNeed *items;
} DeviceNeeds;

/* `path` is the part and those around it, outermost first. A part with parts has no needs. */
DeviceNeeds device_needs_of(const Search *search, const Room *room, const RequestPart *const *path,
                            int depth);

/* NULL if there is none for that resource. */
DeviceNeed *device_needs_find(const DeviceNeeds *needs, const char *name);

/* The node's list, or NULL if it only counts the resource. */
static inline const DeviceList *device_need_list(const DeviceNeed *need, Slot slot) {
    return fleet_devices(need->search->fleet, slot, need->term);
}

/*
 * The groups that the rule allows on the node. Without a list, there is one if the node itself
 * meets the rule. They last until the next call for this need.
 */
DeviceGroups device_need_groups(DeviceNeed *need, Slot slot);

/* Writes what each device of the node's list has free for the part. */
void device_need_room(DeviceNeed *need, Slot slot, const DeviceList *list, DeviceAmount *room);

/* Makes that quicker for the nodes of one block. */
void device_need_open_block(DeviceNeed *need, uint32_t block);

static inline DeviceDemand device_need_demand(const DeviceNeed *need, int tasks, Quantity amount) {
    return (DeviceDemand){amount, tasks ? tasks : need->leaf->tasks_per_node, need->per_task};
}

/* Whether the node can give the least that the part takes. */
bool device_need_is_met(DeviceNeed *need, Slot slot);

/* The same for a block's nodes, which room_keep_fitting has found to have the room in general. */
Mask device_needs_keep_met(const DeviceNeeds *needs, uint32_t block, Mask nodes);

/* How much of what the node has free the part could take, if no other part were there. */
Quantity device_need_most(DeviceNeed *need, Slot slot, Quantity free);

/* In an amendment, what the part has on the node already. Otherwise NULL. */
const DeviceShares *devices_held_on(const RequestPart *part, int64 node);

#endif
