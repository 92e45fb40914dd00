/*
 * A heap of chunks that never move, addressed by 32-bit references. Nothing in it is a pointer, so
 * processes can map it at different addresses and memcpy makes a working copy.
 */
#ifndef NODEGROUP_ARENA_H
#define NODEGROUP_ARENA_H

#include "core/base/base.h"

/* A chunk's number and an offset in units of 8 bytes. Zero refers to nothing. */
typedef uint32_t Ref;

#define ARENA_MAX_CHUNKS 64
#define ARENA_OFFSET_BITS 26

/* One process's handle. */
typedef struct Arena {
    char *chunks[ARENA_MAX_CHUNKS];

    /* Supplies the next chunk, or NULL. */
    void *(*provide)(struct Arena *arena, int chunk, size_t size);

    /* Called when an allocation cannot be served. Does not return. */
    void (*exhausted)(struct Arena *arena);

    void *owner;
} Arena;

static inline void *arena_at(const Arena *arena, Ref ref) {
    return arena->chunks[ref >> ARENA_OFFSET_BITS] +
           (size_t)(ref & ((1U << ARENA_OFFSET_BITS) - 1)) * 8;
}

/* The callbacks must be set. The root is a zeroed block from which the owner reaches the rest. */
void arena_create(Arena *arena, size_t root_size);
void *arena_root(const Arena *arena);

Ref arena_alloc(Arena *arena, size_t size);
void arena_free(Arena *arena, Ref ref, size_t size);

/*
 * Up to `count` blocks of one size, one right after the other, each to be freed on its own. Gives
 * just one while freed blocks are left. Block i is the result plus i times arena_stride.
 */
#define ARENA_RUN_ALIGNMENT 64 /* a cache line, which a run may skip to */
Ref arena_alloc_run(Arena *arena, size_t size, uint32_t *count);
Ref arena_stride(size_t size);

/* Moves a block, which may be absent, to a larger one. The added bytes are zero. */
Ref arena_grow(Arena *arena, Ref ref, size_t size, size_t new_size);

/* What an allocation of this size takes. */
size_t arena_block_size(size_t size);

/* After true, allocations that take so many bytes in all cannot fail. */
bool arena_reserve(Arena *arena, size_t bytes);

size_t arena_bytes_in_use(const Arena *arena);
size_t arena_bytes_reserved(const Arena *arena);
int arena_chunk_count(const Arena *arena);

/* Copies all chunks into one stretch of memory, on which arena_attach then sets a handle. */
size_t arena_packed_size(const Arena *arena);
void arena_pack(const Arena *arena, char *destination);
void arena_attach(Arena *arena, char *packed, int chunk_count);

#endif
