/*
 * All that lies in fixed shared memory: where each database's index is, and the bookers' intents.
 */
#ifndef NODEGROUP_REGISTRY_H
#define NODEGROUP_REGISTRY_H

#include "pg/host.h"

#include "datatype/timestamp.h"
#include "port/atomics.h"
#include "storage/dsm.h"

#define REGISTRY_DATABASES 128

/*
 * Raise it with any change to what lies in shared memory, here or in a copy. Sessions keep their
 * library when a package is upgraded, so each layout has a registry, and thus indexes, of its own.
 */
#define REGISTRY_LAYOUT "3"

/* A copy found no room under this setting, so none is tried for a while. */
typedef struct MemoryShortage {
    TimestampTz until;
    int limit_kb;
} MemoryShortage;

/* Its database's INDEX_LOCK_MEMORY guards an entry. Free ones are claimed by compare and swap. */
typedef struct Registration {
    pg_atomic_uint32 database;
    dsm_handle segment;
    uint64 generation;           /* It never repeats, and is zero while there is no index. */
    uint64 build;                /* The generation in which the nodes were last loaded anew. */
    MemoryShortage shortages[2]; /* For a copy without metrics, and for one with them. */
    bool must_finish;            /* A build was cancelled, and no worker could take it over. */
} Registration;

#define REGISTRY_INTENTS 1024

/* A node that a transaction has chosen. These are written without a lock, as hints. */
typedef struct Intent {
    uint64 xid;
    int64 node;
    Oid database;
} Intent;

typedef struct Registry {
    pg_atomic_uint64 generations;
    Registration entries[REGISTRY_DATABASES];

    pg_atomic_uint32 next_intent; /* The intents are a ring. */
    Intent intents[REGISTRY_INTENTS];
    pg_atomic_uint64 released_at[REGISTRY_DATABASES]; /* By the remainder of a database's OID. */
} Registry;

/* Reserves the memory, if the library is being preloaded. */
void registry_install(void);

/* These return NULL if the server has no room for the registry. */
Registry *registry_get(void);
Registration *registry_entries(void);

/* NULL if it has none, or if none is left. */
Registration *registry_find(Oid database);
Registration *registry_claim(Oid database);

uint64 registry_next_generation(void);

/* Runs `attempt`, and is false if that ran out of a resource. Other errors pass through. */
bool registry_survive(void (*attempt)(void *), void *argument);

#endif
