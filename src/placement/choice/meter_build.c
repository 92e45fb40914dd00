/* Works out the budgets of a Meter, and what each charges for each kind of node. */
#include "placement/choice/metering.h"

#include "core/base/name_table.h"
#include "caps/allowance.h"

/* What a budget stands for. The first is for barred nodes, and has no gauge and no room. */
typedef struct BudgetSource {
    int number;
    const MeteredCap *cap;
    const Gauge *gauge;
    Span period;
    size_t stretch;
    Quantity room;
    Quantity *rates; /* For each timetable, how long it lies within the period. */
} BudgetSource;

typedef struct MeterBuilder {
    const Metering *metering;
    const Fleet *fleet;
    Meter *meter;
    int budget_capacity, kind_capacity, node_capacity, group_capacity;
    int most_nodes; /* No more nodes than these are ever charged for. */
    IdList cuts;
    bool needs_runs, needs_capacity;
    List *sources;
    KeyTable gauge_numbers, group_keys;
    List *of_gauges; /* A List of BudgetSources for each of `gauge_numbers`. */
    NameTable kinds;
    NgText signature;
    const MeteredCap *barring; /* One that bars some node of the meter. */
} MeterBuilder;

/* How long the windows lie within the span, once they have moved as the slide says. */
static Quantity time_within(const Spans *windows, Span span, WindowSlide slide) {
    const Span *window = spans_ending_after(
        windows, span.start == INSTANT_MIN ? span.start : span.start - slide.end);
    Quantity length = 0;

    for (; window && window < windows->items + windows->count && window->start < span.end; window++)
        length +=
            amount_over(1, span_overlap(span, (Span){instant_after(window->start, slide.start),
                                                     instant_after(window->end, slide.end)}));
    return length;
}

/* What `amount` on a node adds in the source's period, beyond the node's runs. */
static Quantity addition(const BudgetSource *source, const Spans *windows, WindowSlide slide,
                         Quantity amount, UseRuns runs) {
    Quantity cost = meter_product(amount, time_within(windows, source->period, slide));

    NG_FOREACH (run, runs.items, runs.count)
        if (run->tally == source->gauge->tally && cost < CAP_SATURATED)
            cost -= Min(run->amount, amount) *
                    time_within(windows, span_overlap(run->during, source->period), slide);
    return Max(cost, 0);
}

/* Hours change evenly while the windows slide, so they are least and most at its two ends. */
static Quantity cost_of(const MeterBuilder *builder, const BudgetSource *source, int timetable,
                        Quantity amount, UseRuns runs) {
    const Spans *windows = &metering_timetable(builder->metering, timetable)->windows;
    WindowSlide slide = builder->metering->search->slide;
    Quantity here = addition(source, windows, (WindowSlide){0}, amount, runs);

    if (!slide.start || source->gauge->profile.quota->period == PERIOD_INSTANT)
        return here;

    Quantity there = addition(source, windows, slide, amount, runs);
    return slide.is_for_all ? Max(here, there) : Min(here, there);
}

static void add_budget(MeterBuilder *builder, BudgetSource *source, int family) {
    Meter *meter = builder->meter;
    Quantity left = Max(source->room, 0);

    if (source->gauge && cap_has_all_nodes(source->gauge->profile.quota->cap))
        left -= meter_product(resources_amount(&builder->metering->search->shape->pooled,
                                               source->gauge->profile.quota->term),
                              source->rates[0]);
    source->number = meter->budget_count;
    meter->overdrawn += left < 0;
    meter->family_count = Max(meter->family_count, family + 1);
    NG_PUSH(meter->budgets, meter->budget_count, builder->budget_capacity,
            ((Budget){left, family}));
    builder->sources = lappend(builder->sources, source);
}

/* Of the periods that charge alike, only the one with the least room matters. */
static bool merge_source(const List *sources, const BudgetSource *source, int timetables) {
    for (int i = list_length(sources) - 1; i >= Max(0, list_length(sources) - 8); i--) {
        BudgetSource *known = list_nth(sources, i);

        if (known->stretch != source->stretch ||
            memcmp(known->rates, source->rates, timetables * sizeof(Quantity)) != 0)
            continue;
        if (source->room < known->room)
            *known = *source;
        return true;
    }
    return false;
}

