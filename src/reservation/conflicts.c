/* A conflict is a violated claim, or a rule of its request that a placement no longer meets. */
#include "reservation/conflicts.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/clock.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/turnarounds.h"
#include "tables/nodes/vocabulary.h"
#include "index/claim_reader.h"
#include "index/scan/keyed_rows.h"
#include "index/copies/index_copy.h"
#include "index/copies/load.h"
#include "index/view.h"
#include "request/request_stored.h"
#include "caps/cap_conflicts.h"
#include "placement/eligibility/broken_rules.h"

const char CONFLICT_CAPACITY[] = "capacity";
const char CONFLICT_DEVICES[] = "devices";

static const char *const cause_names[] = {
    [VIOLATION_REMOVED] = "removed",          [VIOLATION_UNAVAILABLE] = "unavailable",
    [VIOLATION_MAINTENANCE] = "maintenance",  [VIOLATION_EXCLUDED] = "exclusive",
    [VIOLATION_NOT_ALONE] = "exclusive",      [VIOLATION_CAPACITY] = CONFLICT_CAPACITY,
    [VIOLATION_NO_DEVICE] = CONFLICT_DEVICES, [VIOLATION_DEVICE_FULL] = CONFLICT_DEVICES};

typedef struct ConflictSearch {
    MemoryContext context;
    Instant now;
    const Allocation *only; /* If set, a row of the one reservation that is looked at. */
    Conflicts found;
    size_t violated_claims; /* So many of those were found before the rules are tested. */
    Allocations booked;     /* The rows whose rules are still to be tested. They have no shares. */
    QueryResult requests;   /* Of their reservations, in the order of ids. */
    bool has_scanned_fleet; /* Row security has made the test of one reservation read all nodes. */
} ConflictSearch;

/* One reservation's nodes while their rules are tested. */
typedef struct RuleTest {
    ConflictSearch *search;
    HeldNode *nodes;
    Allocations *rows; /* Those of each node. */
} RuleTest;

static void add_conflict(ConflictSearch *search, const Allocation *row, const char *cause,
                         Span during, int64 blocked_by) {
    MemoryContext caller = MemoryContextSwitchTo(search->context);
    Conflict conflict = {.reservation = row->reservation,
                         .node_id = row->node_id,
                         .node = pstrdup(row->node),
                         .cause = cause,
                         .blocked_by = blocked_by,
                         .during = {Max(during.start, search->now), during.end}};

    if (conflict.during.start < conflict.during.end)
        NG_PUSH(search->found.items, search->found.count, search->found.capacity, conflict);
    MemoryContextSwitchTo(caller);
}

static void keep_for_rules(ConflictSearch *search, const Allocation *row) {
    MemoryContext caller = MemoryContextSwitchTo(search->context);

    allocations_add(&search->booked,
                    (Allocation){.reservation = row->reservation,
                                 .node_id = row->node_id,
                                 .node = pstrdup(row->node),
                                 .during = row->during,
                                 .part = row->part,
                                 .devices = device_shares_copy(&row->devices),
                                 .group_key = row->group_key ? DatumGetJsonbPCopy(
                                                                   JsonbPGetDatum(row->group_key))
                                                             : NULL});
    MemoryContextSwitchTo(caller);
}

/* Adds a conflict for each claim that causes the violation, or a single one if none does. */
static void add_violation(ConflictSearch *search, const Violation *violation,
                          const Claims *suspects) {
    const char *cause = cause_names[violation->cause];
    bool is_blocked = false;

    ng_check_interrupts();
    NG_FOREACH (other, suspects->items, suspects->count) {
        Span during = violation_caused_by(violation, other);

        if (during.start >= during.end)
            continue;
        add_conflict(search, violation->claim->source, cause, during, other->reservation);
        is_blocked = true;
    }
    if (!is_blocked)
        add_conflict(search, violation->claim->source, cause, violation->during, 0);
}

/* If more is booked than there are devices, only those who have no sound one are in conflict. */
static bool is_told_by_devices(const Holder *holder, const Violation *violation) {
    return violation->cause == VIOLATION_CAPACITY &&
           node_devices_find(&holder->devices, violation->term);
}

