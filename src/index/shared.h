/* This database's mirror in dynamic shared memory. INDEX_LOCK_MEMORY guards all of it. */
#ifndef NODEGROUP_SHARED_H
#define NODEGROUP_SHARED_H

#include "index/mirror.h"

extern int shared_memory_limit_kb;

void shared_install(void);

/* Under either lock mode. NULL if there is none, or none that is valid. */
Mirror *shared_mirror(void);

/* The rest need the exclusive lock. */

/* Replaces the shared mirror by a copy of this one. NULL if there is no room. */
Mirror *shared_publish(const Mirror *mirror);
void shared_discard(void);

/*
 * A change must not fail half way for want of shared memory. So between these two, memory that
 * cannot be had is taken from this backend, and the mirror then lasts only for the present call.
 * Outside them, arena_reserve just says no.
 */
void shared_begin_change(Mirror *mirror);
void shared_end_change(Mirror *mirror);

/* Frees the indexes of databases that were dropped. Needs no lock. */
void shared_sweep(void);

/* The same, once in a session and then whenever pg_database has changed. */
void shared_sweep_if_due(void);

#endif
