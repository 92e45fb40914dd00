/*
 * A running job keeps its nodes when its reservation has run out. No row says so, since nothing
 * runs at that moment. Each reader of the fleet or of a node's claims adds these rows instead.
 */
#ifndef NODEGROUP_OVERRUNS_H
#define NODEGROUP_OVERRUNS_H

#include "tables/allocation.h"

#include "utils/snapshot.h"

/*
 * The last allocations of those jobs, continued to the end of the next minute. A job may end at any
 * time, so its nodes can still be booked for later. Privileges and row security do not apply.
 */
Allocations overruns_read(Snapshot snapshot, Instant now);

#endif
