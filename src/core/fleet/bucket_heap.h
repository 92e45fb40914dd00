/*
 * For one subset of the properties: a bucket of nodes per combination of values, ordered by how
 * many of them are idle. The order is a treap, not a binary heap, because the tightest fit needs
 * the buckets by count as well as from the top. A second treap orders them by key.
 */
#ifndef NODEGROUP_BUCKET_HEAP_H
#define NODEGROUP_BUCKET_HEAP_H

#include "core/fleet/partition.h"

/* Buckets are numbered from 1. */
typedef uint32_t BucketId;
#define SEVERAL_BUCKETS UINT32_MAX

typedef enum BucketOrder {
    BY_IDLE, /* then by key */
    BY_KEY,
} BucketOrder;

typedef struct Bucket {
    SlotList members; /* available or not; empty in a bucket that is not in use */
    uint32_t idle;
    Slot lowest, highest;    /* of all that were ever members */
    BucketId children[2][2]; /* for each order, the lower and the higher */
    Ref key[];
} Bucket;

typedef struct BucketHeap {
    Ref next;
    Subset subset;
    BucketId roots[2];
    BucketId unused;   /* chained through `idle` */
    uint32_t id_limit; /* above every id */
    uint32_t bucket_count;
    uint32_t nodes_in_several;
    Column buckets;
    Column bucket_of; /* for each slot: a BucketId, 0 or SEVERAL_BUCKETS */
    Column spread;    /* for each block: a bool, set if a member of a spread bucket may lie in it */
    size_t bytes;

    /* Readers that share the fleet update these, with relaxed atomics. */
    uint64_t hits, derivations;
    Instant last_use;
} BucketHeap;

/* Whether its members may lie outside two neighbouring words of the blocks' masks. */
static inline bool bucket_is_spread(const Bucket *bucket) {
    return bucket->highest / 64 > bucket->lowest / 64 + 1;
}

static inline bool bucket_heap_spreads_over(const Fleet *fleet, const BucketHeap *heap,
                                            uint32_t block) {
    const bool *page = column_page(fleet->arena, &heap->spread, block / BLOCK_SLOTS);
    return page && page[block % BLOCK_SLOTS];
}

static inline size_t bucket_size(int width) {
    return sizeof(Bucket) + (size_t)width * sizeof(Ref);
}

static inline Bucket *bucket_at(const Fleet *fleet, const BucketHeap *heap, BucketId id) {
    char *page = column_written_page(fleet->arena, &heap->buckets, id / BLOCK_SLOTS);
    return (Bucket *)(page + id % BLOCK_SLOTS * bucket_size(heap->subset.width));
}

/* The most that bucket_heap_create takes from the arena. */
size_t bucket_heap_size(const Fleet *fleet, const Partition *partition);

/* From a partition of all nodes in id order. The heap joins the fleet's list. */
BucketHeap *bucket_heap_create(Fleet *fleet, const Subset *subset, const Partition *partition);
void bucket_heap_destroy(Fleet *fleet, BucketHeap *heap);

static inline BucketHeap *bucket_heap_at(const Fleet *fleet, Ref ref) {
    return ref ? arena_at(fleet->arena, ref) : NULL;
}

#define BUCKET_HEAP_FOREACH(heap, fleet)                                                           \
    for (BucketHeap * (heap) = bucket_heap_at(fleet, (fleet)->root->heaps); (heap);                \
         (heap) = bucket_heap_at(fleet, (heap)->next))

/* The bucket with the fewest idle nodes from so many up, and the first by key; or NULL. */
const Bucket *bucket_heap_at_least(const Fleet *fleet, const BucketHeap *heap, uint32_t idle);
const Bucket *bucket_heap_largest(const Fleet *fleet, const BucketHeap *heap);

/* Visits the buckets by ascending key, or from the most idle nodes down, until told false. */
typedef bool (*BucketVisitor)(void *state, const Bucket *bucket);
bool bucket_heap_walk(const Fleet *fleet, const BucketHeap *heap, BucketOrder order,
                      BucketVisitor visit, void *state);

/* Upkeep of all of a fleet's heaps. A node leaves before its properties change. */
void bucket_heaps_join(Fleet *fleet, Slot slot);
void bucket_heaps_leave(Fleet *fleet, Slot slot);
void bucket_heaps_recount(Fleet *fleet, Slot slot, int change);

#endif
