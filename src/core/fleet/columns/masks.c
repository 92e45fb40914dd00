#include "core/fleet/columns/masks.h"

#include <math.h>

#include "core/fleet/columns/vector_set.h"

typedef void (*AboveLoop)(Mask *mask, const int16_t *values, int16_t bound);
typedef void (*BytesLoop)(Mask *mask, const uint8_t *values, uint8_t bound);

/* Each set of instructions gets its own copy of this, with its loops inlined. */
static inline __attribute__((always_inline)) void keep_above_all(BlockRun run, const Arena *arena,
                                                                 const ColumnBound *bounds,
                                                                 int count, AboveLoop keep_above,
                                                                 BytesLoop keep_bytes_above) {
    static const int16_t zeros[BLOCK_SLOTS];

    for (uint32_t i = 0; i < run.count; i++) {
        Mask mask = run.masks[i];

        for (int at = 0; at < count && mask_any(mask); at++) {
            const void *page = column_page(arena, &bounds[at].column, run.first + i);

            page = page ? page : zeros;
            if (bounds[at].has_bytes)
                keep_bytes_above(&mask, page, (uint8_t)bounds[at].bound);
            else
                keep_above(&mask, page, bounds[at].bound);
        }
        run.masks[i] = mask;
    }
}

/* No compiler turns the plain loops into vector compares that yield bits, hence intrinsics. */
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

static inline AVX2 void wide_above(Mask *mask, const int16_t *values, int16_t bound) {
    __m256i bounds = _mm256_set1_epi16(bound);
    KEEP_LANES(mask, 32, shorts_above(values + at, bounds))
}

/* AVX2 compares only signed bytes, so the top bit of both sides is turned over. */
static inline AVX2 void wide_bytes_above(Mask *mask, const uint8_t *values, uint8_t bound) {
    __m256i top_bits = _mm256_set1_epi8(INT8_MIN), bounds = _mm256_set1_epi8((char)(bound ^ 0x80));
    KEEP_LANES(mask, 32,
               _mm256_movemask_epi8(
                   _mm256_cmpgt_epi8(_mm256_xor_si256(load(values + at), top_bits), bounds)))
}

