/* A node count with one max_per is a matroid, so a single exchange keeps the best set the best. */
#include "core/solver/shape_bounds.h"

typedef struct ReachMember {
    Quantity weight;
    int node;
    int heavier; /* the member before it with the same value, or -1 */
    bool gone;
} ReachMember;

typedef struct ReachValue {
    int64_t serial;
    int spare;    /* places under max_per that no member fills */
    int lightest; /* member, or -1 */
} ReachValue;

/* Counting a node against its first value only makes the bound weaker, never wrong. */
static ReachValue *value_of(const Reach *reach, int node) {
    if (!reach->limit)
        return NULL;
    uint32_t code = *shape_values(reach->limit->property, node).codes;
    ReachValue *value = &reach->values[code];
    if (value->serial != reach->serial)
        *value = (ReachValue){
            reach->serial, shape_limit_per_value(reach->limit) - reach->limit->nodes_at[code], -1};
    return value;
}

/* Offered heaviest first. */
static void offer(Reach *reach, int node, Quantity weight) {
    ReachValue *value = value_of(reach, node);
    if (value && value->spare <= 0)
        return;
    reach->members[reach->count] = (ReachMember){weight, node, value ? value->lightest : -1, false};
    if (value) {
        value->spare--;
        value->lightest = reach->count;
    }
    reach->member_of[node] = reach->count++;
    reach->slack += weight;
}

static void prepare(const Plan *plan, Reach *reach) {
    if (!reach->member_of)
        reach->member_of = NG_NEW(int, plan->fleet->node_count);
    uint32_t codes = reach->limit ? reach->limit->property->column.code_limit : 0;
    if (codes > reach->value_capacity) {
        reach->values = NG_NEW(ReachValue, codes);
        reach->value_capacity = codes;
    }
    reach->serial++;
    reach->count = 0;
}

bool shape_reach_build(Plan *plan, Bump *memory, Reach *reach, const Copy *leaf, NodeList pool,
                       Quantity missing) {
    int room = NG_MIN(shape_most_nodes(plan, leaf) - leaf->held, pool.count);
    prepare(plan, reach);
    reach->members = BUMP_NEW(memory, ReachMember, room);
    reach->slack = -missing;

    BumpMark mark = plan->scratch.top;
    Weighted *lighter = BUMP_NEW(&plan->scratch, Weighted, pool.count);
    Quantity heaviest = shape_heaviest(leaf, reach->measure);
    int count = 0, seen = 0;
    for (; seen < pool.count && reach->count < room; seen++) {
        int node = pool.nodes[seen];
        if (!shape_allowed(plan, leaf, node))
            continue;
        Quantity weight = shape_weight(leaf, reach->measure, node);
        if (weight >= heaviest)
            offer(reach, node, weight);
        else
            lighter[count++] = (Weighted){weight, seen};
    }
    if (reach->count < room)
        shape_heap_build(lighter, count);
    int popped = 0;
    for (; count > 0 && reach->count < room; popped++) {
        Weighted next = shape_heap_pop(lighter, &count);
        offer(reach, pool.nodes[next.item], next.weight);
    }
    reach->full = reach->count == room;
    plan->scratch.top = mark;
    shape_spend(plan, 2 * ((int64_t)seen + popped));
    return reach->slack >= 0;
}

/* The member that must make way for a node from outside, or -1. */
static int displaced(Reach *reach, ReachValue *value) {
    if (value && value->spare <= 0) {
        while (value->lightest >= 0 && reach->members[value->lightest].gone)
            value->lightest = reach->members[value->lightest].heavier;
        return value->lightest;
    }
    while (reach->count > 0 && reach->members[reach->count - 1].gone)
        reach->count--;
    return reach->full ? reach->count - 1 : -1;
}

bool shape_reach_accept(Reach *reach, int node, Quantity weight, bool commit) {
    int own = reach->member_of[node];
    if (own < reach->count && reach->members[own].node == node && !reach->members[own].gone) {
        reach->members[own].gone = commit;
        return true;
    }
    ReachValue *value = value_of(reach, node);
    int leaving = displaced(reach, value);
    Quantity slack = reach->slack + weight - (leaving < 0 ? 0 : reach->members[leaving].weight);
    if (!commit)
        return slack >= 0;
    reach->slack = slack;
    if (value)
        value->spare--;
    if (leaving >= 0) {
        reach->members[leaving].gone = true;
        if (value)
            value_of(reach, reach->members[leaving].node)->spare++;
    }
    return true;
}
