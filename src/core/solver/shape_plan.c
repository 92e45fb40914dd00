/* Compiles a request into parts and copies. Recursion follows the request's bounded nesting. */
#include "core/solver/shape_rules.h"

static Term *find_term(Plan *plan, const char *name) {
    for (int i = 0; i < plan->term_count; i++)
        if (strcmp(plan->terms[i]->name, name) == 0)
            return plan->terms[i];
    Term *term = NG_NEW(Term, 1);
    *term = (Term){.name = name};
    if (!plan->shares_are_fixed)
        term->free = plan->fleet->free_amounts(plan->fleet->state, name);
    if (!plan->shares_are_fixed && plan->fleet->devices)
        term->has_devices = plan->fleet->devices->nodes(plan->fleet->state, name);
    NG_PUSH(plan->terms, plan->term_count, plan->term_capacity, term);
    return term;
}

static Property *find_property(Plan *plan, const char *name) {
    for (int i = 0; i < plan->property_count; i++)
        if (strcmp(plan->properties[i]->name, name) == 0)
            return plan->properties[i];
    Property *property = NG_NEW(Property, 1);
    property->name = name;
    property->column = plan->fleet->property(plan->fleet->state, name);
    property->tally = NG_NEW(int, property->column.code_limit);
    NG_PUSH(plan->properties, plan->property_count, plan->property_capacity, property);
    return property;
}

static bool is_fixed_outside(const Part *part, const Property *property) {
    for (const Part *outer = part->parent; outer; outer = outer->parent)
        for (int i = 0; i < outer->same_count; i++)
            if (outer->same[i] == property)
                return true;
    return false;
}

static void add_same(Plan *plan, Part *part) {
    const TermList *same = &part->source->same;
    part->same = NG_NEW(Property *, same->count);
    for (int i = 0; i < same->count; i++) {
        Property *property = find_property(plan, same->names[i]);
        if (!is_fixed_outside(part, property))
            part->same[part->same_count++] = property;
    }
}

static Limit *find_limit(Plan *plan, Part *part, const char *name) {
    Property *property = find_property(plan, name);
    for (int i = 0; i < part->limit_count; i++)
        if (part->limits[i]->property == property)
            return part->limits[i];
    Limit *limit = NG_NEW(Limit, 1);
    *limit = (Limit){.property = property,
                     .owner = part,
                     .per_value = NO_LIMIT,
                     .values = NO_LIMIT,
                     .nodes_at = NG_NEW(int, property->column.code_limit)};
    return part->limits[part->limit_count++] = limit;
}

/* The limit of `compact`, if any, is the first. */
static void add_limits(Plan *plan, Part *part) {
    const RequestPart *source = part->source;
    int outer = part->parent ? part->parent->limit_count : 0;
    part->limits = NG_NEW(Limit *, source->max_per.count + source->max_groups.count + 1 + outer);
    if (source->compact)
        find_limit(plan, part, source->compact)->compact = true;
    for (int i = 0; i < source->max_per.count; i++) {
        const PropertyLimit *item = &source->max_per.items[i];
        find_limit(plan, part, item->property)->per_value = item->limit;
    }
    for (int i = 0; i < source->max_groups.count; i++) {
        const PropertyLimit *item = &source->max_groups.items[i];
        find_limit(plan, part, item->property)->values = item->limit;
    }
    part->own_limits = part->limit_count;
    for (int i = 0; i < outer; i++)
        part->limits[part->limit_count++] = part->parent->limits[i];
}

static void add_aparts(Plan *plan, Part *part) {
    const TermList *names = &part->source->apart;
    int outer = part->parent ? part->parent->apart_count : 0;
    part->aparts = NG_NEW(Apart *, names->count + outer);
    for (int i = 0; i < names->count; i++) {
        Apart *apart = NG_NEW(Apart, 1);
        apart->property = find_property(plan, names->names[i]);
        apart->taken = NG_NEW(int, apart->property->column.code_limit);
        part->aparts[part->apart_count++] = apart;
    }
    part->own_aparts = part->apart_count;
    for (int i = 0; i < outer; i++)
        part->aparts[part->apart_count++] = part->parent->aparts[i];
}

/* Keeps the draws in term order. */
static Draw *find_draw(Plan *plan, Part *part, const char *name) {
    Term *term = find_term(plan, name);
    int at = 0;
    while (at < part->draw_count && strcmp(part->draws[at].term->name, name) < 0)
        at++;
    Draw *draw = &part->draws[at];
    if (at == part->draw_count || draw->term != term) {
        memmove(draw + 1, draw, sizeof(Draw) * (part->draw_count++ - at));
        *draw = (Draw){.term = term, .free = term->free, .unit = 1};
    }
    return draw;
}

