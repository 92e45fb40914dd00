#include "core/fleet/heap_cache.h"

/*
 * A cell of heap_demand holds a subset's hash and, in its low bits, how often it was asked for.
 * Subsets that collide push each other out, and racing readers may lose a count: both cost only
 * time.
 */
#define ASKS_MASK 0x7FFU
#define REFUSED_BIT 0x800U /* its heap did not fit, so it is not tried again soon */
#define RETRY_AFTER_ASKS 64U

/* A heap may have this many members, and so many more for each value that the nodes store. */
#define FREE_MEMBERS 65536U
#define MEMBERS_PER_VALUE 2U

static uint32_t *demand_cell(const Fleet *fleet, const Subset *subset, uint32_t *tag) {
    uint64_t hash = 0;
    for (int i = 0; i < subset->width; i++)
        hash = ((hash >> 29) ^ hash ^ subset->terms[i]) * 0x9e3779b97f4a7c15U;
    *tag = (uint32_t)(hash >> 32) & ~(ASKS_MASK | REFUSED_BIT);
    return &fleet->root->heap_demand[(hash >> 32) % HEAP_DEMAND_CELLS];
}

static bool is_within(const Subset *coarse, const Subset *fine) {
    int found = 0;
    for (int i = 0; i < fine->width && found < coarse->width; i++)
        found += coarse->terms[found] == fine->terms[i];
    return found == coarse->width;
}

BucketHeap *heap_cache_closest(const Fleet *fleet, const Subset *subset) {
    BucketHeap *closest = NULL;
    BUCKET_HEAP_FOREACH (heap, fleet) {
        if (!is_within(&heap->subset, subset))
            continue;
        if (heap->subset.width == subset->width)
            return heap;
        if (!closest || heap->bucket_count > closest->bucket_count)
            closest = heap;
    }
    return closest;
}

void heap_cache_touch(BucketHeap *heap, const Subset *subset, Instant now) {
    __atomic_fetch_add(heap->subset.width == subset->width ? &heap->hits : &heap->derivations, 1,
                       __ATOMIC_RELAXED);
    __atomic_store_n(&heap->last_use, now, __ATOMIC_RELAXED);
}

bool heap_cache_wants(const Fleet *fleet, const Subset *subset, int promotion) {
    const BucketHeap *closest = heap_cache_closest(fleet, subset);
    if (!subset->width || (closest && closest->subset.width == subset->width))
        return false;

    uint32_t tag, *cell = demand_cell(fleet, subset, &tag);
    uint32_t demand = __atomic_load_n(cell, __ATOMIC_RELAXED);
    if ((demand & ~(ASKS_MASK | REFUSED_BIT)) != tag)
        demand = tag;
    uint32_t asks = demand & ASKS_MASK;
    __atomic_store_n(cell, demand + (asks < ASKS_MASK), __ATOMIC_RELAXED);
    if (demand & REFUSED_BIT)
        return asks >= RETRY_AFTER_ASKS;
    return !closest || asks >= (uint32_t)promotion;
}

size_t heap_cache_bytes(const Fleet *fleet) {
    size_t bytes = 0;
    BUCKET_HEAP_FOREACH (heap, fleet)
        bytes += heap->bytes;
    return bytes;
}

static void evict(Fleet *fleet, size_t budget, int most_heaps) {
    for (;;) {
        BucketHeap *oldest = NULL;
        int count = 0;
        BUCKET_HEAP_FOREACH (heap, fleet) {
            count++;
            if (!oldest || heap->last_use <= oldest->last_use)
                oldest = heap;
        }
        if (!oldest || (count <= most_heaps && heap_cache_bytes(fleet) <= budget))
            return;
        bucket_heap_destroy(fleet, oldest);
    }
}

void heap_cache_trim(Fleet *fleet, size_t budget) {
    evict(fleet, budget, HEAP_CACHE_MAX_HEAPS);
}

/*
 * Several array properties multiply a node's groups. All callers wait while a heap is made, and
 * while it follows a change, so a request must not be able to make it far larger than the fleet.
 */
static bool is_out_of_proportion(const Fleet *fleet, const Subset *subset, const Slot *slots,
                                 uint32_t count) {
    uint64_t members = 0, values = 0;
    int arrays = 0;
    NodeKeys keys;

    for (int i = 0; i < subset->width; i++)
        arrays += fleet_term(fleet, subset->terms[i])->array_nodes > 0;
    for (uint32_t i = 0; i < count && arrays > 1; i++) {
        ng_check_interrupts_at(i);
        node_keys_start(&keys, fleet, subset, NULL, slots[i]);
        members += keys.count;
        for (int k = 0; k < subset->width && keys.count; k++)
            values += (uint64_t)keys.values[k].count;
    }
    return members > FREE_MEMBERS + MEMBERS_PER_VALUE * values;
}

static bool try_add(Fleet *fleet, const Subset *subset, size_t budget, Instant now) {
    const SlotList *nodes = &fleet->root->nodes;
    Slot *slots = ng_alloc(nodes->count * sizeof(Slot));
    Partition partition;
    NgError error = {0};

    slot_list_copy(fleet->arena, nodes, slots);
    if (is_out_of_proportion(fleet, subset, slots, nodes->count) ||
        !partition_nodes(fleet, subset, NULL, slots, nodes->count, &partition, &error))
        return false;

    size_t size = bucket_heap_size(fleet, &partition);
    bool fits = size <= budget && arena_reserve(fleet->arena, size);
    if (fits) {
        evict(fleet, budget - size, HEAP_CACHE_MAX_HEAPS - 1);
        bucket_heap_create(fleet, subset, &partition)->last_use = now;
    }
    partition_free(&partition);
    ng_free(slots);
    return fits;
}

void heap_cache_add(Fleet *fleet, const Subset *subset, size_t budget, Instant now) {
    const BucketHeap *closest = heap_cache_closest(fleet, subset);
    if (closest && closest->subset.width == subset->width)
        return;

    uint32_t tag, *cell = demand_cell(fleet, subset, &tag);
    *cell = budget && try_add(fleet, subset, budget, now) ? 0 : tag | REFUSED_BIT;
}
