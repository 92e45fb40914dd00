#include "index/mirror.h"

#include "utils/memutils.h"

#include "core/fleet/fleet_write.h"

void mirror_open(Mirror *mirror) {
    mirror->state = arena_root(&mirror->arena);
    mirror->fleet = (Fleet){&mirror->arena, &mirror->state->fleet};
}

void mirror_exhausted(Arena *arena) {
    ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
            errmsg("the fleet is too large for the index of nodegroup"));
}

static void *provide(Arena *arena, int chunk, size_t size) {
    return MemoryContextAllocHuge(((Mirror *)arena->owner)->context, size);
}

static Mirror *new_mirror(void) {
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup index", ALLOCSET_SMALL_SIZES);
    Mirror *mirror = MemoryContextAlloc(context, sizeof(Mirror));

    *mirror =
        (Mirror){.arena = {.provide = provide, .exhausted = mirror_exhausted, .owner = mirror},
                 .context = context};
    return mirror;
}

Mirror *mirror_create(Instant now) {
    Mirror *mirror = new_mirror();

    arena_create(&mirror->arena, sizeof(MirrorState));
    mirror_open(mirror);
    fleet_create(&mirror->fleet, now);
    return mirror;
}

Mirror *mirror_copy(const Mirror *original) {
    Mirror *mirror = new_mirror();
    char *packed = MemoryContextAllocHuge(mirror->context, arena_packed_size(&original->arena));

    arena_pack(&original->arena, packed);
    arena_attach(&mirror->arena, packed, arena_chunk_count(&original->arena));
    mirror_open(mirror);
    return mirror;
}

void mirror_free(Mirror *mirror) {
    MemoryContextDelete(mirror->context);
}

const Frontier *mirror_frontier(const Mirror *mirror, Stream stream) {
    return arena_at(&mirror->arena, mirror->state->frontiers[stream]);
}

void mirror_set_frontier(Mirror *mirror, Stream stream, const Frontier *frontier) {
    Ref *stored = &mirror->state->frontiers[stream];

    if (*stored)
        arena_free(&mirror->arena, *stored, frontier_size(mirror_frontier(mirror, stream)));
    *stored = arena_alloc(&mirror->arena, frontier_size(frontier));
    memcpy(arena_at(&mirror->arena, *stored), frontier, frontier_size(frontier));
}
