/*
 * Splits the tasks and totals of all placed leaves at once, when they compete for the same nodes.
 * Every use starts with the least that it can take. Task counts are searched node by node, and for
 * each outcome the totals are solved as a maximum flow from leaves to nodes.
 */
#include "core/solver/shape_model.h"

/* The flow problem for the totals of one term. */
typedef struct Flow {
    Plan *plan;
    Term *term;
    int *draws;            /* per copy: its spread draw on the term, or -1 */
    Quantity *missing;     /* per copy */
    QuantityRange *ranges; /* per use */
    int *queue;
    int *raised, *lowered; /* per copy: the uses by which a path reached it, or -1 */
} Flow;

static int index_of(const Plan *plan, const Copy *copy) {
    return (int)(copy - plan->copies);
}

static void give(Plan *plan, int use, int draw, Quantity amount) {
    shape_shares_of(plan, use)[draw] += amount;
    plan->uses[use].leaf->part->draws[draw].term->taken[plan->uses[use].node] += amount;
}

static int draw_of(const Flow *flow, int use) {
    return flow->draws[index_of(flow->plan, flow->plan->uses[use].leaf)];
}

static Quantity amount_of(const Flow *flow, int use) {
    return shape_shares_of(flow->plan, use)[draw_of(flow, use)];
}

static bool is_whole(const Flow *flow, int copy) {
    return flow->plan->copies[copy].part->draws[flow->draws[copy]].unit > 1;
}

/*
 * Augments along the path that ends in the use `last`. The first pass finds its bottleneck, and the
 * second moves that amount: each leaf on the path takes more from one node and less from another.
 */
static void push(Flow *flow, int source, int last, Quantity grain) {
    Plan *plan = flow->plan;
    Quantity amount = NG_MIN(flow->missing[source], shape_room(flow->term, plan->uses[last].node));
    for (int pass = 0; pass < 2; pass++) {
        for (int use = last;;) {
            int copy = index_of(plan, plan->uses[use].leaf), lowered = flow->lowered[copy];
            if (pass)
                give(plan, use, draw_of(flow, use), amount);
            else
                amount = NG_MIN(amount, flow->ranges[use].high - amount_of(flow, use));
            if (copy == source)
                break;
            if (pass)
                give(plan, lowered, draw_of(flow, lowered), -amount);
            else
                amount = NG_MIN(amount, amount_of(flow, lowered) - flow->ranges[lowered].low);
            use = flow->raised[copy];
        }
        amount -= amount % grain;
    }
    flow->missing[source] -= amount;
    NG_ASSERT(amount >= 0 && flow->missing[source] >= 0);
}

/*
 * Searches breadth first for an augmenting path from a leaf to spare room. False if there is none.
 */
static bool augment(Flow *flow, int source, Quantity grain, bool moves_whole) {
    Plan *plan = flow->plan;
    Quantity missing = flow->missing[source];
    int count = 1;
    for (int i = 0; i < plan->copy_count; i++)
        flow->raised[i] = -1;
    flow->queue[0] = source;
    for (int next = 0; next < count && flow->missing[source] == missing; next++) {
        const Copy *leaf = &plan->copies[flow->queue[next]];
        shape_spend(plan, 2 * (int64_t)leaf->held);
        for (int use = leaf->first_use; use < leaf->first_use + leaf->held; use++) {
            int node = plan->uses[use].node;
            if (flow->ranges[use].high - amount_of(flow, use) < grain)
                continue;
            if (shape_room(flow->term, node) >= grain)
                push(flow, source, use, grain);
            for (int rival = plan->last_use[node] - 1; rival >= 0;
                 rival = plan->uses[rival].previous) {
                int copy = index_of(plan, plan->uses[rival].leaf);
                if (copy == source || flow->draws[copy] < 0 || flow->raised[copy] >= 0 ||
                    (!moves_whole && is_whole(flow, copy)) ||
                    amount_of(flow, rival) - flow->ranges[rival].low < grain)
                    continue;
                flow->raised[copy] = use;
                flow->lowered[copy] = rival;
                flow->queue[count++] = copy;
            }
        }
    }
    return flow->missing[source] < missing;
}

/* Augments in multiples of `grain` until no path is left. Returns whether all totals are met. */
static bool saturate(Flow *flow, Quantity grain, bool moves_whole) {
    bool met = true;
    for (int copy = 0; copy < flow->plan->copy_count; copy++) {
        if (flow->draws[copy] < 0)
            continue;
        while ((moves_whole || !is_whole(flow, copy)) && flow->missing[copy] >= grain &&
               shape_spend(flow->plan, flow->plan->copy_count) &&
               augment(flow, copy, grain, moves_whole))
            ;
        met &= flow->missing[copy] == 0;
    }
    return met;
}

static bool meet_totals(Flow *flow) {
    if (saturate(flow, QUANTITY_ONE, true) || saturate(flow, 1, false))
        return true;
    /* Whole shares beside fractional ones are no flow. Only a failed relaxation proves a "no". */
    for (int copy = 0; copy < flow->plan->copy_count; copy++) {
        if (flow->draws[copy] >= 0 && !is_whole(flow, copy)) {
            flow->plan->inexact |= saturate(flow, 1, true);
            break;
        }
    }
    return false;
}

