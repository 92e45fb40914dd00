/* The operations that make one timeline from others, each in a single pass. */
#include "core/timeline/timeline_stored.h"

typedef struct MergeInput {
    const Timeline *timeline;
    int *places; /* of its terms among the result's */
    int placed;  /* how many of them are known */
} MergeInput;

static const char *unplaced_term(const MergeInput *input) {
    const Timeline *timeline = input->timeline;
    return input->placed < timeline->term_count ? timeline->terms[input->placed] : NULL;
}

static int unite_terms(MergeInput *inputs, int count, const char **terms) {
    for (int united = 0;; united++) {
        const char *least = NULL;
        for (int i = 0; i < count; i++) {
            const char *term = unplaced_term(&inputs[i]);
            if (term && (!least || strcmp(term, least) < 0))
                least = term;
        }
        if (!least)
            return united;
        terms[united] = least;
        for (int i = 0; i < count; i++) {
            const char *term = unplaced_term(&inputs[i]);
            if (term && strcmp(term, least) == 0)
                inputs[i].places[inputs[i].placed++] = united;
        }
    }
}

/* False where the operator forbids the result. */
static inline bool apply(TimelineOperator op, Quantity *left, Quantity right) {
    switch (op) {
    case TIMELINE_MIN:
        *left = NG_MIN(*left, right);
        return true;
    case TIMELINE_MAX:
        *left = NG_MAX(*left, right);
        return true;
    case TIMELINE_SUBTRACT:
    case TIMELINE_SUBTRACT_NONNEGATIVE:
        *left -= right;
        return op == TIMELINE_SUBTRACT || *left >= 0;
    default:
        *left += right;
        return op != TIMELINE_ADD_NONNEGATIVE || right >= 0 || *left >= 0;
    }
}

static bool fail_below_zero(const char *term, Quantity amount, NgError *error) {
    NgText lacking = {0};
    resources_print_amount(&lacking, term, -amount);
    return ng_fail(error, NG_INVALID, "amount of \"%s\" would go below zero by %s", term,
                   lacking.data);
}

static inline __attribute__((always_inline)) bool
write_merged(TimelineCursor *cursors, int count, TimelineOperator op, TimelineMerge *merge,
             TimelineWriter *writer, NgError *error) {
    const TimelineCursor *end = cursors + count;
    ptrdiff_t term_count = writer->term_count;

    for (Instant at = merge->window.start, next; at < merge->window.end; at = next) {
        next = INSTANT_MAX;
        for (TimelineCursor *cursor = cursors; cursor < end; cursor++) {
            timeline_move_to(cursor, at);
            next = NG_MIN(next, cursor->span.end);
        }
        for (ptrdiff_t term = 0; term < term_count; term++) {
            Quantity amount = cursors->amounts[term];
            for (const TimelineCursor *cursor = cursors + 1; cursor < end; cursor++) {
                if (!apply(op, &amount, cursor->amounts[term])) {
                    merge->below_zero = at;
                    return fail_below_zero(writer->terms[term], amount, error);
                }
            }
            writer->amounts[term] = amount;
        }
        if (!timeline_write_step(writer, at, error))
            return false;
    }
    return true;
}

/* Sums get a loop of their own, since this is the part of an aggregate that is not parallel. */
static bool write_all(TimelineCursor *cursors, int count, TimelineMerge *merge,
                      TimelineWriter *writer, NgError *error) {
    if (merge->op == TIMELINE_ADD)
        return write_merged(cursors, count, TIMELINE_ADD, merge, writer, error);
    return write_merged(cursors, count, merge->op, merge, writer, error);
}

bool timeline_merge(const Timeline *timelines, int count, TimelineMerge *merge, Timeline *result,
                    NgError *error) {
    MergeInput *inputs = NG_NEW(MergeInput, count);
    int term_count = 0;

    for (int i = 0; i < count; i++) {
        inputs[i].timeline = &timelines[i];
        inputs[i].places = NG_NEW(int, timelines[i].term_count);
        term_count += timelines[i].term_count;
    }
    const char **terms = NG_NEW(const char *, term_count);
    term_count = unite_terms(inputs, count, terms);
    if (!resources_check_count(term_count, error))
        return false;

    TimelineCursor *cursors = NG_NEW(TimelineCursor, count);
    for (int i = 0; i < count; i++)
        cursors[i] =
            timeline_wider_cursor(&timelines[i], inputs[i].places, term_count, merge->window.start);

    TimelineWriter writer = timeline_writer(terms, term_count);
    writer.partial = merge->op == TIMELINE_ADD_PARTIAL;
    if (!write_all(cursors, count, merge, &writer, error) ||
        !timeline_finish_writing(&writer, merge->window.end, result, error))
        return false;
    for (int i = 0; i < count; i++) {
        timeline_close_cursor(&cursors[i]);
        ng_free(inputs[i].places);
    }
    ng_free(cursors);
    ng_free(inputs);
    ng_free((void *)terms);
    return true;
}

bool timeline_of_interval(Span span, const Resources *amount, Timeline *result, NgError *error) {
    const char **terms = NG_NEW(const char *, amount->count);
    TimelineWriter writer = timeline_writer(terms, amount->count);

    for (int i = 0; i < amount->count; i++) {
        terms[i] = amount->items[i].term;
        writer.amounts[i] = amount->items[i].amount;
    }
    return (span.start >= span.end || timeline_write_step(&writer, span.start, error)) &&
           timeline_finish_writing(&writer, span.end, result, error);
}

bool timeline_shift_instant(Instant *instant, int64_t delta, NgError *error) {
    if (!instant_is_finite(*instant))
        return true;
    if (!instant_is_valid((__int128)*instant + delta))
        return ng_fail(error, NG_OUT_OF_RANGE, "timeline would reach past the range of timestamps");
    *instant += delta;
    return true;
}

bool timeline_shift(const Timeline *timeline, int64_t delta, Timeline *result, NgError *error) {
    TimelineWriter writer = timeline_writer(timeline->terms, timeline->term_count);
    TimelineCursor cursor = timeline_cursor(timeline, INSTANT_MIN);

    do {
        Instant start = cursor.span.start;
        if (!timeline_shift_instant(&start, delta, error) ||
            !timeline_write(&writer, start, cursor.amounts, error))
            return false;
    } while (timeline_next(&cursor));
    return timeline_finish_writing(&writer, INSTANT_MAX, result, error);
}