static void check_claims(const ClaimedNode *node, void *state) {
    ConflictSearch *search = state;
    Claims examined = {0};

    ALLOCATIONS_FOREACH (row, &node->allocations) {
        Claim claim = allocation_claim(row);

        if (row->maintenance || row->during.end <= search->now ||
            (search->only && row->reservation != search->only->reservation))
            continue;
        claim.turnaround = 0; /* What comes in the way of that breaks nothing that was booked. */
        claims_add(&examined, claim);
        keep_for_rules(search, row);
    }

    Occupancy occupancy = occupancy_of(&node->holder);
    Violations violations = claims_check(&occupancy, &examined);
    for (ViolationCause cause = 0; violations.count && cause < lengthof(cause_names); cause++) {
        Claims suspects = claims_that_may_cause(&node->holder, cause);

        NG_FOREACH (violation, violations.items, violations.count)
            if (violation->cause == cause && !is_told_by_devices(&node->holder, violation))
                add_violation(search, violation, &suspects);
    }
}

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

    ALLOCATIONS_FOREACH (row, &test->rows[node - test->nodes])
        add_conflict(test->search, row, cause, row->during, 0);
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

/*
 * The rows are all those of one reservation, ordered by part and node. A node and the one that
 * later replaces it never serve together, so the rules are tested anew whenever nodes arrive.
 */
static void check_placement(ConflictSearch *search, const Fleet *fleet, const RequestPart *shape,
                            const Allocation *rows, size_t row_count) {
    RuleTest test = {search, NG_NEW(HeldNode, row_count), NG_NEW(Allocations, row_count)};
    IdList instants = arrivals(rows, row_count, search->now);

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
    }
}

