/*
 * States a request as an integer program, and turns its solution into a guide: the nodes that each
 * leaf should try. Every placement has a solution of the program, so a program without one proves
 * a "no". The converse may fail, and so the search still checks the guide against all the rules.
 */
#include "core/solver/shape_bounds.h"
#include "core/solver/shape_program.h"

#define MAX_TAKES 20000
#define MAX_COVER_VALUES 5 /* Up to so many values, each subset gives a cover inequality. */
#define CELL_SCALE 27720   /* The least common multiple of 1 to 12. */

/*
 * The order of branching. Values come first, those of the property with the fewest before the
 * others. Sites follow, those of the largest leaves first.
 */
enum {
    BRANCH_SITE = 1 << 30,
    BRANCH_OWNER,
    BRANCH_PIECE,
    BRANCH_TAKE
};

/* Copies that the program does not tell apart. */
typedef struct Party {
    int count;
    Copy **copies;
    int placed; /* How many have their guide. */
} Party;

/* A group in which a party may be placed. Its column counts the copies that are. */
typedef struct Site {
    Party *party;
    const uint32_t *key;
    int column;
    NodeList takes;
} Site;

/* The nodes of one kind that a site takes: its column times `size`. */
typedef struct Take {
    int kind, column, size;
    const Copy *leaf;
    int tasks; /* Where leaves share nodes, the column for its tasks. */
} Take;

typedef struct Formulation {
    Plan *plan;
    Program program;
    Groups kinds;
    uint32_t *kind_of; /* Per node, its kind plus one. */
    NodeList samples;  /* One node of each kind. */
    int party_count, site_count, take_count;
    Party *parties;
    Site *sites;
    Take *takes;
    int *indexes;    /* The numbers of the takes in order, for lists to point into. */
    Property *views; /* For each of the plan's properties and then the kinds, the takes' values. */
} Formulation;

static const Take *take_at(const Formulation *model, NodeList takes, int i) {
    return &model->takes[takes.nodes[i]];
}

static int sample_of(const Formulation *model, const Take *take) {
    return model->samples.nodes[take->kind];
}

static int high_of(const Formulation *model, int column) {
    return model->program.columns[column].high;
}

/* Costs differ a little, since ties make the simplex method stall. */
static int add_column(Formulation *model, int high, int priority, double cost) {
    uint64_t noise = shape_mix((Fingerprint){0}, model->program.column_count).low >> 44;
    return shape_program_column(&model->program,
                                (ProgramColumn){.high = high,
                                                .priority = priority,
                                                .is_gate = priority < BRANCH_SITE / 2,
                                                .cost = cost * (1 + (double)noise * 0x1p-23)});
}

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

