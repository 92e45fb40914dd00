/* One depth-first search with chronological backtracking over the steps, within one outer group. */
#include "core/solver/shape_model.h"

/* Among more nodes than these, a look-ahead costs more than it is likely to save. */
#define GREEDY_LOOKAHEAD_MAX_NODES 4096
#define REPEATED_LOOKAHEAD_MAX_NODES 256

/*
 * Breaks the symmetry between identical copies. As long as a copy has made the same choices as its
 * twin before it, its next choice starts at the twin's.
 */
static int first_choice(const Step *step) {
    if (!step->twin_distance)
        return 0;
    const Step *twin = step - step->twin_distance;
    for (int back = 1; back <= step->twin_lead; back++)
        if (step[-back].choice != twin[-back].choice)
            return 0;
    return twin->choice;
}

static void set_scope(Plan *plan, Copy *copy, NodeScope *scope) {
    copy->scope = scope;
    copy->part->stale = true;
    if (!copy->child_count)
        copy->list = shape_candidates(plan, scope, copy);
}

/* A look-ahead is run on entering a new group, and again where the search has failed before. */
static bool wants_lookahead(const Plan *plan, const Step *step) {
    const Copy *parent = step->copy->parent;
    int nodes = parent->scope->members.count;
    if (step->sibling > 0)
        return step->has_failed && nodes <= REPEATED_LOOKAHEAD_MAX_NODES;
    bool is_group = !parent->parent || parent->part->same_count;
    return plan->attempt.greedy ? is_group && nodes <= GREEDY_LOOKAHEAD_MAX_NODES
                                : is_group || step->has_failed;
}

static bool enter(Plan *plan, Step *step, NodeScope *outermost) {
    Copy *copy = step->copy;
    if (step->sibling > 0 && step->has_failed && shape_is_nogood(plan, copy))
        return false;
    if (copy->parent && wants_lookahead(plan, step) &&
        !shape_lookahead(plan, copy->parent, step->sibling))
        return false;
    copy->part->active = copy;
    copy->first_use = plan->use_count;
    for (int goal = 0; goal < GOAL_COUNT; goal++)
        copy->levels[goal] = copy->parent ? NO_LIMIT : plan->attempt.ceilings.of[goal];
    if (plan->attempt.guided && !copy->child_count)
        set_scope(plan, copy, copy->guide);
    else if (!copy->parent)
        set_scope(plan, copy, outermost);
    else if (!copy->part->same_count)
        set_scope(plan, copy, copy->parent->scope);
    return true;
}

/* Backtracks out of a copy. Since all its choices have failed, the state before it is a nogood. */
static bool withdraw(Plan *plan, Step *step) {
    if (!plan->stopped && !plan->attempt.greedy) {
        step->has_failed = true;
        if (step->sibling > 0)
            shape_add_nogood(plan, step->copy);
    }
    return false;
}

static bool choose_group(Plan *plan, Step *step, int from) {
    Copy *copy = step->copy;
    const Groups *groups = shape_subgroups(plan, copy->parent->scope, copy);
    for (step->choice = from; step->choice < groups->count && shape_spend(plan, 1);
         step->choice++) {
        if (groups->groups[step->choice].members.count >= copy->least) {
            set_scope(plan, copy, &groups->groups[step->choice]);
            return true;
        }
    }
    return false;
}

static void set_level(Step *step, int level) {
    step->copy->part->stale |= step->copy->levels[step->goal] != level;
    step->copy->levels[step->goal] = step->choice = level;
}

static bool level_may_do(Plan *plan, Step *step, int level) {
    set_level(step, level);
    return shape_bounds_hold(plan, step->copy, 0);
}

/* Gives the levels that a goal could take. At the highest, it no longer rules anything out. */
static void level_range(const Plan *plan, const Step *step, int *low, int *high) {
    const Copy *copy = step->copy;
    int64_t nodes = copy->least, values = copy->levels[GOAL_VALUES];
    *low = 1;
    *high = NG_MIN(copy->most, copy->scope->members.count);
    if (step->goal == GOAL_VALUES) {
        const Limit *limit = copy->part->limits[0];
        if (limit->property->column.first)
            *high = (int)limit->property->column.code_limit;
        *high = NG_MIN(*high, limit->values);
    } else if (step->goal == GOAL_PEAK) {
        *low = (int)((nodes + values - 1) / values);
    } else if (step->goal == GOAL_PEAKS) {
        *low = (int)NG_MAX(nodes - values * (copy->levels[GOAL_PEAK] - 1), 1);
        *high = (int)values;
    } else {
        *low = copy->least;
        *high = NG_MIN(*high, shape_most_nodes(plan, copy));
    }
}

