#include "core/fleet/bucket_heap.h"

enum {
    LOWER,
    HIGHER
};

/* One of a heap's two treaps. */
typedef struct Treap {
    const Fleet *fleet;
    const BucketHeap *heap;
    BucketOrder order;
} Treap;

/* A bijection, so no two buckets tie. */
static uint32_t priority(BucketId id) {
    id = (id ^ id >> 16) * 0x7feb352dU;
    id = (id ^ id >> 15) * 0x846ca68bU;
    return id ^ id >> 16;
}

static BucketId *children_of(const Treap *treap, BucketId id) {
    return bucket_at(treap->fleet, treap->heap, id)->children[treap->order];
}

/* On which side of the bucket `id` another one belongs. */
static int side_for(const Treap *treap, const Bucket *bucket, BucketId id) {
    const Bucket *other = bucket_at(treap->fleet, treap->heap, id);
    if (treap->order == BY_IDLE && bucket->idle != other->idle)
        return bucket->idle > other->idle;
    return fleet_compare_keys(treap->fleet, bucket->key, other->key, treap->heap->subset.width) > 0;
}

static void treap_insert(const Fleet *fleet, BucketHeap *heap, BucketOrder order, BucketId id) {
    Treap treap = {fleet, heap, order};
    const Bucket *bucket = bucket_at(fleet, heap, id);
    BucketId *link = &heap->roots[order];

    while (*link && priority(*link) > priority(id))
        link = &children_of(&treap, *link)[side_for(&treap, bucket, *link)];

    /* Split what hangs there into the new bucket's two subtrees. */
    BucketId *ends[] = {&children_of(&treap, id)[LOWER], &children_of(&treap, id)[HIGHER]};
    for (BucketId rest = *link; rest;) {
        int side = side_for(&treap, bucket, rest);
        *ends[!side] = rest;
        ends[!side] = &children_of(&treap, rest)[side];
        rest = *ends[!side];
    }
    *ends[LOWER] = *ends[HIGHER] = 0;
    *link = id;
}

static void treap_remove(const Fleet *fleet, BucketHeap *heap, BucketOrder order, BucketId id) {
    Treap treap = {fleet, heap, order};
    const Bucket *bucket = bucket_at(fleet, heap, id);
    BucketId *link = &heap->roots[order];

    while (*link != id) {
        NG_ASSERT(*link);
        link = &children_of(&treap, *link)[side_for(&treap, bucket, *link)];
    }

    BucketId subtrees[] = {bucket->children[order][LOWER], bucket->children[order][HIGHER]};
    while (subtrees[LOWER] && subtrees[HIGHER]) {
        int top = priority(subtrees[HIGHER]) > priority(subtrees[LOWER]);
        *link = subtrees[top];
        link = &children_of(&treap, subtrees[top])[!top];
        subtrees[top] = *link;
    }
    *link = subtrees[LOWER] ? subtrees[LOWER] : subtrees[HIGHER];
}

/* Links buckets that are in order already, in linear time. */
static void treap_build(const Fleet *fleet, BucketHeap *heap, BucketOrder order,
                        const uint32_t *ascending, BucketId *spine) {
    Treap treap = {fleet, heap, order};
    uint32_t height = 0;

    for (uint32_t i = 0; i < heap->bucket_count; i++) {
        BucketId id = ascending[i] + 1;
        while (height && priority(spine[height - 1]) < priority(id))
            children_of(&treap, id)[LOWER] = spine[--height];
        if (height)
            children_of(&treap, spine[height - 1])[HIGHER] = id;
        spine[height++] = id;
    }
    heap->roots[order] = height ? spine[0] : 0;
}

