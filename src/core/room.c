#include "core/room.h"

#include "core/masks.h"

/* From here on, different quantities can share a double. */
#define DISTINCT_AS_DOUBLE ((Quantity)1 << 51)

Need room_need(const Fleet *fleet, const Resources *share, bool exclusive) {
    Need need = {exclusive, true, share ? share->count : 0, NULL};

    if (need.count)
        need.amounts = NG_NEW(NeededAmount, need.count);
    for (int i = 0; i < need.count; i++) {
        NeededAmount *needed = &need.amounts[i];
        needed->amount = share->items[i].amount;
        needed->term = fleet_find_term(fleet, share->items[i].term);
        needed->sketch = fleet_sketch(quantity_to_double(needed->amount), &needed->sketch_is_exact);
        needed->sketch_is_exact &= needed->amount < DISTINCT_AS_DOUBLE;
        if (needed->term)
            needed->sketches = fleet_term(fleet, needed->term)->sketch;
        need.sketches_decide &= needed->sketch_is_exact;
    }
    return need;
}

static Instant end_of(const Room *room) {
    return room->windows[room->window_count - 1].end;
}

static bool starts_in_present(const Room *room, const Stability *stability) {
    return stability->last_change <= room->windows[0].start &&
           room->windows[0].start < stability->next_change;
}

bool room_is_within_idleness(const Room *room) {
    return room->window_count && starts_in_present(room, &room->fleet->root->stability);
}

bool room_is_idleness(const Room *room) {
    return room_is_within_idleness(room) && !room->fences &&
           end_of(room) <= room->fleet->root->stability.next_drop;
}

/* The nodes whose columns do not give the answer. */
typedef struct Doubt {
    Mask stale;     /* they say nothing about the windows */
    Mask shrinking; /* they are only an upper bound */
} Doubt;

static Mask booked_below(const Room *room, const Column *instants, uint32_t number, Instant bound) {
    Mask mask = fleet_block(room->fleet, number)->booked;
    masks_keep_below(&mask, column_written_page(room->fleet->arena, instants, number), bound);
    return mask;
}

static Doubt doubt_in(const Room *room, const FleetBlock *block, uint32_t number) {
    const FleetRoot *root = room->fleet->root;
    Doubt doubt = {0};

    if (!mask_any(block->booked))
        return doubt;
    if (!room->window_count || room->windows[0].start < block->stability.last_change)
        return (Doubt){.stale = block->booked};
    if (room->windows[0].start >= block->stability.next_change)
        doubt.stale = booked_below(room, &root->changes_at, number, room->windows[0].start + 1);
    if (end_of(room) > block->stability.next_drop)
        doubt.shrinking = booked_below(room, &root->drops_at, number, end_of(room));
    return doubt;
}

static int forbidden_flags(const Need *need) {
    return need->exclusive ? STEP_CLOSED | STEP_RESERVED : STEP_CLOSED;
}

static bool fits_by_calendar(const Room *room, const Need *need, Slot slot) {
    Calendar calendar = fleet_calendar(room->fleet, slot);

    if (calendar_flags_in(&calendar, room->windows, room->window_count) & forbidden_flags(need))
        return false;
    for (const NeededAmount *needed = need->amounts; needed < need->amounts + need->count; needed++)
        if (fleet_total(room->fleet, slot, needed->term) -
                calendar_peak_in(&calendar, room->windows, room->window_count, needed->term) <
            needed->amount)
            return false;
    return true;
}

static bool is_fenced(const Room *room, Slot slot) {
    return room->fences && fences_meet(room->fences, slot, room->windows, room->window_count);
}

/* Keeps those whose sketches allow the amounts, and adds to `unsure` where they only just do. */
static inline void keep_by_sketches(const Fleet *fleet, const Need *need, uint32_t number,
                                    Mask *likely, Mask *unsure) {
    for (int i = 0; i < need->count; i++) {
        const NeededAmount *needed = &need->amounts[i];
        const int16_t *sketches = column_page(fleet->arena, &needed->sketches, number);

        if (!sketches) {
            *likely = (Mask){0};
            return;
        }
        masks_keep_above(likely, sketches, (int16_t)(needed->sketch - 1));
        if (!needed->sketch_is_exact) {
            Mask certain = *likely;
            masks_keep_above(&certain, sketches, needed->sketch);
            *unsure = mask_or(*unsure, mask_without(*likely, certain));
        }
    }
}

