#include "placement/earliest/capped_starts.h"

#include "placement/choice/metering.h"
#include "placement/choice/search_run.h"
#include "placement/choice/shaped.h"

/* Each move of the start costs so much of the search budget, so that no walk is endless. */
#define STEPS_PER_MOVE 200

/* The least delays at which an edge of a window passes something that a cap depends on. */
typedef struct Moves {
    const CappedStart *start;
    int64 to_change; /* A step in a quota's use, or the edge of a cap's own time. */
    int64 to_period;
    int64 to_step;     /* A step in the use of hours that changes only the sum of its period. */
    CapPeriod longest; /* Of the periods that repeat. */
    bool has_hours;
} Moves;

static void approach(int64 *delay, Instant edge, Instant change) {
    if (change != INSTANT_MAX && edge != INSTANT_MAX && change > edge)
        *delay = Min(*delay, change - edge);
}

/* A window contains an instant from when its end passes that until its start does. */
static void pass_instant(Moves *moves, Span window, Instant instant) {
    approach(&moves->to_change, window.start, instant);
    if (!moves->start->has_fixed_end && window.end != INSTANT_MAX)
        approach(&moves->to_change, window.end - 1, instant);
}

static void pass_cap(Moves *moves, const Cap *cap, Instant now) {
    const Windows *windows = &moves->start->windows;

    NG_FOREACH (window, windows->spans, windows->count) {
        pass_instant(moves, *window, cap->during.start);
        pass_instant(moves, *window, cap->during.end);
        pass_instant(moves, *window, instant_after(now, cap->max_ahead));
        if (moves->start->has_fixed_end && cap->max_duration != INSTANT_MAX)
            approach(&moves->to_change, window->start, window->end - cap->max_duration);
    }
}

/*
 * A quota on use at one instant can come to refuse only as the window's end reaches a step, and
 * come to allow only as its start passes one.
 */
static void pass_gauge(Moves *moves, const UseProfile *profile, bool minds_runs) {
    const CappedStart *start = moves->start;
    CapPeriod period = profile->quota->period;
    bool minds_end = !start->has_fixed_end && (start->fits || period != PERIOD_INSTANT);
    Span during = profile->quota->cap->during;
    int64 *to_step = period == PERIOD_INSTANT || minds_runs ? &moves->to_change : &moves->to_step;

    NG_FOREACH (window, start->windows.spans, start->windows.count) {
        bool has_end = minds_end && window->end != INSTANT_MAX;

        if (window->start >= during.end || window->end < during.start)
            continue;
        approach(to_step, window->start, profile_next_step(profile, window->start));
        if (has_end)
            approach(to_step, window->end - 1, profile_next_step(profile, window->end - 1));
        moves->has_hours |= period != PERIOD_INSTANT;
        if (period == PERIOD_INSTANT || period == PERIOD_EVER)
            continue;
        moves->longest = Max(moves->longest, period);
        approach(&moves->to_period, window->start, period_at(period, window->start).end);
        if (has_end)
            approach(&moves->to_period, window->end, period_at(period, window->end).end);
    }
}

static void pass_values(Moves *moves, const Metering *metering, const MeteredCap *cap) {
    const Fleet *fleet = metering->search->fleet;
    GroupMembers members = moves->start->members;
    bool is_whole_fleet = !members.slots || metering->held.count;
    uint32_t count = is_whole_fleet ? fleet->root->slot_count : members.count;
    KeyTable values = {.width = 1};
    ListCell *cell;

    for (uint32_t i = 0; i < count && (cap->cap->per || !values.count); i++) {
        Codes codes = metering_values(metering, cap, is_whole_fleet ? i : members.slots[i]);

        ng_check_interrupts_at(i);
        NG_FOREACH (code, codes.items, codes.count)
            key_table_add(&values, code);
    }
    if (values.count)
        pass_cap(moves, cap->cap, metering->search->now);
    foreach (cell, cap->quotas)
        NG_FOREACH (value, values.keys, values.count)
            pass_gauge(moves, &metering_gauge(metering, lfirst(cell), *value)->profile,
                       metering_minds_runs(metering, lfirst(cell)));
}

