/* Writes a batch to the nodes. */
#ifndef NODEGROUP_ATTACH_APPLY_H
#define NODEGROUP_ATTACH_APPLY_H

#include "connect/attach/attach_batch.h"

/* Writes settled entries to nodes, metrics and the links. Needs attach_as_owner. */
void attach_apply(AttachBatch *batch, List *entries);

#endif
