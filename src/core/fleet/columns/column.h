/* An array in an arena, in pages of one block each. A page that was never written is absent. */
#ifndef NODEGROUP_COLUMN_H
#define NODEGROUP_COLUMN_H

#include "core/base/arena.h"

#define BLOCK_SLOTS 256
#define BLOCK_WORDS (BLOCK_SLOTS / 64)

/* Zeroed, it is empty. */
typedef struct Column {
    Ref pages;
    uint32_t page_capacity;
    Ref spare; /* the first of the pages that were allocated ahead */
    uint32_t spare_count, page_count;
} Column;

/* For a page that is known to be there. */
static inline void *column_written_page(const Arena *arena, const Column *column, uint32_t block) {
    NG_ASSERT(block < column->page_capacity);
    return arena_at(arena, ((const Ref *)arena_at(arena, column->pages))[block]);
}

static inline void *column_page(const Arena *arena, const Column *column, uint32_t block) {
    if (block >= column->page_capacity)
        return NULL;
    Ref page = ((const Ref *)arena_at(arena, column->pages))[block];
    return page ? arena_at(arena, page) : NULL;
}

/* A new page is filled with the byte `fill`: 0, or COLUMN_NAN for doubles that start as NULL. */
#define COLUMN_NAN 0xFF
void *column_add_page(Arena *arena, Column *column, uint32_t block, size_t page_size, int fill);

static inline void *column_page_to_write(Arena *arena, Column *column, uint32_t block,
                                         size_t page_size, int fill) {
    void *page = column_page(arena, column, block);
    return page ? page : column_add_page(arena, column, block, page_size, fill);
}

/* The element to assign to. */
#define COLUMN_CELL(type, arena, column, slot, fill)                                               \
    (((type *)column_page_to_write(arena, column, (slot) / BLOCK_SLOTS,                            \
                                   sizeof(type) * BLOCK_SLOTS, fill))[(slot) % BLOCK_SLOTS])

static inline uint32_t column_word(const Arena *arena, const Column *column, uint32_t slot) {
    const uint32_t *page = column_page(arena, column, slot / BLOCK_SLOTS);
    return page ? page[slot % BLOCK_SLOTS] : 0;
}

/* NaN for none. */
static inline double column_number(const Arena *arena, const Column *column, uint32_t slot) {
    const double *page = column_page(arena, column, slot / BLOCK_SLOTS);
    return page ? page[slot % BLOCK_SLOTS] : __builtin_nan("");
}

void column_free(Arena *arena, Column *column, size_t page_size);

/* At most what so many pages and their directory take. */
size_t column_size(uint32_t page_count, size_t page_size);

/* One bit for each slot of a block. */
typedef struct Mask {
    uint64_t words[BLOCK_WORDS];
} Mask;

static inline bool mask_has(const Mask *mask, uint32_t slot) {
    return mask->words[slot % BLOCK_SLOTS / 64] >> (slot % 64) & 1;
}

static inline void mask_set(Mask *mask, uint32_t slot, bool value) {
    uint64_t *word = &mask->words[slot % BLOCK_SLOTS / 64];
    *word = (*word & ~((uint64_t)1 << (slot % 64))) | (uint64_t)value << (slot % 64);
}

/* The same two for an array with a mask for each block. */
static inline bool masks_have(const Mask *masks, uint32_t slot) {
    return mask_has(&masks[slot / BLOCK_SLOTS], slot);
}

static inline void masks_set(Mask *masks, uint32_t slot, bool value) {
    mask_set(&masks[slot / BLOCK_SLOTS], slot, value);
}

static inline bool mask_any(Mask mask) {
    return (mask.words[0] | mask.words[1] | mask.words[2] | mask.words[3]) != 0;
}

static inline uint32_t mask_count(Mask mask) {
    uint32_t count = 0;
    for (int i = 0; i < BLOCK_WORDS; i++)
        count += (uint32_t)__builtin_popcountll(mask.words[i]);
    return count;
}

static inline Mask mask_and(Mask a, Mask b) {
    for (int i = 0; i < BLOCK_WORDS; i++)
        a.words[i] &= b.words[i];
    return a;
}

static inline Mask mask_or(Mask a, Mask b) {
    for (int i = 0; i < BLOCK_WORDS; i++)
        a.words[i] |= b.words[i];
    return a;
}

static inline Mask mask_without(Mask a, Mask b) {
    for (int i = 0; i < BLOCK_WORDS; i++)
        a.words[i] &= ~b.words[i];
    return a;
}

/* Declares `at`, the place in the block of each set bit. `break` does not leave the loop. */
#define MASK_FOREACH(at, mask)                                                                     \
    for (uint32_t at##_word = 0; at##_word < BLOCK_WORDS; at##_word++)                             \
        for (uint64_t at##_bits = (mask).words[at##_word], (at) = 0;                               \
             at##_bits && ((at) = at##_word * 64U + (uint32_t)__builtin_ctzll(at##_bits), true);   \
             at##_bits &= at##_bits - 1)

#endif
