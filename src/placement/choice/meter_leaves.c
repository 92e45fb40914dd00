/* How the leaves of a request take their nodes, and when. */
#include "placement/choice/metering.h"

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
    spans_add_all(&windows, &own);
    spans_add_all(&metering->windows, &own);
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

void metering_list_leaves(Metering *metering) {
    ListCell *cell;

    add_leaves(metering, metering->search->shape, (MeterPart){0});
    spans_merge(&metering->windows);
    if (!metering->timetables)
        append_timetable(metering, (Timetable){0});
    add_slices(metering);
    foreach (cell, metering->leaves) {
        MeterPart *part = &((MeteredLeaf *)lfirst(cell))->metered;

        if (part->timetable != METER_FREE)
            part->slices = metering_timetable(metering, part->timetable)->slices;
    }
}
