/*
 * capacity: what the fleet has, uses or has free over time. If no node has changed since the
 * window's start, the index gives the totals and only the nodes with claims are read. Otherwise
 * each state that a node has been in counts as a node of its own, for as long as it lasted.
 */
#include "placement/node_filter.h"

#include "utils/builtins.h"

#include "core/base/key_table.h"
#include "core/fleet/fleet_devices.h"
#include "types/timeline_datum.h"
#include "index/claim_reader.h"
#include "index/view.h"
#include "history/node_states.h"

typedef struct CapacityMeasure {
    const char *name;
    bool has_total;
    int used_sign;
} CapacityMeasure;

static const CapacityMeasure measures[] = {
    {"free", true, -1}, {"used", false, 1}, {"total", true, 0}};

typedef struct CapacitySum {
    NodeFilter filter; /* Its ids are those of nodes, or the numbers of states. */
    const CapacityMeasure *measure;
    Span during;
    MemoryContext context;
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

/* Devices have no history, so those that are not available are missing only from now on. */
static void subtract_unavailable(CapacitySum *sum, const Fleet *fleet, Slot slot) {
    Span ahead = span_overlap(sum->during, (Span){sum->filter.view.now, INSTANT_MAX});

    for (Ref term = fleet->root->terms; term; term = fleet_term(fleet, term)->next) {
        const DeviceList *list = fleet_devices(fleet, slot, term);

        if (!list || device_set_is_empty(&list->unavailable))
            continue;

        MemoryContext caller = MemoryContextSwitchTo(sum->context);
        ResourceAmount missing = {pstrdup(fleet_term_name(fleet, term)),
                                  -QUANTITY_ONE * device_set_count(&list->unavailable)};
        timeline_accumulate(&sum->timeline, ahead, &(Resources){1, &missing});
        MemoryContextSwitchTo(caller);
    }
}

/* Nodes of one capacity are counted first, and then added together. */
static void add_totals(const Fleet *fleet, void *state) {
    CapacitySum *sum = state;
    KeyTable capacities = {.width = 1};
    IdList examples = {0}, counts = {0};

    sum->timeline = (TimelineBuilder){0};
    node_filter_apply(fleet, &sum->filter);
    for (uint32_t block = 0; block < fleet_block_count(fleet) && sum->measure->has_total; block++) {
        ng_check_interrupts();
        MASK_FOREACH (at, fleet_block(fleet, block)->available) {
            Slot slot = block * BLOCK_SLOTS + (Slot)at;
            Ref capacity = column_word(fleet->arena, &fleet->root->capacities, slot);

            if (!node_filter_passes(&sum->filter, fleet_id(fleet, slot)))
                continue;
            uint32_t kind = key_table_add(&capacities, &capacity);
            if (kind >= counts.count) {
                id_list_add(&examples, slot);
                id_list_add(&counts, 0);
            }
            counts.items[kind]++;
            if (fleet->root->device_list_count)
                subtract_unavailable(sum, fleet, slot);
        }
    }
    for (size_t kind = 0; kind < counts.count; kind++) {
        Resources capacity =
            fleet_capacity_resources(fleet, (Slot)examples.items[kind], &(CapacityCopy){0});
        add_nodes(sum, sum->during, &capacity, NULL, counts.items[kind]);
    }
}

/* What is being cleaned is neither free nor used. */
static void add_use(CapacitySum *sum, const Holder *holder, Span during) {
    Occupancy occupancy = sum->measure->has_total ? occupancy_of(holder) : occupancy_of_use(holder);

    NG_FOREACH (step, occupancy.steps, occupancy.count)
        if (step->users.count || occupancy_is_closed(step))
            add_nodes(sum, span_overlap(step->during, during), &holder->capacity,
                      occupancy_is_closed(step) ? NULL : step->used, sum->measure->used_sign);
}

static void add_span(CapacitySum *sum, const Holder *holder, Span during, bool with_total) {
    if (during.start >= during.end)
        return;
    if (with_total)
        add_nodes(sum, during, &holder->capacity, NULL, 1);
    if (sum->measure->used_sign)
        add_use(sum, holder, during);
}

static void add_holder(CapacitySum *sum, const Holder *holder, Span during, bool with_total) {
    Instant since = holder->devices.count ? sum->filter.view.now : INSTANT_MAX;
    Holder ahead = *holder;

    add_span(sum, holder, span_overlap(during, (Span){INSTANT_MIN, since}), with_total);
    if (since >= during.end)
        return;
    ahead.capacity = node_devices_available(&holder->devices, &holder->capacity);
    add_span(sum, &ahead, span_overlap(during, (Span){since, INSTANT_MAX}), with_total);
}

static void add_claimed_node(const ClaimedNode *node, void *state) {
    CapacitySum *sum = state;

    if (node->holder.available && node_filter_passes(&sum->filter, node->id))
        add_holder(sum, &node->holder, sum->during, false);
}

static void add_state(const NodeState *node, void *state) {
    CapacitySum *sum = state;

    if (node->holder.available)
        add_holder(sum, &node->holder, node->during, sum->measure->has_total);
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
    CapacitySum sum = {.filter = node_filter_from_argument(fcinfo, 0),
                       .measure = PG_ARGISNULL(2)
                                      ? measures
                                      : find_measure(TextDatumGetCString(PG_GETARG_DATUM(2))),
                       .context = CurrentMemoryContext};
    const View *view = &sum.filter.view;

    sum.during = PG_ARGISNULL(1) ? (Span){view->now, INSTANT_MAX} : PG_GETARG_TIMELINE_SPAN(1);

    bool is_empty = sum.during.start >= sum.during.end;

    if (!is_empty && sum.during.start < view->now && node_states_differ_since(sum.during.start)) {
        if (sum.filter.shape.filter_count)
            node_states_read_fleet(view, sum.during.start, node_filter_apply, &sum.filter);
        node_states_visit(sum.during, node_filter_ids(&sum.filter), add_state, &sum);
    } else {
        view_read(view, add_totals, &sum);
        if (sum.measure->used_sign && !is_empty)
            claimed_nodes_visit_wanted(sum.during, node_filter_ids(&sum.filter), add_claimed_node,
                                       &sum);
    }
    return timeline_builder_datum(&sum.timeline);
}
