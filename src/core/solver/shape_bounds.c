/* Builds the bounds that a part's rules call for, and asks them all about a node. */
#include "core/solver/shape_bounds.h"

/* The bounds of the leaf that is being filled. */
typedef struct Bounds {
    Bump memory;
    Quantity *missing; /* per requirement */
    Quantity *weights; /* per requirement; scratch */
    NodeList pool;
    int node_bound_count, node_bounds_made, node_bound_capacity;
    NodeBound *node_bounds;
} Bounds;

static bool limits_values(const Part *part) {
    for (int i = 0; i < part->own_limits; i++)
        if (shape_limit_values(part->limits[i]) != NO_LIMIT)
            return true;
    return false;
}

static bool build_value_bounds(Plan *plan, const Part *part, NodeList pool, bool lasting,
                               const Quantity *missing) {
    for (int i = 0; i < part->own_limits; i++)
        if (shape_limit_values(part->limits[i]) != NO_LIMIT &&
            !shape_value_bounds_build(plan, part->limits[i], pool, lasting, missing))
            return false;
    return true;
}

static bool value_bounds_accept(Plan *plan, const Part *part, int node, bool commit) {
    for (int i = 0; i < part->limit_count; i++) {
        Limit *limit = part->limits[i];
        if (!shape_holds(plan, limit->owner, node) &&
            !shape_value_bounds_accept(plan, limit, node, commit))
            return false;
    }
    return true;
}

/* Bounds a copy with children by its node count alone. Its leaves check their own weights. */
static bool parent_holds(Plan *plan, const Copy *copy) {
    const Part *part = copy->part;
    NodeList members = copy->scope->members;
    int *nodes = BUMP_NEW(&plan->scratch, int, members.count);
    NodeList pool = {0, nodes};
    for (int i = 0; i < members.count; i++) {
        int node = members.nodes[i];
        if (part->eligible[node] && !shape_holds(plan, part, node) &&
            !shape_blocked(plan, part, node) && shape_within_limits(plan, part, node))
            nodes[pool.count++] = node;
    }
    shape_spend(plan, 2 * (int64_t)members.count);
    int missing = copy->least - copy->held;
    for (int i = 0; i < part->own_limits; i++)
        if (shape_capped_count(plan, part->limits[i], pool, NULL, missing) < missing)
            return false;
    return build_value_bounds(plan, part, pool, false, NULL);
}

static Bounds *start_leaf(Plan *plan, const Copy *leaf) {
    if (!plan->bounds)
        plan->bounds = NG_NEW(Bounds, 1);
    Bounds *bounds = plan->bounds;
    int requirements = leaf->part->requirement_count;
    shape_bump_reset(&bounds->memory);
    bounds->node_bound_count = 0;
    bounds->weights = BUMP_NEW(&bounds->memory, Quantity, requirements);
    bounds->missing = BUMP_NEW(&bounds->memory, Quantity, requirements);
    for (int m = 0; m < requirements; m++) {
        bounds->missing[m] = leaf->needs[m];
        for (int i = leaf->first_use; i < plan->use_count; i++)
            bounds->missing[m] -= shape_weight(leaf, m, plan->uses[i].node);
    }
    shape_spend(plan, 4 + (int64_t)requirements * leaf->held);
    return bounds;
}

/*
 * Builds the value bounds, and drops from the pool the nodes that the rules or those bounds refuse.
 */
static bool narrow_pool(Plan *plan, Bounds *bounds, const Copy *leaf) {
    bool untouched = !leaf->parent && !leaf->held && !leaf->refuted && !leaf->raised;
    NodeList all = bounds->pool;
    int *nodes = BUMP_NEW(&bounds->memory, int, all.count);
    if (!untouched) {
        bounds->pool = (NodeList){0, nodes};
        for (int i = 0; i < all.count; i++)
            if (shape_allowed(plan, leaf, all.nodes[i]))
                nodes[bounds->pool.count++] = all.nodes[i];
        shape_spend(plan, 2 * (int64_t)all.count);
        all = bounds->pool;
    }
    if (!build_value_bounds(plan, leaf->part, all, untouched, bounds->missing))
        return false;
    if (leaf->held || (plan->attempt.greedy && !leaf->part->flexible))
        return true;
    bounds->pool = (NodeList){0, nodes};
    for (int i = 0; i < all.count; i++)
        if (value_bounds_accept(plan, leaf->part, all.nodes[i], false))
            nodes[bounds->pool.count++] = all.nodes[i];
    shape_spend(plan, all.count);
    return true;
}

static bool pool_supplies(Plan *plan, const Copy *leaf, int requirement, Quantity missing) {
    NodeList pool = plan->bounds->pool;
    int seen = 0;
    for (; seen < pool.count && missing > 0; seen++)
        if (shape_allowed(plan, leaf, pool.nodes[seen]))
            missing -= requirement == REQUIRE_NODES
                           ? 1
                           : shape_weight(leaf, requirement, pool.nodes[seen]);
    shape_spend(plan, seen);
    return missing <= 0;
}

static bool enough_nodes(Plan *plan, const Copy *leaf) {
    int missing = leaf->least - leaf->held;
    NodeList pool = plan->bounds->pool;
    for (int i = 0; i < leaf->part->limit_count; i++) {
        const Limit *limit = leaf->part->limits[i];
        if (!shape_limit_caps(limit))
            continue;
        bool enough = shape_capped_count(plan, limit, pool, leaf, missing) >= missing;
        shape_spend(plan, enough && plan->attempt.greedy ? missing : pool.count);
        if (!enough)
            return false;
    }
    return pool_supplies(plan, leaf, REQUIRE_NODES, missing);
}