static const RangeSet *per_node_of(const Flow *flow, int use) {
    int draw = draw_of(flow, use);
    return draw < 0 ? NULL : flow->plan->uses[use].leaf->part->draws[draw].per_node;
}

/* Gives each use the low end of its range, and works out what each total still lacks. */
static bool start_flow(Flow *flow, const int *chosen) {
    Plan *plan = flow->plan;
    memset(flow->missing, 0, sizeof(Quantity) * plan->copy_count);
    for (int use = 0; use < plan->use_count; use++) {
        const RangeSet *set = per_node_of(flow, use);
        if (draw_of(flow, use) < 0)
            continue;
        flow->ranges[use] = set ? set->ranges[chosen[use]] : (QuantityRange){0, QUANTITY_MAX};
        const Draw *draw = &plan->uses[use].leaf->part->draws[draw_of(flow, use)];
        if (draw->free != draw->term->free) {
            flow->ranges[use].high =
                NG_MIN(flow->ranges[use].high, draw->free[plan->uses[use].node]);
            if (flow->ranges[use].high < flow->ranges[use].low)
                return false;
        }
        give(plan, use, draw_of(flow, use), flow->ranges[use].low - amount_of(flow, use));
        flow->missing[index_of(plan, plan->uses[use].leaf)] -= flow->ranges[use].low;
    }
    for (int use = 0; use < plan->use_count; use++)
        if (draw_of(flow, use) >= 0 && flow->ranges[use].low > 0 &&
            shape_room(flow->term, plan->uses[use].node) < 0)
            return false;
    for (int copy = 0; copy < plan->copy_count; copy++) {
        Quantity total;
        if (flow->draws[copy] < 0)
            continue;
        if (!shape_total_at_least(&plan->copies[copy], flow->draws[copy], -flow->missing[copy],
                                  &total))
            return false;
        flow->missing[copy] += total;
    }
    return true;
}

/* Where per_node has gaps, steps to the next combination of one of its ranges for each use. */
static bool next_ranges(const Flow *flow, int *chosen) {
    for (int use = 0; use < flow->plan->use_count; use++) {
        const RangeSet *set = per_node_of(flow, use);
        if (set && ++chosen[use] < set->count &&
            set->ranges[chosen[use]].low <= flow->term->free[flow->plan->uses[use].node])
            return true;
        chosen[use] = 0;
    }
    return false;
}

static bool split_term(Plan *plan, Term *term) {
    Bump *scratch = &plan->scratch;
    Flow flow = {.plan = plan,
                 .term = term,
                 .draws = BUMP_NEW(scratch, int, plan->copy_count),
                 .missing = BUMP_NEW(scratch, Quantity, plan->copy_count),
                 .ranges = BUMP_NEW(scratch, QuantityRange, plan->use_count),
                 .queue = BUMP_NEW(scratch, int, plan->copy_count),
                 .raised = BUMP_NEW(scratch, int, plan->copy_count),
                 .lowered = BUMP_ZERO(scratch, int, plan->copy_count)};
    for (int copy = 0; copy < plan->copy_count; copy++) {
        const Part *part = plan->copies[copy].part;
        flow.draws[copy] = -1;
        for (int d = 0; d < part->draw_count; d++)
            if (plan->copies[copy].held && part->draws[d].term == term && part->draws[d].spread)
                flow.draws[copy] = d;
    }
    int *chosen = BUMP_ZERO(scratch, int, plan->use_count);
    do {
        if (start_flow(&flow, chosen) && meet_totals(&flow))
            return true;
    } while (shape_spend(plan, 4 * (int64_t)plan->use_count) && next_ranges(&flow, chosen));
    return false;
}

static bool split_all_totals(Plan *plan, bool keep) {
    bool splits = true;
    for (int t = 0; t < plan->term_count && splits; t++) {
        BumpMark mark = plan->scratch.top;
        splits = split_term(plan, plan->terms[t]);
        plan->scratch.top = mark;
    }
    splits = splits && (!plan->checks_devices || shape_devices_hold_totals(plan));
    for (int use = 0; use < plan->use_count && !(splits && keep); use++) {
        const Copy *leaf = plan->uses[use].leaf;
        for (int d = 0; d < leaf->part->draw_count; d++)
            if (leaf->part->draws[d].spread)
                give(plan, use, d, leaf->bases[d] - shape_shares_of(plan, use)[d]);
    }
    return splits;
}

/* A use that can take more tasks. */
typedef struct TaskSlot {
    int use;
    int64_t later; /* what the leaf's later slots could take */
    int extra, least_extra;
} TaskSlot;

typedef struct Tasks {
    Plan *plan;
    int count;
    TaskSlot *slots; /* node by node */
    int *left;       /* per copy */
    bool has_totals; /* If so, it matters on which nodes room is left. */
    FingerprintTable seen;
} Tasks;

