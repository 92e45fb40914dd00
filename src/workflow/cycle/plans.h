/* The reservations that a cycle has made for later. They leave no events, and are nobody's use. */
#ifndef NODEGROUP_PLANS_H
#define NODEGROUP_PLANS_H

#include "reservation/write/booking.h"

typedef struct Plans {
    IdList ids;          /* In ascending order. */
    WholeBooking *items; /* One for each id. Its own id is zero if there is no such reservation. */
    IdList nodes;        /* Those that they lie on, in ascending order. */
} Plans;

/* Reads under the active snapshot. Raises if row security hides one of them from the user. */
Plans plans_read(IdList ids);

/* Returns NULL if the id is not among them. */
const WholeBooking *plans_find(const Plans *plans, int64 id);

/* Whether the booking has exactly the plan's rows. */
bool plan_has_rows(const WholeBooking *plan, const Allocations *rows);

/* Deletes the allocations of these reservations. */
void plans_clear(const IdList *ids);

/* Deletes the reservations too. One that a site's table may refer to is only emptied. */
void plans_drop(const IdList *ids);

#endif
