#include "index/copies/shared.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/resowner.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "index/log/locks.h"
#include "index/copies/registry.h"

/* The head of the first segment. After it lie the chunks that the copy was published with. */
typedef struct SegmentList {
    int packed_chunks, chunks;
    dsm_handle handles[ARENA_MAX_CHUNKS]; /* of the later chunks, one segment each */
} SegmentList;

#define PACKED_OFFSET CACHELINEALIGN(sizeof(SegmentList))

#define SHORTAGE_LASTS USECS_PER_MINUTE

int shared_memory_limit_kb = 1024 * 1024;

/* What this backend has mapped. */
static struct {
    Registration *registration;
    uint64 generation;
    SegmentList *list;
    int chunks;
    dsm_segment *segments[ARENA_MAX_CHUNKS];
    IndexCopy copy;
    MemoryContext spill_to; /* set during a change */
    bool spilled;
} mapped;

static bool sweep_is_due = true;
static object_access_hook_type next_access_hook;

static void unmap(void) {
    for (int i = 0; i < ARENA_MAX_CHUNKS; i++)
        if (mapped.segments[i])
            dsm_detach(mapped.segments[i]);
    memset(&mapped, 0, sizeof(mapped));
}

typedef struct SegmentRequest {
    size_t size;
    dsm_segment *segment;
} SegmentRequest;

static void create(void *argument) {
    SegmentRequest *request = argument;
    request->segment = dsm_create(request->size, DSM_CREATE_NULL_IF_MAXSEGMENTS);
}

/*
 * Returns NULL past the setting, or if the system has no more. On a full /dev/shm, dsm_create
 * raises an error with no lock held, and leaves only a descriptor, which its resource owner frees.
 */
