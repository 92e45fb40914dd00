/* A reservation that comes back to a node books it anew, with the capacity that it has by then. */
#ifndef NODEGROUP_NODE_RETURNS_H
#define NODEGROUP_NODE_RETURNS_H

#include "tables/allocation.h"

/*
 * Notes those of the rows that bring their reservations back to a node, alone or through its group.
 * This transaction has written them from `first_command` on. A row that has ended is no return.
 */
void node_returns_note(const Allocations *gained, CommandId first_command);

#endif
