/* The rows of the integer program: each rule of a request, and the cuts that tighten it. */
#include "core/solver/shape_formulation.h"

#define MAX_COVER_VALUES 5 /* Up to so many values, each subset gives a cover inequality. */
#define CELL_SCALE 27720   /* The least common multiple of 1 to 12. */

static void add_takes(Formulation *model, NodeList takes, int sign) {
    for (int i = 0; i < takes.count; i++) {
        const Take *take = take_at(model, takes, i);
        shape_program_term(&model->program, take->column, sign * take->size);
    }
}

/* Ends a row with `bound` times the column `gate`, or with the bound alone if that is -1. */
static void at_most_times(Formulation *model, int bound, int gate) {
    if (gate >= 0)
        shape_program_term(&model->program, gate, -bound);
    shape_program_at_most(&model->program, gate < 0 ? bound : 0);
}

/*
 * Holds the takes to so many nodes, and to none unless `gate` is set. Takes of several nodes at
 * once are also counted in whole multiples of each size, as in bin packing (Chvátal-Gomory cuts).
 */
static void add_capacity(Formulation *model, NodeList takes, int nodes, int gate) {
    for (int unit = 1, next; unit != NO_LIMIT && !model->plan->stopped; unit = next) {
        next = NO_LIMIT;
        for (int i = 0; i < takes.count; i++) {
            const Take *take = take_at(model, takes, i);
            shape_program_term(&model->program, take->column, take->size / unit);
            next = take->size > unit ? NG_MIN(next, take->size) : next;
        }
        at_most_times(model, nodes / unit, gate);
    }
}

/* Groups takes by their values of a property, or by kind if that is NULL. */
static Groups split_takes(Formulation *model, NodeList takes, const Property *property) {
    int p = 0;
    while (p < model->plan->property_count && model->plan->properties[p] != property)
        p++;
    shape_spend(model->plan, takes.count);
    return shape_split(&model->plan->memory, &model->views[p], takes);
}

static Property view_of(Formulation *model, const Property *property) {
    Bump *memory = &model->plan->memory;
    uint32_t *first = BUMP_ZERO(memory, uint32_t, model->take_count + 1);
    for (int t = 0; t < model->take_count; t++)
        first[t + 1] = first[t] + shape_values(property, sample_of(model, &model->takes[t])).count;
    uint32_t *codes =
        BUMP_NEW(memory, uint32_t, NG_MAX(first[model->take_count], (uint32_t)model->take_count));
    for (int t = 0; t < model->take_count; t++) {
        Values values = shape_values(property, sample_of(model, &model->takes[t]));
        if (property->column.first)
            memcpy(codes + first[t], values.codes, sizeof(uint32_t) * values.count);
        else
            codes[t] = *values.codes;
    }
    shape_spend(model->plan, model->take_count + first[model->take_count]);
    Property view = *property;
    view.column.codes = codes;
    view.column.first = property->column.first ? first : NULL;
    return view;
}

static void make_views(Formulation *model) {
    Plan *plan = model->plan;
    model->views = BUMP_NEW(&plan->memory, Property, plan->property_count + 1);
    for (int p = 0; p < plan->property_count; p++)
        model->views[p] = view_of(model, plan->properties[p]);
    uint32_t *kinds = BUMP_NEW(&plan->memory, uint32_t, model->take_count);
    for (int t = 0; t < model->take_count; t++)
        kinds[t] = model->takes[t].kind + 1;
    model->views[plan->property_count] =
        (Property){.column = {.codes = kinds, .code_limit = model->kinds.count + 1},
                   .tally = BUMP_ZERO(&plan->memory, int, model->kinds.count + 1)};
}

static int most_values(const Formulation *model, const Limit *limit) {
    return under_ceiling(model, limit, limit->values, GOAL_VALUES);
}

static void limit_to_kinds(Formulation *model, NodeList takes, int gate) {
    Groups kinds = split_takes(model, takes, NULL);
    for (int k = 0; k < kinds.count; k++) {
        NodeList members = kinds.groups[k].members;
        int nodes = model->kinds.groups[take_at(model, members, 0)->kind].members.count;
        add_capacity(model, members, NG_MIN(nodes, supply_of(model, members)), gate);
    }
}

/*
 * States another limit within one value, whose column is `gate`. These rows follow from the others
 * in whole numbers, but they keep the relaxation from opening many values a little each.
 */
