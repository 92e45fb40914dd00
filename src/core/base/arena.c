#include "core/base/arena.h"

#define SMALL_BLOCK 128
#define SIZE_CLASSES 112
#define FIRST_CHUNK_SIZE ((size_t)64 * 1024)
#define MAX_CHUNK_SIZE ((size_t)8 << ARENA_OFFSET_BITS)

/* Lies at the start of the first chunk, with the root behind it. */
typedef struct ArenaHeader {
    size_t chunk_sizes[ARENA_MAX_CHUNKS];
    size_t chunk_count;
    size_t taken; /* of the last chunk */
    size_t in_use;
    Ref free_lists[SIZE_CLASSES];
} ArenaHeader;

static ArenaHeader *header_of(const Arena *arena) {
    return (ArenaHeader *)arena->chunks[0];
}

/* Small blocks come in multiples of 8 bytes, larger ones in four sizes to a doubling. */
static int size_class(size_t size, size_t *block_size) {
    if (size <= SMALL_BLOCK) {
        *block_size = NG_MAX((size + 7) & ~(size_t)7, 8);
        return (int)(*block_size / 8) - 1;
    }
    int shift = 61 - __builtin_clzll(size - 1);
    size_t quarters = ((size - 1) >> shift) + 1;
    *block_size = quarters << shift;
    return SMALL_BLOCK / 8 + (shift - 5) * 4 + (int)quarters - 5;
}

size_t arena_block_size(size_t size) {
    size_t block_size;
    size_class(size, &block_size);
    return block_size;
}

void arena_create(Arena *arena, size_t root_size) {
    size_t taken = sizeof(ArenaHeader) + arena_block_size(root_size);
    size_t size = NG_MAX(FIRST_CHUNK_SIZE, taken);

    arena->chunks[0] = arena->provide(arena, 0, size);
    if (!arena->chunks[0])
        arena->exhausted(arena);
    memset(arena->chunks[0], 0, taken);
    *header_of(arena) = (ArenaHeader){{size}, .chunk_count = 1, .taken = taken, .in_use = taken};
}

void *arena_root(const Arena *arena) {
    return header_of(arena) + 1;
}

bool arena_reserve(Arena *arena, size_t bytes) {
    ArenaHeader *header = header_of(arena);
    size_t next = header->chunk_count;

    if (header->taken + bytes <= header->chunk_sizes[next - 1])
        return true;
    if (next == ARENA_MAX_CHUNKS || bytes > MAX_CHUNK_SIZE)
        return false;

    /* Growing by a fifth wastes little, and 64 chunks still reach past any real fleet. */
    size_t size = NG_MAX(NG_MAX(bytes, FIRST_CHUNK_SIZE), arena_bytes_reserved(arena) / 5);
    size = NG_MIN((size + 4095) & ~(size_t)4095, MAX_CHUNK_SIZE);
    arena->chunks[next] = arena->provide(arena, (int)next, size);
    if (!arena->chunks[next])
        return false;
    header->chunk_sizes[next] = size;
    header->chunk_count++;
    header->taken = 0;
    return true;
}

Ref arena_alloc_run(Arena *arena, size_t size, uint32_t *count) {
    ArenaHeader *header = header_of(arena);

    if (size > MAX_CHUNK_SIZE)
        arena->exhausted(arena);
    Ref *free_list = &header->free_lists[size_class(size, &size)];
    Ref ref = *free_list;
    if (ref) {
        *free_list = *(Ref *)arena_at(arena, ref);
        *count = 1;
    } else {
        if (!arena_reserve(arena, size))
            arena->exhausted(arena);
        size_t aligned =
            (header->taken + ARENA_RUN_ALIGNMENT - 1) & ~(size_t)(ARENA_RUN_ALIGNMENT - 1);
        if (*count > 1 && aligned + size <= header->chunk_sizes[header->chunk_count - 1])
            header->taken = aligned;
        size_t left = header->chunk_sizes[header->chunk_count - 1] - header->taken;
        if (*count * size > left)
            *count = (uint32_t)(left / size);
        ref = (Ref)((header->chunk_count - 1) << ARENA_OFFSET_BITS | header->taken / 8);
        header->taken += *count * size;
    }
    header->in_use += *count * size;
    return ref;
}

Ref arena_stride(size_t size) {
    return (Ref)(arena_block_size(size) / 8);
}

Ref arena_alloc(Arena *arena, size_t size) {
    return arena_alloc_run(arena, size, &(uint32_t){1});
}

void arena_free(Arena *arena, Ref ref, size_t size) {
    if (!ref)
        return;
    ArenaHeader *header = header_of(arena);
    Ref *free_list = &header->free_lists[size_class(size, &size)];
    *(Ref *)arena_at(arena, ref) = *free_list;
    *free_list = ref;
    NG_ASSERT(header->in_use >= size);
    header->in_use -= size;
}

Ref arena_grow(Arena *arena, Ref ref, size_t size, size_t new_size) {
    Ref grown = arena_alloc(arena, new_size);
    char *bytes = arena_at(arena, grown);

    NG_ASSERT(new_size >= size);
    memcpy(bytes, arena_at(arena, ref), size);
    memset(bytes + size, 0, new_size - size);
    arena_free(arena, ref, size);
    return grown;
}

size_t arena_bytes_in_use(const Arena *arena) {
    return header_of(arena)->in_use;
}

size_t arena_bytes_reserved(const Arena *arena) {
    const ArenaHeader *header = header_of(arena);
    size_t bytes = 0;
    for (size_t i = 0; i < header->chunk_count; i++)
        bytes += header->chunk_sizes[i];
    return bytes;
}

int arena_chunk_count(const Arena *arena) {
    return (int)header_of(arena)->chunk_count;
}

/* A copy keeps a little of the last chunk's room, so that the next change needs no new chunk. */
static size_t packed_chunk_size(const ArenaHeader *header, size_t chunk) {
    size_t size = header->chunk_sizes[chunk];
    if (chunk + 1 < header->chunk_count)
        return size;
    return NG_MIN(size, header->taken + FIRST_CHUNK_SIZE + (header->in_use / 128) * 8);
}

size_t arena_packed_size(const Arena *arena) {
    const ArenaHeader *header = header_of(arena);
    size_t bytes = 0;
    for (size_t i = 0; i < header->chunk_count; i++)
        bytes += packed_chunk_size(header, i);
    return bytes;
}

void arena_pack(const Arena *arena, char *destination) {
    const ArenaHeader *header = header_of(arena);
    ArenaHeader *packed = (ArenaHeader *)destination;
    size_t last = header->chunk_count - 1;

    for (size_t i = 0; i < last; i++) {
        memcpy(destination, arena->chunks[i], header->chunk_sizes[i]);
        destination += header->chunk_sizes[i];
    }
    memcpy(destination, arena->chunks[last], header->taken);
    packed->chunk_sizes[last] = packed_chunk_size(header, last);
}

void arena_attach(Arena *arena, char *packed, int chunk_count) {
    const ArenaHeader *header = (const ArenaHeader *)packed;
    for (int i = 0; i < chunk_count; i++) {
        arena->chunks[i] = packed;
        packed += header->chunk_sizes[i];
    }
}
