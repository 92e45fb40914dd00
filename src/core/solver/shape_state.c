/* The rules between nodes, kept as counters over the nodes taken so far. */
#include "core/solver/shape_rules.h"

static void count_node(const Part *part, int node, int sign) {
    for (int i = 0; i < part->own_limits; i++) {
        Limit *limit = part->limits[i];
        Values values = shape_values(limit->property, node);
        for (int v = 0; v < values.count; v++) {
            int *nodes = &limit->nodes_at[values.codes[v]];
            int higher = sign > 0 ? ++*nodes : (*nodes)--;
            NG_ASSERT(*nodes >= 0);
            limit->open += higher == 1 ? sign : 0;
            limit->peaks += higher == part->active->levels[GOAL_PEAK] ? sign : 0;
        }
    }
}

/*
 * Counts a use in each enclosing copy that does not hold its node already. A sign of -1 undoes it.
 */
static void count_use(Plan *plan, const Use *use, int sign) {
    plan->pooled_uses += use->leaf->pooled ? sign : 0;
    for (Copy *copy = use->leaf; copy && use->previous < copy->first_use; copy = copy->parent) {
        copy->held += sign;
        count_node(copy->part, use->node, sign);
    }
}

void shape_take(Plan *plan, Copy *leaf, int position) {
    NG_ASSERT(position >= 0 && position < leaf->list.count);
    int node = leaf->list.nodes[position], capacity = plan->use_capacity;
    Use use = {.leaf = leaf, .node = node, .position = position, .previous = -1};
    if (plan->last_use) {
        use.previous = plan->last_use[node] - 1;
        plan->last_use[node] = plan->use_count + 1;
    }
    NG_PUSH(plan->uses, plan->use_count, plan->use_capacity, use);
    if (plan->use_capacity != capacity)
        plan->shares = ng_realloc(plan->shares,
                                  sizeof(Quantity) * (plan->share_width + 1) * plan->use_capacity);
    count_use(plan, &use, 1);
    if (plan->caps)
        shape_caps_take(plan, leaf, node);
}

void shape_untake(Plan *plan) {
    NG_ASSERT(plan->use_count > 0);
    const Use *use = &plan->uses[--plan->use_count];
    if (plan->last_use)
        plan->last_use[use->node] = use->previous + 1;
    count_use(plan, use, -1);
    if (plan->caps)
        shape_caps_untake(plan);
    for (Part *part = use->leaf->part; part; part = part->parent)
        part->stale = true;
}

/* Keeps a finished child's node, and its values, from the other children of `parent`. */
static void separate(Plan *plan, const Part *parent, int node, int sign) {
    if (!parent->source->share_nodes)
        plan->barred[node] += sign;
    for (int i = 0; i < parent->own_aparts; i++) {
        Values values = shape_values(parent->aparts[i]->property, node);
        for (int v = 0; v < values.count; v++)
            parent->aparts[i]->taken[values.codes[v]] += sign;
    }
}

static void consume(Plan *plan, const Part *leaf, int use, int sign) {
    int node = plan->uses[use].node;
    if (leaf->source->whole)
        plan->barred[node] += sign;
    for (int i = 0; i < leaf->draw_count && plan->root->overlaps; i++)
        leaf->draws[i].term->taken[node] += shape_shares_of(plan, use)[i] * sign;
}

/*
 * Finishes a copy: clears its part's counters for the next copy, and bars its nodes and values to
 * its siblings.
 */
void shape_leave(Plan *plan, Copy *copy, int sign) {
    Part *part = copy->part;
    part->active = copy;
    part->stale = true;
    for (int i = copy->first_use; i < plan->use_count; i++) {
        const Use *use = &plan->uses[i];
        if (use->previous < copy->first_use)
            count_node(part, use->node, -sign);
        if (copy->child_count)
            separate(plan, part, use->node, -sign);
        else
            consume(plan, part, i, sign);
        separate(plan, part->parent, use->node, sign);
    }
    shape_spend(plan, plan->use_count - copy->first_use);
}