static Spans swept_windows(const Metering *metering, const MeteredCap *cap, const Quota *quota) {
    int64 further = quota->period == PERIOD_INSTANT ? 0 : metering->search->slide.end;
    Spans swept = {0};

    if (quota == cap->kept_nodes)
        return spans_within(&metering->windows, &cap->barred);
    NG_FOREACH (window, metering->windows.items, metering->windows.count)
        spans_add(&swept, (Span){window->start, instant_after(window->end, further)});
    return swept;
}

static List *list_sources(MeterBuilder *builder, const MeteredCap *cap, const Gauge *gauge) {
    const Quota *quota = gauge->profile.quota;
    int timetables = list_length(builder->metering->timetables);
    bool may_merge = !metering_minds_runs(builder->metering, quota);
    Spans windows = swept_windows(builder->metering, cap, quota);
    Quantity *rates = NG_NEW(Quantity, timetables);
    List *sources = NIL;

    for (PeriodWalk walk = {&gauge->profile, windows.items, windows.count, &builder->cuts};
         period_walk_next(&walk);) {
        BudgetSource source = {.cap = cap,
                               .gauge = gauge,
                               .period = walk.period,
                               .stretch = walk.stretch,
                               .room = profile_room(&gauge->profile, walk.period),
                               .rates = rates};
        Quantity longest = 0;

        ng_check_interrupts();
        for (int i = 0; i < timetables; i++) {
            rates[i] = cost_of(builder, &source, i, 1, (UseRuns){0});
            longest += rates[i];
        }
        if (!longest || (quota->counts_nodes &&
                         source.room >= meter_product(builder->most_nodes * QUANTITY_ONE, longest)))
            continue;
        rates = NG_NEW(Quantity, timetables);
        if (!may_merge || !merge_source(sources, &source, timetables))
            sources = lappend(sources, memcpy(palloc(sizeof(source)), &source, sizeof(source)));
    }
    return sources;
}

static const List *sources_of(MeterBuilder *builder, const MeteredCap *cap, const Quota *quota,
                              Ref value, int family) {
    const Gauge *gauge = metering_gauge(builder->metering, quota, value);
    int number = (int)key_table_add(&builder->gauge_numbers, &(Ref){(Ref)gauge->number});

    if (number == list_length(builder->of_gauges)) {
        List *sources = list_sources(builder, cap, gauge);
        ListCell *cell;

        foreach (cell, sources)
            add_budget(builder, lfirst(cell), family);
        builder->of_gauges = lappend(builder->of_gauges, sources);
    }
    return list_nth(builder->of_gauges, number);
}

/* What the charges for a node depend on, beside its properties and its present capacity. */
typedef struct NodeFacts {
    Slot slot;
    UseRuns runs;
    const Resources *former_capacity; /* May be NULL. */
} NodeFacts;

/* Where the reservation stays on the whole of a node, a further share costs nothing. */
static Quantity share_rate(const MeterBuilder *builder, const BudgetSource *source, int timetable,
                           Quantity whole, UseRuns runs) {
    if (!builder->metering->search->allowance->staying.count || !runs.count || !whole)
        return source->rates[timetable];
    return cost_of(builder, source, timetable, whole, runs) -
           cost_of(builder, source, timetable, whole - 1, runs);
}

static void add_charges(const MeterBuilder *builder, MeterKind *kind, const BudgetSource *source,
                        const NodeFacts *node) {
    const Quota *quota = source->gauge->profile.quota;
    Ref term = quota->counts_nodes ? 0 : fleet_find_term(builder->fleet, quota->term);
    Quantity capacity = term ? fleet_total(builder->fleet, node->slot, term) : 0;
    Quantity whole = node->former_capacity
                         ? amount_under_any_name(node->former_capacity, quota->term)
                         : capacity;
    UseRuns runs = metering_minds_runs(builder->metering, quota) ? node->runs : (UseRuns){0};

    for (int i = 0; i < list_length(builder->metering->timetables); i++) {
        Charge charge = {.budget = source->number, .is_pool = quota->cap->is_pool};
        Tariff *tariff = &kind->tariffs[i];

        if (quota->counts_nodes) {
            charge.once = cost_of(builder, source, i, QUANTITY_ONE, runs);
        } else if (Max(capacity, whole) > 0 && source->rates[i]) {
            charge.term = quota->term;
            charge.rate = share_rate(builder, source, i, whole, runs);
            charge.capacity = capacity;
            charge.alone = charge.is_pool ? 0 : cost_of(builder, source, i, whole, runs);
        }
        if (charge.once || charge.term)
            NG_PUSH(tariff->charges, tariff->count, tariff->capacity, charge);
    }
}

