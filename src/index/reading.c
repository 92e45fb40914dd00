#include "index/reading.h"

#include "datatype/timestamp.h"

#include "core/fleet/heap_cache.h"
#include "core/fleet/saved_node.h"
#include "index/copies/endings.h"
#include "index/copies/shared.h"
#include "index/copies/time_slice.h"

/* Statements that began a little before this one share the index, and their "now" is earlier. */
#define CUTOFF_GRACE USECS_PER_MINUTE

#define MIN_CHANGE_LIMIT 1024

int heap_cache_size_kb = 256 * 1024;
int heap_promotion = 3;

Rows reading_rows(const IndexReading *reading, Snapshot snapshot, IndexCopy *copy) {
    Instant cutoff = reading->view->now - CUTOFF_GRACE;

    if (copy)
        copy->state->cutoff = Max(copy->state->cutoff, cutoff);
    return (Rows){.tables = &reading->tables, .snapshot = snapshot, .cutoff = cutoff};
}

static void load_metrics(const IndexReading *reading, Rows *rows, IndexCopy *copy) {
    load_all_metrics(&copy->fleet, rows);
    index_copy_set_frontier(copy, STREAM_METRICS, reading->frontier);
    copy->state->has_metrics = true;
}

void reading_load_metrics(const IndexReading *reading, Snapshot snapshot, IndexCopy *copy) {
    Rows rows = reading_rows(reading, snapshot, NULL);
    load_metrics(reading, &rows, copy);
}

static void suppose_released(Rows *rows, const View *view) {
    if (!view->scenario)
        return;
    rows->released = &view->scenario->released;
    rows->endings = view->scenario->endings;
    rows->released_at = view->scenario->leaves_turnaround ? view->now : 0;
}

IndexCopy *reading_build(const IndexReading *reading, Snapshot snapshot, unsigned queried) {
    IndexCopy *copy = index_copy_create(reading->view->now);

    copy->state->cutoff = INSTANT_MIN;
    Rows rows = reading_rows(reading, snapshot, copy);
    rows.queried = queried;
    if (queried)
        suppose_released(&rows, reading->view);
    load_all_nodes(&copy->fleet, &rows);
    if (reading->view->metrics)
        load_metrics(reading, &rows, copy);
    copy->state->identity = reading->tables.identity;
    index_copy_set_frontier(copy, STREAM_NODES, reading->frontier);
    copy->state->valid = true;
    return copy;
}

size_t reading_change_limit(const IndexCopy *copy) {
    return Max(copy->fleet.root->nodes.count / 4, MIN_CHANGE_LIMIT);
}

bool reading_can_use(const IndexReading *reading, const IndexCopy *copy) {
    return copy->state->valid && copy->state->cutoff <= reading->view->now &&
           memcmp(&copy->state->identity, &reading->tables.identity, sizeof(TablesIdentity)) == 0;
}

static bool find_subset(const IndexReading *reading, const IndexCopy *copy, Subset *subset) {
    return reading->view->same && subset_find(&copy->fleet, reading->view->same, subset);
}

bool reading_wants_heap(const IndexReading *reading, const IndexCopy *copy) {
    Subset subset;
    return find_subset(reading, copy, &subset) &&
           heap_cache_wants(&copy->fleet, &subset, heap_promotion);
}

void reading_add_heap(const IndexReading *reading, IndexCopy *copy) {
    Subset subset;
    if (find_subset(reading, copy, &subset))
        heap_cache_add(&copy->fleet, &subset, heap_cache_budget(), reading->view->now);
}

static void restore_nodes(IndexCopy *copy, const SavedNode *saved, size_t count) {
    for (size_t i = 0; i < count; i++)
        fleet_restore(&copy->fleet, &saved[i]);
    if (copy->context)
        copy->state->valid = true;
    else
        shared_end_change(copy);
}

static bool call_reader(const IndexReading *reading, const IndexCopy *copy, LOCKMODE held) {
    if (!copy->context)
        return time_slice_read(&copy->fleet, held, reading->read, reading->state);
    reading->read(&copy->fleet, reading->state);
    return true;
}

static bool serve_with_overlay(const IndexReading *reading, IndexCopy *copy, Changes *overlay) {
    const View *view = reading->view;
    Rows rows = reading_rows(reading, view->snapshot, NULL);
    MemoryContext context = CurrentMemoryContext;
    SavedNode *saved = ng_alloc(overlay->count * sizeof(SavedNode));
    volatile size_t count = 0;
    volatile bool finished;

    suppose_released(&rows, view);
    changes_sort(overlay);
    if (copy->context)
        copy->state->valid = false;
    else
        shared_begin_change(copy);
    for (size_t i = 0; i < overlay->count; i++)
        if (!i || overlay->items[i].id != overlay->items[i - 1].id)
            saved[count++] = fleet_save(&copy->fleet, overlay->items[i].id);
    load_changes(&copy->fleet, &rows, overlay,
                 view->metrics ? LOAD_METRICS_WITH_NODES : LOAD_NO_METRICS);
    added_rows_put(&copy->fleet, &reading->added);

    PG_TRY();
    finished = call_reader(reading, copy, ExclusiveLock);
    PG_FINALLY();
    {
        MemoryContextSwitchTo(context);
        restore_nodes(copy, saved, count);
    }
    PG_END_TRY();
    return finished;
}

void reading_reload_calendars(const IndexReading *reading, IndexCopy *copy, const IdList *nodes) {
    Rows rows = reading_rows(reading, reading->view->snapshot, NULL);
    Changes changes = {.during = ALL_TIME};

    NG_FOREACH (node, nodes->items, nodes->count)
        changes_add(&changes, *node, TABLE_ALLOCATIONS);
    suppose_released(&rows, reading->view);
    load_changes(&copy->fleet, &rows, &changes, LOAD_NO_METRICS);
}

bool reading_serve(const IndexReading *reading, IndexCopy *copy, Changes *overlay) {
    const Scenario *scenario = reading->view->scenario;
    IdList ended = endings_follow(scenario ? scenario->endings : NULL, &(size_t){0});

    for (size_t i = 0; scenario && i < scenario->released_nodes.count; i++) {
        changes_add(overlay, scenario->released_nodes.items[i], TABLE_ALLOCATIONS);
        overlay->during = scenario->released_during.start < scenario->released_during.end
                              ? span_hull(overlay->during, scenario->released_during)
                              : ALL_TIME;
    }
    NG_FOREACH (node, ended.items, ended.count) {
        changes_add(overlay, *node, TABLE_ALLOCATIONS);
        overlay->during = ALL_TIME;
    }
    ALLOCATIONS_FOREACH (row, &reading->added) {
        changes_add(overlay, row->node_id, TABLE_ALLOCATIONS);
        overlay->during = ALL_TIME;
    }
    return overlay->count ? serve_with_overlay(reading, copy, overlay)
                          : call_reader(reading, copy, ShareLock);
}
