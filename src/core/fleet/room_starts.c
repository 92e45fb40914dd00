#include "core/fleet/room_starts.h"

#include "core/fleet/calendars/start_bins.h"

static void add_lack_of_devices(const Fleet *fleet, const NeededAmount *needed, Slot slot,
                                const Calendar *calendar, uint8_t *flags) {
    const DeviceList *list = fleet_devices(fleet, slot, needed->term);
    DeviceAmount free[DEVICES_MAX];

    for (int step = 0; list && step < calendar->step_count; step++) {
        if (flags[step] & STEP_CLOSED)
            continue;
        fleet_device_room(fleet_term(fleet, needed->term), list, calendar, step, free);
        flags[step] |= device_room_largest(list, free) < needed->amount ? STEP_CLOSED : 0;
    }
}

/* For each step, flags that are set where the node has no room. */
static const uint8_t *lack_of_room(const Room *room, const Need *need, Slot slot,
                                   const Calendar *calendar, uint8_t *scratch) {
    memcpy(scratch, calendar->flags, (size_t)calendar->step_count);
    NG_FOREACH (needed, need->amounts, need->count) {
        Quantity most_used = fleet_total(room->fleet, slot, needed->term) - needed->amount;
        int term = calendar_term(calendar, needed->term);
        for (int step = 0; step < calendar->step_count && term >= 0; step++)
            scratch[step] |= calendar_used(calendar, step, term) > most_used ? STEP_CLOSED : 0;
        if (need->takes_devices)
            add_lack_of_devices(room->fleet, needed, slot, calendar, scratch);
    }
    return scratch;
}

/* The steps of a calendar that lie in a range. */
typedef struct StepScan {
    Calendar calendar;
    int first, forbidden;
    const uint8_t *flags;
    uint8_t *allocated;
    uint8_t few[256];
} StepScan;

/* Fills in the rest of a scan whose calendar is set. */
static inline __attribute__((always_inline)) void
scan_steps(StepScan *steps, const Room *room, const Need *need, Slot slot, Span range) {
    size_t count = (size_t)steps->calendar.step_count;
    bool has_past = count > 1 && steps->calendar.at[1] <= range.start;

    room_check_interrupts(room, &steps->calendar);
    steps->first = has_past ? calendar_step_at(&steps->calendar, range.start) : 0;
    steps->forbidden = room_forbidden_flags(need);
    steps->flags = steps->calendar.flags;
    steps->allocated = NULL;
    if (!need->count || !steps->calendar.term_count)
        return;
    if (count > sizeof(steps->few))
        steps->allocated = ng_alloc(count);
    steps->flags = lack_of_room(room, need, slot, &steps->calendar,
                                steps->allocated ? steps->allocated : steps->few);
}

static void open_steps(StepScan *steps, const Room *room, const Need *need, Slot slot, Span range) {
    steps->calendar = room->window_count ? fleet_calendar(room->fleet, slot) : (Calendar){0};
    scan_steps(steps, room, need, slot, range);
}

void room_blocked_spans(const Room *room, const Need *need, Slot slot, Span range, Spans *blocked) {
    int64_t turnaround = room_turnaround(room, slot);
    StepScan steps;

    blocked->count = 0;
    range = turnaround_span(range, turnaround);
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

    bool is_held = room->holds && group_holds_add_spans(room->holds, slot, blocked);
    for (size_t i = 0; turnaround && i < blocked->count; i++)
        blocked->items[i].start =
            NG_MAX(blocked->items[i].start, INSTANT_MIN + turnaround) - turnaround;
    if (is_held || turnaround)
        spans_merge(blocked);
}

/*
 * The inner loop of an earliest start. It writes every gap and keeps only those that are long
 * enough, since a branch on that would often be mispredicted.
 */
static void add_starts_by_calendar(const StepScan *steps, int64_t duration, Span range,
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
        /* The first step may begin so long before the range that the difference would overflow. */
        next += NG_MAX(at[step], from) - from >= duration;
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
    for (int i = 0; i < need->count && !full; i++)
        full = !column_is_above(fleet->arena, &need->possible[i], slot);
    return full;
}

static bool has_too_few_devices(const Room *room, const Need *need, Slot slot) {
    NG_FOREACH (needed, need->amounts, need->count) {
        const DeviceList *list = fleet_devices(room->fleet, slot, needed->term);

        if (list && room->window_count &&
            (list->count - device_set_count(&list->unavailable)) * QUANTITY_ONE < needed->amount)
            return true;
    }
    return false;
}