/* Returns the greatest amount that divides every member of the set. */
static Quantity common_unit(const RangeSet *set) {
    Quantity unit = 0;
    for (int i = 0; i < set->count; i++) {
        if (set->ranges[i].low != set->ranges[i].high)
            return set->step;
        unit = shape_common_divisor(unit, set->ranges[i].low);
    }
    return NG_MAX(unit, 1);
}

/* The most tasks that fit beside a per_node share depend on its size, which is settled later. */
static void lower_to_devices(Plan *plan, const Part *part, Draw *draw) {
    size_t size = sizeof(Quantity) * plan->fleet->node_count;
    Quantity *free = PER_NODE_NEW(plan, Quantity);

    if (size)
        memcpy(free, draw->free, size);
    plan->fleet->devices->lower(plan->fleet->state, part->source, draw->term->name, free);
    draw->free = free;
    plan->checks_devices |= draw->term->has_devices && draw->per_task && draw->per_node &&
                            !rangeset_is_single(draw->per_node);
}

static void add_draws(Plan *plan, Part *part) {
    const RequestPart *source = part->source;
    const Demands *per_node = &source->per_node, *total = &source->total;
    part->draws = NG_NEW(Draw, per_node->count + total->count + source->per_task.count);
    for (int i = 0; i < per_node->count; i++)
        find_draw(plan, part, per_node->items[i].term)->per_node = &per_node->items[i].amounts;
    for (int i = 0; i < source->per_task.count; i++) {
        const ResourceAmount *item = &source->per_task.items[i];
        find_draw(plan, part, item->term)->per_task = item->amount;
    }
    for (int i = 0; i < total->count; i++) {
        Draw *draw = find_draw(plan, part, total->items[i].term);
        draw->total = &total->items[i].amounts;
        draw->spread = !draw->per_task;
        if (draw->spread && draw->per_node)
            draw->unit = common_unit(draw->per_node);
    }
    for (int i = 0; i < part->draw_count && plan->fleet->devices && !plan->shares_are_fixed; i++)
        lower_to_devices(plan, part, &part->draws[i]);
    plan->share_width = NG_MAX(plan->share_width, part->draw_count);
}

static void add_requirements(Part *part) {
    Requirement *next = part->requirements = NG_NEW(Requirement, part->draw_count + 2);
    if (part->source->tasks)
        *next++ = (Requirement){.kind = REQUIRE_TASKS, .multiplier = 1};
    for (int i = 0; i < part->draw_count; i++)
        if (part->draws[i].spread)
            *next++ = (Requirement){.kind = REQUIRE_TERM, .draw = i, .multiplier = 1};
    if (next - part->requirements > 1)
        *next++ = (Requirement){.kind = REQUIRE_SURROGATE};
    part->requirement_count = (int)(next - part->requirements);
}

static void require_property(bool *eligible, int count, const Property *property) {
    for (int node = 0; node < count && !property->column.everywhere; node++)
        eligible[node] &= shape_values(property, node).count > 0;
}

/* Applies shape_has_room to all nodes while nothing is taken, one term at a time for speed. */
static void require_room(const Part *part, const Quantity *bases, int count) {
    bool *eligible = part->eligible, gets = part->source->tasks > 0;
    for (int i = 0; i < part->draw_count; i++) {
        const Quantity *free = part->draws[i].free;
        Quantity least = bases[i] + part->draws[i].per_task;
        if (least <= 0)
            continue;
        gets = true;
        for (int node = 0; node < count; node++)
            if (free[node] < least)
                eligible[node] = false;
    }
    if (gets || !part->requirement_count)
        return;
    /* Room in the first total is enough, and most nodes have some. */
    const Draw *first = &part->draws[part->requirements[0].draw];
    const Quantity *free = shape_highest(first->total) > 0 ? first->free : NULL;
    for (int node = 0; node < count; node++)
        if (!free || free[node] <= 0)
            eligible[node] = eligible[node] && shape_has_room(part, bases, node);
}

static Quantity most_of_term(const Part *part, const Quantity *bases,
                             const Requirement *requirement, int count) {
    const Quantity *free = part->draws[requirement->draw].free;
    Quantity most = -1;
    int roomiest = -1;
    for (int node = 0; node < count; node++) {
        if (free[node] > most && part->eligible[node]) {
            most = free[node];
            roomiest = node;
        }
    }
    return roomiest < 0 ? 0 : shape_capacity(part, bases, requirement, roomiest);
}

/*
 * Returns the most tasks that fit on any node. Division is slow, so a node is skipped if it lacks
 * room for one task more than the best so far in the term that was last the bottleneck.
 */
