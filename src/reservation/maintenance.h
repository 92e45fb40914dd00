/* What release and extend need to change the maintenance of a group. */
#ifndef NODEGROUP_MAINTENANCE_H
#define NODEGROUP_MAINTENANCE_H

#include "pg/host.h"

/*
 * The caller has locked the reservation. These return false, and do nothing, unless it is a group's
 * maintenance that has not finished.
 */

/* Sets `left` to the time from the start of its current or next stretch to its end. */
bool group_maintenance_left(int64 reservation, Span *left);

/* The stretches lie in the future, and either may be empty. */
bool group_maintenance_change(int64 reservation, Span added, Span given_back);

#endif
