#include "unit.h"

#include <math.h>

#include "core/fleet/columns/sketches.h"
#include "core/fleet/columns/vector_set.h"

#define BLOCKS 3
#define SLOTS (BLOCKS * BLOCK_SLOTS)

static void *provide(Arena *arena, int chunk, size_t size) {
    (void)arena, (void)chunk;
    return ng_alloc(size);
}

/* It has at most nine significant bits, so its sketch is exact. */
static double draw_amount(int largest_exponent) {
    return ldexp((double)unit_random(513), largest_exponent - (int)unit_random(4) * 3);
}

/* Returns whether the test read the coarse column. */
static bool check_threshold(const Arena *arena, const Sketches *sketches, const double *amounts,
                            double least) {
    bool exact;
    ColumnBound test = sketches_above(sketches, (int16_t)(sketch_of(least, &exact) - 1));
    Mask masks[BLOCKS];

    CHECK(exact);
    memset(masks, 0xFF, sizeof(masks));
    masks_keep_above_all((BlockRun){0, BLOCKS, masks}, arena, &test, 1);
    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        CHECK(masks_have(masks, slot) == (amounts[slot] >= least));
        CHECK(column_is_above(arena, &test, slot) == (amounts[slot] >= least));
    }
    return test.has_bytes;
}

/* The amounts grow, so that the coarse column is rewritten. The middle block stays without pages.
 */
static void either_column_agrees_with_the_amounts(void) {
    VectorSet widest = vector_set;
    int coarse_tests = 0, tests = 0;

    for (int round = 0; round < 12; round++) {
        Arena arena = {.provide = provide};
        Sketches sketches = {0};
        double amounts[SLOTS] = {0};

        vector_set = (VectorSet)(round % (widest + 1));
        arena_create(&arena, 8);
        for (int exponent = 0; exponent < 60; exponent += 1 + (int)unit_random(8)) {
            for (int i = 0; i < 200; i++) {
                uint32_t slot = unit_random(2) * 2 * BLOCK_SLOTS + unit_random(BLOCK_SLOTS);

                amounts[slot] = draw_amount(exponent);
                sketches_put(&arena, &sketches, slot, amounts[slot]);
                CHECK(sketches_hold(&arena, &sketches, slot, amounts[slot]));
                CHECK(!sketches_hold(&arena, &sketches, slot, 2 * amounts[slot] + 1));
            }
            for (int i = 0; i < 20; i++, tests++)
                coarse_tests += check_threshold(&arena, &sketches, amounts,
                                                draw_amount(exponent + (int)unit_random(3)));
        }
        for (int chunk = arena_chunk_count(&arena) - 1; chunk >= 0; chunk--)
            ng_free(arena.chunks[chunk]);
    }
    CHECK(coarse_tests > tests / 20 && coarse_tests < tests);
}

int main(void) {
    RUN(either_column_agrees_with_the_amounts);
    return unit_finish();
}
