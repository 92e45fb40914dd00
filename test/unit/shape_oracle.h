/*
 * What the contract says about shapes, by listing every placement of a tiny fleet. Sets of nodes
 * and of values are bit masks, and amounts are small whole numbers.
 */
#ifndef NODEGROUP_SHAPE_ORACLE_H
#define NODEGROUP_SHAPE_ORACLE_H

#include "shape_fixture.h"

#include <math.h>

#define MAX_NODES 8
#define MAX_VALUES 4
#define MAX_LEAVES 6
#define MAX_AMOUNT 40
#define MAX_GOALS 96
#define EACH_NODE(node, set)                                                                       \
    for (int(node) = 0; (node) < MAX_NODES; (node)++)                                              \
        if ((set) >> (node)&1)

/* One way to serve a leaf. `settled` is the amount per node, or the total if there is one. */
typedef struct Option {
    unsigned nodes;
    int settled[TERMS];
    Quantity shares[TERMS][MAX_NODES];
} Option;

typedef struct Leaf {
    const RequestPart *part;
    unsigned eligible;
    bool pooled;
    int count, capacity;
    Option *options;
} Leaf;

typedef struct Goals {
    int count, preferences;
    int of[MAX_GOALS];
} Goals;

typedef struct Oracle {
    TestFleet fleet;
    unsigned values[PROPERTIES][MAX_NODES];
    RequestPart request;
    bool shares, orders_nodes;
    int leaf_count;
    Leaf leaves[MAX_LEAVES];
    bool (*further_rule)(const struct Oracle *oracle, int placed); /* or NULL */

    unsigned group;
    const Option *chosen[MAX_LEAVES];
    Goals best; /* none while its count is 0 */
} Oracle;

static int size_of(unsigned set) {
    return __builtin_popcount(set);
}

static bool is_member(const RangeSet *set, Quantity amount) {
    for (int i = 0; i < set->count; i++)
        if (set->ranges[i].low <= amount && amount <= set->ranges[i].high)
            return amount % set->step == 0;
    return false;
}

static const RangeSet *demand(const Demands *demands, int term) {
    for (int i = 0; i < demands->count; i++)
        if (demands->items[i].term == term_names[term])
            return &demands->items[i].amounts;
    return NULL;
}

static Quantity per_task(const RequestPart *part, int term) {
    return resources_amount(&part->per_task, term_names[term]);
}

static const unsigned *values_of(const Oracle *oracle, const char *property) {
    return oracle->values[property[0] - 'a'];
}

static unsigned values_among(const Oracle *oracle, const char *property, unsigned nodes) {
    unsigned values = 0;
    EACH_NODE(node, nodes) values |= values_of(oracle, property)[node];
    return values;
}

static unsigned nodes_with(const Oracle *oracle, const char *property, unsigned values) {
    unsigned nodes = 0;
    for (int node = 0; node < oracle->fleet.count; node++)
        nodes |= values_of(oracle, property)[node] & values ? 1U << node : 0;
    return nodes;
}

/* At the given amounts per node, or at the least. */
static bool has_room(const Oracle *oracle, const RequestPart *part, int node, const int *settled) {
    bool gets = !part->total.count;
    for (int t = 0; t < TERMS; t++) {
        const RangeSet *per_node = demand(&part->per_node, t), *total = demand(&part->total, t);
        Quantity least = per_task(part, t), room = oracle->fleet.free[t][node];
        if (per_node)
            least += settled && !total ? settled[t] * QUANTITY_ONE : per_node->ranges[0].low;
        if (room < least)
            return false;
        gets |= least > 0 || (total && room > 0);
    }
    return gets;
}

typedef struct Lister {
    const Oracle *oracle;
    Leaf *leaf;
    Option option;
    int tasks[MAX_NODES];
    bool seen[TERMS][MAX_NODES + 1][MAX_AMOUNT];
} Lister;

static void list_term(Lister *lister, int term);

