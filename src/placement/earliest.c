/*
 * Finds the earliest start of a request. For each group it first lists the times from which enough
 * nodes have room for the request's least demand. For a plain request with one window, the first
 * such time is the answer. For any other they are only candidates, kept in a priority queue: the
 * group with the earliest is searched at that time, and if the request does not fit, the group goes
 * back into the queue with the next time at which anything about its nodes changes.
 */
#include "placement/earliest.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "core/fleet/heap_cache.h"
#include "placement/eligibility.h"
#include "placement/least_demand.h"
#include "placement/plain.h"
#include "placement/search_run.h"
#include "placement/series_shift.h"

#define SAMPLE_STRIDE 16

typedef struct StartGroup {
    Slot *members;
    uint32_t member_count;
    Spans starts;
    Instant next;
} StartGroup;

typedef struct Earliest {
    const Search *search;
    const RequestTime *time;
    LeastDemand least;
    Room room;
    Need need;
    Eligibility *timeless;
    bool needs_checking;
    Span range; /* The starts that can still win. */

    int group_count, group_capacity;
    StartGroup *groups;
    Spans clear;   /* Scratch space for the starts at which single nodes have room. */
    Mask *allowed; /* The group that is being checked; all clear between checks. */

    /* The latest result of series_shift, which is costly and which many groups ask for in turn. */
    Instant shifted_from, shifted_to;
    int64 shifted_by;
} Earliest;

static int64 time_until(Instant from, Instant to) {
    return to == INSTANT_MAX ? INSTANT_MAX : to - from;
}

static void add_group(Earliest *earliest, const Slot *members, uint32_t count) {
    const RequestTime *time = earliest->time;
    Span range = earliest->range;

    /* A change of the clocks can shorten an occurrence, so only the shortest length is certain. */
    int64 duration = time->recurs ? Max(1, time->duration - 2 * USECS_PER_HOUR) : time->duration;

    if (count < earliest->least.node_count || range.start >= range.end)
        return;
    ng_check_interrupts();
    earliest->clear.count = 0;
    for (uint32_t i = 0; i < count; i++) {
        fleet_prefetch_calendars(earliest->search->fleet, members, count, i);
        room_add_starts(&earliest->room, &earliest->need, members[i], duration, range,
                        &earliest->clear);
    }
    Spans starts = spans_deep_enough(&earliest->clear, (uint32_t)earliest->least.node_count, range,
                                     !earliest->needs_checking);
    if (!starts.count)
        return;
    if (!earliest->needs_checking) {
        earliest->range.end = starts.items[0].start;
        return;
    }
    Slot *kept = memcpy(ng_alloc(count * sizeof(Slot)), members, count * sizeof(Slot));
    NG_PUSH(earliest->groups, earliest->group_count, earliest->group_capacity,
            (StartGroup){kept, count, starts, starts.items[0].start});
}

/*
 * A large group can start no later than a sample of its nodes can. Adding the sample first narrows
 * the range, and then most members are ruled out without reading their calendars.
 */
static void add_sample_and_group(Earliest *earliest, const Slot *members, uint32_t count) {
    uint32_t sampled = count / SAMPLE_STRIDE;

    if (!earliest->needs_checking && sampled >= Max(SAMPLE_STRIDE, earliest->least.node_count)) {
        Slot *sample = ng_alloc(sampled * sizeof(Slot));
        for (uint32_t i = 0; i < sampled; i++)
            sample[i] = members[(size_t)i * SAMPLE_STRIDE];
        add_sample_and_group(earliest, sample, sampled);
        ng_free(sample);
    }
    add_group(earliest, members, count);
}

static void add_groups(Earliest *earliest) {
    const Fleet *fleet = earliest->search->fleet;
    Slot *slots = ng_alloc(fleet->root->nodes.count * sizeof(Slot));
    Partition groups;
    Subset subset;
    NgError error = {0};

    if (!subset_find(fleet, &earliest->search->shape->same, &subset))
        return;
    const BucketHeap *heap = heap_cache_closest(fleet, &subset);
    if (heap && heap->subset.width == subset.width) {
        for (BucketId id = 1; id < heap->id_limit; id++)
            add_sample_and_group(earliest, slots,
                                 eligibility_gather(earliest->timeless,
                                                    &bucket_at(fleet, heap, id)->members,
                                                    UINT32_MAX, slots));
        return;
    }

    uint32_t count = eligibility_gather(earliest->timeless, &fleet->root->nodes, UINT32_MAX, slots);
    if (!partition_nodes(fleet, &subset, NULL, slots, count, &groups, &error))
        ng_raise(&error);
    for (uint32_t i = 0; i < groups.keys.count; i++)
        add_sample_and_group(earliest, &groups.members[groups.starts[i]],
                             groups.starts[i + 1] - groups.starts[i]);
}

