#include "reservation/broken_placements.h"

#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/base/sort.h"
#include "tables/nodes/vocabulary.h"
#include "index/claim_reader.h"
#include "index/copies/index_copy.h"
#include "index/copies/load.h"
#include "index/view.h"
#include "request/request_stored.h"
#include "placement/eligibility/broken_rules.h"

typedef struct PlacementSearch {
    MemoryContext context;
    Instant now;
    Allocations booked;
    QueryResult requests; /* Of their reservations, in the order of ids. */
    BrokenRows found;
} PlacementSearch;

/* One reservation's nodes while their rules are tested. */
typedef struct RuleTest {
    PlacementSearch *search;
    HeldNode *nodes;
    Allocations *rows; /* Those of each node. */
} RuleTest;

/* The shape of a reservation's request, or NULL. Calls come in the order of ids. */
static const RequestPart *next_shape(const QueryResult *requests, uint64 *next, int64 reservation) {
    if (*next == requests->count ||
        DatumGetInt64(query_value(requests, *next, 1, NULL)) != reservation)
        return NULL;

    uint64 row = (*next)++;
    return request_stored_try_shape(DatumGetJsonbP(query_value(requests, row, 2, NULL)),
                                    DatumGetInt32(query_value(requests, row, 3, NULL)));
}

static void note_broken_rule(void *state, const HeldNode *node, const char *cause) {
    const RuleTest *test = state;
    BrokenRows *found = &test->search->found;
    MemoryContext caller = MemoryContextSwitchTo(test->search->context);

    ALLOCATIONS_FOREACH (row, &test->rows[node - test->nodes])
        NG_PUSH(found->items, found->count, found->capacity, ((BrokenRow){row, cause}));
    MemoryContextSwitchTo(caller);
}

/* The first row, and those that follow it with the same part and node. */
static Allocations rows_of_holding(const Allocation *rows, size_t row_count) {
    Allocations held = {.count = 1, .items = unconstify(Allocation *, rows)};

    while (held.count < row_count && rows[held.count].part == rows->part &&
           rows[held.count].node_id == rows->node_id)
        held.count++;
    return held;
}

/* When each part first holds each node, from now on. The rows are ordered by part and node. */
static IdList arrivals(const Allocation *rows, size_t row_count, Instant now) {
    IdList instants = {0};

    for (size_t first = 0, end; first < row_count; first = end) {
        Allocations held = rows_of_holding(rows + first, row_count - first);

        id_list_add(&instants, Max(now, allocations_range(&held).start));
        end = first + held.count;
    }
    id_list_sort(&instants);
    return instants;
}

static bool has_group_key(const Allocation *rows, size_t row_count) {
    NG_FOREACH (row, rows, row_count)
        if (row->group_key)
            return true;
    return false;
}

/*
 * The rows are all those of one reservation, ordered by part and node. A node and the one that
 * later replaces it never serve together, so the rules are tested anew whenever nodes arrive.
 */
