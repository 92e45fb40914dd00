/*
 * Splits the tasks and totals of all placed leaves within the budgets, where the ordinary split
 * overdraws one. Each leaf's tasks, and each of its totals, is a commodity to be spread over its
 * nodes. The rows that bound the amounts are the budgets and, if leaves share nodes, their room.
 *
 * If the rows of a commodity are laminar, its amounts form a polymatroid, and the greedy algorithm
 * decides. Anything else is searched depth first.
 */
#include "core/solver/shape_caps.h"

#include "core/base/key_table.h"
#include "core/solver/shape_rules.h"

typedef struct SplitRow {
    Quantity room, left;
    Quantity rate; /* That of its first amount. */
    int size, parent;
} SplitRow;

typedef struct SplitLink {
    int row;
    Quantity rate;
} SplitLink;

/* What one use takes of one commodity, beyond its least. */
typedef struct SplitAmount {
    int use, commodity;
    Quantity low, high, value;
    Quantity later; /* What the later amounts of the commodity could take. */
    int link_count;
    SplitLink *links;
} SplitAmount;

typedef struct Commodity {
    const Copy *leaf;
    const Requirement *requirement;
    const Draw *draw; /* NULL for tasks. */
    Quantity need, missing, grain;
    int first, end; /* Its amounts. */
} Commodity;

typedef struct CapSplit {
    Plan *plan;
    int commodity_count, amount_count;
    Commodity *commodities;
    SplitAmount *amounts;
    KeyTable row_keys;
    uint32_t row_capacity;
    SplitRow *rows;
    bool is_exact; /* A failure of the search would be a proof. */
    bool respects_gaps;
} CapSplit;

/* Whether the shares as they are split now overdraw no budget. */
static bool present_shares_fit(Plan *plan) {
    const Meter *meter = plan->caps->meter;
    Quantity *extra = BUMP_ZERO(&plan->scratch, Quantity, meter->budget_count);

    shape_spend(plan, plan->use_count + meter->budget_count / 8);
    for (int use = 0; use < plan->use_count; use++) {
        const Copy *leaf = plan->uses[use].leaf;
        int node = plan->uses[use].node;
        const MeterPart *metered = shape_cap_leaf(plan, leaf)->part;
        const Tariff *tariff = meter_tariff(meter, node, metered);

        NG_FOREACH (charge, tariff->charges, leaf->part->flexible ? tariff->count : 0) {
            for (int d = 0; d < leaf->part->draw_count && charge->term; d++)
                if (strcmp(leaf->part->draws[d].term->name, charge->term) == 0)
                    extra[charge->budget] +=
                        meter_product(shape_shares_of(plan, use)[d] - shape_least_share(leaf, d),
                                      meter_rate(meter, node, metered, charge));
            if (extra[charge->budget] > meter->budgets[charge->budget].left)
                return false;
        }
    }
    return true;
}

static void link_row(CapSplit *split, SplitAmount *amount, const Ref *key, Quantity room,
                     Quantity rate) {
    uint32_t count = split->row_keys.count, row = key_table_add(&split->row_keys, key);

    if (row == count)
        NG_PUSH(split->rows, count, split->row_capacity, ((SplitRow){.room = room}));
    amount->links[amount->link_count++] = (SplitLink){(int)row, rate};
}

static Quantity room_beside_least(const Plan *plan, const Term *term, int node) {
    Quantity room = term->free[node];

    for (int use = plan->last_use[node] - 1; use >= 0; use = plan->uses[use].previous) {
        const Copy *leaf = plan->uses[use].leaf;

        for (int d = 0; d < leaf->part->draw_count; d++)
            room -= leaf->part->draws[d].term == term ? shape_least_share(leaf, d) : 0;
    }
    return NG_MAX(room, 0);
}

static void link_rows(CapSplit *split, SplitAmount *amount, const Commodity *commodity) {
    Plan *plan = split->plan;
    const Meter *meter = plan->caps->meter;
    const Part *part = commodity->leaf->part;
    int node = plan->uses[amount->use].node;
    const MeterPart *metered = shape_cap_leaf(plan, commodity->leaf)->part;
    const Tariff *tariff = meter_tariff(meter, node, metered);

    amount->links = BUMP_NEW(&plan->scratch, SplitLink, tariff->count + part->draw_count);
    NG_FOREACH (charge, tariff->charges, tariff->count) {
        Quantity rate = meter_product(shape_cap_grain(part, commodity->requirement, charge->term),
                                      meter_rate(meter, node, metered, charge));
        if (rate)
            link_row(split, amount, (Ref[]){0, (Ref)charge->budget},
                     meter->budgets[charge->budget].left, rate);
    }
    for (int t = 0; t < plan->term_count && plan->root->overlaps; t++) {
        Quantity rate = shape_cap_grain(part, commodity->requirement, plan->terms[t]->name);
        if (rate)
            link_row(split, amount, (Ref[]){(Ref)t + 1, (Ref)node},
                     room_beside_least(plan, plan->terms[t], node), rate);
    }
    shape_spend(plan, 4 + tariff->count);
}

