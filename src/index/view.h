/* The index's front door: the fleet exactly as a scan under a snapshot would show it. */
#ifndef NODEGROUP_VIEW_H
#define NODEGROUP_VIEW_H

#include "pg/host.h"

#include "utils/snapshot.h"

#include "core/fleet/fleet.h"

typedef struct View {
    Snapshot snapshot;    /* active or registered */
    Instant now;          /* nothing before it may be asked about */
    bool metrics;         /* otherwise the fleet's metrics must not be read */
    const TermList *same; /* the subset that will be grouped on, or NULL */
    bool lengthy;         /* the reader takes long, so it gets a copy that nobody waits for */
    bool books;           /* so allocations count even if row security hides them */
} View;

/*
 * May run under a lock that other readers wait for, so it does no I/O and waits for nothing. It
 * may raise errors. Nothing in the fleet lasts beyond it.
 */
typedef void (*FleetReader)(const Fleet *fleet, void *state);

/* Checks the user's privileges, and honours row security. */
void view_read(const View *view, FleetReader read, void *state);

/* The same from a plain scan of the tables, which no index has a part in. */
void view_scan(const View *view, FleetReader read, void *state);

/* Raises if the extension is gone or damaged. */
struct Tables;
void view_lock_tables(struct Tables *tables);

void view_install(void);

#endif
