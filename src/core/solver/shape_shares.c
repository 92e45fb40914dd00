/* Splits one leaf's tasks and totals over the nodes it has chosen. */
#include "core/solver/shape_rules.h"

#define COUNTS_TRIED 256

/* Per node of the leaf. */
typedef struct Vessels {
    int count;
    Quantity *amounts, *highs;
} Vessels;

/* Evenly, or else filling each in turn. Returns what is left over. */
static Quantity pour(Plan *plan, Vessels vessels, Quantity extra, Quantity grain, bool packed) {
    while (extra >= grain) {
        int open = 0;
        for (int i = 0; i < vessels.count; i++)
            open += vessels.highs[i] - vessels.amounts[i] >= grain;
        if (!open)
            break;
        Quantity each = packed ? extra : NG_MAX(shape_divide(extra, open), grain);
        for (int i = 0; i < vessels.count; i++) {
            Quantity room = NG_MIN(vessels.highs[i] - vessels.amounts[i], NG_MIN(each, extra));
            room = shape_divide(room, grain) * grain;
            vessels.amounts[i] += room;
            extra -= room;
        }
        shape_spend(plan, vessels.count);
    }
    return extra;
}

static Vessels vessels_for(Plan *plan, const Copy *leaf, const Measure *measure) {
    Vessels vessels = {leaf->held, BUMP_NEW(&plan->scratch, Quantity, leaf->held),
                       BUMP_NEW(&plan->scratch, Quantity, leaf->held)};
    for (int i = 0; i < leaf->held; i++)
        vessels.highs[i] =
            shape_capacity(leaf->part, leaf->bases, measure, plan->uses[leaf->first_use + i].node);
    return vessels;
}

/* Shares that leave whole nodes free serve later parts best. */
static bool packs(const Plan *plan) {
    return plan->entangled && !plan->attempt.goals;
}

static void set_fixed_shares(Plan *plan, const Copy *leaf, int use, int tasks) {
    plan->uses[use].tasks = tasks;
    for (int d = 0; d < leaf->part->draw_count; d++)
        shape_shares_of(plan, use)[d] = leaf->bases[d] + leaf->part->draws[d].per_task * tasks;
}

static void split_tasks(Plan *plan, const Copy *leaf) {
    const Part *part = leaf->part;
    Vessels vessels = {0};
    if (part->source->tasks) {
        vessels = vessels_for(plan, leaf, &part->measures[0]);
        for (int i = 0; i < leaf->held; i++)
            vessels.amounts[i] = 1;
        pour(plan, vessels, part->source->tasks - leaf->held, 1, part->open_count || packs(plan));
    }
    for (int i = 0; i < leaf->held; i++)
        set_fixed_shares(plan, leaf, leaf->first_use + i,
                         i < vessels.count ? (int)vessels.amounts[i] : 0);
}

static int by_falling_high(const void *highs, int a, int b) {
    return COMPARE(((const Quantity *)highs)[b], ((const Quantity *)highs)[a]);
}

/*
 * Picks a range of per_node for each node, so that some total lies between the sums of their ends.
 * A node with more room can do all that one with less can, so the ranges fall as the room does.
 */
static bool choose_ranges(Plan *plan, const Copy *leaf, int draw, Vessels vessels) {
    const RangeSet *set = leaf->part->draws[draw].per_node;
    int count = vessels.count;
    int *order = shape_sorted_indexes(&plan->scratch, count, by_falling_high, vessels.highs);
    int *chosen = BUMP_NEW(&plan->scratch, int, count + 1);
    QuantityRange *sums = BUMP_ZERO(&plan->scratch, QuantityRange, count + 1);
    Quantity *room_from = BUMP_ZERO(&plan->scratch, Quantity, count + 1);
    for (int i = count - 1; i >= 0; i--)
        room_from[i] = room_from[i + 1] + vessels.highs[order[i]];

    int at = 0;
    for (chosen[0] = set->count; at < count;) {
        if (at < 0 || !shape_spend(plan, 4))
            return false;
        if (--chosen[at] < 0) {
            at--;
            continue;
        }
        QuantityRange range = set->ranges[chosen[at]];
        range.high = NG_MIN(range.high, vessels.highs[order[at]]);
        QuantityRange sum = {sums[at].low + range.low, sums[at].high + range.high};
        Quantity rest = count - at - 1, total;
        if (range.low > range.high ||
            !shape_total_at_least(leaf, draw, sum.low + rest * leaf->bases[draw], &total) ||
            total > sum.high + NG_MIN(room_from[at + 1], rest * range.high))
            continue;
        sums[++at] = sum;
        chosen[at] = chosen[at - 1] + 1;
    }
    for (int i = 0; i < count; i++) {
        vessels.amounts[order[i]] = sums[i + 1].low - sums[i].low;
        vessels.highs[order[i]] = sums[i + 1].high - sums[i].high;
    }
    return true;
}

