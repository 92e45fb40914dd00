#include "core/fleet/calendars/start_bins.h"

#include "core/fleet/columns/vector_set.h"

#define BIN_BITS 6
#define LAST_BIN 63

/* Both instants lie in the range. */
static uint64_t bins_between(const StartBins *bins, Instant first, Instant last) {
    return UINT64_MAX << ((first - bins->range.start) >> bins->shift) &
           UINT64_MAX >> (LAST_BIN - ((last - bins->range.start) >> bins->shift));
}

void start_bins_begin(StartBins *bins, Span range, uint32_t spare) {
    NG_ASSERT(range.start >= 0 && range.start < range.end);
    bins->range = range;
    bins->shift =
        64 - __builtin_clzll((uint64_t)(range.end - 1 - range.start) | LAST_BIN) - BIN_BITS;
    bins->open = bins_between(bins, range.start, range.end - 1);
    for (bins->digit_count = 0; spare; spare /= 2)
        bins->digits[bins->digit_count++] = spare % 2 ? UINT64_MAX : 0;
}

#ifdef __x86_64__
#include <immintrin.h>

/* Each lane has the stretch of time that one step ends, as one round of the portable loop does. */
static AVX512 uint64_t widest_bins_of(const StartBins *bins, const NodeSteps *steps,
                                      int64_t duration) {
    const __m512i ones = _mm512_set1_epi64(-1), origin = _mm512_set1_epi64(bins->range.start);
    const __m512i latest = _mm512_set1_epi64(bins->range.end - 1 - bins->range.start);
    const __m512i shift = _mm512_set1_epi64(bins->shift);
    __m512i found = _mm512_setzero_si512(), ends = found;
    unsigned blocked = 0;

    for (int step = steps->first;; step += 8) {
        unsigned left = (unsigned)(steps->count - step);
        __mmask8 present = (__mmask8)_bzhi_u32(0xFF, NG_MIN(left, 8));
        __m512i before = ends;
        unsigned ends_blocked =
            _mm_test_epi8_mask(_mm_maskz_loadu_epi8(present, steps->flags + step),
                               _mm_set1_epi8((char)steps->forbidden));

        ends = _mm512_mask_loadu_epi64(_mm512_set1_epi64(INSTANT_MAX), present, steps->at + step);
        ends = _mm512_sub_epi64(_mm512_max_epi64(ends, origin), origin);
        blocked = blocked >> 8 | ends_blocked << 1;

        __m512i first = _mm512_alignr_epi64(ends, before, 7);
        __m512i last = _mm512_min_epi64(latest, _mm512_mask_sub_epi64(_mm512_add_epi64(ends, ones),
                                                                      (__mmask8)ends_blocked, ends,
                                                                      _mm512_set1_epi64(duration)));
        __m512i last_bin = _mm512_srlv_epi64(last, shift);
        __m512i between = _mm512_and_si512(
            _mm512_sllv_epi64(ones, _mm512_srlv_epi64(first, shift)),
            _mm512_srlv_epi64(ones, _mm512_sub_epi64(_mm512_set1_epi64(LAST_BIN), last_bin)));

        found = _mm512_mask_or_epi64(
            found, _mm512_mask_cmple_epi64_mask((__mmask8)~blocked, first, last), found, between);
        if (left < 8 || steps->at[step + 7] >= bins->range.end)
            return (uint64_t)_mm512_reduce_or_epi64(found);
    }
}
#endif

/* A start in a step with room must leave the duration before the next step, if that has none. */
static __attribute__((noinline)) uint64_t
portable_bins_of(const StartBins *bins, const NodeSteps *steps, int64_t duration) {
    const Span range = bins->range;
    Instant first = range.start;
    uint64_t found = 0;
    bool has_room = true;

    for (int step = steps->first; step < steps->count && first < range.end; step++) {
        Instant end = NG_MAX(steps->at[step], range.start);
        bool next_has_room = !(steps->flags[step] & steps->forbidden);

        if (has_room) {
            Instant last = NG_MIN(end - (next_has_room ? 1 : duration), range.end - 1);
            found |= bins_between(bins, first, NG_MAX(first, last)) & -(uint64_t)(first <= last);
        }
        first = end;
        has_room = next_has_room;
    }
    return has_room && first < range.end ? found | bins_between(bins, first, range.end - 1) : found;
}

uint64_t start_bins_of(const StartBins *bins, const NodeSteps *steps, int64_t duration) {
    NG_ASSERT(duration > 0);
    if (!steps->count)
        return bins_between(bins, bins->range.start, bins->range.end - 1);
    WITH_VECTORS(VECTORS_AVX512, return widest_bins_of(bins, steps, duration));
    return portable_bins_of(bins, steps, duration);
}

Span start_bins_hull(const StartBins *bins) {
    Span range = bins->range;

    if (!bins->open)
        return (Span){range.start, range.start};

    uint64_t first = (uint64_t)__builtin_ctzll(bins->open) << bins->shift;
    uint64_t end = (uint64_t)(64 - __builtin_clzll(bins->open)) << bins->shift;
    return (Span){range.start + (int64_t)first,
                  range.start + (int64_t)NG_MIN(end, (uint64_t)(range.end - range.start))};
}
