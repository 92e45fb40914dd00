/* Builds the bounds that a part's rules call for, and asks them all about a node. */
#include "core/solver/shape_bounds.h"

/* Of the active leaf. */
typedef struct Bounds {
    Bump memory;
    Quantity *missing; /* per measure */
    Quantity *weights; /* per measure; scratch */
    NodeList pool;
    int reach_count, reaches_made, reach_capacity;
    Reach *reaches;
} Bounds;

static bool limits_values(const Part *part) {
    for (int i = 0; i < part->own_limits; i++)
        if (shape_limit_values(part->limits[i]) != NO_LIMIT)
            return true;
    return false;
}

static bool build_covers(Plan *plan, const Part *part, NodeList pool, bool lasting,
                         const Quantity *missing) {
    for (int i = 0; i < part->own_limits; i++)
        if (shape_limit_values(part->limits[i]) != NO_LIMIT &&
            !shape_covers_build(plan, part->limits[i], pool, lasting, missing))
            return false;
    return true;
}

static bool covers_accept(Plan *plan, const Part *part, int node, bool commit) {
    for (int i = 0; i < part->limit_count; i++) {
        Limit *limit = part->limits[i];
        if (!shape_holds(plan, limit->owner, node) &&
            !shape_covers_accept(plan, limit, node, commit))
            return false;
    }
    return true;
}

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
    return build_covers(plan, part, pool, false, NULL);
}

static Bounds *start_leaf(Plan *plan, const Copy *leaf) {
    if (!plan->bounds)
        plan->bounds = NG_NEW(Bounds, 1);
    Bounds *bounds = plan->bounds;
    int measures = leaf->part->measure_count;
    shape_bump_reset(&bounds->memory);
    bounds->reach_count = 0;
    bounds->weights = BUMP_NEW(&bounds->memory, Quantity, measures);
    bounds->missing = BUMP_NEW(&bounds->memory, Quantity, measures);
    for (int m = 0; m < measures; m++) {
        bounds->missing[m] = leaf->needs[m];
        for (int i = leaf->first_use; i < plan->use_count; i++)
            bounds->missing[m] -= shape_weight(leaf, m, plan->uses[i].node);
    }
    shape_spend(plan, 4 + (int64_t)measures * leaf->held);
    return bounds;
}

/* Leaves in the pool only the nodes that the covers accept. */
static bool cover_pool(Plan *plan, Bounds *bounds, const Copy *leaf) {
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
    if (!build_covers(plan, leaf->part, all, untouched, bounds->missing))
        return false;
    if (leaf->held || (plan->attempt.greedy && !leaf->part->flexible))
        return true;
    bounds->pool = (NodeList){0, nodes};
    for (int i = 0; i < all.count; i++)
        if (covers_accept(plan, leaf->part, all.nodes[i], false))
            nodes[bounds->pool.count++] = all.nodes[i];
    shape_spend(plan, all.count);
    return true;
}

static bool pool_supplies(Plan *plan, const Copy *leaf, int measure, Quantity missing) {
    NodeList pool = plan->bounds->pool;
    int seen = 0;
    for (; seen < pool.count && missing > 0; seen++)
        if (shape_allowed(plan, leaf, pool.nodes[seen]))
            missing -= measure == MEASURE_NODES ? 1 : shape_weight(leaf, measure, pool.nodes[seen]);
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
    return pool_supplies(plan, leaf, MEASURE_NODES, missing);
}

static bool add_reach(Plan *plan, const Copy *leaf, int measure, const Limit *limit) {
    Bounds *bounds = plan->bounds;
    if (bounds->reach_count == bounds->reaches_made)
        NG_PUSH(bounds->reaches, bounds->reaches_made, bounds->reach_capacity, (Reach){0});
    Reach *reach = &bounds->reaches[bounds->reach_count++];
    reach->measure = measure;
    reach->limit = limit;
    return shape_reach_build(plan, &bounds->memory, reach, leaf, bounds->pool,
                             bounds->missing[measure]);
}

