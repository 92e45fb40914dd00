#include "core/fleet/fences.h"

#include "core/base/key_table.h"

struct Fences {
    const Fleet *fleet;
    Span range;
    KeyTable properties; /* of one term */
    KeyTable groups;     /* of a term and a value */
    Spans *spans;        /* for each group */
    uint32_t span_lists, span_list_capacity;
};

static void fence_off(Fences *fences, Slot slot, Ref property, Span during) {
    Codes values = fleet_values(fences->fleet, property, slot);

    if (during.end <= fences->range.start || during.start >= fences->range.end)
        return;
    for (int i = 0; i < values.count; i++) {
        uint32_t group = key_table_add(&fences->groups, (Ref[]){property, values.items[i]});
        if (group == fences->span_lists) {
            NG_PUSH(fences->spans, fences->span_lists, fences->span_list_capacity, (Spans){0});
            key_table_add(&fences->properties, &property);
        }
        spans_add(&fences->spans[group], during);
    }
}

static void add_held(Fences *fences, uint32_t block) {
    MASK_FOREACH (at, fleet_block(fences->fleet, block)->fencing) {
        Slot slot = block * BLOCK_SLOTS + (Slot)at;
        Calendar calendar = fleet_calendar(fences->fleet, slot);
        for (int i = 0; i < calendar.fence_count; i++)
            fence_off(fences, slot, (Ref)calendar.fences[i].property, calendar.fences[i].during);
    }
}

static void add_reserved(Fences *fences, uint32_t block, Ref property) {
    MASK_FOREACH (at, fleet_block(fences->fleet, block)->booked) {
        Slot slot = block * BLOCK_SLOTS + (Slot)at;
        Calendar calendar = fleet_calendar(fences->fleet, slot);
        for (int step = 0; step < calendar.step_count; step++)
            if (calendar.flags[step] & STEP_RESERVED)
                fence_off(fences, slot, property,
                          (Span){calendar.at[step], calendar_step_end(&calendar, step)});
    }
}

const Fences *fences_create(const Fleet *fleet, Span range, const TermList *claimed) {
    int claimed_count = claimed ? claimed->count : 0;
    if (!fleet->root->fencing_nodes && !claimed_count)
        return NULL;

    Fences *fences = ng_alloc(sizeof(Fences));
    *fences = (Fences){fleet, range, .properties.width = 1, .groups.width = 2};
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        ng_check_interrupts();
        add_held(fences, block);
        for (int i = 0; i < claimed_count; i++)
            add_reserved(fences, block, fleet_find_term(fleet, claimed->names[i]));
    }
    for (uint32_t group = 0; group < fences->span_lists; group++)
        spans_merge(&fences->spans[group]);
    return fences->span_lists ? fences : NULL;
}

/* Steps through the fenced groups that one node is in. Starts zeroed. */
typedef struct Cursor {
    uint32_t property;
    int value;
} Cursor;

static const Spans *next_group(const Fences *fences, Slot slot, Cursor *cursor) {
    for (; cursor->property < fences->properties.count; cursor->property++, cursor->value = 0) {
        Ref property = fences->properties.keys[cursor->property];
        Codes values = fleet_values(fences->fleet, property, slot);
        while (cursor->value < values.count) {
            uint32_t group =
                key_table_find(&fences->groups, (Ref[]){property, values.items[cursor->value++]});
            if (group != NO_KEY)
                return &fences->spans[group];
        }
    }
    return NULL;
}

bool fences_meet(const Fences *fences, Slot slot, const Span *windows, int window_count) {
    Cursor cursor = {0};
    for (const Spans *spans; (spans = next_group(fences, slot, &cursor));) {
        for (int i = 0; i < window_count; i++) {
            const Span *span = spans_ending_after(spans, windows[i].start);
            if (span && span->start < windows[i].end)
                return true;
        }
    }
    return false;
}

bool fences_add_spans(const Fences *fences, Slot slot, Spans *all) {
    size_t before = all->count;
    Cursor cursor = {0};

    for (const Spans *spans; (spans = next_group(fences, slot, &cursor));)
        for (size_t i = 0; i < spans->count; i++)
            spans_add(all, spans->items[i]);
    return all->count > before;
}

Instant fences_next_change(const Fences *fences, Slot slot, Instant instant) {
    Instant next = INSTANT_MAX;
    Cursor cursor = {0};

    for (const Spans *spans; (spans = next_group(fences, slot, &cursor));) {
        const Span *span = spans_ending_after(spans, instant);
        if (span)
            next = NG_MIN(next, span->start > instant ? span->start : span->end);
    }
    return next;
}
