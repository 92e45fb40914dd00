#include "core/fleet/columns/sketches.h"

/* The low byte of a sketch has the bits after the leading one. The high byte is the exponent. */
int16_t sketch_of(double amount, bool *exact) {
    const int dropped_bits = 44, lowest_exponent = 1023 - 16;
    uint64_t bits;

    memcpy(&bits, &amount, sizeof(bits));
    *exact = bits << (64 - dropped_bits) == 0;
    return (int16_t)(amount > 0 ? (int)(bits >> dropped_bits) - (lowest_exponent << 8) : 0);
}

/* It never falls as the sketch rises. */
static uint8_t coarse_of(const Sketches *sketches, int sketch) {
    int halvings = sketches->top / 256 - sketch / 256;

    if (sketch <= 0 || halvings > 8)
        return 0;
    return halvings <= 0 ? UINT8_MAX : (uint8_t)((256 + sketch % 256) >> halvings);
}

/* This passes over all nodes, but the top can only double so often. */
static void raise_top(Arena *arena, Sketches *sketches, int16_t sketch) {
    sketches->top = (int16_t)((sketch + 255) / 256 * 256);
    for (uint32_t block = 0; block < sketches->coarse.page_capacity; block++) {
        const int16_t *fine = column_page(arena, &sketches->fine, block);
        uint8_t *coarse = column_page(arena, &sketches->coarse, block);

        for (int at = 0; coarse && at < BLOCK_SLOTS; at++)
            coarse[at] = coarse_of(sketches, fine[at]);
    }
}

void sketches_put(Arena *arena, Sketches *sketches, uint32_t slot, double amount) {
    int16_t sketch = sketch_of(amount, &(bool){false});

    COLUMN_CELL(int16_t, arena, &sketches->fine, slot, 0) = sketch;
    if (sketch > sketches->top)
        raise_top(arena, sketches, sketch);
    COLUMN_CELL(uint8_t, arena, &sketches->coarse, slot, 0) = coarse_of(sketches, sketch);
}

ColumnBound sketches_above(const Sketches *sketches, int16_t bound) {
    uint8_t coarse = coarse_of(sketches, bound);

    if (coarse < coarse_of(sketches, bound + 1))
        return (ColumnBound){.column = sketches->coarse, .has_bytes = true, .bound = coarse};
    return (ColumnBound){.column = sketches->fine, .bound = bound};
}

bool sketches_hold(const Arena *arena, const Sketches *sketches, uint32_t slot, double amount) {
    const int16_t *fine = column_page(arena, &sketches->fine, slot / BLOCK_SLOTS);
    const uint8_t *coarse = column_page(arena, &sketches->coarse, slot / BLOCK_SLOTS);
    int16_t sketch = sketch_of(amount, &(bool){false});

    return fine && coarse && sketch <= sketches->top && fine[slot % BLOCK_SLOTS] == sketch &&
           coarse[slot % BLOCK_SLOTS] == coarse_of(sketches, sketch);
}
