/* Keeps a reader from holding the shared index for a time that its request controls. */
#ifndef NODEGROUP_TIME_SLICE_H
#define NODEGROUP_TIME_SLICE_H

#include "index/copies/fleet_reader.h"

#include "storage/lock.h"

/*
 * Calls the reader while INDEX_LOCK_MEMORY is held in that mode. Once it has run for about as long
 * as copying the fleet would take, and another session waits for the lock, it is stopped at a check
 * for interrupts. The result is then false.
 */
bool time_slice_read(const Fleet *fleet, LOCKMODE held, FleetReader read, void *state);

#endif
