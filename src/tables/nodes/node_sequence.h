/* Ids for new nodes. The mirror of an attached table draws them from a trigger. */
#ifndef NODEGROUP_NODE_SEQUENCE_H
#define NODEGROUP_NODE_SEQUENCE_H

#include "pg/sequence.h"

/* Takes one or more ids, which no rollback returns. Call it as the owner of the tables. */
IdRange node_sequence_take(int count);

#endif
