#include "placement/eligibility/device_choice.h"

#include "core/base/sort.h"

/* The groups point into the need's cache. They stay valid while only this node is looked up. */
static DeviceAsk ask_for(DeviceUse *use, Slot slot, const DeviceList *list) {
    DeviceNeed *need = use->need;
    const DeviceShares *held = devices_held_on(need->leaf, fleet_id(need->search->fleet, slot));
    DeviceAsk ask = {
        .demand = use->demand, .groups = device_need_groups(need, slot), .taken = use->taken};

    if (held) {
        DeviceShares of_term = device_shares_of(held, need->name);
        DeviceAmount *amounts = NG_NEW(DeviceAmount, list->count);

        device_list_amounts(list, &of_term, amounts);
        ask.held = amounts;
    }
    return ask;
}

AssignmentVerdict device_uses_assign(DeviceUse *uses, int count, Slot slot, int64 *steps) {
    const DeviceList *list = device_need_list(uses->need, slot);
    DeviceAsk *asks = ng_alloc(count * sizeof(DeviceAsk));
    DeviceAmount room[DEVICES_MAX], other[DEVICES_MAX];
    int64_t work = 0;

    /* Only in a repair can parts have different windows. They then get what is free in all. */
    device_need_room(uses->need, slot, list, room);
    for (int i = 0; i < count; i++) {
        asks[i] = ask_for(&uses[i], slot, list);
        if (uses[i].need->room.windows == uses->need->room.windows)
            continue;
        device_need_room(uses[i].need, slot, list, other);
        for (int device = 0; device < list->count; device++)
            room[device] = Min(room[device], other[device]);
    }

    AssignmentVerdict verdict =
        devices_assign(&(DeviceRooms){list->count, 1, room}, asks, count, &work);
    NG_FOREACH (ask, asks, count)
        ng_free((void *)ask->held);
    ng_free(asks);
    *steps += work;
    return verdict;
}

static void add_devices(PlacedNode *node, const DeviceNeed *need, const DeviceList *list,
                        const DeviceAmount *taken) {
    DeviceShares shares = device_list_shares(list, pstrdup(need->name), taken);

    node->devices = device_shares_join(&node->devices, &shares);
}

static void take_whole_node(const PlacedDevices *row, DeviceNeed *need, const DeviceList *list) {
    Resources share = row->node->share;
    DeviceAmount room[DEVICES_MAX];
    NgError error = {0};

    device_need_room(need, row->slot, list, room);
    add_devices(row->node, need, list, room);

    ResourceAmount missing = {need->name,
                              resources_amount(&share, need->name) - device_room_sum(list, room)};
    if (missing.amount &&
        !resources_subtract(&share, &(Resources){1, &missing}, &row->node->share, &error))
        ng_raise(&error);
    for (int i = 0; missing.amount && i < row->node->share.count; i++)
        row->node->share.items[i].term = pstrdup(row->node->share.items[i].term);
}

static Quantity amount_of(const PlacedDevices *row, const char *term) {
    return device_needs_find(row->needs, term) ? resources_amount(&row->node->share, term) : 0;
}

/* The rows are on one node. `uses` has room for all of them. */
static AssignmentVerdict place_term(const PlacedDevices *rows, int count, const DeviceNeed *of,
                                    const DeviceList *list, DeviceUse *uses) {
    int used = 0;

    NG_FOREACH (row, rows, count) {
        Quantity amount = amount_of(row, of->name);

        if (!amount)
            continue;
        uses[used].need = device_needs_find(row->needs, of->name);
        uses[used].demand = device_need_demand(uses[used].need, row->node->tasks, amount);
        used++;
    }

    AssignmentVerdict verdict = device_uses_assign(uses, used, rows->slot, &(int64){0});
    NG_FOREACH (row, rows, count)
        if (verdict == ASSIGNMENT_FITS && amount_of(row, of->name))
            add_devices(row->node, of, list, uses++->taken);
    return verdict;
}

static bool place_node(const PlacedDevices *rows, int count) {
    DeviceUse *uses = ng_alloc(count * sizeof(DeviceUse));

    NG_FOREACH (row, rows, count) {
        NG_FOREACH (need, row->needs->items, row->needs->count) {
            const DeviceList *list = device_need_list(need, row->slot);

            if (!list || !amount_of(row, need->name) ||
                device_shares_of(&row->node->devices, need->name).count)
                continue;
            if (need->leaf->whole)
                take_whole_node(row, need, list);
            else if (place_term(rows, count, need, list, uses) != ASSIGNMENT_FITS)
                return false;
        }
    }
    ng_free(uses);
    return true;
}

static int compare_rows(const void *left, const void *right) {
    const PlacedDevices *a = left, *b = right;

    return a->slot != b->slot ? NG_COMPARE(a->slot, b->slot)
                              : NG_COMPARE(a->node->part, b->node->part);
}

/* The parts now choose in another order than in the search, so even this can run out of steps. */
Verdict devices_place(PlacedDevices *rows, int count) {
    ng_sort(rows, (size_t)count, sizeof(PlacedDevices), compare_rows);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && rows[end].slot == rows[first].slot)
            end++;
        ng_check_interrupts();
        if (!place_node(&rows[first], end - first))
            return VERDICT_UNDECIDED;
    }
    return VERDICT_FITS;
}
