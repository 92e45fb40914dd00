/* A running job outranks the plans of jobs that have not started. */
#ifndef NODEGROUP_OUTRANK_H
#define NODEGROUP_OUTRANK_H

#include "reservation/write/booking.h"

/*
 * Like booking_run. But if the reservation is a running job's and the change is refused, plans that
 * begin before `until` give way where that helps, and their jobs wait again.
 */
bool outrank_booking_run(const Booker *booker, Instant until);

#endif