static bool add_node_bound(Plan *plan, const Copy *leaf, int requirement, const Limit *limit) {
    Bounds *bounds = plan->bounds;
    if (bounds->node_bound_count == bounds->node_bounds_made)
        NG_PUSH(bounds->node_bounds, bounds->node_bounds_made, bounds->node_bound_capacity,
                (NodeBound){0});
    NodeBound *node_bound = &bounds->node_bounds[bounds->node_bound_count++];
    node_bound->requirement = requirement;
    node_bound->limit = limit;
    return shape_node_bound_build(plan, &bounds->memory, node_bound, leaf, bounds->pool,
                                  bounds->missing[requirement]);
}

/* Checks one requirement, with a node bound for each max_per, or one for the node count alone. */
static bool enough_weight(Plan *plan, const Copy *leaf, int requirement) {
    const Bounds *bounds = plan->bounds;
    bool capped = false;
    if (bounds->missing[requirement] <= 0)
        return true;
    for (int i = 0; i < leaf->part->limit_count; i++) {
        if (!shape_limit_caps(leaf->part->limits[i]))
            continue;
        capped = true;
        if (!add_node_bound(plan, leaf, requirement, leaf->part->limits[i]))
            return false;
    }
    if (capped)
        return true;
    if (shape_most_nodes(plan, leaf) - leaf->held >= bounds->pool.count)
        return pool_supplies(plan, leaf, requirement, bounds->missing[requirement]);
    return add_node_bound(plan, leaf, requirement, NULL);
}

static bool leaf_holds(Plan *plan, const Copy *leaf, int from) {
    const Part *part = leaf->part;
    Bounds *bounds = start_leaf(plan, leaf);
    bounds->pool = (NodeList){leaf->list.count - from, leaf->list.nodes + from};
    if (shape_most_nodes(plan, leaf) < NG_MAX(leaf->least, leaf->held))
        return false;
    if (part->has_all)
        return true;
    if ((limits_values(part) && !narrow_pool(plan, bounds, leaf)) || !enough_nodes(plan, leaf))
        return false;
    for (int m = 0; m < part->requirement_count; m++)
        if (!enough_weight(plan, leaf, m))
            return false;
    return !plan->caps || shape_caps_supply(plan, leaf, bounds->pool);
}

/*
 * Rebuilds the stale bounds of the copy and of those around it, for the leaf's list from position
 * `from` on. Returns false if they show that it cannot be completed.
 */
bool shape_bounds_hold(Plan *plan, Copy *copy, int from) {
    Part *part = copy->part;
    if (copy->parent && !shape_bounds_hold(plan, copy->parent, 0))
        return false;
    if (!part->stale)
        return true;
    for (int i = 0; i < part->own_limits; i++)
        shape_value_bounds_clear(part->limits[i]);
    BumpMark mark = plan->scratch.top;
    plan->values_wanted = 0;
    bool holds = copy->child_count ? !part->own_limits || parent_holds(plan, copy)
                                   : leaf_holds(plan, copy, from);
    plan->scratch.top = mark;
    part->stale = !holds;
    return holds;
}

static bool node_bounds_accept(Bounds *bounds, int node, bool commit) {
    for (int i = 0; i < bounds->node_bound_count; i++) {
        NodeBound *node_bound = &bounds->node_bounds[i];
        if (!shape_node_bound_accept(node_bound, node, bounds->weights[node_bound->requirement],
                                     commit))
            return false;
    }
    return true;
}

bool shape_bounds_accept(Plan *plan, Copy *leaf, int node) {
    Bounds *bounds = plan->bounds;
    const Part *part = leaf->part;
    if (!value_bounds_accept(plan, part, node, false) ||
        (plan->caps && !shape_caps_accept(plan, leaf, node, false)))
        return false;
    for (int m = 0; m < part->requirement_count; m++)
        bounds->weights[m] = shape_weight(leaf, m, node);
    if (!node_bounds_accept(bounds, node, false))
        return false;
    value_bounds_accept(plan, part, node, true);
    node_bounds_accept(bounds, node, true);
    if (plan->caps)
        shape_caps_accept(plan, leaf, node, true);
    for (int m = 0; m < part->requirement_count; m++)
        bounds->missing[m] -= bounds->weights[m];
    return true;
}

bool shape_bounds_met(const Plan *plan, const Copy *leaf) {
    for (int m = 0; m < leaf->part->requirement_count; m++)
        if (plan->bounds->missing[m] > 0)
            return false;
    return true;
}

/*
 * Drops from the leaf's list what the bounds refuse at the root, so that no branch scans it again.
 */
void shape_bounds_narrow(Plan *plan, Copy *leaf) {
    NodeList pool = plan->bounds->pool;
    int *nodes = BUMP_NEW(&plan->memory, int, pool.count), count = 0;
    for (int i = 0; i < pool.count; i++) {
        for (int m = 0; m < leaf->part->requirement_count; m++)
            plan->bounds->weights[m] = shape_weight(leaf, m, pool.nodes[i]);
        if (shape_allowed(plan, leaf, pool.nodes[i]) &&
            node_bounds_accept(plan->bounds, pool.nodes[i], false))
            nodes[count++] = pool.nodes[i];
    }
    shape_spend(plan, pool.count);
    leaf->list = (NodeList){count, nodes};
}
