/* Bounds what a copy can get from the limited number of values that it may still open. */
#include "core/solver/shape_bounds.h"

/*
 * A node with several values needs them all, so it supplies an equal fraction to each. Supplies are
 * scaled by this to keep the fractions whole.
 */
#define PARTS_OF_A_NODE 60

/* The penalties that are tried, in twentieths of what the average node must supply. */
static const int penalties[] = {17, 14, 11};
#define PENALTIES ((int)NG_LENGTH(penalties))

typedef struct ValueBound {
    int requirement;
    int per_value;
    Quantity penalty; /* This is taken off each node's weight. */
    Weighted *closed; /* The values not in use when it was built, by falling supply. */
    int *place;       /* per bucket, in `closed` */
    int end;          /* The best completion opens the values before this place. */
    Quantity slack;
} ValueBound;

typedef enum BucketState {
    BUCKET_CLOSED,
    BUCKET_OPEN,
    BUCKET_REFUSED,
} BucketState;

typedef struct ValueBounds {
    Bump memory;
    BumpMark after_buckets;
    const int *lasting_pool; /* what the buckets were made of, or NULL */
    int64_t attempt;
    Groups buckets;
    int *bucket_of;  /* per code */
    uint8_t *states; /* per bucket */
    int count;
    ValueBound *items;
} ValueBounds;

int shape_capped_count(const Plan *plan, const Limit *limit, NodeList list, const Copy *leaf,
                       int enough) {
    int *tally = limit->property->tally, per_value = shape_limit_per_value(limit);
    int count = 0, seen = 0;
    for (; seen < list.count && count < enough; seen++) {
        uint32_t code = *shape_values(limit->property, list.nodes[seen]).codes;
        if (tally[code] + limit->nodes_at[code] < per_value &&
            (!leaf || shape_allowed(plan, leaf, list.nodes[seen]))) {
            tally[code]++;
            count++;
        }
    }
    for (int i = 0; i < seen; i++)
        tally[*shape_values(limit->property, list.nodes[i]).codes] = 0;
    return count;
}

/* How many more nodes the copy can take that have this value. */
static int room_in(const Plan *plan, const Limit *limit, const ValueBound *bound,
                   const NodeScope *bucket) {
    const Part *part = limit->owner;
    const Copy *copy = part->active;
    int most = part->child_count ? copy->most : shape_most_nodes(plan, copy);
    int room = NG_MIN(bound->per_value - limit->nodes_at[*bucket->key], most - copy->held);
    room = NG_MIN(room, bucket->members.count);
    for (int i = 0; i < part->limit_count; i++)
        if (part->limits[i] != limit && shape_limit_caps(part->limits[i]))
            room = shape_capped_count(plan, part->limits[i], bucket->members, NULL, room);
    return NG_MAX(room, 0);
}

/* The most that one value can still contribute. */
static Quantity supply(Plan *plan, const Limit *limit, const ValueBound *bound,
                       const NodeScope *bucket) {
    int room = room_in(plan, limit, bound, bucket), count = bucket->members.count;
    bool arrays = limit->property->column.first != NULL;
    if (bound->requirement == REQUIRE_NODES && !arrays)
        return (Quantity)room * PARTS_OF_A_NODE;
    BumpMark mark = plan->scratch.top;
    Weighted *heap = BUMP_NEW(&plan->scratch, Weighted, count);
    Quantity sum = 0;
    for (int i = 0; i < count; i++) {
        int node = bucket->members.nodes[i];
        Quantity weight = PARTS_OF_A_NODE;
        if (bound->requirement != REQUIRE_NODES) {
            Quantity left =
                shape_weight(limit->owner->active, bound->requirement, node) - bound->penalty;
            weight *= NG_MAX(left, 0);
        }
        if (arrays)
            weight = shape_divide_up(weight, shape_values(limit->property, node).count);
        heap[i] = (Weighted){weight, i};
        sum += weight;
    }
    shape_spend(plan, 2 * (int64_t)count);
    if (room < count) {
        shape_heap_build(heap, count);
        for (sum = 0; room > 0; room--)
            sum += shape_heap_pop(heap, &count).weight;
    }
    plan->scratch.top = mark;
    return sum;
}

/*
 * Sorts the best `wanted` values to the front, and further ones until they cover what is missing.
 */
