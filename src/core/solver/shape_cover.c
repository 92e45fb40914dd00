#include "core/solver/shape_bounds.h"

/* A node with several values supplies an equal part to each, since it needs them all. */
#define PARTS_OF_A_NODE 60

#define TOLLS 3

typedef struct Cover {
    int measure;
    int per_value;
    Quantity toll;    /* taken off each node's weight */
    Weighted *closed; /* the values not in use when it was built, richest first */
    int *place;       /* per bucket, in `closed` */
    int end;          /* the best completion opens those before this place */
    Quantity slack;
} Cover;

typedef enum BucketState {
    BUCKET_CLOSED,
    BUCKET_OPEN,
    BUCKET_REFUSED,
} BucketState;

typedef struct Covers {
    Bump memory;
    BumpMark after_buckets;
    const int *lasting_pool; /* what the buckets were made of, or NULL */
    int64_t attempt;
    Groups buckets;
    int *bucket_of;  /* per code */
    uint8_t *states; /* per bucket */
    int count;
    Cover *items;
} Covers;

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

static int room_in(const Plan *plan, const Limit *limit, const Cover *cover, const Scope *bucket) {
    const Part *part = limit->owner;
    const Copy *copy = part->active;
    int most = part->child_count ? copy->most : shape_most_nodes(plan, copy);
    int room = NG_MIN(cover->per_value - limit->nodes_at[*bucket->key], most - copy->held);
    room = NG_MIN(room, bucket->members.count);
    for (int i = 0; i < part->limit_count; i++)
        if (part->limits[i] != limit && shape_limit_caps(part->limits[i]))
            room = shape_capped_count(plan, part->limits[i], bucket->members, NULL, room);
    return NG_MAX(room, 0);
}