/* What the node could supply if no other leaf were on it. */
static Quantity capacity_alone(Plan *plan, const Commodity *commodity, int node) {
    const Part *part = commodity->leaf->part;
    Quantity **taken = BUMP_NEW(&plan->scratch, Quantity *, part->draw_count);

    for (int d = 0; d < part->draw_count; d++) {
        taken[d] = part->draws[d].term->taken;
        part->draws[d].term->taken = NULL;
    }

    Quantity capacity = shape_capacity(part, commodity->leaf->bases, commodity->requirement, node);
    for (int d = 0; d < part->draw_count; d++)
        part->draws[d].term->taken = taken[d];
    return capacity;
}

static bool has_gaps(const Commodity *commodity) {
    return commodity->draw && commodity->draw->per_node && commodity->draw->per_node->count > 1;
}

static Quantity base_of(const Commodity *commodity) {
    return commodity->draw ? commodity->leaf->bases[commodity->requirement->draw] : 1;
}

static void add_commodity(CapSplit *split, const Copy *leaf, const Requirement *requirement) {
    Plan *plan = split->plan;
    Commodity *commodity = &split->commodities[split->commodity_count];
    Quantity total = leaf->part->source->tasks, later = 0;

    *commodity =
        (Commodity){.leaf = leaf, .requirement = requirement, .first = split->amount_count};
    if (requirement->kind == REQUIRE_TERM) {
        commodity->draw = &leaf->part->draws[requirement->draw];
        shape_total_at_least(leaf, requirement->draw, base_of(commodity) * leaf->held, &total);
    }
    commodity->need = total - base_of(commodity) * leaf->held;
    commodity->end = split->amount_count += leaf->held;
    for (int i = leaf->held - 1; i >= 0; i--) {
        SplitAmount *amount = &split->amounts[commodity->first + i];
        int use = leaf->first_use + i;

        *amount = (SplitAmount){
            .use = use,
            .commodity = split->commodity_count,
            .high = NG_MAX(
                capacity_alone(plan, commodity, plan->uses[use].node) - base_of(commodity), 0),
            .later = later};
        later += amount->high;
        link_rows(split, amount, commodity);
    }
    split->commodity_count++;
}

static CapSplit list_amounts(Plan *plan) {
    CapSplit split = {.plan = plan, .row_keys.width = 2};
    size_t width = (size_t)plan->share_width + 1;

    split.commodities = BUMP_NEW(&plan->scratch, Commodity, plan->leaf_count * width);
    split.amounts = BUMP_NEW(&plan->scratch, SplitAmount, plan->use_count * width);
    for (int use = 0; use < plan->use_count; use += plan->uses[use].leaf->held) {
        const Copy *leaf = plan->uses[use].leaf;

        NG_FOREACH (requirement, leaf->part->requirements, leaf->part->requirement_count)
            if (requirement->kind != REQUIRE_SURROGATE)
                add_commodity(&split, leaf, requirement);
    }
    return split;
}

/* Whether any two rows of these amounts are nested or disjoint, and each has a single rate. */
static bool is_laminar(const CapSplit *split, int first, int end) {
    SplitAmount *amounts = &split->amounts[first];
    int count = end - first;

    NG_FOREACH (amount, amounts, count)
        NG_FOREACH (link, amount->links, amount->link_count)
            split->rows[link->row].size = split->rows[link->row].parent = 0;
    NG_FOREACH (amount, amounts, count) {
        NG_FOREACH (link, amount->links, amount->link_count) {
            SplitRow *row = &split->rows[link->row];

            if (row->size++ && row->rate != link->rate)
                return false;
            row->rate = link->rate;
        }
    }
    /* All amounts of a row must agree on the next larger row. */
    NG_FOREACH (amount, amounts, count) {
        shape_spend(split->plan, (int64_t)amount->link_count * amount->link_count);
        NG_FOREACH (link, amount->links, amount->link_count) {
            int64_t rank = split->rows[link->row].size * (INT64_C(1) << 32) + link->row;
            int64_t next = INT64_MAX;

            NG_FOREACH (other, amount->links, amount->link_count) {
                int64_t other_rank = split->rows[other->row].size * (INT64_C(1) << 32) + other->row;
                next = other_rank > rank ? NG_MIN(next, other_rank) : next;
            }

            int parent = next == INT64_MAX ? -1 : (int)(next & INT32_MAX) + 1;
            if (split->rows[link->row].parent && split->rows[link->row].parent != parent)
                return false;
            split->rows[link->row].parent = parent;
        }
    }
    return true;
}

