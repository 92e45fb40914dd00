#include "caps/cap_conflicts.h"

#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "caps/barred_uses.h"
#include "caps/cap_claims.h"
#include "caps/supposed.h"

static void visit_quota(Counts *counts, const Supposed *overruns, const CapClaim *claim,
                        CapConflictVisitor visit, void *state) {
    Span ahead = span_overlap(claim->cap->during, (Span){clock_now(), INSTANT_MAX});
    UseProfile profile = {claim->quota, supposed_levels(overruns, cap_claim_tally(counts, claim))};
    Spans excess = cap_claim_excess(claim, &profile, clock_now());
    ListCell *cell;

    spans_merge(&excess);
    foreach (cell, excess.count ? claim->uses : NIL) {
        const NodeUse *use = lfirst(cell);
        Spans broken = spans_cut_to(&excess, span_overlap(use->during, ahead));

        NG_FOREACH (stretch, broken.items, broken.count)
            visit(state, use->reservation, use->source, *stretch, claim->cap);
    }
}

/* Rows that continue one another may be too long together, so each reservation is read whole. */
static void visit_bars(Caps *caps, const CapClaim *claim, CapConflictVisitor visit, void *state) {
    KeyTable seen = {.width = 3};
    UseReader reader;
    ListCell *cell;

    use_reader_open(&reader, caps, GetActiveSnapshot(), ALL_TIME);
    foreach (cell, claim->uses) {
        const NodeUse *first = lfirst(cell);
        uint32 known = seen.count;

        if (!cap_may_bar_part(claim->cap, first->during, clock_now()) ||
            key_table_add(&seen, (Ref[]){KEY_WORDS(first->reservation), (Ref)first->owner}) < known)
            continue;

        NodeUses uses = barred_uses_in(&reader, claim->cap, first->reservation, first->owner).uses;
        NG_FOREACH (use, uses.items, uses.count)
            visit(state, use->reservation, use->source, use->during, claim->cap);
    }
    use_reader_close(&reader);
}

void cap_conflicts_visit(const Allocations *only, CapConflictVisitor visit, void *state) {
    Caps *caps = caps_read();
    UseReader reader;
    ListCell *cell;

    if (!caps)
        return;
    use_reader_open(&reader, caps, GetActiveSnapshot(), (Span){clock_now(), INSTANT_MAX});

    NodeUses uses = only ? use_reader_uses(&reader, only, NULL) : use_reader_owners(&reader, NULL);
    List *claims = cap_claims_of(&reader, &uses);
    Counts *counts = cap_claims_count(caps, claims, GetActiveSnapshot());
    Supposed *overruns = supposed_overruns(counts, GetActiveSnapshot());
    foreach (cell, claims) {
        const CapClaim *claim = lfirst(cell);

        if (claim->quota)
            visit_quota(counts, overruns, claim, visit, state);
        else
            visit_bars(caps, claim, visit, state);
    }
    use_reader_close(&reader);
}
