/*
 * Whoever adds to a node's claims holds FOR NO KEY UPDATE on the node's row until it commits. For
 * an allocation that holds a group, that is every node in the group.
 *
 * Row locks alone would miss a node that joins the group meanwhile. So each writer first inserts
 * its rows and then looks at uncommitted ones too: the group's holder for new members, and every
 * booker for new holders. Of two that race, at least one sees the other and waits for it.
 */
#ifndef NODEGROUP_NODE_LOCKS_H
#define NODEGROUP_NODE_LOCKS_H

#include "tables/allocation.h"

#include "utils/snapshot.h"

#include "core/base/id_list.h"

/* Waits for all that the rows need, in the order of ids, and returns the nodes in that order. */
IdList node_locks_take(const Allocations *rows);

/* An open transaction that stands in the way: one that has locked a node, or a known one. */
typedef struct Rival {
    int64 node;
    TransactionId transaction;
} Rival;

typedef enum LockOutcome {
    LOCKS_TAKEN,
    LOCKS_CONTESTED, /* An open transaction is in the way. */
    LOCKS_OUTDATED,  /* A transaction that the snapshot does not see has committed a change. */
} LockOutcome;

typedef struct LockAttempt {
    Snapshot snapshot;
    bool minds_bookings; /* A booking that the snapshot does not see makes it outdated too. */
    /* These are set if it was contested. */
    Rival rival;
    IdList contested_nodes;
} LockAttempt;

/* The same without waiting, for the versions of the nodes that the snapshot sees. */
LockOutcome node_locks_try(const Allocations *rows, LockAttempt *attempt);

/* Adds the nodes that others seem to have locked. It scans the table, and locks nothing. */
void node_locks_list_all(IdList *nodes);

/* Returns once the rival has ended. It may leave the node locked. */
void node_locks_await(Rival rival);

#endif
