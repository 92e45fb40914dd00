/* Compares a block's page with one value. These loops are most of a sweep. */
#ifndef NODEGROUP_MASKS_H
#define NODEGROUP_MASKS_H

#include "core/fleet/columns/column.h"

/* Neighbouring blocks, and a mask for each. */
typedef struct BlockRun {
    uint32_t first, count;
    Mask *masks;
} BlockRun;

/* Each clears the bits of the slots that fail the test. */
void masks_keep_above(Mask *mask, const int16_t *values, int16_t bound);
void masks_keep_before(Mask *mask, const Instant *values, Instant bound);
void masks_keep_below(Mask *mask, const double *values, double bound);
void masks_keep_other_than(Mask *mask, const uint32_t *values, uint32_t value);

/* A column, in which an absent page counts as zeros, and a value to compare it with. */
typedef struct ColumnBound {
    Column column;
    bool has_bytes; /* Its elements, and the bound, are uint8_t rather than int16_t. */
    int16_t bound;
} ColumnBound;

static inline bool column_is_above(const Arena *arena, const ColumnBound *test, uint32_t slot) {
    const void *page = column_page(arena, &test->column, slot / BLOCK_SLOTS);
    uint32_t at = slot % BLOCK_SLOTS;

    if (!page)
        return test->bound < 0;
    return (test->has_bytes ? ((const uint8_t *)page)[at] : ((const int16_t *)page)[at]) >
           test->bound;
}

/*
 * Keeps the slots that are above all of the bounds. It takes several blocks and columns at once,
 * since a call costs as much as one page's comparisons.
 */
void masks_keep_above_all(BlockRun run, const Arena *arena, const ColumnBound *bounds, int count);

/* Neither zero nor NaN. */
void masks_keep_true(Mask *mask, const double *values);

/*
 * Copies the words of the mask's slots to the front of `packed`, and returns how many. It may write
 * to all of a block's length.
 */
uint32_t masks_pack(const Mask *mask, const uint32_t *words, uint32_t *packed);

#define SHORTFALL_CAPACITY (4 * BLOCK_SLOTS)

/*
 * How far some values lie below a bound. Each entry has its slot's word in the low `word_bits`
 * bits. The others have the distance times the scale, rounded down, or as much as they can hold.
 */
typedef struct Shortfalls {
    double bound, scale; /* Both are finite, and the scale is positive. */
    int word_bits;       /* From 1 to 31. */
    double lowest;       /* It starts at the bound, and falls to the lowest value that is added. */
    uint32_t count, entries[SHORTFALL_CAPACITY];
} Shortfalls;

/* Adds the mask's slots whose value is below the bound. There must be room for a whole block. */
void masks_pack_below(const Mask *mask, const double *values, const uint32_t *words,
                      Shortfalls *below);

#endif