static AVX2 void wide_above_all(BlockRun run, const Arena *arena, const ColumnBound *bounds,
                                int count) {
    keep_above_all(run, arena, bounds, count, wide_above, wide_bytes_above);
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

static inline AVX512 void widest_above(Mask *mask, const int16_t *values, int16_t bound) {
    __m512i bounds = _mm512_set1_epi16(bound);

#pragma GCC unroll 4
    for (size_t word = 0; word < BLOCK_WORDS; word++, values += 64)
        mask->words[word] &=
            _mm512_kunpackd(_mm512_cmplt_epi16_mask(bounds, _mm512_loadu_si512(values + 32)),
                            _mm512_cmplt_epi16_mask(bounds, _mm512_loadu_si512(values)));
}

static inline AVX512 void widest_bytes_above(Mask *mask, const uint8_t *values, uint8_t bound) {
    __m512i bounds = _mm512_set1_epi8((char)bound);

#pragma GCC unroll 4
    for (size_t word = 0; word < BLOCK_WORDS; word++, values += 64)
        mask->words[word] &= _mm512_cmplt_epu8_mask(bounds, _mm512_loadu_si512(values));
}

static AVX512 void widest_above_all(BlockRun run, const Arena *arena, const ColumnBound *bounds,
                                    int count) {
    keep_above_all(run, arena, bounds, count, widest_above, widest_bytes_above);
}

/* Writes the lanes' words to the front of `packed`, and returns how many. */
static inline AVX512 uint32_t pack_lanes(uint32_t *packed, __mmask16 lanes, __m512i words) {
    /* On AMD's processors, the form that zeroes the rest would wait for the one before it. */
    _mm512_storeu_si512(packed, _mm512_mask_compress_epi32(words, lanes, words));
    return (uint32_t)__builtin_popcount(lanes);
}

static AVX512 uint32_t widest_pack(const Mask *given, const uint32_t *words, uint32_t *packed) {
    const Mask mask = *given;
    uint32_t count = 0;

#pragma GCC unroll 16
    for (size_t at = 0; at < BLOCK_SLOTS; at += 16)
        count += pack_lanes(packed + count, (__mmask16)(mask.words[at / 64] >> at % 64),
                            _mm512_loadu_si512(words + at));
    return count;
}

static AVX512 void widest_pack_below(const Mask *mask, const double *values, const uint32_t *words,
                                     Shortfalls *below) {
    const __m512d bound = _mm512_set1_pd(below->bound), scale = _mm512_set1_pd(below->scale);
    const __m512i most = _mm512_set1_epi32((int)(UINT32_MAX >> below->word_bits));
    const __m512i shift = _mm512_set1_epi32(below->word_bits);
    __m512d lowest[] = {bound, bound};
    __m512i entries[BLOCK_SLOTS / 16];
    __mmask16 kept[BLOCK_SLOTS / 16];

#pragma GCC unroll 16
    for (size_t i = 0; i < BLOCK_SLOTS / 16; i++) {
        __m256i amounts[2];
        __mmask8 lanes[2];

#pragma GCC unroll 2
        for (size_t half = 0; half < 2; half++) {
            __m512d value = _mm512_loadu_pd(values + 16 * i + 8 * half);

            lanes[half] = _mm512_mask_cmp_pd_mask(((const uint8_t *)mask->words)[2 * i + half],
                                                  value, bound, _CMP_LT_OQ);
            lowest[half] = _mm512_mask_min_pd(lowest[half], lanes[half], lowest[half], value);

            /* A number that is too large for the conversion comes out as UINT32_MAX. */
            amounts[half] = _mm512_cvttpd_epu32(_mm512_mul_pd(_mm512_sub_pd(bound, value), scale));
        }
        __m512i both = _mm512_inserti64x4(_mm512_castsi256_si512(amounts[0]), amounts[1], 1);
        entries[i] = _mm512_or_si512(_mm512_sllv_epi32(_mm512_min_epu32(both, most), shift),
                                     _mm512_loadu_si512(words + 16 * i));
        kept[i] = _mm512_kunpackb(lanes[1], lanes[0]);
    }

    /* This is a loop of its own, so that no load above waits for the address of a store. */
    uint32_t count = below->count;
#pragma GCC unroll 16
    for (size_t i = 0; i < BLOCK_SLOTS / 16; i++)
        count += pack_lanes(below->entries + count, kept[i], entries[i]);
    below->count = count;

    double least = _mm512_reduce_min_pd(_mm512_min_pd(lowest[0], lowest[1]));
    below->lowest = NG_MIN(below->lowest, least);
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

void masks_keep_above(Mask *mask, const int16_t *values, int16_t bound) {
    WITH_VECTORS(VECTORS_AVX512, widest_above(mask, values, bound); return );
    TRY_WIDE(wide_above(mask, values, bound));
    KEEP(mask, values[at] > bound)
}

static void portable_bytes_above(Mask *mask, const uint8_t *values, uint8_t bound) {
    KEEP(mask, values[at] > bound)
}

void masks_keep_above_all(BlockRun run, const Arena *arena, const ColumnBound *bounds, int count) {
    WITH_VECTORS(VECTORS_AVX512, widest_above_all(run, arena, bounds, count); return );
    TRY_WIDE(wide_above_all(run, arena, bounds, count));
    keep_above_all(run, arena, bounds, count, masks_keep_above, portable_bytes_above);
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

void masks_pack_below(const Mask *mask, const double *values, const uint32_t *words,
                      Shortfalls *below) {
    NG_ASSERT(below->count + BLOCK_SLOTS <= SHORTFALL_CAPACITY);
    WITH_VECTORS(VECTORS_AVX512, widest_pack_below(mask, values, words, below); return );

    Mask kept = *mask;
    double bound = below->bound, scale = below->scale, lowest = below->lowest;
    int word_bits = below->word_bits;
    uint32_t count = below->count;

    masks_keep_below(&kept, values, bound);
    MASK_FOREACH (at, kept) {
        double amount = NG_MIN((bound - values[at]) * scale, UINT32_MAX >> word_bits);

        lowest = NG_MIN(lowest, values[at]);
        below->entries[count++] = (uint32_t)amount << word_bits | words[at];
    }
    below->lowest = lowest;
    below->count = count;
}
