/* Puts more bookings into a calendar whose own bookings are no longer at hand. */
#ifndef NODEGROUP_CALENDAR_SUM_H
#define NODEGROUP_CALENDAR_SUM_H

#include "core/fleet/calendars/calendar.h"

/* Returns the bytes of a calendar with the bookings of both, in time linear in their steps. */
void *calendar_sum(const Calendar *a, const Calendar *b, size_t *size);

#endif
