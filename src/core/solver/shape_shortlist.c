/*
 * Tasks with `compact` have two goals, fewest values and then fewest nodes, which the bounds only
 * see one at a time. This drops the nodes that no placement with the best of both can use.
 */
#include "core/solver/shape_rules.h"

#include <math.h>

#define TOLL_ROUNDS 3

typedef struct Shortlist {
    Bump *memory;
    int64_t tasks;
    int *weights;   /* per node: the tasks it has room for */
    Groups buckets; /* one per value */
    int values;     /* the fewest that hold all the tasks */
} Shortlist;

/* The heaviest nodes of some values, as few as hold all the tasks. */
typedef struct Packing {
    int nodes;    /* NO_LIMIT if they are not enough */
    int lightest; /* of them */
    int64_t rest; /* the tasks that the others leave to it */
} Packing;

/* Then any nodes with room for all the tasks will do. */
static bool applies(const Plan *plan) {
    const Part *part = plan->root;
    if (part->child_count || !part->source->tasks || !part->open_count || !part->source->compact ||
        part->source->balance || part->source->total.count || part->limit_count != 1)
        return false;
    return !plan->copies->raised && part->limits[0]->per_value == NO_LIMIT &&
           !part->limits[0]->property->column.first;
}

static Packing pack(const Shortlist *list, const Weighted *buckets, int bucket_count) {
    BumpMark mark = list->memory->top;
    int count = 0;
    for (int b = 0; b < bucket_count; b++)
        count += list->buckets.groups[buckets[b].item].members.count;
    Weighted *heap = BUMP_NEW(list->memory, Weighted, count), *next = heap;
    for (int b = 0; b < bucket_count; b++) {
        NodeList members = list->buckets.groups[buckets[b].item].members;
        for (int i = 0; i < members.count; i++)
            *next++ = (Weighted){list->weights[members.nodes[i]], 0};
    }
    shape_heap_build(heap, count);
    Packing packing = {.rest = list->tasks};
    while (count > 0 && packing.lightest < packing.rest) {
        packing.rest -= packing.lightest;
        packing.lightest = (int)shape_heap_pop(heap, &count).weight;
        packing.nodes++;
    }
    list->memory->top = mark;
    return packing.lightest < packing.rest ? (Packing){.nodes = NO_LIMIT} : packing;
}

/* What a value supplies when each node pays a toll. */
static int64_t supply(const Shortlist *list, NodeList members, int toll) {
    int64_t sum = 0;
    for (int i = 0; i < members.count; i++)
        sum += NG_MAX(list->weights[members.nodes[i]], toll);
    return sum - (int64_t)toll * members.count;
}

static Weighted *heap_of_supplies(const Shortlist *list, int toll) {
    Weighted *heap = BUMP_NEW(list->memory, Weighted, list->buckets.count);
    ng_check_interrupts();
    for (int b = 0; b < list->buckets.count; b++)
        heap[b] = (Weighted){supply(list, list->buckets.groups[b].members, toll), b};
    shape_heap_build(heap, list->buckets.count);
    return heap;
}

/* Moves the richest value to just past the end of the heap. */
static int64_t take_richest(Weighted *heap, int *left) {
    Weighted richest = shape_heap_pop(heap, left);
    heap[*left] = richest;
    return (int64_t)richest.weight;
}

/*
 * At most `nodes` nodes that hold all the tasks still supply tasks - nodes * toll after the toll.
 * A value in place of the poorest of the richest, or a node below the toll, eats into the slack.
 * Returns what the richest values achieve.
 */