static int compare_delays(const void *a, const void *b) {
    return NG_COMPARE(*(const int64 *)a, *(const int64 *)b);
}

/* How far a series must move before enough members can have room in all its windows. */
static int64 series_delay(const Earliest *earliest, const StartGroup *group,
                          const Windows *windows) {
    Span reach = {windows->spans[0].start, windows->spans[windows->count - 1].end};
    int64 *delays = NG_NEW(int64, group->member_count);
    Spans blocked = {0};

    for (uint32_t i = 0; i < group->member_count; i++) {
        ng_check_interrupts();
        room_blocked_spans(&earliest->room, &earliest->need, group->members[i], reach, &blocked);
        NG_FOREACH (window, windows->spans, windows->count) {
            const Span *block = spans_ending_after(&blocked, window->start);
            if (!block || block->start >= window->end)
                continue;
            Instant from =
                series_cannot_avoid(earliest->time, *block) ? reach.start : window->start;
            /* An occurrence that is pushed past `until` no longer takes place. */
            delays[i] = Max(delays[i], Min(block->end, earliest->time->until) - from);
        }
    }
    qsort(delays, group->member_count, sizeof(int64), compare_delays);
    return delays[(size_t)earliest->least.node_count - 1];
}

/* The first time after `instant` at which anything about a member's room changes. */
static Instant next_change(const Earliest *earliest, const StartGroup *group, Instant instant) {
    const Search *search = earliest->search;
    const GroupHolds *holds[] = {search_room(search, NULL).holds,
                                 search_room(search, &earliest->least.exclusive_groups).holds};
    Instant next = INSTANT_MAX;

    ng_check_interrupts();
    for (uint32_t i = 0; i < group->member_count && !search->pretend_idle; i++) {
        Calendar calendar = fleet_calendar(search->fleet, group->members[i]);
        Instant change = calendar_step_end(&calendar, calendar_step_at(&calendar, instant));

        next = Min(next, change);
        for (size_t k = 0; k < lengthof(holds); k++) {
            change =
                holds[k] ? group_holds_next_change(holds[k], group->members[i], instant) : next;
            next = Min(next, change);
        }
    }
    return next;
}

static int64 delay_to_drop_last(const RequestTime *time, const Windows *windows) {
    return time->recurs ? time->until - windows->spans[windows->count - 1].start : INSTANT_MAX;
}

static int64 delay_to_next_change(const Earliest *earliest, const StartGroup *group,
                                  const Windows *windows) {
    int64 delay = delay_to_drop_last(earliest->time, windows);

    NG_FOREACH (window, windows->spans, windows->count) {
        int64 at_start = time_until(window->start, next_change(earliest, group, window->start));
        delay = Min(delay, at_start);
        if (earliest->least.gains_from_bookings && window->end != INSTANT_MAX) {
            int64 at_end =
                time_until(window->end - 1, next_change(earliest, group, window->end - 1));
            delay = Min(delay, at_end);
        }
    }
    return delay;
}

static void allow(const Earliest *earliest, const StartGroup *group, bool allowed) {
    for (uint32_t i = 0; i < group->member_count; i++)
        mask_set(&earliest->allowed[group->members[i] / BLOCK_SLOTS], group->members[i], allowed);
}

/* Searches a group at its next start. If nothing fits, sets a delay during which nothing can. */
static Verdict check(const Earliest *earliest, const StartGroup *group, int64 *delay) {
    const RequestTime *time = earliest->time;
    Search search = *earliest->search;
    Found found = {0};

    search.windows = request_windows(time, group->next);
    *delay = request_next_day(time, group->next) - group->next;
    if (*delay)
        return VERDICT_NO_FIT;
    *delay = INSTANT_MAX;
    if (!search.windows.count)
        return VERDICT_NO_FIT;
    if (search.windows.spans[search.windows.count - 1].end > time->deadline) {
        *delay = delay_to_drop_last(time, &search.windows);
        return VERDICT_NO_FIT;
    }
    *delay = time->recurs ? series_delay(earliest, group, &search.windows) : 0;
    if (*delay)
        return VERDICT_NO_FIT;

    search.wanted = WANT_VERDICT;
    search.allowed = earliest->allowed;
    allow(earliest, group, true);
    Verdict verdict = search_run(&search, &found);
    allow(earliest, group, false);
    if (verdict == VERDICT_NO_FIT)
        *delay = delay_to_next_change(earliest, group, &search.windows);
    return verdict;
}