static int tasks_that_fit(Plan *plan, int use, int most) {
    const Part *part = plan->uses[use].leaf->part;
    for (int d = 0; d < part->draw_count; d++) {
        Quantity room = shape_room(part->draws[d].term, plan->uses[use].node);
        if (part->draws[d].per_task)
            most = (int)NG_MIN(most, shape_divide(room, part->draws[d].per_task));
    }
    if (!plan->checks_devices || most <= 0)
        return most;

    const Use *at = &plan->uses[use];
    int all = (int)shape_devices_capacity(plan, at->leaf, part->requirements, at->node,
                                          (Quantity)at->tasks + most);
    return NG_MAX(all - at->tasks, 0);
}

static void add_tasks(Tasks *tasks, TaskSlot *slot, int count) {
    Use *use = &tasks->plan->uses[slot->use];
    slot->extra += count;
    use->tasks += count;
    tasks->left[index_of(tasks->plan, use->leaf)] -= count;
    for (int d = 0; d < use->leaf->part->draw_count; d++)
        give(tasks->plan, slot->use, d, use->leaf->part->draws[d].per_task * count);
}

static Tasks list_slots(Plan *plan) {
    Tasks tasks = {.plan = plan,
                   .slots = BUMP_NEW(&plan->scratch, TaskSlot, plan->use_count),
                   .left = BUMP_NEW(&plan->scratch, int, plan->copy_count)};
    for (int copy = 0; copy < plan->copy_count; copy++) {
        const Part *part = plan->copies[copy].part;
        bool placed = plan->copies[copy].held > 0;
        tasks.left[copy] = placed ? part->source->tasks : 0;
        tasks.has_totals |= placed && part->requirement_count > (part->source->tasks > 0);
    }
    for (int i = 0; i < plan->use_count; i++) {
        tasks.left[index_of(plan, plan->uses[i].leaf)] -= plan->uses[i].tasks;
        if (plan->uses[i].previous >= 0)
            continue;
        for (int use = plan->last_use[plan->uses[i].node] - 1; use >= 0;
             use = plan->uses[use].previous)
            if (plan->uses[use].leaf->part->source->tasks)
                tasks.slots[tasks.count++] = (TaskSlot){.use = use};
    }
    int64_t *later = BUMP_ZERO(&plan->scratch, int64_t, plan->copy_count);
    for (int i = tasks.count - 1; i >= 0; i--) {
        int use = tasks.slots[i].use, copy = index_of(plan, plan->uses[use].leaf);
        tasks.slots[i].later = later[copy];
        later[copy] += tasks_that_fit(plan, use, tasks.left[copy]);
    }
    shape_spend(plan, 2 * (int64_t)plan->use_count);
    return tasks;
}

static bool starts_node(const Tasks *tasks, int at) {
    const Use *uses = tasks->plan->uses;
    return at == 0 || at == tasks->count ||
           uses[tasks->slots[at].use].node != uses[tasks->slots[at - 1].use].node;
}

/* Without totals only the tasks left matter, so a state that comes again has failed before. */
static bool seen_before(Tasks *tasks, int at) {
    Fingerprint state = shape_mix((Fingerprint){0}, at);
    for (int copy = 0; copy < tasks->plan->copy_count; copy++)
        state = shape_mix(state, tasks->left[copy]);
    shape_spend(tasks->plan, tasks->plan->copy_count);
    if (shape_table_get(&tasks->seen, state))
        return true;
    shape_table_set(&tasks->seen, state, true);
    return false;
}

static bool fill_slot(Tasks *tasks, int at) {
    TaskSlot *slot = &tasks->slots[at];
    int left = tasks->left[index_of(tasks->plan, tasks->plan->uses[slot->use].leaf)];
    int most = tasks_that_fit(tasks->plan, slot->use, left);
    slot->least_extra = (int)NG_MAX(left - slot->later, 0);
    if (most < slot->least_extra ||
        (!tasks->has_totals && starts_node(tasks, at) && seen_before(tasks, at)))
        return false;
    if (!tasks->has_totals && starts_node(tasks, at + 1))
        slot->least_extra = most;
    add_tasks(tasks, slot, most);
    return true;
}

static bool lower_slot(Tasks *tasks, TaskSlot *slot) {
    bool can = slot->extra > slot->least_extra && !tasks->plan->stopped;
    add_tasks(tasks, slot, can ? -1 : -slot->extra);
    return can;
}

bool shape_split_jointly(Plan *plan, bool keep) {
    BumpMark mark = plan->scratch.top;
    Tasks tasks = list_slots(plan);
    int at = 0;
    for (bool forward = true; at >= 0 && at <= tasks.count; at += forward ? 1 : -1) {
        shape_spend(plan, 4);
        if (!forward)
            forward = lower_slot(&tasks, &tasks.slots[at]);
        else if (at < tasks.count)
            forward = fill_slot(&tasks, at);
        else
            forward = split_all_totals(plan, keep);
    }
    for (int i = 0; i < tasks.count && !keep; i++)
        add_tasks(&tasks, &tasks.slots[i], -tasks.slots[i].extra);
    shape_table_clear(&tasks.seen);
    plan->scratch.top = mark;
    return at > 0;
}