static int add_group(MeterBuilder *builder, int held, Ref value) {
    int count = (int)builder->group_keys.count;
    int number = (int)key_table_add(&builder->group_keys, (Ref[]){(Ref)held, value});

    if (number == count)
        NG_PUSH(builder->meter->groups, count, builder->group_capacity,
                ((MeterGroup){builder->metering->held.names[held],
                              .holds = NG_NEW(int, list_length(builder->metering->timetables))}));
    return number;
}

static Codes held_values(const MeterBuilder *builder, int held, Slot slot) {
    return fleet_values(builder->fleet,
                        fleet_find_term(builder->fleet, builder->metering->held.names[held]), slot);
}

/* An array may name a value twice. */
static bool repeats(Codes values, const Ref *value) {
    for (const Ref *other = values.items; other < value; other++)
        if (*other == *value)
            return true;
    return false;
}

static MeterKind make_kind(MeterBuilder *builder, const NodeFacts *node) {
    const Metering *metering = builder->metering;
    Slot slot = node->slot;
    MeterKind kind = {NG_NEW(Tariff, list_length(metering->timetables))};
    ListCell *of_cap, *of_quota, *of_source;
    int family = 0;

    for (int i = 0; i < list_length(metering->timetables) && metering_charges_bars(metering); i++) {
        const MeteredCap *barring = metering_bar(metering, slot, i);
        Tariff *tariff = &kind.tariffs[i];

        if (barring) {
            builder->barring = barring;
            NG_PUSH(tariff->charges, tariff->count, tariff->capacity, ((Charge){.once = 1}));
        }
    }
    foreach (of_cap, metering->caps) {
        const MeteredCap *cap = lfirst(of_cap);
        Codes values = cap->quotas ? metering_values(metering, cap, slot) : (Codes){0};

        foreach (of_quota, cap->quotas) {
            family++;
            NG_FOREACH (value, values.items, values.count) {
                const List *sources = sources_of(builder, cap, lfirst(of_quota), *value, family);

                foreach (of_source, repeats(values, value) ? NIL : sources)
                    add_charges(builder, &kind, lfirst(of_source), node);
            }
        }
    }
    for (int held = 0; held < metering->held.count; held++) {
        Codes values = held_values(builder, held, slot);

        NG_FOREACH (value, values.items, values.count)
            if (!repeats(values, value))
                NG_PUSH(kind.groups, kind.group_count, kind.group_capacity,
                        add_group(builder, held, *value));
    }
    return kind;
}

static void sign(MeterBuilder *builder, const void *bytes, size_t size) {
    if (size)
        ng_text_append(&builder->signature, bytes, size);
}

static void sign_codes(MeterBuilder *builder, Codes codes) {
    sign(builder, &codes.count, sizeof(codes.count));
    sign(builder, codes.items, codes.count * sizeof(Ref));
}

/* Nodes are of one kind if their signatures are equal, which hold all that make_kind reads. */
static int kind_of(MeterBuilder *builder, Slot slot) {
    const Metering *metering = builder->metering;
    const Allowance *allowance = metering->search->allowance;
    int64 id = fleet_id(builder->fleet, slot);
    NodeFacts node = {slot, builder->needs_runs ? allowance_runs(allowance, id) : (UseRuns){0},
                      builder->needs_capacity ? allowance_capacity(allowance, id) : NULL};
    const void *capacity = builder->needs_capacity ? fleet_capacity(builder->fleet, slot).items : 0;
    Meter *meter = builder->meter;
    ListCell *cell;

    builder->signature.length = 0;
    sign(builder, (const void *[]){capacity, node.former_capacity}, 2 * sizeof(void *));
    for (int i = 0; i < list_length(metering->timetables) && metering_charges_bars(metering); i++)
        sign(builder, &(bool){metering_bar(metering, slot, i) != NULL}, sizeof(bool));
    foreach (cell, metering->caps)
        if (((const MeteredCap *)lfirst(cell))->quotas)
            sign_codes(builder, metering_values(metering, lfirst(cell), slot));
    for (int held = 0; held < metering->held.count; held++)
        sign_codes(builder, held_values(builder, held, slot));
    NG_FOREACH (run, node.runs.items, node.runs.count) {
        if (run->during.end <= metering->windows.items->start)
            continue;
        sign(builder, (int64[]){(int64)(intptr_t)run->tally, run->during.start, run->during.end},
             3 * sizeof(int64));
        sign(builder, &run->amount, sizeof(run->amount));
    }

    int number =
        name_table_intern(&builder->kinds, builder->signature.data, builder->signature.length);
    if (number == meter->kind_count) {
        MeterKind kind = make_kind(builder, &node);
        NG_PUSH(meter->kinds, meter->kind_count, builder->kind_capacity, kind);
    }
    return number;
}

