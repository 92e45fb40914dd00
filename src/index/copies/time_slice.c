#include "index/copies/time_slice.h"

#include "miscadmin.h"
#include "utils/timestamp.h"

#include "index/copies/intents.h"
#include "index/log/locks.h"

#define MIN_MICROSECONDS 5000
#define BYTES_COPIED_PER_MICROSECOND 2000
#define CHECKS_PER_LOOK 16

/* It never reaches a client. */
#define ERRCODE_SLICE_OVER MAKE_SQLSTATE('N', 'G', 'S', 'L', 'C')

static struct {
    LOCKMODE held;
    int64 length;
    TimestampTz end; /* Zero until the first look at the clock, which short reads never take. */
    unsigned checks;
} slice;

static void give_way_if_due(void) {
    if (++slice.checks % CHECKS_PER_LOOK)
        return;

    TimestampTz now = GetCurrentTimestamp();
    LOCKTAG tag = index_lock_tag(MyDatabaseId, INDEX_LOCK_MEMORY);
    if (!slice.end)
        slice.end = now + slice.length;
    if (now < slice.end)
        return;
    intents_end_turn();
    if (LockHasWaiters(&tag, slice.held, false))
        ereport(ERROR, errcode(ERRCODE_SLICE_OVER), errmsg_internal("the time slice is over"));
    slice.end = now + MIN_MICROSECONDS;
}

bool time_slice_read(const Fleet *fleet, LOCKMODE held, FleetReader read, void *state) {
    MemoryContext caller = CurrentMemoryContext;
    volatile bool finished = true;

    Assert(!ng_interrupt_hook);
    slice.held = held;
    slice.length =
        MIN_MICROSECONDS + (int64)(arena_bytes_in_use(fleet->arena) / BYTES_COPIED_PER_MICROSECOND);
    slice.end = slice.checks = 0;
    ng_interrupt_hook = give_way_if_due;

    /* A reader holds nothing but memory, so stopping it needs no subtransaction. */
    PG_TRY();
    read(fleet, state);
    PG_CATCH();
    {
        ng_interrupt_hook = NULL;
        MemoryContextSwitchTo(caller);
        if (geterrcode() != ERRCODE_SLICE_OVER)
            PG_RE_THROW();
        FlushErrorState();
        finished = false;
    }
    PG_END_TRY();
    ng_interrupt_hook = NULL;
    return finished;
}
