/* What is left of a reservation, and which of its nodes the view conflicts lists. */
#ifndef NODEGROUP_REPAIR_DAMAGE_H
#define NODEGROUP_REPAIR_DAMAGE_H

#include "reservation/repair_shape.h"
#include "reservation/truth.h"

typedef struct Damage {
    Allocations rows; /* unfinished, by part and node */
    int holding_count;
    Holding *holdings;
    Windows windows; /* of the lost rows from now on, or of all if none is lost */

    NodeIds lost, shrunken; /* the second are among the first */
    const char *lost_hosts;
} Damage;

/* Under the active snapshot, with the rights of the tables' owner. */
Damage damage_survey(int64 reservation, Instant now);

#endif
