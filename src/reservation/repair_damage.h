/* What is left of a reservation, and which of its nodes the view conflicts lists. */
#ifndef NODEGROUP_REPAIR_DAMAGE_H
#define NODEGROUP_REPAIR_DAMAGE_H

#include "reservation/repair_shape.h"

typedef struct Damage {
    Allocations rows; /* The unfinished ones, ordered by part and node. */
    int holding_count;
    Holding *holdings;
    Windows windows;       /* Those of the lost rows from now on or, if none is lost, of all. */
    IdList lost, shrunken; /* Both are in ascending order, and the second are among the first. */
    const char *lost_hosts;
} Damage;

/* Reads under the active snapshot. */
Damage damage_of(int64 reservation);

#endif