/* The most nodes that the takes could add up to. */
static int supply_of(const Formulation *model, NodeList takes) {
    int64_t supply = 0;
    for (int i = 0; i < takes.count; i++) {
        const Take *take = take_at(model, takes, i);
        supply += (int64_t)take->size * high_of(model, take->column);
    }
    return (int)NG_MIN(supply, model->plan->root->eligible_count);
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

/* Only the outermost part has ceilings on its goals. */
static int under_ceiling(const Formulation *model, const Limit *limit, int most, Goal goal) {
    bool applies = limit->compact && !limit->owner->parent;
    return applies ? NG_MIN(most, model->plan->attempt.ceilings.of[goal]) : most;
}

static int most_per_value(const Formulation *model, const Limit *limit) {
    return under_ceiling(model, limit, limit->per_value, GOAL_PEAK);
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

/* A leaf with nothing to cover gains nothing by more nodes than its least. */
static int most_nodes(const Copy *leaf) {
    return leaf->part->requirement_count ? leaf->most : leaf->least;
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

static bool is_kept_alone(const Part *part) {
    for (int i = 0; part->parent && i < part->parent->own_aparts; i++)
        if (shape_keeps_same(part, part->parent->aparts[i]->property))
            return true;
    return false;
}

/* Whether it only matters how many nodes the leaf gets, so that its like can be counted with it. */
static bool is_countable(const Part *part) {
    return !part->requirement_count && !part->own_limits && !part->parent->overlaps &&
           (!part->apart_count || is_kept_alone(part));
}

static bool can_join(const Formulation *model, const Copy *a, const Copy *b) {
    if (!is_countable(a->part) || !is_countable(b->part) || a->least != b->least ||
        a->part->same_count != b->part->same_count)
        return false;
    for (int i = 0; i < a->part->same_count; i++)
        if (a->part->same[i] != b->part->same[i])
            return false;
    if (shape_alike(a, b))
        return true;
    shape_spend(model->plan, model->samples.count);
    for (int k = 0; k < model->samples.count; k++)
        if (shape_could_use(a, model->samples.nodes[k]) !=
            shape_could_use(b, model->samples.nodes[k]))
            return false;
    return true;
}

static void gather_parties(Formulation *model) {
    Plan *plan = model->plan;
    Copy *leaves = plan->copies->end - plan->leaf_count;
    int *party_of = BUMP_NEW(&plan->memory, int, plan->leaf_count);
    model->parties = BUMP_ZERO(&plan->memory, Party, plan->leaf_count);
    int *founders = BUMP_NEW(&plan->memory, int, plan->leaf_count);
    for (int i = 0; i < plan->leaf_count; i++) {
        int p = 0;
        while (p < model->party_count && shape_spend(plan, 1) &&
               !can_join(model, &leaves[founders[p]], &leaves[i]))
            p++;
        if (p == model->party_count)
            founders[model->party_count++] = i;
        model->parties[party_of[i] = p].count++;
    }
    for (Party *party = model->parties; party < model->parties + model->party_count; party++) {
        party->copies = BUMP_NEW(&plan->memory, Copy *, party->count);
        party->count = 0;
    }
    for (int i = 0; i < plan->leaf_count; i++) {
        Party *party = &model->parties[party_of[i]];
        party->copies[party->count++] = &leaves[i];
    }
}

/* Adds a site for a group of samples, unless it has too few nodes for the leaf. */
static void add_site(Formulation *model, Party *party, const NodeScope *group) {
    const Copy *leaf = party->copies[0];
    Take *takes = &model->takes[model->take_count];
    int count = 0, nodes = 0;
    for (int i = 0; i < group->members.count; i++) {
        int kind = (int)model->kind_of[group->members.nodes[i]] - 1;
        if (!shape_could_use(leaf, group->members.nodes[i]))
            continue;
        if (model->take_count + count == MAX_TAKES) {
            model->plan->stopped = true;
            return;
        }
        takes[count++] = (Take){.kind = kind, .leaf = leaf};
        nodes += model->kinds.groups[kind].members.count;
    }
    if (nodes < leaf->least)
        return;
    int copies = NG_MIN(is_kept_alone(leaf->part) ? 1 : party->count, nodes / leaf->least);
    int column = add_column(model, copies, BRANCH_SITE - leaf->least, 0.1);
    int64_t most = (int64_t)most_nodes(leaf) * copies;
    for (int i = 0; i < leaf->part->limit_count; i++)
        most = NG_MIN(most, most_per_value(model, leaf->part->limits[i]));
    int priority =
        model->plan->root->overlaps && !leaf->part->source->tasks ? BRANCH_PIECE : BRANCH_TAKE;
    for (Take *take = takes; take < takes + count; take++) {
        int high = (int)NG_MIN(most, model->kinds.groups[take->kind].members.count);
        bool is_whole_site = count == 1 && !leaf->part->requirement_count;
        take->column = is_whole_site ? column : add_column(model, high, priority, 0.01);
        take->size = is_whole_site ? leaf->least : 1;
    }
    model->sites[model->site_count++] =
        (Site){party, group->key, column, {count, model->indexes + model->take_count}};
    model->take_count += count;
}

static void add_sites(Formulation *model, Party *party, const NodeScope *group) {
    const Part *part = party->copies[0]->part;
    Groups groups = {1, &(NodeScope){.members = model->samples, .key = group->key}};
    if (part->parent)
        groups = shape_partition(model->plan, &model->plan->memory, part, model->samples);
    int first = model->site_count;
    for (int g = 0; g < groups.count && shape_spend(model->plan, groups.groups[g].members.count);
         g++)
        add_site(model, party, &groups.groups[g]);
    for (int sign = -1; sign <= 1; sign += 2) {
        for (int s = first; s < model->site_count; s++)
            shape_program_term(&model->program, model->sites[s].column, sign);
        shape_program_at_most(&model->program, (int64_t)sign * party->count);
    }
}

static void formulate(Formulation *model, const NodeScope *group) {
    Plan *plan = model->plan;
    gather_parties(model);
    for (int p = 0; p < model->party_count && !plan->stopped; p++)
        add_sites(model, &model->parties[p], group);
    if (plan->stopped)
        return;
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

/* Deals the nodes that the solution gives a site out to its copies. */
static void guide_site(Formulation *model, const Site *site) {
    Plan *plan = model->plan;
    const ProgramColumn *columns = model->program.columns;
    int copies = columns[site->column].low, count = 0;
    if (!copies)
        return;
    int *nodes = BUMP_NEW(&plan->memory, int, supply_of(model, site->takes));
    for (int i = 0; i < site->takes.count; i++) {
        const Take *take = take_at(model, site->takes, i);
        NodeList *unused = &model->kinds.groups[take->kind].members, shared = *unused;
        NodeList *left = plan->root->overlaps ? &shared : unused;
        for (int n = columns[take->column].low * take->size; n > 0 && left->count;
             n--, left->count--)
            nodes[count++] = *left->nodes++;
    }
    Party *party = site->party;
    for (int each = count / copies; copies > 0 && party->placed < party->count;
         copies--, nodes += each) {
        NodeScope *guide = party->copies[party->placed++]->guide;
        *guide = (NodeScope){.members = {each, nodes}, .key = site->key};
    }
}

/* The program knows one leaf, or one level of leaves. If those share nodes, no rule may span them.
 */
bool shape_can_guide(const Plan *plan) {
    const Part *root = plan->root;
    NG_FOREACH (child, root->children, root->child_count)
        if (child->source->tasks > PROGRAM_MAX_COEFFICIENT)
            return false;
    return !(root->overlaps && (root->own_limits || root->own_aparts)) && !root->has_all &&
           plan->copy_count <= plan->leaf_count + 1 &&
           root->eligible_count <= PROGRAM_MAX_COEFFICIENT;
}

bool shape_guide(Plan *plan, const NodeScope *group) {
    Formulation model = {.plan = plan,
                         .program.plan = plan,
                         .kind_of = BUMP_NEW(&plan->memory, uint32_t, plan->fleet->node_count),
                         .sites = BUMP_NEW(&plan->memory, Site, MAX_TAKES),
                         .takes = BUMP_NEW(&plan->memory, Take, MAX_TAKES),
                         .indexes = BUMP_NEW(&plan->memory, int, MAX_TAKES)};
    NodeList best_first =
        shape_ranked(plan, &(NodeScope){.members = group->members}, plan->root->scores);
    model.kinds = shape_kinds(plan, best_first, model.kind_of);
    int *samples = BUMP_NEW(&plan->memory, int, model.kinds.count);
    for (int k = 0; k < model.kinds.count; k++)
        samples[k] = model.kinds.groups[k].members.nodes[0];
    model.samples = (NodeList){model.kinds.count, samples};
    for (int t = 0; t < MAX_TAKES; t++)
        model.indexes[t] = t;
    formulate(&model, group);
    ShapeVerdict verdict = shape_program_solve(&model.program);
    if (verdict == SHAPE_FITS) {
        for (Copy *leaf = plan->copies->end - plan->leaf_count; leaf < plan->copies->end; leaf++)
            leaf->guide = BUMP_ZERO(&plan->memory, NodeScope, 1);
        for (int s = 0; s < model.site_count; s++)
            guide_site(&model, &model.sites[s]);
    }
    shape_program_free(&model.program);
    plan->inexact |= verdict != SHAPE_NO_FIT;
    return verdict == SHAPE_FITS;
}
