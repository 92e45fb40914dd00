/* A step function from time to resources, read in place from its stored bytes. */
#ifndef NODEGROUP_TIMELINE_H
#define NODEGROUP_TIMELINE_H

#include "core/base/spans.h"
#include "core/values/resources.h"

#define TIMELINE_MAX_STEPS 50000000
#define TIMELINE_MAX_BYTES 1000000000

/* The finite instants that timestamptz can hold. INSTANT_MIN and INSTANT_MAX mean no bound. */
#define TIMELINE_FIRST_INSTANT INT64_C(-211813488000000000)
#define TIMELINE_LAST_INSTANT INT64_C(9223371331199999999)

/* The bytes of a timeline that was made here follow so many spare ones, for the host's header. */
#define TIMELINE_HEADROOM 4

static inline bool instant_is_finite(Instant instant) {
    return instant != INSTANT_MIN && instant != INSTANT_MAX;
}

static inline bool instant_is_valid(__int128 instant) {
    return instant >= TIMELINE_FIRST_INSTANT && instant <= TIMELINE_LAST_INSTANT;
}

/* Bytes in memory or, where `fetch` is set, ones that are fetched a piece at a time. */
typedef struct TimelineSource {
    const uint8_t *bytes;
    void (*fetch)(void *state, size_t offset, size_t length, uint8_t *into);
    void *state;
    size_t offset, size;
} TimelineSource;

/* Equal functions have equal bytes. */
typedef struct Timeline {
    TimelineSource source;
    int step_count; /* the instants at which an amount changes */
    int term_count;
    const char **terms; /* in byte order; none is zero throughout */
} Timeline;

/* Trusts the bytes, but for their version. */
bool timeline_open(TimelineSource source, Timeline *result, NgError *error);

/* A copy that shares nothing, and the end of one such or of a result of the functions below. */
Timeline timeline_copy(const Timeline *timeline);
void timeline_free(Timeline *timeline);

/* Visits the maximal runs, the zero ones too, so that they cover all time. */
typedef struct TimelineCursor {
    Span span;
    const Quantity *amounts; /* one for each term, until the cursor moves */
    ptrdiff_t term_count;

    /* Runs are decoded several at a time, into rows of their amounts and then their end. */
    const Quantity *rows_end;
    struct TimelinePage *page;
} TimelineCursor;

/* These find the run that holds the instant, in logarithmic time. */
TimelineCursor timeline_cursor(const Timeline *timeline, Instant instant);
void timeline_seek(TimelineCursor *cursor, Instant instant);

/* The same over more terms, among which `places` says where the timeline's own are. */
TimelineCursor timeline_wider_cursor(const Timeline *timeline, const int *places, int term_count,
                                     Instant instant);

void timeline_decode_ahead(TimelineCursor *cursor);

/*
 * Moves to an instant within the run or at its end, and starts the span there. A merge cannot
 * foresee which of its cursors moves on, so that takes no branch.
 */
static inline void timeline_move_to(TimelineCursor *cursor, Instant instant) {
    ptrdiff_t moves = -(ptrdiff_t)(cursor->span.end == instant);

    NG_ASSERT(instant >= cursor->span.start && instant <= cursor->span.end);
    cursor->amounts += moves & (cursor->term_count + 1);
    if (cursor->amounts == cursor->rows_end)
        timeline_decode_ahead(cursor);
    cursor->span = (Span){instant, (Instant)cursor->amounts[cursor->term_count]};
}

/* False, and no move, from the last run. */
static inline bool timeline_next(TimelineCursor *cursor) {
    if (cursor->span.end == INSTANT_MAX)
        return false;
    timeline_move_to(cursor, cursor->span.end);
    return true;
}

/*
 * Widens the extremes, one for each term, by the pages after the cursor's that end by `end`, and
 * returns the time that those cover. It decodes no run, and the cursor must then be set by a seek.
 */
Span timeline_fold_pages(TimelineCursor *cursor, Instant end, bool greatest, Quantity *extremes);

void timeline_close_cursor(TimelineCursor *cursor);
bool timeline_run_is_zero(const TimelineCursor *cursor);

/* The names point into the timeline. */
Resources timeline_resources(const Timeline *timeline, const Quantity *amounts);

typedef enum TimelineOperator {
    TIMELINE_ADD,
    TIMELINE_SUBTRACT,
    TIMELINE_MIN,
    TIMELINE_MAX,
    TIMELINE_SUBTRACT_NONNEGATIVE, /* fails on any negative result */
    TIMELINE_ADD_NONNEGATIVE,      /* fails where it lowers an amount to below zero */
    TIMELINE_ADD_PARTIAL,          /* part of a sum, and so not held to QUANTITY_MAX */
} TimelineOperator;

typedef struct TimelineMerge {
    TimelineOperator op;
    Span window;        /* the result is zero outside */
    Instant below_zero; /* set with an NG_INVALID error */
} TimelineMerge;

/* Folds from the left. One input gives its slice. */
bool timeline_merge(const Timeline *timelines, int count, TimelineMerge *merge, Timeline *result,
                    NgError *error);
bool timeline_of_interval(Span span, const Resources *amount, Timeline *result, NgError *error);
bool timeline_shift(const Timeline *timeline, int64_t delta, Timeline *result, NgError *error);

/* Fails outside the range of timestamptz. An infinite instant stays as it is. */
bool timeline_shift_instant(Instant *instant, int64_t delta, NgError *error);

Resources timeline_at(const Timeline *timeline, Instant instant);

/* From the first amount that is not zero to the end of the last; ALL_TIME if there is none. */
Span timeline_extent(const Timeline *timeline);

/* Term by term, by TIMELINE_MIN or TIMELINE_MAX, over a window that is not empty. */
Resources timeline_extreme(const Timeline *timeline, Span window, TimelineOperator op);

/* Over window.start, which is finite, and every `step` after it within the window. */
Resources timeline_sampled_max(const Timeline *timeline, Span window, int64_t step);

/* INSTANT_MAX for never. A duration of INSTANT_MAX is endless, and one of 0 an instant. */
Instant timeline_first_fit(const Timeline *timeline, const Resources *need, int64_t duration,
                           Instant not_before);

#endif
