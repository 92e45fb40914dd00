/* Memory that is given back in bulk, stable sorts, and a table of 128-bit fingerprints. */
#ifndef NODEGROUP_SHAPE_SUPPORT_H
#define NODEGROUP_SHAPE_SUPPORT_H

#include "core/values/quantity.h"

typedef struct BumpMark {
    int chunk;
    size_t used;
} BumpMark;

/* Starts zeroed. Assigning an earlier `top` frees all that came after it. */
typedef struct Bump {
    BumpMark top;
    int count, capacity;
    struct BumpChunk *chunks;
    void *(*alloc)(size_t size); /* The source of chunks, if that is not ng_alloc. */
} Bump;

void *shape_bump_alloc(Bump *memory, size_t size);

static inline void shape_bump_reset(Bump *memory) {
    memory->top = (BumpMark){0};
}

/* Not zeroed. */
#define BUMP_NEW(memory, type, count)                                                              \
    ((type *)shape_bump_alloc(memory, sizeof(type) * (size_t)(count)))
#define BUMP_ZERO(memory, type, count)                                                             \
    ((type *)memset(BUMP_NEW(memory, type, count), 0, sizeof(type) * (size_t)(count)))

typedef int (*ShapeOrder)(const void *context, int a, int b);

void shape_sort(Bump *scratch, int *items, int count, ShapeOrder order, const void *context);

/* The numbers below `count`, in that order. The result lies in `memory`. */
int *shape_sorted_indexes(Bump *memory, int count, ShapeOrder order, const void *context);

/* Ascending by keys[item], NaN last. */
void shape_sort_by(Bump *scratch, int *items, int count, const double *keys);

typedef struct Weighted {
    Quantity weight;
    int item;
} Weighted;

/* A heap that yields the heaviest first, and of equals the lowest item. */
void shape_heap_build(Weighted *heap, int count);
Weighted shape_heap_pop(Weighted *heap, int *count);

typedef struct Fingerprint {
    uint64_t low, high;
} Fingerprint;

Fingerprint shape_mix(Fingerprint print, uint64_t word);
Fingerprint shape_mix_amount(Fingerprint print, Quantity amount);

/* Starts zeroed. */
typedef struct FingerprintTable {
    int count, capacity;
    struct FingerprintEntry *entries;
} FingerprintTable;

/* 0 if absent. */
int shape_table_get(const FingerprintTable *table, Fingerprint key);

/* A full table ignores new keys, so it may only hold what is safe to forget. */
void shape_table_set(FingerprintTable *table, Fingerprint key, int value);
void shape_table_clear(FingerprintTable *table);

#endif
