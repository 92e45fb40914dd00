/*
 * The lock that a scheduling cycle holds until it commits. The cycle is the one caller that waits
 * for a node while it holds others in no order. So whoever must wait for several nodes, in the
 * order of their ids, first waits for the cycle, and the two cannot deadlock.
 */
#ifndef NODEGROUP_CYCLE_LOCK_H
#define NODEGROUP_CYCLE_LOCK_H

#include "postgres.h"

#include "storage/lockdefs.h"

/* The cycle takes ExclusiveLock, and those who wait for it ShareLock. */
void cycle_lock(LOCKMODE mode);

#endif
