/* Compares a block's page with one value. These loops are most of a sweep. */
#ifndef NODEGROUP_MASKS_H
#define NODEGROUP_MASKS_H

#include "core/fleet/column.h"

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

typedef struct PackedBlock {
    double values[BLOCK_SLOTS];
    uint32_t words[BLOCK_SLOTS];
} PackedBlock;

/* The same for the slots whose value is below the bound, with those values beside the words. */
uint32_t masks_pack_below(const Mask *mask, const double *values, double bound,
                          const uint32_t *words, PackedBlock *packed);

#endif