static int add_node(MeterBuilder *builder, Slot slot) {
    Meter *meter = builder->meter;
    MeterNode node = {kind_of(builder, slot)};

    ng_check_interrupts_at((size_t)meter->node_count);
    NG_PUSH(meter->nodes, meter->node_count, builder->node_capacity, node);
    return meter->node_count - 1;
}

/* Whoever holds a group is charged for all its nodes, also for those that it could not take. */
static void add_members(MeterBuilder *builder, const Slot *slots, int count) {
    uint32_t groups = builder->group_keys.count;
    int *numbers = NG_NEW(int, builder->fleet->root->slot_count);

    for (int i = 0; i < count; i++)
        numbers[slots[i]] = i + 1;
    for (int held = 0; held < builder->metering->held.count; held++) {
        Ref term = fleet_find_term(builder->fleet, builder->metering->held.names[held]);

        for (Slot slot = 0; slot < builder->fleet->root->slot_count; slot++) {
            bool is_live = mask_has(&fleet_block(builder->fleet, slot / BLOCK_SLOTS)->live, slot);
            Codes values = is_live ? fleet_values(builder->fleet, term, slot) : (Codes){0};

            ng_check_interrupts_at(slot);
            NG_FOREACH (value, values.items, values.count) {
                uint32_t number = key_table_find(&builder->group_keys, (Ref[]){(Ref)held, *value});

                if (number >= groups || repeats(values, value))
                    continue;
                numbers[slot] = numbers[slot] ? numbers[slot] : add_node(builder, slot) + 1;

                MeterGroup *group = &builder->meter->groups[number];
                NG_PUSH(group->members, group->count, group->capacity, numbers[slot] - 1);
            }
        }
    }
}

static void add_cuts(MeterBuilder *builder) {
    ListCell *cell;

    foreach (cell, builder->metering->timetables) {
        const Spans *windows = &((const Timetable *)lfirst(cell))->windows;

        NG_FOREACH (window, windows->items, windows->count) {
            id_list_add(&builder->cuts, window->start);
            id_list_add(&builder->cuts, window->end);
        }
    }
    id_list_sort(&builder->cuts);
}

/* Caps on all nodes get their budgets at once, since what is pooled is charged to them. */
static MeterBuilder begin_meter(const Metering *metering, int most_nodes) {
    MeterBuilder builder = {metering,
                            metering->search->fleet,
                            NG_NEW(Meter, 1),
                            .most_nodes = metering->held.count ? PG_INT32_MAX : most_nodes,
                            .gauge_numbers.width = 1,
                            .group_keys.width = 2};
    ListCell *of_cap, *of_quota;
    int family = 0;

    if (list_length(metering->timetables) > 1)
        add_cuts(&builder);
    add_budget(&builder, NG_NEW(BudgetSource, 1), family);
    foreach (of_cap, metering->caps) {
        const MeteredCap *cap = lfirst(of_cap);

        foreach (of_quota, cap->quotas) {
            const Quota *quota = lfirst(of_quota);

            family++;
            builder.needs_runs |= metering_minds_runs(metering, quota);
            builder.needs_capacity |= !quota->counts_nodes;
            if (cap_has_all_nodes(cap->cap))
                sources_of(&builder, cap, quota, 0, family);
        }
    }
    return builder;
}

static MeterBuilder build_meter(const Metering *metering, const Slot *slots, int count) {
    MeterBuilder builder = begin_meter(metering, count);

    for (int i = 0; i < count; i++)
        add_node(&builder, slots[i]);
    if (builder.group_keys.count)
        add_members(&builder, slots, count);
    return builder;
}

