/* What a reservation holds against a limit's bars. It may keep that, but may not add to it. */
#ifndef NODEGROUP_BARRED_USES_H
#define NODEGROUP_BARRED_USES_H

#include "caps/uses.h"

typedef struct BarredUses {
    CapBar bar;    /* BAR_NONE if there are none. */
    NodeUses uses; /* Sorted, and cut to the time from now on in which the cap holds. */
} BarredUses;

/* Those of the reservation and the owner that `of` has. */
BarredUses barred_uses(Caps *caps, const Cap *cap, Snapshot snapshot, const NodeUse *of);

/* Whether it has more nodes at some instant or, under a bar on all nodes, any other node. */
bool barred_uses_grow(const Cap *cap, const BarredUses *before, const BarredUses *after);

#endif
