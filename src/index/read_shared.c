#include "index/read_shared.h"

#include "miscadmin.h"

#include "core/fleet/heap_cache.h"
#include "index/builder.h"
#include "index/copies/intents.h"
#include "index/log/locks.h"
#include "index/log/own_changes.h"
#include "index/read_private.h"
#include "index/copies/shared.h"

/* Overlaying one node costs about as much as copying this many. */
#define NODES_COPIED_PER_OVERLAY 32
#define MIN_OVERLAY_ALLOWANCE 256

/* The nodes overlaid so far in this transaction. */
static size_t overlay_work;

void read_shared_end_transaction(void) {
    overlay_work = 0;
}

static void lock(LOCKMODE mode) {
    index_lock(MyDatabaseId, INDEX_LOCK_MEMORY, mode);
}

static void unlock(LOCKMODE mode) {
    index_unlock(MyDatabaseId, INDEX_LOCK_MEMORY, mode);
}

/* The nodes that this reader sees differently: through its own writes, or its scenario. */
static size_t own_change_count(const IndexReading *reading) {
    const View *view = reading->view;

    return own_changes_count(STREAM_NODES) + reading->added.count +
           (view->scenario ? view->scenario->released_nodes.count : 0) +
           (view->metrics ? own_changes_count(STREAM_METRICS) : 0);
}

static bool is_at_frontier(const IndexReading *reading, const IndexCopy *copy) {
    return frontier_equals(reading->frontier, index_copy_frontier(copy, STREAM_NODES)) &&
           (!reading->view->metrics ||
            (copy->state->has_metrics &&
             frontier_equals(reading->frontier, index_copy_frontier(copy, STREAM_METRICS))));
}

static bool fits_setting(const IndexCopy *copy) {
    return arena_bytes_reserved(&copy->arena) <= (size_t)shared_memory_limit_kb * 1024;
}

static bool needs_no_change(const IndexReading *reading, const IndexCopy *copy) {
    return !own_change_count(reading) && fits_setting(copy) &&
           !fleet_clock_is_behind(&copy->fleet, reading->view->now) &&
           heap_cache_bytes(&copy->fleet) <= heap_cache_budget();
}

typedef enum CatchUpResult {
    IN_STEP,     /* The copy and the overlay together match the snapshot. */
    FAR_BEHIND,  /* The copy has missed so much that it must be built anew. */
    OUT_OF_REACH /* The copy is too far ahead of this snapshot. */
} CatchUpResult;

/* Applies what the copy has missed. If it is ahead instead, adds the difference to the overlay. */
static CatchUpResult catch_up_stream(const IndexReading *reading, IndexCopy *copy, LogStream stream,
                                     Snapshot committed, Changes *overlay) {
    const Frontier *stored = index_copy_frontier(copy, stream);
    bool is_behind = frontier_covers(reading->frontier, stored);
    Changes missed = {0};

    if (frontier_equals(reading->frontier, stored))
        return IN_STEP;
    if (!change_log_difference(&reading->tables, stream, reading->frontier, stored,
                               reading_change_limit(copy), is_behind ? &missed : overlay))
        return is_behind ? FAR_BEHIND : OUT_OF_REACH;
    if (is_behind) {
        Rows rows = reading_rows(reading, committed, missed.count ? copy : NULL);
        changes_sort(&missed);
        load_changes(&copy->fleet, &rows, &missed, LOAD_NAMED_METRICS);
        index_copy_set_frontier(copy, stream, reading->frontier);
    }
    return IN_STEP;
}

static CatchUpResult catch_up_metrics(const IndexReading *reading, IndexCopy *copy,
                                      Snapshot committed, Changes *overlay) {
    if (!frontier_covers(index_copy_frontier(copy, STREAM_NODES), reading->frontier))
        return OUT_OF_REACH;
    if (!copy->state->has_metrics)
        return IN_STEP;

    CatchUpResult progress = catch_up_stream(reading, copy, STREAM_METRICS, committed, overlay);
    if (progress != FAR_BEHIND)
        return progress;
    reading_load_metrics(reading, committed, copy);
    return IN_STEP;
}

