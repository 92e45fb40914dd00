#include "placement/choice/metering.h"

#include "tables/held_groups.h"
#include "caps/allowance.h"

typedef struct Gauges {
    KeyTable keys;
    List *items;
} Gauges;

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

static void add_cap(Metering *metering, const Cap *cap) {
    const Search *search = metering->search;
    MeteredCap *metered = NG_NEW(MeteredCap, 1);

    *metered = (MeteredCap){cap, .bars = NG_NEW(CapBar, list_length(metering->timetables))};
    if (cap_may_bar(cap))
        metering_find_bars(metering, metered);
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
    metering_list_leaves(metering);
    foreach (cell, search->allowance->caps) {
        const Cap *cap = lfirst(cell);

        if (!span_is_empty(cap->during) && cap->during.end > search->now)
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
