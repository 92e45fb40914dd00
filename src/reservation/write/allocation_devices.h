/* The devices that one row of allocations names, in relation to its share. */
#ifndef NODEGROUP_ALLOCATION_DEVICES_H
#define NODEGROUP_ALLOCATION_DEVICES_H

#include "tables/allocation.h"

#include "core/devices/device_pieces.h"

/* `leaf` is the row's part of its request. Without one, its tasks have equal parts of its share. */
DeviceDemand allocation_device_demand(const Allocation *row, const char *term,
                                      const RequestPart *leaf);

/* The devices of a row that is being written. `before` is the row that it replaces, or NULL. */
DeviceShares devices_normalized(const Allocation *row, const Allocation *before);

/* Whether the row has a device that it had not before, or has lost one that its share needs. */
bool devices_are_gained(const Allocation *row, const Allocation *before);

#endif
