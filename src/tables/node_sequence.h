/*
 * Ids for new nodes. The mirror of an attached table must not call nextval, which would turn its
 * writer's lastval() from the writer's own new row to the node. It reads the sequence and sets it
 * instead, under a brief lock that the default of nodes.id takes too.
 */
#ifndef NODEGROUP_NODE_SEQUENCE_H
#define NODEGROUP_NODE_SEQUENCE_H

#include "postgres.h"

typedef struct NodeIdRange {
    int64 first, step;
} NodeIdRange;

/* Takes one or more ids, which no rollback returns. Call it as the owner of the tables. */
NodeIdRange node_sequence_take(int count);

#endif