static int earlier_on_top(Datum a, Datum b, void *unused) {
    return compare_delays(&((StartGroup *)DatumGetPointer(b))->next,
                          &((StartGroup *)DatumGetPointer(a))->next);
}

static Instant shift(Earliest *earliest, Instant start, int64 delay) {
    if (start != earliest->shifted_from || delay != earliest->shifted_by) {
        earliest->shifted_to = series_shift(earliest->time, start, delay);
        earliest->shifted_from = start;
        earliest->shifted_by = delay;
    }
    return earliest->shifted_to;
}

static Verdict check_groups(Earliest *earliest, Instant *start) {
    binaryheap *queue = binaryheap_allocate(earliest->group_count, earlier_on_top, NULL);
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup start", ALLOCSET_DEFAULT_SIZES);
    Verdict verdict = VERDICT_NO_FIT;

    earliest->shifted_from = INSTANT_MIN;
    earliest->allowed = NG_NEW(Mask, fleet_block_count(earliest->search->fleet));
    for (int i = 0; i < earliest->group_count; i++)
        binaryheap_add(queue, PointerGetDatum(&earliest->groups[i]));
    while (verdict == VERDICT_NO_FIT && !binaryheap_empty(queue)) {
        StartGroup *group = (StartGroup *)DatumGetPointer(binaryheap_remove_first(queue));
        MemoryContext caller = MemoryContextSwitchTo(scratch);
        int64 delay;

        ng_check_interrupts();
        *start = group->next;
        verdict = check(earliest, group, &delay);
        if (verdict == VERDICT_NO_FIT) {
            if (earliest->time->days)
                delay = Min(delay, request_delay_to_other_days(earliest->time, group->next));
            Instant next = shift(earliest, group->next, delay);
            const Span *starts = spans_ending_after(&group->starts, next);
            if (starts) {
                group->next = Max(next, starts->start);
                binaryheap_add(queue, PointerGetDatum(group));
            }
        }
        MemoryContextSwitchTo(caller);
        MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
    return verdict;
}

/* Time alone can bring a start within `max_wait`, so that key never makes a request impossible. */
static Instant last_start(const Search *search, const RequestTime *time) {
    return search->pretend_idle ? INSTANT_MAX : time->last_start;
}

static Span possible_starts(const Search *search, const RequestTime *time) {
    Span range = {time->start, time->recurs ? Min(time->until, END_TIMESTAMP) : END_TIMESTAMP};

    if (last_start(search, time) < range.end)
        range.end = last_start(search, time) + 1;

    /* A window that reached past the last timestamp would become endless. */
    if (time->duration != INSTANT_MAX)
        range.end = Min(range.end, END_TIMESTAMP - time->duration);
    if (time->deadline != INSTANT_MAX)
        range.end = time->duration == INSTANT_MAX
                        ? range.start
                        : Min(range.end, time->deadline - time->duration + 1);
    return range;
}

static Verdict find_start(const Search *search, const RequestTime *time, Instant *start) {
    const RequestPart *shape = search->shape;
    Earliest earliest = {search, time, least_demand(search->fleet, shape),
                         search_room(search, &shape->exclusive_groups)};
    Span range = earliest.range = possible_starts(search, time);

    if (range.start >= range.end)
        return VERDICT_NO_FIT;
    earliest.need = room_need(search->fleet, &earliest.least.share, earliest.least.exclusive);
    earliest.timeless = eligibility_create(
        search, &(NodeRules){1, &shape, &earliest.least.share, .timeless = true});
    earliest.needs_checking =
        time->recurs || earliest.least.gains_from_bookings || !plain_serves(shape);
    add_groups(&earliest);
    if (earliest.needs_checking)
        return check_groups(&earliest, start);
    *start = earliest.range.end;
    return *start < range.end ? VERDICT_FITS : VERDICT_NO_FIT;
}

Verdict earliest_search(Search *search, const RequestTime *time, Instant *start, Found *found) {
    Verdict verdict = VERDICT_NO_FIT;

    *start = request_next_day(time, time->start);
    search->windows = request_windows(time, *start);
    if (!search->windows.count || *start > last_start(search, time))
        return VERDICT_NO_FIT;
    if (search->windows.spans[search->windows.count - 1].end <= time->deadline)
        verdict = search_run(search, found);
    if (verdict != VERDICT_NO_FIT)
        return verdict;

    verdict = find_start(search, time, start);
    if (verdict != VERDICT_FITS)
        return verdict;
    search->windows = request_windows(time, *start);
    return search->wanted == WANT_VERDICT ? verdict : search_run(search, found);
}
