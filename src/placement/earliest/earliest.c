/*
 * Finds the earliest start of a request. For each group it first lists the times from which enough
 * nodes have room for the request's least demand. For a plain request with one window, the first
 * such time is the answer. For any other they are only candidates, kept in a priority queue: the
 * group with the earliest is searched at that time, and if the request does not fit, the group goes
 * back into the queue with the next time at which anything about its nodes changes.
 */
#include "placement/earliest/earliest.h"

#include "lib/binaryheap.h"
#include "utils/memutils.h"

#include "placement/earliest/capped_starts.h"
#include "placement/choice/plain.h"
#include "placement/choice/search_run.h"
#include "placement/earliest/series_shift.h"

typedef struct StartGroup {
    GroupMembers members;
    Spans starts;
    Instant next;
    QuietRun quiet;
} StartGroup;

typedef struct Earliest {
    StartSweep sweep; /* Its range has the starts that can still win. */
    const RequestTime *time;
    int group_count, group_capacity;
    StartGroup *groups;

    /* Where starts need no checking, the members of the groups that have the earliest so far. */
    size_t winner_count, winner_capacity;
    Slot *winners;

    /* The latest result of series_shift, which is costly and which many groups ask for in turn. */
    Instant shifted_from, shifted_to;
    int64 shifted_by;

    /* The caps allow no start before this in any group. Asking that is costly, so it backs off. */
    Instant capped_until;
    QuietRun quiet;
    int64 refusals, asks_at;
} Earliest;

/* The start itself stays in the range, so that all groups that tie for it are found. */
static void add_winner(Earliest *earliest, GroupMembers members, Instant start) {
    if (start + 1 < earliest->sweep.range.end)
        earliest->winner_count = 0;
    earliest->sweep.range.end = start + 1;
    NG_FOREACH (slot, members.slots, members.count)
        NG_PUSH(earliest->winners, earliest->winner_count, earliest->winner_capacity, *slot);
}

static void add_group(GroupMembers members, void *state) {
    Earliest *earliest = state;
    const RequestTime *time = earliest->time;
    StartSweep *sweep = &earliest->sweep;

    /* A change of the clocks can shorten an occurrence, so only the shortest length is certain. */
    int64 duration = time->recurs ? Max(1, time->duration - 2 * USECS_PER_HOUR) : time->duration;
    Spans starts = start_sweep_starts(sweep, members, duration, !sweep->needs_checking);

    if (!starts.count)
        return;
    if (!sweep->needs_checking) {
        add_winner(earliest, members, starts.items[0].start);
        return;
    }
    size_t size = members.count * sizeof(Slot);
    members.slots = memcpy(ng_alloc(size), members.slots, size);
    NG_PUSH(earliest->groups, earliest->group_count, earliest->group_capacity,
            (StartGroup){members, starts, starts.items[0].start});
}

static int compare_delays(const void *a, const void *b) {
    return NG_COMPARE(*(const int64 *)a, *(const int64 *)b);
}

