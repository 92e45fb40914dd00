/*
 * How much some nodes can supply within the budgets. Each family of budgets is relaxed to
 * independent knapsacks, one for each budget, and the family that allows the least decides.
 */
#include "core/solver/shape_caps.h"

#include "core/base/key_table.h"
#include "core/base/sort.h"

/* Nodes that are alike in kind and weight. */
typedef struct SupplyItem {
    int node, count;
    Quantity weight;
    bool is_taken;   /* The leaf has them already, and has paid for their least shares. */
    bool is_unknown; /* Another leaf has them, so they may cost nothing more. */
} SupplyItem;

typedef struct SupplyEntry {
    int budget;
    const SupplyItem *item;
    Quantity cost; /* Of taking one. */
    Quantity rate; /* Of each unit of weight. */
} SupplyEntry;

typedef struct Supply {
    Plan *plan;
    const MeterPart *part;
    const Resources *least;
    const Copy *leaf;
    const Requirement *requirement; /* NULL if each node weighs one. */
    KeyTable keys;
    SupplyItem *items;
} Supply;

static void add_node(Supply *supply, int node, bool is_taken) {
    const MeterNode *state = &supply->plan->caps->meter->nodes[node];
    const Copy *leaf = supply->leaf;
    SupplyItem item = {
        .node = node,
        .weight =
            supply->requirement
                ? shape_weight(leaf, (int)(supply->requirement - leaf->part->requirements), node)
                : 1,
        .is_taken = is_taken,
        .is_unknown =
            !supply->plan->caps->is_additive && (is_taken || state->last_use || state->holds)};
    Ref key[] = {(Ref)state->kind * 4 + item.is_taken * 2 + item.is_unknown, (Ref)item.weight,
                 (Ref)(item.weight >> 32), (Ref)(item.weight >> 64)};
    uint32_t known = supply->keys.count, number = key_table_add(&supply->keys, key);

    if (number == known)
        supply->items[number] = item;
    supply->items[number].count++;
}

static int by_budget_and_cost(const void *left, const void *right) {
    const SupplyEntry *a = left, *b = right;

    return a->budget != b->budget ? NG_COMPARE(a->budget, b->budget) : NG_COMPARE(a->cost, b->cost);
}

static int by_falling_weight(const void *a, const void *b) {
    return NG_COMPARE(((const SupplyEntry *)b)->item->weight,
                      ((const SupplyEntry *)a)->item->weight);
}

/* An item counts towards only the first budget of each family that charges for it. */
static SupplyEntry *list_entries(const Supply *supply, size_t *count) {
    const Meter *meter = supply->plan->caps->meter;
    size_t most = 0;

    NG_FOREACH (item, supply->items, supply->keys.count)
        most += (size_t)meter_tariff(meter, item->node, supply->part)->count;

    SupplyEntry *entries = BUMP_NEW(&supply->plan->scratch, SupplyEntry, most);
    NG_FOREACH (item, supply->items, supply->keys.count) {
        const Tariff *tariff = meter_tariff(meter, item->node, supply->part);
        int family = -1;

        NG_FOREACH (charge, tariff->charges, item->is_unknown ? 0 : tariff->count) {
            bool has_rate = supply->requirement && shape_cap_follows_share(charge, supply->part);
            Quantity grain =
                has_rate ? shape_cap_grain(supply->leaf->part, supply->requirement, charge->term)
                         : 0;

            if (meter->budgets[charge->budget].family == family)
                continue;
            family = meter->budgets[charge->budget].family;
            entries[(*count)++] =
                (SupplyEntry){charge->budget, item,
                              item->is_taken ? 0 : meter_cost(charge, supply->part, supply->least),
                              meter_product(grain, charge->rate)};
        }
    }
    ng_sort(entries, *count, sizeof(SupplyEntry), by_budget_and_cost);
    shape_spend(supply->plan, 4 * (int64_t)most);
    return entries;
}

