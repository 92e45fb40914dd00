/* This database's copy in dynamic shared memory. INDEX_LOCK_MEMORY guards all of it. */
#ifndef NODEGROUP_SHARED_H
#define NODEGROUP_SHARED_H

#include "index/copies/index_copy.h"
#include "index/copies/registry.h"

extern int shared_memory_limit_kb;

void shared_install(void);

/* Returns the shared copy, or NULL if there is no valid one. Needs the lock in either mode. */
IndexCopy *shared_copy(void);

/* Whether such a copy has lately found no room. Needs the lock in either mode. */
bool shared_lacks_room(bool with_metrics);

/* The rest need the exclusive lock. */

/* This database's entry in the registry, or NULL if none is left. The next two need one. */
Registration *shared_registration(void);

/* Replaces the shared copy by a copy of this one. Without room, it keeps the old and is NULL. */
IndexCopy *shared_publish(const IndexCopy *copy);
void shared_discard(void);

/*
 * A change must not fail half way for want of shared memory. So between these two, memory that
 * cannot be had is taken from this backend, and the copy then lasts only for the present call.
 * Outside them, arena_reserve returns false instead.
 */
void shared_begin_change(IndexCopy *copy);
void shared_end_change(IndexCopy *copy);

/* Frees the indexes of databases that were dropped. Needs no lock. */
void shared_sweep(void);

/* The same, once in a session and then whenever pg_database has changed. */
void shared_sweep_if_due(void);

#endif
