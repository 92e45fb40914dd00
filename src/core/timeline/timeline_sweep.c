/* Sorts the ends of intervals by radix, high digits first, and sums them in order. */
#include "core/timeline/timeline_sweep.h"

#include "core/timeline/timeline_stored.h"

/* The first pass leaves buckets that fit the processor's cache. */
#define FIRST_PASS_BITS 11
#define PASS_BITS 12
#define INSERTION_MAX 24
#define PREFETCH_DISTANCE 32

typedef struct __attribute__((packed, aligned(4))) SweepEvent {
    Instant instant;
    uint32_t amounts; /* twice the index of their first word, plus one at an interval's end */
} SweepEvent;

typedef struct RadixDigit {
    Instant least;
    int shift;
    uint32_t buckets;
} RadixDigit;

static RadixDigit choose_digit(Instant least, Instant most, int bits) {
    uint64_t range = (uint64_t)most - (uint64_t)least;
    int shift = NG_MAX(magnitude_bit_length(range) - bits, 0);
    return (RadixDigit){least, shift, (uint32_t)(range >> shift) + 1};
}

static inline uint32_t bucket_of(RadixDigit digit, Instant instant) {
    return (uint32_t)(((uint64_t)instant - (uint64_t)digit.least) >> digit.shift);
}

/* Turns the size of each bucket into its start, and returns the largest. */
static uint32_t place_buckets(uint32_t *buckets, uint32_t count) {
    uint32_t start = 0, largest = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t size = buckets[i];
        buckets[i] = start;
        start += size;
        largest = NG_MAX(largest, size);
    }
    return largest;
}

/* The source may be the target. */
static void sort_by_insertion(const SweepEvent *source, SweepEvent *target, uint32_t count) {
    for (size_t i = 0; i < count; i++) {
        SweepEvent event = source[i];
        size_t at = i;
        for (; at > 0 && target[at - 1].instant > event.instant; at--)
            target[at] = target[at - 1];
        target[at] = event;
    }
}

/* Each level of recursion settles five bits or more, so there are at most thirteen. */
static void sort_events(SweepEvent *events, uint32_t count, SweepEvent *spare) {
    if (count <= INSERTION_MAX) {
        sort_by_insertion(events, events, count);
        return;
    }
    Instant least = INSTANT_MAX, most = INSTANT_MIN;
    for (uint32_t i = 0; i < count; i++) {
        least = NG_MIN(least, events[i].instant);
        most = NG_MAX(most, events[i].instant);
    }
    if (least == most)
        return;

    ng_check_interrupts();
    RadixDigit digit = choose_digit(least, most, NG_MIN(magnitude_bit_length(count), PASS_BITS));
    uint32_t *buckets = NG_NEW(uint32_t, digit.buckets);
    for (uint32_t i = 0; i < count; i++)
        buckets[bucket_of(digit, events[i].instant)]++;
    uint32_t largest = place_buckets(buckets, digit.buckets);
    for (uint32_t i = 0; i < count; i++)
        spare[buckets[bucket_of(digit, events[i].instant)]++] = events[i];
    if (largest > INSERTION_MAX)
        for (uint32_t i = 0, start = 0; i < digit.buckets; start = buckets[i++])
            if (buckets[i] - start > INSERTION_MAX)
                sort_events(spare + start, buckets[i] - start, events + start);
    sort_by_insertion(spare, events, count);
    ng_free(buckets);
}

static inline size_t next_interval(const uint64_t *words, size_t at) {
    for (at += 2; !(words[at] & SWEEP_LAST);)
        at++;
    return at + 1;
}

/* Only finite instants count, so that an unbounded interval does not squeeze the rest together. */
static RadixDigit choose_first_digit(const SweepInput *input) {
    Span finite = input->finite;
    int bits = NG_MIN(magnitude_bit_length(input->word_count / 256), FIRST_PASS_BITS);
    return input->word_count > 0 && finite.start <= finite.end
               ? choose_digit(finite.start, finite.end, NG_MAX(bits, 1))
               : choose_digit(0, 0, 1);
}

