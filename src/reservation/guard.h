/* The last word on overbooking. Every write that adds to a node's bookings passes through here. */
#ifndef NODEGROUP_GUARD_H
#define NODEGROUP_GUARD_H

#include "reservation/truth.h"

/* Waits for the nodes that the allocations concern, and locks them. */
NodeIds guard_lock(const Allocations *allocations);

/* Raises NG002 unless there is room for these rows, which are in the table. Reorders them. */
void guard_check(Allocations *added, const NodeIds *locked);
void guard_lock_and_check(Allocations *added);

/* If it has moved during a statement, something was booked meanwhile. */
extern uint64 guard_checks_made;

#endif
