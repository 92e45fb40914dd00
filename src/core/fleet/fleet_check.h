/* Checks of a fleet, for verify_index and the tests. */
#ifndef NODEGROUP_FLEET_CHECK_H
#define NODEGROUP_FLEET_CHECK_H

#include "core/fleet/fleet.h"

/* Starts zeroed. */
typedef struct FleetFaults {
    int count, capacity;
    const char **items;
} FleetFaults;

/* Whether the columns, counts and bucket-heaps agree with the nodes that they derive from. */
void fleet_check(const Fleet *fleet, FleetFaults *faults);

/* Whether two fleets have the same nodes, with the same bookings from `now` on. */
void fleet_compare(const Fleet *indexed, const Fleet *scanned, Instant now, FleetFaults *faults);

#endif