/* Sets the lowest level from `from` on that the bounds allow, by galloping and then bisection. */
static bool choose_level(Plan *plan, Step *step, int from) {
    int low, high, probe;
    set_level(step, NO_LIMIT);
    level_range(plan, step, &low, &high);
    low = NG_MAX(low, from);
    for (int64_t stride = 1;; stride *= 2) {
        if (low > high || plan->stopped) {
            set_level(step, NO_LIMIT);
            return false;
        }
        probe = (int)NG_MIN(low + stride / 2 - (stride > 1), high);
        if (level_may_do(plan, step, probe))
            break;
        low = NG_MAX(probe + 1, step->goal == GOAL_VALUES ? plan->values_wanted : 0);
    }
    while (low < probe) {
        int middle = low + (probe - low) / 2;
        if (level_may_do(plan, step, middle))
            probe = middle;
        else
            low = middle + 1;
    }
    set_level(step, probe);
    return true;
}

static bool note_first_node(const Plan *plan, Step *step, bool filled) {
    if (filled && !step->copy->loose)
        step->choice = plan->uses[step->copy->first_use].position;
    return filled;
}

static bool leave(Plan *plan, Copy *copy) {
    shape_leave(plan, copy, 1);
    if (copy->child_count || ((!plan->attempt.deferred || shape_split_jointly(plan, false)) &&
                              (!shape_caps_bind_shares(plan) || shape_caps_may_split(plan))))
        return true;
    shape_leave(plan, copy, -1);
    return false;
}

static bool choose_first(Plan *plan, Step *step, NodeScope *outermost) {
    switch (step->kind) {
    case STEP_ENTER:
        return enter(plan, step, outermost);
    case STEP_GROUP:
        return choose_group(plan, step, first_choice(step));
    case STEP_GOAL:
        return choose_level(plan, step, first_choice(step));
    case STEP_FILL:
        return note_first_node(plan, step, shape_fill_first(plan, step->copy, first_choice(step)));
    case STEP_LEAVE:
        break;
    }
    return leave(plan, step->copy);
}

/*
 * Moves a step on to its next choice. If it has none or the attempt has stopped, undoes the step
 * and returns false.
 */
static bool choose_next(Plan *plan, Step *step) {
    switch (step->kind) {
    case STEP_ENTER:
        return withdraw(plan, step);
    case STEP_GROUP:
        return choose_group(plan, step, step->choice + 1);
    case STEP_GOAL:
        plan->stopped |= plan->attempt.greedy;
        return choose_level(plan, step, step->choice + 1);
    case STEP_FILL:
        return note_first_node(plan, step, shape_fill_next(plan, step->copy));
    case STEP_LEAVE:
        shape_leave(plan, step->copy, -1);
    }
    return false;
}

static bool prepare(Plan *plan, const NodeScope *group) {
    if (!shape_derive_demands(plan) || plan->copies->least > group->members.count)
        return false;
    for (Copy *copy = plan->copies; copy < plan->copies->end; copy++)
        if (!shape_raise_least(plan, copy))
            return false;
    if (plan->caps && !shape_caps_prepare(plan, group->members))
        return false;
    if (!plan->attempt.greedy || plan->attempt.guided)
        shape_symmetry_start(plan, group->members);
    return !plan->attempt.guided || shape_guide(plan, group);
}

static bool search(Plan *plan, const NodeScope *group, Solution *solution) {
    NodeScope outermost = {.members = group->members, .key = group->key};
    int count, deepest = 0;
    Step *steps = shape_lay_steps(plan, &count);
    bool fits = false, forward = true;
    for (int at = 0; at >= 0; at += forward ? 1 : -1) {
        deepest = NG_MAX(deepest, at);
        if (at < count) {
            bool goes_on = shape_spend(plan, 4);
            forward = forward ? goes_on && choose_first(plan, &steps[at], &outermost)
                              : choose_next(plan, &steps[at]);
            continue;
        }
        forward = false;
        fits = shape_caps_bind_shares(plan)
                   ? shape_caps_split(plan)
                   : !plan->attempt.deferred || shape_split_jointly(plan, true);
        if (fits) {
            shape_record(plan, solution);
            plan->stopped = true;
        }
    }
    for (Part *part = steps[NG_MIN(deepest, count - 1)].copy->part; part; part = part->parent)
        part->last_conflict = plan->attempt_serial;
    /* With coupled shares, a failure is a proof only if it came before any node was taken. */
    plan->inexact |= plan->coupled && !plan->attempt.deferred && deepest > 1;
    NG_ASSERT(plan->use_count == 0 && plan->pooled_uses == 0);
    return fits;
}

ShapeVerdict shape_attempt(Plan *plan, const NodeScope *group, ShapeAttempt attempt,
                           Solution *solution) {
    plan->attempt = attempt;
    plan->attempt.deferred |= attempt.guided && plan->coupled;
    plan->attempt_serial++;
    plan->spent = plan->next_interrupt_check = 0;
    plan->stopped = plan->inexact = false;
    shape_bump_reset(&plan->memory);
    if (prepare(plan, group) && search(plan, group, solution))
        return SHAPE_FITS;
    return plan->stopped || plan->inexact ? SHAPE_UNDECIDED : SHAPE_NO_FIT;
}
