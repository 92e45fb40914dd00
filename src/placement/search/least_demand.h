/* What any placement of a request takes at the least. It rules out starts without a search. */
#ifndef NODEGROUP_LEAST_DEMAND_H
#define NODEGROUP_LEAST_DEMAND_H

#include "placement/search/search.h"

typedef struct LeastDemand {
    Quantity node_count; /* In nodes, not thousandths, and capped above the size of any fleet. */
    Resources share;     /* What each of these nodes must have free. */
    bool exclusive;

    /* Whether more bookings in the window could make the request fit. */
    bool gains_from_bookings;

    /* The properties whose groups any part would hold. */
    TermList exclusive_groups;
} LeastDemand;

LeastDemand least_demand(const Fleet *fleet, const RequestPart *shape);

/* Returns the lowest amount of each term that the range sets allow. */
Resources least_share(const Demands *demands);

#endif
