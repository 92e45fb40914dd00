#include "reservation/change/amend_shape.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "request/request_stored.h"
#include "placement/eligibility/broken_rules.h"
#include "placement/search/least_demand.h"

typedef struct ShapeExpansion {
    const Amendment *amendment;
    AmendShape result;
    int number;       /* Of the last leaf. */
    int next_holding; /* Leaves come in the order of the holdings. */
} ShapeExpansion;

/* A copy of a part of the old request. `part` is NULL if the patch has added this one. */
typedef struct OldCopy {
    const RequestPart *part;
    int first_leaf;
} OldCopy;

static int compare_nodes(const void *a, const void *b) {
    return NG_COMPARE(((const Holding *)a)->row->node_id, ((const Holding *)b)->row->node_id);
}

static Holdings held_by(ShapeExpansion *expansion, OldCopy old) {
    const Holdings *all = &expansion->amendment->holdings;
    int end_leaf = old.part ? old.first_leaf + request_leaf_count(old.part) : 0;
    int first = expansion->next_holding;

    while (expansion->next_holding < all->count &&
           all->items[expansion->next_holding].row->part < end_leaf)
        expansion->next_holding++;

    Holdings held = {0, NG_NEW(Holding, expansion->next_holding - first)};
    NG_FOREACH (holding, all->items + first, expansion->next_holding - first)
        if (holding->row->part >= old.first_leaf &&
            !amendment_is_leaving(expansion->amendment, holding))
            held.items[held.count++] = *holding;
    ng_sort(held.items, held.count, sizeof(Holding), compare_nodes);
    return held;
}

static void size_node_count(const Amendment *amendment, AmendLeaf *leaf) {
    const bool *names = amendment->names;
    RequestPart *part = leaf->part;
    bool is_single = part->node_count == NODES_AMONG && rangeset_is_single(&part->nodes);

    if (names[KEY_PARTS] || names[KEY_NODES] || (names[KEY_HOSTS] && part->takes_every_host) ||
        part->node_count == NODES_OPEN || (amendment->reshapes && !is_single))
        return;
    part->node_count = NODES_AMONG;
    part->nodes = rangeset_of(leaf->held.count * QUANTITY_ONE);
}

static void size_shares(const Amendment *amendment, AmendLeaf *leaf) {
    const bool *names = amendment->names;
    RequestPart *part = leaf->part;
    const Demand *totals = part->total.items;
    int tasks = 0;

    NG_FOREACH (holding, leaf->held.items, leaf->held.count)
        tasks += holding->row->tasks;
    if (part->tasks && tasks && !names[KEY_PARTS] && !names[KEY_TASKS])
        part->tasks = tasks;
    leaf->asks_less = part->tasks && part->tasks < tasks;

    part->total.items = NG_NEW(Demand, part->total.count);
    for (int i = 0; i < part->total.count; i++) {
        Demand *total = &part->total.items[i];
        Quantity held = 0, enough;

        *total = totals[i];
        NG_FOREACH (holding, leaf->held.items, leaf->held.count)
            held += resources_amount(&holding->row->share, total->term);
        if (held && !names[KEY_PARTS] && !names[KEY_TOTAL] && held < total->amounts.ranges[0].low)
            total->amounts = rangeset_of(held);
        leaf->asks_less |= !rangeset_at_least(&total->amounts, held, &enough);
    }
}

static void prefer_held_devices(AmendLeaf *leaf) {
    RequestPart *part = leaf->part;

    part->held = NG_NEW(HeldDevices, leaf->held.count);
    NG_FOREACH (holding, leaf->held.items, leaf->held.count)
        if (holding->row->devices.count)
            part->held[part->held_count++] =
                (HeldDevices){holding->row->node_id, holding->row->devices};
}

static bool expand_leaf(ShapeExpansion *expansion, RequestPart *part, OldCopy old) {
    AmendLeaf leaf = {part, ++expansion->number, held_by(expansion, old)};

    if (!leaf.held.count && !expansion->amendment->names[KEY_PARTS])
        return false;
    size_node_count(expansion->amendment, &leaf);
    size_shares(expansion->amendment, &leaf);
    prefer_held_devices(&leaf);
    expansion->result.leaves[expansion->result.leaf_count++] = leaf;
    return true;
}

/* What was copy number `copy` of the inner part `index`. An old leaf goes on as the very first. */
static OldCopy old_inner(OldCopy outer, int index, int copy) {
    if (outer.part && !outer.part->part_count && !index && !copy)
        return outer;
    if (!outer.part || index >= outer.part->part_count || copy >= outer.part->parts[index].copies)
        return (OldCopy){0};

    OldCopy inner = {&outer.part->parts[index], outer.first_leaf};
    NG_FOREACH (earlier, outer.part->parts, index)
        inner.first_leaf += earlier->copies * request_leaf_count(earlier);
    inner.first_leaf += copy * request_leaf_count(inner.part);
    return inner;
}

