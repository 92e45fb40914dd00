/*
 * A sketch is an amount rounded down to nine significant bits, in a form that keeps its order.
 * Scanning sketches reads a quarter of the memory, and only a tie needs the amount itself.
 */
#ifndef NODEGROUP_SKETCHES_H
#define NODEGROUP_SKETCHES_H

#include "core/fleet/columns/masks.h"

int16_t sketch_of(double amount, bool *exact);

/*
 * One resource's sketches, in two columns. The coarse one has each amount in whole 256ths of `top`,
 * in one byte. It is enough to test for an amount that is itself a whole number of such 256ths.
 */
typedef struct Sketches {
    Column fine;   /* int16_t */
    Column coarse; /* uint8_t */
    int16_t top;   /* The sketch of a power of two that no amount has ever exceeded. */
} Sketches;

void sketches_put(Arena *arena, Sketches *sketches, uint32_t slot, double amount);

/* Returns the cheapest test for a sketch above the bound. The next sketches_put outdates it. */
ColumnBound sketches_above(const Sketches *sketches, int16_t bound);

/* Whether both columns have what sketches_put would write. */
bool sketches_hold(const Arena *arena, const Sketches *sketches, uint32_t slot, double amount);

#endif
