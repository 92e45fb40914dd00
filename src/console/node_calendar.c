#include "console/node_calendar.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/result_row.h"
#include "types/timeline_datum.h"
#include "index/view.h"
#include "history/past_claims.h"
#include "placement/node_filter.h"

const char *const entry_state_names[] = {[ENTRY_MAINTENANCE] = "maintenance",
                                         [ENTRY_EXCLUSIVE] = "exclusive",
                                         [ENTRY_SHARED] = "shared",
                                         [ENTRY_CLEANING] = "cleaning"};

typedef struct CalendarListing {
    NodeFilter filter;
    Span during;
    ReturnSetInfo *result;
} CalendarListing;

/* A held group keeps others off a node just as an exclusive claim on the node itself does. */
static EntryState state_of(const Claim *claim) {
    if (claim->kind == CLAIM_MAINTENANCE)
        return ENTRY_MAINTENANCE;
    return claim->kind == CLAIM_SHARE ? ENTRY_SHARED : ENTRY_EXCLUSIVE;
}

static const char *past_owner_of(const Claim *claim) {
    return ((const Allocation *)claim->source)->past_owner;
}

static int compare_claims(const void *left, const void *right) {
    const Claim *a = left, *b = right;

    if (a->reservation != b->reservation)
        return NG_COMPARE(a->reservation, b->reservation);
    if (state_of(a) != state_of(b))
        return NG_COMPARE(state_of(a), state_of(b));
    if (!past_owner_of(a) || !past_owner_of(b))
        return !past_owner_of(a) - !past_owner_of(b);
    return strcmp(past_owner_of(a), past_owner_of(b));
}

static void add_entries(CalendarEntries *entries, Span range, const Claim *claim, EntryState state,
                        Spans spans) {
    NG_FOREACH (span, spans.items, spans.count) {
        Span within = span_overlap(*span, range);
        CalendarEntry entry = {claim->reservation, state, *span, past_owner_of(claim)};

        if (within.start < within.end)
            NG_PUSH(entries->items, entries->count, entries->capacity, entry);
    }
}

/*
 * Lists the claims of one reservation. Those of one kind and owner are joined where they overlap or
 * touch. The node is being cleaned where the reservation holds it by turnaround alone.
 */
static void add_reservation(CalendarEntries *entries, Span range, const Claim *claims,
                            size_t count) {
    Spans spans = {0}, used = {0}, turnarounds = {0};
    const Claim *last = claims;

    NG_FOREACH (claim, claims, count) {
        Span turnaround = {claim->during.end, claim_held_span(claim).end};

        if (claim->during.start < claim->during.end) {
            spans_add(&spans, claim->during);
            spans_add(&used, claim->during);
        }
        if (turnaround.start < turnaround.end)
            spans_add(&turnarounds, turnaround);
        last = claim->during.end > last->during.end ? claim : last;
        if (claim + 1 < claims + count && compare_claims(claim, claim + 1) == 0)
            continue;
        spans_merge(&spans);
        add_entries(entries, range, claim, state_of(claim), spans);
        spans.count = 0;
    }
    if (!turnarounds.count)
        return;
    spans_merge(&used);
    spans_merge(&turnarounds);
    add_entries(entries, range, last, ENTRY_CLEANING, spans_without(&turnarounds, &used));
}

CalendarEntries node_calendar_entries(const ClaimedNode *node, Span range) {
    const Claims *claims = &node->holder.claims;
    CalendarEntries entries = {0};

    ng_sort(claims->items, claims->count, sizeof(Claim), compare_claims);
    for (size_t first = 0, end = 0; first < claims->count; first = end) {
        while (end < claims->count &&
               claims->items[end].reservation == claims->items[first].reservation)
            end++;
        add_reservation(&entries, range, &claims->items[first], end - first);
    }
    return entries;
}

static void put_node(const ClaimedNode *node, void *state) {
    const CalendarListing *listing = state;

    if (!node_filter_passes(&listing->filter, node->id))
        return;

    CalendarEntries entries = node_calendar_entries(node, listing->during);
    NG_FOREACH (entry, entries.items, entries.count) {
        Datum values[] = {Int64GetDatum(node->id),
                          CStringGetTextDatum(node->name),
                          TimestampTzGetDatum(entry->during.start),
                          TimestampTzGetDatum(entry->during.end),
                          CStringGetTextDatum(entry_state_names[entry->state]),
                          Int64GetDatum(entry->reservation),
                          CStringGetTextDatum(entry->past_owner ? entry->past_owner : "")};
        bool nulls[] = {false,
                        false,
                        false,
                        entry->during.end == INSTANT_MAX,
                        false,
                        false,
                        !entry->past_owner};

        result_row_put(listing->result, values, nulls, lengthof(values));
    }
}

PG_FUNCTION_INFO_V1(nodegroup_claimed_times);
Datum nodegroup_claimed_times(PG_FUNCTION_ARGS) {
    CalendarListing listing = {.filter = node_filter_from_argument(fcinfo, 1),
                               .result = (ReturnSetInfo *)fcinfo->resultinfo};

    listing.during =
        PG_ARGISNULL(0) ? (Span){listing.filter.view.now, INSTANT_MAX} : PG_GETARG_TIMELINE_SPAN(0);
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    if (listing.filter.shape.filter_count)
        view_read(&listing.filter.view, node_filter_apply, &listing.filter);
    past_claims_visit(listing.during, node_filter_ids(&listing.filter), put_node, &listing);
    return (Datum)0;
}