/* False if all of this copy has been given back. Recursion ends at REQUEST_MAX_DEPTH. */
static bool expand(ShapeExpansion *expansion, const RequestPart *written, OldCopy old,
                   RequestPart *part) {
    int copies = 0;

    ng_check_interrupts();
    *part = *written;
    part->copies = 1;
    if (!written->part_count)
        return expand_leaf(expansion, part, old);

    NG_FOREACH (inner, written->parts, written->part_count)
        copies += inner->copies;
    part->parts = NG_NEW(RequestPart, copies);
    part->part_count = 0;
    for (int i = 0; i < written->part_count; i++)
        for (int copy = 0; copy < written->parts[i].copies; copy++)
            part->part_count += expand(expansion, &written->parts[i], old_inner(old, i, copy),
                                       &part->parts[part->part_count]);
    return part->part_count > 0;
}

AmendShape amend_shape(const Amendment *amendment) {
    const RequestPart *written = &amendment->request.shape;
    ShapeExpansion expansion = {amendment,
                                {.shape = NG_NEW(RequestPart, 1),
                                 .leaves = NG_NEW(AmendLeaf, request_leaf_count(written))}};

    expand(&expansion, written, (OldCopy){&amendment->old_shape, 1}, expansion.result.shape);
    Assert(expansion.result.leaf_count > 0);
    return expansion.result;
}

typedef struct HoldingTest {
    const Amendment *amendment;
    HeldNode *nodes;
    Holding **holdings; /* One for each of the nodes. */
} HoldingTest;

/* What has begun loses no node to a rule that it broke before the patch. That is for repair. */
static void note_ruled_out(void *state, const HeldNode *node, const char *cause) {
    const HoldingTest *test = state;
    const bool *names = test->amendment->names;
    bool *lost = &test->holdings[node - test->nodes]->lost;

    *lost |= !test->amendment->has_begun || names[KEY_PARTS];
    RULES_FOREACH (rule)
        *lost |= names[rule_key(rule)] && rule->cause && strcmp(rule->cause, cause) == 0;
}

/* Whether the part asks for more than the node holds already, and more than it has at all. */
static bool is_too_small(const Fleet *fleet, const Allocation *row, const RequestPart *part) {
    Resources needs[] = {least_share(&part->per_node), part->per_task};
    Slot slot = fleet_find_id(fleet, row->node_id);

    for (size_t i = 0; i < lengthof(needs) && slot != NO_SLOT; i++)
        NG_FOREACH (need, needs[i].items, needs[i].count)
            if (need->amount > resources_amount(&row->share, need->term) &&
                need->amount > fleet_total(fleet, slot, fleet_find_term(fleet, need->term)))
                return true;
    return false;
}

static void mark_ruled_out(AmendShape *shape, const Amendment *amendment, const Fleet *fleet) {
    const bool *names = amendment->names;
    int count = 0;
    HoldingTest test = {amendment, NG_NEW(HeldNode, amendment->holdings.count),
                        NG_NEW(Holding *, amendment->holdings.count)};

    NG_FOREACH (leaf, shape->leaves, shape->leaf_count) {
        NG_FOREACH (holding, leaf->held.items, leaf->held.count) {
            holding->lost = is_too_small(fleet, holding->row, leaf->part);
            test.holdings[count] = holding;
            test.nodes[count++] = (HeldNode){.node_id = holding->row->node_id,
                                             .part = leaf->number,
                                             .group_key = holding->row->group_key,
                                             .is_running = amendment->has_begun &&
                                                           !names[KEY_HOSTS] && !names[KEY_PARTS]};
        }
    }
    if (count)
        broken_rules_find(fleet, clock_now(), &amendment->request.shape, test.nodes, count,
                          note_ruled_out, &test);
}

/* Has each part with a kept node choose its group by rank, which puts that node first. */
static bool rank_groups(RequestPart *part) {
    bool keeps = part->kept.count > 0;

    NG_FOREACH (inner, part->parts, part->part_count)
        keeps |= rank_groups(inner);
    if (keeps)
        part->fit = FIT_RANK;
    return keeps;
}

void amend_shape_keep(AmendShape *shape, const Amendment *amendment, const Fleet *fleet) {
    IdList all = {0};

    mark_ruled_out(shape, amendment, fleet);
    NG_FOREACH (leaf, shape->leaves, shape->leaf_count) {
        NG_FOREACH (holding, leaf->held.items, leaf->held.count)
            if (!holding->lost)
                id_list_add(&leaf->part->kept, holding->row->node_id);
        id_list_sort(&leaf->part->kept);
        id_list_add_all(&all, &leaf->part->kept);
    }
    id_list_sort(&all);
    shape->shape->kept = all;
    rank_groups(shape->shape);
}
