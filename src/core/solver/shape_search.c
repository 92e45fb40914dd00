/* Chooses among the outer groups, solving as few of them as it can. */
#include "core/solver/shape_rules.h"

#include <math.h>

typedef struct Search {
    Plan *plan;
    Bump memory;
    Groups groups;
    Preferences *preferences;
} Search;

/* Counted at the shares that `prefer` has settled on. Zero if they are too few. */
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

/* No placement in the group scores better. */
static ShapeScore score_floor(Plan *plan, NodeList group) {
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

typedef struct Leader {
    ShapePlacement placement; /* without pieces until a group has served */
    Standing standing;
} Leader;

static bool beats(const Search *search, const Standing *standing, const Leader *leader) {
    return !leader->placement.pieces ||
           shape_compare_fit(search->plan, search->plan->root, standing, &leader->standing) < 0;
}

/* False if the group is undecided. */
static bool challenge(const Search *search, const Scope *group, Standing standing, Leader *leader) {
    Outcome outcome = {.wants_placement = true};
    ShapeVerdict verdict = shape_solve(search->plan, group, &outcome);
    standing.score = outcome.placement.score;
    if (verdict == SHAPE_FITS && beats(search, &standing, leader)) {
        shape_discard(&leader->placement);
        *leader = (Leader){outcome.placement, standing};
        leader->placement.eligible = standing.eligible;
    } else {
        shape_discard(&outcome.placement);
    }
    return verdict != SHAPE_UNDECIDED;
}

static Standing *best_standings(Search *search, Groups groups, int *favourite) {
    Plan *plan = search->plan;
    Standing *standings = BUMP_NEW(&search->memory, Standing, groups.count);
    for (int g = 0; g < groups.count; g++) {
        NodeList members = groups.groups[g].members;
        ng_check_interrupts();
        standings[g] = (Standing){groups.groups[g].key, count_eligible(plan, members), {0}};
        if (!standings[g].eligible)
            continue;
        if (plan->root->source->fit == FIT_RANK && groups.count > 1)
            standings[g].score = score_floor(plan, members);
        if (!standings[*favourite].eligible ||
            shape_compare_fit(plan, plan->root, &standings[g], &standings[*favourite]) < 0)
            *favourite = g;
    }
    return standings;
}

/* The favourite usually wins, and then the others need not even be sorted. */
static ShapeVerdict find_best(Search *search, Groups groups, Leader *leader) {
    Plan *plan = search->plan;
    if (search->preferences) {
        ShapeVerdict verdict = shape_settle(plan, search->preferences, groups);
        if (verdict != SHAPE_FITS)
            return verdict;
    }
    shape_derive_demands(plan);
    int favourite = 0, count = 0;
    Standing *standings = best_standings(search, groups, &favourite);
    if (!challenge(search, &groups.groups[favourite], standings[favourite], leader))
        return SHAPE_UNDECIDED;

    int *rivals = BUMP_NEW(&search->memory, int, groups.count);
    for (int g = 0; g < groups.count; g++) {
        if (g != favourite && standings[g].eligible && beats(search, &standings[g], leader)) {
            standings[count] = standings[g];
            rivals[count++] = g;
        }
    }
    int *order = shape_fit_order(plan, &search->memory, plan->root, standings, count);
    for (int i = 0; i < count && beats(search, &standings[order[i]], leader); i++)
        if (!challenge(search, &groups.groups[rivals[order[i]]], standings[order[i]], leader))
            return SHAPE_UNDECIDED;
    return leader->placement.pieces ? SHAPE_FITS : SHAPE_NO_FIT;
}

typedef struct Listed {
    Leader leader;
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
            return COMPARE(a->ranks[i], b->ranks[i]);
    return shape_compare_fit(listing->plan, listing->plan->root, &a->leader.standing,
                             &b->leader.standing);
}

static ShapeAnswer list_every(Search *search) {
    Listing listing = {.plan = search->plan, .entries = NG_NEW(Listed, search->groups.count)};
    for (int g = 0; g < search->groups.count; g++) {
        Listed *entry = &listing.entries[listing.count];
        ShapeVerdict verdict =
            find_best(search, (Groups){1, &search->groups.groups[g]}, &entry->leader);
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
        answer.placements[i] = listing.entries[order[i]].leader.placement;
    return answer;
}

static Groups groups_large_enough(Search *search) {
    Plan *plan = search->plan;
    int count = plan->fleet->node_count, *nodes = BUMP_NEW(&search->memory, int, count);
    for (int node = 0; node < count; node++)
        nodes[node] = node;
    Groups all = shape_partition(plan, &search->memory, plan->root, (NodeList){count, nodes});
    Groups kept = {0, all.groups};
    for (int g = 0; g < all.count; g++)
        if (all.groups[g].members.count >= plan->copies->least)
            kept.groups[kept.count++] = all.groups[g];
    return kept;
}

ShapeAnswer shape_search(const RequestPart *request, const ShapeFleet *fleet,
                         ShapeQuestion question, ShapeBudget *budget) {
    Search search = {.plan = shape_plan(request, fleet, budget), .memory.alloc = fleet->alloc};
    if (shape_derive_demands(search.plan))
        search.groups = groups_large_enough(&search);
    if (!search.groups.count)
        return (ShapeAnswer){.verdict = SHAPE_NO_FIT};
    if (question == SHAPE_ANY)
        return (ShapeAnswer){.verdict = shape_solve_any(search.plan, search.groups, &(Outcome){0})};
    search.preferences = shape_preferences(search.plan);
    if (question == SHAPE_EVERY)
        return list_every(&search);

    Leader leader = {0};
    ShapeAnswer answer = {.verdict = find_best(&search, search.groups, &leader)};
    if (answer.verdict == SHAPE_FITS) {
        answer.count = 1;
        answer.placements = NG_NEW(ShapePlacement, 1);
        *answer.placements = leader.placement;
    }
    return answer;
}
