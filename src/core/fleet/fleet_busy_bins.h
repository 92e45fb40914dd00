/* Keeps each node's busy bins, on a grid that follows how far ahead the fleet is booked. */
#ifndef NODEGROUP_FLEET_BUSY_BINS_H
#define NODEGROUP_FLEET_BUSY_BINS_H

#include "core/fleet/fleet.h"

/* Call it after the node's calendar has changed. */
void fleet_put_busy_bins(Fleet *fleet, Slot slot);

#endif
