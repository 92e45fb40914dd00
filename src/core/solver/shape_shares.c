/* Splits one leaf's tasks and totals over the nodes it has chosen. */
#include "core/solver/shape_rules.h"

#define COUNTS_TRIED 256

/* For each of the leaf's nodes, what it has been given and the most that it can take. */
typedef struct ShareLevels {
    int count;
    Quantity *amounts, *highs;
} ShareLevels;

/*
 * Hands out `extra` in multiples of `grain`: evenly, or if `packed` by filling one node after
 * another. Returns what is left over.
 */
static Quantity water_fill(Plan *plan, ShareLevels levels, Quantity extra, Quantity grain,
                           bool packed) {
    while (extra >= grain) {
        int open = 0;
        for (int i = 0; i < levels.count; i++)
            open += levels.highs[i] - levels.amounts[i] >= grain;
        if (!open)
            break;
        Quantity each = packed ? extra : NG_MAX(shape_divide(extra, open), grain);
        for (int i = 0; i < levels.count; i++) {
            Quantity room = NG_MIN(levels.highs[i] - levels.amounts[i], NG_MIN(each, extra));
            room = shape_divide(room, grain) * grain;
            levels.amounts[i] += room;
            extra -= room;
        }
        shape_spend(plan, levels.count);
    }
    NG_ASSERT(extra >= 0);
    return extra;
}

static ShareLevels levels_for(Plan *plan, const Copy *leaf, const Requirement *requirement) {
    ShareLevels levels = {leaf->held, BUMP_NEW(&plan->scratch, Quantity, leaf->held),
                          BUMP_NEW(&plan->scratch, Quantity, leaf->held)};
    for (int i = 0; i < leaf->held; i++) {
        int node = plan->uses[leaf->first_use + i].node;
        levels.highs[i] = shape_capacity(leaf->part, leaf->bases, requirement, node);
        if (plan->checks_devices)
            levels.highs[i] =
                shape_devices_capacity(plan, leaf, requirement, node, levels.highs[i]);
    }
    return levels;
}

/* Where shares are coupled, filling few nodes leaves the most room for later parts. */
static bool packs(const Plan *plan) {
    return plan->coupled && !plan->attempt.goals;
}

static void set_fixed_shares(Plan *plan, const Copy *leaf, int use, int tasks) {
    plan->uses[use].tasks = tasks;
    for (int d = 0; d < leaf->part->draw_count; d++)
        shape_shares_of(plan, use)[d] = leaf->bases[d] + leaf->part->draws[d].per_task * tasks;
}

static bool split_tasks(Plan *plan, const Copy *leaf) {
    const Part *part = leaf->part;
    ShareLevels levels = {0};
    if (part->source->tasks) {
        levels = levels_for(plan, leaf, &part->requirements[0]);
        for (int i = 0; i < leaf->held; i++)
            levels.amounts[i] = 1;
        if (water_fill(plan, levels, part->source->tasks - leaf->held, 1,
                       part->open_count || packs(plan)) > 0)
            return false;
    }
    for (int i = 0; i < leaf->held; i++)
        set_fixed_shares(plan, leaf, leaf->first_use + i,
                         i < levels.count ? (int)levels.amounts[i] : 0);
    return true;
}

static int by_falling_high(const void *highs, int a, int b) {
    return NG_COMPARE(((const Quantity *)highs)[b], ((const Quantity *)highs)[a]);
}

/*
 * Where per_node has gaps, picks one of its ranges for each node by backtracking, so that some
 * total lies between the sums of their ends. A node with more room can do all that one with less
 * can, so it is enough to try ranges that fall as the room does.
 */
static bool choose_ranges(Plan *plan, const Copy *leaf, int draw, ShareLevels levels) {
    const RangeSet *set = leaf->part->draws[draw].per_node;
    int count = levels.count;
    int *order = shape_sorted_indexes(&plan->scratch, count, by_falling_high, levels.highs);
    int *chosen = BUMP_NEW(&plan->scratch, int, count + 1);
    QuantityRange *sums = BUMP_ZERO(&plan->scratch, QuantityRange, count + 1);
    Quantity *room_from = BUMP_ZERO(&plan->scratch, Quantity, count + 1);
    for (int i = count - 1; i >= 0; i--)
        room_from[i] = room_from[i + 1] + levels.highs[order[i]];

    int at = 0;
    for (chosen[0] = set->count; at < count;) {
        if (at < 0 || !shape_spend(plan, 4))
            return false;
        if (--chosen[at] < 0) {
            at--;
            continue;
        }
        QuantityRange range = set->ranges[chosen[at]];
        range.high = NG_MIN(range.high, levels.highs[order[at]]);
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
        levels.amounts[order[i]] = sums[i + 1].low - sums[i].low;
        levels.highs[order[i]] = sums[i + 1].high - sums[i].high;
    }
    return true;
}

