#include "placement/choice/metering.h"

#include "tables/held_groups.h"
#include "caps/allowance.h"

typedef struct Gauges {
    KeyTable keys;
    List *items;
} Gauges;

static int append_timetable(Metering *metering, Timetable timetable) {
    metering->timetables = lappend(
        metering->timetables, memcpy(palloc(sizeof(Timetable)), &timetable, sizeof(Timetable)));
    return list_length(metering->timetables) - 1;
}

static int add_timetable(Metering *metering, const RequestPart *leaf) {
    const Windows *all = &metering->search->windows;
    Spans own = leaf->windows ? *leaf->windows : (Spans){all->count, all->count, all->spans};
    Spans windows = {0};

    for (int i = 0; i < list_length(metering->timetables); i++) {
        const Spans *known = &metering_timetable(metering, i)->occurrences;

        if (known->count == own.count &&
            memcmp(known->items, own.items, own.count * sizeof(Span)) == 0)
            return i;
    }
    NG_FOREACH (window, own.items, own.count) {
        spans_add(&windows, *window);
        spans_add(&metering->windows, *window);
    }
    spans_merge(&windows);
    return append_timetable(metering, (Timetable){windows, own});
}

/*
 * Cuts the windows into slices, each of which lies within a timetable or outside it. Each timetable
 * also gets a slice of its own, which has no time and is charged only for its bars.
 */
static void add_slices(Metering *metering) {
    int count = list_length(metering->timetables);

    if (count == 1) {
        id_list_add(&metering_timetable(metering, 0)->slices, 0);
        return;
    }
    append_timetable(metering, (Timetable){metering->windows});
    for (int i = 0; i < count; i++) {
        const Spans *own = &metering_timetable(metering, i)->windows;

        for (int k = list_length(metering->timetables) - 1; k >= count; k--) {
            Spans *slice = &metering_timetable(metering, k)->windows;
            Spans within = spans_within(slice, own), outside = spans_without(slice, own);

            ng_check_interrupts();
            if (!within.count || !outside.count)
                continue;
            *slice = within;
            append_timetable(metering, (Timetable){outside});
        }
    }
    for (int i = 0, end = list_length(metering->timetables); i < count; i++) {
        Timetable *whole = metering_timetable(metering, i);

        for (int k = count; k < end; k++)
            if (spans_within(&metering_timetable(metering, k)->windows, &whole->windows).count)
                id_list_add(&whole->slices, k);
        id_list_add(&whole->slices,
                    append_timetable(metering, (Timetable){.occurrences = whole->occurrences}));
    }
}

static TermList joined(TermList a, TermList b) {
    const char **names = NG_NEW(const char *, a.count + b.count);

    for (int i = 0; i < a.count + b.count; i++)
        names[i] = i < a.count ? a.names[i] : b.names[i - a.count];
    return term_list_of(names, a.count + b.count);
}

/* `outer` is what the parts around this one say. Recursion ends with the request's depth. */
static void add_leaves(Metering *metering, const RequestPart *part, MeterPart outer) {
    int first = list_length(metering->leaves);

    outer.is_alone |= part->exclusive;
    if (part->exclusive_groups.count) {
        outer.held_groups = joined(outer.held_groups, part->exclusive_groups);
        metering->held = joined(metering->held, part->exclusive_groups);
    }
    metering->shares_nodes |= part->share_nodes;
    NG_FOREACH (inner, part->parts, part->part_count)
        add_leaves(metering, inner, outer);
    if (!part->part_count) {
        MeteredLeaf *leaf = palloc(sizeof(MeteredLeaf));

        outer.is_whole = part->whole;
        outer.timetable = part->is_booked ? METER_FREE : add_timetable(metering, part);
        metering->has_shared_leaf |= !part->is_booked && !outer.is_alone;
        *leaf = (MeteredLeaf){part, outer};
        metering->leaves = lappend(metering->leaves, leaf);
    }
    for (int i = first, more = (list_length(metering->leaves) - first) * (part->copies - 1);
         i < first + more; i++)
        metering->leaves = lappend(metering->leaves, list_nth(metering->leaves, i));
}

static bool charges_nodes(const Metering *metering, const Quota *quota) {
    ListCell *cell;

    if (quota->counts_nodes)
        return true;
    if (!fleet_find_term(metering->search->fleet, quota->term))
        return false;
    foreach (cell, metering->leaves) {
        const MeteredLeaf *leaf = lfirst(cell);
        const RequestPart *part = leaf->part;

        if (part->whole || (leaf->metered.is_alone && !quota->cap->is_pool) ||
            demands_find(&part->per_node, quota->term) || demands_find(&part->total, quota->term) ||
            resources_amount(&part->per_task, quota->term))
            return true;
    }
    return false;
}

/* Unless it is part of a series, a window and what it continues are one occurrence. */
static Spans whole_occurrences(const Metering *metering, const Cap *cap, const Spans *windows) {
    const Allowance *allowance = metering->search->allowance;
    const KeptTime *kept = allowance_kept_time(allowance, cap);
    Spans joined = {0}, whole = {0};

    if (!kept || allowance->recurs)
        return *windows;
    NG_FOREACH (span, kept->lasting.items, kept->lasting.count)
        spans_add(&joined, *span);
    NG_FOREACH (window, windows->items, windows->count)
        spans_add(&joined, *window);
    spans_merge(&joined);
    NG_FOREACH (window, windows->items, windows->count)
        spans_add(&whole, *spans_ending_after(&joined, window->start));
    return whole;
}

