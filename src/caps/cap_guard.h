/*
 * The last word on limits and pools. It locks the caps that new rows count in, and counts as of the
 * latest commit. A change that leaves no more in use than it found always passes.
 */
#ifndef NODEGROUP_CAP_GUARD_H
#define NODEGROUP_CAP_GUARD_H

#include "caps/cap_locks.h"
#include "caps/excess.h"
#include "tables/allocation.h"

/*
 * Raises unless the caps allow these rows, which the running statement has written or given to
 * another owner. Within cap_guard_try it only notes them.
 */
void cap_guard_admit(const Allocations *gained);

typedef enum CapOutcome {
    CAPS_PASSED,
    CAPS_CONTESTED, /* An open transaction has one of the locks. */
    CAPS_OUTDATED,  /* The change would have passed as things stood when it was decided. */
    CAPS_EXCEEDED,
} CapOutcome;

typedef struct CapAttempt {
    /* If the change was decided within the caps, the snapshot and caps_version of that. */
    Snapshot snapshot;
    uint64 version;
    bool may_return; /* False if no row can bring a reservation back to a node that it has left. */

    CapOutcome outcome;
    CapLocks locks;   /* If it was contested, all that it needs. */
    CapExcess excess; /* If it was exceeded. */
} CapAttempt;

/*
 * Runs `write`, and judges all its statements as one change, without waiting for a lock. False if
 * `write` is, or the outcome is not CAPS_PASSED. The caller must then undo the writes.
 */
bool cap_guard_try(bool (*write)(void *), void *state, CapAttempt *attempt);

/* Whether such a `write` is running. */
bool cap_guard_is_trying(void);

#endif
