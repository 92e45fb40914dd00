/* The part of the function calendar that comes from the claims on a node. */
#include "placement/node_filter.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/base/sort.h"
#include "pg/result_row.h"
#include "types/timeline_datum.h"
#include "index/view.h"
#include "history/past_claims.h"

static const char *const state_names[] = {
    [CLAIM_SHARE] = "shared", [CLAIM_EXCLUSIVE] = "exclusive", [CLAIM_MAINTENANCE] = "maintenance"};

typedef struct CalendarListing {
    NodeFilter filter;
    Span during;
    ReturnSetInfo *result;
} CalendarListing;

/* A held group keeps others off a node just as an exclusive claim on the node itself does. */
static ClaimKind shown_kind(const Claim *claim) {
    return claim->kind == CLAIM_GROUP ? CLAIM_EXCLUSIVE : claim->kind;
}

static const char *past_owner_of(const Claim *claim) {
    return ((const Allocation *)claim->source)->past_owner;
}

static int compare_entries(const void *left, const void *right) {
    const Claim *a = left, *b = right;

    if (a->reservation != b->reservation)
        return NG_COMPARE(a->reservation, b->reservation);
    if (shown_kind(a) != shown_kind(b))
        return NG_COMPARE(shown_kind(a), shown_kind(b));
    if (!past_owner_of(a) || !past_owner_of(b))
        return !past_owner_of(a) - !past_owner_of(b);
    return strcmp(past_owner_of(a), past_owner_of(b));
}

/* `past_owner` may be NULL. */
static void put_entries(const CalendarListing *listing, const ClaimedNode *node, int64 reservation,
                        const char *state, const char *past_owner, Spans spans) {
    NG_FOREACH (span, spans.items, spans.count) {
        Span within = span_overlap(*span, listing->during);
        Datum values[] = {Int64GetDatum(node->id),
                          CStringGetTextDatum(node->name),
                          TimestampTzGetDatum(span->start),
                          TimestampTzGetDatum(span->end),
                          CStringGetTextDatum(state),
                          Int64GetDatum(reservation),
                          CStringGetTextDatum(past_owner ? past_owner : "")};
        bool nulls[] = {false, false, false, span->end == INSTANT_MAX, false, false, !past_owner};

        if (within.start < within.end)
            result_row_put(listing->result, values, nulls, lengthof(values));
    }
}

/*
 * Lists the claims of one reservation. Those of one kind and owner are joined where they overlap or
 * touch. The node is being cleaned where the reservation holds it by turnaround alone.
 */
static void put_reservation(const CalendarListing *listing, const ClaimedNode *node,
                            const Claim *claims, size_t count) {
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
        if (claim + 1 < claims + count && compare_entries(claim, claim + 1) == 0)
            continue;
        spans_merge(&spans);
        put_entries(listing, node, claim->reservation, state_names[shown_kind(claim)],
                    past_owner_of(claim), spans);
        spans.count = 0;
    }
    if (!turnarounds.count)
        return;
    spans_merge(&used);
    spans_merge(&turnarounds);
    put_entries(listing, node, last->reservation, "cleaning", past_owner_of(last),
                spans_without(&turnarounds, &used));
}

static void put_node(const ClaimedNode *node, void *state) {
    const CalendarListing *listing = state;
    const Claims *claims = &node->holder.claims;

    if (!node_filter_passes(&listing->filter, node->id))
        return;
    ng_sort(claims->items, claims->count, sizeof(Claim), compare_entries);
    for (size_t first = 0, end = 0; first < claims->count; first = end) {
        while (end < claims->count &&
               claims->items[end].reservation == claims->items[first].reservation)
            end++;
        put_reservation(listing, node, &claims->items[first], end - first);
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