static void give(const CapSplit *split, SplitAmount *amount, Quantity value) {
    NG_FOREACH (link, amount->links, amount->link_count)
        split->rows[link->row].left -= (value - amount->value) * link->rate;
    split->commodities[amount->commodity].missing -= value - amount->value;
    amount->value = value;
}

static bool is_of_devices(const Commodity *commodity) {
    return commodity->draw && shape_splits_whole(commodity->draw);
}

static Quantity unit_of(const Commodity *commodity) {
    return is_of_devices(commodity) ? QUANTITY_ONE : commodity->draw ? commodity->draw->unit : 1;
}

static void start_over(CapSplit *split, bool is_whole) {
    NG_FOREACH (row, split->rows, split->row_keys.count)
        row->left = row->room;
    NG_FOREACH (amount, split->amounts, split->amount_count)
        amount->value = amount->low = 0;
    NG_FOREACH (commodity, split->commodities, split->commodity_count) {
        commodity->missing = commodity->need;
        commodity->grain = commodity->draw && unit_of(commodity) == 1 && is_whole
                               ? QUANTITY_ONE
                               : unit_of(commodity);
    }
}

/* The greatest value up to `most` that the amount could have now, or one below its low. */
static Quantity greatest_value(const CapSplit *split, const SplitAmount *amount, Quantity most) {
    const Commodity *commodity = &split->commodities[amount->commodity];
    Quantity rest = amount->value + commodity->missing, member;

    most = NG_MIN(most, amount->high);
    NG_FOREACH (link, amount->links, amount->link_count)
        most = NG_MIN(most, amount->value + split->rows[link->row].left / link->rate);
    if (most < amount->low)
        return -1;
    most = most >= rest ? rest : most - (most - amount->low) % commodity->grain;
    if (!split->respects_gaps || !has_gaps(commodity))
        return most;
    return rangeset_at_most(commodity->draw->per_node, base_of(commodity) + most, &member)
               ? member - base_of(commodity)
               : -1;
}

/* Gives each amount the most that it can take, and with `backtracks` then less and less. */
static bool fill(CapSplit *split, int first, int end, bool backtracks) {
    int at = first;

    for (bool forward = true; at >= first && at < end; at += forward ? 1 : -1) {
        SplitAmount *amount = &split->amounts[at];
        const Commodity *commodity = &split->commodities[amount->commodity];
        Quantity value = greatest_value(split, amount,
                                        forward ? amount->high : amount->value - commodity->grain);

        forward = shape_spend(split->plan, 2 + amount->link_count) && value >= amount->low &&
                  amount->value + commodity->missing - value <= amount->later;
        if (!forward && (!backtracks || split->plan->stopped))
            return false;
        give(split, amount, forward ? value : amount->low);
    }
    return at == end;
}

/* A node must get something, so one that has no least share gets a grain of some total. */
static bool give_first_grains(CapSplit *split) {
    NG_FOREACH (commodity, split->commodities, split->commodity_count) {
        const Copy *leaf = commodity->leaf;
        const Commodity *end = commodity;
        bool is_plenty = false;

        if (shape_cap_leaf(split->plan, leaf)->least.count ||
            commodity->requirement != leaf->part->requirements)
            continue;
        for (; end < split->commodities + split->commodity_count && end->leaf == leaf; end++)
            is_plenty |= end->need >= unit_of(end) * leaf->held;
        split->is_exact &= !is_plenty || end == commodity + 1;
        for (int i = 0; i < leaf->held && is_plenty; i++) {
            const Commodity *giver = commodity;

            while (giver < end && greatest_value(split, &split->amounts[giver->first + i],
                                                 QUANTITY_MAX) < giver->grain)
                giver++;
            if (giver == end)
                return false;
            split->amounts[giver->first + i].low = giver->grain;
            give(split, &split->amounts[giver->first + i], giver->grain);
        }
    }
    return true;
}

/*
 * With laminar rows this is a flow, which has a solution in multiples of any number that divides
 * all its bounds. Other rows are exact only with the smallest grain, which only tasks and totals in
 * fixed steps can afford.
 */
static void coarsen_grains(CapSplit *split, bool is_flow) {
    Quantity divisor = 0;
    bool is_fine = false;

    NG_FOREACH (commodity, split->commodities, split->commodity_count) {
        if (!commodity->draw || unit_of(commodity) > 1)
            continue;
        is_fine = true;
        divisor = shape_common_divisor(divisor, commodity->missing);
        NG_FOREACH (amount, &split->amounts[commodity->first], commodity->end - commodity->first) {
            divisor = shape_common_divisor(divisor, amount->high - amount->low);
            NG_FOREACH (link, amount->links, amount->link_count)
                divisor = shape_common_divisor(divisor, split->rows[link->row].left / link->rate);
        }
    }
    NG_FOREACH (commodity, split->commodities, split->commodity_count) {
        bool is_coarsened = commodity->draw && unit_of(commodity) == 1;

        commodity->grain = is_coarsened ? NG_MAX(divisor, 1) : commodity->grain;
        split->is_exact &= !is_fine || divisor <= 1 || (is_flow && is_coarsened);
    }
}