/* The most that one value can still contribute. */
static Quantity supply(Plan *plan, const Limit *limit, const Cover *cover, const Scope *bucket) {
    int room = room_in(plan, limit, cover, bucket), count = bucket->members.count;
    bool arrays = limit->property->column.first != NULL;
    if (cover->measure == MEASURE_NODES && !arrays)
        return (Quantity)room * PARTS_OF_A_NODE;
    BumpMark mark = plan->scratch.top;
    Weighted *heap = BUMP_NEW(&plan->scratch, Weighted, count);
    Quantity sum = 0;
    for (int i = 0; i < count; i++) {
        int node = bucket->members.nodes[i];
        Quantity weight = PARTS_OF_A_NODE;
        if (cover->measure != MEASURE_NODES) {
            Quantity left = shape_weight(limit->owner->active, cover->measure, node) - cover->toll;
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

/* Only the richest `wanted` are put in order. */
static void order_closed(Plan *plan, Cover *cover, int count, int wanted) {
    int left = count;
    shape_heap_build(cover->closed, count);
    Quantity slack = cover->slack;
    while (left > 0 && (count - left < wanted || slack < 0)) {
        Weighted richest = shape_heap_pop(cover->closed, &left);
        cover->closed[left] = richest;
        slack += richest.weight;
    }
    for (int i = 0; i < count / 2; i++) {
        Weighted swapped = cover->closed[i];
        cover->closed[i] = cover->closed[count - 1 - i];
        cover->closed[count - 1 - i] = swapped;
    }
    for (int i = 0; i < count; i++)
        cover->place[cover->closed[i].item] = i;
    shape_spend(plan, 2 * (int64_t)count);
}

static bool add_cover(Plan *plan, Limit *limit, int measure, int per_value, Quantity toll,
                      Quantity missing) {
    Covers *covers = limit->covers;
    if (missing <= 0)
        return true;
    Cover *cover = &covers->items[covers->count++];
    *cover = (Cover){.measure = measure,
                     .per_value = per_value,
                     .toll = toll,
                     .closed = BUMP_NEW(&covers->memory, Weighted, covers->buckets.count),
                     .place = BUMP_NEW(&covers->memory, int, covers->buckets.count),
                     .slack = -missing * PARTS_OF_A_NODE};
    int count = 0;
    for (int b = 0; b < covers->buckets.count; b++) {
        Quantity amount = supply(plan, limit, cover, &covers->buckets.groups[b]);
        if (covers->states[b] == BUCKET_OPEN)
            cover->slack += amount;
        else
            cover->closed[count++] = (Weighted){amount, b};
    }
    cover->end = NG_MIN(count, shape_limit_values(limit) - limit->open);
    order_closed(plan, cover, count, cover->end);
    for (int i = 0; i < cover->end; i++)
        cover->slack += cover->closed[i].weight;
    if (cover->slack >= 0)
        return true;
    /* With arrays, more values would also let more nodes into the pool. */
    if (limit->compact && !limit->property->column.first) {
        int wanted = cover->end;
        for (Quantity slack = cover->slack; slack < 0 && wanted < count; wanted++)
            slack += cover->closed[wanted].weight;
        plan->values_wanted = limit->open + wanted;
    }
    return false;
}

void shape_covers_clear(Limit *limit) {
    if (limit->covers)
        limit->covers->count = 0;
}

static void sort_into_buckets(Plan *plan, Limit *limit, NodeList pool, bool lasting) {
    if (!limit->covers) {
        limit->covers = NG_NEW(Covers, 1);
        limit->covers->bucket_of = NG_NEW(int, limit->property->column.code_limit);
        limit->covers->items = NG_NEW(Cover, limit->owner->measure_count * (TOLLS + 1) + 2);
    }
    Covers *covers = limit->covers;
    if (covers->lasting_pool != pool.nodes || covers->attempt != plan->attempt_serial) {
        shape_bump_reset(&covers->memory);
        covers->buckets = shape_split(&covers->memory, limit->property, pool);
        covers->after_buckets = covers->memory.top;
        shape_spend(plan, pool.count);
    }
    covers->lasting_pool = lasting ? pool.nodes : NULL;
    covers->attempt = plan->attempt_serial;
    covers->memory.top = covers->after_buckets;
    covers->states = BUMP_NEW(&covers->memory, uint8_t, covers->buckets.count);
    for (int b = 0; b < covers->buckets.count; b++) {
        uint32_t code = *covers->buckets.groups[b].key;
        covers->bucket_of[code] = b;
        covers->states[b] = limit->nodes_at[code] ? BUCKET_OPEN : BUCKET_CLOSED;
    }
    shape_spend(plan, 8);
}

/*
 * A cover alone ignores the node count. But r nodes that supply w still supply w - r * toll when
 * each pays a toll, and then light nodes no longer make a value look rich.
 */
static bool add_weighted_covers(Plan *plan, Limit *limit, int measure, int pool, Quantity missing) {
    const Copy *leaf = limit->owner->active;
    int per_value = shape_limit_per_value(limit), nodes = shape_most_nodes(plan, leaf) - leaf->held;
    if (!add_cover(plan, limit, measure, per_value, 0, missing))
        return false;
    if (plan->attempt.greedy || nodes < 1 || nodes >= pool || missing <= nodes ||
        shape_limit_values(limit) == 1)
        return true;
    for (int i = TOLLS; i > 0; i--) {
        Quantity toll = (missing - 1) / nodes * i / TOLLS;
        if (!add_cover(plan, limit, measure, per_value, toll, missing - toll * nodes))
            return false;
    }
    return true;
}

bool shape_covers_build(Plan *plan, Limit *limit, NodeList pool, bool lasting,
                        const Quantity *missing) {
    const Copy *copy = limit->owner->active;
    int per_value = shape_limit_per_value(limit), nodes = copy->least - copy->held;
    sort_into_buckets(plan, limit, pool, lasting);
    if (!add_cover(plan, limit, MEASURE_NODES, per_value, 0, nodes))
        return false;
    /* All but one node of each further peak must find room below the peak. */
    if (limit->compact && copy->levels[GOAL_PEAKS] != NO_LIMIT &&
        !add_cover(plan, limit, MEASURE_NODES, NG_MIN(per_value, copy->levels[GOAL_PEAK] - 1), 0,
                   nodes - (copy->levels[GOAL_PEAKS] - limit->peaks)))
        return false;
    for (int i = 0; i < copy->part->measure_count; i++)
        if (!add_weighted_covers(plan, limit, i, pool.count, missing[i]))
            return false;
    return true;
}

static void skip_open(const Covers *covers, Cover *cover) {
    while (cover->end > 0 && covers->states[cover->closed[cover->end - 1].item] == BUCKET_OPEN)
        cover->end--;
}

/* A value outside the best completion displaces the poorest one that is still closed. */
static Cover opened(Covers *covers, Cover cover, const Limit *limit, Values values) {
    for (int v = 0; v < values.count; v++) {
        if (limit->nodes_at[values.codes[v]])
            continue;
        int bucket = covers->bucket_of[values.codes[v]];
        if (cover.place[bucket] >= cover.end) {
            cover.slack += cover.closed[cover.place[bucket]].weight;
            skip_open(covers, &cover);
            if (cover.end > 0)
                cover.slack -= cover.closed[--cover.end].weight;
        }
        covers->states[bucket] = BUCKET_OPEN;
    }
    return cover;
}

static void set_closed(Covers *covers, const Limit *limit, Values values) {
    for (int v = 0; v < values.count; v++)
        if (!limit->nodes_at[values.codes[v]])
            covers->states[covers->bucket_of[values.codes[v]]] = BUCKET_CLOSED;
}

bool shape_covers_accept(Plan *plan, Limit *limit, int node, bool commit) {
    Covers *covers = limit->covers;
    if (!covers || !covers->count)
        return true;
    Values values = shape_values(limit->property, node);
    int opening = 0, bucket = 0;
    for (int v = 0; v < values.count; v++) {
        if (limit->nodes_at[values.codes[v]])
            continue;
        opening++;
        bucket = covers->bucket_of[values.codes[v]];
        if (covers->states[bucket] == BUCKET_REFUSED)
            return false;
    }
    for (int i = 0; i < covers->count && opening; i++) {
        set_closed(covers, limit, values);
        Cover after = opened(covers, covers->items[i], limit, values);
        /* The nodes taken since the build may have used up some of this value. */
        if (opening == 1 && after.slack >= 0 && limit->owner->active->held)
            after.slack += supply(plan, limit, &after, &covers->buckets.groups[bucket]) -
                           after.closed[after.place[bucket]].weight;
        if (commit) {
            skip_open(covers, &after);
            covers->items[i] = after;
            continue;
        }
        set_closed(covers, limit, values);
        if (after.slack < 0) {
            if (opening == 1)
                covers->states[bucket] = BUCKET_REFUSED;
            return false;
        }
    }
    return true;
}