static CatchUpResult catch_up(const IndexReading *reading, IndexCopy *copy, Snapshot committed,
                              Changes *overlay) {
    shared_begin_change(copy);
    fleet_advance_clock(&copy->fleet, reading->view->now);
    CatchUpResult progress = catch_up_stream(reading, copy, STREAM_NODES, committed, overlay);
    if (progress == IN_STEP && reading->view->metrics)
        progress = catch_up_metrics(reading, copy, committed, overlay);
    heap_cache_trim(&copy->fleet, heap_cache_budget());
    fleet_drop_unused_metrics(&copy->fleet);
    shared_end_change(copy);
    return progress;
}

/* Returns the new shared copy. Without room for it, keeps it as a private one and returns NULL. */
static IndexCopy *publish(const IndexReading *reading, IndexCopy *built) {
    IndexCopy *copy = shared_publish(built);

    if (copy)
        index_copy_free(built);
    else
        read_private_adopt(reading, built);
    return copy;
}

static IndexCopy *rebuild(const IndexReading *reading, Snapshot committed) {
    if (!shared_registration())
        return NULL;
    shared_discard();
    if (shared_lacks_room(reading->view->metrics))
        return NULL;

    IndexCopy *built = reading_build(reading, committed, 0);
    if (reading_wants_heap(reading, built))
        reading_add_heap(reading, built);
    return publish(reading, built);
}

/* They are loaded into a clone, so that the shared copy stays if they do not fit. */
static IndexCopy *add_metrics(const IndexReading *reading, IndexCopy *copy, Snapshot committed) {
    IndexCopy *clone = index_copy_clone(copy);

    reading_load_metrics(reading, committed, clone);
    return publish(reading, clone);
}

static bool overlay_is_worthwhile(const IndexCopy *copy, size_t count) {
    overlay_work += count;
    return overlay_work <=
           MIN_OVERLAY_ALLOWANCE + copy->fleet.root->nodes.count / NODES_COPIED_PER_OVERLAY;
}

/*
 * Returns the shared copy, which matches the snapshot except for the nodes that this adds to the
 * overlay and for our own writes. Returns NULL if it cannot be made to.
 */
static IndexCopy *prepare(const IndexReading *reading, Changes *overlay) {
    IndexCopy *copy = shared_copy();

    /* Command id zero hides this transaction's own writes, which must not be shared. */
    SnapshotData committed = *reading->view->snapshot;
    committed.curcid = FirstCommandId;

    if (copy && copy->state->cutoff > reading->view->now)
        return NULL;
    CatchUpResult progress = copy && reading_can_use(reading, copy) && fits_setting(copy)
                                 ? catch_up(reading, copy, &committed, overlay)
                                 : FAR_BEHIND;
    if (progress == OUT_OF_REACH)
        return NULL;
    if (progress == FAR_BEHIND || !copy->state->valid)
        return rebuild(reading, &committed);
    return reading->view->metrics && !copy->state->has_metrics
               ? add_metrics(reading, copy, &committed)
               : copy;
}

/* Asking whether a bucket-heap is wanted counts as demand for it, so a call asks only once. */
typedef enum HeapDemand {
    HEAP_NOT_ASKED,
    HEAP_NOT_WANTED,
    HEAP_WANTED,
} HeapDemand;

/*
 * Prepares the copy and its heap. If that is cancelled, a background worker does it instead. Where
 * no worker is to be had, the next call that comes here puts off its own cancellation.
 */