static void find_bars(const Metering *metering, MeteredCap *metered) {
    const KeptTime *kept = allowance_kept_time(metering->search->allowance, metered->cap);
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

static void add_cap(Metering *metering, const Cap *cap) {
    const Search *search = metering->search;
    MeteredCap *metered = NG_NEW(MeteredCap, 1);

    *metered = (MeteredCap){cap, .bars = NG_NEW(CapBar, list_length(metering->timetables))};
    if (cap_may_bar(cap))
        find_bars(metering, metered);
    NG_FOREACH (quota, cap->quotas, cap->quota_count) {
        bool on_nodes = !quota->bars_nodes && charges_nodes(metering, quota);

        metering->charges_nodes |= on_nodes;
        if (on_nodes ||
            (cap_has_all_nodes(cap) && resources_amount(&search->shape->pooled, quota->term)))
            metered->quotas = lappend(metered->quotas, quota);
    }
    if (!metered->quotas && !cap_may_bar(cap))
        return;
    metered->tests = NG_NEW(PropertyTest, cap->match_count);
    for (int i = 0; i < cap->match_count; i++)
        metered->tests[i] =
            property_test_create(search->fleet, cap->matches[i].property, &cap->matches[i]);
    metered->per = cap->per ? fleet_find_term(search->fleet, cap->per) : 0;
    metering->has_bars |= metered->bar && !metered->kept_nodes;
    metering->charges_nodes |= metered->kept_nodes || metering_charges_bars(metering);
    metering->caps = lappend(metering->caps, metered);
}

Metering *metering_begin(const Search *search) {
    Metering *metering = NG_NEW(Metering, 1);
    ListCell *cell;

    metering->search = search;
    add_leaves(metering, search->shape, (MeterPart){0});
    spans_merge(&metering->windows);
    if (!metering->timetables)
        append_timetable(metering, (Timetable){0});
    add_slices(metering);
    foreach (cell, metering->leaves) {
        MeterPart *part = &((MeteredLeaf *)lfirst(cell))->metered;

        if (part->timetable != METER_FREE)
            part->slices = metering_timetable(metering, part->timetable)->slices;
    }
    foreach (cell, search->allowance->caps) {
        const Cap *cap = lfirst(cell);

        if (cap->during.start < cap->during.end && cap->during.end > search->now)
            add_cap(metering, cap);
    }
    return metering;
}

bool metering_minds_runs(const Metering *metering, const Quota *quota) {
    const Allowance *allowance = metering->search->allowance;

    return !quota->cap->is_pool && (allowance->staying.count || metering->held.count ||
                                    (quota->counts_nodes && metering->has_shared_leaf));
}

Codes metering_values(const Metering *metering, const MeteredCap *cap, Slot slot) {
    static const Ref whole = 0;

    NG_FOREACH (test, cap->tests, cap->cap->match_count)
        if (!property_test_node(metering->search->fleet, test, slot))
            return (Codes){0};
    return cap->cap->per ? fleet_values(metering->search->fleet, cap->per, slot)
                         : (Codes){1, &whole};
}

const Gauge *metering_gauge(const Metering *metering, const Quota *quota, Ref value) {
    const Search *search = metering->search;
    MemoryContext caller = MemoryContextSwitchTo(search->memo->context);

    if (!search->memo->gauges) {
        search->memo->gauges = NG_NEW(Gauges, 1);
        search->memo->gauges->keys.width = 2;
    }

    Gauges *gauges = search->memo->gauges;
    int number = (int)key_table_add(&gauges->keys, (Ref[]){(Ref)quota->number, value});
    if (number == list_length(gauges->items)) {
        const DictionaryEntry *entry = value ? fleet_entry(search->fleet, value) : NULL;
        Gauge *gauge = palloc(sizeof(Gauge));

        gauge->number = number;
        gauge->key = entry ? node_group_key(quota->cap->per,
                                            &(PropertyValue){(PropertyKind)entry->kind,
                                                             (int)entry->length, entry->bytes})
                           : "";

        const KeptTime *kept = allowance_kept_time(search->allowance, quota->cap);
        bool is_counted = !kept || quota != &kept->quota;
        gauge->tally = is_counted ? allowance_tally(search->allowance, quota, gauge->key) : NULL;
        gauge->profile =
            is_counted ? allowance_profile(search->allowance, quota, gauge->tally) : kept->profile;
        gauges->items = lappend(gauges->items, gauge);
    }
    MemoryContextSwitchTo(caller);
    return list_nth(gauges->items, number);
}

/* A limit of no nodes spares one that the changed reservation has had for all that time. */
static bool may_keep(const Metering *metering, const MeteredCap *cap, Slot slot, int timetable) {
    const Search *search = metering->search;
    Spans held = node_uses_times(&search->allowance->held, fleet_id(search->fleet, slot));
    Span during = cap->cap->during;

    if (cap->bar != BAR_NODES || !held.count)
        return false;

    Spans wanted = spans_within(&metering_timetable(metering, timetable)->occurrences,
                                &(Spans){1, 1, &during});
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
