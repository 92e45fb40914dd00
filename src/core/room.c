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

    if (!room->window_count && !need->count)
        return candidates;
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
    int first = calendar_step_at(&steps->calendar, range.start);

    steps->first = NG_MAX(first, 0);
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
    const Calendar calendar = steps->calendar;
    const uint8_t *flags = steps->flags;
    Span *next = spans_reserve(starts, (size_t)calendar.step_count + 1);
    Instant from = range.start;

    for (int step = steps->first; step < calendar.step_count && from < range.end; step++) {
        if (!(flags[step] & steps->forbidden))
            continue;
        Instant last_start = NG_MAX(calendar.at[step], from) - duration;
        *next = (Span){from, NG_MIN(last_start + 1, range.end)};
        next += last_start >= from;
        from = calendar_step_end(&calendar, step);
    }
    *next = (Span){from, range.end};
    starts->count = (size_t)(next - starts->items) + (from < range.end);
}

void room_add_starts(const Room *room, const Need *need, Slot slot, int64_t duration, Span range,
                     Spans *starts) {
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