static void order_closed(Plan *plan, ValueBound *bound, int count, int wanted) {
    int left = count;
    shape_heap_build(bound->closed, count);
    Quantity slack = bound->slack;
    while (left > 0 && (count - left < wanted || slack < 0)) {
        Weighted richest = shape_heap_pop(bound->closed, &left);
        bound->closed[left] = richest;
        slack += richest.weight;
    }
    for (int i = 0; i < count / 2; i++) {
        Weighted swapped = bound->closed[i];
        bound->closed[i] = bound->closed[count - 1 - i];
        bound->closed[count - 1 - i] = swapped;
    }
    for (int i = 0; i < count; i++)
        bound->place[bound->closed[i].item] = i;
    shape_spend(plan, 2 * (int64_t)count);
}

/* Adds a bound for one requirement. Returns false if even the best values supply too little. */
static bool add_value_bound(Plan *plan, Limit *limit, int requirement, int per_value,
                            Quantity penalty, Quantity missing) {
    ValueBounds *value_bounds = limit->value_bounds;
    if (missing <= 0)
        return true;
    ValueBound *bound = &value_bounds->items[value_bounds->count++];
    *bound = (ValueBound){
        .requirement = requirement,
        .per_value = per_value,
        .penalty = penalty,
        .closed = BUMP_NEW(&value_bounds->memory, Weighted, value_bounds->buckets.count),
        .place = BUMP_NEW(&value_bounds->memory, int, value_bounds->buckets.count),
        .slack = -missing * PARTS_OF_A_NODE};
    int count = 0;
    for (int b = 0; b < value_bounds->buckets.count; b++) {
        Quantity amount = supply(plan, limit, bound, &value_bounds->buckets.groups[b]);
        if (value_bounds->states[b] == BUCKET_OPEN)
            bound->slack += amount;
        else
            bound->closed[count++] = (Weighted){amount, b};
    }
    bound->end = NG_MIN(count, shape_limit_values(limit) - limit->open);
    order_closed(plan, bound, count, bound->end);
    for (int i = 0; i < bound->end; i++)
        bound->slack += bound->closed[i].weight;
    if (bound->slack >= 0)
        return true;
    /* Tell how many values would do. Not with arrays, where more values also admit more nodes. */
    if (limit->compact && !limit->property->column.first) {
        int wanted = bound->end;
        for (Quantity slack = bound->slack; slack < 0 && wanted < count; wanted++)
            slack += bound->closed[wanted].weight;
        plan->values_wanted = limit->open + wanted;
    }
    return false;
}

void shape_value_bounds_clear(Limit *limit) {
    if (limit->value_bounds)
        limit->value_bounds->count = 0;
}

static void sort_into_buckets(Plan *plan, Limit *limit, NodeList pool, bool lasting) {
    if (!limit->value_bounds) {
        limit->value_bounds = NG_NEW(ValueBounds, 1);
        limit->value_bounds->bucket_of = NG_NEW(int, limit->property->column.code_limit);
        limit->value_bounds->items =
            NG_NEW(ValueBound, limit->owner->requirement_count * (PENALTIES + 1) + 2);
    }
    ValueBounds *value_bounds = limit->value_bounds;
    if (value_bounds->lasting_pool != pool.nodes || value_bounds->attempt != plan->attempt_serial) {
        shape_bump_reset(&value_bounds->memory);
        value_bounds->buckets = shape_split(&value_bounds->memory, limit->property, pool);
        value_bounds->after_buckets = value_bounds->memory.top;
        shape_spend(plan, pool.count);
    }
    value_bounds->lasting_pool = lasting ? pool.nodes : NULL;
    value_bounds->attempt = plan->attempt_serial;
    value_bounds->memory.top = value_bounds->after_buckets;
    value_bounds->states = BUMP_NEW(&value_bounds->memory, uint8_t, value_bounds->buckets.count);
    for (int b = 0; b < value_bounds->buckets.count; b++) {
        uint32_t code = *value_bounds->buckets.groups[b].key;
        value_bounds->bucket_of[code] = b;
        value_bounds->states[b] = limit->nodes_at[code] ? BUCKET_OPEN : BUCKET_CLOSED;
    }
    shape_spend(plan, 8);
}

/*
 * A value bound ignores the node count, so it is repeated as a Lagrangian relaxation. If at most r
 * nodes supply w, they still supply w - r * p when each pays a penalty p. With the penalty, many
 * light nodes no longer make a value look good.
 */
static bool add_weighted_value_bounds(Plan *plan, Limit *limit, int requirement, int pool,
                                      Quantity missing) {
    const Copy *leaf = limit->owner->active;
    int per_value = shape_limit_per_value(limit), nodes = shape_most_nodes(plan, leaf) - leaf->held;
    if (!add_value_bound(plan, limit, requirement, per_value, 0, missing))
        return false;
    if (plan->attempt.greedy || nodes < 1 || nodes >= pool || missing <= nodes ||
        shape_limit_values(limit) == 1)
        return true;
    for (int i = 0; i < PENALTIES; i++) {
        Quantity penalty = (missing - 1) * penalties[i] / 20 / nodes;
        if (!add_value_bound(plan, limit, requirement, per_value, penalty,
                             missing - penalty * nodes))
            return false;
    }
    return true;
}

