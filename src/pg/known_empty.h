/*
 * Spares a session a scan that it has just made in vain. Every search reads a few tables that
 * nearly always hold nothing for it. While no transaction finishes, they cannot gain a row.
 */
#ifndef NODEGROUP_KNOWN_EMPTY_H
#define NODEGROUP_KNOWN_EMPTY_H

#include "pg/host.h"

#include "datatype/timestamp.h"
#include "utils/snapshot.h"

/* A note expires after this time, long before transaction ids could wrap around. */
#define KNOWN_EMPTY_LIFETIME USECS_PER_SEC

/* A note of the snapshot under which a scan found nothing. It starts zeroed. */
typedef struct KnownEmpty {
    TimestampTz until;
    TransactionId xmax;
    uint32 running_count;
    TransactionId running[64]; /* With more writers than these, a note would not last anyway. */
} KnownEmpty;

/* Notes that a scan under this snapshot has found nothing. */
void known_empty_note(KnownEmpty *known, Snapshot snapshot, TimestampTz now);

/* Whether the noted scan would find nothing under this snapshot too. */
bool known_empty_holds(const KnownEmpty *known, Snapshot snapshot, TimestampTz now);

#endif
