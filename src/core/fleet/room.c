#include "core/fleet/room.h"

#include "core/fleet/columns/masks.h"

/* From here on, different quantities can share a double. */
#define DISTINCT_AS_DOUBLE ((Quantity)1 << 51)

Need room_need(const Fleet *fleet, const Resources *share, bool exclusive) {
    static const Sketches none;
    Need need = {.exclusive = exclusive, .count = share ? share->count : 0};

    if (!need.count)
        return need;
    need.amounts = NG_NEW(NeededAmount, need.count);
    need.possible = NG_NEW(ColumnBound, 2 * need.count);
    need.ties = need.possible + need.count;
    for (int i = 0; i < need.count; i++) {
        NeededAmount needed = {share->items[i].amount,
                               fleet_find_term(fleet, share->items[i].term)};
        const Sketches *sketches = needed.term ? &fleet_term(fleet, needed.term)->sketches : &none;
        bool is_exact;
        int16_t sketch = sketch_of(quantity_to_double(needed.amount), &is_exact);

        need.amounts[i] = needed;
        need.possible[i] = sketches_above(sketches, (int16_t)(sketch - 1));
        if (!is_exact || needed.amount >= DISTINCT_AS_DOUBLE)
            need.ties[need.tie_count++] = sketches_above(sketches, sketch);
        need.takes_devices |= fleet_has_devices(fleet, needed.term);
    }
    return need;
}

/* No node needs room past this. */
static Instant end_of(const Room *room) {
    return turnaround_add(room->windows[room->window_count - 1].end, room->turnarounds.longest);
}

static bool starts_in_present(const Room *room, const Stability *stability) {
    return stability->last_change <= room->windows[0].start &&
           room->windows[0].start < stability->next_change;
}

bool room_is_within_idleness(const Room *room) {
    return room->window_count && starts_in_present(room, &room->fleet->root->stability);
}

bool room_is_idleness(const Room *room) {
    return room_is_within_idleness(room) && !room->holds &&
           end_of(room) <= room->fleet->root->stability.next_drop;
}

/* Up to so many slots are quicker looked at one by one than by comparing their whole page. */
#define FEW_SLOTS 12

static NG_VECTORIZED Mask keep_before(const Room *room, const Column *column, uint32_t number,
                                      Mask mask, Instant bound) {
    const Instant *instants = column_written_page(room->fleet->arena, column, number);
    Mask kept = mask;

    if (mask_count(mask) > FEW_SLOTS)
        masks_keep_before(&kept, instants, bound);
    else
        MASK_FOREACH (at, mask)
            mask_set(&kept, at, instants[at] < bound);
    return kept;
}

/*
 * Returns the nodes of the mask whose bookings change between the clock and the first window, so
 * that their columns say nothing about the windows.
 */
static Mask stale_among(const Room *room, const FleetBlock *block, uint32_t number, Mask mask) {
    mask = mask_and(mask, block->booked);
    if (!room->window_count || room->windows[0].start < block->stability.last_change)
        return mask;
    if (room->windows[0].start < block->stability.next_change || !mask_any(mask))
        return (Mask){0};
    return keep_before(room, &room->fleet->root->changes_at, number, mask,
                       room->windows[0].start + 1);
}

/*
 * Returns the nodes of the mask that lose room before the windows end, so that their columns are
 * only an upper bound.
 */
static Mask shrinking_among(const Room *room, const FleetBlock *block, uint32_t number, Mask mask) {
    mask = mask_and(mask, block->dropping);
    if (!room->window_count || end_of(room) <= block->stability.next_drop || !mask_any(mask))
        return (Mask){0};
    return keep_before(room, &room->fleet->root->drops_at, number, mask, end_of(room));
}

static bool is_in_held_group(const Room *room, Slot slot) {
    return room->holds && group_holds_meet(room->holds, slot, room->windows, room->window_count,
                                           room_turnaround(room, slot));
}

void room_devices(const Room *room, Slot slot, Ref ref, const DeviceList *list,
                  DeviceAmount *free) {
    const FleetTerm *term = fleet_term(room->fleet, ref);
    Calendar calendar = fleet_calendar(room->fleet, slot);
    int64_t turnaround = room_turnaround(room, slot);
    bool is_held = is_in_held_group(room, slot);

    room_check_interrupts(room, &calendar);
    for (int device = 0; device < list->count; device++)
        free[device] = is_held || (room->window_count && device_set_has(&list->unavailable, device))
                           ? 0
                           : DEVICE_WHOLE;
    NG_FOREACH (window, room->windows, room->window_count) {
        Instant end = turnaround_add(window->end, turnaround);

        for (int step = calendar_step_at(&calendar, window->start);
             step < calendar.step_count && (step < 0 || calendar.at[step] < end); step++)
            fleet_lower_device_room(term, list, &calendar, step, free);
    }
}