static Bucket *new_bucket(Fleet *fleet, BucketHeap *heap, const Ref *key, BucketId *id) {
    size_t size = bucket_size(heap->subset.width);

    *id = heap->unused;
    if (*id) {
        heap->unused = bucket_at(fleet, heap, *id)->idle;
    } else {
        *id = heap->id_limit++;
        column_page_to_write(fleet->arena, &heap->buckets, *id / BLOCK_SLOTS, BLOCK_SLOTS * size,
                             0);
    }
    Bucket *bucket = memset(bucket_at(fleet, heap, *id), 0, size);
    memcpy(bucket->key, key, size - sizeof(Bucket));
    bucket->lowest = NO_SLOT;
    heap->bucket_count++;
    return bucket;
}

static void mark_spread(Fleet *fleet, BucketHeap *heap, Slot slot) {
    COLUMN_CELL(bool, fleet->arena, &heap->spread, slot / BLOCK_SLOTS, 0) = true;
}

/* Widens the bucket's range of slots. It never narrows again, which can only cost time. */
static void widen(Fleet *fleet, BucketHeap *heap, Bucket *bucket, Slot slot) {
    bool was_spread = bucket_is_spread(bucket);
    const SlotRun *runs = slot_list_runs(fleet->arena, &bucket->members);

    bucket->lowest = NG_MIN(bucket->lowest, slot);
    bucket->highest = NG_MAX(bucket->highest, slot);
    if (was_spread)
        mark_spread(fleet, heap, slot);
    else if (bucket_is_spread(bucket))
        NG_FOREACH (run, runs, bucket->members.run_count)
            for (int i = 0; i < run->count; i++)
                mark_spread(fleet, heap, ((const Slot *)arena_at(fleet->arena, run->slots))[i]);
}

/* The slot is among the bucket's members. */
static void note_membership(Fleet *fleet, BucketHeap *heap, Slot slot, BucketId id) {
    widen(fleet, heap, bucket_at(fleet, heap, id), slot);

    BucketId *cell = &COLUMN_CELL(BucketId, fleet->arena, &heap->bucket_of, slot, 0);
    heap->nodes_in_several += *cell && *cell != SEVERAL_BUCKETS;
    *cell = *cell ? SEVERAL_BUCKETS : id;
}

size_t bucket_heap_size(const Fleet *fleet, const Partition *partition) {
    size_t size =
        arena_block_size(sizeof(BucketHeap)) +
        column_size(fleet_block_count(fleet), BLOCK_SLOTS * sizeof(BucketId)) +
        column_size(fleet_block_count(fleet) / BLOCK_SLOTS + 1, BLOCK_SLOTS * sizeof(bool)) +
        column_size(partition->keys.count / BLOCK_SLOTS + 1,
                    BLOCK_SLOTS * bucket_size(partition->keys.width));
    for (uint32_t group = 0; group < partition->keys.count; group++)
        size += slot_list_size(partition->starts[group + 1] - partition->starts[group]);
    return size;
}

BucketHeap *bucket_heap_create(Fleet *fleet, const Subset *subset, const Partition *partition) {
    /* All that can be interrupted or run out of local memory comes before the fleet is touched. */
    uint32_t count = partition->keys.count, most_idle = 0;
    uint32_t *by_key = partition_key_order(fleet, partition);
    uint32_t *by_idle = memcpy(NG_NEW(uint32_t, count), by_key, count * sizeof(uint32_t));
    uint32_t *idle = NG_NEW(uint32_t, count);
    BucketId *spine = NG_NEW(BucketId, count);

    for (uint32_t group = 0; group < count; group++) {
        for (uint32_t i = partition->starts[group]; i < partition->starts[group + 1]; i++)
            idle[group] += fleet_is_idle(fleet, partition->members[i]);
        most_idle = NG_MAX(most_idle, idle[group]);
    }
    sort_by_rank(by_idle, count, idle, most_idle + 1);

    size_t before = arena_bytes_in_use(fleet->arena);
    Ref ref = arena_alloc(fleet->arena, sizeof(BucketHeap));
    BucketHeap *heap = bucket_heap_at(fleet, ref);
    *heap = (BucketHeap){.next = fleet->root->heaps, .subset = *subset, .id_limit = 1};
    for (uint32_t group = 0; group < count; group++) {
        const Slot *members = &partition->members[partition->starts[group]];
        uint32_t member_count = partition->starts[group + 1] - partition->starts[group];
        BucketId id;
        Bucket *bucket = new_bucket(fleet, heap, key_table_key(&partition->keys, group), &id);

        bucket->members = slot_list_of(fleet->arena, members, member_count);
        bucket->idle = idle[group];
        for (uint32_t i = 0; i < member_count; i++)
            note_membership(fleet, heap, members[i], id);
    }
    treap_build(fleet, heap, BY_KEY, by_key, spine);
    treap_build(fleet, heap, BY_IDLE, by_idle, spine);
    heap->bytes = arena_bytes_in_use(fleet->arena) - before;
    fleet->root->heaps = ref;

    ng_free(by_key);
    ng_free(by_idle);
    ng_free(idle);
    ng_free(spine);
    return heap;
}

