/* Compares a block's page with one value. These loops are most of a sweep. */
#ifndef NODEGROUP_MASKS_H
#define NODEGROUP_MASKS_H

#include "core/fleet/columns/column.h"

/* Each clears the bits of the slots that fail the test. */
void masks_keep_before(Mask *mask, const Instant *values, Instant bound);
void masks_keep_below(Mask *mask, const double *values, double bound);
void masks_keep_other_than(Mask *mask, const uint32_t *values, uint32_t value);

/* For several blocks at once, since a call costs as much as one block's comparisons. */
void masks_keep_above(Mask *masks, const int16_t *const *pages, uint32_t count, int16_t bound);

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
