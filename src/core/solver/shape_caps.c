/* Keeps the meter in step with the search, and asks it about nodes. */
#include "core/solver/shape_caps.h"

/* Whether some budget is charged by how many tasks, or how much of a total, a node gets. */
static bool rates_requirement(const Meter *meter, const Part *part, const MeterPart *metered) {
    for (int kind = 0; kind < meter->kind_count && metered->timetable != METER_FREE; kind++) {
        const Tariff *tariff = &meter->kinds[kind].tariffs[metered->timetable];

        NG_FOREACH (charge, tariff->charges, tariff->count)
            NG_FOREACH (requirement, part->requirements, part->requirement_count)
                if (requirement->kind != REQUIRE_SURROGATE &&
                    shape_cap_follows_share(charge, metered) &&
                    shape_cap_grain(part, requirement, charge->term))
                    return true;
    }
    return false;
}

static const MeterPart *metered_part(const Plan *plan, const Part *part) {
    return plan->fleet->caps.part(plan->fleet->caps.state, part->source);
}

static void survey(Plan *plan, const Part *part) {
    NG_FOREACH (child, part->children, part->child_count)
        survey(plan, child);
    if (part->child_count)
        return;

    const MeterPart *metered = metered_part(plan, part);
    plan->caps->is_additive &= !metered->held_groups.count;
    plan->caps->binds_shares |=
        part->flexible && rates_requirement(plan->caps->meter, part, metered);
}

void shape_caps_plan(Plan *plan) {
    Meter *meter = plan->fleet->caps.meter;

    plan->caps = NG_NEW(CapState, 1);
    *plan->caps = (CapState){.meter = meter,
                             .is_additive = !plan->root->overlaps,
                             .leaves = NG_NEW(CapLeaf *, plan->copy_count),
                             .pledged = NG_NEW(Quantity, meter->budget_count),
                             .known_at = NG_NEW(int64_t, meter->kind_count),
                             .is_allowed = NG_NEW(bool, meter->kind_count)};
    survey(plan, plan->root);
}

bool shape_caps_bind_shares(const Plan *plan) {
    return plan->caps && plan->caps->binds_shares;
}

static NodeList eligible_nodes(Plan *plan, const Part *part, NodeList group) {
    int *nodes = BUMP_NEW(&plan->scratch, int, group.count), count = 0;

    for (int i = 0; i < group.count; i++)
        if (part->eligible[group.nodes[i]])
            nodes[count++] = group.nodes[i];
    shape_spend(plan, group.count);
    return (NodeList){count, nodes};
}

/* The least that the leaf takes of the term on all its nodes together. */
static Quantity least_total(const Copy *leaf, const char *term) {
    for (int d = 0; d < leaf->part->draw_count; d++) {
        const Draw *draw = &leaf->part->draws[d];
        Quantity total = meter_product(leaf->bases[d], leaf->least) +
                         meter_product(draw->per_task, leaf->part->source->tasks);

        if (strcmp(draw->term->name, term) == 0)
            return !draw->spread || shape_total_at_least(leaf, d, total, &total) ? total : 0;
    }
    return 0;
}

/* A budget has a floor only if it charges for every kind of node that the leaf could take. */
static void find_floors(Plan *plan, const Copy *leaf, CapLeaf *known, NodeList nodes) {
    const Meter *meter = plan->caps->meter;
    bool *is_seen = BUMP_ZERO(&plan->scratch, bool, meter->kind_count);
    int *charged = BUMP_ZERO(&plan->scratch, int, meter->budget_count), kinds = 0;

    for (int i = 0; i < nodes.count; i++) {
        const Tariff *tariff = meter_tariff(meter, nodes.nodes[i], known->part);

        if (is_seen[meter->nodes[nodes.nodes[i]].kind])
            continue;
        is_seen[meter->nodes[nodes.nodes[i]].kind] = true;
        kinds++;
        shape_spend(plan, tariff->count);
        NG_FOREACH (charge, tariff->charges, tariff->count) {
            int at = charge->budget;
            Quantity cost = meter_cost(charge, known->part, &known->least);
            Quantity shares =
                charge->term ? meter_product(least_total(leaf, charge->term), charge->rate) : 0;

            known->floors[at] = charged[at] ? NG_MIN(known->floors[at], cost) : cost;
            known->shares[at] = charged[at]++ ? NG_MIN(known->shares[at], shares) : shares;
        }
    }
    for (int at = 0; at < meter->budget_count; at++) {
        if (charged[at] < kinds)
            known->floors[at] = known->shares[at] = 0;
        known->needs[at] = NG_MAX(meter_product(known->floors[at], leaf->least), known->shares[at]);
    }
    shape_spend(plan, meter->budget_count);
}