void bucket_heap_destroy(Fleet *fleet, BucketHeap *heap) {
    Ref *link = &fleet->root->heaps;
    while (bucket_heap_at(fleet, *link) != heap)
        link = &bucket_heap_at(fleet, *link)->next;
    Ref ref = *link;
    *link = heap->next;

    for (BucketId id = 1; id < heap->id_limit; id++)
        slot_list_free(fleet->arena, &bucket_at(fleet, heap, id)->members);
    column_free(fleet->arena, &heap->buckets, BLOCK_SLOTS * bucket_size(heap->subset.width));
    column_free(fleet->arena, &heap->bucket_of, BLOCK_SLOTS * sizeof(BucketId));
    column_free(fleet->arena, &heap->spread, BLOCK_SLOTS * sizeof(bool));
    arena_free(fleet->arena, ref, sizeof(BucketHeap));
}

const Bucket *bucket_heap_at_least(const Fleet *fleet, const BucketHeap *heap, uint32_t idle) {
    const Bucket *found = NULL;
    for (BucketId id = heap->roots[BY_IDLE]; id;) {
        const Bucket *bucket = bucket_at(fleet, heap, id);
        if (bucket->idle >= idle)
            found = bucket;
        id = bucket->children[BY_IDLE][bucket->idle < idle];
    }
    return found;
}

const Bucket *bucket_heap_largest(const Fleet *fleet, const BucketHeap *heap) {
    uint32_t most = 0;
    for (BucketId id = heap->roots[BY_IDLE]; id;) {
        const Bucket *bucket = bucket_at(fleet, heap, id);
        most = bucket->idle;
        id = bucket->children[BY_IDLE][HIGHER];
    }
    return bucket_heap_at_least(fleet, heap, most);
}

/* Recurses no deeper than the treap is high, which is logarithmic. */
static bool walk(const Treap *treap, BucketId id, BucketVisitor visit, void *state) {
    int first = treap->order == BY_IDLE ? HIGHER : LOWER;
    while (id) {
        const Bucket *bucket = bucket_at(treap->fleet, treap->heap, id);
        if (!walk(treap, bucket->children[treap->order][first], visit, state) ||
            !visit(state, bucket))
            return false;
        id = bucket->children[treap->order][!first];
    }
    return true;
}

bool bucket_heap_walk(const Fleet *fleet, const BucketHeap *heap, BucketOrder order,
                      BucketVisitor visit, void *state) {
    return walk(&(Treap){fleet, heap, order}, heap->roots[order], visit, state);
}

static BucketId find_bucket(const Fleet *fleet, const BucketHeap *heap, const Ref *key) {
    BucketId id = heap->roots[BY_KEY];
    while (id) {
        const Bucket *bucket = bucket_at(fleet, heap, id);
        int order = fleet_compare_keys(fleet, key, bucket->key, heap->subset.width);
        if (!order)
            break;
        id = bucket->children[BY_KEY][order > 0];
    }
    return id;
}

