/* Decides one outer group: a greedy attempt, then complete ones, then the goals one by one. */
#include "core/solver/shape_model.h"

/* Allowances, in steps per node and copy. Under a single rule, a greedy attempt needs far fewer. */
#define GREEDY_STEPS 2048
#define SHORT_TRY_STEPS 48
#define SHORT_TRY_FIXED_STEPS 200000
#define IMPROVING_STEPS 32
#define IMPROVING_FIXED_STEPS 500000
#define FIRST_TURN_DIVISOR 32 /* Of the budget that is left. */

/* A request over so few eligible nodes must be decided, so its steps count for less. */
#define FEW_NODES 12
#define FEW_NODES_DISCOUNT 8

static const ShapeAttempt guided = {.guided = true, .greedy = true, .ranked = true};
static const Levels no_ceilings = {{NO_LIMIT, NO_LIMIT, NO_LIMIT, NO_LIMIT}};

typedef struct Solver {
    Plan *plan;
    const NodeScope *group;
    Solution *solution;
    Levels ceilings;
} Solver;

static int64_t size_of(const Solver *solver) {
    return (int64_t)solver->group->members.count + solver->plan->copy_count + 16;
}

static ShapeVerdict try_greedily(const Solver *solver, bool goals) {
    ShapeAttempt attempt = {.greedy = true,
                            .ranked = solver->solution->wants_placement,
                            .goals = goals,
                            .ceilings = solver->ceilings,
                            .allowance = GREEDY_STEPS * size_of(solver)};
    return shape_attempt(solver->plan, solver->group, attempt, solver->solution);
}

static ShapeVerdict try_within(const Solver *solver, ShapeAttempt attempt, int64_t *budget,
                               int64_t most) {
    Plan *plan = solver->plan;
    int discount = plan->root->eligible_count <= FEW_NODES ? FEW_NODES_DISCOUNT : 1;
    if (*budget <= 0)
        return SHAPE_UNDECIDED;
    attempt.ceilings = solver->ceilings;
    attempt.allowance = NG_MIN(most, *budget * discount);
    ShapeVerdict verdict = shape_attempt(plan, solver->group, attempt, solver->solution);
    *budget -= (plan->spent + discount - 1) / discount;
    return verdict;
}

/*
 * Neither the integer program nor the plain search is always the quicker, so each has a short turn
 * before the program has its long one.
 */
static ShapeVerdict take_turns(const Solver *solver, ShapeAttempt plain) {
    Plan *plan = solver->plan;
    int64_t *budget = &plan->budget->deciding, turn = *budget / FIRST_TURN_DIVISOR;
    ShapeVerdict verdict = try_within(solver, guided, budget, turn);
    if (verdict != SHAPE_UNDECIDED || plan->spent <= turn)
        return verdict;
    verdict = try_within(solver, plain, budget, turn);
    return verdict == SHAPE_UNDECIDED ? try_within(solver, guided, budget, *budget - *budget / 4)
                                      : verdict;
}

/*
 * Restarts: short attempts with the parts in several orders come first, as one often decides at
 * once. Then the integer program has its turn, and the plain search has the last.
 */
static ShapeVerdict decide(const Solver *solver) {
    Plan *plan = solver->plan;
    int64_t *budget = &plan->budget->deciding;
    int64_t brief = SHORT_TRY_FIXED_STEPS + SHORT_TRY_STEPS * size_of(solver);
    int tries = plan->root->child_count ? 3 : 1;
    for (int i = 0; i < tries; i++) {
        ShapeVerdict verdict =
            try_within(solver, (ShapeAttempt){.conflicts_first = i > 0}, budget, brief);
        if (verdict != SHAPE_UNDECIDED)
            return verdict;
    }
    ShapeAttempt plain = {.deferred = plan->coupled};
    ShapeVerdict verdict = shape_can_guide(plan) ? take_turns(solver, plain) : SHAPE_UNDECIDED;
    return verdict == SHAPE_UNDECIDED ? try_within(solver, plain, budget, INT64_MAX) : verdict;
}

