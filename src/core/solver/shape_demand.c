/* Propagates the domains: works out what a leaf asks of each node and of its nodes together. */
#include "core/solver/shape_rules.h"

#include <math.h>

#define SURROGATE_SCALE 1e12
#define TUNING_ROUNDS 14

/*
 * Scales a weight for the surrogate. It is rounded up while the surrogate's need is rounded down,
 * so rounding never rules out a placement.
 */
static Quantity surrogate_share(const Copy *leaf, int requirement, Quantity weight) {
    if (!leaf->needs[requirement])
        return 0;
    double scale = leaf->part->requirements[requirement].multiplier * SURROGATE_SCALE;
    return (int64_t)(scale * shape_to_double(weight) / shape_to_double(leaf->needs[requirement])) +
           2;
}

static void derive_surrogate(Copy *leaf) {
    int surrogate = leaf->part->requirement_count - 1;
    leaf->needs[surrogate] = 0;
    for (int i = 0; i < surrogate; i++)
        if (leaf->needs[i])
            leaf->needs[surrogate] +=
                (int64_t)(leaf->part->requirements[i].multiplier * SURROGATE_SCALE);
}

static Quantity plain_weight(const Copy *leaf, int requirement, int node) {
    const Part *part = leaf->part;
    Quantity capacity = shape_capacity(part, leaf->bases, &part->requirements[requirement], node);
    return NG_MIN(capacity, leaf->needs[requirement]);
}

Quantity shape_weight(const Copy *leaf, int requirement, int node) {
    if (leaf->part->requirements[requirement].kind != REQUIRE_SURROGATE)
        return plain_weight(leaf, requirement, node);
    Quantity sum = 0;
    for (int i = 0; i < requirement; i++)
        sum += surrogate_share(leaf, i, plain_weight(leaf, i, node));
    return sum;
}

Quantity shape_heaviest(const Copy *leaf, int requirement) {
    const Requirement *requirements = leaf->part->requirements;
    if (requirements[requirement].kind != REQUIRE_SURROGATE)
        return NG_MIN(requirements[requirement].heaviest, leaf->needs[requirement]);
    Quantity sum = 0;
    for (int i = 0; i < requirement; i++)
        sum += surrogate_share(leaf, i, NG_MIN(requirements[i].heaviest, leaf->needs[i]));
    return sum;
}

static int to_count(Quantity count) {
    return (int)NG_MIN(count, NO_LIMIT);
}

int shape_count_at_least(const Copy *leaf, int count) {
    const RequestPart *source = leaf->part->source;
    Quantity member;
    if (source->node_count != NODES_AMONG)
        return count;
    if (!rangeset_at_least(&source->nodes, count * QUANTITY_ONE, &member))
        return NO_LIMIT;
    return to_count(shape_divide_up(member, QUANTITY_ONE));
}

static int count_at_most(const Copy *leaf, int count) {
    const RequestPart *source = leaf->part->source;
    Quantity member;
    if (source->node_count != NODES_AMONG)
        return count;
    if (!rangeset_at_most(&source->nodes, count * QUANTITY_ONE, &member))
        return 0;
    return to_count(shape_divide(member, QUANTITY_ONE));
}

int shape_most_nodes(const Plan *plan, const Copy *leaf) {
    int most = NG_MIN(leaf->most, leaf->levels[GOAL_NODES]);
    int pool = plan->attempt.ceilings.of[GOAL_NODES];
    if (leaf->pooled && pool != NO_LIMIT)
        most = NG_MIN(most, pool - (plan->pooled_uses - leaf->held) - leaf->pooled_after);
    return most;
}

/* Finds the least total from `bound` up that the domain allows and that shares can add up to. */
bool shape_total_at_least(const Copy *leaf, int draw, Quantity bound, Quantity *total) {
    const Draw *rules = &leaf->part->draws[draw];
    const QuantityRange *domain = &leaf->domains[draw + 1];
    /* A total is a multiple of both the unit of its shares and the step of its set. */
    Quantity stride = rules->unit == 1 ? rules->total->step : rules->unit;
    while (stride % rules->total->step)
        stride += rules->unit;
    for (bound = NG_MAX(bound, domain->low);; bound = *total) {
        bound = shape_divide_up(bound, stride) * stride;
        if (!rangeset_at_least(rules->total, bound, total) || *total > domain->high)
            return false;
        if (*total % stride == 0)
            return true;
    }
}

static bool derive_bases(Copy *leaf) {
    leaf->raised = false;
    for (int i = 0; i < leaf->part->draw_count; i++) {
        const Draw *draw = &leaf->part->draws[i];
        if (!draw->per_node)
            continue;
        Quantity low = draw->total ? 0 : leaf->domains[i + 1].low;
        if (!rangeset_at_least(draw->per_node, low, &leaf->bases[i]))
            return false;
        leaf->raised |= leaf->bases[i] > draw->per_node->ranges[0].low;
    }
    return true;
}

/* Every node gives at least the base, so a total limits the number of nodes. */
static bool bound_by_totals(Copy *leaf) {
    for (int i = 0; i < leaf->part->draw_count; i++) {
        const Draw *draw = &leaf->part->draws[i];
        if (!draw->total)
            continue;
        Quantity fixed = draw->per_task * leaf->part->source->tasks, base = leaf->bases[i], total;
        if (!shape_total_at_least(leaf, i, fixed + base * leaf->least, &total) ||
            (!draw->spread && !base && total != fixed))
            return false;
        if (!base)
            continue;
        Quantity high = NG_MIN(shape_highest(draw->total), leaf->domains[i + 1].high);
        leaf->most = to_count(NG_MIN(leaf->most, (high - fixed) / base));
        if (!draw->spread)
            leaf->least = to_count(NG_MAX(leaf->least, shape_divide_up(total - fixed, base)));
    }
    return true;
}

