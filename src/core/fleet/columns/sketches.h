/*
 * A sketch is an amount rounded down to nine significant bits, in a form that keeps its order.
 * Scanning sketches reads a quarter of the memory, and only a tie needs the amount itself.
 */
#ifndef NODEGROUP_SKETCHES_H
#define NODEGROUP_SKETCHES_H

#include "core/fleet/columns/masks.h"

int16_t sketch_of(double amount, bool *exact);

/*
 * One resource's sketches, twice. The coarse ones count in 256ths of `top`, and take half the
 * memory again. They decide a test against a whole number of those, as most requests make.
 */
typedef struct Sketches {
    Column fine;   /* int16_t */
    Column coarse; /* uint8_t */
    int16_t top;   /* The sketch of a power of two that no amount has ever exceeded. */
} Sketches;

void sketches_put(Arena *arena, Sketches *sketches, uint32_t slot, double amount);

/* The cheapest test for a sketch above the bound. It is good until the next sketches_put. */
ColumnBound sketches_above(const Sketches *sketches, int16_t bound);

/* Whether both columns have what sketches_put would write. */
bool sketches_hold(const Arena *arena, const Sketches *sketches, uint32_t slot, double amount);

#endif
