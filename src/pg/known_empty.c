#include "pg/known_empty.h"

#include "access/xact.h"

/*
 * Below one xmax the set of running transactions only shrinks, so two snapshots that agree on
 * xmax and on the size of that set see the same rows. That fails for a transaction that has
 * written, and on a standby, which lists them elsewhere. Under SERIALIZABLE a scan is needed for
 * its predicate locks.
 */
static bool is_comparable(Snapshot snapshot) {
    return snapshot->snapshot_type == SNAPSHOT_MVCC && !snapshot->takenDuringRecovery &&
           !TransactionIdIsValid(GetTopTransactionIdIfAny()) && !IsolationIsSerializable();
}

void known_empty_note(KnownEmpty *known, Snapshot snapshot, TimestampTz now) {
    if (is_comparable(snapshot))
        *known = (KnownEmpty){snapshot->xmax, snapshot->xcnt, now + KNOWN_EMPTY_LIFETIME};
}

bool known_empty_holds(const KnownEmpty *known, Snapshot snapshot, TimestampTz now) {
    return known->xmax == snapshot->xmax && known->running == snapshot->xcnt &&
           now <= known->until && is_comparable(snapshot);
}
