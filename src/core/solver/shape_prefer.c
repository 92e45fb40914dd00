/*
 * Optimizes the range sets lexicographically, one at a time. Each probe asks for "this value or a
 * better one", so its answers are monotone whatever the rules, and bisection is exact.
 */
#include "core/solver/shape_model.h"

typedef struct Preference {
    Copy *leaf;
    int domain;
    const RangeSet *set;
    int sign; /* a value times this is its merit, of which more is better */
} Preference;

struct Preferences {
    int count, capacity;
    Preference *items; /* in the order in which they are settled */
    Solution witness;  /* a placement that meets all that is settled so far */
};

static const char *term_of(const Preference *preference) {
    return preference->domain ? preference->leaf->part->draws[preference->domain - 1].term->name
                              : "";
}

static int by_term(const void *items, int a, int b) {
    return strcmp(term_of((const Preference *)items + a), term_of((const Preference *)items + b));
}

static const RangeSet *set_of(const Part *part, int domain) {
    if (!domain)
        return part->source->node_count == NODES_AMONG ? &part->source->nodes : NULL;
    const Draw *draw = &part->draws[domain - 1];
    return draw->total ? draw->total : draw->per_node;
}

Preferences *shape_preferences(Plan *plan) {
    Preferences written = {0};
    for (Copy *leaf = plan->copies; leaf < plan->copies->end; leaf++) {
        for (int domain = 0; leaf->domains && domain <= leaf->part->draw_count; domain++) {
            const RangeSet *set = set_of(leaf->part, domain);
            if (set && !rangeset_is_single(set))
                NG_PUSH(written.items, written.count, written.capacity,
                        (Preference){leaf, domain, set, leaf->part->source->prefer_most ? 1 : -1});
        }
    }
    if (!written.count)
        return NULL;
    int *order = shape_sorted_indexes(&plan->memory, written.count, by_term, written.items);
    Preferences *sorted = NG_NEW(Preferences, 1);
    sorted->items = NG_NEW(Preference, written.count);
    for (; sorted->count < written.count; sorted->count++)
        sorted->items[sorted->count] = written.items[order[sorted->count]];
    sorted->witness.values = NG_NEW(Quantity, (size_t)plan->copy_count * shape_domain_count(plan));
    return sorted;
}

/*
 * Returns the merit of the nearest member that is no better (-1) or no worse (1) than the given
 * one.
 */
static Quantity nearest(const Preference *preference, Quantity merit, int direction) {
    Quantity value = merit * preference->sign, member;
    bool exists = direction == preference->sign ? rangeset_at_least(preference->set, value, &member)
                                                : rangeset_at_most(preference->set, value, &member);
    return exists ? member * preference->sign : (QUANTITY_MAX + 1) * direction;
}

static Quantity highest_merit(const Preference *preference) {
    return preference->sign > 0 ? shape_highest(preference->set) : -preference->set->ranges[0].low;
}

static void require(const Preference *preference, Quantity merit) {
    preference->leaf->domains[preference->domain] =
        preference->sign > 0 ? (QuantityRange){merit, QUANTITY_MAX} : (QuantityRange){0, -merit};
}

static Quantity witnessed(const Plan *plan, const Preferences *all, const Preference *preference) {
    size_t copy = preference->leaf - plan->copies;
    return all->witness.values[copy * shape_domain_count(plan) + preference->domain] *
           preference->sign;
}

/* False if the group has too few nodes, or too few with that much room, for such a merit. */
static bool may_attain(const Preference *preference, NodeList group, Quantity merit) {
    const Copy *leaf = preference->leaf;
    if (preference->sign < 0)
        return true;
    if (!preference->domain)
        return group.count * QUANTITY_ONE >= merit;
    const Draw *draw = &leaf->part->draws[preference->domain - 1];
    const RangeSet *counts = set_of(leaf->part, 0);
    if (draw->total || !counts || merit <= 0)
        return true;
    Quantity least = NG_MAX(counts->ranges[0].low, leaf->domains[0].low);
    int spare = group.count - (int)NG_MIN(shape_divide(least, QUANTITY_ONE), NO_LIMIT);
    for (int i = 0; i < group.count && spare >= 0; i++)
        spare -= draw->free[group.nodes[i]] < merit;
    return spare >= 0;
}

