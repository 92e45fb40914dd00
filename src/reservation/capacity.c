/*
 * capacity: what the fleet has, uses or has free over time. If no node has changed since the
 * window's start, the index gives the totals and only the nodes with claims are read. Otherwise
 * each state that a node has been in counts as a node of its own, for as long as it lasted.
 */
#include "placement/scores.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/base/key_table.h"
#include "types/timeline_datum.h"
#include "index/claim_reader.h"
#include "index/view.h"
#include "history/node_states.h"
#include "placement/fleet_terms.h"
#include "placement/place.h"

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
    IdList filtered_out; /* The available nodes or states that fail the filter, in order. */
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
    timeline_accumulate(&sum->timeline, span_overlap(span, sum->during), &amounts);
    MemoryContextSwitchTo(caller);
}

static void apply_filter(const Fleet *fleet, void *state) {
    CapacitySum *sum = state;
    const RequestPart *shape = &sum->question.choices.choices[0].shape;
    Search idle = {.fleet = fleet, .shape = shape, .now = sum->question.now, .pretend_idle = true};

    if (!shape->filter_count)
        return;
    sum->filtered_out = (IdList){0};
    fleet_terms_check(fleet, shape);

    Scores *passes = scores_create(&idle, shape->filters, NULL);
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        ng_check_interrupts();
        MASK_FOREACH (at, fleet_block(fleet, block)->available) {
            Slot slot = block * BLOCK_SLOTS + (Slot)at;

            if (!(fabs(scores_get(passes, slot)) > 0))
                id_list_add(&sum->filtered_out, fleet_id(fleet, slot));
        }
    }
    id_list_sort(&sum->filtered_out);
}

static bool is_filtered_out(const CapacitySum *sum, int64 id) {
    return sum->filtered_out.count && id_list_find(&sum->filtered_out, id) >= 0;
}

/* Nodes of one capacity are counted first, and then added together. */
static void add_totals(const Fleet *fleet, void *state) {
    CapacitySum *sum = state;
    KeyTable capacities = {.width = 1};
    IdList examples = {0}, counts = {0};

    sum->timeline = (TimelineBuilder){0};
    apply_filter(fleet, sum);
    for (uint32_t block = 0; block < fleet_block_count(fleet) && sum->measure->has_total; block++) {
        ng_check_interrupts();
        MASK_FOREACH (at, fleet_block(fleet, block)->available) {
            Slot slot = block * BLOCK_SLOTS + (Slot)at;
            Ref capacity = column_word(fleet->arena, &fleet->root->capacities, slot);

            if (is_filtered_out(sum, fleet_id(fleet, slot)))
                continue;
            uint32_t kind = key_table_add(&capacities, &capacity);
            if (kind >= counts.count) {
                id_list_add(&examples, slot);
                id_list_add(&counts, 0);
            }
            counts.items[kind]++;
        }
    }
    for (size_t kind = 0; kind < counts.count; kind++) {
        Resources capacity = fleet_capacity_resources(fleet, (Slot)examples.items[kind], NULL);
        add_nodes(sum, sum->during, &capacity, NULL, counts.items[kind]);
    }
}

static void add_use(CapacitySum *sum, const Holder *holder, Span during) {
    Occupancy occupancy = occupancy_of(holder);

    NG_FOREACH (step, occupancy.steps, occupancy.count)
        if (step->uses || occupancy_is_closed(step))
            add_nodes(sum, span_overlap(step->during, during), &holder->capacity,
                      occupancy_is_closed(step) ? NULL : step->used, sum->measure->used_sign);
}

static void add_claimed_node(const ClaimedNode *node, void *state) {
    CapacitySum *sum = state;

    if (node->holder.available && !is_filtered_out(sum, node->id))
        add_use(sum, &node->holder, sum->during);
}

static void add_state(const NodeState *node, void *state) {
    CapacitySum *sum = state;

    if (!node->holder.available || is_filtered_out(sum, node->number))
        return;
    if (sum->measure->has_total)
        add_nodes(sum, node->during, &node->holder.capacity, NULL, 1);
    if (sum->measure->used_sign)
        add_use(sum, &node->holder, node->during);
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

    View view = {.snapshot = sum.question.snapshot,
                 .now = sum.question.now,
                 .metrics = fleet_terms_need_metrics(shape)};
    bool is_empty = sum.during.start >= sum.during.end;

    if (!is_empty && sum.during.start < view.now && node_states_differ_since(sum.during.start)) {
        if (shape->filter_count)
            node_states_read_fleet(&view, sum.during.start, apply_filter, &sum);
        node_states_visit(sum.during, add_state, &sum);
    } else {
        view_read(&view, add_totals, &sum);
        if (sum.measure->used_sign && !is_empty)
            claimed_nodes_visit(sum.during, add_claimed_node, &sum);
    }
    return timeline_builder_datum(&sum.timeline);
}