static Search search_at(const StartSweep *sweep, Windows windows) {
    Search search = *sweep->search;

    search.windows = windows;
    search.wanted = WANT_VERDICT;
    return search;
}

static Verdict search_members(const CappedStart *start, Search search) {
    StartSweep sweep = *start->sweep;

    if (start->members.slots) {
        sweep.search = &search;
        return start_sweep_search(&sweep, start->members, start->windows);
    }
    search.pretend_idle = true;
    return search_run(&search, &(Found){0});
}

Verdict capped_search_idle(const StartSweep *sweep, Windows windows) {
    return search_members(&(CappedStart){sweep}, search_at(sweep, windows));
}

/* Whether one search shows that the verdict is the same at every delay up to this one. */
static bool holds_through(const CappedStart *start, int64 delay) {
    Search search = search_at(start->sweep, start->windows);

    search.slide = (WindowSlide){delay, start->has_fixed_end ? 0 : delay, start->fits};
    return search_members(start, search) == (start->fits ? VERDICT_FITS : VERDICT_NO_FIT);
}

static int64 bisect(const CappedStart *start, int64 most) {
    int64 low = 0, high = most - 1;

    if (high == 0 || holds_through(start, high))
        return most;
    while (high - low > 1) {
        int64 middle = low + (high - low) / 2;
        *(holds_through(start, middle) ? &low : &high) = middle;
    }
    return high;
}

/* After so long, the periods have lain in the windows in every way that they can. */
static int64 calendar_cycle(CapPeriod period, Span window) {
    if (period != PERIOD_MONTH)
        return (period == PERIOD_DAY ? 2 : 15) * CAP_DAY;
    return (window.end == INSTANT_MAX || window.end - window.start <= 28 * CAP_DAY ? 430 : 3000) *
           CAP_DAY;
}

/*
 * Once the verdict has stood through a cycle of the calendar, it stands until a window comes within
 * a period of the next change.
 */
static int64 skip_quiet_time(const Moves *moves, int64 delay, int64 to_change) {
    const CappedStart *start = moves->start;
    Span window = start->windows.spans[0];
    int64 margin = 32 * CAP_DAY;
    QuietRun *quiet = start->quiet;

    if (quiet->until != window.start || quiet->fits != start->fits)
        *quiet = (QuietRun){window.start, .fits = start->fits};
    if (window.start - quiet->since > calendar_cycle(moves->longest, window) + margin &&
        !start->recurs && !start->has_fixed_end)
        delay = Max(delay, to_change == INSTANT_MAX ? INSTANT_MAX : to_change - margin);
    quiet->until = delay < to_change ? instant_after(window.start, delay) : INSTANT_MIN;
    return delay;
}

int64 capped_verdict_lasts(const CappedStart *start, int64 most) {
    Search search = search_at(start->sweep, start->windows), uncapped = search;
    Moves moves = {start, INSTANT_MAX, INSTANT_MAX, INSTANT_MAX};
    ListCell *cell;

    uncapped.allowance = NULL;
    if (!start->fits && start->members.slots && !start->sweep->least.gains_from_bookings &&
        search_members(start, uncapped) == VERDICT_NO_FIT)
        return most;

    const Metering *metering = metering_begin(&search);
    foreach (cell, metering->caps)
        pass_values(&moves, metering, lfirst(cell));

    int64 to_change = Min(most, moves.to_change), delay = Min(to_change, moves.to_period);
    if (!moves.has_hours)
        return delay;
    if (!shaped_spend(&search, STEPS_PER_MOVE))
        return 0;

    /* A window that meets nothing any more costs the same wherever it lies. */
    delay = delay == INSTANT_MAX ? delay : bisect(start, delay);
    return moves.longest ? skip_quiet_time(&moves, delay, Min(to_change, moves.to_step)) : delay;
}