void room_add_starts(const Room *room, const Need *need, Slot slot, int64_t duration, Span range,
                     Spans *starts) {
    if (stays_full(room, need, slot, range) ||
        (need->takes_devices && has_too_few_devices(room, need, slot)))
        return;
    if (room->holds) {
        Spans blocked = {0};
        room_blocked_spans(room, need, slot, (Span){range.start, INSTANT_MAX}, &blocked);
        spans_add_clear_starts(starts, &blocked, duration, range);
        ng_free(blocked.items);
        return;
    }

    StepScan steps;
    open_steps(&steps, room, need, slot, range);
    add_starts_by_calendar(&steps, turnaround_add(duration, room_turnaround(room, slot)), range,
                           starts);
    if (steps.allocated)
        ng_free(steps.allocated);
}

/* So many calendars are looked up together, and so many are prefetched ahead of the one in use. */
#define CALENDAR_BATCH 64
#define CALENDAR_LEAD 8

typedef struct BookedNode {
    const void *calendar;
    Slot slot;
} BookedNode;

/* Lists the nodes whose calendars must be read, and counts the others into the bins. */
static uint32_t list_booked(const Room *room, const Need *need, const Slot *slots, uint32_t count,
                            StartBins *bins, BookedNode *booked) {
    const Fleet *fleet = room->fleet;
    const Ref *codes = NULL;
    const Instant *changes_at = NULL;
    uint32_t number = UINT32_MAX, listed = 0;

    NG_FOREACH (slot, slots, count) {
        uint32_t at = *slot % BLOCK_SLOTS;

        if (*slot / BLOCK_SLOTS != number) {
            number = *slot / BLOCK_SLOTS;
            codes = column_page(fleet->arena, &fleet->root->calendars, number);
            changes_at = column_page(fleet->arena, &fleet->root->changes_at, number);
        }
        if (!codes || !codes[at])
            continue;
        if (changes_at[at] >= bins->range.end && stays_full(room, need, *slot, bins->range))
            start_bins_add(bins, 0);
        else
            booked[listed++] = (BookedNode){fleet_entry(fleet, codes[at])->bytes, *slot};
    }
    return listed;
}

static void add_booked(const Room *room, const Need *need, const BookedNode *booked, uint32_t count,
                       int64_t duration, StartBins *bins) {
    StepScan steps;

    for (uint32_t i = 0, fetched = 0; i < count && bins->open; i++) {
        for (; fetched < NG_MIN(count, i + CALENDAR_LEAD); fetched++)
            prefetch_lines(booked[fetched].calendar, 0, 4 * CACHE_LINE);
        steps.calendar = calendar_open(booked[i].calendar);
        scan_steps(&steps, room, need, booked[i].slot, bins->range);

        NodeSteps node = {steps.calendar.at, steps.flags, steps.first, steps.calendar.step_count,
                          (uint8_t)steps.forbidden};
        int64_t held = turnaround_add(duration, room_turnaround(room, booked[i].slot));
        start_bins_add(bins, start_bins_of(bins, &node, held));
        if (steps.allocated)
            ng_free(steps.allocated);
    }
}

Span room_narrow_starts(const Room *room, const Need *need, const Slot *slots, uint32_t count,
                        uint32_t enough, int64_t duration, Span range) {
    StartBins bins;

    NG_ASSERT(enough > 0 && enough <= count);
    if (!room->window_count || range.start < 0 || range.start >= range.end)
        return range;
    start_bins_begin(&bins, range, count - enough);
    for (uint32_t done = 0; done < count && bins.open; done += CALENDAR_BATCH) {
        BookedNode booked[CALENDAR_BATCH];
        uint32_t listed = list_booked(room, need, slots + done,
                                      NG_MIN(count - done, CALENDAR_BATCH), &bins, booked);

        add_booked(room, need, booked, listed, duration, &bins);
    }
    return start_bins_hull(&bins);
}

Span room_sift_starts(const Room *room, const Need *need, const Slot *slots, uint32_t count,
                      uint32_t enough, int64_t duration, Span range) {
    const Fleet *fleet = room->fleet;
    const BusyBins *page = NULL;
    uint32_t number = UINT32_MAX;
    BusyCount busy;

    NG_ASSERT(enough > 0 && enough <= count);
    if (!room->window_count || range.start >= range.end ||
        !busy_count_begin(&busy, fleet->root->grid, range, duration, need->exclusive,
                          count - enough))
        return range;
    for (uint32_t done = 0; done < count; done += CALENDAR_BATCH) {
        const BusyBins *nodes[CALENDAR_BATCH];
        uint32_t listed = 0;

        NG_FOREACH (slot, slots + done, NG_MIN(count - done, CALENDAR_BATCH)) {
            if (*slot / BLOCK_SLOTS != number) {
                number = *slot / BLOCK_SLOTS;
                page = column_page(fleet->arena, &fleet->root->busy_bins, number);
            }
            if (page)
                nodes[listed++] = &page[*slot % BLOCK_SLOTS];
        }
        busy_count_add(&busy, nodes, listed);
    }
    return busy_count_hull(&busy);
}
