#include "core/solver/shape_support.h"

#include <math.h>

#define FIRST_CHUNK_BYTES 1024
#define INSERTION_SORT_MAX 48
#define TABLE_MAX_ENTRIES (1 << 19)

typedef struct BumpChunk {
    char *data;
    size_t size;
} BumpChunk;

void *shape_bump_alloc(Bump *memory, size_t size) {
    size = (size + 7) & ~(size_t)7;
    for (BumpMark *top = &memory->top;; *top = (BumpMark){.chunk = top->chunk + 1}) {
        if (top->chunk == memory->count) {
            size_t bytes =
                NG_MAX(size, (size_t)FIRST_CHUNK_BYTES << NG_MIN((unsigned)memory->count, 12U));
            NG_PUSH(memory->chunks, memory->count, memory->capacity,
                    (BumpChunk){(memory->alloc ? memory->alloc : ng_alloc)(bytes), bytes});
        }
        const BumpChunk *chunk = &memory->chunks[top->chunk];
        if (size <= chunk->size - top->used) {
            top->used += size;
            return chunk->data + top->used - size;
        }
    }
}

void shape_sort(Bump *scratch, int *items, int count, ShapeOrder order, const void *context) {
    BumpMark mark = scratch->top;
    int *left = BUMP_NEW(scratch, int, count);
    for (int width = 1; width < count; width *= 2) {
        ng_check_interrupts();
        for (int start = 0; start + width < count; start += 2 * width) {
            int right = start + width, end = NG_MIN(right + width, count);
            if (order(context, items[right - 1], items[right]) <= 0)
                continue;
            memcpy(left, items + start, sizeof(int) * width);
            for (int i = 0, out = start; i < width; out++) {
                bool from_right = right < end && order(context, left[i], items[right]) > 0;
                items[out] = from_right ? items[right++] : left[i++];
            }
        }
    }
    scratch->top = mark;
}

int *shape_sorted_indexes(Bump *memory, int count, ShapeOrder order, const void *context) {
    int *indexes = BUMP_NEW(memory, int, count);
    for (int i = 0; i < count; i++)
        indexes[i] = i;
    shape_sort(memory, indexes, count, order, context);
    return indexes;
}

typedef struct Keyed {
    uint64_t key;
    int item;
} Keyed;

static uint64_t ordered_bits(double value) {
    if (isnan(value))
        return UINT64_MAX;
    uint64_t bits;
    value += 0.0; /* -0 sorts as 0 */
    memcpy(&bits, &value, sizeof(bits));
    return bits >> 63 ? ~bits : bits | (UINT64_C(1) << 63);
}

static void insertion_sort(Keyed *pairs, int count) {
    for (int i = 1; i < count; i++) {
        Keyed moving = pairs[i];
        int at = i;
        for (; at > 0 && pairs[at - 1].key > moving.key; at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = moving;
    }
}

/* Sorts by the highest byte in which the keys differ, then within each run: 8 levels at most. */
static void radix_sort(Keyed *pairs, Keyed *spare, int count) { /* NOLINT(misc-no-recursion) */
    if (count <= INSERTION_SORT_MAX) {
        insertion_sort(pairs, count);
        return;
    }
    uint64_t differing = 0;
    for (int i = 1; i < count; i++)
        differing |= pairs[i].key ^ pairs[0].key;
    if (!differing)
        return;
    int shift = NG_MAX(56 - __builtin_clzll(differing), 0);
    int ends[257] = {0};
    for (int i = 0; i < count; i++)
        ends[((pairs[i].key >> shift) & 255) + 1]++;
    for (int digit = 1; digit < 256; digit++)
        ends[digit] += ends[digit - 1];
    for (int i = 0; i < count; i++)
        spare[ends[(pairs[i].key >> shift) & 255]++] = pairs[i];
    memcpy(pairs, spare, sizeof(Keyed) * count);
    for (int digit = 0, start = 0; digit < 256; start = ends[digit++])
        if (ends[digit] - start > 1)
            radix_sort(pairs + start, spare, ends[digit] - start);
}

void shape_sort_by(Bump *scratch, int *items, int count, const double *keys) {
    BumpMark mark = scratch->top;
    Keyed *pairs = BUMP_NEW(scratch, Keyed, 2 * (size_t)count);
    for (int i = 0; i < count; i++)
        pairs[i] = (Keyed){ordered_bits(keys[items[i]]), items[i]};
    radix_sort(pairs, pairs + count, count);
    for (int i = 0; i < count; i++)
        items[i] = pairs[i].item;
    scratch->top = mark;
}

static bool outweighs(const Weighted *a, const Weighted *b) {
    return a->weight != b->weight ? a->weight > b->weight : a->item < b->item;
}

static void sift_down(Weighted *heap, int count, int at) {
    Weighted moving = heap[at];
    for (int child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        if (child + 1 < count && outweighs(&heap[child + 1], &heap[child]))
            child++;
        if (!outweighs(&heap[child], &moving))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

void shape_heap_build(Weighted *heap, int count) {
    for (int at = count / 2 - 1; at >= 0; at--)
        sift_down(heap, count, at);
}

Weighted shape_heap_pop(Weighted *heap, int *count) {
    NG_ASSERT(*count > 0);
    Weighted top = heap[0];
    heap[0] = heap[--*count];
    sift_down(heap, *count, 0);
    return top;
}

static uint64_t scramble(uint64_t word) {
    word = (word ^ (word >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ (word >> 27)) * UINT64_C(0x94d049bb133111eb);
    return word ^ (word >> 31);
}

Fingerprint shape_mix(Fingerprint print, uint64_t word) {
    uint64_t low = scramble(print.high + word + UINT64_C(0x9e3779b97f4a7c15)) ^ print.low;
    return (Fingerprint){low, scramble(low - word) + print.high};
}

Fingerprint shape_mix_amount(Fingerprint print, Quantity amount) {
    return shape_mix(shape_mix(print, (uint64_t)amount), (uint64_t)(amount >> 64));
}

typedef struct FingerprintEntry {
    Fingerprint key;
    int value;
    bool used;
} FingerprintEntry;

static FingerprintEntry *find_entry(const FingerprintTable *table, Fingerprint key) {
    for (uint64_t at = key.low;; at++) {
        FingerprintEntry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->used || (entry->key.low == key.low && entry->key.high == key.high))
            return entry;
    }
}

int shape_table_get(const FingerprintTable *table, Fingerprint key) {
    return table->count ? find_entry(table, key)->value : 0;
}

static void grow_table(FingerprintTable *table) {
    FingerprintTable old = *table;
    table->capacity = NG_MAX(old.capacity * 2, 64);
    table->entries = NG_NEW(FingerprintEntry, table->capacity);
    for (int i = 0; i < old.capacity; i++)
        if (old.entries[i].used)
            *find_entry(table, old.entries[i].key) = old.entries[i];
    if (old.entries)
        ng_free(old.entries);
}

void shape_table_set(FingerprintTable *table, Fingerprint key, int value) {
    bool full = table->count == TABLE_MAX_ENTRIES;
    if (!full && table->count * 2 >= table->capacity)
        grow_table(table);
    FingerprintEntry *entry = find_entry(table, key);
    if (!entry->used && full)
        return;
    table->count += !entry->used;
    *entry = (FingerprintEntry){key, value, true};
}

void shape_table_clear(FingerprintTable *table) {
    if (table->entries)
        ng_free(table->entries);
    *table = (FingerprintTable){0};
}
