/* A snapshot reduced to which top-level transactions it takes as finished, in 64-bit xids. */
#ifndef NODEGROUP_FRONTIER_H
#define NODEGROUP_FRONTIER_H

#include "pg/host.h"

#include "utils/snapshot.h"

typedef struct Frontier {
    uint64 xmax; /* nothing from here on is finished */
    uint64 count;
    uint64 unfinished[]; /* ascending, below xmax */
} Frontier;

/*
 * False for a historic snapshot, as in logical decoding. False too for one that was imported on a
 * standby while subtransactions overflowed: it was exported without its list of running xids.
 */
static inline bool frontier_is_known(Snapshot snapshot) {
    return snapshot->snapshot_type == SNAPSHOT_MVCC &&
           !(snapshot->takenDuringRecovery && snapshot->suboverflowed && !snapshot->subxcnt &&
             snapshot->xmin != snapshot->xmax);
}

/* This backend's own transaction is always unfinished. */
Frontier *frontier_of(Snapshot snapshot);

static inline size_t frontier_size(const Frontier *frontier) {
    return sizeof(Frontier) + frontier->count * sizeof(uint64);
}

static inline uint64 frontier_xmin(const Frontier *frontier) {
    return frontier->count ? frontier->unfinished[0] : frontier->xmax;
}

bool frontier_has_finished(const Frontier *frontier, uint64 xid);
bool frontier_equals(const Frontier *a, const Frontier *b);

/* Whether everything finished in `earlier` is finished in `later`. */
bool frontier_covers(const Frontier *later, const Frontier *earlier);

#endif
