#include "index/view.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "index/copies/endings.h"
#include "index/copies/intents.h"
#include "index/scan/overruns.h"
#include "index/log/own_changes.h"
#include "index/read_private.h"
#include "index/read_shared.h"
#include "index/copies/shared.h"

/* These are reset when a transaction ends. */
static bool declared_read[STREAM_COUNT], warned_of_triggers;

void view_lock_tables(Tables *tables) {
    if (!tables_lock(tables))
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("extension \"nodegroup\" is not installed in this database"));
}

/* Returns a bit for each source that row security filters. */
static unsigned begin_reading(IndexReading *reading) {
    const View *view = reading->view;
    unsigned secured = 0;

    view_lock_tables(&reading->tables);
    reading->frontier = frontier_of(view->snapshot);
    for (IndexTable source = 0; source < SOURCE_COUNT; source++)
        if ((source != TABLE_METRICS || view->metrics) &&
            tables_check_access(&reading->tables, source) &&
            (source != TABLE_ALLOCATIONS || !view->books))
            secured |= 1U << source;
    return secured;
}

static void add_overruns(IndexReading *reading) {
    const View *view = reading->view;
    Allocations overruns = overruns_read(view->snapshot, view->now);

    ALLOCATIONS_FOREACH (row, &overruns)
        if (!view->scenario ||
            (id_list_find(&view->scenario->released, row->reservation) < 0 &&
             endings_cut(view->scenario->endings, row->reservation, &row->during)))
            allocations_add(&reading->added, *row);
}

static void scan(const IndexReading *reading, unsigned queried) {
    intents_end_turn();

    IndexCopy *copy = reading_build(reading, reading->view->snapshot, queried);
    /* An overlay would read what row security hides, so such a copy has its scenario built in. */
    if (queried) {
        added_rows_put(&copy->fleet, &reading->added);
        reading->read(&copy->fleet, reading->state);
    } else {
        reading_serve(reading, copy, &(Changes){0});
    }
    index_copy_free(copy);
}

void view_scan(const View *view, FleetReader read, void *state) {
    IndexReading reading = {.view = view, .read = read, .state = state};
    unsigned secured = begin_reading(&reading);

    add_overruns(&reading);
    scan(&reading, secured);
}

static void declare_read(const IndexReading *reading, LogStream stream) {
    if (!declared_read[stream])
        change_log_declare_read(&reading->tables, stream, reading->view->snapshot,
                                reading->frontier);
    declared_read[stream] = true;
}

static void warn_of_triggers(void) {
    if (!warned_of_triggers)
        ereport(WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the triggers that keep nodegroup's index up to date are not all enabled"),
                errdetail("Answers are right, but each one scans the tables."),
                errhint("Run SELECT nodegroup.enable_index()."));
    warned_of_triggers = true;
}

static void read_by_best_path(IndexReading *reading, unsigned secured) {
    const View *view = reading->view;

    add_overruns(reading);
    if (secured || !frontier_is_known(view->snapshot)) {
        scan(reading, secured ? secured : ~0U);
        return;
    }
    if (IsolationIsSerializable() && reading->tables.captured) {
        declare_read(reading, STREAM_NODES);
        if (view->metrics)
            declare_read(reading, STREAM_METRICS);
    }

    bool may_share = shared_memory_limit_kb > 0 && IsUnderPostmaster && reading->tables.captured &&
                     !reading->tables.altered && !read_private_has_copy();
    if (may_share && read_shared(reading))
        return;
    if (reading->tables.captured) {
        intents_end_turn();
        read_private(reading);
    } else {
        warn_of_triggers();
        scan(reading, 0);
    }
}

static void clone_fleet(const Fleet *fleet, void *clone) {
    *(IndexCopy **)clone = index_copy_clone(&(IndexCopy){.arena = *fleet->arena});
}

static void add_rows_on(Allocations *chosen, const Allocations *rows, const IdList *nodes) {
    ALLOCATIONS_FOREACH (row, rows)
        if (id_list_find(nodes, row->node_id) >= 0)
            allocations_add(chosen, *row);
}