static void recount(Fleet *fleet, BucketHeap *heap, BucketId id, int change) {
    if (!change)
        return;
    treap_remove(fleet, heap, BY_IDLE, id);
    bucket_at(fleet, heap, id)->idle += change;
    treap_insert(fleet, heap, BY_IDLE, id);
}

static void join_bucket(Fleet *fleet, BucketHeap *heap, const Ref *key, Slot slot) {
    BucketId id = find_bucket(fleet, heap, key);
    if (!id) {
        new_bucket(fleet, heap, key, &id);
        treap_insert(fleet, heap, BY_KEY, id);
        treap_insert(fleet, heap, BY_IDLE, id);
    }
    slot_list_insert(fleet->arena, &bucket_at(fleet, heap, id)->members, &fleet->root->ids, slot);
    recount(fleet, heap, id, fleet_is_idle(fleet, slot));
    note_membership(fleet, heap, slot, id);
}

static void leave_bucket(Fleet *fleet, BucketHeap *heap, BucketId id, Slot slot) {
    Bucket *bucket = bucket_at(fleet, heap, id);

    NG_ASSERT(id && bucket->idle <= bucket->members.count);
    recount(fleet, heap, id, -fleet_is_idle(fleet, slot));
    slot_list_remove(fleet->arena, &bucket->members, &fleet->root->ids, slot);
    if (!bucket->members.count) {
        treap_remove(fleet, heap, BY_KEY, id);
        treap_remove(fleet, heap, BY_IDLE, id);
        bucket->idle = heap->unused;
        heap->unused = id;
        heap->bucket_count--;
    }
}

void bucket_heaps_join(Fleet *fleet, Slot slot) {
    for (BucketHeap *heap = bucket_heap_at(fleet, fleet->root->heaps), *next; heap; heap = next) {
        size_t before = arena_bytes_in_use(fleet->arena);
        NodeKeys keys;

        next = bucket_heap_at(fleet, heap->next);
        node_keys_start(&keys, fleet, &heap->subset, NULL, slot);
        if (keys.count > NODE_MAX_GROUPS) { /* whoever asks for this subset gets the error */
            bucket_heap_destroy(fleet, heap);
            continue;
        }
        for (uint32_t i = 0; i < keys.count; i++, node_keys_next(&keys))
            join_bucket(fleet, heap, keys.key, slot);
        heap->bytes += arena_bytes_in_use(fleet->arena) - before;
    }
}

void bucket_heaps_leave(Fleet *fleet, Slot slot) {
    BUCKET_HEAP_FOREACH (heap, fleet) {
        size_t before = arena_bytes_in_use(fleet->arena);
        NodeKeys keys;

        node_keys_start(&keys, fleet, &heap->subset, NULL, slot);
        for (uint32_t i = 0; i < keys.count; i++, node_keys_next(&keys))
            leave_bucket(fleet, heap, find_bucket(fleet, heap, keys.key), slot);
        if (keys.count)
            COLUMN_CELL(BucketId, fleet->arena, &heap->bucket_of, slot, 0) = 0;
        heap->nodes_in_several -= keys.count > 1;
        heap->bytes -= before - arena_bytes_in_use(fleet->arena);
    }
}

void bucket_heaps_recount(Fleet *fleet, Slot slot, int change) {
    BUCKET_HEAP_FOREACH (heap, fleet) {
        BucketId id = column_word(fleet->arena, &heap->bucket_of, slot);
        NodeKeys keys;

        if (id != SEVERAL_BUCKETS) {
            recount(fleet, heap, id, id ? change : 0);
            continue;
        }
        node_keys_start(&keys, fleet, &heap->subset, NULL, slot);
        for (uint32_t i = 0; i < keys.count; i++, node_keys_next(&keys))
            recount(fleet, heap, find_bucket(fleet, heap, keys.key), change);
    }
}
