/* Reading from the shared mirror, and bringing it forward on the way. */
#include "index/reading.h"

#include "miscadmin.h"

#include "core/fleet/heap_cache.h"
#include "index/locks.h"
#include "index/notes.h"
#include "index/shared.h"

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

static size_t own_change_count(const View *view) {
    return notes_count(STREAM_NODES) + (view->metrics ? notes_count(STREAM_METRICS) : 0);
}

static bool is_at_frontier(const Reading *reading, const Mirror *mirror) {
    return frontier_equals(reading->frontier, mirror_frontier(mirror, STREAM_NODES)) &&
           (!reading->view->metrics ||
            (mirror->state->has_metrics &&
             frontier_equals(reading->frontier, mirror_frontier(mirror, STREAM_METRICS))));
}

static bool fits_setting(const Mirror *mirror) {
    return arena_bytes_reserved(&mirror->arena) <= (size_t)shared_memory_limit_kb * 1024;
}

static bool needs_no_change(const Reading *reading, const Mirror *mirror) {
    return !own_change_count(reading->view) && fits_setting(mirror) &&
           !fleet_clock_is_behind(&mirror->fleet, reading->view->now) &&
           heap_cache_bytes(&mirror->fleet) <= heap_cache_budget();
}

typedef enum Progress {
    IN_STEP,     /* but for the overlay */
    FAR_BEHIND,  /* the mirror is, so it must be built anew */
    OUT_OF_REACH /* the mirror is too far ahead of this snapshot */
} Progress;

/* Applies what the mirror has missed. If it is ahead instead, that goes to the overlay. */
static Progress catch_up_stream(const Reading *reading, Mirror *mirror, Stream stream,
                                Snapshot committed, Changes *overlay) {
    const Frontier *stored = mirror_frontier(mirror, stream);
    bool is_behind = frontier_covers(reading->frontier, stored);
    Changes missed = {0};

    if (frontier_equals(reading->frontier, stored))
        return IN_STEP;
    if (!change_log_difference(&reading->tables, stream, reading->frontier, stored,
                               reading_change_limit(mirror), is_behind ? &missed : overlay))
        return is_behind ? FAR_BEHIND : OUT_OF_REACH;
    if (is_behind) {
        Rows rows = reading_rows(reading, committed, missed.count ? mirror : NULL);
        changes_sort(&missed);
        load_changes(&mirror->fleet, &rows, &missed, LOAD_NAMED_METRICS);
        mirror_set_frontier(mirror, stream, reading->frontier);
    }
    return IN_STEP;
}

static Progress catch_up_metrics(const Reading *reading, Mirror *mirror, Snapshot committed,
                                 Changes *overlay) {
    if (!frontier_covers(mirror_frontier(mirror, STREAM_NODES), reading->frontier))
        return OUT_OF_REACH;

    Progress progress = mirror->state->has_metrics
                            ? catch_up_stream(reading, mirror, STREAM_METRICS, committed, overlay)
                            : FAR_BEHIND;
    if (progress != FAR_BEHIND)
        return progress;
    reading_load_metrics(reading, committed, mirror);
    return IN_STEP;
}

static Progress catch_up(const Reading *reading, Mirror *mirror, Snapshot committed,
                         Changes *overlay) {
    shared_begin_change(mirror);
    fleet_advance_clock(&mirror->fleet, reading->view->now);
    Progress progress = catch_up_stream(reading, mirror, STREAM_NODES, committed, overlay);
    if (progress == IN_STEP && reading->view->metrics)
        progress = catch_up_metrics(reading, mirror, committed, overlay);
    heap_cache_trim(&mirror->fleet, heap_cache_budget());
    shared_end_change(mirror);
    return progress;
}

/* NULL if it found no room, and became the transaction's private mirror. */
static Mirror *rebuild(const Reading *reading, Snapshot committed) {
    shared_discard();

    Mirror *built = reading_build(reading, committed, 0);
    if (reading_wants_heap(reading, built))
        reading_add_heap(reading, built);
    Mirror *mirror = shared_publish(built);
    if (mirror)
        mirror_free(built);
    else
        read_private_adopt(reading, built);
    return mirror;
}

static void restore_nodes(Mirror *mirror, const SavedNode *saved, size_t count) {
    for (size_t i = 0; i < count; i++)
        fleet_restore(&mirror->fleet, &saved[i]);
    shared_end_change(mirror);
}

