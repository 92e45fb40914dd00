/* Lays the decisions of one attempt out in a row, so that the search needs no recursion. */
#include "core/solver/shape_model.h"

typedef struct StepLayout {
    Plan *plan;
    int count;
    Step *steps;
} StepLayout;

/*
 * The order in which siblings are placed. An "all" takes what the others leave, so it comes last,
 * unless they may all share its nodes. Leaves that split shares on shared nodes come after the
 * fixed ones.
 */
typedef enum Stage {
    STAGE_SHARED_ALL,
    STAGE_PLAIN,
    STAGE_SHARED_FLEXIBLE,
    STAGE_ALL,
} Stage;

static Stage stage_of(const Part *part) {
    const Part *parent = part->parent;
    bool shares = parent->source->share_nodes;
    if (part->has_all)
        return shares && !parent->own_aparts && !parent->has_whole ? STAGE_SHARED_ALL : STAGE_ALL;
    return shares && part->flexible ? STAGE_SHARED_FLEXIBLE : STAGE_PLAIN;
}

/* A guess for the fail-first order: large demands on few eligible nodes are placed first. */
static double difficulty(const Copy *copy) {
    const Part *part = copy->part;
    double size = (double)copy->least * (1 + part->same_count + part->own_limits);
    if (part->parent->source->share_nodes && part->draw_count)
        size *= 1 + (double)(copy->bases[0] + part->draws[0].per_task);
    return size / NG_MAX(part->eligible_count, 1);
}

static int by_turn(const void *context, int first, int second) {
    const Plan *plan = context;
    const Copy *a = &plan->copies[first], *b = &plan->copies[second];
    int order = NG_COMPARE(stage_of(a->part), stage_of(b->part));
    if (!plan->attempt.greedy && !plan->attempt.ranked && !a->part->has_all) {
        if (!order && plan->attempt.conflicts_first)
            order = NG_COMPARE(b->part->last_conflict, a->part->last_conflict);
        if (!order)
            order = NG_COMPARE(difficulty(b), difficulty(a));
    }
    return order ? order : first - second;
}

static void order_children(Plan *plan, Copy *copy) {
    int *indexes = BUMP_NEW(&plan->memory, int, copy->child_count);
    for (int i = 0; i < copy->child_count; i++)
        indexes[i] = (int)(copy->children[i] - plan->copies);
    shape_sort(&plan->scratch, indexes, copy->child_count, by_turn, plan);
    for (int i = 0; i < copy->child_count; i++)
        copy->children[i] = &plan->copies[indexes[i]];
}

/* Whether further nodes can never hurt the leaf, so that it need not choose among them. */
static bool is_loose(const Plan *plan, const Copy *leaf) {
    const Part *part = leaf->part;
    const RequestPart *source = part->source;
    if (!plan->attempt.deferred || plan->attempt.goals || plan->caps || !part->open_count ||
        plan->attempt.ceilings.of[GOAL_NODES] != NO_LIMIT || plan->root->has_whole ||
        part->limit_count || part->apart_count || source->per_node.count ||
        (source->tasks && source->total.count) || !part->requirement_count || !leaf->needs[0])
        return false;
    for (part = part->parent; part; part = part->parent)
        if (!part->source->share_nodes)
            return false;
    return true;
}

static void add_goals(StepLayout *layout, Copy *copy) {
    const Part *part = copy->part;
    bool has_choice = part->child_count || !part->has_all;
    bool wanted[GOAL_COUNT] = {[GOAL_VALUES] = part->source->compact && has_choice,
                               [GOAL_PEAK] = part->source->balance && has_choice,
                               [GOAL_PEAKS] = part->source->balance && has_choice,
                               [GOAL_NODES] = part->open_count};
    for (int goal = 0; goal < GOAL_COUNT; goal++)
        if (wanted[goal])
            layout->steps[layout->count++] = (Step){.kind = STEP_GOAL, .copy = copy, .goal = goal};
}

/* Links the steps of a copy, up to its first fill, to those of the identical copy before it. */
static void mark_twin(StepLayout *layout, int start, int distance) {
    for (int at = start;; at++) {
        layout->steps[at].twin_distance = distance;
        layout->steps[at].twin_lead = at - start;
        if (layout->steps[at].kind == STEP_FILL)
            return;
    }
}

static void lay(StepLayout *layout, Copy *copy, int sibling) {
    Plan *plan = layout->plan;
    Step *steps = layout->steps;
    steps[layout->count++] = (Step){.kind = STEP_ENTER, .copy = copy, .sibling = sibling};
    if (copy->parent && copy->part->same_count && !plan->attempt.guided)
        steps[layout->count++] = (Step){.kind = STEP_GROUP, .copy = copy};
    if (plan->attempt.goals && (copy->parent || plan->attempt.greedy))
        add_goals(layout, copy);
    if (copy->child_count) {
        order_children(plan, copy);
    } else {
        copy->loose = is_loose(plan, copy);
        steps[layout->count++] = (Step){.kind = STEP_FILL, .copy = copy};
    }
    for (int i = 0; i < copy->child_count; i++) {
        int start = layout->count;
        Copy *child = copy->children[i];
        lay(layout, child, i);
        if (i > 0 && !child->part->has_all && !plan->attempt.guided &&
            shape_alike(child, copy->children[i - 1]))
            mark_twin(layout, start, layout->count - start);
    }
    if (copy->parent)
        steps[layout->count++] = (Step){.kind = STEP_LEAVE, .copy = copy};
}

Step *shape_lay_steps(Plan *plan, int *count) {
    StepLayout layout = {plan, 0,
                         BUMP_NEW(&plan->memory, Step, (GOAL_COUNT + 4) * plan->copy_count)};
    lay(&layout, plan->copies, 0);
    int64_t later = 0;
    for (int at = layout.count - 1; at >= 0; at--) {
        Copy *copy = layout.steps[at].copy;
        if (layout.steps[at].kind == STEP_FILL && copy->pooled) {
            copy->pooled_after = (int)NG_MIN(later, NO_LIMIT / 2);
            later += copy->least;
        }
    }
    plan->pooled_least = (int)NG_MIN(later, NO_LIMIT);
    *count = layout.count;
    return layout.steps;
}