static Quantity most_tasks(const Part *part, const Quantity *bases, const Requirement *requirement,
                           int count) {
    const Quantity *free = NULL; /* of a term that has lately stood in the way */
    Quantity most = 0, wanted = 0;
    for (int node = 0; node < count; node++) {
        if ((free && free[node] < wanted) || !part->eligible[node])
            continue;
        Quantity tasks = shape_capacity(part, bases, requirement, node);
        most = NG_MAX(most, tasks);
        if (most == part->source->tasks)
            break;
        for (int i = 0; i < part->draw_count; i++) {
            const Draw *draw = &part->draws[i];
            Quantity next = bases[i] + draw->per_task * (most + 1);
            if (draw->per_task && draw->free[node] < next) {
                free = draw->free;
                wanted = next;
                break;
            }
        }
    }
    return most;
}

static void mark_eligible(Plan *plan, Part *part, const bool *passes) {
    int count = plan->fleet->node_count;
    bool *eligible = part->eligible;
    if (passes)
        memcpy(eligible, passes, count);
    else
        memset(eligible, true, count);
    for (const Part *outer = part; outer; outer = outer->parent)
        for (int i = 0; i < outer->same_count; i++)
            require_property(eligible, count, outer->same[i]);
    for (int i = 0; i < part->limit_count; i++)
        require_property(eligible, count, part->limits[i]->property);
    for (int i = 0; i < part->apart_count; i++)
        require_property(eligible, count, part->aparts[i]->property);
    if (plan->shares_are_fixed)
        return;

    Quantity *bases = NG_NEW(Quantity, part->draw_count);
    for (int i = 0; i < part->draw_count; i++)
        bases[i] = part->draws[i].per_node ? part->draws[i].per_node->ranges[0].low : 0;
    require_room(part, bases, count);
    for (int i = 0; i < part->requirement_count; i++) {
        Requirement *requirement = &part->requirements[i];
        if (requirement->kind == REQUIRE_TASKS)
            requirement->heaviest = most_tasks(part, bases, requirement, count);
        else if (requirement->kind == REQUIRE_TERM)
            requirement->heaviest = most_of_term(part, bases, requirement, count);
    }
}

static void build_leaf(Plan *plan, Part *part) {
    int length = 0;
    for (const Part *outer = part; outer; outer = outer->parent)
        length++;
    const RequestPart **path = NG_NEW(const RequestPart *, length);
    int at = length;
    for (const Part *outer = part; outer; outer = outer->parent)
        path[--at] = outer->source;
    ShapeCandidates candidates = plan->fleet->candidates(plan->fleet->state, path, length);

    add_draws(plan, part);
    add_requirements(part);
    part->scores = candidates.scores;
    part->open_count = part->source->node_count == NODES_OPEN;
    part->flexible = part->requirement_count > 0;
    part->has_all = part->source->node_count == NODES_ALL;
    part->has_whole = part->source->whole;
    mark_eligible(plan, part, candidates.passes);
}

static bool has_same_groups(const Plan *plan, const Part *a, const Part *b) {
    return a->same_count == b->same_count &&
           memcmp((void *)a->same, (void *)b->same, sizeof(Property *) * a->same_count) == 0 &&
           memcmp(a->eligible, b->eligible, plan->fleet->node_count) == 0;
}

/* Flags are merged and counted eight at a time. */
static int flag_words(const Plan *plan) {
    return (plan->fleet->node_count + 7) / 8;
}

static uint64_t flag_word(const bool *flags, int word) {
    uint64_t eight;
    memcpy(&eight, flags + sizeof(eight) * word, sizeof(eight));
    return eight;
}

static void absorb_child(const Plan *plan, Part *part, Part *child) {
    bool repeats_groups = child > part->children && has_same_groups(plan, child - 1, child);
    child->groups_like = repeats_groups ? child[-1].groups_like : child;
    if (child == part->children)
        part->scores = child->scores;
    part->mixed_scores |= child->mixed_scores || child->scores != part->scores;
    part->overlaps |= child->overlaps || part->source->share_nodes;
    part->flexible |= child->flexible;
    part->has_all |= child->has_all;
    part->has_whole |= child->has_whole;
    for (int word = 0; word < flag_words(plan); word++) {
        uint64_t either = flag_word(part->eligible, word) | flag_word(child->eligible, word);
        memcpy(part->eligible + sizeof(either) * word, &either, sizeof(either));
    }
}

static bool is_coupled(const Part *part) {
    int copies = 0, flexible = 0;
    for (int i = 0; i < part->child_count; i++) {
        copies += part->children[i].source->copies;
        flexible += part->children[i].flexible ? part->children[i].source->copies : 0;
    }
    return part->source->share_nodes && (flexible > 1 || (flexible && part->has_all && copies > 1));
}

