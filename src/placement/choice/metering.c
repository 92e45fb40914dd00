#include "placement/choice/metering.h"

#include "tables/held_groups.h"
#include "caps/allowance.h"

typedef struct Gauges {
    KeyTable keys;
    List *items;
} Gauges;

static int add_timetable(Metering *metering, const RequestPart *leaf) {
    const Windows *all = &metering->search->windows;
    Spans own = leaf->windows ? *leaf->windows : (Spans){all->count, all->count, all->spans};
    Spans *windows = NG_NEW(Spans, 1);

    NG_FOREACH (window, own.items, own.count)
        spans_add(windows, *window);
    spans_merge(windows);
    for (int i = 0; i < list_length(metering->timetables); i++) {
        const Spans *known = list_nth(metering->timetables, i);

        if (known->count == windows->count &&
            memcmp(known->items, windows->items, known->count * sizeof(Span)) == 0)
            return i;
    }
    NG_FOREACH (window, windows->items, windows->count)
        spans_add(&metering->windows, *window);
    metering->timetables = lappend(metering->timetables, windows);
    return list_length(metering->timetables) - 1;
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

/* Whether the reservation that is being changed has had all the time at which the cap binds it. */
static bool had_already(const Metering *metering, const Cap *cap, const Spans *held) {
    Span during = cap->during;
    Spans wanted = spans_within(&metering->windows, &(Spans){1, 1, &during});

    return !spans_without(&wanted, held).count;
}

static CapBar find_bar(const Metering *metering, const Cap *cap) {
    const Search *search = metering->search;
    Windows windows = search->windows;
    CapBar bar = BAR_NONE;

    if (search->shape->is_repair)
        windows = (Windows){(int)metering->windows.count, metering->windows.items};
    for (int i = 0; i < windows.count && !bar && cap_may_bar(cap); i++)
        bar = cap_bars(cap, windows.spans[i], search->now);
    return bar;
}

/* A repair may replace a node that is held for too long with another that the limit matches. */
static bool spares_repair(const Metering *metering, const MeteredCap *cap) {
    const Search *search = metering->search;
    const NodeUses *held = &search->allowance->held;

    if (!search->shape->is_repair || !cap->bar || cap->bar == BAR_NODES)
        return false;
    NG_FOREACH (use, held->items, held->count) {
        Slot slot = fleet_find_id(search->fleet, use->node);

        if (slot != NO_SLOT && !metering_values(metering, cap, slot).count)
            return false;
    }
    return true;
}

static void add_cap(Metering *metering, const Cap *cap) {
    const Search *search = metering->search;
    MeteredCap *metered = NG_NEW(MeteredCap, 1);

    *metered = (MeteredCap){cap, .bar = find_bar(metering, cap)};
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
    if (spares_repair(metering, metered))
        metered->bar = BAR_NONE;
    metering->has_bars |= metered->bar != BAR_NONE;
    metering->charges_nodes |= metered->bar && metering->held.count;
    metering->caps = lappend(metering->caps, metered);
}

Metering *metering_begin(const Search *search) {
    Metering *metering = NG_NEW(Metering, 1);
    ListCell *cell;

    metering->search = search;
    add_leaves(metering, search->shape, (MeterPart){0});
    spans_merge(&metering->windows);
    if (!metering->timetables)
        metering->timetables = list_make1(&metering->windows);
    foreach (cell, search->allowance->caps) {
        const Cap *cap = lfirst(cell);

        if (cap->during.start < cap->during.end && cap->during.end > search->now)
            add_cap(metering, cap);
    }
    return metering;
}

bool metering_minds_runs(const Metering *metering, const Quota *quota) {
    const Allowance *allowance = metering->search->allowance;

    return allowance->counts && !quota->cap->is_pool &&
           (allowance->has_staying || metering->held.count ||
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
        gauge->tally = allowance_tally(search->allowance, quota, gauge->key);
        gauge->profile = allowance_profile(search->allowance, quota, gauge->tally);
        gauges->items = lappend(gauges->items, gauge);
    }
    MemoryContextSwitchTo(caller);
    return list_nth(gauges->items, number);
}

/* A repair keeps nodes that end at different times, and the guard judges those that it takes anew.
 */
static bool may_keep(const Metering *metering, const Cap *cap, Slot slot) {
    const Search *search = metering->search;
    Spans held = node_uses_times(&search->allowance->held, fleet_id(search->fleet, slot));

    return held.count && (search->shape->is_repair || had_already(metering, cap, &held));
}

const MeteredCap *metering_bar(const Metering *metering, Slot slot) {
    ListCell *cell;

    foreach (cell, metering->has_bars ? metering->caps : NIL) {
        const MeteredCap *cap = lfirst(cell);

        if (cap->bar && metering_values(metering, cap, slot).count &&
            !may_keep(metering, cap->cap, slot))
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
            Mask barred = cap->bar ? open[block] : (Mask){0};

            NG_FOREACH (test, cap->tests, cap->bar ? cap->cap->match_count : 0)
                barred = property_test_block(search->fleet, test, block, barred);
            open[block] = mask_without(open[block], barred);
        }
    }
    NG_FOREACH (use, held->items, held->count) {
        Slot slot = fleet_find_id(search->fleet, use->node);

        if (slot != NO_SLOT && (use == held->items || use->node != use[-1].node) &&
            (!search->allowed || mask_has(&search->allowed[slot / BLOCK_SLOTS], slot)))
            mask_set(&open[slot / BLOCK_SLOTS], slot, !metering_bar(metering, slot));
    }
    return open;
}