static bool has_gaps(const Draw *draw) {
    return draw->per_node && draw->per_node->count > 1;
}

/*
 * Once the whole devices are given out, a node with devices gives no more, except that one of them
 * may give the total's own fraction. That is a node with nothing yet, if possible.
 */
static Quantity close_devices(const Plan *plan, const Copy *leaf, const Draw *draw,
                              ShareLevels levels, Quantity extra) {
    Quantity fraction = extra % QUANTITY_ONE;
    int giver = -1;
    for (int i = 0; i < levels.count; i++) {
        if (!draw->term->has_devices[plan->uses[leaf->first_use + i].node])
            continue;
        if (levels.highs[i] - levels.amounts[i] >= fraction &&
            (giver < 0 || levels.amounts[i] < levels.amounts[giver]))
            giver = i;
        levels.highs[i] = levels.amounts[i];
    }
    if (giver < 0)
        return extra;
    levels.highs[giver] = levels.amounts[giver] += fraction;
    return extra - fraction;
}

static bool split_total(Plan *plan, const Copy *leaf, const Requirement *requirement, bool finely) {
    const Draw *draw = &leaf->part->draws[requirement->draw];
    ShareLevels levels = levels_for(plan, leaf, requirement);
    for (int i = 0; i < levels.count; i++)
        levels.amounts[i] = leaf->bases[requirement->draw];
    if (has_gaps(draw) && !choose_ranges(plan, leaf, requirement->draw, levels))
        return false;
    Quantity given = 0, total;
    for (int i = 0; i < levels.count; i++)
        given += levels.amounts[i];
    if (!shape_total_at_least(leaf, requirement->draw, given, &total))
        return false;
    Quantity extra = total - given;
    if (draw->unit == 1 && (!finely || shape_splits_whole(draw)))
        extra = water_fill(plan, levels, extra, QUANTITY_ONE, packs(plan) && !finely);
    if (shape_splits_whole(draw))
        extra = close_devices(plan, leaf, draw, levels, extra);
    if (water_fill(plan, levels, extra, draw->unit, packs(plan) && !finely) > 0)
        return false;
    for (int i = 0; i < levels.count; i++)
        shape_shares_of(plan, leaf->first_use + i)[requirement->draw] = levels.amounts[i];
    return true;
}

static bool split_totals(Plan *plan, const Copy *leaf, bool finely) {
    for (int m = 0; m < leaf->part->requirement_count; m++) {
        const Requirement *requirement = &leaf->part->requirements[m];
        if (requirement->kind == REQUIRE_TERM && !split_total(plan, leaf, requirement, finely))
            return false;
    }
    return true;
}

/* A total of a term that is also in per_task has no freedom: the sum is in its set or is not. */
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
    bool splits = split_tasks(plan, leaf) && split_totals(plan, leaf, false), starved = false;
    for (int i = leaf->first_use; i < plan->use_count && splits && leaf->part->flexible; i++)
        starved |= shape_gets_nothing(plan, i);
    if (starved)
        splits = split_totals(plan, leaf, true);
    plan->scratch.top = mark;
    shape_spend(plan, leaf->held);
    return splits;
}

static bool splits_over_ideal_nodes(Plan *plan, const Copy *leaf, const Requirement *requirement) {
    BumpMark mark = plan->scratch.top;
    ShareLevels levels = {leaf->least, BUMP_NEW(&plan->scratch, Quantity, leaf->least),
                          BUMP_NEW(&plan->scratch, Quantity, leaf->least)};
    for (int i = 0; i < levels.count; i++)
        levels.highs[i] = requirement->heaviest;
    bool splits =
        shape_spend(plan, levels.count) && choose_ranges(plan, leaf, requirement->draw, levels);
    plan->scratch.top = mark;
    return splits;
}

/*
 * Raises the least node count past those that gaps in per_node rule out, whichever nodes are taken.
 */
bool shape_raise_least(Plan *plan, Copy *leaf) {
    for (int m = 0; m < leaf->part->requirement_count; m++) {
        const Requirement *requirement = &leaf->part->requirements[m];
        if (requirement->kind != REQUIRE_TERM || !has_gaps(&leaf->part->draws[requirement->draw]))
            continue;
        for (int i = 0; i < COUNTS_TRIED && !splits_over_ideal_nodes(plan, leaf, requirement);
             i++) {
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
