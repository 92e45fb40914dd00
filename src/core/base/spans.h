/* Lists of stretches of time, in local memory. */
#ifndef NODEGROUP_SPANS_H
#define NODEGROUP_SPANS_H

#include "core/base/base.h"

static inline bool span_is_empty(Span span) {
    return span.start >= span.end;
}

/* It is exact even where the difference does not fit a signed number. */
static inline uint64_t span_length(Span span) {
    return (uint64_t)span.end - (uint64_t)span.start;
}

/* If they do not overlap, its start is not before its end. */
static inline Span span_overlap(Span a, Span b) {
    return (Span){NG_MAX(a.start, b.start), NG_MIN(a.end, b.end)};
}

/* The shortest span that covers both. An empty one counts for nothing. */
static inline Span span_hull(Span a, Span b) {
    if (a.start >= a.end || b.start >= b.end)
        return a.start < a.end ? a : b;
    return (Span){NG_MIN(a.start, b.start), NG_MAX(a.end, b.end)};
}

#define ALL_TIME ((Span){INSTANT_MIN, INSTANT_MAX})

/* Starts zeroed. */
typedef struct Spans {
    size_t count, capacity;
    Span *items;
} Spans;

static inline void spans_add(Spans *spans, Span span) {
    NG_PUSH(spans->items, spans->count, spans->capacity, span);
}

static inline void spans_add_all(Spans *spans, const Spans *more) {
    NG_FOREACH (span, more->items, more->count)
        spans_add(spans, *span);
}

/* Where so many more can be written. */
static inline Span *spans_reserve(Spans *spans, size_t more) {
    if (spans->count + more > spans->capacity) {
        spans->capacity = 2 * (spans->count + more);
        spans->items = ng_realloc(spans->items, spans->capacity * sizeof(Span));
    }
    return spans->items + spans->count;
}

/* Sorts, and joins those that overlap or touch. */
void spans_merge(Spans *spans);

/* What is left of the spans. Both lists ascend without overlap, and spans that touch stay apart. */
Spans spans_without(const Spans *spans, const Spans *removed);

/* What the spans have in common with the others, under the same conditions. */
Spans spans_within(const Spans *spans, const Spans *others);

static inline Spans spans_cut_to(const Spans *spans, Span range) {
    return spans_within(spans, &(Spans){!span_is_empty(range), 1, &range});
}

/* Of merged spans, the first that ends after the instant, or NULL. */
const Span *spans_ending_after(const Spans *spans, Instant instant);

/* Adds the starts within `range` from which `duration` passes without meeting a merged span. */
void spans_add_clear_starts(Spans *starts, const Spans *blocked, int64_t duration, Span range);

/*
 * The instants in `range` that at least `depth` of the spans contain, merged. With `first_only` it
 * may leave out all but the first of them. The spans lie within the range, and are used up.
 */
Spans spans_deep_enough(Spans *spans, uint32_t depth, Span range, bool first_only);

#endif
