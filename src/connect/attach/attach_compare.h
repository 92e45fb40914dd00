/* Finds the rows of a batch that differ from their nodes, and locks those nodes. */
#ifndef NODEGROUP_ATTACH_COMPARE_H
#define NODEGROUP_ATTACH_COMPARE_H

#include "connect/attach/attach_batch.h"

/* Compares settled entries with their nodes. Needs attach_as_owner. */
void attach_compare(AttachBatch *batch, List *entries);

/* These take an array of ids. The first waits for none, and may keep some locks when it fails. */
bool attach_try_lock_nodes(void *ids);
void attach_lock_nodes(void *ids);

/* Calls attach_apply after waiting for the nodes in the order that other writers keep to. */
void attach_lock_and_apply(AttachBatch *batch, List *entries);

#endif
