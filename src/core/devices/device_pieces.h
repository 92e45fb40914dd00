/* How a share falls into pieces, each of which must lie on one device. */
#ifndef NODEGROUP_DEVICE_PIECES_H
#define NODEGROUP_DEVICE_PIECES_H

#include "core/devices/device_groups.h"

/* What one part takes of one resource on one node. */
typedef struct DeviceDemand {
    Quantity amount; /* All of it, the tasks' included. */
    int tasks;
    Quantity per_task;
} DeviceDemand;

/* So many pieces of one size. */
typedef struct PieceRun {
    int size, count;
} PieceRun;

/* The whole devices, the fraction that is not the tasks', and the tasks' fractions. */
#define PIECE_RUNS 3

/* A run may be empty. A count is cut off where no node could have room for it. */
void device_pieces(const DeviceDemand *demand, PieceRun *runs);

/* In the functions below, `room` has what is free on each device. */

/* The largest share without tasks that fits in one group. Every smaller one fits too. */
static inline int device_largest_share(const DeviceAmount *room, const DeviceGroups *groups) {
    int largest = 0;

    NG_FOREACH (group, groups->items, groups->count) {
        int whole = 0, fraction = 0;

        DEVICE_SET_FOREACH (device, *group) {
            whole += room[device] == DEVICE_WHOLE ? DEVICE_WHOLE : 0;
            fraction = NG_MAX(fraction, room[device] == DEVICE_WHOLE ? 0 : room[device]);
        }
        largest = NG_MAX(largest, whole + fraction);
    }
    return largest;
}

/* Whether the demand alone fits in one group. It takes a time linear in the size of the groups. */
bool device_demand_fits(const DeviceAmount *room, const DeviceGroups *groups,
                        const DeviceDemand *demand);

/* The most tasks, up to `most`, that fit beside `base`. It is -1 if not even `base` does. */
int device_most_tasks(const DeviceAmount *room, const DeviceGroups *groups, Quantity base,
                      Quantity per_task, int most);

#endif