static __attribute__((noinline)) void keep_with_doubts(const Room *room, const Need *need,
                                                       uint32_t number, Mask *fitting) {
    const FleetBlock *block = fleet_block(room->fleet, number);
    Doubt doubt = doubt_in(room, block, number);
    Mask likely = mask_without(*fitting, need->exclusive ? block->occupied : block->closed);
    Mask unsure = mask_or(doubt.shrinking, doubt.stale);

    keep_by_sketches(room->fleet, need, number, &likely, &unsure);
    *fitting = mask_or(likely, mask_and(*fitting, doubt.stale));
    unsure = mask_and(*fitting, unsure);
    MASK_FOREACH (at, unsure)
        mask_set(fitting, at, fits_by_calendar(room, need, number * BLOCK_SLOTS + (Slot)at));
    if (room->fences)
        MASK_FOREACH (at, *fitting)
            mask_set(fitting, at, !is_fenced(room, number * BLOCK_SLOTS + (Slot)at));
}

/* As if nothing were booked. Neighbours mostly have the very same capacity. */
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

void room_keep_fitting(const Room *room, const Need *need, uint32_t number, Mask *mask) {
    bool is_booked = mask_any(fleet_block(room->fleet, number)->booked);

    if (!room->window_count && !need->count)
        return;
    if (!room->window_count && is_booked)
        keep_by_capacity(room, need, number, mask);
    else if (is_booked || room->fences || !need->sketches_decide)
        keep_with_doubts(room, need, number, mask);
    else
        keep_by_sketches(room->fleet, need, number, mask, &(Mask){0});
}

Quantity room_free(const Room *room, Slot slot, Ref term) {
    Quantity left = fleet_total(room->fleet, slot, term);
    Calendar calendar = fleet_calendar(room->fleet, slot);

    if (calendar.step_count) {
        if (calendar_flags_in(&calendar, room->windows, room->window_count) & STEP_CLOSED)
            return 0;
        left -= calendar_peak_in(&calendar, room->windows, room->window_count, term);
    }
    return left < 0 || is_fenced(room, slot) ? 0 : left;
}

const double *room_free_page(const Room *room, uint32_t number, Ref term, double *scratch) {
    const size_t size = BLOCK_SLOTS * sizeof(double);
    const FleetBlock *block = fleet_block(room->fleet, number);
    const double *page =
        term ? fleet_free_page(room->fleet, fleet_term(room->fleet, term), number) : NULL;

    if (!page)
        return memset(scratch, 0, size);
    Doubt doubt = doubt_in(room, block, number);
    Mask unsure = mask_or(doubt.stale, doubt.shrinking);
    if (!mask_any(unsure) && !room->fences)
        return page;

    memcpy(scratch, page, size);
    MASK_FOREACH (at, unsure)
        scratch[at] = quantity_to_double(room_free(room, number * BLOCK_SLOTS + (Slot)at, term));
    if (room->fences)
        MASK_FOREACH (at, block->live)
            if (is_fenced(room, number * BLOCK_SLOTS + (Slot)at))
                scratch[at] = 0;
    return scratch;
}

/* For each step, flags that are set where the node has no room. */
static const uint8_t *lack_of_room(const Room *room, const Need *need, Slot slot,
                                   const Calendar *calendar, uint8_t *scratch) {
    if (!need->count || !calendar->term_count)
        return calendar->flags;

    memcpy(scratch, calendar->flags, (size_t)calendar->step_count);
    for (const NeededAmount *needed = need->amounts; needed < need->amounts + need->count;
         needed++) {
        Quantity most_used = fleet_total(room->fleet, slot, needed->term) - needed->amount;
        int term = calendar_term(calendar, needed->term);
        for (int step = 0; step < calendar->step_count && term >= 0; step++)
            scratch[step] |= calendar_used(calendar, step, term) > most_used ? STEP_CLOSED : 0;
    }
    return scratch;
}

/* The steps of a calendar that lie in a range. */
typedef struct Steps {
    Calendar calendar;
    int first, forbidden;
    const uint8_t *flags;
    uint8_t *allocated;
    uint8_t few[256];
} Steps;

