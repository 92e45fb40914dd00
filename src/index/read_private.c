/* Reading from a mirror that belongs to this transaction and includes its own writes. */
#include "index/reading.h"

#include "utils/memutils.h"

#include "core/fleet/heap_cache.h"
#include "index/notes.h"

static Mirror *own;

/* Rows that this transaction wrote twice keep their xmin, but not their place. */
static Witness own_witnesses[WITNESS_COUNT];

/* A mirror built by a snapshot that does not match the catalogs serves only that snapshot. */
static bool follows_log;
static CommandId built_at;

bool read_private_has_mirror(void) {
    return own != NULL;
}

void read_private_end_transaction(void) {
    own = NULL;
}

static void drop(void) {
    if (own)
        mirror_free(own);
    own = NULL;
}

static void keep(const Reading *reading, Mirror *mirror) {
    drop();
    MemoryContextSetParent(mirror->context, TopTransactionContext);
    memcpy(own_witnesses, reading->tables.witnesses, sizeof(own_witnesses));
    own = mirror;
}

void read_private_adopt(const Reading *reading, Mirror *of_committed_rows) {
    keep(reading, of_committed_rows);
    own->state->has_metrics &= reading->view->metrics;
    follows_log = true;
    notes_rewind();
}

static bool collect_stream(const Reading *reading, Stream stream, Changes *changes) {
    return change_log_difference(&reading->tables, stream, reading->frontier,
                                 mirror_frontier(own, stream), reading_change_limit(own), changes);
}

/* `changes` has this transaction's news. False if the mirror must be built anew. */
static bool advance(const Reading *reading, Changes *changes) {
    Snapshot snapshot = reading->view->snapshot;

    if (!own || !reading_can_use(reading, own) ||
        memcmp(own_witnesses, reading->tables.witnesses, sizeof(own_witnesses)) != 0)
        return false;

    bool has_moved = !frontier_equals(reading->frontier, mirror_frontier(own, STREAM_NODES));
    bool may_not_match = has_moved || reading->tables.altered;
    if (follows_log ? may_not_match && !tables_match_snapshot(&reading->tables, snapshot)
                    : has_moved || snapshot->curcid != built_at)
        return false;
    if (!collect_stream(reading, STREAM_NODES, changes))
        return false;
    own->state->has_metrics =
        own->state->has_metrics && collect_stream(reading, STREAM_METRICS, changes);
    changes_sort(changes);
    if (changes->count > 2 * reading_change_limit(own))
        return false;

    Rows rows = reading_rows(reading, snapshot, own);
    fleet_advance_clock(&own->fleet, reading->view->now);
    load_changes(&own->fleet, &rows, changes,
                 own->state->has_metrics ? LOAD_METRICS_WITH_NODES : LOAD_NO_METRICS);
    mirror_set_frontier(own, STREAM_NODES, reading->frontier);
    mirror_set_frontier(own, STREAM_METRICS, reading->frontier);
    if (reading->view->metrics && !own->state->has_metrics)
        reading_load_metrics(reading, snapshot, own);
    return true;
}

void read_private(Reading *reading) {
    Snapshot snapshot = reading->view->snapshot;
    Changes changes = {0};

    /* An error between taking the news and applying it must not leave the mirror in use. */
    PG_TRY();
    {
        if (!notes_collect_news(snapshot->curcid, &changes) || !advance(reading, &changes)) {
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

    heap_cache_trim(&own->fleet, heap_cache_budget());
    if (reading_wants_heap(reading, own))
        reading_add_heap(reading, own);
    reading->read(&own->fleet, reading->state);
}