bool shape_value_bounds_build(Plan *plan, Limit *limit, NodeList pool, bool lasting,
                              const Quantity *missing) {
    const Copy *copy = limit->owner->active;
    int per_value = shape_limit_per_value(limit), nodes = copy->least - copy->held;
    sort_into_buckets(plan, limit, pool, lasting);
    if (!add_value_bound(plan, limit, REQUIRE_NODES, per_value, 0, nodes))
        return false;
    /* Only so many values may reach the peak, so all other nodes must fit with one less on each. */
    if (limit->compact && copy->levels[GOAL_PEAKS] != NO_LIMIT &&
        !add_value_bound(plan, limit, REQUIRE_NODES, NG_MIN(per_value, copy->levels[GOAL_PEAK] - 1),
                         0, nodes - (copy->levels[GOAL_PEAKS] - limit->peaks)))
        return false;
    for (int i = 0; i < copy->part->requirement_count; i++)
        if (!add_weighted_value_bounds(plan, limit, i, pool.count, missing[i]))
            return false;
    return true;
}

static void skip_open(const ValueBounds *value_bounds, ValueBound *bound) {
    while (bound->end > 0 &&
           value_bounds->states[bound->closed[bound->end - 1].item] == BUCKET_OPEN)
        bound->end--;
}

/*
 * Returns the bound after opening the values. One from outside the top k displaces the worst in it.
 */
static ValueBound opened(ValueBounds *value_bounds, ValueBound bound, const Limit *limit,
                         Values values) {
    for (int v = 0; v < values.count; v++) {
        if (limit->nodes_at[values.codes[v]])
            continue;
        int bucket = value_bounds->bucket_of[values.codes[v]];
        if (bound.place[bucket] >= bound.end) {
            bound.slack += bound.closed[bound.place[bucket]].weight;
            skip_open(value_bounds, &bound);
            if (bound.end > 0)
                bound.slack -= bound.closed[--bound.end].weight;
        }
        value_bounds->states[bucket] = BUCKET_OPEN;
    }
    return bound;
}

static void set_closed(ValueBounds *value_bounds, const Limit *limit, Values values) {
    for (int v = 0; v < values.count; v++)
        if (!limit->nodes_at[values.codes[v]])
            value_bounds->states[value_bounds->bucket_of[values.codes[v]]] = BUCKET_CLOSED;
}

/* A supply counts no node below zero, so a node that is lighter than the penalty costs slack. */
static bool pay_penalties(Limit *limit, int node, bool commit) {
    NG_FOREACH (bound, limit->value_bounds->items, limit->value_bounds->count) {
        if (!bound->penalty)
            continue;
        Quantity weight = shape_weight(limit->owner->active, bound->requirement, node);
        Quantity loss = NG_MAX(bound->penalty - weight, 0) * PARTS_OF_A_NODE;
        if (commit)
            bound->slack -= loss;
        else if (loss > bound->slack)
            return false;
    }
    return true;
}

bool shape_value_bounds_accept(Plan *plan, Limit *limit, int node, bool commit) {
    ValueBounds *value_bounds = limit->value_bounds;
    if (!value_bounds || !value_bounds->count)
        return true;
    Values values = shape_values(limit->property, node);
    int opening = 0, bucket = 0;
    for (int v = 0; v < values.count; v++) {
        if (limit->nodes_at[values.codes[v]])
            continue;
        opening++;
        bucket = value_bounds->bucket_of[values.codes[v]];
        if (value_bounds->states[bucket] == BUCKET_REFUSED)
            return false;
    }
    for (int i = 0; i < value_bounds->count && opening; i++) {
        set_closed(value_bounds, limit, values);
        ValueBound after = opened(value_bounds, value_bounds->items[i], limit, values);
        /* The nodes taken since the build may have used up some of this value. */
        if (opening == 1 && after.slack >= 0 && limit->owner->active->held)
            after.slack += supply(plan, limit, &after, &value_bounds->buckets.groups[bucket]) -
                           after.closed[after.place[bucket]].weight;
        if (commit) {
            skip_open(value_bounds, &after);
            value_bounds->items[i] = after;
            continue;
        }
        set_closed(value_bounds, limit, values);
        if (after.slack < 0) {
            if (opening == 1)
                value_bounds->states[bucket] = BUCKET_REFUSED;
            return false;
        }
    }
    return pay_penalties(limit, node, commit);
}
