/* Questions about a timeline. Each visits a run at most once, however long the run is. */
#include "core/timeline/timeline.h"

Resources timeline_at(const Timeline *timeline, Instant instant) {
    return timeline_resources(timeline, timeline_cursor(timeline, instant).amounts);
}

Span timeline_extent(const Timeline *timeline) {
    Span extent = ALL_TIME;
    if (timeline->step_count == 0)
        return extent;

    TimelineCursor cursor = timeline_cursor(timeline, INSTANT_MIN);
    if (timeline_run_is_zero(&cursor))
        extent.start = cursor.span.end;
    timeline_seek(&cursor, INSTANT_MAX);
    if (timeline_run_is_zero(&cursor))
        extent.end = cursor.span.start;
    return extent;
}

static Quantity *copy_amounts(const TimelineCursor *cursor) {
    size_t size = sizeof(Quantity) * cursor->term_count;
    return memcpy(ng_alloc(size), cursor->amounts, size);
}

static inline void keep_extremes(Quantity *restrict extremes, const TimelineCursor *cursor,
                                 TimelineOperator op) {
    for (ptrdiff_t term = 0; term < cursor->term_count; term++) {
        Quantity amount = cursor->amounts[term];
        if (op == TIMELINE_MAX ? amount > extremes[term] : amount < extremes[term])
            extremes[term] = amount;
    }
}

static void keep_extremes_until(Quantity *extremes, TimelineCursor *cursor, Instant end,
                                TimelineOperator op) {
    do
        keep_extremes(extremes, cursor, op);
    while (cursor->span.end < end && timeline_next(cursor));
}

Resources timeline_extreme(const Timeline *timeline, Span window, TimelineOperator op) {
    TimelineCursor cursor = timeline_cursor(timeline, window.start);
    Quantity *extremes = copy_amounts(&cursor);
    Span folded = timeline_fold_pages(&cursor, window.end, op == TIMELINE_MAX, extremes);

    timeline_seek(&cursor, window.start);
    keep_extremes_until(extremes, &cursor, NG_MIN(folded.start, window.end), op);
    if (folded.end < window.end) {
        timeline_seek(&cursor, folded.end);
        keep_extremes_until(extremes, &cursor, window.end, op);
    }
    return timeline_resources(timeline, extremes);
}

Resources timeline_sampled_max(const Timeline *timeline, Span window, int64_t step) {
    TimelineCursor cursor = timeline_cursor(timeline, window.start);
    Quantity *maxima = copy_amounts(&cursor);

    while (cursor.span.end < window.end && timeline_next(&cursor)) {
        uint64_t past_sample = span_length((Span){window.start, cursor.span.start}) % step;
        Instant end = NG_MIN(cursor.span.end, window.end);
        if (past_sample == 0 || end == INSTANT_MAX ||
            step - past_sample < span_length((Span){cursor.span.start, end}))
            keep_extremes(maxima, &cursor, TIMELINE_MAX);
    }
    return timeline_resources(timeline, maxima);
}

static bool has_room(const TimelineCursor *cursor, const Quantity *needs) {
    for (int term = 0; term < cursor->term_count; term++)
        if (cursor->amounts[term] < needs[term])
            return false;
    return true;
}

Instant timeline_first_fit(const Timeline *timeline, const Resources *need, int64_t duration,
                           Instant not_before) {
    Quantity *needs = NG_NEW(Quantity, timeline->term_count);

    for (int term = 0; term < timeline->term_count; term++)
        needs[term] = resources_amount(need, timeline->terms[term]);
    Resources known = timeline_resources(timeline, needs);
    for (int i = 0; i < need->count; i++)
        if (need->items[i].amount > 0 && resources_amount(&known, need->items[i].term) == 0)
            return INSTANT_MAX;

    TimelineCursor cursor = timeline_cursor(timeline, not_before);
    Instant start = not_before;
    do {
        if (!has_room(&cursor, needs))
            start = cursor.span.end;
        else if (cursor.span.end == INSTANT_MAX ||
                 (duration != INSTANT_MAX &&
                  (start == INSTANT_MIN ||
                   span_length((Span){start, cursor.span.end}) >= (uint64_t)duration)))
            return start;
    } while (timeline_next(&cursor));
    return INSTANT_MAX;
}
