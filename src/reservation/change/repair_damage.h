/* Which nodes a reservation has lost, and from when. */
#ifndef NODEGROUP_REPAIR_DAMAGE_H
#define NODEGROUP_REPAIR_DAMAGE_H

#include "reservation/holdings.h"

/* Nodes that the caller wants replaced, whether or not they are in conflict. */
typedef struct Unwanted {
    IdList nodes;
    Instant since;
} Unwanted;

typedef struct Damage {
    Allocations rows;      /* The unfinished ones, ordered by part and node. */
    IdList lost, shrunken; /* Both are in ascending order, and the second are among the first. */
    Instant *since;        /* For each lost node, when it must be replaced. */
    Span losses;           /* It covers all those instants. */
    const char *lost_hosts;
    IdList mended; /* These are not lost, since `rows` has other devices on them. In order too. */
} Damage;

/* Reads under the active snapshot. */
Damage damage_of(const Reservation *reservation, const Unwanted *unwanted);

#endif
