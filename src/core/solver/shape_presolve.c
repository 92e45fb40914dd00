/*
 * Tasks with `compact` have two goals, fewest values and then fewest nodes, which the bounds see
 * only one at a time. This finds a good placement first, and then drops by reduced-cost fixing the
 * values and nodes that no placement as good can use.
 */
#include "core/solver/shape_rules.h"

#define PENALTY_ROUNDS 3

typedef struct Presolve {
    Bump *memory;
    int64_t tasks;
    int *weights;   /* per node: the tasks it has room for */
    Groups buckets; /* one per value */
    int values;     /* the fewest that hold all the tasks */
} Presolve;

/* The result of taking the heaviest nodes of some values until they hold all the tasks. */
typedef struct Packing {
    int nodes;    /* NO_LIMIT if they are not enough */
    int lightest; /* of them */
    int64_t rest; /* the tasks that the others leave to it */
} Packing;

bool shape_is_compact_tasks(const RequestPart *part) {
    bool is_alone = !part->part_count && part->tasks && part->node_count == NODES_OPEN &&
                    part->compact && !part->balance && !part->total.count && !part->max_per.count;

    NG_FOREACH (limit, part->max_groups.items, part->max_groups.count)
        is_alone = is_alone && strcmp(limit->property, part->compact) == 0;
    return is_alone;
}

static Packing pack(const Presolve *presolve, const Weighted *buckets, int bucket_count) {
    BumpMark mark = presolve->memory->top;
    int count = 0;
    for (int b = 0; b < bucket_count; b++)
        count += presolve->buckets.groups[buckets[b].item].members.count;
    Weighted *heap = BUMP_NEW(presolve->memory, Weighted, count), *next = heap;
    for (int b = 0; b < bucket_count; b++) {
        NodeList members = presolve->buckets.groups[buckets[b].item].members;
        for (int i = 0; i < members.count; i++)
            *next++ = (Weighted){presolve->weights[members.nodes[i]], 0};
    }
    shape_heap_build(heap, count);
    Packing packing = {.rest = presolve->tasks};
    while (count > 0 && packing.lightest < packing.rest) {
        packing.rest -= packing.lightest;
        packing.lightest = (int)shape_heap_pop(heap, &count).weight;
        packing.nodes++;
    }
    presolve->memory->top = mark;
    return packing.lightest < packing.rest ? (Packing){.nodes = NO_LIMIT} : packing;
}

/* What a value supplies when each node pays a penalty. */
static int64_t supply(const Presolve *presolve, NodeList members, int penalty) {
    int64_t sum = 0;
    for (int i = 0; i < members.count; i++)
        sum += NG_MAX(presolve->weights[members.nodes[i]], penalty);
    return sum - (int64_t)penalty * members.count;
}

static Weighted *heap_of_supplies(const Presolve *presolve, int penalty) {
    Weighted *heap = BUMP_NEW(presolve->memory, Weighted, presolve->buckets.count);
    ng_check_interrupts();
    for (int b = 0; b < presolve->buckets.count; b++)
        heap[b] = (Weighted){supply(presolve, presolve->buckets.groups[b].members, penalty), b};
    shape_heap_build(heap, presolve->buckets.count);
    return heap;
}

/* Pops the value with the greatest supply, and stores it just past the end of the heap. */
static int64_t take_richest(Weighted *heap, int *left) {
    Weighted richest = shape_heap_pop(heap, left);
    heap[*left] = richest;
    return (int64_t)richest.weight;
}

/*
 * One round of fixing. At most `nodes` nodes that hold all the tasks still supply tasks - nodes *
 * penalty when each pays the penalty. The top values exceed that by some slack. Using another
 * value, or a node that weighs less than the penalty, costs slack, and what costs more than there
 * is can be dropped. Returns the packing of the top values.
 */
static Packing fix_by_costs(Presolve *presolve, int penalty, int nodes) {
    int left = presolve->buckets.count, kept = 0;
    Weighted *heap = heap_of_supplies(presolve, penalty);
    int64_t richest = 0, poorest = 0;
    while (presolve->buckets.count - left < presolve->values)
        richest += poorest = take_richest(heap, &left);
    Packing packing = pack(presolve, heap + left, presolve->values);
    int64_t slack = richest + (int64_t)penalty * NG_MIN(nodes, packing.nodes) - presolve->tasks;

    NodeScope *buckets = BUMP_NEW(presolve->memory, NodeScope, presolve->buckets.count);
    for (int b = 0; b < presolve->buckets.count; b++) {
        int64_t spare = slack - NG_MAX(poorest - (int64_t)heap[b].weight, 0);
        if (spare < 0)
            continue;
        NodeList all = presolve->buckets.groups[heap[b].item].members;
        int *members = BUMP_NEW(presolve->memory, int, all.count), count = 0;
        for (int i = 0; i < all.count; i++)
            if (penalty - presolve->weights[all.nodes[i]] <= spare)
                members[count++] = all.nodes[i];
        buckets[kept++] = (NodeScope){.members = {count, members}};
    }
    presolve->buckets = (Groups){kept, buckets};
    return packing;
}