/*
 * Puts this snapshot's version of a few nodes in place, reads, and puts the others' version back.
 * The lock is exclusive and the mirror counts as lost meanwhile, so nobody else can see that.
 */
static void read_with_overlay(const Reading *reading, Mirror *mirror, Changes *overlay) {
    Rows rows = reading_rows(reading, reading->view->snapshot, NULL);
    MemoryContext context = CurrentMemoryContext;
    SavedNode *saved = ng_alloc(overlay->count * sizeof(SavedNode));
    volatile size_t count = 0;

    changes_sort(overlay);
    shared_begin_change(mirror);
    for (size_t i = 0; i < overlay->count; i++)
        if (!i || overlay->items[i].id != overlay->items[i - 1].id)
            saved[count++] = fleet_save(&mirror->fleet, overlay->items[i].id);
    load_changes(&mirror->fleet, &rows, overlay,
                 reading->view->metrics ? LOAD_METRICS_WITH_NODES : LOAD_NO_METRICS);

    PG_TRY();
    reading->read(&mirror->fleet, reading->state);
    PG_FINALLY();
    {
        MemoryContextSwitchTo(context);
        restore_nodes(mirror, saved, count);
    }
    PG_END_TRY();
}

static bool overlay_is_worthwhile(const Mirror *mirror, size_t count) {
    overlay_work += count;
    return overlay_work <=
           MIN_OVERLAY_ALLOWANCE + mirror->fleet.root->nodes.count / NODES_COPIED_PER_OVERLAY;
}

/* The mirror, in step with the snapshot but for the overlay; or NULL. */
static Mirror *prepare(const Reading *reading, Changes *overlay) {
    Mirror *mirror = shared_mirror();

    /* Command id zero hides this transaction's own writes, which must not be shared. */
    SnapshotData committed = *reading->view->snapshot;
    committed.curcid = FirstCommandId;

    if (mirror && mirror->state->horizon > reading->view->now)
        return NULL;
    Progress progress = mirror && reading_can_use(reading, mirror) && fits_setting(mirror)
                            ? catch_up(reading, mirror, &committed, overlay)
                            : FAR_BEHIND;
    if (progress == OUT_OF_REACH)
        return NULL;
    return progress == FAR_BEHIND || !mirror->state->valid ? rebuild(reading, &committed) : mirror;
}

/* Takes the exclusive lock, and releases it. */
static bool change_and_read(const Reading *reading, bool asked_for_heap, bool wants_heap) {
    Changes overlay = {0};

    tables_lock_btrees(&reading->tables);
    lock(ExclusiveLock);
    Mirror *mirror = prepare(reading, &overlay);
    if (!mirror) {
        unlock(ExclusiveLock);
        return false;
    }
    if (asked_for_heap ? wants_heap : reading_wants_heap(reading, mirror))
        reading_add_heap(reading, mirror);

    size_t overlaid = overlay.count + own_change_count(reading->view);
    bool copies = overlaid || reading->view->lengthy;
    if (overlaid && !reading->view->lengthy && overlay_is_worthwhile(mirror, overlaid)) {
        notes_collect_all(reading->view->metrics, &overlay);
        read_with_overlay(reading, mirror, &overlay);
        unlock(ExclusiveLock);
        return true;
    }

    lock(ShareLock);
    unlock(ExclusiveLock);
    if (copies)
        read_private_adopt(reading, mirror_copy(mirror));
    else
        reading->read(&mirror->fleet, reading->state);
    unlock(ShareLock);
    return !copies;
}

bool read_shared(Reading *reading) {
    shared_sweep_if_due();
    lock(ShareLock);
    const Mirror *mirror = shared_mirror();
    bool usable = mirror && reading_can_use(reading, mirror);
    bool at_frontier = usable && is_at_frontier(reading, mirror);
    bool wants_heap = usable && reading_wants_heap(reading, mirror);

    if (at_frontier && !wants_heap && !reading->view->lengthy && needs_no_change(reading, mirror)) {
        reading->read(&mirror->fleet, reading->state);
        unlock(ShareLock);
        return true;
    }
    unlock(ShareLock);

    /* A commit that disabled a trigger is visible before its invalidation arrives. */
    if (!at_frontier && !tables_match_snapshot(&reading->tables, reading->view->snapshot)) {
        if (!tables_lock(&reading->tables) || !reading->tables.captured ||
            reading->tables.altered ||
            !tables_match_snapshot(&reading->tables, reading->view->snapshot))
            return false;
    }
    return change_and_read(reading, usable, wants_heap);
}
