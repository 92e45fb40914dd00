#include "placement/victim_choice.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/base/sort.h"

/* Groups are tried until so many have served, or so many have been tried. */
#define GROUPS_COMPARED 4
#define GROUPS_TRIED 16

/*
 * Once a group has served, all candidates are tried together only if there are no more than this.
 */
#define FEW_CANDIDATES 256

#define BRANCH_MAX_CANDIDATES 16
#define BRANCH_MAX_TESTS 400

typedef struct VictimSearch {
    const VictimProblem *problem;
    MemoryContext scratch;
    Instant *own_ends; /* For each candidate that has been touched, its ending before the search. */
    Verdict last_verdict;
    int branch_tests;

    bool has_best;
    IdList best;
    int64 best_nodes;
} VictimSearch;

static const Preemptible *preemptible_at(const VictimSearch *search, int64 candidate) {
    return search->problem->candidates.items[candidate].preemptible;
}

static int64 nodes_of(const VictimSearch *search, int64 candidate) {
    return (int64)preemptible_at(search, candidate)->nodes.count;
}

static void set_ended(VictimSearch *search, const int64 *candidates, size_t count, bool is_ended) {
    Endings *endings = search->problem->endings;

    NG_FOREACH (at, candidates, count) {
        const Victim *victim = &search->problem->candidates.items[*at];
        int64 id = victim->preemptible->reservation;

        if (!search->own_ends[*at])
            search->own_ends[*at] = endings_at(endings, id);
        endings_set(endings, id, is_ended ? victim->ends : search->own_ends[*at],
                    &victim->preemptible->nodes);
    }
}

static bool fits(VictimSearch *search) {
    MemoryContext caller = MemoryContextSwitchTo(search->scratch);

    CHECK_FOR_INTERRUPTS();
    search->last_verdict = search->problem->fits(search->problem->state);
    MemoryContextSwitchTo(caller);
    MemoryContextReset(search->scratch);
    return search->last_verdict == VERDICT_FITS;
}

static int compare_earliest_first(const void *left, const void *right, void *search) {
    return preemptible_compare_starts(preemptible_at(search, *(const int64 *)right),
                                      preemptible_at(search, *(const int64 *)left));
}

/* Both are sorted with the earliest started first, so this asks whose oldest victim is younger. */
static bool started_later(const VictimSearch *search, const IdList *set, const IdList *other) {
    for (size_t i = 0; i < set->count && i < other->count; i++)
        if (set->items[i] != other->items[i])
            return preemptible_compare_starts(preemptible_at(search, set->items[i]),
                                              preemptible_at(search, other->items[i])) < 0;
    return false;
}

/* Keeps a set that makes the request fit, if it is the best so far. */
static void offer(VictimSearch *search, const IdList *victims) {
    IdList set = {0};
    int64 nodes = 0;

    id_list_add_all(&set, victims);
    NG_FOREACH (victim, set.items, set.count)
        nodes += nodes_of(search, *victim);
    ng_sort_with(set.items, set.count, sizeof(int64), compare_earliest_first, search);
    if (search->has_best &&
        (nodes != search->best_nodes ? nodes > search->best_nodes
                                     : !started_later(search, &set, &search->best)))
        return;
    search->has_best = true;
    search->best = set;
    search->best_nodes = nodes;
}

/*
 * The request fits with these ended. Puts back as many as it can, from the last to the first, and
 * returns the others. Runs that can go back are taken in doubling steps.
 */
static IdList put_back(VictimSearch *search, const int64 *ended, size_t count) {
    IdList needed = {0};

    for (size_t step = 1; count;) {
        step = Min(step, count);
        set_ended(search, ended + count - step, step, false);
        if (fits(search)) {
            count -= step;
            step *= 2;
            continue;
        }
        set_ended(search, ended + count - step, step, true);
        if (step == 1)
            id_list_add(&needed, ended[--count]);
        step = Max(step / 2, 1);
    }
    return needed;
}

/* The same until no more can go back, and then all do. Returns those that were needed. */
static IdList minimize(VictimSearch *search, const int64 *ended, size_t count) {
    IdList needed = put_back(search, ended, count);

    while (!search->problem->is_monotone && needed.count < count) {
        count = needed.count;
        needed = put_back(search, needed.items, count);
    }
    set_ended(search, needed.items, needed.count, false);
    return needed;
}

/*
 * Ends ever more of the candidates, in their order, until the request fits. False if it does not.
 */
static bool take_greedily(VictimSearch *search, const IdList *order) {
    for (size_t count = 0; count < order->count;) {
        size_t step = Min(Max(count, 1), order->count - count);

        set_ended(search, order->items + count, step, true);
        count += step;
        if (fits(search)) {
            IdList needed = minimize(search, order->items, count);

            offer(search, &needed);
            return true;
        }
    }
    set_ended(search, order->items, order->count, false);
    return false;
}

