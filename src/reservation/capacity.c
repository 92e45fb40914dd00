/* capacity: what the fleet has, uses or has free over time. */
#include "placement/scores.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/base/key_table.h"
#include "types/timeline_datum.h"
#include "index/claim_reader.h"
#include "index/view.h"
#include "placement/fleet_terms.h"
#include "placement/place.h"

/* The term that counts the nodes themselves. */
#define NODES_TERM "nodes"

typedef struct CapacityMeasure {
    const char *name;
    bool has_total;
    int used_sign;
} CapacityMeasure;

static const CapacityMeasure measures[] = {
    {"free", true, -1}, {"used", false, 1}, {"total", true, 0}};

typedef struct CapacitySum {
    Question question;
    const CapacityMeasure *measure;
    Span during;
    MemoryContext context;
    IdList filtered_out; /* The available nodes that fail the filter, in ascending order. */
    TimelineBuilder timeline;
} CapacitySum;

/*
 * Adds so many nodes of this capacity. With `used`, it adds only those amounts of them. A node that
 * has shrunk may hold more than it has, but never counts for more.
 */
static void add_nodes(CapacitySum *sum, Span span, const Resources *capacity, const Quantity *used,
                      int64 times) {
    Resources amounts = {0, NG_NEW(ResourceAmount, capacity->count + 1)};

    amounts.items[amounts.count++] = (ResourceAmount){NODES_TERM, QUANTITY_ONE * times};
    for (int i = 0; i < capacity->count; i++) {
        ResourceAmount item = capacity->items[i];

        item.amount = (used ? Min(item.amount, used[i]) : item.amount) * times;
        if (item.amount && strcmp(item.term, NODES_TERM) != 0)
            amounts.items[amounts.count++] = item;
    }
    /* The capacity's terms are in order, so only the first item is out of place. */
    for (int i = 1; i < amounts.count && strcmp(amounts.items[i].term, NODES_TERM) < 0; i++) {
        ResourceAmount nodes = amounts.items[i - 1];
        amounts.items[i - 1] = amounts.items[i];
        amounts.items[i] = nodes;
    }

    MemoryContext caller = MemoryContextSwitchTo(sum->context);
    span = (Span){Max(span.start, sum->during.start), Min(span.end, sum->during.end)};
    timeline_accumulate(&sum->timeline, span, &amounts);
    MemoryContextSwitchTo(caller);
}

/* Nodes of one capacity are counted first, and then added together. */
static void add_totals(const Fleet *fleet, void *state) {
    CapacitySum *sum = state;
    const RequestPart *shape = &sum->question.choices.choices[0].shape;
    Search idle = {.fleet = fleet, .shape = shape, .now = sum->question.now, .pretend_idle = true};
    KeyTable capacities = {.width = 1};
    IdList examples = {0}, counts = {0};

    fleet_terms_check(fleet, shape);
    Scores *passes = shape->filter_count ? scores_create(&idle, shape->filters, NULL) : NULL;

    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        CHECK_FOR_INTERRUPTS();
        MASK_FOREACH (at, fleet_block(fleet, block)->available) {
            Slot slot = block * BLOCK_SLOTS + (Slot)at;
            Ref capacity = column_word(fleet->arena, &fleet->root->capacities, slot);

            if (passes && !(fabs(scores_get(passes, slot)) > 0)) {
                id_list_add(&sum->filtered_out, fleet_id(fleet, slot));
                continue;
            }
            uint32_t kind = key_table_add(&capacities, &capacity);
            if (kind == counts.count) {
                id_list_add(&examples, slot);
                id_list_add(&counts, 0);
            }
            counts.items[kind]++;
        }
    }
    for (size_t kind = 0; kind < counts.count && sum->measure->has_total; kind++) {
        Resources capacity = fleet_capacity_resources(fleet, (Slot)examples.items[kind], NULL);
        add_nodes(sum, sum->during, &capacity, NULL, counts.items[kind]);
    }
}

static void add_use(const ClaimedNode *node, void *state) {
    CapacitySum *sum = state;

    if (!node->holder.available || id_list_find(&sum->filtered_out, node->id) >= 0)
        return;

    Occupancy occupancy = occupancy_of(&node->holder);
    NG_FOREACH (step, occupancy.steps, occupancy.count)
        if (step->uses || occupancy_is_closed(step))
            add_nodes(sum, step->during, &node->holder.capacity,
                      occupancy_is_closed(step) ? NULL : step->used, sum->measure->used_sign);
}

static const CapacityMeasure *find_measure(const char *name) {
    for (size_t i = 0; i < lengthof(measures); i++)
        if (pg_strcasecmp(name, measures[i].name) == 0)
            return &measures[i];
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("unknown measure \"%s\"", ng_excerpt(name, strlen(name))),
            errhint("The measures are free, used and total."));
}

PG_FUNCTION_INFO_V1(nodegroup_capacity);
Datum nodegroup_capacity(PG_FUNCTION_ARGS) {
    CapacitySum sum = {
        .question = place_question(place_text_document(CStringGetTextDatum("{}")), WANT_VERDICT),
        .measure =
            PG_ARGISNULL(2) ? measures : find_measure(TextDatumGetCString(PG_GETARG_DATUM(2))),
        .context = CurrentMemoryContext};
    RequestPart *shape = &sum.question.choices.choices[0].shape;
    RequestFormula filter;

    sum.during =
        PG_ARGISNULL(1) ? (Span){sum.question.now, INSTANT_MAX} : PG_GETARG_TIMELINE_SPAN(1);
    shape->rank = (RequestFormula){0}; /* The site's default rank has no part in this. */
    if (!PG_ARGISNULL(0)) {
        filter = place_formula(PG_GETARG_DATUM(0), "filter");
        shape->filters = &filter;
        shape->filter_count = 1;
    }

    view_read(&(View){.snapshot = sum.question.snapshot,
                      .now = sum.question.now,
                      .metrics = fleet_terms_need_metrics(shape)},
              add_totals, &sum);
    id_list_sort(&sum.filtered_out);
    if (sum.measure->used_sign && sum.during.start < sum.during.end)
        claimed_nodes_visit(sum.during, add_use, &sum);
    return timeline_builder_datum(&sum.timeline);
}
