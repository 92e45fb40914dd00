/* One copy of the index, shared or private: a fleet, and which state of the tables it shows. */
#ifndef NODEGROUP_INDEX_COPY_H
#define NODEGROUP_INDEX_COPY_H

#include "index/log/change_log.h"

#include "core/fleet/fleet.h"

/* A change to this, or to anything that it leads to, needs a new REGISTRY_LAYOUT. */
typedef struct IndexCopyState {
    /* False while it is being changed, so that an error or a signal leaves it marked as lost. */
    bool valid;
    bool has_metrics;
    TablesIdentity identity;
    Ref frontiers[STREAM_COUNT]; /* The metrics' is never ahead of the nodes'. */
    Instant cutoff;              /* Allocations that ended by then may be missing. */
    FleetRoot fleet;
} IndexCopyState;

typedef struct IndexCopy {
    Arena arena;
    Fleet fleet;
    IndexCopyState *state;
    MemoryContext context; /* NULL if shared */
} IndexCopy;

/* Sets the other members of a copy whose arena is ready. */
void index_copy_open(IndexCopy *copy);
__attribute__((noreturn)) void index_copy_exhausted(Arena *arena);

/* These make private copies, each in a child of the current memory context. A new one is empty. */
IndexCopy *index_copy_create(Instant now);
IndexCopy *index_copy_clone(const IndexCopy *original);
void index_copy_free(IndexCopy *copy);

const Frontier *index_copy_frontier(const IndexCopy *copy, LogStream stream);
void index_copy_set_frontier(IndexCopy *copy, LogStream stream, const Frontier *frontier);

#endif