/* Those of the list that have at most so many nodes. They are its head, as it is in order. */
static IdList no_larger_than(const VictimSearch *search, const IdList *candidates, int64 nodes) {
    IdList head = {.items = candidates->items};

    while (head.count < candidates->count && nodes_of(search, head.items[head.count]) <= nodes)
        head.count++;
    return head;
}

static int compare_largest_first(const void *left, const void *right, void *search) {
    int64 a = *(const int64 *)left, b = *(const int64 *)right;

    return nodes_of(search, a) != nodes_of(search, b)
               ? NG_COMPARE(nodes_of(search, b), nodes_of(search, a))
               : NG_COMPARE(a, b);
}

/* One victim of four nodes is better than two of three, so the larger ones get a turn too. */
static void prefer_large(VictimSearch *search, const IdList *candidates) {
    for (int64 nodes = 0; nodes != search->best_nodes;) {
        IdList head = no_larger_than(search, candidates, search->best_nodes - 1), order = {0};

        if (!head.count ||
            nodes_of(search, head.items[0]) == nodes_of(search, head.items[head.count - 1]))
            return;
        nodes = search->best_nodes;
        id_list_add_all(&order, &head);
        ng_sort_with(order.items, order.count, sizeof(int64), compare_largest_first, search);
        take_greedily(search, &order);
    }
}

/* The request fits with `taken` and `open` ended. Recursion ends at BRANCH_MAX_CANDIDATES. */
static void branch(VictimSearch *search, IdList open, IdList *taken, int64 nodes) {
    if (nodes > search->best_nodes)
        return;
    if (!open.count)
        offer(search, taken);
    if (!open.count || search->branch_tests++ >= BRANCH_MAX_TESTS)
        return;

    const int64 *last = &open.items[--open.count];
    set_ended(search, last, 1, false);
    if (fits(search))
        branch(search, open, taken, nodes);
    set_ended(search, last, 1, true);
    id_list_add(taken, *last);
    branch(search, open, taken, nodes + nodes_of(search, *last));
    taken->count--;
}

/* A set that the budget has left may not be minimal, and neither may one that is not monotone. */
static void branch_and_bound(VictimSearch *search, const IdList *candidates) {
    IdList open = no_larger_than(search, candidates, search->best_nodes), before = search->best;

    if (open.count < 2 || open.count > BRANCH_MAX_CANDIDATES)
        return;
    set_ended(search, open.items, open.count, true);
    if (fits(search))
        branch(search, open, &(IdList){0}, 0);
    set_ended(search, open.items, open.count, false);
    if (search->best.items == before.items)
        return;
    set_ended(search, search->best.items, search->best.count, true);

    IdList needed = minimize(search, search->best.items, search->best.count);
    offer(search, &needed);
}

/* The others can matter too, through a held group, a pool or a limit. */
static IdList near_ones_first(const VictimProblem *problem) {
    IdList order = {0};

    id_list_add_all(&order, &problem->near);
    for (size_t i = 0, near = 0; i < problem->candidates.count; i++) {
        if (near < problem->near.count && problem->near.items[near] == (int64)i)
            near++;
        else
            id_list_add(&order, (int64)i);
    }
    return order;
}

static void solve(VictimSearch *search) {
    const VictimProblem *problem = search->problem;
    int served = 0;

    for (int i = 0; i < Min(list_length(problem->groups), GROUPS_TRIED) && served < GROUPS_COMPARED;
         i++) {
        if (take_greedily(search, list_nth(problem->groups, i))) {
            prefer_large(search, list_nth(problem->groups, i));
            served++;
        }
    }
    if (served && problem->near.count > FEW_CANDIDATES)
        return;

    IdList order = served ? problem->near : near_ones_first(problem);
    if (!take_greedily(search, &order) && !served)
        return;

    IdList relevant = {0};
    id_list_add_all(&relevant, &problem->near);
    id_list_add_all(&relevant, &search->best);
    id_list_sort(&relevant);
    prefer_large(search, &relevant);
    branch_and_bound(search, &relevant);
}

Verdict victim_choice_solve(const VictimProblem *problem, Victims *victims) {
    VictimSearch search = {.problem = problem,
                           .scratch = AllocSetContextCreate(CurrentMemoryContext, "nodegroup fit",
                                                            ALLOCSET_DEFAULT_SIZES),
                           .own_ends = NG_NEW(Instant, problem->candidates.count)};

    PG_TRY();
    solve(&search);
    PG_CATCH();
    {
        for (int64 i = 0; i < (int64)problem->candidates.count; i++)
            set_ended(&search, &i, 1, false);
        PG_RE_THROW();
    }
    PG_END_TRY();
    MemoryContextDelete(search.scratch);
    id_list_sort(&search.best);
    *victims = (Victims){0};
    NG_FOREACH (at, search.best.items, search.best.count)
        NG_PUSH(victims->items, victims->count, victims->capacity, problem->candidates.items[*at]);
    return search.has_best ? VERDICT_FITS : search.last_verdict;
}