static bool derive_needs(Copy *leaf) {
    for (int i = 0; i < leaf->part->requirement_count; i++) {
        const Requirement *requirement = &leaf->part->requirements[i];
        Quantity *need = &leaf->needs[i];
        if (requirement->kind == REQUIRE_SURROGATE) {
            derive_surrogate(leaf);
            continue;
        }
        *need = leaf->part->source->tasks;
        if (requirement->kind == REQUIRE_TERM &&
            !shape_total_at_least(leaf, requirement->draw,
                                  leaf->bases[requirement->draw] * leaf->least, need))
            return false;
        if (*need && !requirement->heaviest)
            return false;
        if (*need)
            leaf->least =
                to_count(NG_MAX(leaf->least, shape_divide_up(*need, requirement->heaviest)));
    }
    return true;
}

static bool derive_leaf(Copy *leaf) {
    const Part *part = leaf->part;
    leaf->least = NG_MAX(to_count(shape_divide_up(leaf->domains[0].low, QUANTITY_ONE)), 1);
    leaf->least = shape_count_at_least(leaf, leaf->least);
    leaf->most = (int)NG_MIN(leaf->domains[0].high / QUANTITY_ONE, part->eligible_count);
    if (part->source->tasks)
        leaf->most = NG_MIN(leaf->most, part->source->tasks);
    if (!derive_bases(leaf) || !bound_by_totals(leaf) || !derive_needs(leaf))
        return false;
    leaf->least = shape_count_at_least(leaf, leaf->least);
    leaf->most = count_at_most(leaf, leaf->most);
    return leaf->least <= leaf->most;
}

static bool derive_parent(Copy *copy) {
    Quantity least = 0, most = 0;
    for (int i = 0; i < copy->child_count; i++) {
        const Copy *child = copy->children[i];
        least =
            copy->part->source->share_nodes ? NG_MAX(least, child->least) : least + child->least;
        most += child->most;
    }
    copy->least = to_count(least);
    copy->most = (int)NG_MIN(most, copy->part->eligible_count);
    return copy->least <= copy->most;
}

bool shape_derive_demands(Plan *plan) {
    for (int i = plan->copy_count - 1; i >= 0; i--) {
        Copy *copy = &plan->copies[i];
        if (!(copy->child_count ? derive_parent(copy) : derive_leaf(copy)))
            return false;
    }
    return true;
}

/*
 * Solves the surrogate as a fractional knapsack, and returns how many nodes that takes. Adds what
 * those nodes supply of each requirement to `supplied`.
 */
static double nodes_for_surrogate(const Copy *leaf, NodeList list, Weighted *heap,
                                  double *supplied) {
    int surrogate = leaf->part->requirement_count - 1, left = list.count;
    for (int i = 0; i < left; i++)
        heap[i] = (Weighted){shape_weight(leaf, surrogate, list.nodes[i]), list.nodes[i]};
    shape_heap_build(heap, left);
    double nodes = 0;
    for (Quantity missing = leaf->needs[surrogate]; missing > 0 && left;) {
        Weighted next = shape_heap_pop(heap, &left);
        double fraction =
            next.weight > missing ? shape_to_double(missing) / shape_to_double(next.weight) : 1;
        for (int i = 0; i < surrogate; i++)
            supplied[i] += fraction * shape_to_double(plain_weight(leaf, i, next.item));
        nodes += fraction;
        missing -= next.weight;
    }
    return nodes;
}

/*
 * Any multipliers give a valid bound, and those that call for the most nodes give the tightest.
 * This looks for them as a subgradient method does, by raising those of the requirements that fall
 * short.
 */
void shape_tune_surrogate(Plan *plan, Copy *leaf, NodeList list) {
    Part *part = leaf->part;
    int surrogate = part->requirement_count - 1;
    if (surrogate < 1 || part->tuned_for == plan->group_serial)
        return;
    part->tuned_for = plan->group_serial;
    BumpMark mark = plan->scratch.top;
    Weighted *heap = BUMP_NEW(&plan->scratch, Weighted, list.count);
    double *best = BUMP_NEW(&plan->scratch, double, surrogate);
    for (int i = 0; i < surrogate; i++)
        best[i] = part->requirements[i].multiplier = 1;
    derive_surrogate(leaf);
    double most_nodes = -1, stride = 2;
    for (int round = 0; round < TUNING_ROUNDS; round++, stride = pow(stride, 0.75)) {
        ng_check_interrupts();
        double *supplied = BUMP_ZERO(&plan->scratch, double, surrogate);
        double nodes = nodes_for_surrogate(leaf, list, heap, supplied);
        for (int i = 0; i < surrogate; i++) {
            double *multiplier = &part->requirements[i].multiplier;
            if (nodes > most_nodes)
                best[i] = *multiplier;
            *multiplier *= supplied[i] < shape_to_double(leaf->needs[i]) ? stride : 1 / stride;
        }
        most_nodes = NG_MAX(most_nodes, nodes);
        derive_surrogate(leaf);
    }
    for (int i = 0; i < surrogate; i++)
        part->requirements[i].multiplier = best[i];
    for (Copy *copy = plan->copies; copy < plan->copies->end; copy++)
        if (copy->part == part)
            derive_surrogate(copy);
    plan->scratch.top = mark;
}
