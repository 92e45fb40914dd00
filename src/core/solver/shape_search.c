/*
 * Branch and bound over the outermost groups: a group is solved only if it could beat the best so
 * far.
 */
#include "core/solver/shape_rules.h"

#include <math.h>

typedef struct GroupSearch {
    Plan *plan;
    Bump memory;
    Groups groups;
    Preferences *preferences;
} GroupSearch;

/*
 * Counts the nodes that have room for the shares that `prefer` has settled on. Returns zero if they
 * are too few for the request.
 */
static int count_eligible(const Plan *plan, NodeList group) {
    bool raised = false;
    for (const Copy *copy = plan->copies; copy < plan->copies->end; copy++)
        raised |= copy->raised;
    int count = group.count;
    for (int i = 0; raised && i < group.count && count >= plan->copies->least; i++) {
        const Copy *leaf = plan->copies;
        ng_check_interrupts();
        while (leaf < plan->copies->end &&
               (leaf->child_count || !leaf->part->eligible[group.nodes[i]] ||
                !shape_has_room(leaf->part, leaf->bases, group.nodes[i])))
            leaf++;
        count -= leaf == plan->copies->end;
    }
    return count >= plan->copies->least ? count : 0;
}

/*
 * Returns a lower bound on the score of any placement in the group. The sum of the lowest scores is
 * no bound if the leaves rank differently, or if a further node could lower it with a negative
 * score.
 */
static ShapeScore score_bound(Plan *plan, NodeList group) {
    const Part *root = plan->root;
    const Copy *copy = plan->copies;
    if (root->has_all && !root->child_count)
        return shape_lowest_score(plan, root->scores, group, group.count);
    bool holds = !root->mixed_scores;
    if (root->scores && (copy->least < copy->most || root->overlaps))
        for (int i = 0; i < group.count; i++)
            holds &= !(root->scores[group.nodes[i]] < 0);
    return holds ? shape_lowest_score(plan, root->scores, group, copy->least)
                 : (ShapeScore){.sum = -INFINITY};
}

typedef struct Incumbent {
    ShapePlacement placement; /* without pieces until a group has served */
    GroupMerit merit;
} Incumbent;

static bool beats(const GroupSearch *search, const GroupMerit *merit, const Incumbent *incumbent) {
    return !incumbent->placement.pieces ||
           shape_compare_fit(search->plan, search->plan->root, merit, &incumbent->merit) < 0;
}

/* Solves a group, and makes it the incumbent if it is better. Returns false if it is undecided. */
static bool challenge(const GroupSearch *search, const NodeScope *group, GroupMerit merit,
                      Incumbent *incumbent) {
    Solution solution = {.wants_placement = true};
    ShapeVerdict verdict = shape_solve(search->plan, group, &solution);
    merit.score = solution.placement.score;
    if (verdict == SHAPE_FITS && beats(search, &merit, incumbent)) {
        shape_discard(&incumbent->placement);
        *incumbent = (Incumbent){solution.placement, merit};
        incumbent->placement.eligible = merit.eligible;
    } else {
        shape_discard(&solution.placement);
    }
    return verdict != SHAPE_UNDECIDED;
}

/* Returns the best merit that each group could have, and notes the most promising group. */
static GroupMerit *best_merits(GroupSearch *search, Groups groups, int *favourite) {
    Plan *plan = search->plan;
    GroupMerit *merits = BUMP_NEW(&search->memory, GroupMerit, groups.count);
    for (int g = 0; g < groups.count; g++) {
        NodeList members = groups.groups[g].members;
        ng_check_interrupts();
        merits[g] = (GroupMerit){groups.groups[g].key, count_eligible(plan, members), {0}};
        if (!merits[g].eligible)
            continue;
        if (plan->root->source->fit == FIT_RANK && groups.count > 1)
            merits[g].score = score_bound(plan, members);
        if (!merits[*favourite].eligible ||
            shape_compare_fit(plan, plan->root, &merits[g], &merits[*favourite]) < 0)
            *favourite = g;
    }
    return merits;
}

