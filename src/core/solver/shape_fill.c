/*
 * Enumerates the sets of nodes that one leaf could take: each node is first taken, then left out.
 */
#include "core/solver/shape_rules.h"

static bool is_complete(Plan *plan, Copy *leaf) {
    return leaf->held >= leaf->least && leaf->held <= shape_most_nodes(plan, leaf) &&
           shape_bounds_met(plan, leaf) && shape_count_at_least(leaf, leaf->held) == leaf->held &&
           shape_split_shares(plan, leaf);
}

static inline bool may_take(Plan *plan, const Copy *leaf, int node) {
    return shape_allowed(plan, leaf, node) &&
           (!plan->checks_devices ||
            shape_devices_take(plan, leaf, node, leaf->part->source->tasks > 0));
}

static bool finish(Plan *plan, Copy *leaf) {
    if (plan->attempt.deferred && leaf->part->flexible)
        shape_reserve_least(plan, leaf);
    return true;
}

static bool give_up(Plan *plan, Copy *leaf) {
    while (leaf->held)
        shape_untake(plan);
    shape_forget_refuted(plan, leaf, -1);
    return false;
}

/* "all" leaves no choice: every node that the other parts leave must be taken. */
static bool take_all(Plan *plan, Copy *leaf) {
    shape_spend(plan, leaf->list.count);
    for (int i = 0; i < leaf->list.count; i++) {
        int node = leaf->list.nodes[i];
        if (shape_blocked(plan, leaf->part, node))
            continue;
        if (!may_take(plan, leaf, node) || !shape_bounds_accept(plan, leaf, node))
            return give_up(plan, leaf);
        shape_take(plan, leaf, i);
    }
    return is_complete(plan, leaf) ? finish(plan, leaf) : give_up(plan, leaf);
}

/* Takes every node that is allowed. The joint split then decides which of them get a share. */
static bool take_loosely(Plan *plan, Copy *leaf) {
    shape_spend(plan, leaf->list.count);
    for (int i = 0; i < leaf->list.count; i++)
        if (may_take(plan, leaf, leaf->list.nodes[i]))
            shape_take(plan, leaf, i);
    return finish(plan, leaf);
}

/* Takes each node that the rules and the bounds accept, until the leaf has enough. */
static bool extend(Plan *plan, Copy *leaf, int from) {
    int most = shape_most_nodes(plan, leaf);
    for (int i = from; i < leaf->list.count && leaf->held < most && shape_spend(plan, 1); i++) {
        int node = leaf->list.nodes[i];
        if (!may_take(plan, leaf, node) || !shape_bounds_accept(plan, leaf, node))
            continue;
        shape_take(plan, leaf, i);
        shape_spend(plan, 2);
        if (is_complete(plan, leaf))
            return finish(plan, leaf);
    }
    return false;
}

/*
 * Backtracks: drops the latest node and goes on without it, until a set is complete or none is
 * left.
 */
static bool go_back(Plan *plan, Copy *leaf) {
    plan->stopped |= leaf->held && plan->attempt.greedy;
    while (leaf->held && !plan->stopped) {
        Use dropped = plan->uses[plan->use_count - 1];
        shape_untake(plan);
        shape_forget_refuted(plan, leaf, leaf->held);
        shape_refute(plan, leaf, dropped.node);
        if (shape_bounds_hold(plan, leaf, dropped.position + 1) &&
            extend(plan, leaf, dropped.position + 1))
            return true;
    }
    return give_up(plan, leaf);
}

bool shape_fill_first(Plan *plan, Copy *leaf, int from) {
    if (!shape_bounds_hold(plan, leaf, from))
        return false;
    if (leaf->part->has_all)
        return take_all(plan, leaf);
    if (leaf->loose)
        return take_loosely(plan, leaf);
    if (!leaf->parent && !plan->attempt.greedy)
        shape_bounds_narrow(plan, leaf);
    return extend(plan, leaf, from) || go_back(plan, leaf);
}

bool shape_fill_next(Plan *plan, Copy *leaf) {
    plan->stopped |= plan->attempt.greedy;
    if (plan->stopped || leaf->part->has_all || leaf->loose)
        return give_up(plan, leaf);
    /* A superset can help only by leaving fewer nodes to an "all", or by making shares smaller. */
    if (plan->root->has_all ||
        ((plan->attempt.deferred || shape_caps_bind_shares(plan)) && leaf->part->flexible)) {
        int from = plan->uses[plan->use_count - 1].position + 1;
        for (Part *part = leaf->part; part; part = part->parent)
            part->stale = true;
        if (shape_bounds_hold(plan, leaf, from) && extend(plan, leaf, from))
            return true;
    }
    return go_back(plan, leaf);
}