static dsm_segment *create_segment(size_t size, size_t already_taken) {
    static bool complained;
    SegmentRequest request = {.size = size};

    if (already_taken + size <= (size_t)shared_memory_limit_kb * 1024) {
        ResourceOwner caller = CurrentResourceOwner;
        ResourceOwner owner = CurrentResourceOwner = ResourceOwnerCreate(caller, "nodegroup");

        if (registry_survive(create, &request) && request.segment) {
            dsm_pin_mapping(request.segment);
            dsm_pin_segment(request.segment);
        }
        CurrentResourceOwner = caller;
        ResourceOwnerRelease(owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
        ResourceOwnerDelete(owner);
    }
    if (!request.segment && !complained) {
        ereport(LOG, errmsg("nodegroup could not get %zu more bytes of shared memory", size),
                errdetail("Answers stay right, but may be slower."),
                errhint("Raise nodegroup.shared_memory, or the system's limit on shared memory."));
        complained = true;
    }
    return request.segment;
}

static void *provide(Arena *arena, int chunk, size_t size) {
    dsm_segment *segment =
        mapped.spilled ? NULL : create_segment(size, arena_bytes_reserved(arena));

    if (segment) {
        mapped.segments[chunk] = segment;
        mapped.list->handles[chunk] = dsm_segment_handle(segment);
        mapped.chunks = mapped.list->chunks = chunk + 1;
        return dsm_segment_address(segment);
    }
    if (!mapped.spill_to)
        return NULL;
    mapped.spilled = true;
    return MemoryContextAllocHuge(mapped.spill_to, size);
}

static dsm_segment *attach(dsm_handle handle) {
    dsm_segment *segment = dsm_attach(handle);
    if (!segment)
        elog(ERROR, "a shared memory segment of nodegroup has vanished");
    dsm_pin_mapping(segment);
    return segment;
}

static void adopt(Registration *registration, dsm_segment *segment) {
    IndexCopy *copy = &mapped.copy;

    mapped.registration = registration;
    mapped.generation = registration->generation;
    mapped.segments[0] = segment;
    mapped.list = dsm_segment_address(segment);
    mapped.chunks = mapped.list->packed_chunks;
    copy->arena = (Arena){.provide = provide, .exhausted = index_copy_exhausted};
    arena_attach(&copy->arena, (char *)mapped.list + PACKED_OFFSET, mapped.chunks);
    index_copy_open(copy);
}

static bool mapping_is_current(void) {
    return mapped.registration && mapped.registration->generation == mapped.generation;
}

IndexCopy *shared_copy(void) {
    if (!mapping_is_current()) {
        Registration *registration = registry_find(MyDatabaseId);
        unmap();
        if (!registration || !registration->generation)
            return NULL;
        adopt(registration, attach(registration->segment));
    }
    if (!mapped.copy.state->valid)
        return NULL;
    for (; mapped.chunks < mapped.list->chunks; mapped.chunks++) {
        mapped.segments[mapped.chunks] = attach(mapped.list->handles[mapped.chunks]);
        mapped.copy.arena.chunks[mapped.chunks] =
            dsm_segment_address(mapped.segments[mapped.chunks]);
    }
    return &mapped.copy;
}

/* The memory goes once every backend has unmapped it, which each does as a transaction ends. */
static void discard(Registration *registration) {
    if (mapped.registration == registration || !mapping_is_current())
        unmap();
    if (!registration->generation)
        return;

    dsm_segment *first = attach(registration->segment);
    const SegmentList *list = dsm_segment_address(first);

    HOLD_INTERRUPTS();
    registration->generation = 0;
    for (int chunk = list->packed_chunks; chunk < list->chunks; chunk++)
        dsm_unpin_segment(list->handles[chunk]);
    dsm_unpin_segment(registration->segment);
    dsm_detach(first);
    RESUME_INTERRUPTS();
}

Registration *shared_registration(void) {
    Registration *registration = registry_find(MyDatabaseId);

    if (registration)
        return registration;
    shared_sweep();
    return registry_claim(MyDatabaseId);
}

void shared_discard(void) {
    discard(shared_registration());
}

bool shared_lacks_room(bool with_metrics) {
    const Registration *registration = registry_find(MyDatabaseId);

    for (int i = 0; registration && i <= with_metrics; i++)
        if (registration->shortages[i].limit_kb == shared_memory_limit_kb &&
            registration->shortages[i].until > GetCurrentTimestamp())
            return true;
    return false;
}

IndexCopy *shared_publish(const IndexCopy *copy) {
    Registration *registration = shared_registration();

    shared_sweep();
    dsm_segment *segment = create_segment(PACKED_OFFSET + arena_packed_size(&copy->arena), 0);
    if (!segment) {
        registration->shortages[copy->state->has_metrics] =
            (MemoryShortage){GetCurrentTimestamp() + SHORTAGE_LASTS, shared_memory_limit_kb};
        return NULL;
    }

    SegmentList *list = dsm_segment_address(segment);
    list->packed_chunks = list->chunks = arena_chunk_count(&copy->arena);
    arena_pack(&copy->arena, (char *)list + PACKED_OFFSET);

    bool succeeds_another = registration->generation != 0;
    discard(registration);
    unmap();
    registration->segment = dsm_segment_handle(segment);
    registration->generation = registry_next_generation();
    registration->build = succeeds_another ? registration->build : registration->generation;
    adopt(registration, segment);
    return &mapped.copy;
}

void shared_begin_change(IndexCopy *copy) {
    Assert(copy == &mapped.copy && copy->state->valid);
    copy->state->valid = false;
    mapped.spill_to = CurrentMemoryContext;
}

void shared_end_change(IndexCopy *copy) {
    Assert(copy == &mapped.copy && !copy->state->valid);
    copy->state->valid = !mapped.spilled;
    mapped.spill_to = NULL;
}

static void discard_database(Oid database) {
    if (!registry_find(database) || !index_lock_try(database, INDEX_LOCK_MEMORY, ExclusiveLock))
        return;

    Registration *registration = registry_find(database);
    if (registration) {
        discard(registration);
        memset(registration->shortages, 0, sizeof(registration->shortages));
        registration->must_finish = false;
        (void)pg_atomic_exchange_u32(&registration->database, InvalidOid);
    }
    index_unlock(database, INDEX_LOCK_MEMORY, ExclusiveLock);
}

void shared_sweep(void) {
    Registration *entries = registry_entries();

    sweep_is_due = false;
    for (int i = 0; entries && i < REGISTRY_DATABASES; i++) {
        Oid database = pg_atomic_read_u32(&entries[i].database);
        if (OidIsValid(database) && !SearchSysCacheExists1(DATABASEOID, ObjectIdGetDatum(database)))
            discard_database(database);
    }
}

static void on_database_change(Datum unused, int cache, uint32 hash) {
    sweep_is_due = true;
}

void shared_sweep_if_due(void) {
    static bool listening;

    if (!listening)
        CacheRegisterSyscacheCallback(DATABASEOID, on_database_change, (Datum)0);
    listening = true;
    if (sweep_is_due)
        shared_sweep();
}

static bool is_nodes_table(Oid relation) {
    return relation == get_relname_relid("nodes", get_namespace_oid("nodegroup", true));
}

/* Should the drop be rolled back, the next reader builds the index again. */
static void on_object_access(ObjectAccessType access, Oid catalog, Oid object, int column,
                             void *argument) {
    if (next_access_hook)
        next_access_hook(access, catalog, object, column, argument);
    if (access == OAT_DROP && catalog == DatabaseRelationId)
        discard_database(object);
    else if (access == OAT_DROP && catalog == RelationRelationId && is_nodes_table(object))
        discard_database(MyDatabaseId);
}

static void on_transaction(XactEvent event, void *unused) {
    if ((event == XACT_EVENT_COMMIT || event == XACT_EVENT_ABORT) && mapped.registration &&
        !mapping_is_current())
        unmap();
}

void shared_install(void) {
    registry_install();
    RegisterXactCallback(on_transaction, NULL);
    next_access_hook = object_access_hook;
    object_access_hook = on_object_access;
}