static void list_amounts(Lister *lister, int term, int node, int sum, int uniform) {
    const RequestPart *part = lister->leaf->part;
    const RangeSet *per_node = demand(&part->per_node, term), *total = demand(&part->total, term);
    if (total && !lister->oracle->shares && !part->tasks) {
        if (lister->seen[term][node][sum])
            return;
        lister->seen[term][node][sum] = true;
    }
    if (node == MAX_NODES) {
        lister->option.settled[term] = total ? sum : uniform;
        if (!total || is_member(total, sum * QUANTITY_ONE))
            list_term(lister, term + 1);
        return;
    }
    lister->option.shares[term][node] = 0;
    if (!(lister->option.nodes >> node & 1)) {
        list_amounts(lister, term, node + 1, sum, uniform);
        return;
    }
    int fixed = (int)(per_task(part, term) / QUANTITY_ONE) * lister->tasks[node];
    for (int own = 0; (own + fixed) * QUANTITY_ONE <= lister->oracle->fleet.free[term][node];
         own++) {
        bool spreads = total && !fixed;
        if (spreads ? per_node && !is_member(per_node, own * QUANTITY_ONE) : own != uniform)
            continue;
        lister->option.shares[term][node] = (own + fixed) * QUANTITY_ONE;
        list_amounts(lister, term, node + 1, sum + own + fixed, uniform);
    }
}

static void list_term(Lister *lister, int term) {
    Leaf *leaf = lister->leaf;
    if (term == TERMS) {
        /* Where parts compete for a node, one that would get nothing of it need not be found. */
        EACH_NODE(node, lister->option.nodes) {
            if (lister->oracle->shares && leaf->part->total.count &&
                !lister->option.shares[0][node] && !lister->option.shares[1][node])
                return;
        }
        for (int i = leaf->count - 1; i >= 0 && !lister->oracle->shares; i--) {
            if (leaf->options[i].nodes != lister->option.nodes)
                break;
            if (!memcmp(leaf->options[i].settled, lister->option.settled, sizeof(int) * TERMS))
                return;
        }
        NG_PUSH(leaf->options, leaf->count, leaf->capacity, lister->option);
        return;
    }
    const RangeSet *per_node = demand(&leaf->part->per_node, term);
    bool spreads = demand(&leaf->part->total, term) && !per_task(leaf->part, term);
    memset(lister->seen[term], 0, sizeof(lister->seen[term]));
    for (int uniform = 0; uniform <= 4; uniform++)
        if (per_node && !spreads ? is_member(per_node, uniform * QUANTITY_ONE) : uniform == 0)
            list_amounts(lister, term, 0, 0, uniform);
}

static void list_tasks(Lister *lister, int node, int left) {
    if (node == MAX_NODES) {
        if (!left)
            list_term(lister, 0);
        return;
    }
    bool takes = lister->leaf->part->tasks && (lister->option.nodes >> node & 1);
    for (int tasks = takes; tasks <= (takes ? left : 0); tasks++) {
        lister->tasks[node] = tasks;
        list_tasks(lister, node + 1, left - tasks);
    }
}

static unsigned having_properties(const Oracle *oracle, const RequestPart *part) {
    unsigned nodes = part->compact ? nodes_with(oracle, part->compact, ~0U) : ~0U;
    for (int i = 0; i < part->same.count; i++)
        nodes &= nodes_with(oracle, part->same.names[i], ~0U);
    for (int i = 0; i < part->apart.count; i++)
        nodes &= nodes_with(oracle, part->apart.names[i], ~0U);
    for (int i = 0; i < part->max_per.count; i++)
        nodes &= nodes_with(oracle, part->max_per.items[i].property, ~0U);
    for (int i = 0; i < part->max_groups.count; i++)
        nodes &= nodes_with(oracle, part->max_groups.items[i].property, ~0U);
    return nodes;
}