static bool find_split(CapSplit *split) {
    Plan *plan = split->plan;

    start_over(split, true);
    split->respects_gaps = true;
    if (give_first_grains(split) && fill(split, 0, split->amount_count, false))
        return true;

    bool has_any_gaps = false;
    split->respects_gaps = false;
    NG_FOREACH (commodity, split->commodities, split->commodity_count) {
        has_any_gaps |= has_gaps(commodity);
        start_over(split, false);
        if (!has_gaps(commodity) && !fill(split, commodity->first, commodity->end, false) &&
            is_laminar(split, commodity->first, commodity->end))
            return false;
    }

    bool is_flow = is_laminar(split, 0, split->amount_count);
    bool is_polymatroid = is_flow && split->commodity_count == 1 && !has_any_gaps;
    split->is_exact = !has_any_gaps;
    split->respects_gaps = true;
    start_over(split, false);

    bool is_found = give_first_grains(split);
    if (is_found && !is_polymatroid)
        coarsen_grains(split, is_flow);
    is_found = is_found && fill(split, 0, split->amount_count, !is_polymatroid);
    plan->inexact |= !is_found && !split->is_exact;
    return is_found;
}

/* Every leaf has been left by now, so what it has taken is on record. */
static void set_share(Plan *plan, int use, int draw, Quantity amount) {
    Quantity *share = &shape_shares_of(plan, use)[draw];

    if (plan->root->overlaps)
        plan->uses[use].leaf->part->draws[draw].term->taken[plan->uses[use].node] +=
            amount - *share;
    *share = amount;
}

static void keep_split(const CapSplit *split) {
    Plan *plan = split->plan;

    NG_FOREACH (amount, split->amounts, split->amount_count) {
        const Commodity *commodity = &split->commodities[amount->commodity];
        const Copy *leaf = commodity->leaf;

        if (commodity->draw) {
            set_share(plan, amount->use, commodity->requirement->draw,
                      base_of(commodity) + amount->value);
            continue;
        }
        plan->uses[amount->use].tasks = 1 + (int)amount->value;
        for (int d = 0; d < leaf->part->draw_count; d++)
            if (leaf->part->draws[d].per_task)
                set_share(plan, amount->use, d,
                          shape_least_share(leaf, d) +
                              leaf->part->draws[d].per_task * amount->value);
    }
}

/* The other nodes could give fractions, which are not tried beside whole devices. */
static bool is_all_devices(const CapSplit *split, const Commodity *commodity) {
    for (int at = commodity->first; at < commodity->end; at++)
        if (!commodity->draw->term->has_devices[split->plan->uses[split->amounts[at].use].node])
            return false;
    return true;
}

static bool split_within_budgets(Plan *plan, bool keep) {
    BumpMark mark = plan->scratch.top;
    bool fits = present_shares_fit(plan);

    if (!fits) {
        CapSplit split = list_amounts(plan);

        fits = find_split(&split);
        NG_FOREACH (commodity, split.commodities, split.commodity_count)
            plan->inexact |=
                !fits && is_of_devices(commodity) && !is_all_devices(&split, commodity);
        if (fits && keep)
            keep_split(&split);
        if (fits && keep && plan->checks_devices && !shape_devices_hold_totals(plan)) {
            plan->inexact = true;
            fits = false;
        }
        key_table_free(&split.row_keys);
        ng_free(split.rows);
    }
    plan->scratch.top = mark;
    return fits;
}

bool shape_caps_may_split(Plan *plan) {
    return split_within_budgets(plan, false);
}

bool shape_caps_split(Plan *plan) {
    BumpMark mark = plan->scratch.top;
    Quantity *shares = BUMP_NEW(&plan->scratch, Quantity, plan->use_count * plan->share_width);
    int *tasks = BUMP_NEW(&plan->scratch, int, plan->use_count);

    memcpy(shares, plan->shares, sizeof(Quantity) * plan->use_count * plan->share_width);
    for (int use = 0; use < plan->use_count; use++)
        tasks[use] = plan->uses[use].tasks;

    bool fits = (!plan->attempt.deferred || shape_split_jointly(plan, true)) &&
                split_within_budgets(plan, true);
    for (int use = 0; use < plan->use_count && !fits; use++) {
        plan->uses[use].tasks = tasks[use];
        for (int d = 0; d < plan->uses[use].leaf->part->draw_count; d++)
            set_share(plan, use, d, shares[use * plan->share_width + d]);
    }
    plan->scratch.top = mark;
    return fits;
}
