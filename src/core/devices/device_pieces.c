#include "core/devices/device_pieces.h"

#define TOO_MANY_PIECES (DEVICES_MAX * DEVICE_WHOLE + 1)

static PieceRun run_of(Quantity size, Quantity count) {
    return (PieceRun){(int)size, size ? (int)NG_MIN(count, TOO_MANY_PIECES) : 0};
}

void device_pieces(const DeviceDemand *demand, PieceRun *runs) {
    /* Past this, an amount cannot fit anyway. Up to it, 64 bits hold all products. */
    int64_t amount = (int64_t)NG_MIN(demand->amount, TOO_MANY_PIECES);
    int64_t per_task = (int64_t)NG_MIN(demand->per_task, TOO_MANY_PIECES);
    int64_t tasks = per_task * demand->tasks <= amount ? demand->tasks : 0;
    int64_t base = amount - per_task * tasks;

    runs[0] = run_of(DEVICE_WHOLE, base / DEVICE_WHOLE + per_task / DEVICE_WHOLE * tasks);
    runs[1] = run_of(base % DEVICE_WHOLE, 1);
    runs[2] = run_of(per_task % DEVICE_WHOLE, tasks);
}

/* The lone fraction goes to the device on which it displaces the fewest of the tasks' fractions. */
static bool fits_in_group(const DeviceAmount *room, const DeviceSet *group, const PieceRun *runs) {
    int wholes = runs[0].count, lone = runs[1].size, size = runs[2].count ? runs[2].size : 0;
    int slots = 0, least_loss = lone ? TOO_MANY_PIECES : 0;

    DEVICE_SET_FOREACH (device, *group) {
        if (wholes && room[device] == DEVICE_WHOLE) {
            wholes--;
            continue;
        }
        int here = size ? room[device] / size : 0;

        slots += here;
        if (lone && room[device] >= lone)
            least_loss = NG_MIN(least_loss, here - (size ? (room[device] - lone) / size : 0));
    }
    return !wholes && slots - least_loss >= runs[2].count;
}

bool device_demand_fits(const DeviceAmount *room, const DeviceGroups *groups,
                        const DeviceDemand *demand) {
    PieceRun runs[PIECE_RUNS];

    device_pieces(demand, runs);
    NG_FOREACH (group, groups->items, groups->count)
        if (fits_in_group(room, group, runs))
            return true;
    return demand->amount == 0;
}

int device_most_tasks(const DeviceAmount *room, const DeviceGroups *groups, Quantity base,
                      Quantity per_task, int most) {
    int fitting = -1;

    NG_ASSERT(per_task > 0);
    most = (int)NG_MIN(most, (Quantity)TOO_MANY_PIECES / per_task);
    while (fitting < most) {
        int tasks = most - (most - fitting) / 2;

        if (device_demand_fits(room, groups,
                               &(DeviceDemand){base + per_task * tasks, tasks, per_task}))
            fitting = tasks;
        else
            most = tasks - 1;
    }
    return fitting;
}
