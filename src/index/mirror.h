/* A fleet, with the record of which state of the tables it shows. Shared or private alike. */
#ifndef NODEGROUP_MIRROR_H
#define NODEGROUP_MIRROR_H

#include "index/change_log.h"

#include "core/fleet/fleet.h"

/* A change to this, or to anything that it leads to, needs a new REGISTRY_LAYOUT. */
typedef struct MirrorState {
    /* False while it is being changed, so that an error or a signal leaves it marked as lost. */
    bool valid;
    bool has_metrics;
    Identity identity;
    Ref frontiers[STREAM_COUNT]; /* that of the nodes covers that of the metrics */
    Instant horizon;             /* allocations that ended by then may be missing */
    FleetRoot fleet;
} MirrorState;

typedef struct Mirror {
    Arena arena;
    Fleet fleet;
    MirrorState *state;
    MemoryContext context; /* NULL if shared */
} Mirror;

/* Sets the rest of a mirror whose arena is ready. */
void mirror_open(Mirror *mirror);
__attribute__((noreturn)) void mirror_exhausted(Arena *arena);

/* Private ones, each in a child of the current memory context. The new one is empty. */
Mirror *mirror_create(Instant now);
Mirror *mirror_copy(const Mirror *original);
void mirror_free(Mirror *mirror);

const Frontier *mirror_frontier(const Mirror *mirror, Stream stream);
void mirror_set_frontier(Mirror *mirror, Stream stream, const Frontier *frontier);

#endif