static IndexCopy *prepare_or_hand_over(const IndexReading *reading, HeapDemand heap,
                                       Changes *overlay) {
    Registration *registration = shared_registration();
    bool must_finish = registration && registration->must_finish;
    IndexCopy *volatile copy;

    QueryCancelHoldoffCount += must_finish;
    PG_TRY();
    {
        copy = prepare(reading, overlay);
        if (copy &&
            (heap == HEAP_NOT_ASKED ? reading_wants_heap(reading, copy) : heap == HEAP_WANTED))
            reading_add_heap(reading, copy);
    }
    PG_CATCH();
    {
        if (registration && geterrcode() == ERRCODE_QUERY_CANCELED)
            registration->must_finish = !builder_start(reading->view);
        PG_RE_THROW();
    }
    PG_END_TRY();
    if (must_finish) {
        registration->must_finish = false;
        RESUME_CANCEL_INTERRUPTS();
        CHECK_FOR_INTERRUPTS();
    }
    return copy;
}

/* How far a call got with the shared copy. */
typedef enum SharedOutcome {
    SHARED_READ,
    SHARED_NEEDS_CLONE, /* The copy is still locked for sharing, and lacks only our own changes. */
    SHARED_UNUSABLE,
} SharedOutcome;

static SharedOutcome read_and_unlock(const IndexReading *reading, IndexCopy *copy) {
    if (!reading->read || !reading_serve(reading, copy, &(Changes){0}))
        return SHARED_NEEDS_CLONE;
    unlock(ShareLock);
    return SHARED_READ;
}

/* The slow path, which takes the exclusive lock. */
static SharedOutcome change_and_read(const IndexReading *reading, HeapDemand heap) {
    Changes overlay = {0};

    tables_lock_btrees(&reading->tables);
    lock(ExclusiveLock);
    IndexCopy *copy = prepare_or_hand_over(reading, heap, &overlay);
    size_t overlaid = overlay.count + own_change_count(reading);
    bool finished = false;

    if (copy && overlaid && reading->read && overlay_is_worthwhile(copy, overlaid)) {
        own_changes_collect_all(reading->view->metrics, &overlay);
        finished = reading_serve(reading, copy, &overlay);
    }
    if (finished || !copy || !copy->state->valid) {
        unlock(ExclusiveLock);
        return finished ? SHARED_READ : SHARED_UNUSABLE;
    }
    lock(ShareLock);
    unlock(ExclusiveLock);
    return overlaid ? SHARED_NEEDS_CLONE : read_and_unlock(reading, copy);
}

/* A commit that disabled a trigger is visible before its invalidation arrives. */
static bool snapshot_fits_catalogs(IndexReading *reading) {
    Snapshot snapshot = reading->view->snapshot;

    return tables_match_snapshot(&reading->tables, snapshot) ||
           (tables_lock(&reading->tables) && reading->tables.captured && !reading->tables.altered &&
            tables_match_snapshot(&reading->tables, snapshot));
}

bool read_shared(IndexReading *reading) {
    shared_sweep_if_due();
    lock(ShareLock);
    IndexCopy *copy = shared_copy();
    bool usable = copy && reading_can_use(reading, copy);

    /* With no room for the metrics, this only clones the rest, and the clone loads them. */
    if (reading->view->metrics && shared_lacks_room(true) &&
        !(usable && copy->state->has_metrics)) {
        View without_metrics = *reading->view;

        unlock(ShareLock);
        without_metrics.metrics = false;
        return read_shared(&(IndexReading){&without_metrics, reading->tables, reading->frontier});
    }

    bool at_frontier = usable && is_at_frontier(reading, copy);
    HeapDemand heap = !usable                             ? HEAP_NOT_ASKED
                      : reading_wants_heap(reading, copy) ? HEAP_WANTED
                                                          : HEAP_NOT_WANTED;
    SharedOutcome outcome = SHARED_UNUSABLE;

    if (at_frontier && heap == HEAP_NOT_WANTED && needs_no_change(reading, copy)) {
        outcome = read_and_unlock(reading, copy);
    } else {
        unlock(ShareLock);
        if (at_frontier || snapshot_fits_catalogs(reading))
            outcome = change_and_read(reading, heap);
    }
    if (outcome == SHARED_NEEDS_CLONE) {
        intents_end_turn();
        read_private_adopt(reading, index_copy_clone(shared_copy()));
        unlock(ShareLock);
    }
    return outcome == SHARED_READ;
}