static void open_steps(Steps *steps, const Room *room, const Need *need, Slot slot, Span range) {
    steps->calendar = room->window_count ? fleet_calendar(room->fleet, slot) : (Calendar){0};
    size_t count = (size_t)steps->calendar.step_count;
    bool has_past = count > 1 && steps->calendar.at[1] <= range.start;

    steps->first = has_past ? calendar_step_at(&steps->calendar, range.start) : 0;
    steps->forbidden = forbidden_flags(need);
    steps->allocated = count > sizeof(steps->few) ? ng_alloc(count) : NULL;
    steps->flags = lack_of_room(room, need, slot, &steps->calendar,
                                steps->allocated ? steps->allocated : steps->few);
}

void room_blocked_spans(const Room *room, const Need *need, Slot slot, Span range, Spans *blocked) {
    Steps steps;

    blocked->count = 0;
    open_steps(&steps, room, need, slot, range);
    for (int step = steps.first;
         step < steps.calendar.step_count && steps.calendar.at[step] < range.end; step++) {
        if (!(steps.flags[step] & steps.forbidden))
            continue;
        Span span = {steps.calendar.at[step], calendar_step_end(&steps.calendar, step)};
        if (blocked->count && blocked->items[blocked->count - 1].end == span.start)
            blocked->items[blocked->count - 1].end = span.end;
        else
            spans_add(blocked, span);
    }
    ng_free(steps.allocated);
    if (room->fences && fences_add_spans(room->fences, slot, blocked))
        spans_merge(blocked);
}

/* The inner loop of an earliest start. Whether a gap is long enough is too random to branch on. */
static void add_starts_by_calendar(const Steps *steps, int64_t duration, Span range,
                                   Spans *starts) {
    const Instant *at = steps->calendar.at;
    const uint8_t *flags = steps->flags, forbidden = (uint8_t)steps->forbidden;
    size_t count = (size_t)steps->calendar.step_count;
    Span *first = spans_reserve(starts, count + 1), *next = first;
    Instant from = range.start;

    for (size_t step = (size_t)steps->first; step < count; step++) {
        if (!(flags[step] & forbidden))
            continue;
        *next = (Span){from, (Instant)((uint64_t)at[step] - (uint64_t)duration + 1)};
        next += at[step] - from >= duration;
        from = step + 1 < count ? at[step + 1] : INSTANT_MAX;
        if (from >= range.end)
            break;
    }
    if (from < range.end)
        *next++ = (Span){from, range.end};
    else if (next > first)
        next[-1].end = NG_MIN(next[-1].end, range.end);
    starts->count += (size_t)(next - first);
}

/* By its columns alone, whether the node has no room at any time in the range. */
static bool stays_full(const Room *room, const Need *need, Slot slot, Span range) {
    const Fleet *fleet = room->fleet;
    uint32_t number = slot / BLOCK_SLOTS, at = slot % BLOCK_SLOTS;
    const FleetBlock *block = fleet_block(fleet, number);

    if (!room->window_count || !mask_has(&block->occupied, slot) ||
        range.start < block->stability.last_change ||
        ((const Instant *)column_written_page(fleet->arena, &fleet->root->changes_at, number))[at] <
            range.end)
        return false;

    bool full = need->exclusive || mask_has(&block->closed, slot);
    for (int i = 0; i < need->count && !full; i++) {
        const int16_t *sketches = column_page(fleet->arena, &need->amounts[i].sketches, number);
        full = !sketches || sketches[at] < need->amounts[i].sketch;
    }
    return full;
}

void room_add_starts(const Room *room, const Need *need, Slot slot, int64_t duration, Span range,
                     Spans *starts) {
    if (stays_full(room, need, slot, range))
        return;
    if (room->fences) {
        Spans blocked = {0};
        room_blocked_spans(room, need, slot, (Span){range.start, INSTANT_MAX}, &blocked);
        spans_add_clear_starts(starts, &blocked, duration, range);
        ng_free(blocked.items);
        return;
    }

    Steps steps;
    open_steps(&steps, room, need, slot, range);
    add_starts_by_calendar(&steps, duration, range, starts);
    if (steps.allocated)
        ng_free(steps.allocated);
}
