/*
 * A cap and devices for a tiny fleet: as the search is told of them, and as the brute force checks
 * them. The cap charges for each node in use and for each cpu, and cpus are the term with devices.
 */
#ifndef NODEGROUP_SHAPE_SCARCITY_H
#define NODEGROUP_SHAPE_SCARCITY_H

#include "shape_oracle.h"

#define CAP_KINDS 2

static struct {
    bool is_capped;
    int room, per_node[CAP_KINDS], per_cpu[CAP_KINDS], kinds[MAX_NODES];

    /* A leaf's cpus lie on one device, which no other leaf uses. */
    bool has_devices[MAX_NODES];
    int devices[MAX_NODES], device_size[MAX_NODES];
} scarcity;

static bool is_within_scarcity(const Oracle *oracle, int placed) {
    Quantity cost = 0;
    for (int node = 0; node < oracle->fleet.count; node++) {
        int kind = scarcity.kinds[node], devices = 0;
        bool is_used = false;
        for (int i = 0; i < placed; i++) {
            Quantity cpus = oracle->chosen[i]->shares[0][node];
            is_used |= oracle->chosen[i]->nodes >> node & 1;
            devices += cpus > 0;
            cost += cpus * scarcity.per_cpu[kind];
            if (scarcity.has_devices[node] && (devices > scarcity.devices[node] ||
                                               cpus > scarcity.device_size[node] * QUANTITY_ONE))
                return false;
        }
        cost += is_used ? scarcity.per_node[kind] * QUANTITY_ONE : 0;
    }
    return !scarcity.is_capped || cost <= scarcity.room * QUANTITY_ONE;
}

static const MeterPart *scarce_part(const void *state, const RequestPart *leaf) {
    static int64_t only_slice;
    static const MeterPart shared = {.slices = {.count = 1, .items = &only_slice}};
    static const MeterPart alone = {
        .slices = {.count = 1, .items = &only_slice}, .is_whole = true, .is_alone = true};
    (void)state;
    return leaf->whole ? &alone : &shared;
}

static Meter *scarce_meter(int node_count) {
    Meter *meter = NG_NEW(Meter, 1);
    *meter = (Meter){.budget_count = 1,
                     .family_count = 1,
                     .kind_count = CAP_KINDS,
                     .node_count = node_count,
                     .budgets = NG_NEW(Budget, 1),
                     .kinds = NG_NEW(MeterKind, CAP_KINDS),
                     .nodes = NG_NEW(MeterNode, node_count)};
    meter->budgets->left = scarcity.room * QUANTITY_ONE;
    for (int kind = 0; kind < CAP_KINDS; kind++) {
        Tariff *tariff = meter->kinds[kind].tariffs = NG_NEW(Tariff, 1);
        Charge charge = {.once = scarcity.per_node[kind] * QUANTITY_ONE,
                         .term = scarcity.per_cpu[kind] ? term_names[0] : NULL,
                         .rate = scarcity.per_cpu[kind]};
        NG_PUSH(tariff->charges, tariff->count, tariff->capacity, charge);
    }
    for (int node = 0; node < node_count; node++)
        meter->nodes[node].kind = scarcity.kinds[node];
    return meter;
}

static const bool *scarce_nodes(void *fleet, const char *term) {
    (void)fleet;
    return term[0] == 'c' ? scarcity.has_devices : NULL;
}

static void scarce_lower(void *fleet, const RequestPart *leaf, const char *term,
                         Quantity *amounts) {
    (void)leaf;
    for (int node = 0; node < ((TestFleet *)fleet)->count && term[0] == 'c'; node++)
        if (scarcity.has_devices[node])
            amounts[node] = NG_MIN(amounts[node], scarcity.device_size[node] * QUANTITY_ONE);
}

static ShapeVerdict scarce_fit(void *fleet, int node, const char *term, const ShapeDeviceUse *uses,
                               int count, int64_t *steps) {
    bool fits = count <= scarcity.devices[node];
    (void)fleet;
    (void)term;
    NG_FOREACH (use, uses, count)
        fits &= use->amount <= scarcity.device_size[node] * QUANTITY_ONE;
    *steps += count;
    return fits ? SHAPE_FITS : SHAPE_NO_FIT;
}

static uint64_t scarce_kind(void *fleet, int node) {
    (void)fleet;
    return (uint64_t)scarcity.devices[node] * MAX_AMOUNT + scarcity.device_size[node];
}

static ShapeCandidates scarce_candidates(void *fleet, const RequestPart *const *path, int length) {
    TestFleet lowered = *(TestFleet *)fleet;
    Quantity cpus[MAX_NODES];
    lowered.free[0] = memcpy(cpus, lowered.free[0], sizeof(Quantity) * lowered.count);
    scarce_lower(&lowered, NULL, term_names[0], cpus);
    return fixture_candidates(&lowered, path, length);
}

static ShapeFleet scarce_source(TestFleet *fleet) {
    static const ShapeDevices devices = {scarce_nodes, scarce_lower, scarce_fit, scarce_kind};
    ShapeFleet source = source_of(fleet);
    source.candidates = scarce_candidates;
    if (memchr(scarcity.has_devices, true, fleet->count))
        source.devices = &devices;
    if (scarcity.is_capped)
        source.caps = (ShapeCaps){scarce_meter(fleet->count), scarce_part, NULL};
    return source;
}

#endif
