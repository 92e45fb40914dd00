/* The nodes that this transaction has changed, recorded by triggers and logged when it commits. */
#ifndef NODEGROUP_OWN_CHANGES_H
#define NODEGROUP_OWN_CHANGES_H

#include "index/log/change_log.h"

void own_changes_install(void);

/* Records a write that fired no trigger. */
void own_changes_add(int64 id, IndexTable source);

void own_changes_add_allocation(int64 node_id, Span during);

size_t own_changes_count(LogStream stream);
void own_changes_collect_all(bool with_metrics, Changes *changes);

/* What is kept in step with the transaction's changes. */
typedef enum ChangeFollower {
    FOLLOWER_PRIVATE_COPY,
    FOLLOWER_COUNTS,
    FOLLOWER_COUNT,
} ChangeFollower;

/*
 * Adds the nodes that may look different under this command id than at the follower's last call,
 * or than before the transaction if own_changes_rewind came in between. Returns false if a table
 * was truncated since.
 */
bool own_changes_collect_since_last(ChangeFollower follower, CommandId command, Changes *changes);
void own_changes_rewind(ChangeFollower follower);

#endif
