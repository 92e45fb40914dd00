/* The nodes that limits keep a request off, whatever else is booked. */
#include "placement/choice/metering.h"

#include "caps/allowance.h"

/* Unless it is part of a series, a window and what it continues are one occurrence. */
static Spans whole_occurrences(const Metering *metering, const Cap *cap, const Spans *windows) {
    const Allowance *allowance = metering->search->allowance;
    const KeptTime *kept = allowance_kept_time(allowance, cap);
    Spans joined = {0}, whole = {0};

    if (!kept || allowance->recurs)
        return *windows;
    spans_add_all(&joined, &kept->lasting);
    spans_add_all(&joined, allowance->joins_windows ? &metering->windows : windows);
    spans_merge(&joined);
    NG_FOREACH (window, windows->items, windows->count)
        spans_add(&whole, *spans_ending_after(&joined, window->start));
    return whole;
}

void metering_find_bars(const Metering *metering, MeteredCap *metered) {
    const Allowance *allowance = metering->search->allowance;
    const KeptTime *kept = allowance_kept_time(allowance, metered->cap);
    bool keeps_nodes = kept && kept->is_barred;

    metered->bars_all = !keeps_nodes;
    for (int i = 0; i < list_length(metering->timetables); i++) {
        Spans whole = whole_occurrences(metering, metered->cap,
                                        &metering_timetable(metering, i)->occurrences);

        NG_FOREACH (occurrence, whole.items, whole.count) {
            CapBar bar = cap_bars(metered->cap, *occurrence, metering->search->now);

            metered->bar = metered->bar ? metered->bar : bar;
            if (bar && keeps_nodes)
                spans_add(&metered->barred, *occurrence);
            else if (bar)
                metered->bars[i] = bar;
        }
        metered->bars_all &= metered->bars[i] || !whole.count;
    }
    metered->bars_all &= metered->bar != BAR_NONE;
    spans_merge(&metered->barred);
    if (metered->barred.count) {
        metered->kept_nodes = &kept->quota;
        metered->quotas = lappend(metered->quotas, unconstify(Quota *, &kept->quota));
    }
}

/* A limit of no nodes spares one that the changed reservation has had for all that time. */
static bool may_keep(const Metering *metering, const MeteredCap *cap, Slot slot, int timetable) {
    const Search *search = metering->search;
    Spans held = node_uses_times(&search->allowance->held, fleet_id(search->fleet, slot));

    if (cap->bar != BAR_NODES || !held.count)
        return false;

    Spans wanted =
        spans_cut_to(&metering_timetable(metering, timetable)->occurrences, cap->cap->during);
    return !spans_without(&wanted, &held).count;
}

const MeteredCap *metering_bar(const Metering *metering, Slot slot, int timetable) {
    ListCell *cell;

    foreach (cell, metering->has_bars ? metering->caps : NIL) {
        const MeteredCap *cap = lfirst(cell);

        if (cap->bars[timetable] && metering_values(metering, cap, slot).count &&
            !may_keep(metering, cap, slot, timetable))
            return cap;
    }
    return NULL;
}

const Mask *metering_open_nodes(const Metering *metering) {
    const Search *search = metering->search;
    const NodeUses *held = &search->allowance->held;

    if (!metering->has_bars)
        return search->allowed;

    Mask *open = NG_NEW(Mask, fleet_block_count(search->fleet));
    for (uint32_t block = 0; block < fleet_block_count(search->fleet); block++) {
        ListCell *cell;

        ng_check_interrupts();
        open[block] = fleet_block(search->fleet, block)->live;
        if (search->allowed)
            open[block] = mask_and(open[block], search->allowed[block]);
        foreach (cell, mask_any(open[block]) ? metering->caps : NIL) {
            const MeteredCap *cap = lfirst(cell);
            Mask barred = cap->bars_all ? open[block] : (Mask){0};

            NG_FOREACH (test, cap->tests, cap->bars_all ? cap->cap->match_count : 0)
                barred = property_test_block(search->fleet, test, block, barred);
            open[block] = mask_without(open[block], barred);
        }
    }
    NG_FOREACH (use, held->items, held->count) {
        Slot slot = fleet_find_id(search->fleet, use->node);

        if (slot != NO_SLOT && (use == held->items || use->node != use[-1].node) &&
            (!search->allowed || mask_has(&search->allowed[slot / BLOCK_SLOTS], slot)))
            mask_set(&open[slot / BLOCK_SLOTS], slot,
                     search->shape->is_repair || !metering_bar(metering, slot, 0));
    }
    return open;
}