static CapLeaf *describe_leaf(Plan *plan, const Copy *leaf, NodeList group) {
    const Part *part = leaf->part;
    int budgets = plan->caps->meter->budget_count;
    CapLeaf *known = BUMP_NEW(&plan->memory, CapLeaf, 1);
    BumpMark mark = plan->scratch.top;
    NodeList nodes = eligible_nodes(plan, part, group);

    *known = (CapLeaf){.part = metered_part(plan, part),
                       .least.items = BUMP_NEW(&plan->memory, ResourceAmount, part->draw_count),
                       .floors = BUMP_ZERO(&plan->memory, Quantity, budgets),
                       .needs = BUMP_ZERO(&plan->memory, Quantity, budgets),
                       .shares = BUMP_ZERO(&plan->memory, Quantity, budgets)};
    for (int d = 0; d < part->draw_count; d++)
        if (shape_least_share(leaf, d))
            known->least.items[known->least.count++] =
                (ResourceAmount){part->draws[d].term->name, shape_least_share(leaf, d)};
    find_floors(plan, leaf, known, nodes);
    known->most = shape_caps_most(plan, known->part, &known->least, nodes);
    plan->scratch.top = mark;
    return known;
}

/* Leaves that share a node pay for it once, but each for its own shares. */
static bool floors_fit(Plan *plan) {
    const Meter *meter = plan->caps->meter;

    for (int at = 0; at < meter->budget_count; at++) {
        Quantity sum = 0;

        for (int i = 0; i < plan->copy_count; i++) {
            const CapLeaf *known = plan->caps->leaves[i];

            if (!known)
                continue;
            sum = saturating_sum(sum, (plan->root->overlaps ? known->shares : known->needs)[at]);
            if (NG_MAX(sum, known->needs[at]) > meter->budgets[at].left)
                return false;
        }
        shape_spend(plan, plan->copy_count);
    }
    return true;
}

/* Takes all leaves for one part that asks no more of a node than any of them does. */
static bool has_enough_nodes(Plan *plan, NodeList group) {
    MeterPart common = {.is_whole = true, .is_alone = true};

    for (int i = 0; i < plan->copy_count; i++) {
        const CapLeaf *known = plan->caps->leaves[i];

        if (known && known->part->timetable != common.timetable)
            return true;
        common.is_whole &= !known || known->part->is_whole;
        common.is_alone &= !known || known->part->is_alone;
    }

    BumpMark mark = plan->scratch.top;
    int most =
        shape_caps_most(plan, &common, &(Resources){0}, eligible_nodes(plan, plan->root, group));
    plan->scratch.top = mark;
    return most >= plan->copies->least;
}

bool shape_caps_prepare(Plan *plan, NodeList group) {
    const Copy *last = NULL;

    plan->caps->version++;
    if (plan->caps->meter->overdrawn)
        return false;
    for (Copy *leaf = plan->copies; leaf < plan->copies->end; leaf++) {
        if (leaf->child_count)
            continue;

        CapLeaf *known = last && shape_alike(leaf, last) ? plan->caps->leaves[last - plan->copies]
                                                         : describe_leaf(plan, leaf, group);
        plan->caps->leaves[leaf - plan->copies] = known;
        leaf->most = NG_MIN(leaf->most, known->most);
        if (leaf->most < leaf->least || plan->stopped)
            return false;
        last = leaf;
    }
    return floors_fit(plan) && (!plan->root->child_count || has_enough_nodes(plan, group));
}

