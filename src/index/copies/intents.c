#include "index/copies/intents.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/resowner.h"

#include "index/log/frontier.h"
#include "index/log/locks.h"
#include "index/copies/registry.h"

/* A larger booking would push out all the others. Its row locks give it away instead. */
#define MAX_ANNOUNCED (REGISTRY_INTENTS / 4)

/*
 * It is NULL outside a turn. A session's lock would need no owner, but a wait that is cancelled may
 * have been granted all the same, and only an abort releases such a lock.
 */
static ResourceOwner turn_owner;

void intents_begin_turn(void) {
    Assert(!turn_owner);
    index_lock(MyDatabaseId, INDEX_LOCK_TURN, ExclusiveLock);
    turn_owner = CurrentResourceOwner;
}

void intents_end_turn(void) {
    ResourceOwner caller = CurrentResourceOwner;

    if (!turn_owner)
        return;
    CurrentResourceOwner = turn_owner;
    index_unlock(MyDatabaseId, INDEX_LOCK_TURN, ExclusiveLock);
    CurrentResourceOwner = caller;
    turn_owner = NULL;
}

IdList intents_of_others(Snapshot snapshot) {
    const Registry *registry = registry_get();
    const Frontier *frontier = frontier_of(snapshot);
    uint64 oldest = frontier_xmin(frontier);
    uint64 own = U64FromFullTransactionId(GetTopFullTransactionIdIfAny());
    IdList nodes = {0};

    if (!registry ||
        FullTransactionIdEquals(ReadNextFullTransactionId(), FullTransactionIdFromU64(oldest)))
        return nodes; /* No transaction is open that has written anything. */
    for (int i = 0; i < REGISTRY_INTENTS; i++) {
        const Intent *intent = &registry->intents[i];

        if (intent->xid >= oldest && intent->xid != own && intent->database == MyDatabaseId &&
            !frontier_has_finished(frontier, intent->xid))
            id_list_add(&nodes, intent->node);
    }
    return nodes;
}

void intents_announce(const IdList *nodes) {
    Registry *registry = registry_get();

    if (!registry || !nodes->count || nodes->count > MAX_ANNOUNCED)
        return;

    uint64 xid = U64FromFullTransactionId(GetTopFullTransactionId());
    uint32 place = pg_atomic_fetch_add_u32(&registry->next_intent, (int32)nodes->count);
    NG_FOREACH (node, nodes->items, nodes->count)
        registry->intents[place++ % REGISTRY_INTENTS] = (Intent){xid, *node, MyDatabaseId};
}

static pg_atomic_uint64 *release_cell(void) {
    Registry *registry = registry_get();
    return registry ? &registry->released_at[MyDatabaseId % REGISTRY_DATABASES] : NULL;
}

void intents_note_release(Instant now) {
    pg_atomic_uint64 *cell = release_cell();
    uint64 seen = 0;

    while (cell && (Instant)seen < now && !pg_atomic_compare_exchange_u64(cell, &seen, (uint64)now))
        continue;
}

Instant intents_last_release(void) {
    pg_atomic_uint64 *cell = release_cell();
    return cell ? (Instant)pg_atomic_read_u64(cell) : INSTANT_MIN;
}
