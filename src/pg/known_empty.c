#include "pg/known_empty.h"

#include "access/xact.h"

/*
 * Two snapshots with the same xmax and the same running transactions see the same rows. That fails
 * for a transaction that has written, and on a standby, which lists them elsewhere. Under
 * SERIALIZABLE a scan is needed for its predicate locks.
 */
static bool is_comparable(Snapshot snapshot) {
    return snapshot->snapshot_type == SNAPSHOT_MVCC && !snapshot->takenDuringRecovery &&
           !TransactionIdIsValid(GetTopTransactionIdIfAny()) && !IsolationIsSerializable();
}

void known_empty_note(KnownEmpty *known, Snapshot snapshot, TimestampTz now) {
    if (!is_comparable(snapshot) || snapshot->xcnt > lengthof(known->running))
        return;
    known->until = now + KNOWN_EMPTY_LIFETIME;
    known->xmax = snapshot->xmax;
    known->running_count = snapshot->xcnt;
    for (uint32 i = 0; i < snapshot->xcnt; i++)
        known->running[i] = snapshot->xip[i];
}

/* Their number does not tell enough, since a transaction is listed twice during its PREPARE. */
static bool has_same_running(const KnownEmpty *known, Snapshot snapshot) {
    bool is_same = known->running_count == snapshot->xcnt;

    for (uint32 i = 0; is_same && i < snapshot->xcnt; i++)
        is_same = known->running[i] == snapshot->xip[i];
    return is_same;
}

bool known_empty_holds(const KnownEmpty *known, Snapshot snapshot, TimestampTz now) {
    return known->xmax == snapshot->xmax && now <= known->until && is_comparable(snapshot) &&
           has_same_running(known, snapshot);
}
