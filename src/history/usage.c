/* usage: the resource-hours that each owner has booked. */
#include "history/usage.h"

#include "utils/builtins.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/base/name_table.h"
#include "core/base/sort.h"
#include "pg/result_row.h"
#include "pg/run_as.h"
#include "types/resources_datum.h"
#include "types/window_datum.h"
#include "index/view.h"
#include "history/node_past.h"
#include "history/node_states.h"
#include "history/past_claims.h"
#include "history/resource_hours.h"

/* This keeps the user's search_path, as row security may need it, and so qualifies all. */
#define WITHIN_RANGE                                                                               \
    " FROM ONLY nodegroup.allocations"                                                             \
    " WHERE coalesce(pg_catalog.upper(during), 'infinity') OPERATOR(pg_catalog.>) $1"              \
    " AND pg_catalog.lower(during) OPERATOR(pg_catalog.<) $2"

/*
 * Past owners come without a reservation, and one that overruns may come twice. With both kinds of
 * reservation in one subquery, the planner would expect few, and look each up in no order.
 */
#define OWNERS_QUERY                                                                               \
    "SELECT id, owner FROM nodegroup.reservations"                                                 \
    " WHERE id OPERATOR(pg_catalog.=) ANY (SELECT reservation" WITHIN_RANGE ") UNION ALL"          \
    " SELECT id, owner FROM nodegroup.reservations WHERE overruns_at OPERATOR(pg_catalog.<) $2"    \
    " UNION ALL SELECT DISTINCT 0, past_owner" WITHIN_RANGE                                        \
    " AND past_owner IS NOT NULL ORDER BY id"

typedef struct OwnerHours {
    const char *owner;
    ResourceHours hours;
} OwnerHours;

typedef struct UsageSums {
    Span during;
    MemoryContext context;
    IdList reservations, their_owners; /* Those that the user may see, and numbers in `names`. */
    IdList plans;                      /* These are nobody's use. */
    NameTable names;
    const UsageReader *reader;
} UsageSums;

/* What the function usage returns. */
typedef struct UsageTotals {
    Span during;
    MemoryContext context;
    NameTable names;
    int count, capacity;
    OwnerHours *owners; /* One for each name. */
} UsageTotals;

typedef struct NodeCapacities {
    const ClaimedNode *node;
    bool has_been_read;
    NodePast past;
} NodeCapacities;

typedef struct OwnedClaim {
    int64 owner;
    Span within; /* Its part of the time that is asked about. */
    const Claim *claim;
} OwnedClaim;

/* The first condition is that of the index on unfinished jobs. */
IdList usage_plans(void) {
    static SqlQuery read = {"SELECT reservation FROM nodegroup.jobs"
                            " WHERE state NOT IN ('succeeded', 'failed', 'cancelled')"
                            " AND state = 'planned' AND reservation + 0 IS NOT NULL"};
    QueryResult rows = query_run_as_owner(&read, (QueryRun){.read_only = true});
    IdList plans = {0};

    for (uint64 i = 0; i < rows.count; i++)
        id_list_add(&plans, DatumGetInt64(query_value(&rows, i, 1, NULL)));
    id_list_sort(&plans);
    return plans;
}

static void take_owner(void *state, TupleTableSlot *row) {
    UsageSums *sums = state;
    const char *owner = TextDatumGetCString(row->tts_values[1]);
    MemoryContext caller = MemoryContextSwitchTo(sums->context);
    int number = name_table_intern(&sums->names, owner, strlen(owner));

    if (DatumGetInt64(row->tts_values[0]) &&
        id_list_find(&sums->plans, DatumGetInt64(row->tts_values[0])) < 0) {
        id_list_add(&sums->reservations, DatumGetInt64(row->tts_values[0]));
        id_list_add(&sums->their_owners, number);
    }
    MemoryContextSwitchTo(caller);
}

static const Resources *capacity_when_booked(NodeCapacities *capacities, const Claim *claim) {
    const ClaimedNode *node = capacities->node;

    if (!capacities->has_been_read)
        capacities->past = node_past_read(GetActiveSnapshot(), node->id, !node->holder.exists);
    capacities->has_been_read = true;

    const Resources *former =
        node_past_capacity(&capacities->past, claim->reservation, claim->during);
    return former ? former : &node->holder.capacity;
}

static void add_hours(const UsageSums *sums, int64 owner, const char *term, Quantity amount,
                      Span span) {
    sums->reader->add(sums->reader->state, sums->names.items[owner].text, term, amount, span);
}

/* Adds what each of the amounts has more than `counted`. */
static void add_amounts(const UsageSums *sums, int64 owner, const Resources *amounts,
                        const Resources *counted, Span span) {
    for (int i = 0; i < amounts->count && !span_is_empty(span); i++) {
        const ResourceAmount *item = &amounts->items[i];
        Quantity more = item->amount - resources_amount(counted, item->term);

        if (more > 0 && strcmp(item->term, NODES_TERM) != 0)
            add_hours(sums, owner, item->term, more, span);
    }
}

/*
 * Adds one owner's claims on one node, which are in the order of their starts. While the owner has
 * the node to itself, the node counts once with its whole capacity, and shares count no further.
 * Only a share that is larger, as on a node whose past is not known, counts in its place.
 */