static bool has_gaps(const Draw *draw) {
    return draw->per_node && draw->per_node->count > 1;
}

static bool split_total(Plan *plan, const Copy *leaf, const Measure *measure, bool finely) {
    const Draw *draw = &leaf->part->draws[measure->draw];
    Vessels vessels = vessels_for(plan, leaf, measure);
    for (int i = 0; i < vessels.count; i++)
        vessels.amounts[i] = leaf->bases[measure->draw];
    if (has_gaps(draw) && !choose_ranges(plan, leaf, measure->draw, vessels))
        return false;
    Quantity given = 0, total;
    for (int i = 0; i < vessels.count; i++)
        given += vessels.amounts[i];
    if (!shape_total_at_least(leaf, measure->draw, given, &total))
        return false;
    Quantity extra = total - given;
    if (draw->unit == 1 && !finely)
        extra = pour(plan, vessels, extra, QUANTITY_ONE, packs(plan));
    if (pour(plan, vessels, extra, draw->unit, packs(plan) && !finely) > 0)
        return false;
    for (int i = 0; i < vessels.count; i++)
        shape_shares_of(plan, leaf->first_use + i)[measure->draw] = vessels.amounts[i];
    return true;
}

static bool split_totals(Plan *plan, const Copy *leaf, bool finely) {
    for (int m = 0; m < leaf->part->measure_count; m++) {
        const Measure *measure = &leaf->part->measures[m];
        if (measure->kind == MEASURE_TERM && !split_total(plan, leaf, measure, finely))
            return false;
    }
    return true;
}

/* A total on a term of per_task leaves nothing to choose. */
static bool meets_fixed_totals(const Copy *leaf) {
    for (int d = 0; d < leaf->part->draw_count; d++) {
        const Draw *draw = &leaf->part->draws[d];
        if (!draw->total || draw->spread)
            continue;
        Quantity sum = draw->per_task * leaf->part->source->tasks + leaf->bases[d] * leaf->held;
        Quantity total;
        if (!shape_total_at_least(leaf, d, sum, &total) || total != sum)
            return false;
    }
    return true;
}

bool shape_gets_nothing(const Plan *plan, int use) {
    for (int d = 0; d < plan->uses[use].leaf->part->draw_count; d++)
        if (shape_shares_of(plan, use)[d])
            return false;
    return true;
}

bool shape_split_shares(Plan *plan, Copy *leaf) {
    if (!meets_fixed_totals(leaf))
        return false;
    BumpMark mark = plan->scratch.top;
    split_tasks(plan, leaf);
    bool splits = split_totals(plan, leaf, false), starved = false;
    for (int i = leaf->first_use; i < plan->use_count && splits && leaf->part->flexible; i++)
        starved |= shape_gets_nothing(plan, i);
    if (starved)
        splits = split_totals(plan, leaf, true);
    plan->scratch.top = mark;
    shape_spend(plan, leaf->held);
    return splits;
}

static bool splits_over_ideal_nodes(Plan *plan, const Copy *leaf, const Measure *measure) {
    BumpMark mark = plan->scratch.top;
    Vessels vessels = {leaf->least, BUMP_NEW(&plan->scratch, Quantity, leaf->least),
                       BUMP_NEW(&plan->scratch, Quantity, leaf->least)};
    for (int i = 0; i < vessels.count; i++)
        vessels.highs[i] = measure->heaviest;
    bool splits =
        shape_spend(plan, vessels.count) && choose_ranges(plan, leaf, measure->draw, vessels);
    plan->scratch.top = mark;
    return splits;
}

/* Gaps in per_node can rule out a node count whichever nodes are taken. */
bool shape_raise_least(Plan *plan, Copy *leaf) {
    for (int m = 0; m < leaf->part->measure_count; m++) {
        const Measure *measure = &leaf->part->measures[m];
        if (measure->kind != MEASURE_TERM || !has_gaps(&leaf->part->draws[measure->draw]))
            continue;
        for (int i = 0; i < COUNTS_TRIED && !splits_over_ideal_nodes(plan, leaf, measure); i++) {
            leaf->least = shape_count_at_least(leaf, leaf->least + 1);
            if (leaf->least > leaf->most || plan->stopped)
                return false;
        }
    }
    return true;
}

void shape_reserve_least(Plan *plan, const Copy *leaf) {
    for (int i = leaf->first_use; i < plan->use_count; i++)
        set_fixed_shares(plan, leaf, i, leaf->part->source->tasks && !leaf->loose);
}
