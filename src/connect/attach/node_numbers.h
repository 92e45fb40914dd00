/*
 * Ids for new nodes, from their own sequence but without nextval. That would turn the session's
 * lastval() from its own new row to the node, and the server offers no way to turn it back.
 */
#ifndef NODEGROUP_NODE_NUMBERS_H
#define NODEGROUP_NODE_NUMBERS_H

#include "postgres.h"

typedef struct NodeNumbers {
    int64 first, step;
} NodeNumbers;

/* Takes one or more. As with nextval, no rollback returns them. Checks no privilege. */
NodeNumbers node_numbers_take(int count);

#endif
