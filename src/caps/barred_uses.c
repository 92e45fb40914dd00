#include "caps/barred_uses.h"

#include "pg/clock.h"

static NodeUses counted_uses(UseReader *reader, const Cap *cap, const NodeUse *of) {
    NodeUses all = use_reader_reservation(reader, of->reservation, of->owner), counted = {0};
    UsedNode node = {0};

    NG_FOREACH (use, all.items, all.count) {
        ng_check_interrupts();
        if (node.id != use->node)
            node = (UsedNode){.id = use->node};
        if (cap_counts(cap, use->is_preemptible) && use_reader_keys(reader, &node, cap))
            node_uses_add(&counted, *use);
    }
    return counted;
}

BarredUses barred_uses(Caps *caps, const Cap *cap, Snapshot snapshot, const NodeUse *of) {
    Span ahead = span_overlap(cap->during, (Span){clock_now(), INSTANT_MAX});
    BarredUses barred = {0};
    UseReader reader;

    use_reader_open(&reader, caps, snapshot, ALL_TIME);
    NodeUses uses = counted_uses(&reader, cap, of);
    bool recurs = use_reader_owned(&reader, of->reservation)->recurs;
    use_reader_close(&reader);

    /* Rows that continue one another are one occurrence, unless they are those of a series. */
    Spans times = node_uses_times(&uses, 0);
    NG_FOREACH (use, uses.items, uses.count) {
        Span occurrence = recurs ? use->during : *spans_ending_after(&times, use->during.start);
        CapBar bar = cap_bars(cap, occurrence, clock_now());

        use->during = span_overlap(use->during, ahead);
        if (!bar || use->during.start >= use->during.end)
            continue;
        barred.bar = bar;
        node_uses_add(&barred.uses, *use);
    }
    return barred;
}

static bool is_first_on_node(const NodeUses *uses, const NodeUse *use) {
    return use == uses->items || use->node != use[-1].node;
}

static bool has_other_node(const NodeUses *before, const NodeUses *after) {
    NG_FOREACH (use, after->items, after->count) {
        if (!is_first_on_node(after, use))
            continue;

        Spans wanted = node_uses_times(after, use->node), held = node_uses_times(before, use->node);
        if (spans_without(&wanted, &held).count)
            return true;
    }
    return false;
}

static UseLevels count_nodes(const Quota *quota, const NodeUses *uses) {
    Tally tally = {.quota = quota, .origin = clock_now()};

    NG_FOREACH (use, uses->items, uses->count) {
        Spans times = is_first_on_node(uses, use) ? node_uses_times(uses, use->node) : (Spans){0};

        NG_FOREACH (span, times.items, times.count)
            tally_add(&tally, *span, QUANTITY_ONE, 1);
    }
    tally_settle(&tally);
    return tally_levels(&tally, NULL);
}

bool barred_uses_grow(const Cap *cap, const BarredUses *before, const BarredUses *after) {
    if (after->bar == BAR_NODES)
        return has_other_node(&before->uses, &after->uses);

    Quota none = {.cap = cap, .period = PERIOD_INSTANT};
    UseProfile profile = {&none, count_nodes(&none, &after->uses),
                          count_nodes(&none, &before->uses)};
    Spans times = node_uses_times(&after->uses, 0), excess = {0};

    profile_add_excess(&profile, &times, &excess);
    return excess.count > 0;
}
