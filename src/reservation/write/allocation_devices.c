#include "reservation/write/allocation_devices.h"

#include "core/devices/assignment.h"

DeviceDemand allocation_device_demand(const Allocation *row, const char *term,
                                      const RequestPart *leaf) {
    Quantity amount = resources_amount(&row->share, term);

    if (leaf && leaf->tasks)
        return (DeviceDemand){amount, row->tasks, resources_amount(&leaf->per_task, term)};
    return (DeviceDemand){amount, row->tasks,
                          row->tasks > 0 && amount % row->tasks == 0 ? amount / row->tasks : 0};
}

/* What a smaller share keeps of the devices that it had. It is nothing if they cannot serve. */
static DeviceShares trimmed(const Allocation *row, DeviceShares held) {
    DeviceAmount room[DEVICES_MAX], taken[DEVICES_MAX];
    DeviceSet all = device_set_first(held.count);
    DeviceAsk ask = {.demand = allocation_device_demand(row, held.items->term, NULL),
                     .groups = {1, &all},
                     .taken = taken};
    DeviceShares kept = {0, NG_NEW(DeviceShare, held.count)};

    for (int i = 0; i < held.count; i++)
        room[i] = held.items[i].amount;
    devices_assign(&(DeviceRooms){held.count, 1, room}, &ask, 1, &(int64_t){0});
    for (int i = 0; i < held.count; i++)
        if (taken[i])
            kept.items[kept.count++] =
                (DeviceShare){held.items[i].term, held.items[i].device, taken[i]};
    return kept;
}

static void check_written(const Allocation *row, DeviceShares held) {
    const char *term = held.items->term;
    int fractions = 0;

    NG_FOREACH (share, held.items, held.count)
        fractions += share->amount < DEVICE_WHOLE;
    if (device_shares_sum(&held, term) != resources_amount(&row->share, term) ||
        fractions - 1 > Max(row->tasks, 0))
        ereport(ERROR, errcode(ERRCODE_CHECK_VIOLATION),
                errmsg("allocation on node \"%s\" is invalid: its devices of %s do not make up its "
                       "share",
                       row->node, ng_excerpt(term, strlen(term))),
                errdetail("A share takes a whole device for each whole unit, and its fraction from "
                          "one more."),
                errhint("Leave devices out, and they are chosen."));
}

/* A share that has grown keeps its devices, and the guard adds more. */
DeviceShares devices_normalized(const Allocation *row, const Allocation *before) {
    bool is_written = !before || !device_shares_equal(&row->devices, &before->devices);
    DeviceShares result = {0};

    if (!is_written && row->node_id != before->node_id)
        return result;
    for (int at = 0; at < row->devices.count;) {
        const char *term = row->devices.items[at].term;
        DeviceShares held = device_shares_of(&row->devices, term);

        at += held.count;
        if (is_written)
            check_written(row, held);
        else if (device_shares_sum(&held, term) > resources_amount(&row->share, term))
            held = trimmed(row, held);
        result = device_shares_join(&result, &held);
    }
    return result;
}

bool devices_are_gained(const Allocation *row, const Allocation *before) {
    NG_FOREACH (item, row->share.items, before->devices.count ? row->share.count : 0)
        if (device_shares_of(&before->devices, item->term).count &&
            device_shares_sum(&row->devices, item->term) < item->amount)
            return true;
    return !device_shares_within(&row->devices, &before->devices);
}
