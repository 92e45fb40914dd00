/* What a caller gives to view_read: which fleet it wants, and a function that reads it. */
#ifndef NODEGROUP_FLEET_READER_H
#define NODEGROUP_FLEET_READER_H

#include "pg/host.h"

#include "utils/snapshot.h"

#include "core/model/scenario.h"
#include "core/fleet/fleet.h"

typedef struct View {
    Snapshot snapshot;        /* It must be active or registered. */
    Instant now;              /* The reader asks about no earlier time. */
    bool metrics;             /* Without this, the reader must not read metrics. */
    const TermList *same;     /* The properties that the reader will group on, or NULL. */
    bool books;               /* Allocations count even if row security hides them. */
    const Scenario *scenario; /* The fleet lacks the reservations that it releases. May be NULL. */
} View;

/*
 * May run under a lock that other readers wait for, so it does no I/O and waits for nothing. It
 * may raise errors. Nothing in the fleet lasts beyond it.
 *
 * If it takes long, it may be stopped in ng_check_interrupts and called again on a private copy.
 * So its loops call that function, and it begins by clearing whatever it adds to.
 */
typedef void (*FleetReader)(const Fleet *fleet, void *state);

#endif