static Packing sift(Shortlist *list, int toll, int nodes) {
    int left = list->buckets.count, kept = 0;
    Weighted *heap = heap_of_supplies(list, toll);
    int64_t richest = 0, poorest = 0;
    while (list->buckets.count - left < list->values)
        richest += poorest = take_richest(heap, &left);
    Packing packing = pack(list, heap + left, list->values);
    int64_t slack = richest + (int64_t)toll * NG_MIN(nodes, packing.nodes) - list->tasks;

    Scope *buckets = BUMP_NEW(list->memory, Scope, list->buckets.count);
    for (int b = 0; b < list->buckets.count; b++) {
        int64_t spare = slack - NG_MAX(poorest - (int64_t)heap[b].weight, 0);
        if (spare < 0)
            continue;
        NodeList all = list->buckets.groups[heap[b].item].members;
        int *members = BUMP_NEW(list->memory, int, all.count), count = 0;
        for (int i = 0; i < all.count; i++)
            if (toll - list->weights[all.nodes[i]] <= spare)
                members[count++] = all.nodes[i];
        buckets[kept++] = (Scope){.members = {count, members}};
    }
    list->buckets = (Groups){kept, buckets};
    return packing;
}

static bool precedes(const double *scores, int a, int b) {
    double x = scores ? scores[a] : NAN, y = scores ? scores[b] : NAN;
    if (isnan(x) != isnan(y))
        return !isnan(x);
    return x < y || (!(x > y) && a < b);
}

/* Where one value is enough, it is that of the first node in any placement with fewest nodes. */
static NodeList best_bucket(const Shortlist *list, const double *scores) {
    NodeList best = {0};
    int fewest = NO_LIMIT, first = 0;
    for (int b = 0; b < list->buckets.count; b++) {
        NodeList members = list->buckets.groups[b].members;
        Packing packing = pack(list, &(Weighted){.item = b}, 1);
        ng_check_interrupts();
        if (packing.nodes == NO_LIMIT || packing.nodes > fewest)
            continue;
        for (int i = 0; i < members.count; i++) {
            int node = members.nodes[i];
            if (list->weights[node] >= packing.rest &&
                (packing.nodes < fewest || precedes(scores, node, first))) {
                best = members;
                fewest = packing.nodes;
                first = node;
            }
        }
    }
    return best;
}

/* Uses up the weights. */
static NodeList survivors(const Shortlist *list, NodeList group) {
    int count = 0;
    for (int b = 0; b < list->buckets.count; b++) {
        NodeList members = list->buckets.groups[b].members;
        for (int i = 0; i < members.count; i++, count++)
            list->weights[members.nodes[i]] = -1;
    }
    int *nodes = BUMP_NEW(list->memory, int, count), *next = nodes;
    for (int i = 0; i < group.count; i++)
        if (list->weights[group.nodes[i]] < 0)
            *next++ = group.nodes[i];
    return (NodeList){count, nodes};
}

NodeList shape_shortlist(Plan *plan, Bump *memory, NodeList group) {
    const Part *part = plan->root;
    if (!applies(plan))
        return group;
    Shortlist list = {.memory = memory,
                      .tasks = part->source->tasks,
                      .weights = BUMP_NEW(memory, int, plan->fleet->node_count),
                      .buckets = shape_split(memory, part->limits[0]->property, group)};
    for (int i = 0; i < group.count; i++)
        list.weights[group.nodes[i]] =
            (int)shape_capacity(part, plan->copies->bases, part->measures, group.nodes[i]);

    Weighted *heap = heap_of_supplies(&list, 0);
    int left = list.buckets.count;
    for (int64_t missing = list.tasks; missing > 0; list.values++) {
        if (!left || list.values == part->limits[0]->values)
            return (NodeList){0, group.nodes};
        missing -= take_richest(heap, &left);
    }

    Packing best = pack(&list, heap + left, list.values);
    int rounds = list.values == 1 ? 1 : TOLL_ROUNDS;
    for (int round = 0, toll = best.lightest; round < rounds; round++) {
        Packing packing = sift(&list, toll, best.nodes);
        best = packing.nodes < best.nodes ? packing : best;
        toll = packing.nodes == NO_LIMIT ? toll / 2 : packing.lightest;
    }
    return list.values == 1 ? best_bucket(&list, part->scores) : survivors(&list, group);
}
