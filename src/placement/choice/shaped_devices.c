#include "placement/choice/shaped_devices.h"

#include "common/hashfn.h"

#include "placement/eligibility/device_choice.h"

static DeviceNeed *need_of(const ShapedNodes *nodes, const RequestPart *leaf, const char *term) {
    return device_needs_find(&shaped_nodes_leaf(nodes, leaf)->eligibility->devices, term);
}

static const bool *nodes_with_devices(void *state, const char *name) {
    const ShapedNodes *nodes = state;
    const Fleet *fleet = nodes->search->fleet;
    Ref term = fleet_find_term(fleet, name);
    bool *flags = fleet_has_devices(fleet, term) ? NG_NEW(bool, nodes->flat.node_count) : NULL;

    for (int i = 0; flags && i < nodes->flat.node_count; i++)
        flags[i] = fleet_devices(fleet, nodes->slots[i], term) != NULL;
    return flags;
}

/* Lowers what each node has free to what the leaf could take of its devices. */
static void lower(void *state, const RequestPart *leaf, const char *term, Quantity *amounts) {
    const ShapedNodes *nodes = state;
    DeviceNeed *need = need_of(nodes, leaf, term);

    for (int i = 0; need && i < nodes->flat.node_count; i++) {
        Slot slot = nodes->slots[i];

        if (i + 1 < nodes->flat.node_count && nodes->slots[i + 1] == slot + 1)
            device_need_open_block(need, slot / BLOCK_SLOTS);
        amounts[i] = device_need_most(need, slot, amounts[i]);
        ng_check_interrupts_at((size_t)i);
    }
}

static ShapeVerdict fit(void *state, int node, const char *term, const ShapeDeviceUse *asked,
                        int count, int64_t *steps) {
    const ShapedNodes *nodes = state;
    DeviceUse *uses = ng_alloc(count * sizeof(DeviceUse));
    int64 work = 0;

    for (int i = 0; i < count; i++) {
        uses[i].need = need_of(nodes, asked[i].leaf, term);
        uses[i].demand = device_need_demand(uses[i].need, asked[i].tasks, asked[i].amount);
    }

    AssignmentVerdict verdict = device_uses_assign(uses, count, nodes->slots[node], &work);
    ng_free(uses);
    *steps += work;
    return verdict == ASSIGNMENT_FITS     ? SHAPE_FITS
           : verdict == ASSIGNMENT_NO_FIT ? SHAPE_NO_FIT
                                          : SHAPE_UNDECIDED;
}

static uint64 mix_bytes(uint64 hash, const void *bytes, size_t size) {
    return hash_bytes_extended(bytes, (int)size, hash + 1);
}

/* Nodes with the same hash have devices that are interchangeable for every leaf. */
static uint64_t kind(void *state, int node) {
    const ShapedNodes *nodes = state;
    Slot slot = nodes->slots[node];
    uint64 hash = 0;
    ListCell *cell;

    foreach (cell, nodes->leaves) {
        const DeviceNeeds *needs = &((ShapedLeaf *)lfirst(cell))->eligibility->devices;

        NG_FOREACH (need, needs->items, needs->count) {
            const DeviceList *list = device_need_list(need, slot);
            DeviceGroups groups = device_need_groups(need, slot);
            DeviceAmount room[DEVICES_MAX];

            if (list)
                device_need_room(need, slot, list, room);
            hash = mix_bytes(hash, room, list ? list->count * sizeof(DeviceAmount) : 0);
            hash = mix_bytes(hash, groups.items, groups.count * sizeof(DeviceSet));
        }
    }
    return hash;
}

const ShapeDevices *shaped_devices(const ShapedNodes *nodes) {
    static const ShapeDevices devices = {nodes_with_devices, lower, fit, kind};
    ListCell *cell;

    foreach (cell, nodes->leaves)
        if (((ShapedLeaf *)lfirst(cell))->eligibility->devices.count)
            return &devices;
    return NULL;
}
