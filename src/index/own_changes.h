/* The nodes that this transaction has changed, recorded by triggers and logged when it commits. */
#ifndef NODEGROUP_OWN_CHANGES_H
#define NODEGROUP_OWN_CHANGES_H

#include "index/change_log.h"

void own_changes_install(void);

/* Records a write that fired no trigger. */
void own_changes_add(int64 id, IndexTable source);

size_t own_changes_count(LogStream stream);
void own_changes_collect_all(bool with_metrics, Changes *changes);

/*
 * Keeps the transaction's private copy in step, and has no other caller. Adds the nodes that may
 * look different under this command id than at the last call, or than before the transaction if
 * own_changes_rewind came in between. Returns false if a table was truncated since.
 */
bool own_changes_collect_since_last(CommandId command, Changes *changes);
void own_changes_rewind(void);

#endif
