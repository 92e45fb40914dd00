/* Which devices serve the parts on a node, once the nodes and the shares are chosen. */
#ifndef NODEGROUP_DEVICE_CHOICE_H
#define NODEGROUP_DEVICE_CHOICE_H

#include "placement/eligibility/device_need.h"

#include "core/devices/assignment.h"

/* What one part takes of the devices of one resource on one node. */
typedef struct DeviceUse {
    DeviceNeed *need;
    DeviceDemand demand;
    DeviceAmount taken[DEVICES_MAX]; /* The result. */
} DeviceUse;

/* The uses are of one resource, which the node has as devices. It adds its work to `steps`. */
AssignmentVerdict device_uses_assign(DeviceUse *uses, int count, Slot slot, int64 *steps);

/* A row of a placement, with what its part asks of devices. */
typedef struct PlacedDevices {
    PlacedNode *node;
    Slot slot;
    const DeviceNeeds *needs;
} PlacedDevices;

/*
 * Sets the devices of rows that the search has found to fit, and reorders the array. A node that is
 * taken whole loses from its share the devices that are not available.
 */
Verdict devices_place(PlacedDevices *rows, int count);

#endif