static void list_leaves(Oracle *oracle, const RequestPart *part, unsigned nodes, bool pooled) {
    nodes &= having_properties(oracle, part);
    pooled &= part == &oracle->request || (!part->same.count && !part->compact);
    for (int i = 0; i < part->part_count; i++)
        for (int copy = 0; copy < part->parts[i].copies; copy++)
            list_leaves(oracle, &part->parts[i], nodes, pooled);
    if (part->part_count)
        return;
    Leaf *leaf = &oracle->leaves[oracle->leaf_count++];
    *leaf = (Leaf){.part = part, .pooled = pooled && part->node_count == NODES_OPEN};
    const bool *passes = oracle->fleet.passes[part->filter_count];
    for (int node = 0; node < oracle->fleet.count; node++)
        if ((nodes >> node & 1) && (!passes || passes[node]) && has_room(oracle, part, node, NULL))
            leaf->eligible |= 1U << node;
    for (unsigned set = leaf->eligible; set; set = (set - 1) & leaf->eligible) {
        Lister lister = {.oracle = oracle, .leaf = leaf, .option.nodes = set};
        if (part->node_count != NODES_AMONG || is_member(&part->nodes, size_of(set) * QUANTITY_ONE))
            list_tasks(&lister, 0, part->tasks);
    }
}

static bool keeps_limits(const Oracle *oracle, const RequestPart *part, unsigned nodes) {
    for (int i = 0; i < part->same.count; i++) {
        unsigned common = ~0U;
        EACH_NODE(node, nodes) common &= values_of(oracle, part->same.names[i])[node];
        if (!common)
            return false;
    }
    for (int i = 0; i < part->max_groups.count; i++)
        if (size_of(values_among(oracle, part->max_groups.items[i].property, nodes)) >
            part->max_groups.items[i].limit)
            return false;
    for (int i = 0; i < part->max_per.count; i++)
        for (int value = 1; value <= MAX_VALUES; value++)
            if (size_of(nodes & nodes_with(oracle, part->max_per.items[i].property, 1U << value)) >
                part->max_per.items[i].limit)
                return false;
    return true;
}

/* Of the first `placed` leaves. Every rule checked here can only be broken by adding nodes. */
static bool keeps_rules(const Oracle *oracle, const RequestPart *part, int placed, int *leaf,
                        unsigned *nodes) {
    *nodes = 0;
    if (!part->part_count && (*leaf)++ < placed)
        *nodes = oracle->chosen[*leaf - 1]->nodes;
    for (int i = 0; i < part->part_count; i++) {
        for (int copy = 0; copy < part->parts[i].copies; copy++) {
            unsigned inner;
            if (!keeps_rules(oracle, &part->parts[i], placed, leaf, &inner) ||
                (!part->share_nodes && (inner & *nodes)))
                return false;
            for (int a = 0; a < part->apart.count; a++)
                if (values_among(oracle, part->apart.names[a], inner) &
                    values_among(oracle, part->apart.names[a], *nodes))
                    return false;
            *nodes |= inner;
        }
    }
    return keeps_limits(oracle, part, *nodes);
}

static bool is_sound(const Oracle *oracle, int placed) {
    const Option *latest = oracle->chosen[placed - 1];
    for (int i = 0; i < placed - 1; i++)
        if ((oracle->leaves[i].part->whole || oracle->leaves[placed - 1].part->whole) &&
            (oracle->chosen[i]->nodes & latest->nodes))
            return false;
    EACH_NODE(node, latest->nodes) {
        for (int t = 0; t < TERMS; t++) {
            Quantity used = 0;
            for (int i = 0; i < placed; i++)
                used += oracle->chosen[i]->shares[t][node];
            if (used > oracle->fleet.free[t][node])
                return false;
        }
    }
    unsigned nodes;
    return keeps_rules(oracle, &oracle->request, placed, &(int){0}, &nodes) &&
           (!oracle->further_rule || oracle->further_rule(oracle, placed));
}

/* For an "all" that is the request or directly in it, with at most one `same` of its own. */
static bool takes_all(const Oracle *oracle, int index) {
    const Leaf *leaf = &oracle->leaves[index];
    const RequestPart *request = &oracle->request;
    unsigned left = leaf->eligible & oracle->group, taken = oracle->chosen[index]->nodes;
    for (int i = 0; i < oracle->leaf_count; i++) {
        unsigned other = i == index ? 0 : oracle->chosen[i]->nodes;
        if (!request->share_nodes || leaf->part->whole || oracle->leaves[i].part->whole)
            left &= ~other;
        for (int a = 0; a < request->apart.count; a++)
            left &= ~nodes_with(oracle, request->apart.names[a],
                                values_among(oracle, request->apart.names[a], other));
    }
    if (leaf->part == request || !leaf->part->same.count)
        return taken == left;
    for (int value = 1; value <= MAX_VALUES; value++)
        if (taken == (left & nodes_with(oracle, leaf->part->same.names[0], 1U << value)))
            return true;
    return false;
}