void shape_caps_take(Plan *plan, const Copy *leaf, int node) {
    const CapLeaf *known = shape_cap_leaf(plan, leaf);

    plan->caps->version++;
    meter_take(plan->caps->meter, node, known->part, &known->least);
    shape_spend(plan, plan->caps->meter->steps);
    plan->caps->meter->steps = 0;
}

void shape_caps_untake(Plan *plan) {
    plan->caps->version++;
    meter_put_back(plan->caps->meter);
}

bool shape_caps_allow(const Plan *plan, const Copy *leaf, int node) {
    CapState *caps = plan->caps;
    const CapLeaf *known = shape_cap_leaf(plan, leaf);
    const MeterNode *state = &caps->meter->nodes[node];
    bool is_typical = !state->last_use;

    caps->version += caps->asker != leaf;
    caps->asker = leaf;
    if (is_typical && caps->known_at[state->kind] == caps->version)
        return caps->is_allowed[state->kind];

    meter_take(caps->meter, node, known->part, &known->least);
    bool is_allowed = !caps->meter->overdrawn;
    meter_put_back(caps->meter);
    if (is_typical) {
        caps->known_at[state->kind] = caps->version;
        caps->is_allowed[state->kind] = is_allowed;
    }
    return is_allowed;
}

/* What the budget would charge if the node gave all that it can, beyond the least. */
static Quantity potential(const Plan *plan, const Copy *leaf, int node, const Charge *charge) {
    const Part *part = leaf->part;

    if (!shape_cap_follows_share(charge, shape_cap_leaf(plan, leaf)->part))
        return 0;
    for (int m = 0; m < part->requirement_count; m++) {
        const Requirement *requirement = &part->requirements[m];
        Quantity grain = requirement->kind == REQUIRE_SURROGATE
                             ? 0
                             : shape_cap_grain(part, requirement, charge->term);
        Quantity least = requirement->kind == REQUIRE_TASKS ? 1 : leaf->bases[requirement->draw];

        if (grain)
            return meter_product(NG_MAX(shape_weight(leaf, m, node) - least, 0),
                                 meter_product(grain, charge->rate));
    }
    return 0;
}

/*
 * A greedy attempt passes over a node whose budget the earlier ones could use up already. That is
 * no proof, and need be none, since the attempt stops if a leaf that has a node fails.
 */
bool shape_caps_accept(Plan *plan, const Copy *leaf, int node, bool commit) {
    CapState *caps = plan->caps;
    const CapLeaf *known = shape_cap_leaf(plan, leaf);
    const Tariff *tariff = meter_tariff(caps->meter, node, known->part);
    bool pledges = plan->attempt.greedy && caps->binds_shares && leaf->part->open_count;
    int others = NG_MAX(leaf->least - leaf->held - 1, 0);

    if (pledges && commit && !leaf->held)
        memset(caps->pledged, 0, sizeof(Quantity) * caps->meter->budget_count);
    NG_FOREACH (charge, tariff->charges, tariff->count) {
        Quantity left = caps->meter->budgets[charge->budget].left;
        Quantity *pledged = &caps->pledged[charge->budget];

        if (commit && pledges)
            *pledged = saturating_sum(*pledged, potential(plan, leaf, node, charge));
        if (commit)
            continue;
        if (pledges && leaf->held && *pledged && *pledged >= left)
            return false;
        if (caps->is_additive && meter_cost(charge, known->part, &known->least) +
                                         meter_product(known->floors[charge->budget], others) >
                                     left)
            return false;
    }
    return true;
}

double shape_caps_burden(const Plan *plan, const Copy *leaf, int node) {
    const CapLeaf *known = shape_cap_leaf(plan, leaf);
    const Tariff *tariff = meter_tariff(plan->caps->meter, node, known->part);
    double burden = 0;

    NG_FOREACH (charge, tariff->charges, tariff->count)
        burden += (double)(meter_cost(charge, known->part, &known->least) +
                           potential(plan, leaf, node, charge)) /
                  (double)(plan->caps->meter->budgets[charge->budget].left + 1);
    return burden;
}

uintptr_t shape_caps_likeness(const Plan *plan, const Copy *leaf) {
    return (uintptr_t)shape_cap_leaf(plan, leaf);
}
