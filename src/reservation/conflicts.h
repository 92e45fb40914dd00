/* The broken stretches of unfinished bookings, for the view conflicts and for repair. */
#ifndef NODEGROUP_CONFLICTS_H
#define NODEGROUP_CONFLICTS_H

#include "tables/allocation.h"

/* The cause of a conflict in which more is booked than the node has. */
extern const char CONFLICT_CAPACITY[];

/* That of one in which a device is gone, unavailable, overbooked or against the request's rule. */
extern const char CONFLICT_DEVICES[];

typedef struct Conflict {
    int64 reservation, node_id;
    const char *node, *cause;
    Span during;
    int64 blocked_by; /* The reservation in the way, or zero. */
} Conflict;

/* In no order. Their stretches may overlap. */
typedef struct Conflicts {
    size_t count, capacity;
    Conflict *items;
} Conflicts;

/* `rows` are all the unfinished allocations of one reservation. Reads under the active snapshot. */
Conflicts conflicts_of(const Allocations *rows);

/* Only those with the rules of its request, if the reservation had these rows. */
Conflicts conflicts_with_rules(const Allocations *rows);

#endif
