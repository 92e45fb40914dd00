/* Changes one stretch of a long calendar, at the cost of copying it and no more. */
#ifndef NODEGROUP_CALENDAR_SPLICE_H
#define NODEGROUP_CALENDAR_SPLICE_H

#include "core/fleet/calendars/calendar.h"

/*
 * Returns the bytes of a calendar that is `patch` within the stretch and `old` elsewhere, or NULL
 * if nothing is booked in it. The patch is made of all bookings that overlap the stretch, and no
 * other booking may have changed. What is over at `cutoff` may be left out.
 */
void *calendar_splice(const Calendar *old, const Calendar *patch, Span stretch, Instant cutoff,
                      size_t *size);

#endif
