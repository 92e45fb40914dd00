#include "core/caps/tally.h"

#include "core/base/sort.h"

/* Up to so many new steps are inserted one by one. */
#define FEW_STEPS 64

/* A room that no sum of saturated costs uses up. */
#define BOUNDLESS ((Quantity)1 << 125)

Span tally_range(const Quota *quota, Instant origin) {
    return span_overlap(quota->cap->during,
                        (Span){period_at(quota->period, origin).start, INSTANT_MAX});
}

static void add_step(Tally *tally, TallyStep step) {
    /* The nodes of one booking come in a row, so their steps are among the last two. */
    for (size_t i = tally->count; i > tally->sorted_count && i + 2 > tally->count; i--) {
        if (tally->steps[i - 1].at == step.at) {
            tally->steps[i - 1].edges += step.edges;
            tally->steps[i - 1].change += step.change;
            return;
        }
    }
    NG_PUSH(tally->steps, tally->count, tally->capacity, step);
}

static int compare_steps(const void *a, const void *b) {
    return NG_COMPARE(((const TallyStep *)a)->at, ((const TallyStep *)b)->at);
}

static bool is_void(const TallyStep *step) {
    return !step->edges && !step->change;
}

/* Merges a step into the first `count`, which are sorted, and returns their new number. */
static size_t insert_step(TallyStep *steps, size_t count, TallyStep step) {
    size_t low = 0;

    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (steps[middle].at < step.at)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count || steps[low].at != step.at) {
        memmove(&steps[low + 1], &steps[low], (count++ - low) * sizeof(TallyStep));
        steps[low] = (TallyStep){.at = step.at};
    }
    steps[low].edges += step.edges;
    steps[low].change += step.change;
    if (is_void(&steps[low]))
        memmove(&steps[low], &steps[low + 1], (--count - low) * sizeof(TallyStep));
    return count;
}

static void sort_steps(Tally *tally) {
    size_t kept = tally->sorted_count;

    if (tally->count - kept > FEW_STEPS) {
        ng_sort(tally->steps, tally->count, sizeof(TallyStep), compare_steps);
        kept = 0;
    }
    for (size_t i = kept; i < tally->count; i++)
        kept = insert_step(tally->steps, kept, tally->steps[i]);
    tally->count = tally->sorted_count = kept;
}

void tally_add(Tally *tally, Span span, Quantity amount, int sign) {
    if (span.start < tally->origin) {
        Magnitude length = (Magnitude)((Quantity)NG_MIN(span.end, tally->origin) - span.start);

        tally->past += (Magnitude)(sign * amount) * length;
        span.start = tally->origin;
    }
    if (span_is_empty(span))
        return;
    add_step(tally, (TallyStep){span.start, sign, sign * amount});
    if (span.end != INSTANT_MAX)
        add_step(tally, (TallyStep){span.end, sign, -sign * amount});
    if (tally->count > 2 * tally->sorted_count + 16 * (size_t)FEW_STEPS)
        sort_steps(tally);
}

void tally_settle(Tally *tally) {
    if (tally->count > tally->sorted_count)
        sort_steps(tally);
}

static Quantity saturated(Magnitude sum) {
    return (Quantity)NG_MIN(sum, (Magnitude)CAP_SATURATED);
}

static void add_up_over_time(UseLevels *use, CapPeriod period) {
    use->ever = use->past;
    for (size_t i = 0; period == PERIOD_EVER && i < use->count; i++) {
        Span step = {use->at[i], i + 1 < use->count ? use->at[i + 1] : INSTANT_MAX};
        use->ever = saturating_sum(use->ever, amount_over(use->levels[i], step));
    }
    if (period == PERIOD_EVER)
        return;
    use->sums = ng_alloc(use->count * sizeof(Magnitude));
    use->sums[0] = 0;
    for (size_t i = 1; i < use->count; i++)
        use->sums[i] = use->sums[i - 1] + (Magnitude)use->levels[i - 1] *
                                              ((uint64_t)use->at[i] - (uint64_t)use->at[i - 1]);
}

UseLevels tally_levels(const Tally *tally, const Tally *difference) {
    const Tally none = {0}, *other = difference ? difference : &none;
    size_t most = tally->count + other->count + 1;
    UseLevels use = {.count = 1,
                     .at = ng_alloc(most * sizeof(Instant)),
                     .levels = ng_alloc(most * sizeof(Quantity)),
                     .past = saturated(tally->past + other->past)};

    NG_ASSERT(tally->count == tally->sorted_count && other->count == other->sorted_count);
    use.at[0] = tally->origin;
    use.levels[0] = 0;
    for (size_t i = 0, k = 0; i < tally->count || k < other->count;) {
        bool is_own =
            k == other->count || (i < tally->count && tally->steps[i].at < other->steps[k].at);
        const TallyStep *step = is_own ? &tally->steps[i++] : &other->steps[k++];
        Quantity level = use.levels[use.count - 1] + step->change;

        use.count += step->at != use.at[use.count - 1];
        use.at[use.count - 1] = step->at;
        use.levels[use.count - 1] = level;
    }
    if (tally->quota->period != PERIOD_INSTANT)
        add_up_over_time(&use, tally->quota->period);
    return use;
}