static inline uint32_t first_bucket_of(RadixDigit digit, Instant instant) {
    return instant == INSTANT_MIN ? 0 : bucket_of(digit, instant);
}

/* The first pass reads the intervals themselves, so that only one bucket needs spare room. */
static SweepEvent *sorted_events(const SweepInput *input, uint32_t *count) {
    const uint64_t *words = input->words;
    size_t word_count = input->word_count;
    RadixDigit digit = choose_first_digit(input);
    uint32_t *buckets = NG_NEW(uint32_t, digit.buckets + 1);

    for (size_t at = 0; at < word_count; at = next_interval(words, at)) {
        buckets[first_bucket_of(digit, (Instant)words[at])]++;
        if ((Instant)words[at + 1] != INSTANT_MAX)
            buckets[bucket_of(digit, (Instant)words[at + 1])]++;
    }
    SweepEvent *spare = ng_alloc(sizeof(SweepEvent) * place_buckets(buckets, digit.buckets + 1));
    *count = buckets[digit.buckets];
    SweepEvent *events = ng_alloc(sizeof(SweepEvent) * ((size_t)*count + PREFETCH_DISTANCE));
    memset(events + *count, 0, sizeof(SweepEvent) * PREFETCH_DISTANCE);

    ng_check_interrupts();
    for (size_t at = 0; at < word_count; at = next_interval(words, at)) {
        Instant start = (Instant)words[at], end = (Instant)words[at + 1];
        uint32_t amounts = (uint32_t)(at + 2) * 2;
        events[buckets[first_bucket_of(digit, start)]++] = (SweepEvent){start, amounts};
        if (end != INSTANT_MAX)
            events[buckets[bucket_of(digit, end)]++] = (SweepEvent){end, amounts + 1};
    }
    for (uint32_t i = 0, start = 0; i < digit.buckets; start = buckets[i++])
        sort_events(events + start, buckets[i] - start, spare);
    ng_free(spare);
    ng_free(buckets);
    return events;
}

static inline void apply_event(const uint64_t *words, uint32_t reference, const int *places,
                               Quantity *amounts) {
    int64_t sign = 1 - 2 * (int64_t)(reference & 1);
    uint64_t word;

    words += reference / 2;
    do {
        word = *words++;
        int64_t mantissa = ((int64_t)word >> SWEEP_MANTISSA_AT) * sign;
        unsigned shift = word % (1 << SWEEP_MANTISSA_AT) >> SWEEP_SHIFT_AT;
        unsigned term = word % (1 << SWEEP_SHIFT_AT) >> SWEEP_TERM_AT;
        amounts[places[term]] += shift < 63 ? (Quantity)mantissa * (INT64_C(1) << shift)
                                            : (Quantity)((Magnitude)mantissa << shift);
    } while (!(word & SWEEP_LAST));
}

bool timeline_sweep(const SweepInput *input, bool partial, Timeline *result, NgError *error) {
    const char **terms = NG_NEW(const char *, input->term_count);
    int *places = NG_NEW(int, input->term_count);
    Quantity *amounts = NG_NEW(Quantity, input->term_count);

    for (int place = 0; place < input->term_count; place++) {
        terms[place] = input->terms[place].name;
        places[input->terms[place].number] = place;
    }
    TimelineWriter writer = timeline_writer(terms, input->term_count);
    writer.partial = partial;

    uint32_t count;
    SweepEvent *events = sorted_events(input, &count);
    const uint64_t *words = input->words;
    for (const SweepEvent *event = events, *end = events + count; event < end; event++) {
        NG_ASSERT(event == events || event[-1].instant <= event->instant);
        __builtin_prefetch(words + event[PREFETCH_DISTANCE].amounts / 2);
        apply_event(words, event->amounts, places, amounts);
        if ((event + 1 == end || event[1].instant != event->instant) &&
            !timeline_write(&writer, event->instant, amounts, error))
            return false;
    }
    ng_free(events);
    ng_free(amounts);
    ng_free(places);
    bool finished = timeline_finish_writing(&writer, INSTANT_MAX, result, error);
    ng_free((void *)terms);
    return finished;
}
