#include "unit.h"

#include <math.h>

#include "core/fleet/columns/masks.h"
#include "core/fleet/columns/slot_list.h"
#include "core/fleet/columns/vector_set.h"

static void check_one_block(void) {
    static const double doubles[] = {0, -0.0, NAN, 1, -2.5, 1e-320};
    int16_t shorts[BLOCK_SLOTS];
    Instant instants[BLOCK_SLOTS];
    uint32_t codes[BLOCK_SLOTS];
    double results[BLOCK_SLOTS];
    uint64_t kinds[BLOCK_SLOTS];
    Mask given = {0};

    for (uint32_t at = 0; at < BLOCK_SLOTS; at++) {
        shorts[at] = (int16_t)(unit_random(5) * 8000);
        instants[at] = (Instant[]){INSTANT_MIN, -1, 7, 8, INSTANT_MAX}[unit_random(5)];
        codes[at] = (uint32_t)unit_random(3) << 30;
        kinds[at] = unit_random(NG_LENGTH(doubles));
        results[at] = doubles[kinds[at]];
        mask_set(&given, at, unit_random(8) > 0);
    }

    Mask above = given, before = given, below = given, other = given, truths = given;
    masks_keep_above(&above, shorts, 16000);
    masks_keep_before(&before, instants, 8);
    masks_keep_below(&below, results, 1e-320);
    masks_keep_other_than(&other, codes, 1U << 31);
    masks_keep_true(&truths, results);
    for (uint32_t at = 0; at < BLOCK_SLOTS; at++) {
        bool was = mask_has(&given, at);
        CHECK(mask_has(&above, at) == (was && shorts[at] >= 24000));
        CHECK(mask_has(&before, at) == (was && instants[at] <= 7));
        CHECK(mask_has(&below, at) == (was && (kinds[at] <= 1 || kinds[at] == 4)));
        CHECK(mask_has(&other, at) == (was && codes[at] <= 1U << 30));
        CHECK(mask_has(&truths, at) == (was && kinds[at] >= 3));
    }
}

static void *provide(Arena *arena, int chunk, size_t size) {
    (void)arena;
    (void)chunk;
    return ng_alloc(size);
}

/* Some pages are absent, and a bound of -1 lets their slots pass. */
static void check_columns(void) {
    enum {
        COLUMNS = 3,
        BLOCKS = 5
    };
    Arena arena = {.provide = provide};
    ColumnBound bounds[COLUMNS] = {0};
    Mask masks[BLOCKS] = {0}, expected[BLOCKS] = {0};
    int count = (int)unit_random(COLUMNS + 1);

    arena_create(&arena, 8);
    for (Slot slot = BLOCK_SLOTS; slot < BLOCKS * BLOCK_SLOTS; slot++)
        masks_set(masks, slot, slot / BLOCK_SLOTS != 2 && unit_random(8));
    memcpy(expected, masks, sizeof(masks));
    for (int i = 0; i < count; i++) {
        uint32_t absent = (uint32_t)unit_random(BLOCKS);

        bounds[i].bound = (int16_t)(unit_random(4) - 1);
        for (Slot slot = 0; slot < BLOCKS * BLOCK_SLOTS; slot++) {
            int16_t value = 0;

            if (slot / BLOCK_SLOTS != absent)
                value = COLUMN_CELL(int16_t, &arena, &bounds[i].column, slot, 0) =
                    (int16_t)unit_random(5);
            if (value <= bounds[i].bound)
                masks_set(expected, slot, false);
        }
    }
    masks_keep_above_all((BlockRun){1, BLOCKS - 1, &masks[1]}, &arena, bounds, count);
    CHECK(memcmp(masks, expected, sizeof(masks)) == 0);
    for (int chunk = arena_chunk_count(&arena) - 1; chunk >= 0; chunk--)
        ng_free(arena.chunks[chunk]);
}

static void check_packing(void) {
    uint32_t words[BLOCK_SLOTS], packed[BLOCK_SLOTS], next = 0, next_below = 3;
    uint64_t sparseness = 1 + unit_random(4) * unit_random(4), kinds = 1 + unit_random(4);
    double values[BLOCK_SLOTS];
    Shortfalls below = {.bound = 0, .scale = 1.5, .word_bits = 24, .count = 3};
    double lowest = 0;
    Mask given = {0};

    for (uint32_t at = 0; at < BLOCK_SLOTS; at++) {
        words[at] = (uint32_t)unit_random(1 << 24);
        values[at] = (double[]){at == 200 ? -1e300 : -0.5 - at, 0, NAN, at}[unit_random(kinds)];
        mask_set(&given, at, !unit_random(sparseness));
    }

    uint32_t count = masks_pack(&given, words, packed);
    masks_pack_below(&given, values, words, &below);
    for (uint32_t at = 0; at < BLOCK_SLOTS; at++) {
        if (!mask_has(&given, at))
            continue;
        CHECK(packed[next++] == words[at]);
        if (values[at] < 0) {
            uint32_t amount = NG_MIN((6 * at + 3) / 4, 255);

            CHECK(below.entries[next_below++] == (amount << 24 | words[at]));
            lowest = fmin(lowest, values[at]);
        }
    }
    CHECK(count == next && below.count == next_below && below.lowest == lowest);
}

static void wide_and_portable_loops_are_right(void) {
    VectorSet widest = vector_set;

    for (int round = 0; round < 150; round++) {
        vector_set = (VectorSet)(round % (widest + 1));
        check_one_block();
        check_columns();
        check_packing();
    }
}

int main(void) {
    RUN(wide_and_portable_loops_are_right);
    return unit_finish();
}