/* An instant before the origin is taken for the origin. */
static size_t step_at(const UseLevels *use, Instant instant) {
    size_t low = 1;

    for (size_t high = use->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (use->at[middle] <= instant)
            low = middle + 1;
        else
            high = middle;
    }
    return low - 1;
}

static Magnitude sum_until(const UseLevels *use, Instant instant) {
    size_t step = step_at(use, instant);

    if (instant <= use->at[0])
        return 0;
    return use->sums[step] +
           (Magnitude)use->levels[step] * ((uint64_t)instant - (uint64_t)use->at[step]);
}

static Quantity used_in(const UseLevels *use, CapPeriod kind, Span period) {
    if (!use->count)
        return 0;
    if (kind == PERIOD_INSTANT)
        return use->levels[step_at(use, period.start)];
    if (kind == PERIOD_EVER)
        return use->ever;
    return saturating_sum(period.start < use->at[0] ? use->past : 0,
                          saturated(sum_until(use, period.end) - sum_until(use, period.start)));
}

Quantity profile_used(const UseProfile *profile, Span period) {
    return used_in(&profile->used, profile->quota->period, period);
}

Quantity profile_room(const UseProfile *profile, Span period) {
    Quantity before = used_in(&profile->before, profile->quota->period, period);

    return before == CAP_SATURATED
               ? BOUNDLESS
               : NG_MAX(profile->quota->most, before) - profile_used(profile, period);
}

static Instant next_step(const UseLevels *use, Instant instant) {
    size_t next = use->count ? step_at(use, instant) + 1 : 0;

    return next < use->count ? use->at[next] : INSTANT_MAX;
}

Instant profile_next_step(const UseProfile *profile, Instant instant) {
    return NG_MIN(next_step(&profile->used, instant), next_step(&profile->before, instant));
}

/*
 * Of the periods in which nothing changes, two in a row are enough: they are all alike, except that
 * months differ in length, and one of any two has 31 days.
 */
bool period_walk_next(PeriodWalk *walk) {
    const Quota *quota = walk->profile->quota;
    Span during = quota->cap->during, rest = {0};

    if (walk->has_begun)
        during.start = walk->until;
    for (; walk->window < walk->window_count; walk->window++) {
        rest = span_overlap(walk->windows[walk->window], during);
        if (!span_is_empty(rest))
            break;
    }
    if (walk->window == walk->window_count)
        return false;

    size_t cut_count = walk->cuts ? walk->cuts->count : 0;
    Span whole = period_at(quota->period, rest.start);
    walk->period = span_overlap(whole, quota->cap->during);
    while (walk->stretch < cut_count && walk->cuts->items[walk->stretch] <= walk->period.start)
        walk->stretch++;

    Instant cut = walk->stretch < cut_count ? walk->cuts->items[walk->stretch] : INSTANT_MAX;
    Instant change = NG_MIN(NG_MIN(cut, rest.end), profile_next_step(walk->profile, rest.start));
    bool is_even =
        whole.start == rest.start && whole.end < change && whole.start >= walk->profile->used.at[0];

    walk->has_begun = true;
    walk->until = walk->period.end;
    if (quota->period == PERIOD_INSTANT)
        walk->until = change;
    else if (is_even && walk->was_even)
        walk->until = change == INSTANT_MAX ? change : period_at(quota->period, change - 1).start;
    walk->was_even = is_even && walk->until == walk->period.end;
    return true;
}

void profile_add_excess(const UseProfile *profile, const Spans *windows, Spans *excess) {
    bool was_exceeded = false;

    for (PeriodWalk walk = {profile, windows->items, .window_count = windows->count};
         period_walk_next(&walk);) {
        bool is_exceeded = profile_room(profile, walk.period) < 0;

        if (is_exceeded)
            spans_add(excess, (Span){walk.period.start, walk.until});
        else if (was_exceeded && walk.until > walk.period.end &&
                 profile->quota->period == PERIOD_MONTH)
            spans_add(excess, (Span){walk.period.end, walk.until});
        was_exceeded = is_exceeded;
    }
}