static void add_limit_within(Formulation *model, NodeList takes, const Limit *limit, int gate) {
    Groups cells = split_takes(model, takes, limit->property);
    int per_value = most_per_value(model, limit), values = most_values(model, limit);
    for (int c = 0; c < cells.count; c++)
        if (per_value < supply_of(model, cells.groups[c].members))
            add_capacity(model, cells.groups[c].members, per_value, gate);
    if (values >= cells.count || values > PROGRAM_MAX_COEFFICIENT / CELL_SCALE ||
        limit->property->column.first)
        return;
    /* Each value is filled to some fraction, and those add up to no more than `values`. */
    for (int c = 0; c < cells.count; c++) {
        NodeList members = cells.groups[c].members;
        int supply = NG_MIN(per_value, supply_of(model, members));
        for (int i = 0; i < members.count; i++) {
            const Take *take = take_at(model, members, i);
            shape_program_term(&model->program, take->column,
                               (int)((int64_t)CELL_SCALE * NG_MIN(take->size, supply) / supply));
        }
    }
    at_most_times(model, values * CELL_SCALE, gate);
}

static Quantity weight_of(const Formulation *model, const Take *take, int requirement) {
    const Copy *leaf = model->plan->copies;
    return requirement == REQUIRE_NODES ? 1
                                        : shape_weight(leaf, requirement, sample_of(model, take));
}

static Quantity heaviest_sum(Formulation *model, NodeList takes, int requirement, int nodes) {
    BumpMark mark = model->plan->scratch.top;
    Weighted *heap = BUMP_NEW(&model->plan->scratch, Weighted, takes.count);
    for (int i = 0; i < takes.count; i++)
        heap[i] = (Weighted){weight_of(model, take_at(model, takes, i), requirement), i};
    shape_heap_build(heap, takes.count);
    Quantity sum = 0;
    for (int left = takes.count; left && nodes > 0;) {
        Weighted next = shape_heap_pop(heap, &left);
        int count = NG_MIN(nodes, supply_of(model, (NodeList){1, takes.nodes + next.item}));
        sum += next.weight * count;
        nodes -= count;
    }
    model->plan->scratch.top = mark;
    shape_spend(model->plan, 4 * (int64_t)takes.count);
    return sum;
}

/* The most that the takes of a single leaf can supply, under the max_per that allows the least. */
static Quantity richest_supply(Formulation *model, NodeList takes, int requirement) {
    const Copy *leaf = model->plan->copies;
    Quantity least = heaviest_sum(model, takes, requirement, leaf->most);
    for (int i = 0; i < leaf->part->own_limits; i++) {
        int per_value = most_per_value(model, leaf->part->limits[i]);
        if (per_value == NO_LIMIT)
            continue;
        Groups cells = split_takes(model, takes, leaf->part->limits[i]->property);
        Quantity sum = 0;
        for (int c = 0; c < cells.count; c++)
            sum += heaviest_sum(model, cells.groups[c].members, requirement, per_value);
        least = NG_MIN(least, sum);
    }
    return least;
}

/*
 * States the value bound of a single leaf on the values' columns, which start at `first`. It also
 * makes the nodes of poor values cost more, so that the simplex method seldom has to look at them.
 */
static void add_value_bound(Formulation *model, Groups values, int first, int requirement) {
    const Copy *leaf = model->plan->copies;
    Quantity need = requirement == REQUIRE_NODES ? leaf->least : leaf->needs[requirement];
    Quantity unit = shape_divide_up(need, PROGRAM_MAX_COEFFICIENT);
    if (!need)
        return;
    for (int v = 0; v < values.count && !model->plan->stopped; v++) {
        NodeList members = values.groups[v].members;
        BumpMark mark = model->plan->memory.top;
        Quantity supply = richest_supply(model, members, requirement);
        model->plan->memory.top = mark;
        shape_program_term(&model->program, first + v,
                           -(int)shape_divide_up(NG_MIN(supply, need), unit));
        for (int i = 0; i < members.count && supply; i++) {
            const Take *take = take_at(model, members, i);
            model->program.columns[take->column].cost +=
                (double)weight_of(model, take, requirement) / (double)supply;
        }
    }
    shape_program_at_most(&model->program, -(int)shape_divide_up(need, unit));
}