static bool fits_on_devices(const Room *room, const Need *need, Slot slot) {
    NG_FOREACH (needed, need->amounts, need->count) {
        const DeviceList *list = fleet_devices(room->fleet, slot, needed->term);
        DeviceAmount free[DEVICES_MAX];

        if (!list)
            continue;
        room_devices(room, slot, needed->term, list, free);
        if (device_room_largest(list, free) < needed->amount)
            return false;
    }
    return true;
}

static bool fits_by_calendar(const Room *room, const Need *need, Slot slot) {
    Calendar calendar = fleet_calendar(room->fleet, slot);
    int64_t turnaround = room_turnaround(room, slot);

    room_check_interrupts(room, &calendar);
    if (calendar_flags_in(&calendar, room->windows, room->window_count, turnaround) &
        room_forbidden_flags(need))
        return false;
    NG_FOREACH (needed, need->amounts, need->count)
        if (fleet_total(room->fleet, slot, needed->term) -
                calendar_peak_in(&calendar, room->windows, room->window_count, turnaround,
                                 needed->term) <
            needed->amount)
            return false;
    return !need->takes_devices || !room->window_count || fits_on_devices(room, need, slot);
}

static bool turnarounds_differ(const Room *room) {
    return room->turnarounds.longest &&
           (room->fleet->root->turnaround_nodes || room->turnarounds.exempt);
}

static Mask in_held_groups(const Room *room, uint32_t number, Mask nodes) {
    const Turnarounds *turnarounds = &room->turnarounds;

    if (!room->holds)
        return (Mask){0};

    Mask held = group_holds_among(room->holds, number, nodes, room->windows, room->window_count,
                                  turnarounds->longest);
    if (turnarounds_differ(room))
        MASK_FOREACH (at, held)
            mask_set(&held, at, is_in_held_group(room, number * BLOCK_SLOTS + (Slot)at));
    return held;
}

/*
 * Drops the nodes whose sketches show too little room. Where a sketch ties with the need and so
 * cannot decide, the node is kept and is set in `unsure`. That may be NULL if the need has no ties.
 */
static void keep_by_sketches(const Fleet *fleet, const Need *need, BlockRun run, Mask *unsure) {
    Mask certain[ROOM_MAX_BLOCKS];

    masks_keep_above_all(run, fleet->arena, need->possible, need->count);
    if (!need->tie_count)
        return;
    memcpy(certain, run.masks, run.count * sizeof(Mask));
    masks_keep_above_all((BlockRun){run.first, run.count, certain}, fleet->arena, need->ties,
                         need->tie_count);
    for (uint32_t i = 0; i < run.count; i++)
        unsure[i] = mask_without(run.masks[i], certain[i]);
}

/*
 * Reads the calendars of the unsure nodes. It prefetches first, so that their cache misses overlap.
 */
static void decide_by_calendars(const Room *room, const Need *need, BlockRun run,
                                const Mask *unsure) {
    Slot slots[ROOM_MAX_BLOCKS * BLOCK_SLOTS];
    uint32_t count = 0;

    for (uint32_t i = 0; i < run.count; i++)
        MASK_FOREACH (at, unsure[i]) {
            slots[count] = (run.first + i) * BLOCK_SLOTS + (Slot)at;
            fleet_prefetch_codes(room->fleet, slots[count++]);
        }
    for (uint32_t i = 0; i < count; i++) {
        fleet_prefetch_calendars(room->fleet, slots, count, i);
        mask_set(&run.masks[slots[i] / BLOCK_SLOTS - run.first], slots[i],
                 fits_by_calendar(room, need, slots[i]));
    }
}

static void keep_with_doubts(const Room *room, const Need *need, BlockRun run) {
    Mask stale[ROOM_MAX_BLOCKS], unsure[ROOM_MAX_BLOCKS];

    /* An idle node that loses any room within the time that it is needed cannot be taken whole. */
    bool drop_decides = need->exclusive && room->window_count == 1 && !turnarounds_differ(room);

    for (uint32_t i = 0; i < run.count; i++) {
        const FleetBlock *block = fleet_block(room->fleet, run.first + i);
        unsure[i] = (Mask){0};
        stale[i] = stale_among(room, block, run.first + i, run.masks[i]);
        run.masks[i] =
            mask_without(run.masks[i], need->exclusive ? block->occupied : block->closed);
    }
    keep_by_sketches(room->fleet, need, run, unsure);
    for (uint32_t i = 0; i < run.count; i++) {
        const FleetBlock *block = fleet_block(room->fleet, run.first + i);
        Mask shrinking = shrinking_among(room, block, run.first + i, run.masks[i]);

        if (drop_decides)
            run.masks[i] = mask_without(run.masks[i], shrinking);
        unsure[i] = mask_or(stale[i], mask_and(mask_or(unsure[i], shrinking), run.masks[i]));
    }
    decide_by_calendars(room, need, run, unsure);
    for (uint32_t i = 0; i < run.count && room->holds; i++)
        run.masks[i] =
            mask_without(run.masks[i], in_held_groups(room, run.first + i, run.masks[i]));
}