static void check_placements(const Fleet *fleet, void *state) {
    ConflictSearch *search = state;
    const Allocation *rows = search->booked.items;
    MemoryContext per_reservation =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup rules", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(per_reservation);
    uint64 next_request = 0;

    search->found.count = search->violated_claims;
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
static void check_on_booked_nodes(ConflictSearch *search) {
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

static void check_rules(ConflictSearch *search) {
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
    search->violated_claims = search->found.count;
    if (!search->booked.count)
        return;

    bool is_secured = claimed_nodes_are_secured();
    if (is_secured && search->only && !view.metrics && !lists_hosts) {
        check_on_booked_nodes(search);
    } else {
        view_read(&view, check_placements, search);
        search->has_scanned_fleet = is_secured;
    }
}

Conflicts conflicts_of(const Allocations *rows) {
    ConflictSearch search = {
        .context = CurrentMemoryContext, .now = clock_now(), .only = rows->items};
    MemoryContext per_node =
        AllocSetContextCreate(search.context, "nodegroup claims", ALLOCSET_DEFAULT_SIZES);
    IdList nodes = allocations_nodes(rows);
    ClaimReader reader;

    claim_reader_open(&reader, GetActiveSnapshot(),
                      (Span){search.now, allocations_range(rows).end});
    MemoryContextSwitchTo(per_node);
    NG_FOREACH (id, nodes.items, nodes.count) {
        ClaimedNode node = claim_reader_node(&reader, *id);
        check_claims(&node, &search);
        MemoryContextReset(per_node);
    }
    MemoryContextSwitchTo(search.context);
    MemoryContextDelete(per_node);
    claim_reader_close(&reader);
    check_rules(&search);
    return search.found;
}

Conflicts conflicts_with_rules(const Allocations *rows) {
    ConflictSearch search = {.context = CurrentMemoryContext, .now = clock_now()};

    ALLOCATIONS_FOREACH (row, rows)
        keep_for_rules(&search, row);
    check_rules(&search);
    return search.found;
}

typedef struct CapConflicts {
    ConflictSearch *search;
    KeyTable places; /* The reservations and nodes of the rows that the user may see. */
    List *rows;
} CapConflicts;

#define PLACE(reservation, node)                                                                   \
    (Ref[]) {                                                                                      \
        (Ref)(reservation), (Ref)((uint64)(reservation) >> 32), (Ref)(node),                       \
            (Ref)((uint64)(node) >> 32)                                                            \
    }

static void add_cap_conflict(void *state, int64 reservation, int64 node, Span during,
                             const Cap *cap) {
    CapConflicts *conflicts = state;

    if (!conflicts->rows)
        ALLOCATIONS_FOREACH (row, &conflicts->search->booked)
            if ((int)key_table_add(&conflicts->places, PLACE(row->reservation, row->node_id)) ==
                list_length(conflicts->rows))
                conflicts->rows = lappend(conflicts->rows, row);

    uint32 number = key_table_find(&conflicts->places, PLACE(reservation, node));
    if (conflicts->rows && number != NO_KEY)
        add_conflict(conflicts->search, list_nth(conflicts->rows, (int)number),
                     cap->is_pool ? "pool" : "limit", during, 0);
}

/* Adds those with limits and pools, and hands over all. `booked` is as for cap_conflicts_visit. */
static void put_conflicts(KeyedRows *result, ConflictSearch *search, const Allocations *booked) {
    cap_conflicts_visit(booked, add_cap_conflict, &(CapConflicts){search, .places.width = 4});
    NG_FOREACH (conflict, search->found.items, search->found.count) {
        Datum values[] = {CStringGetTextDatum(conflict->node), window_to_datum(conflict->during),
                          CStringGetTextDatum(conflict->cause),
                          Int64GetDatum(conflict->blocked_by)};
        bool nulls[] = {false, false, false, !conflict->blocked_by};

        keyed_rows_put(result, (RowKey){conflict->reservation, conflict->node_id}, values, nulls,
                       lengthof(values));
        ng_check_interrupts();
    }
}

/* Limits and pools count the rows that row security hides too. */
static Allocations unfinished_rows(int64 reservation) {
    static SqlQuery query = {"SELECT * FROM ONLY nodegroup.allocations"
                             " WHERE reservation OPERATOR(pg_catalog.=) $1 AND NOT maintenance"
                             " AND " HELD_UNTIL_SQL " OPERATOR(pg_catalog.>) $2 ORDER BY node_id",
                             {INT8OID, TIMESTAMPTZOID}};
    Datum values[] = {Int64GetDatum(reservation), TimestampTzGetDatum(clock_now())};
    RunAs before = run_as_owner();
    QueryResult found = query_run(&query, (QueryRun){.values = values, .read_only = true});
    Allocations rows = {0};

    run_as_end(before);
    for (uint64 i = 0; i < found.count; i++) {
        Datum columns[MaxHeapAttributeNumber];
        bool nulls[MaxHeapAttributeNumber];

        heap_deform_tuple(found.rows[i], found.columns, columns, nulls);
        allocations_add(&rows, allocation_from_columns(found.columns, columns, nulls));
    }
    return rows;
}

static size_t read_reservation(KeyedRows *result, int64 reservation) {
    bool is_secured = claimed_nodes_are_secured();
    Allocations rows = unfinished_rows(reservation);
    ConflictSearch search = {
        .context = CurrentMemoryContext, .now = clock_now(), .only = rows.items};
    Span ahead = {search.now, allocations_range(&rows).end};

    if (ahead.start < ahead.end) {
        IdList nodes = allocations_nodes(&rows);

        claimed_nodes_visit_wanted(ahead, &nodes, check_claims, &search);
        check_rules(&search);
        put_conflicts(result, &search, &rows);
    }
    if (search.has_scanned_fleet)
        return SIZE_MAX;
    return (is_secured ? 300 : 70) + 2 * rows.count;
}

static void read_fleet(KeyedRows *result) {
    ConflictSearch search = {.context = CurrentMemoryContext, .now = clock_now()};

    claimed_nodes_visit((Span){search.now, INSTANT_MAX}, check_claims, &search);
    check_rules(&search);
    put_conflicts(result, &search, NULL);
}

PG_FUNCTION_INFO_V1(nodegroup_find_conflicts);
Datum nodegroup_find_conflicts(PG_FUNCTION_ARGS) {
    keyed_rows_return(fcinfo, (RowKey){PG_GETARG_INT64(0), PG_GETARG_INT64(1)},
                      (KeyedSource){read_reservation, read_fleet});
    return (Datum)0;
}