/* Each value that a limit on their number may leave out gets a column that says if it is in use. */
static void add_limit(Formulation *model, const Copy *copy, NodeList takes, const Limit *limit) {
    Groups values = split_takes(model, takes, limit->property);
    int per_value = most_per_value(model, limit), first = model->program.column_count;
    bool chooses = most_values(model, limit) < values.count;
    for (int v = 0; v < values.count && !model->plan->stopped; v++) {
        NodeList members = values.groups[v].members;
        int gate = chooses ? add_column(model, 1, values.count, 1) : -1;
        int most = chooses ? NG_MIN(per_value, copy->most) : per_value;
        if (most < supply_of(model, members))
            add_capacity(model, members, most, gate);
        if (!chooses)
            continue;
        BumpMark mark = model->plan->memory.top;
        limit_to_kinds(model, members, gate);
        for (int i = 0; i < copy->part->own_limits; i++)
            if (copy->part->limits[i] != limit)
                add_limit_within(model, members, copy->part->limits[i], gate);
        model->plan->memory.top = mark;
    }
    for (int v = 0; v < values.count && chooses; v++)
        shape_program_term(&model->program, first + v, 1);
    shape_program_at_most(&model->program, most_values(model, limit));
    if (!chooses || model->plan->root->child_count || model->plan->stopped)
        return;
    if (!copy->part->requirement_count)
        add_value_bound(model, values, first, REQUIRE_NODES);
    for (int m = 0; m < copy->part->requirement_count; m++)
        if (copy->part->requirements[m].kind != REQUIRE_SURROGATE)
            add_value_bound(model, values, first, m);
}

/* Weights are counted in their greatest common divisor, or rounded up where that is too fine. */
static void add_requirement(Formulation *model, const Site *site, int requirement) {
    const Copy *leaf = site->party->copies[0];
    Quantity need = leaf->needs[requirement], unit = 0;
    Quantity *weights = BUMP_NEW(&model->plan->memory, Quantity, site->takes.count);
    for (int i = 0; i < site->takes.count; i++) {
        weights[i] =
            shape_weight(leaf, requirement, sample_of(model, take_at(model, site->takes, i)));
        unit = weights[i] < need ? shape_common_divisor(unit, weights[i]) : unit;
    }
    unit = NG_MAX(unit ? unit : need, shape_divide_up(need, PROGRAM_MAX_COEFFICIENT));
    for (int i = 0; i < site->takes.count; i++)
        shape_program_term(&model->program, take_at(model, site->takes, i)->column,
                           -(int)shape_divide_up(weights[i], unit));
    at_most_times(model, -(int)shape_divide_up(need, unit), site->column);
}

static void add_demands(Formulation *model, const Site *site) {
    const Copy *leaf = site->party->copies[0];
    if (take_at(model, site->takes, 0)->column != site->column) {
        add_takes(model, site->takes, -1);
        at_most_times(model, -leaf->least, site->column);
        add_takes(model, site->takes, 1);
        at_most_times(model, most_nodes(leaf), site->column);
        for (int i = 0; i < site->takes.count && leaf->parent && leaf->part->same_count; i++) {
            const Take *take = take_at(model, site->takes, i);
            shape_program_term(&model->program, take->column, 1);
            at_most_times(model, high_of(model, take->column), site->column);
        }
    }
    for (int m = 0; m < leaf->part->requirement_count; m++)
        if (leaf->part->requirements[m].kind != REQUIRE_SURROGATE && leaf->needs[m])
            add_requirement(model, site, m);
    for (int i = 0; i < leaf->part->own_limits && leaf->parent; i++)
        add_limit(model, leaf, site->takes, leaf->part->limits[i]);
}

/*
 * Knapsack cover inequalities for the values that a site owns, whose columns start at `first`.
 * Whatever some of them leave missing must come from the others.
 */
static void add_covers(Formulation *model, const Site *site, Groups values, int first) {
    for (int given = 0; given < 1 << values.count; given++) {
        int missing = site->party->copies[0]->least, largest = 1;
        for (int v = 0; v < values.count; v++) {
            int supply = supply_of(model, values.groups[v].members);
            missing -= given >> v & 1 ? supply : 0;
            largest = given >> v & 1 ? largest : NG_MAX(largest, supply);
        }
        if (missing <= 0)
            continue;
        for (int v = 0; v < values.count; v++)
            if (!(given >> v & 1))
                shape_program_term(&model->program, first + v, -1);
        at_most_times(model, -(missing + largest - 1) / largest, site->column);
    }
}