/* The most promising group is solved first. It usually wins, and then the rest need no sorting. */
static ShapeVerdict find_best(GroupSearch *search, Groups groups, Incumbent *incumbent) {
    Plan *plan = search->plan;
    if (search->preferences) {
        ShapeVerdict verdict = shape_settle(plan, search->preferences, groups);
        if (verdict != SHAPE_FITS)
            return verdict;
    }
    shape_derive_demands(plan);
    int favourite = 0, count = 0;
    GroupMerit *merits = best_merits(search, groups, &favourite);
    if (!challenge(search, &groups.groups[favourite], merits[favourite], incumbent))
        return SHAPE_UNDECIDED;

    int *rivals = BUMP_NEW(&search->memory, int, groups.count);
    for (int g = 0; g < groups.count; g++) {
        if (g != favourite && merits[g].eligible && beats(search, &merits[g], incumbent)) {
            merits[count] = merits[g];
            rivals[count++] = g;
        }
    }
    int *order = shape_fit_order(plan, &search->memory, plan->root, merits, count);
    for (int i = 0; i < count && beats(search, &merits[order[i]], incumbent); i++)
        if (!challenge(search, &groups.groups[rivals[order[i]]], merits[order[i]], incumbent))
            return SHAPE_UNDECIDED;
    return incumbent->placement.pieces ? SHAPE_FITS : SHAPE_NO_FIT;
}

typedef struct Listed {
    Incumbent incumbent;
    const Quantity *ranks;
} Listed;

typedef struct Listing {
    const Plan *plan;
    int count, rank_count;
    Listed *entries;
} Listing;

static int by_goals(const void *context, int first, int second) {
    const Listing *listing = context;
    const Listed *a = &listing->entries[first], *b = &listing->entries[second];
    for (int i = 0; i < listing->rank_count; i++)
        if (a->ranks[i] != b->ranks[i])
            return NG_COMPARE(a->ranks[i], b->ranks[i]);
    return shape_compare_fit(listing->plan, listing->plan->root, &a->incumbent.merit,
                             &b->incumbent.merit);
}

static ShapeAnswer list_every(GroupSearch *search) {
    Listing listing = {.plan = search->plan, .entries = NG_NEW(Listed, search->groups.count)};
    for (int g = 0; g < search->groups.count; g++) {
        Listed *entry = &listing.entries[listing.count];
        ShapeVerdict verdict =
            find_best(search, (Groups){1, &search->groups.groups[g]}, &entry->incumbent);
        if (verdict == SHAPE_UNDECIDED)
            return (ShapeAnswer){.verdict = verdict};
        if (verdict == SHAPE_FITS && search->preferences)
            entry->ranks =
                shape_settled_ranks(&search->memory, search->preferences, &listing.rank_count);
        listing.count += verdict == SHAPE_FITS;
    }
    int *order = shape_sorted_indexes(&search->memory, listing.count, by_goals, &listing);
    ShapeAnswer answer = {listing.count ? SHAPE_FITS : SHAPE_NO_FIT, listing.count,
                          NG_NEW(ShapePlacement, listing.count)};
    for (int i = 0; i < listing.count; i++)
        answer.placements[i] = listing.entries[order[i]].incumbent.placement;
    return answer;
}

static Groups groups_large_enough(GroupSearch *search) {
    Plan *plan = search->plan;
    Groups all = shape_partition(plan, &search->memory, plan->root,
                                 shape_all_nodes(&search->memory, plan->fleet));
    Groups kept = {0, all.groups};
    for (int g = 0; g < all.count; g++)
        if (all.groups[g].members.count >= plan->copies->least)
            kept.groups[kept.count++] = all.groups[g];
    return kept;
}

ShapeAnswer shape_search(const RequestPart *request, const ShapeFleet *fleet,
                         ShapeQuestion question, ShapeBudget *budget) {
    GroupSearch search = {.plan = shape_plan(request, fleet, budget), .memory.alloc = fleet->alloc};
    if (shape_derive_demands(search.plan))
        search.groups = groups_large_enough(&search);
    if (!search.groups.count)
        return (ShapeAnswer){.verdict = SHAPE_NO_FIT};
    if (question == SHAPE_ANY)
        return (ShapeAnswer){.verdict =
                                 shape_solve_any(search.plan, search.groups, &(Solution){0})};
    search.preferences = shape_preferences(search.plan);
    if (question == SHAPE_EVERY)
        return list_every(&search);

    Incumbent incumbent = {0};
    ShapeAnswer answer = {.verdict = find_best(&search, search.groups, &incumbent)};
    if (answer.verdict == SHAPE_FITS) {
        answer.count = 1;
        answer.placements = NG_NEW(ShapePlacement, 1);
        *answer.placements = incumbent.placement;
    }
    return answer;
}