static void add_owner_on_node(const UsageSums *sums, NodeCapacities *capacities,
                              const OwnedClaim *claims, size_t count) {
    const Resources nothing = {0};
    Spans alone = {0}, held = {0};

    NG_FOREACH (owned, claims, count) {
        Span further = owned->within;

        spans_add(&held, owned->within);
        if (owned->claim->kind == CLAIM_SHARE)
            continue;
        const Resources *capacity = capacity_when_booked(capacities, owned->claim);
        add_amounts(sums, owned->owner, &owned->claim->amount, capacity, owned->within);
        if (alone.count)
            further.start = Max(further.start, alone.items[alone.count - 1].end);
        add_amounts(sums, owned->owner, capacity, &nothing, further);
        if (!span_is_empty(further))
            spans_add(&alone, further);
    }
    NG_FOREACH (owned, claims, count) {
        for (Span left = owned->within;
             owned->claim->kind == CLAIM_SHARE && !span_is_empty(left);) {
            const Span *next = spans_ending_after(&alone, left.start);

            add_amounts(sums, owned->owner, &owned->claim->amount, &nothing,
                        (Span){left.start, next ? Min(next->start, left.end) : left.end});
            left.start = next ? next->end : left.end;
        }
    }
    spans_merge(&held);
    NG_FOREACH (span, held.items, held.count)
        add_hours(sums, claims->owner, NODES_TERM, QUANTITY_ONE, *span);
}

static int compare_owned(const void *left, const void *right) {
    const OwnedClaim *a = left, *b = right;

    return a->owner != b->owner ? NG_COMPARE(a->owner, b->owner)
                                : NG_COMPARE(a->within.start, b->within.start);
}

static bool is_use(const Claim *claim) {
    return claim->kind == CLAIM_SHARE || claim->kind == CLAIM_EXCLUSIVE ||
           claim->kind == CLAIM_GROUP;
}

static void add_node(const ClaimedNode *node, void *state) {
    UsageSums *sums = state;
    NodeCapacities capacities = {node};
    OwnedClaim *owned = NG_NEW(OwnedClaim, node->holder.claims.count);
    size_t count = 0;

    NG_FOREACH (claim, node->holder.claims.items, node->holder.claims.count) {
        ptrdiff_t at = id_list_find(&sums->reservations, claim->reservation);

        if (!is_use(claim) || at < 0)
            continue;

        Span within = span_overlap(sums->reader->counted(sums->reader->state, claim), sums->during);
        if (span_is_empty(within))
            continue;

        const char *past_owner = ((const Allocation *)claim->source)->past_owner;
        owned[count++] =
            (OwnedClaim){past_owner ? name_table_find(&sums->names, past_owner, strlen(past_owner))
                                    : sums->their_owners.items[at],
                         within, claim};
    }
    ng_sort(owned, count, sizeof(OwnedClaim), compare_owned);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && owned[end].owner == owned[first].owner)
            end++;
        add_owner_on_node(sums, &capacities, &owned[first], end - first);
    }
}

void usage_read(Span during, const UsageReader *reader) {
    UsageSums sums = {.during = during, .context = CurrentMemoryContext, .reader = reader};
    Datum bounds[] = {TimestampTzGetDatum(during.start), TimestampTzGetDatum(during.end)};
    Tables tables;

    view_lock_tables(&tables);
    sums.plans = usage_plans();
    query_each_row((SqlQuery){OWNERS_QUERY, {TIMESTAMPTZOID, TIMESTAMPTZOID}},
                   (QueryRun){.values = bounds, .read_only = true}, take_owner, &sums);
    /* The table of names grows during a search, and later searches run in a short-lived context. */
    name_table_find(&sums.names, "", 0);
    past_claims_visit(during, NULL, add_node, &sums);
}

static Span whole_claim(void *state, const Claim *claim) {
    const UsageTotals *totals = state;
    Span within = span_overlap(claim->during, totals->during);

    if (((const Allocation *)claim->source)->is_overrun)
        return (Span){0};
    if (!span_is_empty(within) && within.end == INSTANT_MAX)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("during must have an end, since reservation %lld has none",
                       (long long)claim->reservation),
                errhint("For all use so far, pass tstzrange(NULL, now())."));

    return within;
}

static void add_to_totals(void *state, const char *owner, const char *term, Quantity amount,
                          Span span) {
    UsageTotals *totals = state;
    MemoryContext caller = MemoryContextSwitchTo(totals->context);
    int number = name_table_intern(&totals->names, owner, strlen(owner));

    if (number == totals->count)
        NG_PUSH(totals->owners, totals->count, totals->capacity,
                (OwnerHours){totals->names.items[number].text});
    resource_hours_add(&totals->owners[number].hours, term, amount, span);
    MemoryContextSwitchTo(caller);
}

static int compare_owners(const void *a, const void *b) {
    return strcmp(((const OwnerHours *)a)->owner, ((const OwnerHours *)b)->owner);
}

PG_FUNCTION_INFO_V1(nodegroup_usage);
Datum nodegroup_usage(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("during must not be null"),
                errhint("For all use so far, pass tstzrange(NULL, now())."));

    UsageTotals totals = {.during = window_from_datum(PG_GETARG_DATUM(0)),
                          .context = CurrentMemoryContext};

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    usage_read(totals.during, &(UsageReader){whole_claim, add_to_totals, &totals});
    ng_sort(totals.owners, (size_t)totals.count, sizeof(OwnerHours), compare_owners);
    NG_FOREACH (owner, totals.owners, totals.count) {
        Datum values[] = {CStringGetTextDatum(owner->owner), resource_hours_datum(&owner->hours)};
        bool nulls[lengthof(values)] = {false};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