/* Returns how many copies one copy of the part amounts to, itself included. */
static int build_part(Plan *plan, Part *part, Part *parent, const RequestPart *source) {
    ng_check_interrupts();
    *part = (Part){.source = source,
                   .parent = parent,
                   .child_count = source->part_count,
                   .children = NG_NEW(Part, source->part_count),
                   .eligible = (bool *)BUMP_ZERO(&plan->lasting, uint64_t, flag_words(plan))};
    add_same(plan, part);
    add_limits(plan, part);
    add_aparts(plan, part);
    if (!part->child_count)
        build_leaf(plan, part);
    int copies = 1;
    for (int i = 0; i < part->child_count; i++) {
        const RequestPart *child = &source->parts[i];
        copies += child->copies * build_part(plan, &part->children[i], part, child);
        absorb_child(plan, part, &part->children[i]);
    }
    plan->coupled |= is_coupled(part);
    for (int word = 0; word < flag_words(plan); word++)
        part->eligible_count +=
            (int)(flag_word(part->eligible, word) * UINT64_C(0x0101010101010101) >> 56);
    return copies;
}

/* A leaf with its own `same` or `compact`, or within such a part, minimizes its nodes by itself. */
static bool is_pooled(const Part *leaf) {
    for (const Part *part = leaf; part->parent; part = part->parent)
        if (part->same_count || part->source->compact)
            return false;
    return leaf->open_count;
}

static Copy *expand(Plan *plan, Part *part, Copy *parent) {
    Copy *copy = &plan->copies[plan->copy_count++];
    *copy = (Copy){.part = part, .parent = parent};
    if (!part->child_count) {
        plan->leaf_count++;
        copy->pooled = is_pooled(part);
        copy->domains = NG_NEW(QuantityRange, part->draw_count + 1);
        copy->bases = NG_NEW(Quantity, part->draw_count + part->requirement_count);
        copy->needs = copy->bases + part->draw_count;
    }
    int children = 0;
    for (int i = 0; i < part->child_count; i++)
        children += part->children[i].source->copies;
    copy->children = children ? NG_NEW(Copy *, children) : NULL;
    for (int i = 0; i < part->child_count; i++)
        for (int n = 0; n < part->children[i].source->copies && copy->children; n++)
            copy->children[copy->child_count++] = expand(plan, &part->children[i], copy);
    copy->end = &plan->copies[plan->copy_count];
    return copy;
}

void shape_open_domains(Plan *plan) {
    for (Copy *copy = plan->copies; copy < plan->copies->end; copy++)
        for (int i = 0; copy->domains && i <= copy->part->draw_count; i++)
            copy->domains[i] = (QuantityRange){0, QUANTITY_MAX};
}

bool shape_alike(const Copy *a, const Copy *b) {
    if (a->part != b->part)
        return false;
    for (const Copy *end = a->end; a < end; a++, b++)
        for (int i = 0; a->domains && i <= a->part->draw_count; i++)
            if (a->domains[i].low != b->domains[i].low || a->domains[i].high != b->domains[i].high)
                return false;
    return true;
}

static bool has_fixed_shares(const RequestPart *part) {
    bool shares_are_fixed = !part->tasks && !part->total.count && !part->share_nodes;
    for (int i = 0; i < part->per_node.count; i++)
        shares_are_fixed &= rangeset_is_single(&part->per_node.items[i].amounts);
    for (int i = 0; i < part->part_count; i++)
        shares_are_fixed &= has_fixed_shares(&part->parts[i]);
    return shares_are_fixed;
}

Plan *shape_plan(const RequestPart *request, const ShapeFleet *fleet, ShapeBudget *budget) {
    Plan *plan = NG_NEW(Plan, 1);
    *plan = (Plan){.fleet = fleet,
                   .budget = budget,
                   .root = NG_NEW(Part, 1),
                   .shares_are_fixed = has_fixed_shares(request),
                   .memory.alloc = fleet->alloc,
                   .scratch.alloc = fleet->alloc,
                   .lasting.alloc = fleet->alloc};
    int copies = build_part(plan, plan->root, NULL, request);
    plan->copies = NG_NEW(Copy, copies);
    expand(plan, plan->root, NULL);
    NG_ASSERT(plan->copy_count == copies);
    shape_open_domains(plan);
    if (fleet->caps.meter)
        shape_caps_plan(plan);
    if (request->part_count) {
        plan->last_use = PER_NODE_ZERO(plan, int);
        plan->barred = PER_NODE_ZERO(plan, int);
    }
    for (int i = 0; i < plan->term_count && plan->root->overlaps; i++) {
        plan->terms[i]->taken = PER_NODE_ZERO(plan, Quantity);
        plan->checks_devices |= plan->terms[i]->has_devices != NULL;
    }
    return plan;
}
