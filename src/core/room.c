#include "core/room.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* From here on, different quantities can share a double. */
#define DISTINCT_AS_DOUBLE ((Quantity)1 << 51)

Need room_need(const Fleet *fleet, const Resources *share, bool exclusive) {
    Need need = {exclusive, share ? share->count : 0, NULL};

    if (need.count)
        need.amounts = NG_NEW(NeededAmount, need.count);
    for (int i = 0; i < need.count; i++) {
        NeededAmount *needed = &need.amounts[i];
        needed->amount = share->items[i].amount;
        needed->term = fleet_find_term(fleet, share->items[i].term);
        needed->sketch = fleet_sketch(quantity_to_double(needed->amount), &needed->sketch_is_exact);
        needed->sketch_is_exact &= needed->amount < DISTINCT_AS_DOUBLE;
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

static NG_VECTORIZED Mask instants_below(const Instant *instants, Instant bound) {
    Mask mask;
    for (int word = 0; word < BLOCK_WORDS; word++) {
        uint64_t bits = 0;
        for (uint64_t bit = 0; bit < 64; bit++)
            bits |= (uint64_t)(instants[(size_t)word * 64 + bit] < bound) << bit;
        mask.words[word] = bits;
    }
    return mask;
}

static Mask sketches_above(const int16_t *sketches, int16_t bound) {
    Mask mask = {0};
#ifdef __SSE2__
    __m128i bounds = _mm_set1_epi16(bound);
    uint16_t bits[BLOCK_SLOTS / 16];
#pragma GCC unroll 16
    for (size_t i = 0; i < NG_LENGTH(bits); i++) {
        const __m128i *sixteen = (const __m128i *)&sketches[i * 16];
        bits[i] = (uint16_t)_mm_movemask_epi8(
            _mm_packs_epi16(_mm_cmpgt_epi16(_mm_loadu_si128(sixteen), bounds),
                            _mm_cmpgt_epi16(_mm_loadu_si128(sixteen + 1), bounds)));
    }
    memcpy(&mask, bits, sizeof(mask));
#else
    for (uint32_t at = 0; at < BLOCK_SLOTS; at++)
        mask.words[at / 64] |= (uint64_t)(sketches[at] > bound) << at % 64;
#endif
    return mask;
}

/* The nodes whose columns do not give the answer. */
typedef struct Doubt {
    Mask stale;     /* they say nothing about the windows */
    Mask shrinking; /* they are only an upper bound */
} Doubt;

static Doubt doubt_in(const Room *room, const FleetBlock *block, uint32_t number) {
    const Fleet *fleet = room->fleet;
    Doubt doubt = {0};

    if (!mask_any(block->booked))
        return doubt;
    if (!room->window_count || room->windows[0].start < block->stability.last_change)
        return (Doubt){.stale = block->booked};
    if (room->windows[0].start >= block->stability.next_change)
        doubt.stale =
            mask_and(block->booked,
                     instants_below(column_page(fleet->arena, &fleet->root->changes_at, number),
                                    room->windows[0].start + 1));
    if (end_of(room) > block->stability.next_drop)
        doubt.shrinking = mask_and(
            block->booked, instants_below(column_page(fleet->arena, &fleet->root->drops_at, number),
                                          end_of(room)));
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

Mask room_fitting(const Room *room, const Need *need, uint32_t number, Mask candidates) {
    const Fleet *fleet = room->fleet;
    const FleetBlock *block = fleet_block(fleet, number);
    Doubt doubt = doubt_in(room, block, number);
    Mask likely = mask_without(candidates, need->exclusive ? block->occupied : block->closed);
    Mask unsure = doubt.shrinking;

    for (int i = 0; i < need->count; i++) {
        const NeededAmount *needed = &need->amounts[i];
        const int16_t *sketches =
            needed->term
                ? column_page(fleet->arena, &fleet_term(fleet, needed->term)->sketch, number)
                : NULL;
        if (!sketches)
            return (Mask){0};
        if (!mask_any(likely))
            break;
        likely = mask_and(likely, sketches_above(sketches, (int16_t)(needed->sketch - 1)));
        if (!needed->sketch_is_exact)
            unsure =
                mask_or(unsure, mask_without(likely, sketches_above(sketches, needed->sketch)));
    }

    Mask fitting = mask_or(likely, mask_and(candidates, doubt.stale));
    unsure = mask_and(fitting, mask_or(unsure, doubt.stale));
    MASK_FOREACH (at, unsure)
        mask_set(&fitting, at, fits_by_calendar(room, need, number * BLOCK_SLOTS + (Slot)at));
    if (room->fences)
        MASK_FOREACH (at, fitting)
            mask_set(&fitting, at, !is_fenced(room, number * BLOCK_SLOTS + (Slot)at));
    return fitting;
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

static bool step_has_room(const Room *room, const Need *need, Slot slot, const Calendar *calendar,
                          int step) {
    if (calendar->flags[step] & forbidden_flags(need))
        return false;
    for (int i = 0; i < need->count && calendar->flags[step]; i++) {
        const NeededAmount *needed = &need->amounts[i];
        if (fleet_total(room->fleet, slot, needed->term) - needed->amount <
            calendar_used(calendar, step, calendar_term(calendar, needed->term)))
            return false;
    }
    return true;
}

void room_blocked_spans(const Room *room, const Need *need, Slot slot, Span range, Spans *blocked) {
    blocked->count = 0;
    if (!room->window_count)
        return;

    Calendar calendar = fleet_calendar(room->fleet, slot);
    int step = calendar_step_at(&calendar, range.start);
    for (step = NG_MAX(step, 0); step < calendar.step_count && calendar.at[step] < range.end;
         step++) {
        if (step_has_room(room, need, slot, &calendar, step))
            continue;
        Span span = {calendar.at[step], calendar_step_end(&calendar, step)};
        if (blocked->count && blocked->items[blocked->count - 1].end == span.start)
            blocked->items[blocked->count - 1].end = span.end;
        else
            spans_add(blocked, span);
    }
    if (room->fences && fences_add_spans(room->fences, slot, blocked))
        spans_merge(blocked);
}
