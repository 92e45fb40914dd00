/* The mirror's part in closing and opening nodes. See connect/import/closures.c for the rules. */
#ifndef NODEGROUP_ATTACH_CLOSURES_H
#define NODEGROUP_ATTACH_CLOSURES_H

#include "connect/attach/attach_batch.h"

/* Closes or opens the linked nodes as their entries say, and leaves others' closures in place. */
void attach_state_availability(AttachBatch *batch, List *entries);

/* Records whose the closures of unknown origin are, where the entries' past tells it. */
void attach_attribute_closures(AttachBatch *batch, List *entries);

/* Gives the nodes that the batch has inserted the closures that they had when they were deleted. */
void attach_reinstate_closures(AttachBatch *batch, List *entries);

#endif
