/*
 * Maintenance of a group. Each node in the group has ordinary maintenance allocations, which follow
 * the nodes as they join and leave, so nothing that reads allocations knows of groups.
 *
 * There is one lock on all groups. The writers of nodes share it, and whoever makes or changes a
 * group's maintenance has it alone. Both keep it until they commit, so of a node that joins and a
 * change of its group's maintenance, the later one sees the earlier.
 */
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
