#include "index/copies/index_copy.h"

#include "utils/memutils.h"

#include "core/fleet/fleet_write.h"

void index_copy_open(IndexCopy *copy) {
    copy->state = arena_root(&copy->arena);
    copy->fleet = (Fleet){.arena = &copy->arena, .root = &copy->state->fleet};
}

void index_copy_exhausted(Arena *arena) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("the fleet is too large for the index of nodegroup"));
}

static void *provide(Arena *arena, int chunk, size_t size) {
    return MemoryContextAllocHuge(((IndexCopy *)arena->owner)->context, size);
}

static IndexCopy *new_copy(void) {
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup index", ALLOCSET_SMALL_SIZES);
    IndexCopy *copy = MemoryContextAlloc(context, sizeof(IndexCopy));

    *copy =
        (IndexCopy){.arena = {.provide = provide, .exhausted = index_copy_exhausted, .owner = copy},
                    .context = context};
    return copy;
}

IndexCopy *index_copy_create(Instant now) {
    IndexCopy *copy = new_copy();

    arena_create(&copy->arena, sizeof(IndexCopyState));
    index_copy_open(copy);
    fleet_create(&copy->fleet, now);
    return copy;
}

IndexCopy *index_copy_clone(const IndexCopy *original) {
    IndexCopy *copy = new_copy();
    char *packed = MemoryContextAllocHuge(copy->context, arena_packed_size(&original->arena));

    arena_pack(&original->arena, packed);
    arena_attach(&copy->arena, packed, arena_chunk_count(&original->arena));
    index_copy_open(copy);
    return copy;
}

void index_copy_free(IndexCopy *copy) {
    Assert(copy->context);
    MemoryContextDelete(copy->context);
}

const Frontier *index_copy_frontier(const IndexCopy *copy, LogStream stream) {
    Assert(copy->state->frontiers[stream]);
    return arena_at(&copy->arena, copy->state->frontiers[stream]);
}

void index_copy_set_frontier(IndexCopy *copy, LogStream stream, const Frontier *frontier) {
    Ref *stored = &copy->state->frontiers[stream];

    if (*stored)
        arena_free(&copy->arena, *stored, frontier_size(index_copy_frontier(copy, stream)));
    *stored = arena_alloc(&copy->arena, frontier_size(frontier));
    memcpy(arena_at(&copy->arena, *stored), frontier, frontier_size(frontier));
}