static void check_placement(PlacementSearch *search, const Fleet *fleet, const RequestPart *shape,
                            const Allocation *rows, size_t row_count) {
    /* Without a request or a group key no rule can break, so the costly loop below is spared. */
    if (!shape && !has_group_key(rows, row_count))
        return;

    RuleTest test = {search, NG_NEW(HeldNode, row_count), NG_NEW(Allocations, row_count)};
    IdList instants = arrivals(rows, row_count, search->now);
    MemoryContext per_instant =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup instant", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_instant);

    NG_FOREACH (instant, instants.items, instants.count) {
        int count = 0;

        for (size_t first = 0, end; first < row_count; first = end) {
            Allocations held = test.rows[count] = rows_of_holding(rows + first, row_count - first);
            Span range = allocations_range(&held);

            test.nodes[count] = (HeldNode){.node_id = rows[first].node_id,
                                           .part = rows[first].part,
                                           .group_key = rows[first].group_key,
                                           .devices = held.items[held.count - 1].devices,
                                           .is_running = instants.items[0] == search->now};
            count += range.start <= *instant && *instant < range.end;
            end = first + held.count;
        }
        broken_rules_find(fleet, search->now, shape, test.nodes, count, note_broken_rule, &test);
        MemoryContextReset(per_instant);
        ng_check_interrupts();
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(per_instant);
}

static void check_placements(const Fleet *fleet, void *state) {
    PlacementSearch *search = state;
    const Allocation *rows = search->booked.items;
    MemoryContext per_reservation =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup rules", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_reservation);
    uint64 next_request = 0;

    search->found.count = 0; /* The index may have a reader begin again. */
    for (size_t first = 0, end = 0; first < search->booked.count; first = end) {
        while (end < search->booked.count && rows[end].reservation == rows[first].reservation)
            end++;
        check_placement(search, fleet,
                        next_shape(&search->requests, &next_request, rows[first].reservation),
                        &rows[first], end - first);
        MemoryContextReset(per_reservation);
        ng_check_interrupts();
    }
    MemoryContextSwitchTo(caller);
    MemoryContextDelete(per_reservation);
}

static int compare_bookings(const void *left, const void *right) {
    const Allocation *a = left, *b = right;

    if (a->reservation != b->reservation)
        return a->reservation > b->reservation ? 1 : -1;
    if (a->part != b->part)
        return a->part > b->part ? 1 : -1;
    return (a->node_id > b->node_id) - (a->node_id < b->node_id);
}

/* Under row security, the index would copy every node that the user sees. This copies the booked.
 */
static void check_on_booked_nodes(PlacementSearch *search) {
    IdList nodes = allocations_nodes(&search->booked);
    const char *queries[SOURCE_COUNT] = {
        [TABLE_NODES] = psprintf(
            "SELECT * FROM ONLY nodegroup.nodes WHERE id OPERATOR(pg_catalog.=) ANY ('%s')",
            OidOutputFunctionCall(F_ARRAY_OUT, id_list_to_array(&nodes))),
        [TABLE_ALLOCATIONS] = "SELECT WHERE false"};
    IndexCopy *copy = index_copy_create(search->now);
    Tables tables;

    view_lock_tables(&tables);
    load_all_nodes(&copy->fleet, &(Rows){&tables, GetActiveSnapshot(), .cutoff = search->now,
                                         .queried = ~0U, .queries = queries});
    check_placements(&copy->fleet, search);
    index_copy_free(copy);
}

static void check_all(PlacementSearch *search, bool are_few) {
    View view = {.snapshot = GetActiveSnapshot(), .now = search->now};
    IdList reservations = {0};

    ng_sort(search->booked.items, search->booked.count, sizeof(Allocation), compare_bookings);
    ALLOCATIONS_FOREACH (row, &search->booked)
        id_list_add(&reservations, row->reservation);
    id_list_sort(&reservations);
    search->requests = query_run_once(
        (SqlQuery){"SELECT id, request, choice, request OPERATOR(pg_catalog.@?) '$.**.filter',"
                   " request OPERATOR(pg_catalog.@?) '$.**.hosts'"
                   " FROM nodegroup.reservations"
                   " WHERE id OPERATOR(pg_catalog.=) ANY ($1) AND request IS NOT NULL ORDER BY id",
                   {INT8ARRAYOID}},
        (QueryRun){.values = (Datum[]){id_list_to_array(&reservations)}, .read_only = true});

    /*
     * Only the whole fleet can tell which listed hosts no longer exist, and only with metrics can
     * it tell which of a filter's terms are load.
     */
    bool lists_hosts = false;
    for (uint64 i = 0; i < search->requests.count; i++) {
        view.metrics |= DatumGetBool(query_value(&search->requests, i, 4, NULL));
        lists_hosts |= DatumGetBool(query_value(&search->requests, i, 5, NULL));
    }
    vocabulary_refresh();

    bool is_secured = claimed_nodes_are_secured();
    if (is_secured && are_few && !view.metrics && !lists_hosts) {
        check_on_booked_nodes(search);
    } else {
        view_read(&view, check_placements, search);
        search->found.has_scanned_fleet = is_secured;
    }
}

BrokenRows broken_placements_find(const Allocations *rows, Instant now, bool are_few) {
    PlacementSearch search = {.context = CurrentMemoryContext, .now = now, .booked = *rows};

    if (rows->count)
        check_all(&search, are_few);
    return search.found;
}
