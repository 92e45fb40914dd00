/* The index's entry point: the fleet exactly as a scan under a snapshot would show it. */
#ifndef NODEGROUP_VIEW_H
#define NODEGROUP_VIEW_H

#include "index/copies/fleet_reader.h"
#include "index/scan/tables.h"

/* Checks the user's privileges, and honours row security. */
void view_read(const View *view, FleetReader read, void *state);

/* The same from a plain scan of the tables, without the index. */
void view_scan(const View *view, FleetReader read, void *state);

/* Like tables_lock, but also raises if the extension is gone. */
void view_lock_tables(Tables *tables);

void view_install(void);

#endif
