#include "core/fleet/masks.h"

#include <math.h>

#include "core/fleet/vector_set.h"

/* No compiler turns the plain loops into a compare and a move of sign bits, hence the intrinsics.
 */
#ifdef __x86_64__
#include <immintrin.h>

/* `lanes` gives the bits of so many slots, from `at` on. */
#define KEEP_LANES(mask, width, lanes)                                                             \
    for (size_t word = 0; word < BLOCK_WORDS; word++) {                                            \
        uint64_t bits = 0;                                                                         \
        _Pragma("GCC unroll 16") for (size_t bit = 0; bit < 64; bit += (width)) {                  \
            size_t at = word * 64 + bit;                                                           \
            bits |= (uint64_t)(uint32_t)(lanes) << bit;                                            \
        }                                                                                          \
        (mask)->words[word] &= bits;                                                               \
    }

static inline AVX2 __m256i load(const void *values) {
    return _mm256_loadu_si256(values);
}

static inline AVX2 int shorts_above(const int16_t *values, __m256i bounds) {
    __m256i packed = _mm256_packs_epi16(_mm256_cmpgt_epi16(load(values), bounds),
                                        _mm256_cmpgt_epi16(load(values + 16), bounds));
    return _mm256_movemask_epi8(_mm256_permute4x64_epi64(packed, 0xD8));
}

static AVX2 void wide_above(Mask *masks, const int16_t *const *pages, uint32_t count,
                            int16_t bound) {
    __m256i bounds = _mm256_set1_epi16(bound);
    for (uint32_t i = 0; i < count; i++) {
        const int16_t *values = pages[i];
        KEEP_LANES(&masks[i], 32, shorts_above(values + at, bounds))
    }
}

static AVX2 void wide_below(Mask *mask, const double *values, double bound) {
    __m256d bounds = _mm256_set1_pd(bound);
    KEEP_LANES(mask, 4,
               _mm256_movemask_pd(_mm256_cmp_pd(_mm256_loadu_pd(values + at), bounds, _CMP_LT_OQ)))
}

static AVX2 void wide_before(Mask *mask, const Instant *values, Instant bound) {
    __m256i bounds = _mm256_set1_epi64x(bound);
    KEEP_LANES(
        mask, 4,
        _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_cmpgt_epi64(bounds, load(values + at)))))
}

static AVX2 void wide_other_than(Mask *mask, const uint32_t *values, uint32_t value) {
    __m256i same = _mm256_set1_epi32((int)value);
    KEEP_LANES(
        mask, 8,
        0xFF ^ _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(load(values + at), same))))
}

static AVX2 void wide_true(Mask *mask, const double *values) {
    KEEP_LANES(mask, 4,
               _mm256_movemask_pd(
                   _mm256_cmp_pd(_mm256_loadu_pd(values + at), _mm256_setzero_pd(), _CMP_NEQ_OQ)))
}

static AVX512 void widest_above(Mask *masks, const int16_t *const *pages, uint32_t count,
                                int16_t bound) {
    __m512i bounds = _mm512_set1_epi16(bound);
    for (uint32_t i = 0; i < count; i++) {
        const int16_t *values = pages[i];
        KEEP_LANES(&masks[i], 32, _mm512_cmplt_epi16_mask(bounds, _mm512_loadu_si512(values + at)))
    }
}

/* The 16 bits of the slots from `at` on. */
static inline __mmask16 lanes_at(const Mask *mask, size_t at) {
    __mmask16 lanes;

    memcpy(&lanes, (const char *)mask->words + at / 8, sizeof(lanes));
    return lanes;
}

static inline AVX512 uint32_t pack_words(uint32_t *packed, __mmask16 lanes, const uint32_t *words) {
    _mm512_storeu_si512(packed, _mm512_maskz_compress_epi32(lanes, _mm512_loadu_si512(words)));
    return (uint32_t)__builtin_popcount(lanes);
}

