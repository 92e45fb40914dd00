/*
 * Whoever adds to what a cap counts holds a lock on it until it commits: on one owner's or one
 * value's part of it, if the cap keeps those apart. These locks come after those on nodes.
 */
#ifndef NODEGROUP_CAP_LOCKS_H
#define NODEGROUP_CAP_LOCKS_H

#include "caps/caps.h"

#include "storage/lockdefs.h"

/* Both are hashes of names. `part` is zero for the whole cap. */
typedef struct CapLock {
    uint32 cap, part;
    LOCKMODE mode;
} CapLock;

/* Starts zeroed. */
typedef struct CapLocks {
    size_t count, capacity;
    CapLock *items;
} CapLocks;

void cap_locks_add(CapLocks *locks, const Cap *cap, const char *owner, const char *key);

/* Puts them in the one order in which all take them. It follows the last cap_locks_add. */
void cap_locks_order(CapLocks *locks);

/* Unless it waits, it is false if another transaction has one, and may then hold some. */
bool cap_locks_take(const CapLocks *locks, bool waits);

/* Undoes one cap_locks_take of the same subtransaction, and empties the list. */
void cap_locks_release(CapLocks *locks);

#endif
