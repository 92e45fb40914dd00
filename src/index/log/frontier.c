#include "index/log/frontier.h"

#include "access/transam.h"
#include "access/xact.h"
#include "lib/qunique.h"

static int compare_xids(const void *a, const void *b) {
    uint64 left = *(const uint64 *)a, right = *(const uint64 *)b;
    return (left > right) - (left < right);
}

/* Gives an xid the epoch that puts it closest to a 64-bit one. */
static uint64 widen(TransactionId xid, uint64 nearby) {
    return nearby + (uint64)(int64)(int32)(xid - (TransactionId)nearby);
}

static void add_unfinished(Frontier *frontier, const TransactionId *xids, uint32 count) {
    for (uint32 i = 0; i < count; i++) {
        uint64 xid = widen(xids[i], frontier->xmax);
        if (xid < frontier->xmax)
            frontier->unfinished[frontier->count++] = xid;
    }
}

Frontier *frontier_of(Snapshot snapshot) {
    /* A standby keeps all running xids, top-level ones too, in subxip. */
    uint32 recovery_count = snapshot->takenDuringRecovery ? (uint32)snapshot->subxcnt : 0;
    TransactionId own = GetTopTransactionIdIfAny();
    Frontier *frontier =
        palloc(sizeof(Frontier) + (snapshot->xcnt + recovery_count + 1) * sizeof(uint64));

    frontier->xmax = widen(snapshot->xmax, U64FromFullTransactionId(ReadNextFullTransactionId()));
    frontier->count = 0;
    add_unfinished(frontier, snapshot->xip, snapshot->xcnt);
    add_unfinished(frontier, snapshot->subxip, recovery_count);
    add_unfinished(frontier, &own, TransactionIdIsValid(own));
    qsort(frontier->unfinished, frontier->count, sizeof(uint64), compare_xids);
    frontier->count = qunique(frontier->unfinished, frontier->count, sizeof(uint64), compare_xids);
    return frontier;
}

bool frontier_has_finished(const Frontier *frontier, uint64 xid) {
    return xid < frontier->xmax &&
           !bsearch(&xid, frontier->unfinished, frontier->count, sizeof(uint64), compare_xids);
}

bool frontier_equals(const Frontier *a, const Frontier *b) {
    return a->count == b->count && memcmp(a, b, frontier_size(a)) == 0;
}

bool frontier_covers(const Frontier *later, const Frontier *earlier) {
    for (uint64 i = 0; i < later->count; i++)
        if (frontier_has_finished(earlier, later->unfinished[i]))
            return false;
    return later->xmax >= earlier->xmax;
}