static AVX512 uint32_t widest_pack(const Mask *mask, const uint32_t *words, uint32_t *packed) {
    uint32_t count = 0;

#pragma GCC unroll 16
    for (size_t at = 0; at < BLOCK_SLOTS; at += 16)
        count += pack_words(packed + count, lanes_at(mask, at), words + at);
    return count;
}

static AVX512 uint32_t widest_pack_below(const Mask *mask, const double *values, double bound,
                                         const uint32_t *words, PackedBlock *packed) {
    __m512d bounds = _mm512_set1_pd(bound);
    uint32_t count = 0;

    for (size_t at = 0; at < BLOCK_SLOTS; at += 16) {
        __mmask16 lanes = lanes_at(mask, at);
        __m512d low = _mm512_loadu_pd(values + at), high = _mm512_loadu_pd(values + at + 8);
        __mmask8 lows = _mm512_mask_cmp_pd_mask((__mmask8)lanes, low, bounds, _CMP_LT_OQ);
        __mmask8 highs = _mm512_mask_cmp_pd_mask((__mmask8)(lanes >> 8), high, bounds, _CMP_LT_OQ);
        double *into = packed->values + count;

        _mm512_storeu_pd(into, _mm512_maskz_compress_pd(lows, low));
        _mm512_storeu_pd(into + __builtin_popcount(lows), _mm512_maskz_compress_pd(highs, high));
        count += pack_words(packed->words + count, _mm512_kunpackb(highs, lows), words + at);
    }
    return count;
}
#endif

#define TRY_WIDE(call) WITH_VECTORS(VECTORS_AVX2, call; return )

#define KEEP(mask, test)                                                                           \
    for (size_t word = 0; word < BLOCK_WORDS; word++) {                                            \
        uint64_t bits = 0;                                                                         \
        for (size_t at = word * 64; at < word * 64 + 64; at++)                                     \
            bits |= (uint64_t)(test) << at % 64;                                                   \
        (mask)->words[word] &= bits;                                                               \
    }

void masks_keep_above(Mask *masks, const int16_t *const *pages, uint32_t count, int16_t bound) {
    WITH_VECTORS(VECTORS_AVX512, widest_above(masks, pages, count, bound); return );
    TRY_WIDE(wide_above(masks, pages, count, bound));
    for (uint32_t i = 0; i < count; i++)
        KEEP(&masks[i], pages[i][at] > bound)
}

void masks_keep_before(Mask *mask, const Instant *values, Instant bound) {
    TRY_WIDE(wide_before(mask, values, bound));
    KEEP(mask, values[at] < bound)
}

void masks_keep_below(Mask *mask, const double *values, double bound) {
    TRY_WIDE(wide_below(mask, values, bound));
    KEEP(mask, values[at] < bound)
}

void masks_keep_other_than(Mask *mask, const uint32_t *values, uint32_t value) {
    TRY_WIDE(wide_other_than(mask, values, value));
    KEEP(mask, values[at] != value)
}

void masks_keep_true(Mask *mask, const double *values) {
    TRY_WIDE(wide_true(mask, values));
    KEEP(mask, fabs(values[at]) > 0);
}

uint32_t masks_pack(const Mask *mask, const uint32_t *words, uint32_t *packed) {
    uint32_t count = 0;

    WITH_VECTORS(VECTORS_AVX512, return widest_pack(mask, words, packed));
    MASK_FOREACH (at, *mask)
        packed[count++] = words[at];
    return count;
}

uint32_t masks_pack_below(const Mask *mask, const double *values, double bound,
                          const uint32_t *words, PackedBlock *packed) {
    WITH_VECTORS(VECTORS_AVX512, return widest_pack_below(mask, values, bound, words, packed));

    Mask below = *mask;
    uint32_t count = 0;
    masks_keep_below(&below, values, bound);
    MASK_FOREACH (at, below) {
        packed->values[count] = values[at];
        packed->words[count++] = words[at];
    }
    return count;
}