Meter *metering_meter(const Metering *metering, const Slot *slots, int count) {
    return build_meter(metering, slots, count).meter;
}

static Quantity lowest(const Demands *demands, const char *term) {
    const Demand *demand = demands_find(demands, term);

    return demand && demand->amounts.count ? demand->amounts.ranges[0].low : 0;
}

/* The least that any placement adds to the quota at each instant of its windows. */
static Quantity least_amount(const Metering *metering, const Quota *quota) {
    Quantity sum = 0;
    ListCell *cell;

    if (metering_minds_runs(metering, quota) || list_length(metering->timetables) > 1)
        return 0;
    foreach (cell, metering->leaves) {
        const RequestPart *part = ((const MeteredLeaf *)lfirst(cell))->part;
        Quantity nodes = part->node_count == NODES_AMONG ? part->nodes.ranges[0].low : QUANTITY_ONE;
        Quantity shares =
            meter_product(lowest(&part->per_node, quota->term), nodes / QUANTITY_ONE) +
            meter_product(resources_amount(&part->per_task, quota->term), part->tasks);

        if (part->is_booked)
            continue;
        if (quota->counts_nodes)
            sum = metering->shares_nodes ? Max(sum, nodes) : sum + nodes;
        else
            sum = saturating_sum(sum, Max(shares, lowest(&part->total, quota->term)));
    }
    return sum;
}

bool metering_refuses(const Metering *metering) {
    MeterBuilder builder = begin_meter(metering, PG_INT32_MAX);
    ListCell *cell;

    foreach (cell, metering->caps) {
        const MeteredCap *cap = lfirst(cell);

        if (cap->bar && !cap->cap->match_count && !metering->search->allowance->held.count)
            return true;
    }
    for_each_from(cell, builder.sources, 1) {
        const BudgetSource *source = lfirst(cell);

        if (meter_product(least_amount(metering, source->gauge->profile.quota), source->rates[0]) >
            builder.meter->budgets[source->number].left)
            return true;
    }
    return false;
}

static CapExcess excess_of(const MeterBuilder *builder, const BudgetSource *source) {
    const Quota *quota = source->gauge->profile.quota;

    if (quota == source->cap->kept_nodes)
        return (CapExcess){quota->cap, source->cap->bar};
    return (CapExcess){.cap = quota->cap,
                       .quota = quota,
                       .key = source->gauge->key,
                       .period = source->period,
                       .used = profile_used(&source->gauge->profile, source->period),
                       .wanted =
                           Max(source->room, 0) - builder->meter->budgets[source->number].left};
}

CapExcess metering_check(const Metering *metering, const Placement *placement) {
    const Fleet *fleet = metering->search->fleet;
    int *numbers = NG_NEW(int, placement->count);
    KeyTable slots = {.width = 1};

    for (int i = 0; i < placement->count; i++) {
        Slot slot = fleet_find_id(fleet, placement->nodes[i].id);
        const MeteredLeaf *leaf = list_nth(metering->leaves, placement->nodes[i].part - 1);
        int timetable = leaf->metered.timetable;
        const MeteredCap *barring = slot == NO_SLOT || timetable == METER_FREE
                                        ? NULL
                                        : metering_bar(metering, slot, timetable);

        if (barring)
            return (CapExcess){barring->cap, barring->bar};
        numbers[i] = slot == NO_SLOT ? -1 : (int)key_table_add(&slots, &slot);
    }

    MeterBuilder builder = build_meter(metering, slots.keys, (int)slots.count);
    for (int i = 0; i < placement->count; i++) {
        const PlacedNode *node = &placement->nodes[i];
        const MeteredLeaf *leaf = list_nth(metering->leaves, node->part - 1);

        if (numbers[i] >= 0)
            meter_take(builder.meter, numbers[i], &leaf->metered, &node->share);
    }
    for (int i = 1; i < builder.meter->budget_count; i++)
        if (builder.meter->budgets[i].left < 0)
            return excess_of(&builder, list_nth(builder.sources, i));

    /* What is left is a barred node in a group that the placement holds. */
    return builder.meter->overdrawn ? (CapExcess){builder.barring->cap, builder.barring->bar}
                                    : (CapExcess){0};
}
