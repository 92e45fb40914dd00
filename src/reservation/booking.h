/*
 * Turning a decision into rows while others do the same. A booker never waits while it holds a
 * node: it tries for all of them at once in a subtransaction, and lets go of all if one is taken.
 */
#ifndef NODEGROUP_BOOKING_H
#define NODEGROUP_BOOKING_H

#include "reservation/truth.h"

typedef struct Booker {
    void *state;

    /*
     * Decides under the snapshot, doing without the avoided nodes. False if there is no way, or,
     * when some are avoided, none as good as the last decision that avoided none.
     */
    bool (*decide)(void *state, Snapshot snapshot, const NodeIds *avoided, Allocations *rows);

    /* Optional: writes what may have to wait, before any node is locked. It may be undone. */
    void (*prepare)(void *state, Allocations *rows);
} Booker;

/* Inserts the rows of the decision that went through. False if there is no way. */
bool booking_run(const Booker *booker);

/* Runs the action and then takes back its writes and locks. What it allocated stays. */
void booking_undone(void (*action)(void *state), void *state);

#endif
