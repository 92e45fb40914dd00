/*
 * A background worker that finishes what a cancelled call began. Without it, a role whose
 * statement_timeout is shorter than a build would fail on every call. No caller ever waits for it,
 * other than for the index's lock.
 */
#ifndef NODEGROUP_BUILDER_H
#define NODEGROUP_BUILDER_H

#include "index/copies/fleet_reader.h"

#define BUILDER_NAME "nodegroup index builder"

/* The caller's settings, and what it asked for. */
typedef struct BuildOrder {
    int shared_memory_kb, heap_cache_kb;
    bool metrics;
    char same[112]; /* Each name ends with a zero byte, and an empty one ends the list. */
} BuildOrder;

/* Starts a worker that readies the shared index for such views. False if no slot is free. */
bool builder_start(const View *view);

#endif
