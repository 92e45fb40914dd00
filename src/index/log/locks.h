/*
 * The index's locks. They are heavyweight ones, in a corner of the advisory space that SQL cannot
 * reach: unlike an LWLock, a wait can be cancelled, and so can the work done under one.
 */
#ifndef NODEGROUP_INDEX_LOCKS_H
#define NODEGROUP_INDEX_LOCKS_H

#include "postgres.h"

#include "storage/lock.h"

typedef enum IndexLock {
    INDEX_LOCK_MEMORY,  /* a database's shared index, and its entry in the registry */
    INDEX_LOCK_PRUNING, /* deleting from its logs; kept until commit */
    INDEX_LOCK_TURN,    /* choosing nodes to book; see intents.h */
} IndexLock;

static inline LOCKTAG index_lock_tag(Oid database, IndexLock lock) {
    const uint32 node = 0x6E6F6465, space = 0x6E67; /* "node", "ng" */
    LOCKTAG tag;
    SET_LOCKTAG_ADVISORY(tag, database, node, lock, space);
    return tag;
}

static inline void index_lock(Oid database, IndexLock lock, LOCKMODE mode) {
    LOCKTAG tag = index_lock_tag(database, lock);
    (void)LockAcquire(&tag, mode, false, false);
}

static inline bool index_lock_try(Oid database, IndexLock lock, LOCKMODE mode) {
    LOCKTAG tag = index_lock_tag(database, lock);
    return LockAcquire(&tag, mode, false, true) != LOCKACQUIRE_NOT_AVAIL;
}

static inline void index_unlock(Oid database, IndexLock lock, LOCKMODE mode) {
    LOCKTAG tag = index_lock_tag(database, lock);
    LockRelease(&tag, mode, false);
}

#endif
