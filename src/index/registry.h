/* Which databases have a shared index, and where. It is all that lies in fixed shared memory. */
#ifndef NODEGROUP_REGISTRY_H
#define NODEGROUP_REGISTRY_H

#include "pg/host.h"

#include "port/atomics.h"
#include "storage/dsm.h"

#define REGISTRY_DATABASES 128

/*
 * Raise it with any change to what lies in shared memory, here or in a copy. Sessions keep their
 * library when a package is upgraded, so each layout has a registry, and thus indexes, of its own.
 */
#define REGISTRY_LAYOUT "2"

/* Its database's INDEX_LOCK_MEMORY guards an entry. Free ones are claimed by compare and swap. */
typedef struct Registration {
    pg_atomic_uint32 database;
    dsm_handle segment;
    uint64 generation; /* never repeats; zero while there is no index */
} Registration;

/* Reserves the memory, if the library is being preloaded. */
void registry_install(void);

/* All entries, or NULL if the server has no room for them. */
Registration *registry_entries(void);

/* NULL if it has none, or if none is left. */
Registration *registry_find(Oid database);
Registration *registry_claim(Oid database);

uint64 registry_next_generation(void);

/* Runs `attempt`, and is false if that ran out of a resource. Other errors pass through. */
bool registry_survive(void (*attempt)(void *), void *argument);

#endif
