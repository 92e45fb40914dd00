/* A conflict is a violated claim, or a rule of its request that a placement no longer meets. */
#include "reservation/conflicts.h"

#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/clock.h"
#include "pg/run_as.h"
#include "types/window_datum.h"
#include "tables/turnarounds.h"
#include "index/claim_reader.h"
#include "index/scan/keyed_rows.h"
#include "caps/cap_conflicts.h"
#include "reservation/broken_placements.h"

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
    int64 only; /* The one reservation that is looked at, or zero for all. */
    Conflicts found;
    Allocations booked;     /* The rows whose rules are still to be tested. They have no shares. */
    bool has_scanned_fleet; /* As in BrokenRows. */
} ConflictSearch;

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
            (search->only && row->reservation != search->only))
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

static void check_rules(ConflictSearch *search) {
    BrokenRows broken = broken_placements_find(&search->booked, search->now, search->only != 0);

    NG_FOREACH (found, broken.items, broken.count)
        add_conflict(search, found->row, found->cause, found->row->during, 0);
    search->has_scanned_fleet = broken.has_scanned_fleet;
}

Conflicts conflicts_of(const Allocations *rows) {
    if (!rows->count)
        return (Conflicts){0};

    ConflictSearch search = {
        .context = CurrentMemoryContext, .now = clock_now(), .only = rows->items->reservation};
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

#define PLACE(reservation, node) ((Ref[]){KEY_WORDS(reservation), KEY_WORDS(node)})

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
    QueryResult found = query_run_as_owner(&query, (QueryRun){.values = values, .read_only = true});
    Allocations rows = {0};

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
        .context = CurrentMemoryContext, .now = clock_now(), .only = reservation};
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
