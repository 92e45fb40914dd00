#include "core/timeline/timeline_periodic.h"

#include "core/timeline/timeline_builder.h"
#include "core/timeline/timeline_stored.h"

#define PERIODIC_VERSION 1
#define ORIGIN_AT 1
#define HEADER_BYTES (PERIODIC_IDENTITY_AT + 8)

/* A hundred thousand years, so that two periods still fit an Instant. */
#define MAX_PERIOD_DAYS 36500000
#define DAY INT64_C(86400000000)

bool periodic_open(TimelineSource source, PeriodicTimeline *result, NgError *error) {
    uint8_t header[HEADER_BYTES] = {0};

    timeline_read_bytes(&source, 0, NG_MIN(sizeof(header), source.size), header);
    if (header[0] != PERIODIC_VERSION)
        return ng_fail(error, NG_BAD_BINARY,
                       "unsupported format version %d of type periodic_timeline", header[0]);
    result->origin = (Instant)timeline_load(header + ORIGIN_AT, 8);
    result->period = (int64_t)timeline_load(header + PERIODIC_IDENTITY_AT, 8);
    source.offset += HEADER_BYTES;
    source.size -= HEADER_BYTES;
    return timeline_open(source, &result->cycle, error);
}

TimelineSource periodic_store(const PeriodicTimeline *periodic) {
    const TimelineSource *cycle = &periodic->cycle.source;
    size_t size = HEADER_BYTES + cycle->size;
    uint8_t *bytes = (uint8_t *)ng_alloc(TIMELINE_HEADROOM + size) + TIMELINE_HEADROOM;

    bytes[0] = PERIODIC_VERSION;
    timeline_store(bytes + ORIGIN_AT, periodic->origin, 8);
    timeline_store(bytes + PERIODIC_IDENTITY_AT, periodic->period, 8);
    timeline_read_bytes(cycle, 0, cycle->size, bytes + HEADER_BYTES);
    return (TimelineSource){.bytes = bytes, .size = size};
}

static Instant phase_of(Instant instant, int64_t period) {
    Instant phase = instant % period;
    return phase < 0 ? phase + period : phase;
}

static bool is_bounded(Span span) {
    return instant_is_finite(span.start) && instant_is_finite(span.end);
}

static bool check_cycle(Instant origin, int64_t period, NgError *error) {
    if (period <= 0)
        return ng_fail(error, NG_INVALID, "period must be greater than zero");
    if (period > MAX_PERIOD_DAYS * DAY)
        return ng_fail(error, NG_LIMIT, "period cannot be longer than %d days", MAX_PERIOD_DAYS);
    if (!instant_is_valid(origin))
        return ng_fail(error, NG_INVALID, "origin must be finite");
    return timeline_shift_instant(&origin, period, error);
}

static bool multiply(Resources *amount, uint64_t times, NgError *error) {
    for (int i = 0; i < amount->count; i++) {
        ResourceAmount *item = &amount->items[i];
        if (!quantity_multiply(item->amount, (Quantity)times * QUANTITY_ONE, &item->amount, error))
            return ng_fail(error, error->code, "amount of \"%s\" is out of range", item->term);
    }
    return true;
}

static bool add_wrapped(TimelineBuilder *builder, Span span, Resources *amount, int64_t period,
                        NgError *error) {
    if (!is_bounded(span)) {
        ng_fail(error, NG_INVALID, "an unbounded interval cannot be summed onto a cycle");
        return ng_hint(error, "Give it a start and an end, for example with slice().");
    }
    uint64_t cycles = span_length(span) / period;
    Instant start = phase_of(span.start, period),
            end = start + (int64_t)(span_length(span) % period);

    return timeline_builder_add(builder, (Span){start, NG_MIN(end, period)}, amount, error) &&
           timeline_builder_add(builder, (Span){0, end - period}, amount, error) &&
           (cycles == 0 || (multiply(amount, cycles, error) &&
                            timeline_builder_add(builder, (Span){0, period}, amount, error)));
}

/* Takes each instant as `delta` later, for a delta within one period. */
static bool fold(const Timeline *timeline, int64_t period, int64_t delta, Timeline *cycle,
                 NgError *error) {
    TimelineBuilder builder = {0};
    TimelineCursor cursor = timeline_cursor(timeline, INSTANT_MIN);

    do {
        if (timeline_run_is_zero(&cursor))
            continue;
        Resources amount = timeline_resources(timeline, cursor.amounts);
        Span span = {cursor.span.start + delta, cursor.span.end + delta};
        if (!add_wrapped(&builder, span, &amount, period, error))
            return false;
        ng_free(amount.items);
    } while (timeline_next(&cursor));
    return timeline_builder_sum(&builder, false, cycle, error);
}

