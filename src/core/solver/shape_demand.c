/* What a leaf asks of each node and of its nodes together. */
#include "core/solver/shape_rules.h"

#include <math.h>

#define BLEND_SCALE 1e12
#define TUNING_ROUNDS 14

static double to_double(Quantity amount) {
    return amount >> 63 ? (double)amount : (double)(int64_t)amount;
}

/* Rounded up, while the blend's need is rounded down, so it never rules out a placement. */
static Quantity blend_share(const Copy *leaf, int measure, Quantity weight) {
    if (!leaf->needs[measure])
        return 0;
    double scale = leaf->part->measures[measure].emphasis * BLEND_SCALE;
    return (int64_t)(scale * to_double(weight) / to_double(leaf->needs[measure])) + 2;
}

static void derive_blend(Copy *leaf) {
    int blend = leaf->part->measure_count - 1;
    leaf->needs[blend] = 0;
    for (int i = 0; i < blend; i++)
        if (leaf->needs[i])
            leaf->needs[blend] += (int64_t)(leaf->part->measures[i].emphasis * BLEND_SCALE);
}

static Quantity plain_weight(const Copy *leaf, int measure, int node) {
    const Part *part = leaf->part;
    Quantity capacity = shape_capacity(part, leaf->bases, &part->measures[measure], node);
    return NG_MIN(capacity, leaf->needs[measure]);
}

Quantity shape_weight(const Copy *leaf, int measure, int node) {
    if (leaf->part->measures[measure].kind != MEASURE_BLEND)
        return plain_weight(leaf, measure, node);
    Quantity sum = 0;
    for (int i = 0; i < measure; i++)
        sum += blend_share(leaf, i, plain_weight(leaf, i, node));
    return sum;
}

Quantity shape_heaviest(const Copy *leaf, int measure) {
    const Measure *measures = leaf->part->measures;
    if (measures[measure].kind != MEASURE_BLEND)
        return NG_MIN(measures[measure].heaviest, leaf->needs[measure]);
    Quantity sum = 0;
    for (int i = 0; i < measure; i++)
        sum += blend_share(leaf, i, NG_MIN(measures[i].heaviest, leaf->needs[i]));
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

bool shape_total_at_least(const Copy *leaf, int draw, Quantity bound, Quantity *total) {
    const Draw *rules = &leaf->part->draws[draw];
    const QuantityRange *window = &leaf->windows[draw + 1];
    /* Both are a thousandth, or else whole multiples of the larger one are sought. */
    Quantity stride = rules->unit == 1 ? rules->total->step : rules->unit;
    while (stride % rules->total->step)
        stride += rules->unit;
    for (bound = NG_MAX(bound, window->low);; bound = *total) {
        bound = shape_divide_up(bound, stride) * stride;
        if (!rangeset_at_least(rules->total, bound, total) || *total > window->high)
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
        Quantity low = draw->total ? 0 : leaf->windows[i + 1].low;
        if (!rangeset_at_least(draw->per_node, low, &leaf->bases[i]))
            return false;
        leaf->raised |= leaf->bases[i] > draw->per_node->ranges[0].low;
    }
    return true;
}

/* Every node takes the base, so a total limits their number. */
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
        Quantity high = NG_MIN(shape_highest(draw->total), leaf->windows[i + 1].high);
        leaf->most = to_count(NG_MIN(leaf->most, (high - fixed) / base));
        if (!draw->spread)
            leaf->least = to_count(NG_MAX(leaf->least, shape_divide_up(total - fixed, base)));
    }
    return true;
}

static bool derive_needs(Copy *leaf) {
    for (int i = 0; i < leaf->part->measure_count; i++) {
        const Measure *measure = &leaf->part->measures[i];
        Quantity *need = &leaf->needs[i];
        if (measure->kind == MEASURE_BLEND) {
            derive_blend(leaf);
            continue;
        }
        *need = leaf->part->source->tasks;
        if (measure->kind == MEASURE_TERM &&
            !shape_total_at_least(leaf, measure->draw, leaf->bases[measure->draw] * leaf->least,
                                  need))
            return false;
        if (*need && !measure->heaviest)
            return false;
        if (*need)
            leaf->least = to_count(NG_MAX(leaf->least, shape_divide_up(*need, measure->heaviest)));
    }
    return true;
}

static bool derive_leaf(Copy *leaf) {
    const Part *part = leaf->part;
    leaf->least = NG_MAX(to_count(shape_divide_up(leaf->windows[0].low, QUANTITY_ONE)), 1);
    leaf->least = shape_count_at_least(leaf, leaf->least);
    leaf->most = (int)NG_MIN(leaf->windows[0].high / QUANTITY_ONE, part->eligible_count);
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

/* How many nodes the blend asks for, in fractions. Adds up what those supply of each measure. */
static double nodes_for_blend(const Copy *leaf, NodeList list, Weighted *heap, double *supplied) {
    int blend = leaf->part->measure_count - 1, left = list.count;
    for (int i = 0; i < left; i++)
        heap[i] = (Weighted){shape_weight(leaf, blend, list.nodes[i]), list.nodes[i]};
    shape_heap_build(heap, left);
    double nodes = 0;
    for (Quantity missing = leaf->needs[blend]; missing > 0 && left;) {
        Weighted next = shape_heap_pop(heap, &left);
        double fraction = next.weight > missing ? to_double(missing) / to_double(next.weight) : 1;
        for (int i = 0; i < blend; i++)
            supplied[i] += fraction * to_double(plain_weight(leaf, i, next.item));
        nodes += fraction;
        missing -= next.weight;
    }
    return nodes;
}

/* Any emphasis gives a true bound. The one that asks for the most nodes gives the tightest. */
void shape_tune_blend(Plan *plan, Copy *leaf, NodeList list) {
    Part *part = leaf->part;
    int blend = part->measure_count - 1;
    if (blend < 1 || part->tuned_for == plan->group_serial)
        return;
    part->tuned_for = plan->group_serial;
    BumpMark mark = plan->scratch.top;
    Weighted *heap = BUMP_NEW(&plan->scratch, Weighted, list.count);
    double *best = BUMP_NEW(&plan->scratch, double, blend);
    for (int i = 0; i < blend; i++)
        best[i] = part->measures[i].emphasis = 1;
    derive_blend(leaf);
    double most_nodes = -1, stride = 2;
    for (int round = 0; round < TUNING_ROUNDS; round++, stride = pow(stride, 0.75)) {
        ng_check_interrupts();
        double *supplied = BUMP_ZERO(&plan->scratch, double, blend);
        double nodes = nodes_for_blend(leaf, list, heap, supplied);
        for (int i = 0; i < blend; i++) {
            double *emphasis = &part->measures[i].emphasis;
            if (nodes > most_nodes)
                best[i] = *emphasis;
            *emphasis *= supplied[i] < to_double(leaf->needs[i]) ? stride : 1 / stride;
        }
        most_nodes = NG_MAX(most_nodes, nodes);
        derive_blend(leaf);
    }
    for (int i = 0; i < blend; i++)
        part->measures[i].emphasis = best[i];
    for (Copy *copy = plan->copies; copy < plan->copies->end; copy++)
        if (copy->part == part)
            derive_blend(copy);
    plan->scratch.top = mark;
}
