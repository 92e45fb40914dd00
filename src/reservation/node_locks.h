/* Whoever adds to a node's bookings holds FOR NO KEY UPDATE on the node's row until it commits. */
#ifndef NODEGROUP_NODE_LOCKS_H
#define NODEGROUP_NODE_LOCKS_H

#include "reservation/truth.h"

/* Waits for each in turn, in the order of ids. Nodes that are gone are passed over. */
void node_locks_take(const NodeIds *ids);

/*
 * Locks the versions that the snapshot sees, without waiting, and adds those that others hold to
 * `held`. False if one has been changed or deleted since.
 */
bool node_locks_try(const NodeIds *ids, Snapshot snapshot, NodeIds *held);

#endif
