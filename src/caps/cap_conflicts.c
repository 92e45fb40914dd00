#include "caps/cap_conflicts.h"

#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "caps/cap_claims.h"
#include "caps/supposed.h"

static void visit_claim(Counts *counts, const Supposed *overruns, const CapClaim *claim,
                        CapConflictVisitor visit, void *state) {
    Span ahead = span_overlap(claim->cap->during, (Span){clock_now(), INSTANT_MAX});
    Spans excess = {1, 1, &ahead};
    ListCell *cell;

    if (claim->quota) {
        UseProfile profile = {claim->quota,
                              supposed_levels(overruns, cap_claim_tally(counts, claim))};

        excess = cap_claim_excess(claim, &profile, clock_now());
        spans_merge(&excess);
    }
    foreach (cell, excess.count ? claim->uses : NIL) {
        const NodeUse *use = lfirst(cell);

        if (!claim->quota && !cap_bars(claim->cap, use->during, clock_now()))
            continue;

        Spans broken = spans_cut_to(&excess, span_overlap(use->during, ahead));
        NG_FOREACH (stretch, broken.items, broken.count)
            visit(state, use->reservation, use->source, *stretch, claim->cap);
    }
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
    foreach (cell, claims)
        visit_claim(counts, overruns, lfirst(cell), visit, state);
    use_reader_close(&reader);
}
