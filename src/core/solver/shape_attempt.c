/* One depth-first search over the steps, within one outer group. */
#include "core/solver/shape_model.h"

/* In larger scopes an outlook costs more than it is likely to save. */
#define GREEDY_OUTLOOK_MAX_NODES 4096
#define REPEATED_OUTLOOK_MAX_NODES 256

/* Where the step's choices begin: at its twin's, as long as the two copies have chosen alike. */
static int first_choice(const Step *step) {
    if (!step->twin_distance)
        return 0;
    const Step *twin = step - step->twin_distance;
    for (int back = 1; back <= step->twin_lead; back++)
        if (step[-back].choice != twin[-back].choice)
            return 0;
    return twin->choice;
}

static void set_scope(Plan *plan, Copy *copy, Scope *scope) {
    copy->scope = scope;
    copy->part->stale = true;
    if (!copy->child_count)
        copy->list = shape_candidates(plan, scope, copy);
}

static bool wants_outlook(const Plan *plan, const Step *step) {
    const Copy *parent = step->copy->parent;
    int nodes = parent->scope->members.count;
    if (step->sibling > 0)
        return step->has_failed && nodes <= REPEATED_OUTLOOK_MAX_NODES;
    bool is_group = !parent->parent || parent->part->same_count;
    return plan->attempt.greedy ? is_group && nodes <= GREEDY_OUTLOOK_MAX_NODES
                                : is_group || step->has_failed;
}

static bool enter(Plan *plan, Step *step, Scope *outermost) {
    Copy *copy = step->copy;
    if (step->sibling > 0 && step->has_failed && shape_is_dead_end(plan, copy))
        return false;
    if (copy->parent && wants_outlook(plan, step) &&
        !shape_outlook(plan, copy->parent, step->sibling))
        return false;
    copy->part->active = copy;
    copy->first_use = plan->use_count;
    for (int goal = 0; goal < GOAL_COUNT; goal++)
        copy->levels[goal] = copy->parent ? NO_LIMIT : plan->attempt.ceilings.of[goal];
    if (!copy->parent)
        set_scope(plan, copy, outermost);
    else if (!copy->part->same_count)
        set_scope(plan, copy, copy->parent->scope);
    return true;
}

static bool withdraw(Plan *plan, Step *step) {
    if (!plan->stopped && !plan->attempt.greedy) {
        step->has_failed = true;
        if (step->sibling > 0)
            shape_note_dead_end(plan, step->copy);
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

/* At the high end, the goal no longer rules anything out. */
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

/* The lowest level from `from` on that the bounds do not rule out. */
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
    if (!plan->attempt.deferred || copy->child_count || shape_split_jointly(plan, false))
        return true;
    shape_leave(plan, copy, -1);
    return false;
}

static bool choose_first(Plan *plan, Step *step, Scope *outermost) {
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

/* Undoes the step if it has no other choice, or the attempt has stopped. */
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

static bool prepare(Plan *plan, const Scope *group) {
    if (!shape_derive_demands(plan) || plan->copies->least > group->members.count)
        return false;
    for (Copy *copy = plan->copies; copy < plan->copies->end; copy++)
        if (!shape_raise_least(plan, copy))
            return false;
    if (!plan->attempt.greedy)
        shape_symmetry_start(plan, group->members);
    return true;
}

static bool search(Plan *plan, const Scope *group, Outcome *outcome) {
    Scope outermost = {.members = group->members, .key = group->key};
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
        fits = !plan->attempt.deferred || shape_split_jointly(plan, true);
        if (fits) {
            shape_record(plan, outcome);
            plan->stopped = true;
        }
    }
    for (Part *part = steps[NG_MIN(deepest, count - 1)].copy->part; part; part = part->parent)
        part->blame = plan->attempt_serial;
    /* The outermost part failing before it took a node is a proof, however shares are split. */
    plan->inexact |= plan->entangled && !plan->attempt.deferred && deepest > 1;
    return fits;
}

ShapeVerdict shape_attempt(Plan *plan, const Scope *group, Attempt attempt, Outcome *outcome) {
    plan->attempt = attempt;
    plan->attempt_serial++;
    plan->spent = plan->next_interrupt_check = 0;
    plan->stopped = plan->inexact = false;
    shape_bump_reset(&plan->memory);
    if (prepare(plan, group) && search(plan, group, outcome))
        return SHAPE_FITS;
    return plan->stopped || plan->inexact ? SHAPE_UNDECIDED : SHAPE_NO_FIT;
}
