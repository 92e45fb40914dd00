#include "index/read_private.h"

#include "utils/memutils.h"

#include "core/fleet/heap_cache.h"
#include "index/log/own_changes.h"

static IndexCopy *own_copy;

/*
 * The catalog rows that the copy was made under. The identity alone would miss a row that this
 * transaction wrote twice, which keeps its xmin and changes only its place.
 */
static CatalogRow own_catalog_rows[CATALOG_ROW_COUNT];

/* A copy built by a snapshot that does not match the catalogs serves only that snapshot. */
static bool follows_log;
static CommandId built_at;

bool read_private_has_copy(void) {
    return own_copy != NULL;
}

void read_private_end_transaction(void) {
    own_copy = NULL;
}

static void drop(void) {
    if (own_copy)
        index_copy_free(own_copy);
    own_copy = NULL;
}

static void keep(const IndexReading *reading, IndexCopy *copy) {
    Assert(copy->context && copy->state->valid);
    drop();
    MemoryContextSetParent(copy->context, TopTransactionContext);
    memcpy(own_catalog_rows, reading->tables.catalog_rows, sizeof(own_catalog_rows));
    own_copy = copy;
}

void read_private_adopt(const IndexReading *reading, IndexCopy *of_committed_rows) {
    keep(reading, of_committed_rows);
    own_copy->state->has_metrics &= reading->view->metrics;
    follows_log = true;
    own_changes_rewind(FOLLOWER_PRIVATE_COPY);
}

static bool collect_stream(const IndexReading *reading, LogStream stream, Changes *changes) {
    return change_log_difference(&reading->tables, stream, reading->frontier,
                                 index_copy_frontier(own_copy, stream),
                                 reading_change_limit(own_copy), changes);
}

/*
 * Brings the copy to the snapshot. `changes` comes with this transaction's changes since the last
 * read. Returns false if the copy must be built anew.
 */
static bool advance(const IndexReading *reading, Changes *changes) {
    Snapshot snapshot = reading->view->snapshot;

    if (!own_copy || !reading_can_use(reading, own_copy) ||
        memcmp(own_catalog_rows, reading->tables.catalog_rows, sizeof(own_catalog_rows)) != 0)
        return false;

    bool has_moved =
        !frontier_equals(reading->frontier, index_copy_frontier(own_copy, STREAM_NODES));
    bool may_not_match = has_moved || reading->tables.altered;
    if (follows_log ? may_not_match && !tables_match_snapshot(&reading->tables, snapshot)
                    : has_moved || snapshot->curcid != built_at)
        return false;
    if (!collect_stream(reading, STREAM_NODES, changes))
        return false;
    own_copy->state->has_metrics =
        own_copy->state->has_metrics && collect_stream(reading, STREAM_METRICS, changes);
    changes_sort(changes);
    if (changes->count > 2 * reading_change_limit(own_copy))
        return false;

    Rows rows = reading_rows(reading, snapshot, own_copy);
    fleet_advance_clock(&own_copy->fleet, reading->view->now);
    load_changes(&own_copy->fleet, &rows, changes,
                 own_copy->state->has_metrics ? LOAD_METRICS_WITH_NODES : LOAD_NO_METRICS);
    index_copy_set_frontier(own_copy, STREAM_NODES, reading->frontier);
    index_copy_set_frontier(own_copy, STREAM_METRICS, reading->frontier);
    if (reading->view->metrics && !own_copy->state->has_metrics)
        reading_load_metrics(reading, snapshot, own_copy);
    return true;
}

void read_private(IndexReading *reading) {
    Snapshot snapshot = reading->view->snapshot;
    Changes changes = {0};

    /* An error between collecting the changes and applying them must not leave the copy in use. */
    PG_TRY();
    {
        if (!own_changes_collect_since_last(FOLLOWER_PRIVATE_COPY, snapshot->curcid, &changes) ||
            !advance(reading, &changes)) {
            drop();
            keep(reading, reading_build(reading, snapshot, 0));
            follows_log = tables_match_snapshot(&reading->tables, snapshot);
            built_at = snapshot->curcid;
        }
    }
    PG_CATCH();
    {
        drop();
        PG_RE_THROW();
    }
    PG_END_TRY();

    fleet_drop_unused_metrics(&own_copy->fleet);
    heap_cache_trim(&own_copy->fleet, heap_cache_budget());
    if (reading_wants_heap(reading, own_copy))
        reading_add_heap(reading, own_copy);
    reading_serve(reading, own_copy, &(Changes){0});
}
