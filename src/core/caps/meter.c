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

static bool is_alone(const Meter *meter, const MeterNode *node) {
    bool alone = node->holds > 0;

    for (int at = node->last_use; at && !alone; at = meter->uses[at - 1].previous)
        alone = meter->uses[at - 1].part->is_alone;
    return alone;
}

Quantity meter_rate(const Meter *meter, int node, const Charge *charge) {
    return charge->is_pool || !is_alone(meter, &meter->nodes[node]) ? charge->rate : 0;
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

/* Charges the limits all that the node costs as it is used now, or refunds that. */
static void charge_node(Meter *meter, const MeterNode *node, int sign) {
    if (!node->last_use && !node->holds)
        return;

    int timetable = node->last_use ? meter->uses[node->last_use - 1].part->timetable : 0;
    const Tariff *tariff = &meter->kinds[node->kind].tariffs[timetable];
    bool alone = is_alone(meter, node);

    meter->steps += 1 + tariff->count;
    NG_FOREACH (charge, tariff->charges, tariff->count) {
        Quantity cost = charge->once + (alone ? charge->alone : 0);

        if (charge->is_pool)
            continue;
        for (int at = node->last_use; at && !alone; at = meter->uses[at - 1].previous)
            cost = saturating_sum(
                cost, share_cost(charge, meter->uses[at - 1].part, meter->uses[at - 1].share));
        spend(meter, charge, sign * cost);
    }
}

static bool holds_property(const MeterPart *part, const char *property) {
    NG_FOREACH (name, part->held_groups.names, part->held_groups.count)
        if (strcmp(*name, property) == 0)
            return true;
    return false;
}

static void hold_groups(Meter *meter, const MeterUse *use, int sign) {
    const MeterKind *kind = &meter->kinds[meter->nodes[use->node].kind];

    NG_FOREACH (number, kind->groups, kind->group_count) {
        MeterGroup *group = &meter->groups[*number];

        if (!holds_property(use->part, group->property) ||
            (sign > 0 ? group->holds++ : --group->holds) > 0)
            continue;
        NG_FOREACH (member, group->members, group->count) {
            MeterNode *node = &meter->nodes[*member];

            charge_node(meter, node, -1);
            node->holds += sign;
            charge_node(meter, node, 1);
        }
    }
}

void meter_take(Meter *meter, int node, const MeterPart *part, const Resources *share) {
    MeterNode *taken = &meter->nodes[node];
    MeterUse use = {.node = node, .previous = taken->last_use, .part = part, .share = share};

    NG_PUSH(meter->uses, meter->use_count, meter->use_capacity, use);
    if (part->timetable == METER_FREE)
        return;
    charge_node(meter, taken, -1);
    taken->last_use = meter->use_count;
    charge_node(meter, taken, 1);
    charge_pools(meter, &use, 1);
    hold_groups(meter, &use, 1);
}

void meter_put_back(Meter *meter) {
    NG_ASSERT(meter->use_count > 0);

    const MeterUse *use = &meter->uses[--meter->use_count];
    MeterNode *taken = &meter->nodes[use->node];

    if (use->part->timetable == METER_FREE)
        return;
    hold_groups(meter, use, -1);
    charge_pools(meter, use, -1);
    charge_node(meter, taken, -1);
    taken->last_use = use->previous;
    charge_node(meter, taken, 1);
}
