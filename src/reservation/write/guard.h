/* The last word on overbooking. The triggers on allocations pass every new claim through it. */
#ifndef NODEGROUP_GUARD_H
#define NODEGROUP_GUARD_H

#include "tables/allocation.h"

/*
 * Locks the nodes, and raises NG002 unless there is room for these rows, which the running
 * statement has put into the table. A violation that the statement found and left exactly as it
 * was passes, so that a booking in conflict can still be cut in two. It reorders the rows.
 * Rows that lack devices are given some.
 */
void guard_admit(Allocations *added);

#endif