/* Under `apart` a site holds one copy at most, and each value belongs to one site at most. */
static void add_apart(Formulation *model, const Property *property) {
    Weighted *owners = NULL;
    int count = 0, capacity = 0;
    for (const Site *site = model->sites; site < model->sites + model->site_count; site++) {
        Groups values = split_takes(model, site->takes, property);
        int first = model->program.column_count, most = most_nodes(site->party->copies[0]);
        for (int v = 0; v < values.count && !model->plan->stopped; v++) {
            NodeList members = values.groups[v].members;
            Weighted owner = {*values.groups[v].key, site->column};
            if (members.count < site->takes.count) {
                owner.item = add_column(model, 1, BRANCH_OWNER, 1);
                add_capacity(model, members, NG_MIN(most, supply_of(model, members)), owner.item);
            }
            NG_PUSH(owners, count, capacity, owner);
        }
        if (values.count <= MAX_COVER_VALUES && model->program.column_count == first + values.count)
            add_covers(model, site, values, first);
    }
    shape_heap_build(owners, count);
    while (count) {
        Weighted owner = shape_heap_pop(owners, &count);
        shape_program_term(&model->program, owner.item, 1);
        if (!count || owners[0].weight != owner.weight)
            shape_program_at_most(&model->program, 1);
    }
    ng_free(owners);
}

/* Gives each node of a site between one task and as many as it has room for. */
static void add_tasks(Formulation *model, const Site *site) {
    const Copy *leaf = site->party->copies[0];
    for (int i = 0; i < site->takes.count; i++) {
        Take *take = &model->takes[site->takes.nodes[i]];
        int most = (int)shape_weight(leaf, 0, sample_of(model, take));
        take->tasks = add_column(model, most, BRANCH_PIECE, 0.001);
        shape_program_term(&model->program, take->tasks, 1);
        at_most_times(model, most, take->column);
        shape_program_term(&model->program, take->tasks, -1);
        at_most_times(model, -1, take->column);
    }
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int i = 0; i < site->takes.count; i++)
            shape_program_term(&model->program, take_at(model, site->takes, i)->tasks, sign);
        at_most_times(model, sign * leaf->part->source->tasks, site->column);
    }
}

/* Fits the bases and tasks of one node's takes into its room. Totals are left to the search. */
static void add_room(Formulation *model, NodeList takes, const Term *term) {
    Weighted *pieces = BUMP_NEW(&model->plan->memory, Weighted, 2 * takes.count);
    Quantity room = NG_MAX(term->free[sample_of(model, take_at(model, takes, 0))], 0), unit = 0;
    int count = 0;
    for (int i = 0; i < takes.count; i++) {
        const Take *take = take_at(model, takes, i);
        for (int d = 0; d < take->leaf->part->draw_count; d++) {
            const Draw *draw = &take->leaf->part->draws[d];
            if (draw->term == term && take->leaf->bases[d])
                pieces[count++] = (Weighted){take->leaf->bases[d], take->column};
            if (draw->term == term && draw->per_task)
                pieces[count++] = (Weighted){draw->per_task, take->tasks};
        }
    }
    if (!count || model->take_count + count > MAX_TAKES)
        return;
    for (int i = 0; i < count; i++)
        unit = shape_common_divisor(unit, pieces[i].weight);
    unit = NG_MAX(unit, shape_divide_up(room, PROGRAM_MAX_COEFFICIENT));
    /* The pieces pose as takes, in the space after the real ones. */
    for (int i = 0; i < count; i++)
        model->takes[model->take_count + i] =
            (Take){.column = pieces[i].item, .size = (int)shape_divide(pieces[i].weight, unit)};
    add_capacity(model, (NodeList){count, model->indexes + model->take_count},
                 (int)shape_divide(room, unit), -1);
}

static void add_sharing(Formulation *model, NodeList all) {
    for (int s = 0; s < model->site_count && !model->plan->stopped; s++)
        if (model->sites[s].party->copies[0]->part->source->tasks)
            add_tasks(model, &model->sites[s]);
    Groups nodes = split_takes(model, all, NULL);
    for (int n = 0; n < nodes.count; n++)
        for (int t = 0; t < model->plan->term_count && !model->plan->stopped; t++)
            add_room(model, nodes.groups[n].members, model->plan->terms[t]);
}

void shape_state_rules(Formulation *model) {
    const Plan *plan = model->plan;
    make_views(model);
    NodeList all = {model->take_count, model->indexes};
    if (plan->root->overlaps)
        add_sharing(model, all);
    else
        limit_to_kinds(model, all, -1);
    for (int s = 0; s < model->site_count && !plan->stopped; s++)
        add_demands(model, &model->sites[s]);
    for (int i = 0; i < plan->root->own_limits; i++)
        add_limit(model, plan->copies, all, plan->root->limits[i]);
    for (int i = 0; i < plan->root->own_aparts; i++)
        add_apart(model, plan->root->aparts[i]->property);
    for (int s = 0; s < model->site_count; s++)
        if (model->sites[s].party->copies[0]->pooled)
            add_takes(model, model->sites[s].takes, 1);
    shape_program_at_most(&model->program, plan->attempt.ceilings.of[GOAL_NODES]);
}