/* How far a series must move before enough members can have room in all its windows. */
static int64 series_delay(const Earliest *earliest, const StartGroup *group,
                          const Windows *windows) {
    Span reach = {windows->spans[0].start, windows->spans[windows->count - 1].end};
    int64 *delays = NG_NEW(int64, group->members.count);
    Spans blocked = {0};

    for (uint32_t i = 0; i < group->members.count; i++) {
        ng_check_interrupts();
        room_blocked_spans(&earliest->sweep.room, &earliest->sweep.need, group->members.slots[i],
                           reach, &blocked);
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
    qsort(delays, group->members.count, sizeof(int64), compare_delays);
    return delays[(size_t)earliest->sweep.least.node_count - 1];
}

static int64 time_between(Instant instant, Instant change) {
    return change == INSTANT_MAX ? INSTANT_MAX : change - instant;
}

static int64 delay_to_drop_last(const RequestTime *time, const Windows *windows) {
    return time->recurs ? time->until - windows->spans[windows->count - 1].start : INSTANT_MAX;
}

static int64 delay_to_next_change(const Earliest *earliest, const StartGroup *group,
                                  const Windows *windows) {
    int64 delay = delay_to_drop_last(earliest->time, windows);

    NG_FOREACH (window, windows->spans, windows->count) {
        int64 at_start =
            time_between(window->start,
                         start_sweep_next_change(&earliest->sweep, group->members, window->start));
        delay = Min(delay, at_start);
        if (earliest->sweep.least.gains_from_bookings && window->end != INSTANT_MAX) {
            int64 at_end = time_between(
                window->end - 1,
                start_sweep_next_change_at_end(&earliest->sweep, group->members, window->end - 1));
            delay = Min(delay, at_end);
        }
    }
    return delay;
}

/* After a group has failed, finds out whether the caps alone rule out the start for all groups. */
static void ask_caps_alone(Earliest *earliest, Instant start, Windows windows) {
    const RequestTime *time = earliest->time;

    if (earliest->sweep.least.gains_from_bookings || time->days ||
        ++earliest->refusals < earliest->asks_at)
        return;
    earliest->asks_at = 2 * earliest->refusals;
    if (capped_search_idle(&earliest->sweep, windows) != VERDICT_NO_FIT)
        return;

    int64 delay = capped_verdict_lasts(&(CappedStart){.sweep = &earliest->sweep,
                                                      .windows = windows,
                                                      .recurs = time->recurs,
                                                      .quiet = &earliest->quiet},
                                       delay_to_drop_last(time, &windows));
    earliest->capped_until = delay ? series_shift(time, start, delay) : start;
    earliest->refusals = earliest->asks_at = 0;
}

/* Searches a group at its next start. If nothing fits, sets a delay during which nothing can. */
static Verdict check(Earliest *earliest, StartGroup *group, int64 *delay) {
    const RequestTime *time = earliest->time;

    *delay = request_next_day(time, group->next) - group->next;
    if (*delay)
        return VERDICT_NO_FIT;

    Windows windows = request_windows(time, group->next);
    *delay = INSTANT_MAX;
    if (!windows.count)
        return VERDICT_NO_FIT;
    if (windows.spans[windows.count - 1].end > time->deadline) {
        *delay = delay_to_drop_last(time, &windows);
        return VERDICT_NO_FIT;
    }
    *delay = time->recurs ? series_delay(earliest, group, &windows) : 0;
    if (*delay)
        return VERDICT_NO_FIT;

    Verdict verdict = start_sweep_search(&earliest->sweep, group->members, windows);
    if (verdict != VERDICT_NO_FIT)
        return verdict;
    *delay = delay_to_next_change(earliest, group, &windows);
    if (!earliest->sweep.search->allowance)
        return verdict;
    ask_caps_alone(earliest, group->next, windows);
    *delay = capped_verdict_lasts(&(CappedStart){&earliest->sweep, group->members, windows,
                                                 .recurs = time->recurs, .quiet = &group->quiet},
                                  *delay);
    return *delay ? verdict : VERDICT_UNDECIDED;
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

    earliest->shifted_from = earliest->capped_until = INSTANT_MIN;
    for (int i = 0; i < earliest->group_count; i++)
        binaryheap_add(queue, PointerGetDatum(&earliest->groups[i]));
    while (verdict == VERDICT_NO_FIT && !binaryheap_empty(queue)) {
        StartGroup *group = (StartGroup *)DatumGetPointer(binaryheap_remove_first(queue));
        MemoryContext caller = MemoryContextSwitchTo(scratch);
        int64 delay = 0;

        ng_check_interrupts();
        *start = group->next;
        bool is_capped = group->next < earliest->capped_until;
        verdict = is_capped ? VERDICT_NO_FIT : check(earliest, group, &delay);
        if (verdict == VERDICT_NO_FIT) {
            if (earliest->time->days)
                delay = Min(delay, request_delay_to_other_days(earliest->time, group->next));
            Instant next = Max(earliest->capped_until,
                               is_capped ? INSTANT_MIN : shift(earliest, group->next, delay));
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

/* Where it knows which groups have the start, it allows the search only their nodes. */
static Verdict find_start(Search *search, const RequestTime *time, Instant *start) {
    Earliest earliest = {start_sweep_begin(search, time), time};

    start_sweep_groups(&earliest.sweep, &search->shape->same, add_group, &earliest);
    if (earliest.sweep.needs_checking)
        return check_groups(&earliest, start);
    if (!earliest.winner_count)
        return VERDICT_NO_FIT;

    Mask *allowed = NG_NEW(Mask, fleet_block_count(search->fleet));
    NG_FOREACH (slot, earliest.winners, earliest.winner_count)
        masks_set(allowed, *slot, true);
    search->allowed = allowed;
    *start = earliest.sweep.range.end - 1;
    return VERDICT_FITS;
}

/* Caps only take starts away, and the first start without them is much quicker to find. */
static Verdict find_start_within_caps(Search *search, const RequestTime *time, Instant *start) {
    Search uncapped = *search, there = *search;

    uncapped.allowance = NULL;
    if (time->recurs || !plain_serves(search->shape) ||
        least_demand(search->fleet, search->shape).gains_from_bookings)
        return find_start(search, time, start);

    Verdict verdict = find_start(&uncapped, time, start);
    if (verdict != VERDICT_FITS)
        return verdict;
    there.windows = request_windows(time, *start);
    there.wanted = WANT_VERDICT;
    verdict = search_run(&there, &(Found){0});
    return verdict == VERDICT_NO_FIT ? find_start(search, time, start) : verdict;
}

Verdict earliest_search(Search *search, const RequestTime *time, Instant *start, Found *found) {
    Verdict verdict = VERDICT_NO_FIT;

    *start = request_next_day(time, time->start);
    search->windows = request_windows(time, *start);
    if (!search->windows.count || *start > search_last_start(search, time))
        return VERDICT_NO_FIT;

    /* A sweep whose starts need no checking would find the first start too, only more slowly. */
    bool only_sweeps = time->is_queued && !start_sweep_begin(search, time).needs_checking;
    if (!only_sweeps && search->windows.spans[search->windows.count - 1].end <= time->deadline)
        verdict = search_run(search, found);
    if (verdict != VERDICT_NO_FIT)
        return verdict;

    Search there = *search;
    verdict = (search->allowance ? find_start_within_caps : find_start)(&there, time, start);
    if (verdict != VERDICT_FITS)
        return verdict;
    there.windows = search->windows = request_windows(time, *start);
    return search->wanted == WANT_VERDICT ? verdict : search_run(&there, found);
}