/*
 * Looks for a placement under the ceilings. A failure need prove nothing, so the effort is limited.
 */
static ShapeVerdict try_improving(const Solver *solver, ShapeAttempt attempt) {
    Plan *plan = solver->plan;
    int64_t most = IMPROVING_FIXED_STEPS + IMPROVING_STEPS * size_of(solver);
    ShapeVerdict verdict = try_within(solver, attempt, &plan->budget->improving, most);
    attempt.deferred = true;
    if (verdict == SHAPE_UNDECIDED && plan->coupled)
        verdict = try_within(solver, attempt, &plan->budget->improving, most);
    return verdict;
}

static bool fits_under(Solver *solver, Goal goal, int level) {
    solver->ceilings.of[goal] = level;
    ShapeVerdict verdict = try_greedily(solver, false);
    if (verdict == SHAPE_UNDECIDED)
        verdict = try_improving(solver, (ShapeAttempt){0});
    int64_t *budget = &solver->plan->budget->improving;
    /* The number of nodes is the last goal, and the hardest to prove the least. */
    int64_t most = goal == GOAL_NODES ? *budget / 8 : *budget - *budget / 4;
    if (verdict == SHAPE_UNDECIDED && shape_can_guide(solver->plan))
        verdict = try_within(solver, guided, budget, most);
    return verdict == SHAPE_FITS;
}

/*
 * Minimizes one goal by bisection, and returns whether it fell. The placement at hand is often the
 * best already, so the level just below it is tried first.
 */
static bool lower(Solver *solver, Goal goal, int low) {
    int start = solver->solution->levels.of[goal], best = start;
    for (int level = best - 1; low < best; level = low + (best - low) / 2) {
        if (fits_under(solver, goal, level))
            best = NG_MIN(level, solver->solution->levels.of[goal]);
        else
            low = level + 1;
    }
    solver->ceilings.of[goal] = best;
    return best < start;
}

/*
 * Minimizes the goals in order. If `settled`, a greedy attempt has minimized all but the pooled
 * nodes.
 */
static void improve(Solver *solver, bool settled) {
    const RequestPart *request = solver->plan->root->source;
    int last = request->balance ? GOAL_PEAKS : request->compact ? GOAL_VALUES : -1;
    int pooled_least = solver->plan->pooled_least;
    for (int goal = 0; goal <= last; goal++)
        lower(solver, goal, settled ? NO_LIMIT : 1);
    bool lowered = pooled_least && lower(solver, GOAL_NODES, pooled_least);
    if (lowered || !settled)
        try_improving(solver, (ShapeAttempt){.ranked = true, .goals = true});
}

ShapeVerdict shape_solve(Plan *plan, const NodeScope *group, Solution *solution) {
    BumpMark mark = plan->scratch.top;
    NodeScope reduced = *group;
    if (solution->wants_placement && !plan->checks_devices)
        reduced.members = shape_presolve(plan, &plan->scratch, group->members);
    Solver solver = {plan, &reduced, solution, no_ceilings};
    plan->group_serial++;
    ShapeVerdict verdict = try_greedily(&solver, solution->wants_placement);
    bool settled = verdict == SHAPE_FITS;
    if (verdict == SHAPE_UNDECIDED && solution->wants_placement)
        verdict = try_greedily(&solver, false);
    if (verdict == SHAPE_UNDECIDED)
        verdict = decide(&solver);
    if (verdict == SHAPE_FITS && solution->wants_placement && (!settled || plan->root->child_count))
        improve(&solver, settled);
    plan->scratch.top = mark;
    return verdict;
}

ShapeVerdict shape_solve_any(Plan *plan, Groups groups, Solution *solution) {
    ShapeVerdict verdict = SHAPE_NO_FIT;
    for (int g = 0; g < groups.count && verdict != SHAPE_FITS; g++) {
        ShapeVerdict here = shape_solve(plan, &groups.groups[g], solution);
        if (here != SHAPE_NO_FIT)
            verdict = here;
    }
    return verdict;
}