/* For entries that all cost something, in the order of their costs. It reorders them. */
static Quantity knapsack_bound(SupplyEntry *entries, size_t count, Quantity left) {
    Quantity affordable = 0, unspent = left, by_ratio = 0, by_count = 0;

    NG_FOREACH (entry, entries, count) {
        Quantity taken = NG_MIN(entry->item->count, shape_divide(unspent, entry->cost));
        Quantity scaled = meter_product(left, entry->item->weight);

        affordable += taken;
        unspent -= taken * entry->cost;
        by_ratio = NG_MAX(by_ratio, scaled == CAP_SATURATED ? scaled : scaled / entry->cost);
    }
    ng_sort(entries, count, sizeof(SupplyEntry), by_falling_weight);
    NG_FOREACH (entry, entries, count) {
        Quantity taken = NG_MIN(entry->item->count, affordable);

        affordable -= taken;
        by_count += taken * entry->item->weight;
    }
    return NG_MIN(by_count, by_ratio);
}

/* How much less than their weights the entries of one budget can supply. */
static Quantity loss_in(const Supply *supply, SupplyEntry *entries, size_t count) {
    Quantity left = NG_MAX(supply->plan->caps->meter->budgets[entries->budget].left, 0);
    Quantity weights = 0, most = 0, paid_for = 0, rate = entries->rate;
    size_t free_count = 0;

    NG_FOREACH (entry, entries, count) {
        weights += entry->item->weight * entry->item->count;
        most += entry->cost ? 0 : entry->item->weight * entry->item->count;
        free_count += !entry->cost;
        paid_for += entry->item->is_taken ? entry->item->count : 0;
        rate = NG_MIN(rate, entry->rate);
    }
    most += knapsack_bound(entries + free_count, count - free_count, left);
    if (rate && supply->requirement->kind == REQUIRE_TERM)
        paid_for *= supply->leaf->bases[supply->requirement->draw];
    if (rate)
        most = NG_MIN(most, paid_for + left / rate);
    return weights - most;
}

/* The pool is of nodes that the leaf may still take. Without a leaf, it is taken as it is. */
static Quantity most_supply(Supply supply, NodeList pool) {
    Plan *plan = supply.plan;
    const Meter *meter = plan->caps->meter;
    BumpMark mark = plan->scratch.top;
    int held = supply.leaf ? supply.leaf->held : 0;
    Quantity weights = 0, worst = 0;
    size_t count = 0;

    supply.keys.width = 4;
    supply.items = BUMP_NEW(&plan->scratch, SupplyItem, pool.count + held);
    for (int i = 0; i < held; i++)
        add_node(&supply, plan->uses[supply.leaf->first_use + i].node, true);
    for (int i = 0; i < pool.count; i++)
        add_node(&supply, pool.nodes[i], false);
    NG_FOREACH (item, supply.items, supply.keys.count)
        weights += item->weight * item->count;

    SupplyEntry *entries = list_entries(&supply, &count);
    Quantity *losses = BUMP_ZERO(&plan->scratch, Quantity, meter->family_count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        Quantity *loss = &losses[meter->budgets[entries[first].budget].family];

        while (end < count && entries[end].budget == entries[first].budget)
            end++;
        *loss += loss_in(&supply, &entries[first], end - first);
        worst = NG_MAX(worst, *loss);
    }
    shape_spend(plan, 2 * (int64_t)(pool.count + held) + meter->family_count);
    key_table_free(&supply.keys);
    plan->scratch.top = mark;
    return weights - worst;
}

int shape_caps_most(Plan *plan, const MeterPart *part, const Resources *least, NodeList list) {
    return (int)most_supply((Supply){.plan = plan, .part = part, .least = least}, list);
}

bool shape_caps_supply(Plan *plan, const Copy *leaf, NodeList pool) {
    const CapLeaf *known = shape_cap_leaf(plan, leaf);
    Supply supply = {.plan = plan, .part = known->part, .least = &known->least, .leaf = leaf};

    if (most_supply(supply, pool) < leaf->least)
        return false;
    for (int m = 0; m < leaf->part->requirement_count; m++) {
        supply.requirement = &leaf->part->requirements[m];
        if (supply.requirement->kind != REQUIRE_SURROGATE &&
            most_supply(supply, pool) < leaf->needs[m])
            return false;
    }
    return true;
}
