/* Selects the nodes with the lowest scores. NULL comes last, and ties go to the lower id. */
#ifndef NODEGROUP_LOWEST_H
#define NODEGROUP_LOWEST_H

#include "core/fleet/fleet.h"
#include "core/formula/formula.h"

typedef struct Chosen {
    double score;  /* NaN for NULL */
    int64_t order; /* the id, or anything that sorts as it does */
    Slot slot;
} Chosen;

/* Writes the first `count` of slots that are in id order. `scores` may be NULL. */
void lowest_of_list(const double *scores, const Slot *slots, uint32_t slot_count, Chosen *lowest,
                    uint32_t count);

/* The same in one sweep over a mask for each block. Returns how many, which may be fewer. */
uint32_t lowest_of_fleet(const Fleet *fleet, const Mask *masks, FormulaBinding *rank,
                         Chosen *lowest, uint32_t count);

#endif