static bool all_is_all(const Oracle *oracle) {
    for (int i = 0; i < oracle->leaf_count; i++)
        if (oracle->leaves[i].part->node_count == NODES_ALL && !takes_all(oracle, i))
            return false;
    return true;
}

static int place_of(const Oracle *oracle, int node) {
    const double *scores = oracle->fleet.scores;
    return (!scores ? 0 : isnan(scores[node]) ? 100 : (int)scores[node] + 10) * MAX_NODES + node;
}

static void add_preferences(const Oracle *oracle, Goals *goals) {
    for (int t = -1; t < TERMS; t++) {
        for (int i = 0; i < oracle->leaf_count; i++) {
            const RequestPart *part = oracle->leaves[i].part;
            int value = t >= 0                            ? oracle->chosen[i]->settled[t]
                        : part->node_count == NODES_AMONG ? size_of(oracle->chosen[i]->nodes)
                                                          : 0;
            goals->of[goals->count++] = part->prefer_most ? -value : value;
        }
    }
    goals->preferences = goals->count;
}

static void add_spread(const Oracle *oracle, unsigned nodes, Goals *goals) {
    const char *property = oracle->request.compact;
    int peak = 0, peaks = 0;
    for (int value = 1; value <= MAX_VALUES; value++) {
        int count = size_of(nodes & nodes_with(oracle, property, 1U << value));
        peaks = count > peak ? 1 : peaks + (count == peak);
        peak = NG_MAX(peak, count);
    }
    goals->of[goals->count++] = size_of(values_among(oracle, property, nodes));
    goals->of[goals->count++] = oracle->request.balance ? peak * MAX_NODES + peaks : 0;
}

static Goals goals_of(const Oracle *oracle) {
    Goals goals = {0};
    unsigned nodes = 0;
    int pooled = 0;
    add_preferences(oracle, &goals);
    for (int i = 0; i < oracle->leaf_count; i++) {
        nodes |= oracle->chosen[i]->nodes;
        pooled += oracle->leaves[i].pooled ? size_of(oracle->chosen[i]->nodes) : 0;
    }
    if (oracle->request.compact)
        add_spread(oracle, nodes, &goals);
    goals.of[goals.count++] = pooled;
    for (int i = 0; i < oracle->leaf_count && oracle->orders_nodes; i++) {
        int first = goals.count;
        EACH_NODE(node, oracle->chosen[i]->nodes) {
            int at = goals.count++;
            for (; at > first && goals.of[at - 1] > place_of(oracle, node); at--)
                goals.of[at] = goals.of[at - 1];
            goals.of[at] = place_of(oracle, node);
        }
    }
    return goals;
}

static int compare_goals(const Goals *a, const Goals *b, int count) {
    for (int i = 0; i < count; i++)
        if (a->of[i] != b->of[i])
            return a->of[i] < b->of[i] ? -1 : 1;
    return 0;
}

static void try_everything(Oracle *oracle, int placed) {
    if (placed == oracle->leaf_count) {
        if (!all_is_all(oracle))
            return;
        Goals goals = goals_of(oracle);
        if (!oracle->best.count || compare_goals(&goals, &oracle->best, goals.count) < 0)
            oracle->best = goals;
        return;
    }
    const Leaf *leaf = &oracle->leaves[placed];
    for (int i = 0; i < leaf->count; i++) {
        oracle->chosen[placed] = &leaf->options[i];
        if (!(leaf->options[i].nodes & ~oracle->group) && is_sound(oracle, placed + 1))
            try_everything(oracle, placed + 1);
    }
}

#endif
