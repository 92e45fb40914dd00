/*
 * Presolves a `total` of several terms under no other rule. If some k nodes cover it, the best
 * placement has at most k. It then takes no node that comes after all k and has no more of any term
 * than each of them, since one of them would be unused and could take its place.
 */
#include "core/solver/shape_rules.h"

#include <math.h>

/* Of n nodes, the k are sought among the first so many times the square root of n. */
#define SAMPLE_FACTOR 12

bool shape_is_bare_total(const RequestPart *part) {
    return part->node_count == NODES_OPEN && part->total.count > 1 && !part->tasks &&
           !part->per_node.count && !part->part_count && !part->compact && !part->max_per.count &&
           !part->max_groups.count;
}

int shape_dominance_sample(int node_count) {
    return NG_MIN(node_count / 2, SAMPLE_FACTOR * (int)sqrt(node_count));
}

static bool applies(const Plan *plan) {
    const Part *part = plan->root;
    bool applies = shape_is_bare_total(part->source);
    for (int d = 0; d < part->draw_count; d++)
        applies &= !part->draws[d].term->has_devices;
    return applies;
}

/* How a node compares with the richest in the term in which it is poorest, in millionths. */
static Quantity evenness(const Copy *leaf, int node) {
    double least = 1;
    for (int d = 0; d < leaf->part->draw_count; d++) {
        if (!leaf->needs[d])
            continue;
        double share =
            shape_to_double(shape_weight(leaf, d, node)) / shape_to_double(shape_heaviest(leaf, d));
        least = NG_MIN(least, share);
    }
    return (int)(least * 1e6);
}

/*
 * Covers the total with the most evenly rich nodes of the sample, and returns the least that they
 * have of each term. Returns NULL if the sample does not cover it.
 */
static const Quantity *cover(Bump *memory, const Copy *leaf, NodeList sample) {
    const Part *part = leaf->part;
    Weighted *heap = BUMP_NEW(memory, Weighted, sample.count);
    Quantity *floors = BUMP_NEW(memory, Quantity, part->draw_count);
    Quantity *sums = BUMP_ZERO(memory, Quantity, part->draw_count);
    for (int i = 0; i < sample.count; i++)
        heap[i] = (Weighted){evenness(leaf, sample.nodes[i]), sample.nodes[i]};
    shape_heap_build(heap, sample.count);
    for (int left = sample.count; left > 0;) {
        bool is_first = left == sample.count, covers = true;
        int node = shape_heap_pop(heap, &left).item;
        for (int d = 0; d < part->draw_count; d++) {
            Quantity free = part->draws[d].free[node];
            floors[d] = is_first ? free : NG_MIN(floors[d], free);
            sums[d] += shape_weight(leaf, d, node);
            covers &= sums[d] >= leaf->needs[d];
        }
        if (covers)
            return floors;
    }
    return NULL;
}

const Quantity *shape_dominance_floors(const RequestPart *request, const ShapeFleet *sample) {
    NG_ASSERT(shape_is_bare_total(request) && !request->same.count);
    NG_FOREACH (demand, request->total.items, request->total.count)
        if (!rangeset_is_single(&demand->amounts))
            return NULL;

    Plan *plan = shape_plan(request, sample, NULL);
    if (!shape_derive_demands(plan))
        return NULL;

    /* The caller reads the floors in the order of the total's terms. */
    for (int d = 0; d < plan->root->draw_count; d++)
        NG_ASSERT(plan->root->draws[d].total == &request->total.items[d].amounts);

    NodeList all = shape_all_nodes(&plan->lasting, sample);
    return cover(&plan->lasting, plan->copies, all);
}

NodeList shape_drop_dominated(Plan *plan, Bump *memory, NodeList group) {
    const Part *part = plan->root;
    if (!applies(plan) || !shape_derive_demands(plan))
        return group;
    NodeList sample = group;
    if (part->scores) {
        int *ranked = BUMP_NEW(memory, int, group.count);
        sample.nodes = memcpy(ranked, group.nodes, sizeof(int) * group.count);
        shape_sort_by(memory, ranked, group.count, part->scores);
    }
    sample.count = shape_dominance_sample(group.count);
    const Quantity *floors = cover(memory, plan->copies, sample);
    if (!floors)
        return group;

    bool *is_kept = BUMP_ZERO(memory, bool, group.count);
    for (int d = 0; d < part->draw_count; d++) {
        const Quantity *free = part->draws[d].free, floor = floors[d];
        for (int i = 0; i < group.count; i++)
            is_kept[i] |= free[group.nodes[i]] > floor;
    }
    /* The sample is kept whole. Its last node tells which those are. */
    const double *scores = part->scores;
    int last = sample.nodes[sample.count - 1], count = 0;
    int *nodes = BUMP_NEW(memory, int, group.count);
    for (int i = 0; i < group.count; i++)
        if (is_kept[i] || !shape_precedes(scores, last, group.nodes[i]))
            nodes[count++] = group.nodes[i];
    return (NodeList){count, nodes};
}
