/*
 * The sets of nodes within a node count and one max_per form a matroid (a truncated partition
 * matroid). So the greedy algorithm finds the heaviest set, and one exchange keeps it the heaviest.
 */
#include "core/solver/shape_bounds.h"

typedef struct BoundMember {
    Quantity weight;
    int node;
    int heavier; /* the member before it with the same value, or -1 */
    bool gone;
} BoundMember;

typedef struct BoundValue {
    int64_t serial;
    int spare;    /* places under max_per that no member fills */
    int lightest; /* member, or -1 */
} BoundValue;

/* A node is counted against its first value only, which can weaken the bound but not falsify it. */
static BoundValue *value_of(const NodeBound *node_bound, int node) {
    if (!node_bound->limit)
        return NULL;
    uint32_t code = *shape_values(node_bound->limit->property, node).codes;
    BoundValue *value = &node_bound->values[code];
    if (value->serial != node_bound->serial)
        *value = (BoundValue){
            node_bound->serial,
            shape_limit_per_value(node_bound->limit) - node_bound->limit->nodes_at[code], -1};
    return value;
}

/* Adds a node unless its value is full. Nodes must be offered in order of falling weight. */
static void offer(NodeBound *node_bound, int node, Quantity weight) {
    BoundValue *value = value_of(node_bound, node);
    if (value && value->spare <= 0)
        return;
    node_bound->members[node_bound->count] =
        (BoundMember){weight, node, value ? value->lightest : -1, false};
    if (value) {
        value->spare--;
        value->lightest = node_bound->count;
    }
    node_bound->member_of[node] = node_bound->count++;
    node_bound->slack += weight;
}

static void prepare(Plan *plan, NodeBound *node_bound) {
    if (!node_bound->member_of)
        node_bound->member_of = PER_NODE_ZERO(plan, int);
    uint32_t codes = node_bound->limit ? node_bound->limit->property->column.code_limit : 0;
    if (codes > node_bound->value_capacity) {
        node_bound->values = NG_NEW(BoundValue, codes);
        node_bound->value_capacity = codes;
    }
    node_bound->serial++;
    node_bound->count = 0;
}

bool shape_node_bound_build(Plan *plan, Bump *memory, NodeBound *node_bound, const Copy *leaf,
                            NodeList pool, Quantity missing) {
    int room = NG_MIN(shape_most_nodes(plan, leaf) - leaf->held, pool.count);
    prepare(plan, node_bound);
    node_bound->members = BUMP_NEW(memory, BoundMember, room);
    node_bound->slack = -missing;

    BumpMark mark = plan->scratch.top;
    Weighted *lighter = BUMP_NEW(&plan->scratch, Weighted, pool.count);
    Quantity heaviest = shape_heaviest(leaf, node_bound->requirement);
    int count = 0, seen = 0;
    for (; seen < pool.count && node_bound->count < room; seen++) {
        int node = pool.nodes[seen];
        if (!shape_allowed(plan, leaf, node))
            continue;
        Quantity weight = shape_weight(leaf, node_bound->requirement, node);
        if (weight >= heaviest)
            offer(node_bound, node, weight);
        else
            lighter[count++] = (Weighted){weight, seen};
    }
    if (node_bound->count < room)
        shape_heap_build(lighter, count);
    int popped = 0;
    for (; count > 0 && node_bound->count < room; popped++) {
        Weighted next = shape_heap_pop(lighter, &count);
        offer(node_bound, pool.nodes[next.item], next.weight);
    }
    node_bound->full = node_bound->count == room;
    plan->scratch.top = mark;
    shape_spend(plan, 2 * ((int64_t)seen + popped));
    return node_bound->slack >= 0;
}

/* The member that must make way for a node from outside, or -1. */
static int displaced(NodeBound *node_bound, BoundValue *value) {
    if (value && value->spare <= 0) {
        while (value->lightest >= 0 && node_bound->members[value->lightest].gone)
            value->lightest = node_bound->members[value->lightest].heavier;
        return value->lightest;
    }
    while (node_bound->count > 0 && node_bound->members[node_bound->count - 1].gone)
        node_bound->count--;
    return node_bound->full ? node_bound->count - 1 : -1;
}

bool shape_node_bound_accept(NodeBound *node_bound, int node, Quantity weight, bool commit) {
    int own = node_bound->member_of[node];
    if (own < node_bound->count && node_bound->members[own].node == node &&
        !node_bound->members[own].gone) {
        node_bound->members[own].gone = commit;
        return true;
    }
    BoundValue *value = value_of(node_bound, node);
    int leaving = displaced(node_bound, value);
    Quantity slack =
        node_bound->slack + weight - (leaving < 0 ? 0 : node_bound->members[leaving].weight);
    if (!commit)
        return slack >= 0;
    node_bound->slack = slack;
    if (value)
        value->spare--;
    if (leaving >= 0) {
        node_bound->members[leaving].gone = true;
        if (value)
            value_of(node_bound, node_bound->members[leaving].node)->spare++;
    }
    return true;
}
