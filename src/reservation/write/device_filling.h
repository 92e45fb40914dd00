/*
 * Gives devices to allocations that no search has placed: those that plain SQL writes, those that
 * were there before the node had devices, and those whose devices are lost. It reads the tables.
 */
#ifndef NODEGROUP_DEVICE_FILLING_H
#define NODEGROUP_DEVICE_FILLING_H

#include "tables/allocation.h"

/*
 * Updates the node's unfinished allocations that lack devices, or raises NG002. With `heeds_rules`,
 * the key `devices` of their requests binds them. The caller has locked the node.
 */
void devices_fill_node(int64 node_id, bool heeds_rules);

/*
 * Finds sound devices for all of one reservation's unfinished rows on one node, under the active
 * snapshot, and changes only `rows`. It keeps what it can, and returns false if there are too few.
 */
bool devices_mend(Allocations rows);

#endif
