#include "index/reading.h"

#include "datatype/timestamp.h"

#include "core/fleet/heap_cache.h"

/* Statements that began a little before this one share the index, and their "now" is earlier. */
#define HORIZON_GRACE USECS_PER_MINUTE

#define MIN_CHANGE_LIMIT 1024

int heap_cache_size_kb = 256 * 1024;
int heap_promotion = 3;

Rows reading_rows(const Reading *reading, Snapshot snapshot, Mirror *mirror) {
    Instant horizon = reading->view->now - HORIZON_GRACE;

    if (mirror)
        mirror->state->horizon = Max(mirror->state->horizon, horizon);
    return (Rows){&reading->tables, snapshot, horizon};
}

static void load_metrics(const Reading *reading, Rows *rows, Mirror *mirror) {
    load_all_metrics(&mirror->fleet, rows);
    mirror_set_frontier(mirror, STREAM_METRICS, reading->frontier);
    mirror->state->has_metrics = true;
}

void reading_load_metrics(const Reading *reading, Snapshot snapshot, Mirror *mirror) {
    Rows rows = reading_rows(reading, snapshot, NULL);
    load_metrics(reading, &rows, mirror);
}

Mirror *reading_build(const Reading *reading, Snapshot snapshot, unsigned queried) {
    Mirror *mirror = mirror_create(reading->view->now);

    mirror->state->horizon = INSTANT_MIN;
    Rows rows = reading_rows(reading, snapshot, mirror);
    rows.queried = queried;
    load_all_nodes(&mirror->fleet, &rows);
    if (reading->view->metrics)
        load_metrics(reading, &rows, mirror);
    mirror->state->identity = reading->tables.identity;
    mirror_set_frontier(mirror, STREAM_NODES, reading->frontier);
    mirror->state->valid = true;
    return mirror;
}

size_t reading_change_limit(const Mirror *mirror) {
    return Max(mirror->fleet.root->nodes.count / 4, MIN_CHANGE_LIMIT);
}

bool reading_can_use(const Reading *reading, const Mirror *mirror) {
    return mirror->state->valid && mirror->state->horizon <= reading->view->now &&
           memcmp(&mirror->state->identity, &reading->tables.identity, sizeof(Identity)) == 0;
}

static bool find_subset(const Reading *reading, const Mirror *mirror, Subset *subset) {
    return reading->view->same && subset_find(&mirror->fleet, reading->view->same, subset);
}

bool reading_wants_heap(const Reading *reading, const Mirror *mirror) {
    Subset subset;
    return find_subset(reading, mirror, &subset) &&
           heap_cache_wants(&mirror->fleet, &subset, heap_promotion);
}

void reading_add_heap(const Reading *reading, Mirror *mirror) {
    Subset subset;
    if (find_subset(reading, mirror, &subset))
        heap_cache_add(&mirror->fleet, &subset, heap_cache_budget(), reading->view->now);
}
