#include "core/timeline/timeline_builder.h"

#include "core/values/resources_packed.h"

#define DEFAULT_WORD_LIMIT ((size_t)1 << 24)
#define MAX_WORDS_PER_AMOUNT 3

/* A long timeline is merged rather than sorted again, while there are few enough to merge. */
#define PART_MIN_STEPS 1024
#define MAX_ADDED_PARTS (TIMELINE_BUILDER_MAX_PARTS / 2)

_Static_assert(PACKED_SHORT_SIZE * 8 <= SWEEP_MANTISSA_BITS, "a short amount takes one word");

/* The term's number, or -1 past the limit. */
static int find_term(TimelineBuilder *builder, const char *name, NgError *error) {
    int low = 0, high = builder->pending.term_count;

    while (low < high) {
        int middle = (low + high) / 2;
        int order = strcmp(builder->pending.terms[middle].name, name);
        if (order == 0)
            return builder->pending.terms[middle].number;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    int term = builder->pending.term_count;
    if (!resources_check_count(term + 1, error))
        return -1;
    size_t length = strlen(name);
    NG_PUSH(builder->pending.terms, builder->pending.term_count, builder->pending.term_capacity,
            (SweepTerm){0});
    memmove(builder->pending.terms + low + 1, builder->pending.terms + low,
            sizeof(SweepTerm) * (term - low));
    builder->pending.terms[low] = (SweepTerm){ng_copy_text(name, length), (int)length + 1, term};
    return term;
}

/* Makes room for an interval, and returns where its amounts go. */
static inline uint64_t *begin_interval(TimelineBuilder *builder, size_t amount_count) {
    size_t needed = builder->pending.word_count + 2 + amount_count * MAX_WORDS_PER_AMOUNT;

    if (needed > builder->pending.word_capacity) {
        builder->pending.word_capacity = NG_MAX(needed, builder->pending.word_capacity * 2);
        builder->pending.words =
            ng_realloc(builder->pending.words, sizeof(uint64_t) * builder->pending.word_capacity);
    }
    return builder->pending.words + builder->pending.word_count + 2;
}

static uint64_t *put_amount(uint64_t *at, int term, Quantity amount) {
    Magnitude magnitude = quantity_magnitude(amount);

    for (int shift = 0; magnitude; shift += SWEEP_MANTISSA_BITS) {
        int64_t digits = (int64_t)(magnitude % ((Magnitude)1 << SWEEP_MANTISSA_BITS));
        if (digits)
            *at++ = sweep_word(term, shift, amount < 0 ? -digits : digits);
        magnitude >>= SWEEP_MANTISSA_BITS;
    }
    return at;
}

static void add_part(TimelineBuilder *builder, Timeline part) {
    NG_PUSH(builder->parts, builder->part_count, builder->part_capacity, part);
}

/* Keeps memory in proportion to the sum, however many intervals go into it. */
static bool condense(TimelineBuilder *builder, NgError *error) {
    bool full = builder->part_count + 1 == TIMELINE_BUILDER_MAX_PARTS;
    Timeline part;

    if (!(full ? timeline_builder_sum(builder, true, &part, error)
               : timeline_sweep(&builder->pending, true, &part, error)))
        return false;
    while (full && builder->part_count > 0)
        timeline_free(&builder->parts[--builder->part_count]);
    add_part(builder, part);
    builder->pending.word_count = 0;
    return true;
}

/* Extends `finite` to the finite ends of a span that is not empty. */
static inline void widen(Span *finite, Span span) {
    finite->start = NG_MIN(finite->start, span.start == INSTANT_MIN ? span.end : span.start);
    finite->end = NG_MAX(finite->end, span.end == INSTANT_MAX ? span.start : span.end);
}

static inline bool end_interval(TimelineBuilder *builder, Span span, uint64_t *end,
                                NgError *error) {
    uint64_t *interval = builder->pending.words + builder->pending.word_count;

    if (span.start >= span.end || end == interval + 2)
        return true;
    if (builder->pending.word_count == 0)
        builder->pending.finite = (Span){INSTANT_MAX, INSTANT_MIN};
    widen(&builder->pending.finite, span);
    interval[0] = (uint64_t)span.start;
    interval[1] = (uint64_t)span.end;
    end[-1] |= SWEEP_LAST;
    builder->pending.word_count = end - builder->pending.words;
    return builder->pending.word_count <
               (builder->word_limit ? builder->word_limit : DEFAULT_WORD_LIMIT) ||
           condense(builder, error);
}

bool timeline_builder_add(TimelineBuilder *builder, Span span, const Resources *amount,
                          NgError *error) {
    uint64_t *at = begin_interval(builder, amount->count);

    for (int i = 0; i < amount->count; i++) {
        int term = find_term(builder, amount->items[i].term, error);
        if (term < 0)
            return false;
        at = put_amount(at, term, amount->items[i].amount);
    }
    return end_interval(builder, span, at, error);
}

/* NULL unless all of the terms are known and each amount is short. */
static inline uint64_t *put_packed(TimelineBuilder *builder, PackedScan scan) {
    uint64_t *at = begin_interval(builder, scan.term_count);
    const SweepTerm *term = builder->pending.terms;

    for (int left = builder->pending.term_count; left > 0 && scan.at < scan.end; left--, term++) {
        int64_t digits;
        int shift;

        if (!packed_take_term(&scan, term->name, term->size))
            continue;
        if (!packed_take_short_amount(&scan, &digits, &shift))
            return NULL;
        *at++ = sweep_word(term->number, shift, digits);
    }
    return scan.at == scan.end ? at : NULL;
}

bool timeline_builder_add_packed(TimelineBuilder *builder, Span span, const char *bytes,
                                 size_t length, NgError *error) {
    PackedScan scan;
    uint64_t *end = packed_open(bytes, length, &scan) ? put_packed(builder, scan) : NULL;

    if (end)
        return end_interval(builder, span, end, error);

    Resources amount;
    if (!resources_unpack(bytes, length, &amount, error) ||
        !timeline_builder_add(builder, span, &amount, error))
        return false;
    ng_free(amount.items);
    return true;
}

bool timeline_builder_add_timeline(TimelineBuilder *builder, const Timeline *timeline,
                                   NgError *error) {
    if (timeline->step_count >= PART_MIN_STEPS && builder->part_count < MAX_ADDED_PARTS) {
        add_part(builder, timeline_copy(timeline));
        return true;
    }
    int *terms = NG_NEW(int, timeline->term_count);
    for (int i = 0; i < timeline->term_count; i++) {
        terms[i] = find_term(builder, timeline->terms[i], error);
        if (terms[i] < 0)
            return false;
    }

    TimelineCursor cursor = timeline_cursor(timeline, INSTANT_MIN);
    do {
        uint64_t *at = begin_interval(builder, timeline->term_count);
        for (int i = 0; i < timeline->term_count; i++)
            at = put_amount(at, terms[i], cursor.amounts[i]);
        if (!end_interval(builder, cursor.span, at, error))
            return false;
    } while (timeline_next(&cursor));
    timeline_close_cursor(&cursor);
    ng_free(terms);
    return true;
}

bool timeline_builder_sum(const TimelineBuilder *builder, bool partial, Timeline *result,
                          NgError *error) {
    if (builder->part_count == 0)
        return timeline_sweep(&builder->pending, partial, result, error);

    Timeline parts[TIMELINE_BUILDER_MAX_PARTS];
    Timeline *swept = &parts[builder->part_count];
    TimelineMerge merge = {.op = partial ? TIMELINE_ADD_PARTIAL : TIMELINE_ADD, .window = ALL_TIME};

    NG_ASSERT(builder->part_count < TIMELINE_BUILDER_MAX_PARTS);
    memcpy(parts, builder->parts, sizeof(Timeline) * builder->part_count);
    if (!timeline_sweep(&builder->pending, true, swept, error) ||
        !timeline_merge(parts, builder->part_count + (swept->step_count > 0), &merge, result,
                        error))
        return false;
    timeline_free(swept);
    return true;
}
