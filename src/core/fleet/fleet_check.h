/* Checks of a fleet, for verify_index and the tests. */
#ifndef NODEGROUP_FLEET_CHECK_H
#define NODEGROUP_FLEET_CHECK_H

#include "core/fleet/fleet.h"

#define FLEET_MAX_FAULTS 1000

/* Starts zeroed. */
typedef struct FleetFaults {
    int count, capacity;
    const char **items;
} FleetFaults;

/* Those past FLEET_MAX_FAULTS are dropped. */
void fleet_faults_add(FleetFaults *faults, const char *fault);

/* Whether the columns, counts and bucket-heaps agree with the nodes that they derive from. */
void fleet_check(const Fleet *fleet, FleetFaults *faults);

/* Whether two fleets have the same nodes, with the same bookings from `now` on. */
void fleet_compare(const Fleet *indexed, const Fleet *scanned, Instant now, FleetFaults *faults);

#endif