/* An upper bound, up to `limit`, on the merit in a group, from one pass over its nodes. */
static Quantity ceiling(const Preference *preference, NodeList group, Quantity limit) {
    const Copy *leaf = preference->leaf;
    const Part *part = leaf->part;
    if (preference->sign < 0)
        return nearest(preference, limit, -1);
    const Draw *draw = preference->domain ? &part->draws[preference->domain - 1] : NULL;
    Quantity count = 0, sum = 0, largest = 0;
    for (int i = 0; i < group.count; i++) {
        if (!part->eligible[group.nodes[i]])
            continue;
        Quantity room = draw ? NG_MAX(draw->free[group.nodes[i]], 0) : 0;
        count++;
        sum += room;
        largest = NG_MAX(largest, room);
    }
    if (draw && draw->total && part->source->node_count == NODES_AMONG) {
        Quantity nodes = NG_MIN(shape_highest(&part->source->nodes), leaf->domains[0].high);
        sum = NG_MIN(sum, largest * NG_MIN(nodes / QUANTITY_ONE, count));
    }
    Quantity most = !draw ? count * QUANTITY_ONE : draw->total ? sum : largest;
    return nearest(preference, NG_MIN(most, limit), -1);
}

/*
 * Raises the witness to the best merit in the group. Most groups cannot beat it, and most that can
 * will attain their ceiling, so these two are probed before bisecting. False if undecided.
 */
static bool improve_in(Plan *plan, Preferences *all, const Preference *preference,
                       const NodeScope *group, Quantity limit) {
    Quantity best = witnessed(plan, all, preference);
    if (!may_attain(preference, group->members, best + 1))
        return true;
    limit = ceiling(preference, group->members, limit);
    for (int round = 0; limit > best; round++) {
        Quantity gain = round == 0 ? 1 : round == 1 ? limit - best : (limit - best + 1) / 2;
        Quantity target = nearest(preference, best + gain, 1);
        require(preference, target);
        ShapeVerdict verdict = shape_solve(plan, group, &all->witness);
        if (verdict == SHAPE_UNDECIDED)
            return false;
        if (verdict == SHAPE_FITS)
            best = witnessed(plan, all, preference);
        else
            limit = nearest(preference, target - 1, -1);
    }
    return true;
}

/* By symmetry, a copy cannot do better than its twin before it, or the two could be swapped. */
static Quantity best_conceivable(const Preferences *all, const Preference *preference) {
    const Copy *leaf = preference->leaf;
    if (!preference->domain && preference > all->items && preference[-1].leaf == leaf - 1 &&
        leaf[-1].part == leaf->part && leaf[-1].parent == leaf->parent)
        return leaf[-1].domains[0].low * preference->sign;
    return highest_merit(preference);
}

static void pin(const Plan *plan, const Preferences *all, const Preference *preference) {
    Quantity value = witnessed(plan, all, preference) * preference->sign;
    preference->leaf->domains[preference->domain] = (QuantityRange){value, value};
}

/*
 * Asks for the best value of every set at once. A failure need prove nothing, so it gets no budget.
 */
static ShapeVerdict try_for_the_best(Plan *plan, Preferences *all, Groups groups) {
    ShapeBudget *budget = plan->budget, nothing = {0};
    ShapeVerdict verdict = SHAPE_NO_FIT;
    for (int i = 0; i < all->count; i++)
        require(&all->items[i], highest_merit(&all->items[i]));
    plan->budget = &nothing;
    for (int g = 0; g < groups.count && verdict != SHAPE_FITS; g++) {
        const Preference *next = all->items, *end = next + all->count;
        ng_check_interrupts();
        while (next < end && may_attain(next, groups.groups[g].members, highest_merit(next)))
            next++;
        if (next == end)
            verdict = shape_solve(plan, &groups.groups[g], &all->witness);
    }
    plan->budget = budget;
    return verdict;
}

ShapeVerdict shape_settle(Plan *plan, Preferences *all, Groups groups) {
    ShapeVerdict verdict = try_for_the_best(plan, all, groups);
    shape_open_domains(plan);
    if (verdict != SHAPE_FITS)
        verdict = shape_solve_any(plan, groups, &all->witness);

    for (int i = 0; i < all->count && verdict == SHAPE_FITS; i++) {
        const Preference *preference = &all->items[i];
        Quantity limit = best_conceivable(all, preference);
        for (int g = 0; g < groups.count && witnessed(plan, all, preference) < limit; g++)
            if (!improve_in(plan, all, preference, &groups.groups[g], limit))
                return SHAPE_UNDECIDED;
        pin(plan, all, preference);
    }
    return verdict;
}

Quantity *shape_settled_ranks(Bump *memory, const Preferences *all, int *count) {
    Quantity *ranks = BUMP_NEW(memory, Quantity, all->count);
    for (int i = 0; i < all->count; i++) {
        const Preference *preference = &all->items[i];
        ranks[i] = -preference->leaf->domains[preference->domain].low * preference->sign;
    }
    *count = all->count;
    return ranks;
}
