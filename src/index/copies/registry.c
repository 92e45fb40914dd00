#include "index/copies/registry.h"

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

static Registry *registry;
static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;

bool registry_survive(void (*attempt)(void *), void *argument) {
    MemoryContext caller = CurrentMemoryContext;
    uint32 holdoffs = InterruptHoldoffCount, cancel_holdoffs = QueryCancelHoldoffCount;
    volatile bool survived = true;

    PG_TRY();
    attempt(argument);
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);
        ErrorData *error = CopyErrorData();
        if (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_INSUFFICIENT_RESOURCES)
            PG_RE_THROW();
        FlushErrorState();
        /* Raising an error has zeroed these. */
        InterruptHoldoffCount = holdoffs;
        QueryCancelHoldoffCount = cancel_holdoffs;
        ereport(DEBUG1, errmsg_internal("%s", error->message));
        FreeErrorData(error);
        survived = false;
    }
    PG_END_TRY();
    return survived;
}

static void attach(void *unused) {
    bool found;
    Registry *shared =
        ShmemInitStruct("nodegroup layout " REGISTRY_LAYOUT, sizeof(Registry), &found);

    if (!found) {
        memset(shared, 0, sizeof(Registry));
        pg_atomic_init_u64(&shared->generations, 0);
        pg_atomic_init_u32(&shared->next_intent, 0);
        for (int i = 0; i < REGISTRY_DATABASES; i++) {
            pg_atomic_init_u32(&shared->entries[i].database, InvalidOid);
            pg_atomic_init_u64(&shared->released_at[i], 0);
        }
    }
    registry = shared;
}

/* Without preloading, the registry takes spare shared memory, of which none may be left. */
Registry *registry_get(void) {
    if (!registry) {
        LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
        registry_survive(attach, NULL);
        LWLockRelease(AddinShmemInitLock);
    }
    return registry;
}

Registration *registry_entries(void) {
    return registry_get() ? registry->entries : NULL;
}

Registration *registry_find(Oid database) {
    Registration *entries = registry_entries();
    for (int i = 0; entries && i < REGISTRY_DATABASES; i++)
        if (pg_atomic_read_u32(&entries[i].database) == database)
            return &entries[i];
    return NULL;
}

Registration *registry_claim(Oid database) {
    Registration *entries = registry_entries();
    for (int i = 0; entries && i < REGISTRY_DATABASES; i++) {
        uint32 unclaimed = InvalidOid;
        if (pg_atomic_compare_exchange_u32(&entries[i].database, &unclaimed, database))
            return &entries[i];
    }
    return NULL;
}

uint64 registry_next_generation(void) {
    return pg_atomic_add_fetch_u64(&registry->generations, 1);
}

static void request_memory(void) {
    if (next_request_hook)
        next_request_hook();
    RequestAddinShmemSpace(sizeof(Registry));
}

/* Also runs after a crash, when the old registry is gone. */
static void start_up(void) {
    if (next_startup_hook)
        next_startup_hook();
    registry = NULL;
    registry_entries();
}

void registry_install(void) {
    if (!process_shared_preload_libraries_in_progress)
        return;
    next_request_hook = shmem_request_hook;
    shmem_request_hook = request_memory;
    next_startup_hook = shmem_startup_hook;
    shmem_startup_hook = start_up;
}