/*
 * Tests the nodes as if nothing were booked. A run of nodes with one capacity is tested only once.
 */
static void keep_by_capacity(const Room *room, const Need *need, uint32_t number, Mask *mask) {
    const Ref *capacities = column_page(room->fleet->arena, &room->fleet->root->capacities, number);
    Ref last = 0;
    bool fits = false;

    MASK_FOREACH (at, *mask) {
        if (capacities && capacities[at] != last) {
            last = capacities[at];
            fits = fits_by_calendar(room, need, number * BLOCK_SLOTS + (Slot)at);
        }
        if (!fits)
            mask_set(mask, at, false);
    }
}

void room_keep_fitting(const Room *room, const Need *need, uint32_t first, uint32_t count,
                       Mask *masks) {
    BlockRun run = {first, count, masks};
    bool is_booked = false;

    NG_ASSERT(count <= ROOM_MAX_BLOCKS);
    while (run.count && !mask_any(masks[run.count - 1]))
        run.count--;
    if (!run.count || (!room->window_count && !need->count))
        return;
    for (uint32_t i = 0; i < run.count && !is_booked; i++)
        is_booked = mask_any(fleet_block(room->fleet, first + i)->booked);
    if (!room->window_count && (is_booked || need->takes_devices))
        for (uint32_t i = 0; i < run.count; i++)
            keep_by_capacity(room, need, first + i, &masks[i]);
    else if (is_booked || room->holds || need->tie_count)
        keep_with_doubts(room, need, run);
    else
        keep_by_sketches(room->fleet, need, run, NULL);
}

Quantity room_free(const Room *room, Slot slot, Ref term) {
    Quantity left = fleet_total(room->fleet, slot, term);
    Calendar calendar = fleet_calendar(room->fleet, slot);
    int64_t turnaround = room_turnaround(room, slot);

    room_check_interrupts(room, &calendar);
    if (calendar.step_count) {
        if (calendar_flags_in(&calendar, room->windows, room->window_count, turnaround) &
            STEP_CLOSED)
            return 0;
        left -= calendar_peak_in(&calendar, room->windows, room->window_count, turnaround, term);
    }

    const DeviceList *list = fleet_devices(room->fleet, slot, term);
    if (list && !device_set_is_empty(&list->unavailable)) {
        DeviceAmount free[DEVICES_MAX];

        room_devices(room, slot, term, list, free);
        left = NG_MIN(left, device_room_sum(list, free));
    }
    return left < 0 || is_in_held_group(room, slot) ? 0 : left;
}

Mask room_unsettled(const Room *room, uint32_t number) {
    const FleetBlock *block = fleet_block(room->fleet, number);

    if (!room->window_count)
        return block->live;
    return mask_or(mask_or(stale_among(room, block, number, block->booked),
                           shrinking_among(room, block, number, block->booked)),
                   in_held_groups(room, number, block->live));
}

const double *room_free_page(const Room *room, uint32_t number, Ref term, double *scratch) {
    const size_t size = BLOCK_SLOTS * sizeof(double);
    const FleetBlock *block = fleet_block(room->fleet, number);
    const double *page =
        term ? fleet_free_page(room->fleet, fleet_term(room->fleet, term), number) : NULL;

    if (!page)
        return memset(scratch, 0, size);
    if (!room->window_count)
        return column_page(room->fleet->arena, &fleet_term(room->fleet, term)->total, number);
    if (!mask_any(block->booked) && !room->holds)
        return page;
    Mask unsure = mask_or(stale_among(room, block, number, block->booked),
                          shrinking_among(room, block, number, block->booked));
    Mask held = in_held_groups(room, number, block->live);
    const double *amounts = page;

    unsure = mask_or(unsure, held);
    MASK_FOREACH (at, unsure) {
        Slot slot = number * BLOCK_SLOTS + (Slot)at;
        double amount = mask_has(&held, at) ? 0 : quantity_to_double(room_free(room, slot, term));
        if (amount == page[at])
            continue;
        if (amounts == page)
            amounts = memcpy(scratch, page, size);
        scratch[at] = amount;
    }
    return amounts;
}
