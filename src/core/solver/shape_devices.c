/*
 * Devices that several leaves share. What one leaf alone can take of a node is known beforehand,
 * as Draw.free. Whether several fit together is bin packing, and is asked of the fleet.
 */
#include "core/solver/shape_model.h"

static int draw_on(const Part *part, const Term *term) {
    for (int d = 0; d < part->draw_count; d++)
        if (part->draws[d].term == term)
            return d;
    return -1;
}

/* Whether the node's devices hold what `leaf` wants of a term, beside what other leaves have. */
static bool fits_beside(Plan *plan, const Copy *leaf, int draw, int node, int tasks,
                        Quantity amount) {
    const Term *term = leaf->part->draws[draw].term;
    int latest = plan->last_use ? plan->last_use[node] - 1 : -1, count = 1;

    if (!amount || !term->has_devices || !term->has_devices[node])
        return true;
    for (int use = latest; use >= 0; use = plan->uses[use].previous)
        count++;

    BumpMark mark = plan->scratch.top;
    ShapeDeviceUse *uses = BUMP_NEW(&plan->scratch, ShapeDeviceUse, count), *end = uses + count;
    ShapeDeviceUse *first = end;
    int64_t steps = count;

    *--first = (ShapeDeviceUse){leaf->part->source, tasks, amount};
    for (int use = latest; use >= 0; use = plan->uses[use].previous) {
        const Use *other = &plan->uses[use];
        int d = other->leaf == leaf ? -1 : draw_on(other->leaf->part, term);

        if (d >= 0 && shape_shares_of(plan, use)[d])
            *--first = (ShapeDeviceUse){other->leaf->part->source, other->tasks,
                                        shape_shares_of(plan, use)[d]};
    }

    ShapeVerdict verdict = plan->fleet->devices->fit(plan->fleet->state, node, term->name, first,
                                                     (int)(end - first), &steps);
    plan->scratch.top = mark;
    plan->inexact |= verdict == SHAPE_UNDECIDED;
    shape_spend(plan, steps);
    return verdict == SHAPE_FITS;
}

bool shape_devices_take(Plan *plan, const Copy *leaf, int node, int tasks) {
    for (int d = 0; d < leaf->part->draw_count; d++)
        if (!fits_beside(plan, leaf, d, node, tasks,
                         leaf->bases[d] + leaf->part->draws[d].per_task * tasks))
            return false;
    return true;
}

Quantity shape_devices_capacity(Plan *plan, const Copy *leaf, const Requirement *requirement,
                                int node, Quantity most) {
    Quantity fitting = 0;

    for (Quantity probe = most; fitting < most; probe = most - (most - fitting) / 2) {
        if (requirement->kind == REQUIRE_TASKS
                ? shape_devices_take(plan, leaf, node, (int)probe)
                : fits_beside(plan, leaf, requirement->draw, node, 0, probe))
            fitting = probe;
        else
            most = probe - 1;
    }

    const RangeSet *allowed =
        requirement->kind == REQUIRE_TERM ? leaf->part->draws[requirement->draw].per_node : NULL;
    return !allowed || rangeset_at_most(allowed, fitting, &fitting) ? fitting : 0;
}

/* Of the nodes with devices, one at most may give a part of a device: the total's own fraction. */
static bool is_split_whole(const Plan *plan, const Copy *leaf, int draw) {
    const bool *has_devices = leaf->part->draws[draw].term->has_devices;
    Quantity total = 0, fractions = 0;
    int count = 0;

    for (int use = leaf->first_use; use < leaf->first_use + leaf->held; use++) {
        Quantity share = shape_shares_of(plan, use)[draw];

        total += share;
        if (has_devices[plan->uses[use].node] && share % QUANTITY_ONE) {
            fractions += share % QUANTITY_ONE;
            count++;
        }
    }
    return !count || (count == 1 && fractions == total % QUANTITY_ONE);
}

bool shape_devices_hold_totals(Plan *plan) {
    for (int index = 0; index < plan->use_count; index++) {
        const Use *use = &plan->uses[index];

        for (int d = 0; d < use->leaf->part->draw_count; d++) {
            const Draw *draw = &use->leaf->part->draws[d];

            if (!draw->spread || !draw->term->has_devices)
                continue;
            if ((index == use->leaf->first_use && shape_splits_whole(draw) &&
                 !is_split_whole(plan, use->leaf, d)) ||
                !fits_beside(plan, use->leaf, d, use->node, 0, shape_shares_of(plan, index)[d])) {
                plan->inexact = true;
                return false;
            }
        }
    }
    return true;
}
