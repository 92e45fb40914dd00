#include "caps/cap_locks.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "storage/lock.h"

#include "core/base/sort.h"
#include "pg/extension.h"

/* The server's table of locks is small, so past so many parts a transaction locks whole caps. */
#define MAX_PARTS 128

static TransactionId counted_for;
static size_t parts_taken;

static uint32 hash_text(const char *text) {
    return hash_bytes((const unsigned char *)text, (int)strlen(text));
}

static void add(CapLocks *locks, CapLock lock) {
    NG_PUSH(locks->items, locks->count, locks->capacity, lock);
}

void cap_locks_add(CapLocks *locks, const Cap *cap, const char *owner, const char *key) {
    const char *part = cap->scope == CAP_EACH ? owner : cap->per ? key : NULL;
    uint32 whole = hash_text(cap->name) + cap->is_pool;

    add(locks, (CapLock){whole, 0, part ? RowExclusiveLock : ExclusiveLock});
    if (part)
        add(locks, (CapLock){whole, hash_combine(whole, hash_text(part)) | 1, ExclusiveLock});
}

static int compare_locks(const void *left, const void *right) {
    const CapLock *a = left, *b = right;

    return a->cap != b->cap     ? NG_COMPARE(a->cap, b->cap)
           : a->part != b->part ? NG_COMPARE(a->part, b->part)
                                : NG_COMPARE(b->mode, a->mode);
}

static void drop_repeats(CapLocks *locks) {
    size_t kept = 0;

    ng_sort(locks->items, locks->count, sizeof(CapLock), compare_locks);
    NG_FOREACH (lock, locks->items, locks->count)
        if (!kept || locks->items[kept - 1].cap != lock->cap ||
            locks->items[kept - 1].part != lock->part)
            locks->items[kept++] = *lock;
    locks->count = kept;
}

void cap_locks_order(CapLocks *locks) {
    size_t parts = 0;

    if (counted_for != GetTopTransactionId())
        parts_taken = 0;
    counted_for = GetTopTransactionId();
    drop_repeats(locks);
    NG_FOREACH (lock, locks->items, locks->count)
        parts += lock->part != 0;
    if (parts_taken + parts <= MAX_PARTS)
        return;
    NG_FOREACH (lock, locks->items, locks->count)
        *lock = (CapLock){lock->cap, 0, ExclusiveLock};
    drop_repeats(locks);
}

static LOCKTAG tag_of(const CapLock *lock) {
    LOCKTAG tag;

    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, extension_relation("limits"),
                       lock->part ? lock->part : lock->cap, lock->part != 0);
    return tag;
}

bool cap_locks_take(const CapLocks *locks, bool waits) {
    NG_FOREACH (lock, locks->items, locks->count) {
        LOCKTAG tag = tag_of(lock);
        LockAcquireResult result = LockAcquire(&tag, lock->mode, false, !waits);

        if (result == LOCKACQUIRE_NOT_AVAIL)
            return false;
        parts_taken += lock->part && result == LOCKACQUIRE_OK;
    }
    return true;
}

void cap_locks_release(CapLocks *locks) {
    NG_FOREACH (lock, locks->items, locks->count) {
        LOCKTAG tag = tag_of(lock);
        LockRelease(&tag, lock->mode, false);
    }
    locks->count = 0;
}
