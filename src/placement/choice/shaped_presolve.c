#include "placement/choice/shaped_presolve.h"

#include "core/fleet/columns/masks.h"
#include "core/formula/formula_kernels.h"

/* Lowers a block's tasks to those that fit, or to -1 where a double is too coarse to tell. */
static FORMULA_VECTORIZED void lower_to_fitting(double *restrict tasks,
                                                const double *restrict amounts, double per_task) {
    const double rounder = 0x1p52; /* Adding and subtracting this rounds to a whole number. */
    double fitting[BLOCK_SLOTS];

    prefetch_lines(amounts, sizeof(fitting), sizeof(fitting));
    for (int at = 0; at < BLOCK_SLOTS; at++)
        fitting[at] = (amounts[at] * (double)QUANTITY_ONE + rounder - rounder) / per_task;
    for (int at = 0; at < BLOCK_SLOTS; at++)
        fitting[at] = amounts[at] < EXACT_AS_DOUBLE ? fitting[at] : -1;
    for (int at = 0; at < BLOCK_SLOTS; at++)
        tasks[at] = NG_MIN(fitting[at], tasks[at]);
}

static int count_exactly(const Room *room, const Need *task, Slot slot, Quantity most) {
    NG_FOREACH (needed, task->amounts, task->count) {
        Quantity fitting =
            needed->amount ? room_free(room, slot, needed->term) / needed->amount : most;

        most = Min(most, fitting);
    }
    return (int)most;
}

/* For each node, how many of the request's tasks fit on it. */
static int *count_fitting_tasks(const ShapedNodes *nodes, const Room *room) {
    const RequestPart *shape = nodes->search->shape;
    Need task = room_need(room->fleet, &shape->per_task, false);
    int count = nodes->flat.node_count, *weights = nodes->flat.alloc(sizeof(int) * count);
    uint32_t blocks = fleet_block_count(room->fleet);
    double *by_slot = nodes->flat.alloc(sizeof(double) * BLOCK_SLOTS * blocks);
    double scratch[BLOCK_SLOTS], most = shape->tasks;
    const Slot *slots = nodes->slots;

    for (uint32_t block = 0; block < blocks; block++) {
        double *tasks = &by_slot[(size_t)block * BLOCK_SLOTS];

        if (!mask_any(nodes->masks[block]))
            continue;
        ng_check_interrupts();
        for (int at = 0; at < BLOCK_SLOTS; at++)
            tasks[at] = most;
        NG_FOREACH (needed, task.amounts, task.count)
            if (needed->amount)
                lower_to_fitting(tasks, room_free_page(room, block, needed->term, scratch),
                                 (double)needed->amount);
    }
    for (int i = 0; i < count; i++)
        weights[i] = likely(by_slot[slots[i]] >= 0)
                         ? (int)by_slot[slots[i]]
                         : count_exactly(room, &task, slots[i], shape->tasks);
    return weights;
}

static void narrow_compact_tasks(ShapedNodes *nodes, const Room *room) {
    const RequestPart *shape = nodes->search->shape;
    Ref term = fleet_find_term(room->fleet, shape->compact);

    if (!term || fleet_term(room->fleet, term)->array_nodes)
        return;

    Mask *masks = NG_NEW(Mask, fleet_block_count(room->fleet));
    const int *kept;
    int count =
        shape_narrow_compact_tasks(shape, &nodes->flat, count_fitting_tasks(nodes, room), &kept);

    NG_FOREACH (node, kept, count)
        masks_set(masks, nodes->slots[*node], true);
    shaped_nodes_keep(nodes, masks);
}

static void drop_dominated(ShapedNodes *nodes, const Room *room) {
    const RequestPart *shape = nodes->search->shape;
    uint32_t blocks = fleet_block_count(room->fleet);
    ShapedNodes sample = *nodes;
    double scratch[BLOCK_SLOTS];

    sample.flat.state = &sample;
    sample.flat.node_count = shape_dominance_sample(nodes->flat.node_count);

    const Quantity *floors = shape_dominance_floors(shape, &sample.flat);
    if (!floors)
        return;

    Mask *masks = memcpy(ng_alloc(blocks * sizeof(Mask)), nodes->masks, blocks * sizeof(Mask));
    for (int i = 0; i < shape->total.count; i++) {
        Ref term = fleet_find_term(room->fleet, shape->total.items[i].term);

        ng_check_interrupts();
        for (uint32_t block = 0; block < blocks; block++)
            if (mask_any(masks[block]))
                masks_keep_below(&masks[block], room_free_page(room, block, term, scratch),
                                 quantity_to_double(floors[i] + 1));
    }

    /* So far the masks have the nodes that exceed no floor. */
    for (uint32_t block = 0; block < blocks; block++)
        masks[block] = mask_without(nodes->masks[block], masks[block]);
    NG_FOREACH (slot, sample.slots, sample.flat.node_count)
        masks_set(masks, *slot, true);
    shaped_nodes_keep(nodes, masks);
}

void shaped_presolve(ShapedNodes *nodes) {
    const Search *search = nodes->search;
    const RequestPart *shape = search->shape;

    if (search->wanted != WANT_PLACEMENT || search->metering || nodes->flat.devices ||
        shape->same.count || shape->per_node.count)
        return;

    Room room = search_room(search, NULL);
    if (shape_is_compact_tasks(shape))
        narrow_compact_tasks(nodes, &room);
    else if (shape_is_bare_total(shape) && !shape->rank.compiled && !shape->kept.count)
        drop_dominated(nodes, &room);
}
