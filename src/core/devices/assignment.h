/*
 * Gives devices to the shares on one node. For several shares this is bin packing, so it is a
 * depth-first search whose first descent is best fit. It says "no" only after a complete search.
 */
#ifndef NODEGROUP_ASSIGNMENT_H
#define NODEGROUP_ASSIGNMENT_H

#include "core/devices/device_pieces.h"

/* What is free of each device, in each of some stretches of time. */
typedef struct DeviceRooms {
    int device_count, step_count;
    DeviceAmount *free; /* It has device_count amounts for each step. */
} DeviceRooms;

/* The steps from `first` to before `end`. */
typedef struct StepRange {
    int first, end;
} StepRange;

/* One share that needs devices, with the groups and the times in which it may have them. */
typedef struct DeviceAsk {
    DeviceDemand demand;
    DeviceGroups groups;
    const DeviceAmount *held; /* What it had of each device, and keeps if it can. May be NULL. */
    int range_count;          /* Zero stands for all steps. */
    const StepRange *ranges;
    DeviceAmount *taken; /* The caller's array, which receives an amount for each device. */
} DeviceAsk;

typedef enum AssignmentVerdict {
    ASSIGNMENT_NO_FIT,
    ASSIGNMENT_FITS,
    ASSIGNMENT_UNDECIDED, /* It ran out of steps, which a single ask never does. */
} AssignmentVerdict;

/*
 * The asks choose in their order. Ties go to the devices that are held, the fullest device that has
 * room, the group with the least room, and then the lowest position. If they fit, what they take is
 * subtracted from the rooms. The work that was done is added to `steps`.
 */
AssignmentVerdict devices_assign(DeviceRooms *rooms, DeviceAsk *asks, int count, int64_t *steps);

#endif