bool periodic_fold(const Timeline *timeline, Instant origin, int64_t period,
                   PeriodicTimeline *result, NgError *error) {
    *result = (PeriodicTimeline){.origin = origin, .period = period};
    return check_cycle(origin, period, error) && fold(timeline, period, 0, &result->cycle, error);
}

bool periodic_add(const PeriodicTimeline *periodic, const Timeline *addend, Instant *below_zero,
                  PeriodicTimeline *result, NgError *error) {
    Instant origin = periodic->origin;
    int64_t period = periodic->period;
    Timeline cycles[2] = {periodic->cycle};
    TimelineMerge merge = {TIMELINE_ADD_NONNEGATIVE, ALL_TIME, INSTANT_MAX};

    *result = *periodic;
    if (fold(addend, period, 0, &cycles[1], error) &&
        timeline_merge(cycles, 2, &merge, &result->cycle, error))
        return true;
    if (merge.below_zero != INSTANT_MAX)
        *below_zero = origin + phase_of(merge.below_zero - phase_of(origin, period), period);
    return false;
}

bool periodic_shift(const PeriodicTimeline *periodic, int64_t delta, PeriodicTimeline *result,
                    NgError *error) {
    int64_t period = periodic->period;

    *result = *periodic;
    return timeline_shift_instant(&result->origin, delta, error) &&
           check_cycle(result->origin, period, error) &&
           fold(&periodic->cycle, period, phase_of(delta, period), &result->cycle, error);
}

static bool check_repetitions(const PeriodicTimeline *periodic, Span window, NgError *error) {
    /* A cycle's first and last steps may be no change once it meets the next cycle. */
    uint64_t changes = NG_MAX(periodic->cycle.step_count - 2, 2);

    if (!is_bounded(window)) {
        ng_fail(error, NG_INVALID, "a slice of a periodic timeline cannot be unbounded");
        return ng_hint(error, "Give the range a start and an end.");
    }
    return span_length(window) / periodic->period <= TIMELINE_MAX_STEPS / changes ||
           timeline_fail_too_large(error);
}

bool periodic_slice(const PeriodicTimeline *periodic, Span window, Timeline *result,
                    NgError *error) {
    const Timeline *cycle = &periodic->cycle;
    TimelineCursor cursor = timeline_cursor(cycle, 0);
    int64_t period = periodic->period;

    if (cursor.span.end >= period || window.start >= window.end) {
        Resources constant = timeline_resources(cycle, cursor.amounts);
        return timeline_of_interval(window, &constant, result, error);
    }
    if (!check_repetitions(periodic, window, error))
        return false;

    TimelineWriter writer = timeline_writer(cycle->terms, cycle->term_count);
    Instant phase = phase_of(window.start, period);
    timeline_seek(&cursor, phase);
    for (__int128 at = window.start; at < window.end;) {
        if (!timeline_write(&writer, (Instant)at, cursor.amounts, error))
            return false;
        Instant next = NG_MIN(cursor.span.end, period);
        at += next - phase;
        phase = next % period;
        if (phase == 0)
            timeline_seek(&cursor, 0);
        else
            timeline_next(&cursor);
    }
    return timeline_finish_writing(&writer, window.end, result, error);
}

Resources periodic_at(const PeriodicTimeline *periodic, Instant instant) {
    return timeline_at(&periodic->cycle, phase_of(instant, periodic->period));
}

/* The samples reach every phase that differs from the first by a multiple of the common divisor. */
Resources periodic_sampled_max(const PeriodicTimeline *periodic, Instant first, int64_t step) {
    for (int64_t other = periodic->period; other != 0;) {
        int64_t remainder = step % other;
        step = other;
        other = remainder;
    }
    return timeline_sampled_max(&periodic->cycle, (Span){phase_of(first, step), periodic->period},
                                step);
}

bool periodic_extreme(const PeriodicTimeline *periodic, Span window, TimelineOperator op,
                      Resources *result, NgError *error) {
    Timeline slice = periodic->cycle;

    if (!is_bounded(window) || span_length(window) >= (uint64_t)periodic->period)
        window = (Span){0, periodic->period};
    else if (!periodic_slice(periodic, window, &slice, error))
        return false;
    *result = timeline_extreme(&slice, window, op);
    return true;
}
