#include "core/caps/meter.h"

Quantity meter_product(Quantity amount, Quantity rate) {
    if ((amount | rate) >> 62 && rate && amount > CAP_SATURATED / rate)
        return CAP_SATURATED;
    return NG_MIN(amount * rate, CAP_SATURATED);
}

const Tariff *meter_tariff(const Meter *meter, int node, const MeterPart *part) {
    static const Tariff none;

    return part->timetable == METER_FREE
               ? &none
               : &meter->kinds[meter->nodes[node].kind].tariffs[part->timetable];
}

static Quantity share_cost(const Charge *charge, const MeterPart *part, const Resources *share) {
    if (!charge->term)
        return 0;
    return meter_product(part->is_whole ? charge->capacity : resources_amount(share, charge->term),
                         charge->rate);
}

Quantity meter_cost(const Charge *charge, const MeterPart *part, const Resources *share) {
    return charge->once +
           (part->is_alone && !charge->is_pool ? charge->alone : share_cost(charge, part, share));
}

static bool lies_in(const MeterUse *use, int slice) {
    return id_list_find(&use->part->slices, slice) >= 0;
}

/* How a node is used in one slice. */
typedef enum Tenancy {
    NODE_UNUSED,
    NODE_SHARED,
    NODE_ALONE,
} Tenancy;

static Tenancy tenancy_of(const Meter *meter, const MeterNode *node, int slice) {
    const MeterKind *kind = &meter->kinds[node->kind];
    Tenancy tenancy = NODE_UNUSED;

    NG_FOREACH (group, kind->groups, kind->group_count)
        if (meter->groups[*group].holds[slice])
            return NODE_ALONE;
    for (int at = node->last_use; at && tenancy != NODE_ALONE; at = meter->uses[at - 1].previous)
        if (lies_in(&meter->uses[at - 1], slice))
            tenancy = meter->uses[at - 1].part->is_alone ? NODE_ALONE : NODE_SHARED;
    return tenancy;
}

Quantity meter_rate(const Meter *meter, int node, const MeterPart *part, const Charge *charge) {
    const MeterNode *state = &meter->nodes[node];
    Quantity rate = charge->rate;

    NG_FOREACH (slice, part->slices.items, charge->is_pool ? 0 : part->slices.count) {
        const Tariff *tariff = &meter->kinds[state->kind].tariffs[*slice];

        if (tenancy_of(meter, state, (int)*slice) != NODE_ALONE)
            continue;
        NG_FOREACH (own, tariff->charges, tariff->count)
            rate -= own->budget == charge->budget ? own->rate : 0;
    }
    return rate;
}

static void spend(Meter *meter, const Charge *charge, Quantity cost) {
    Quantity *left = &meter->budgets[charge->budget].left;

    meter->overdrawn -= *left < 0;
    *left -= cost;
    meter->overdrawn += *left < 0;
}

/* A pool charges each use for itself, by its own timetable. A sign of -1 refunds that. */
static void charge_pools(Meter *meter, const MeterUse *use, int sign) {
    const Tariff *tariff = meter_tariff(meter, use->node, use->part);

    NG_FOREACH (charge, tariff->charges, tariff->count)
        if (charge->is_pool)
            spend(meter, charge, sign * share_cost(charge, use->part, use->share));
}

/* Charges the limits all that the node costs in the slice as it is used now, or refunds that. */
static void charge_slice(Meter *meter, const MeterNode *node, int slice, int sign) {
    const Tariff *tariff = &meter->kinds[node->kind].tariffs[slice];
    Tenancy tenancy = tenancy_of(meter, node, slice);

    if (tenancy == NODE_UNUSED)
        return;
    meter->steps += 1 + tariff->count;
    NG_FOREACH (charge, tariff->charges, tariff->count) {
        Quantity cost = charge->once + (tenancy == NODE_ALONE ? charge->alone : 0);

        if (charge->is_pool)
            continue;
        for (int at = tenancy == NODE_SHARED ? node->last_use : 0; at;) {
            const MeterUse *use = &meter->uses[at - 1];

            if (lies_in(use, slice))
                cost = saturating_sum(cost, share_cost(charge, use->part, use->share));
            at = use->previous;
        }
        spend(meter, charge, sign * cost);
    }
}

/* Makes `last_use` the latest use of the node, of which `use` is the one that comes or goes. */
static void set_last_use(Meter *meter, const MeterUse *use, int last_use) {
    MeterNode *node = &meter->nodes[use->node];
    const IdList *slices = &use->part->slices;

    NG_FOREACH (slice, slices->items, slices->count)
        charge_slice(meter, node, (int)*slice, -1);
    node->last_use = last_use;
    NG_FOREACH (slice, slices->items, slices->count)
        charge_slice(meter, node, (int)*slice, 1);
}

static bool holds_property(const MeterPart *part, const char *property) {
    NG_FOREACH (name, part->held_groups.names, part->held_groups.count)
        if (strcmp(*name, property) == 0)
            return true;
    return false;
}

/* Only the first hold on a group, and the end of the last, change what its nodes cost. */
static void hold_group(Meter *meter, MeterGroup *group, int slice, int sign) {
    int changed = group->holds[slice] == (sign > 0 ? 0 : 1) ? group->count : 0;

    NG_FOREACH (member, group->members, changed)
        charge_slice(meter, &meter->nodes[*member], slice, -1);
    group->holds[slice] += sign;
    NG_FOREACH (member, group->members, changed) {
        meter->nodes[*member].holds += sign;
        charge_slice(meter, &meter->nodes[*member], slice, 1);
    }
}

static void hold_groups(Meter *meter, const MeterUse *use, int sign) {
    const MeterKind *kind = &meter->kinds[meter->nodes[use->node].kind];

    NG_FOREACH (number, kind->groups, kind->group_count)
        if (holds_property(use->part, meter->groups[*number].property))
            NG_FOREACH (slice, use->part->slices.items, use->part->slices.count)
                hold_group(meter, &meter->groups[*number], (int)*slice, sign);
}

void meter_take(Meter *meter, int node, const MeterPart *part, const Resources *share) {
    MeterUse use = {
        .node = node, .previous = meter->nodes[node].last_use, .part = part, .share = share};

    NG_PUSH(meter->uses, meter->use_count, meter->use_capacity, use);
    if (part->timetable == METER_FREE)
        return;
    NG_ASSERT(part->slices.count > 0);
    set_last_use(meter, &use, meter->use_count);
    charge_pools(meter, &use, 1);
    hold_groups(meter, &use, 1);
}

void meter_put_back(Meter *meter) {
    NG_ASSERT(meter->use_count > 0);

    const MeterUse *use = &meter->uses[--meter->use_count];
    if (use->part->timetable == METER_FREE)
        return;
    hold_groups(meter, use, -1);
    charge_pools(meter, use, -1);
    set_last_use(meter, use, use->previous);
}
