#include "core/fleet/masks.h"

#include <math.h>

/* No compiler turns the plain loops into a compare and a move of sign bits, hence the AVX2. */
#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2")))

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

#define TRY_WIDE(call)                                                                             \
    do {                                                                                           \
        if (masks_use_wide && __builtin_cpu_supports("avx2")) {                                    \
            call;                                                                                  \
            return;                                                                                \
        }                                                                                          \
    } while (0)
#else
#define TRY_WIDE(call)
#endif

#define KEEP(mask, test)                                                                           \
    for (size_t word = 0; word < BLOCK_WORDS; word++) {                                            \
        uint64_t bits = 0;                                                                         \
        for (size_t at = word * 64; at < word * 64 + 64; at++)                                     \
            bits |= (uint64_t)(test) << at % 64;                                                   \
        (mask)->words[word] &= bits;                                                               \
    }

bool masks_use_wide = true;

void masks_keep_above(Mask *masks, const int16_t *const *pages, uint32_t count, int16_t bound) {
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