/* Gives new calendars to the nodes whose endings have changed. A stand-in keeps its own. */
static void follow_endings(IndexReading reading, ScenarioCopy *kept) {
    const AddedBookings *added = reading.view->scenario->added;
    Fleet *fleet = &kept->copy->fleet;
    IdList changed = endings_follow(kept->endings, &kept->endings_seen), nodes = {0};
    Allocations rows = {0};

    if (!changed.count)
        return;
    kept->copy->state->valid = false;
    NG_FOREACH (id, changed.items, changed.count) {
        Slot slot = fleet_find_id(fleet, *id);

        if (slot != NO_SLOT && mask_has(&fleet_block(fleet, slot / BLOCK_SLOTS)->live, slot))
            id_list_add(&nodes, *id);
    }
    reading_reload_calendars(&reading, kept->copy, &nodes);
    add_overruns(&reading);
    add_rows_on(&rows, &reading.added, &nodes);
    NG_FOREACH (booking, added->items, added->count)
        add_rows_on(&rows, &booking->rows, &nodes);
    added_rows_put(fleet, &rows);
    kept->copy->state->valid = true;
}

/* Serves the reader from a copy that the scenario keeps from one question to the next. */
static void read_kept_copy(const IndexReading *reading, unsigned secured, AddedBookings *added) {
    View view = *reading->view;
    Scenario scenario = *view.scenario;
    ScenarioCopy wanted = {.viewer = secured ? GetUserId() : InvalidOid,
                           .endings = scenario.endings};
    ScenarioCopy *kept = added_bookings_find_copy(added, wanted, view.metrics);

    if (!kept) {
        IndexReading cloning = *reading;

        scenario.endings = NULL;
        view.scenario = &scenario;
        cloning.view = &view;
        cloning.read = clone_fleet;
        cloning.state = &wanted.copy;
        read_by_best_path(&cloning, secured);
        wanted.copy->state->valid = true;
        wanted.copy->state->has_metrics = view.metrics;
        added_bookings_keep_copy(added, wanted);
        kept = added_bookings_find_copy(added, wanted, view.metrics);
    }
    follow_endings(*reading, kept);
    if (reading_wants_heap(reading, kept->copy))
        reading_add_heap(reading, kept->copy);
    reading->read(&kept->copy->fleet, reading->state);
}

void view_read(const View *view, FleetReader read, void *state) {
    IndexReading reading = {.view = view, .read = read, .state = state};
    unsigned secured = begin_reading(&reading);
    AddedBookings *added = view->scenario ? view->scenario->added : NULL;

    /* A kept copy would follow endings by reading the allocations that a policy hides. */
    if (added && added_bookings_keeps(added, view->scenario) &&
        !(view->scenario->endings && secured & 1U << TABLE_ALLOCATIONS)) {
        read_kept_copy(&reading, secured, added);
        return;
    }
    for (size_t i = 0; added && i < added->count; i++)
        ALLOCATIONS_FOREACH (row, &added->items[i].rows)
            allocations_add(&reading.added, *row);
    read_by_best_path(&reading, secured);
}

static void on_transaction(XactEvent event, void *unused) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
        return;
    memset(declared_read, 0, sizeof(declared_read));
    warned_of_triggers = false;
    read_shared_end_transaction();
    read_private_end_transaction();
}

void view_install(void) {
    DefineCustomIntVariable("nodegroup.shared_memory",
                            "The most shared memory that one database's index may take.",
                            "An index that does not fit is built by each transaction for itself.",
                            &shared_memory_limit_kb, shared_memory_limit_kb, 0, MAX_KILOBYTES,
                            PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomIntVariable("nodegroup.heap_cache_size",
                            "The most memory that one database's cached bucket-heaps may take.",
                            NULL, &heap_cache_size_kb, heap_cache_size_kb, 0, MAX_KILOBYTES,
                            PGC_SUSET, GUC_UNIT_KB, NULL, NULL, NULL);
    DefineCustomIntVariable(
        "nodegroup.heap_promotion",
        "How often a subset of properties is derived from a coarser one before it gets a heap.",
        NULL, &heap_promotion, heap_promotion, 0, 2000, PGC_SUSET, 0, NULL, NULL, NULL);
    DefineCustomIntVariable("nodegroup.log_retention",
                            "For how many transactions the index's change log is kept.",
                            "An index that is further behind is built anew.", &change_log_retention,
                            change_log_retention, 0, INT_MAX, PGC_SUSET, 0, NULL, NULL, NULL);
    own_changes_install();
    shared_install();
    RegisterXactCallback(on_transaction, NULL);
}