/*
 * Where one value is enough, returns the nodes of the best: of those that need the fewest nodes,
 * the one with the best-ranked node that such a placement can use.
 */
static NodeList best_bucket(const Presolve *presolve, const double *scores) {
    NodeList best = {0};
    int fewest = NO_LIMIT, first = 0, penalty = 0;
    for (int b = 0; b < presolve->buckets.count; b++) {
        NodeList members = presolve->buckets.groups[b].members;
        if (supply(presolve, members, penalty) + (int64_t)penalty * fewest < presolve->tasks)
            continue;
        Packing packing = pack(presolve, &(Weighted){.item = b}, 1);
        ng_check_interrupts();
        if (packing.nodes == NO_LIMIT || packing.nodes > fewest)
            continue;
        for (int i = 0; i < members.count; i++) {
            int node = members.nodes[i];
            if (presolve->weights[node] >= packing.rest &&
                (packing.nodes < fewest || shape_precedes(scores, node, first))) {
                best = members;
                fewest = packing.nodes;
                penalty = packing.lightest;
                first = node;
            }
        }
    }
    return best;
}

/* Lists the nodes that are left, in the group's order. It overwrites their weights. */
static NodeList survivors(const Presolve *presolve, NodeList group) {
    int count = 0;
    for (int b = 0; b < presolve->buckets.count; b++) {
        NodeList members = presolve->buckets.groups[b].members;
        for (int i = 0; i < members.count; i++, count++)
            presolve->weights[members.nodes[i]] = -1;
    }
    int *nodes = BUMP_NEW(presolve->memory, int, count), *next = nodes;
    for (int i = 0; i < group.count; i++)
        if (presolve->weights[group.nodes[i]] < 0)
            *next++ = group.nodes[i];
    return (NodeList){count, nodes};
}

/* Returns the nodes of the group that its best placement may use. It overwrites the weights. */
static NodeList narrow(Bump *memory, const RequestPart *part, Property *property, int *weights,
                       const double *scores, NodeList group) {
    Presolve presolve = {.memory = memory,
                         .tasks = part->tasks,
                         .weights = weights,
                         .buckets = shape_split(memory, property, group)};
    int most_values = part->max_groups.count ? part->max_groups.items->limit : NO_LIMIT;
    Weighted *heap = heap_of_supplies(&presolve, 0);
    int left = presolve.buckets.count;
    for (int64_t missing = presolve.tasks; missing > 0; presolve.values++) {
        if (!left || presolve.values == most_values)
            return (NodeList){0, group.nodes};
        missing -= take_richest(heap, &left);
    }

    Packing best = pack(&presolve, heap + left, presolve.values);
    int rounds = presolve.values == 1 ? 1 : PENALTY_ROUNDS;
    for (int round = 0, penalty = best.lightest; round < rounds; round++) {
        Packing packing = fix_by_costs(&presolve, penalty, best.nodes);
        best = packing.nodes < best.nodes ? packing : best;
        penalty = packing.nodes == NO_LIMIT ? penalty / 2 : packing.lightest;
    }
    return presolve.values == 1 ? best_bucket(&presolve, scores) : survivors(&presolve, group);
}

NodeList shape_presolve(Plan *plan, Bump *memory, NodeList group) {
    const Part *part = plan->root;
    if (plan->caps)
        return group;
    if (!shape_is_compact_tasks(part->source))
        return shape_drop_dominated(plan, memory, group);
    if (plan->copies->raised || part->limits[0]->property->column.first)
        return group;

    int *weights = BUMP_NEW(memory, int, plan->fleet->node_count);
    NG_FOREACH (node, group.nodes, group.count)
        weights[*node] = (int)shape_capacity(part, plan->copies->bases, part->requirements, *node);
    return narrow(memory, part->source, part->limits[0]->property, weights, part->scores, group);
}

int shape_narrow_compact_tasks(const RequestPart *request, const ShapeFleet *fleet, int *weights,
                               const int **kept) {
    Bump memory = {.alloc = fleet->alloc};
    Property property = {.column = fleet->property(fleet->state, request->compact)};

    NG_ASSERT(shape_is_compact_tasks(request) && !request->same.count && !property.column.first);
    property.tally = BUMP_ZERO(&memory, int, property.column.code_limit);

    NodeList nodes = narrow(&memory, request, &property, weights,
                            fleet->candidates(fleet->state, &request, 1).scores,
                            shape_all_nodes(&memory, fleet));
    *kept = nodes.nodes;
    return nodes.count;
}