static bool enough_weight(Plan *plan, const Copy *leaf, int measure) {
    const Bounds *bounds = plan->bounds;
    bool capped = false;
    if (bounds->missing[measure] <= 0)
        return true;
    for (int i = 0; i < leaf->part->limit_count; i++) {
        if (!shape_limit_caps(leaf->part->limits[i]))
            continue;
        capped = true;
        if (!add_reach(plan, leaf, measure, leaf->part->limits[i]))
            return false;
    }
    if (capped)
        return true;
    if (shape_most_nodes(plan, leaf) - leaf->held >= bounds->pool.count)
        return pool_supplies(plan, leaf, measure, bounds->missing[measure]);
    return add_reach(plan, leaf, measure, NULL);
}

static bool leaf_holds(Plan *plan, const Copy *leaf, int from) {
    const Part *part = leaf->part;
    Bounds *bounds = start_leaf(plan, leaf);
    bounds->pool = (NodeList){leaf->list.count - from, leaf->list.nodes + from};
    if (shape_most_nodes(plan, leaf) < NG_MAX(leaf->least, leaf->held))
        return false;
    if (part->has_all)
        return true;
    if ((limits_values(part) && !cover_pool(plan, bounds, leaf)) || !enough_nodes(plan, leaf))
        return false;
    for (int m = 0; m < part->measure_count; m++)
        if (!enough_weight(plan, leaf, m))
            return false;
    return true;
}

/* Brings up to date the bounds of the copy and of those around it, outermost first. */
bool shape_bounds_hold(Plan *plan, Copy *copy, int from) {
    Part *part = copy->part;
    if (copy->parent && !shape_bounds_hold(plan, copy->parent, 0))
        return false;
    if (!part->stale)
        return true;
    for (int i = 0; i < part->own_limits; i++)
        shape_covers_clear(part->limits[i]);
    BumpMark mark = plan->scratch.top;
    plan->values_wanted = 0;
    bool holds = copy->child_count ? !part->own_limits || parent_holds(plan, copy)
                                   : leaf_holds(plan, copy, from);
    plan->scratch.top = mark;
    part->stale = !holds;
    return holds;
}

static bool reaches_accept(Bounds *bounds, int node, bool commit) {
    for (int i = 0; i < bounds->reach_count; i++) {
        Reach *reach = &bounds->reaches[i];
        if (!shape_reach_accept(reach, node, bounds->weights[reach->measure], commit))
            return false;
    }
    return true;
}

bool shape_bounds_accept(Plan *plan, Copy *leaf, int node) {
    Bounds *bounds = plan->bounds;
    const Part *part = leaf->part;
    if (!covers_accept(plan, part, node, false))
        return false;
    for (int m = 0; m < part->measure_count; m++)
        bounds->weights[m] = shape_weight(leaf, m, node);
    if (!reaches_accept(bounds, node, false))
        return false;
    covers_accept(plan, part, node, true);
    reaches_accept(bounds, node, true);
    for (int m = 0; m < part->measure_count; m++)
        bounds->missing[m] -= bounds->weights[m];
    return true;
}

bool shape_bounds_met(const Plan *plan, const Copy *leaf) {
    for (int m = 0; m < leaf->part->measure_count; m++)
        if (plan->bounds->missing[m] > 0)
            return false;
    return true;
}

/* What the bounds rule out before any node is taken need not be scanned again and again. */
void shape_bounds_narrow(Plan *plan, Copy *leaf) {
    NodeList pool = plan->bounds->pool;
    int *nodes = BUMP_NEW(&plan->memory, int, pool.count), count = 0;
    for (int i = 0; i < pool.count; i++) {
        for (int m = 0; m < leaf->part->measure_count; m++)
            plan->bounds->weights[m] = shape_weight(leaf, m, pool.nodes[i]);
        if (shape_allowed(plan, leaf, pool.nodes[i]) &&
            reaches_accept(plan->bounds, pool.nodes[i], false))
            nodes[count++] = pool.nodes[i];
    }
    shape_spend(plan, pool.count);
    leaf->list = (NodeList){count, nodes};
}
