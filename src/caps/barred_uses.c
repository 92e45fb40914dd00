#include "caps/barred_uses.h"

#include "pg/clock.h"
#include "history/node_states.h"

static NodeUses counted_uses(UseReader *reader, const Cap *cap, NodeUses all) {
    NodeUses counted = {0};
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

BarredUses barred_uses_in(UseReader *reader, const Cap *cap, int64 reservation, int owner) {
    Span ahead = span_overlap(cap->during, (Span){clock_now(), INSTANT_MAX});
    NodeUses uses = counted_uses(reader, cap, use_reader_reservation(reader, reservation, owner));
    bool recurs = use_reader_owned(reader, reservation)->recurs;
    BarredUses barred = {.times = node_uses_times(&uses, 0)};

    /* Rows that continue one another are one occurrence, unless they are those of a series. */
    NG_FOREACH (use, uses.items, uses.count) {
        Span occurrence =
            recurs ? use->during : *spans_ending_after(&barred.times, use->during.start);
        CapBar bar = cap_bars(cap, occurrence, clock_now());

        use->during = span_overlap(use->during, ahead);
        if (!bar || span_is_empty(use->during))
            continue;
        barred.bar = bar;
        node_uses_add(&barred.uses, *use);
    }
    return barred;
}

BarredUses barred_uses(Caps *caps, const Cap *cap, Snapshot snapshot, int64 reservation,
                       int owner) {
    UseReader reader;

    use_reader_open(&reader, caps, snapshot, ALL_TIME);
    BarredUses barred = barred_uses_in(&reader, cap, reservation, owner);
    use_reader_close(&reader);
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

KeptTime *kept_time_read(Caps *caps, const Cap *cap, Snapshot snapshot, int64 reservation,
                         int owner, const NodeUses *staying) {
    KeptTime *kept = NG_NEW(KeptTime, 1);
    UseReader reader;

    use_reader_open(&reader, caps, snapshot, ALL_TIME);
    BarredUses before = barred_uses_in(&reader, cap, reservation, owner);
    NodeUses counted = counted_uses(&reader, cap, *staying);
    use_reader_close(&reader);

    *kept = (KeptTime){.cap = cap,
                       .lasting = spans_cut_to(&before.times, (Span){INSTANT_MIN, clock_now()}),
                       .quota = {.cap = cap,
                                 .number = caps->quota_count + cap->number,
                                 .term = NODES_TERM,
                                 .counts_nodes = true},
                       .is_barred = before.bar != BAR_NONE};
    NG_FOREACH (use, counted.items, counted.count)
        spans_add(&kept->lasting, use->during);
    spans_merge(&kept->lasting);
    kept->profile = (UseProfile){&kept->quota, count_nodes(&kept->quota, &counted),
                                 count_nodes(&kept->quota, &before.uses)};
    return kept;
}
