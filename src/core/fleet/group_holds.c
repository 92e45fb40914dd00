#include "core/fleet/group_holds.h"

#include "core/base/key_table.h"

struct GroupHolds {
    const Fleet *fleet;
    Span range;
    KeyTable properties; /* of one term */
    KeyTable groups;     /* of a term and a value */
    Spans *spans;        /* for each group */
    uint32_t span_lists, span_list_capacity;
};

static void add_hold(GroupHolds *holds, Slot slot, Ref property, Span during) {
    Codes values = fleet_values(holds->fleet, property, slot);

    if (during.end <= holds->range.start || during.start >= holds->range.end)
        return;
    if (property)
        key_table_add(&holds->properties, &property);
    for (int i = 0; i < values.count; i++) {
        uint32_t group = key_table_add(&holds->groups, (Ref[]){property, values.items[i]});
        if (group == holds->span_lists)
            NG_PUSH(holds->spans, holds->span_lists, holds->span_list_capacity, (Spans){0});
        spans_add(&holds->spans[group], during);
    }
}

/*
 * Returns those of the nodes that begin a run of equal values in this column. Neighbours tend to be
 * in one group and one booking, so a run need only be looked at once.
 */
static Mask run_starts(const Fleet *fleet, const Column *column, uint32_t block, Mask nodes) {
    const Ref *page = column_page(fleet->arena, column, block);
    Mask starts = {0};
    int64_t last = -1;

    MASK_FOREACH (at, nodes) {
        Ref value = page ? page[at] : 0;
        starts.words[at / 64] |= (uint64_t)(value != last) << at % 64;
        last = value;
    }
    return starts;
}

static Mask group_starts(const GroupHolds *holds, uint32_t block, Mask nodes, uint32_t first) {
    Mask starts = {0};

    for (uint32_t i = first; i < holds->properties.count; i++)
        starts =
            mask_or(starts, run_starts(holds->fleet,
                                       &fleet_term(holds->fleet, holds->properties.keys[i])->codes,
                                       block, nodes));
    return starts;
}

static void add_held(GroupHolds *holds, uint32_t block) {
    const Fleet *fleet = holds->fleet;
    Mask holding = fleet_block(fleet, block)->holding;
    Mask starts = run_starts(fleet, &fleet->root->calendars, block, holding);
    uint32_t known = 0;

    /* A holder may bring a new property, by which its neighbours then differ from it. */
    MASK_FOREACH (at, holding) {
        if (known < holds->properties.count)
            starts = mask_or(starts, group_starts(holds, block, holding, known));
        known = holds->properties.count;
        if (!mask_has(&starts, at))
            continue;

        Slot slot = block * BLOCK_SLOTS + (Slot)at;
        Calendar calendar = fleet_calendar(fleet, slot);
        for (int i = 0; i < calendar.hold_count; i++)
            add_hold(holds, slot, (Ref)calendar.holds[i].property, calendar.holds[i].during);
    }
}

static void add_reserved(GroupHolds *holds, uint32_t block, Ref property) {
    const Fleet *fleet = holds->fleet;
    Mask booked = fleet_block(fleet, block)->booked;

    if (!property)
        return;

    Mask starts = mask_or(run_starts(fleet, &fleet->root->calendars, block, booked),
                          run_starts(fleet, &fleet_term(fleet, property)->codes, block, booked));
    MASK_FOREACH (at, starts) {
        Slot slot = block * BLOCK_SLOTS + (Slot)at;
        Calendar calendar = fleet_calendar(fleet, slot);
        int first = calendar_step_at(&calendar, holds->range.start);

        for (int step = NG_MAX(first, 0);
             step < calendar.step_count && calendar.at[step] < holds->range.end; step++)
            if (calendar.flags[step] & STEP_RESERVED)
                add_hold(holds, slot, property,
                         (Span){calendar.at[step], calendar_step_end(&calendar, step)});
    }
}

const GroupHolds *group_holds_create(const Fleet *fleet, Span range,
                                     const TermList *exclusive_groups) {
    int exclusive_count = exclusive_groups ? exclusive_groups->count : 0;
    if (!fleet->root->holding_nodes && !exclusive_count)
        return NULL;

    GroupHolds *holds = ng_alloc(sizeof(GroupHolds));
    *holds = (GroupHolds){fleet, range, .properties.width = 1, .groups.width = 2};
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        ng_check_interrupts();
        add_held(holds, block);
        for (int i = 0; i < exclusive_count; i++)
            add_reserved(holds, block, fleet_find_term(fleet, exclusive_groups->names[i]));
    }
    for (uint32_t group = 0; group < holds->span_lists; group++)
        spans_merge(&holds->spans[group]);
    return holds->span_lists ? holds : NULL;
}

/* Steps through the held groups that one node is in. Starts zeroed. */
typedef struct HoldCursor {
    uint32_t property;
    int value;
} HoldCursor;

static const Spans *next_group(const GroupHolds *holds, Slot slot, HoldCursor *cursor) {
    for (; cursor->property < holds->properties.count; cursor->property++, cursor->value = 0) {
        Ref property = holds->properties.keys[cursor->property];
        Codes values = fleet_values(holds->fleet, property, slot);
        while (cursor->value < values.count) {
            uint32_t group =
                key_table_find(&holds->groups, (Ref[]){property, values.items[cursor->value++]});
            if (group != NO_KEY)
                return &holds->spans[group];
        }
    }
    return NULL;
}

bool group_holds_meet(const GroupHolds *holds, Slot slot, const Span *windows, int window_count,
                      int64_t turnaround) {
    HoldCursor cursor = {0};
    for (const Spans *spans; (spans = next_group(holds, slot, &cursor));) {
        for (int i = 0; i < window_count; i++) {
            const Span *span = spans_ending_after(spans, windows[i].start);
            if (span && span->start < turnaround_add(windows[i].end, turnaround))
                return true;
        }
    }
    return false;
}

Mask group_holds_among(const GroupHolds *holds, uint32_t block, Mask nodes, const Span *windows,
                       int window_count, int64_t turnaround) {
    Mask starts = group_starts(holds, block, nodes, 0), held = {0};
    bool meets = false;

    MASK_FOREACH (at, nodes) {
        if (mask_has(&starts, at))
            meets = group_holds_meet(holds, block * BLOCK_SLOTS + (Slot)at, windows, window_count,
                                     turnaround);
        held.words[at / 64] |= (uint64_t)meets << at % 64;
    }
    return held;
}

bool group_holds_add_spans(const GroupHolds *holds, Slot slot, Spans *all) {
    size_t before = all->count;
    HoldCursor cursor = {0};

    for (const Spans *spans; (spans = next_group(holds, slot, &cursor));)
        for (size_t i = 0; i < spans->count; i++)
            spans_add(all, spans->items[i]);
    return all->count > before;
}

Instant group_holds_next_change(const GroupHolds *holds, Slot slot, Instant instant) {
    Instant next = INSTANT_MAX;
    HoldCursor cursor = {0};

    for (const Spans *spans; (spans = next_group(holds, slot, &cursor));) {
        const Span *span = spans_ending_after(spans, instant);
        if (span)
            next = NG_MIN(next, span->start > instant ? span->start : span->end);
    }
    return next;
}
