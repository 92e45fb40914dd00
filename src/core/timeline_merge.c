/* The operations that make one timeline from others, each in a single pass. */
#include "core/timeline_stored.h"

typedef struct MergeInput {
    TimelineCursor cursor;
    int *places;       /* of its terms among the result's */
    int placed;        /* how many of them are known */
    Quantity *amounts; /* by the result's terms */
} MergeInput;

static const char *unplaced_term(const MergeInput *input) {
    const Timeline *timeline = input->cursor.timeline;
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

static inline void take_amounts(MergeInput *input) {
    for (int term = 0; term < input->placed; term++)
        input->amounts[input->places[term]] = input->cursor.amounts[term];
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

static bool write_merged(MergeInput *inputs, int count, TimelineMerge *merge,
                         TimelineWriter *writer, NgError *error) {
    Quantity *amounts = NG_NEW(Quantity, writer->term_count);
    TimelineOperator op = merge->op;

    for (Instant at = merge->window.start, next; at < merge->window.end; at = next) {
        next = INSTANT_MAX;
        for (int i = 0; i < count; i++) {
            if (inputs[i].cursor.span.end == at && timeline_next(&inputs[i].cursor))
                take_amounts(&inputs[i]);
            next = NG_MIN(next, inputs[i].cursor.span.end);
        }
        for (int term = 0; term < writer->term_count; term++) {
            Quantity amount = inputs[0].amounts[term];
            for (int i = 1; i < count; i++) {
                if (!apply(op, &amount, inputs[i].amounts[term])) {
                    merge->below_zero = at;
                    return fail_below_zero(writer->terms[term], amount, error);
                }
            }
            amounts[term] = amount;
        }
        if (!timeline_write(writer, at, amounts, error))
            return false;
    }
    ng_free(amounts);
    return true;
}

bool timeline_merge(const Timeline *timelines, int count, TimelineMerge *merge, Timeline *result,
                    NgError *error) {
    MergeInput *inputs = NG_NEW(MergeInput, count);
    int term_count = 0;

    for (int i = 0; i < count; i++) {
        inputs[i].cursor = timeline_cursor(&timelines[i], merge->window.start);
        inputs[i].places = NG_NEW(int, timelines[i].term_count);
        term_count += timelines[i].term_count;
    }
    const char **terms = NG_NEW(const char *, term_count);
    term_count = unite_terms(inputs, count, terms);
    if (!resources_check_count(term_count, error))
        return false;
    for (int i = 0; i < count; i++) {
        inputs[i].amounts = NG_NEW(Quantity, term_count);
        take_amounts(&inputs[i]);
    }

    TimelineWriter writer = timeline_writer(terms, term_count);
    writer.partial = merge->op == TIMELINE_ADD_PARTIAL;
    if (!write_merged(inputs, count, merge, &writer, error) ||
        !timeline_finish_writing(&writer, merge->window.end, result, error))
        return false;
    for (int i = 0; i < count; i++) {
        timeline_close_cursor(&inputs[i].cursor);
        ng_free(inputs[i].places);
        ng_free(inputs[i].amounts);
    }
    ng_free(inputs);
    ng_free((void *)terms);
    return true;
}

bool timeline_of_interval(Span span, const Resources *amount, Timeline *result, NgError *error) {
    const char **terms = NG_NEW(const char *, amount->count);
    Quantity *amounts = NG_NEW(Quantity, amount->count);

    for (int i = 0; i < amount->count; i++) {
        terms[i] = amount->items[i].term;
        amounts[i] = amount->items[i].amount;
    }
    TimelineWriter writer = timeline_writer(terms, amount->count);
    return (span.start >= span.end || timeline_write(&writer, span.start, amounts, error)) &&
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
