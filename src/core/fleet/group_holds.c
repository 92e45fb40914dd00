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
    for (int i = 0; i < values.count; i++) {
        uint32_t group = key_table_add(&holds->groups, (Ref[]){property, values.items[i]});
        if (group == holds->span_lists) {
            NG_PUSH(holds->spans, holds->span_lists, holds->span_list_capacity, (Spans){0});
            key_table_add(&holds->properties, &property);
        }
        spans_add(&holds->spans[group], during);
    }
}

static void add_held(GroupHolds *holds, uint32_t block) {
    MASK_FOREACH (at, fleet_block(holds->fleet, block)->holding) {
        Slot slot = block * BLOCK_SLOTS + (Slot)at;
        Calendar calendar = fleet_calendar(holds->fleet, slot);
        for (int i = 0; i < calendar.hold_count; i++)
            add_hold(holds, slot, (Ref)calendar.holds[i].property, calendar.holds[i].during);
    }
}

static void add_reserved(GroupHolds *holds, uint32_t block, Ref property) {
    MASK_FOREACH (at, fleet_block(holds->fleet, block)->booked) {
        Slot slot = block * BLOCK_SLOTS + (Slot)at;
        Calendar calendar = fleet_calendar(holds->fleet, slot);
        for (int step = 0; step < calendar.step_count; step++)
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

bool group_holds_meet(const GroupHolds *holds, Slot slot, const Span *windows, int window_count) {
    HoldCursor cursor = {0};
    for (const Spans *spans; (spans = next_group(holds, slot, &cursor));) {
        for (int i = 0; i < window_count; i++) {
            const Span *span = spans_ending_after(spans, windows[i].start);
            if (span && span->start < windows[i].end)
                return true;
        }
    }
    return false;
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
