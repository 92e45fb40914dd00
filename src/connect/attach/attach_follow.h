/* Keeps nodes in step with an attached view, and refreshes any source that is read by a query. */
#ifndef NODEGROUP_ATTACH_FOLLOW_H
#define NODEGROUP_ATTACH_FOLLOW_H

#include "connect/attach/attach_batch.h"
#include "connect/attach/attach_watch.h"

/* Reads all rows as `reader` and applies them. Returns the batch. */
AttachBatch *attach_refresh_by_query(const AttachWatch *watch, Oid reader);

/* Has the whole view read when this transaction commits. */
void attach_note_view(int number);

/* Whether this transaction has changes to a view that are yet to be mirrored. */
bool attach_has_pending_views(void);

#endif
