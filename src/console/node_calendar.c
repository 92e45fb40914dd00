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

static void put_entry(const CalendarListing *listing, const ClaimedNode *node, const Claim *claim,
                      Span span) {
    Span within = span_overlap(span, listing->during);
    Datum values[] = {Int64GetDatum(node->id),
                      CStringGetTextDatum(node->name),
                      TimestampTzGetDatum(span.start),
                      TimestampTzGetDatum(span.end),
                      CStringGetTextDatum(state_names[shown_kind(claim)]),
                      Int64GetDatum(claim->reservation),
                      CStringGetTextDatum(past_owner_of(claim) ? past_owner_of(claim) : "")};
    bool nulls[] = {
        false, false, false, span.end == INSTANT_MAX, false, false, !past_owner_of(claim)};

    if (within.start < within.end)
        result_row_put(listing->result, values, nulls, lengthof(values));
}

/* The claims of one reservation, kind and owner are joined where they overlap or touch. */
static void put_node(const ClaimedNode *node, void *state) {
    const CalendarListing *listing = state;
    const Claims *claims = &node->holder.claims;
    Spans spans = {0};

    if (!node_filter_passes(&listing->filter, node->id))
        return;
    ng_sort(claims->items, claims->count, sizeof(Claim), compare_entries);
    NG_FOREACH (claim, claims->items, claims->count) {
        spans_add(&spans, claim->during);
        if (claim + 1 < claims->items + claims->count && compare_entries(claim, claim + 1) == 0)
            continue;
        spans_merge(&spans);
        NG_FOREACH (span, spans.items, spans.count)
            put_entry(listing, node, claim, *span);
        spans.count = 0;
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
    past_claims_visit(listing.during, put_node, &listing);
    return (Datum)0;
}
