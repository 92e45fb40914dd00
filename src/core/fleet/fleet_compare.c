/*
 * Two fleets number their terms and values differently. So each node is turned into a sorted list
 * of facts that depend on neither fleet's codes, and the lists are compared.
 */
#include "core/fleet/fleet_check.h"

#include <math.h>

#include "core/base/sort.h"
#include "core/fleet/fleet_devices.h"

typedef enum FactKind {
    FACT_NAME,
    FACT_PROPERTY,
    FACT_CAPACITY,
    FACT_METRIC,
    FACT_SCALE,
    FACT_TURNAROUND,
    FACT_REPORTED_AT,
    FACT_DEVICE,
    FACT_DEVICE_PROPERTY,
    FACT_STATE,
    FACT_USED,
    FACT_LOAD,
    FACT_HELD_GROUP,
} FactKind;

static const char *const fact_names[] = {[FACT_NAME] = "name",
                                         [FACT_PROPERTY] = "property",
                                         [FACT_CAPACITY] = "capacity",
                                         [FACT_METRIC] = "metric",
                                         [FACT_SCALE] = "scale",
                                         [FACT_TURNAROUND] = "turnaround",
                                         [FACT_REPORTED_AT] = "reported at",
                                         [FACT_DEVICE] = "device",
                                         [FACT_DEVICE_PROPERTY] = "device property",
                                         [FACT_STATE] = "state",
                                         [FACT_USED] = "used",
                                         [FACT_LOAD] = "load",
                                         [FACT_HELD_GROUP] = "exclusive"};

#define FACT_WORDS 3

/* The members that a kind has no use for are zero. */
typedef struct Fact {
    FactKind kind;
    int flags; /* Availability, the kind of a value, or the flags of a calendar's step. */
    const char *words[FACT_WORDS];
    Quantity amount;
    double number;
    Span during;
} Fact;

/* Starts zeroed. */
typedef struct Facts {
    size_t count, capacity;
    Fact *items;
} Facts;

static void add_fact(Facts *facts, Fact fact) {
    NG_PUSH(facts->items, facts->count, facts->capacity, fact);
}

static void add_number(Facts *facts, FactKind kind, const char *term, double number) {
    if (!isnan(number))
        add_fact(facts, (Fact){kind, .words = {term}, .number = number});
}

static void add_calendar(Facts *facts, const Fleet *fleet, Slot slot, Instant now) {
    Calendar calendar = fleet_calendar(fleet, slot);
    int first = calendar_step_at(&calendar, now);

    for (int step = NG_MAX(first, 0); step < calendar.step_count; step++) {
        Span during = {NG_MAX(calendar.at[step], now), calendar_step_end(&calendar, step)};

        if (calendar.flags[step] || step > first)
            add_fact(facts, (Fact){FACT_STATE, calendar.flags[step], .during = during});
        for (int term = 0; term < calendar.term_count; term++)
            if (calendar_used(&calendar, step, term))
                add_fact(facts,
                         (Fact){FACT_USED,
                                .words = {fleet_calendar_term_name(fleet, calendar.terms[term])},
                                .amount = calendar_used(&calendar, step, term), .during = during});
    }
    NG_FOREACH (load, calendar.loads, calendar.load_count)
        if (load->during.end > now)
            add_fact(facts, (Fact){FACT_LOAD, .number = load->cpus, .during = load->during});
    NG_FOREACH (hold, calendar.holds, calendar.hold_count)
        if (hold->during.end > now)
            add_fact(facts,
                     (Fact){FACT_HELD_GROUP, .words = {fleet_term_name(fleet, (Ref)hold->property)},
                            .during = hold->during});
}

static void add_devices(Facts *facts, const DeviceList *list, const char *term) {
    for (int device = 0; device < list->count; device++)
        add_fact(facts, (Fact){FACT_DEVICE,
                               !device_set_has(&list->unavailable, device),
                               {term, device_list_name(list, device)},
                               .number = device});
    for (DeviceValue own = {0}; device_list_next_value(list, &own);)
        add_fact(facts, (Fact){FACT_DEVICE_PROPERTY,
                               (int)own.value.kind,
                               {term, own.property, own.value.text},
                               .number = own.device});
}

static void add_term(Facts *facts, const Fleet *fleet, Slot slot, Ref ref) {
    const FleetTerm *term = fleet_term(fleet, ref);
    const char *name = fleet_term_name(fleet, ref);
    const DeviceList *devices = fleet_devices(fleet, slot, ref);
    Codes values = fleet_values(fleet, ref, slot);

    NG_FOREACH (value, values.items, values.count)
        add_fact(facts, (Fact){FACT_PROPERTY, (int)fleet_entry(fleet, *value)->kind,
                               .words = {name, fleet_entry(fleet, *value)->bytes}});
    add_number(facts, FACT_METRIC, name, column_number(fleet->arena, &term->metric, slot));
    add_number(facts, FACT_SCALE, name, column_number(fleet->arena, &term->scale, slot));
    if (devices)
        add_devices(facts, devices, name);
}

static int compare_facts(const void *left, const void *right) {
    const Fact *a = left, *b = right;
    int order = NG_COMPARE(a->kind, b->kind);

    /* Facts of one kind have the same number of words. */
    for (int i = 0; !order && i < FACT_WORDS && a->words[i]; i++)
        order = strcmp(a->words[i], b->words[i]);
    order = order ? order : NG_COMPARE(a->during.start, b->during.start);
    order = order ? order : NG_COMPARE(a->during.end, b->during.end);
    order = order ? order : NG_COMPARE(a->flags, b->flags);
    order = order ? order : NG_COMPARE(a->amount, b->amount);
    return order ? order : NG_COMPARE(a->number, b->number);
}

/* Replaces the facts with those of one node. There are none for NO_SLOT. */
static void list_facts(Facts *facts, const Fleet *fleet, Slot slot, Instant now) {
    facts->count = 0;
    if (slot == NO_SLOT)
        return;

    const FleetRoot *root = fleet->root;
    Capacity capacity = fleet_capacity(fleet, slot);

    add_fact(facts,
             (Fact){FACT_NAME, mask_has(&fleet_block(fleet, slot / BLOCK_SLOTS)->available, slot),
                    .words = {fleet_name(fleet, slot)->bytes}});
    NG_FOREACH (item, capacity.items, capacity.count)
        add_fact(facts, (Fact){FACT_CAPACITY, .words = {fleet_term_name(fleet, item->term)},
                               .amount = item->amount});
    for (Ref term = root->terms; term; term = fleet_term(fleet, term)->next)
        add_term(facts, fleet, slot, term);
    add_number(facts, FACT_TURNAROUND, NULL, column_number(fleet->arena, &root->turnarounds, slot));
    add_number(facts, FACT_REPORTED_AT, NULL,
               column_number(fleet->arena, &root->reported_at, slot));
    add_calendar(facts, fleet, slot, now);
    ng_sort(facts->items, facts->count, sizeof(Fact), compare_facts);
}

static bool are_same(const Facts *a, const Facts *b) {
    bool agree = a->count == b->count;

    for (size_t i = 0; agree && i < a->count; i++)
        agree = compare_facts(&a->items[i], &b->items[i]) == 0;
    return agree;
}

static const char *describe(const Facts *facts) {
    NgText text = {0};

    NG_FOREACH (fact, facts->items, facts->count) {
        ng_text_printf(&text, "%s%s", text.length ? "; " : "", fact_names[fact->kind]);
        for (int i = 0; i < FACT_WORDS && fact->words[i]; i++)
            ng_text_printf(&text, " %s", fact->words[i]);
        if (fact->amount) {
            ng_text_printf(&text, " ");
            quantity_print_plain(&text, fact->amount);
        }
        if (fact->number != 0)
            ng_text_printf(&text, " %.17g", fact->number);
        if (fact->flags)
            ng_text_printf(&text, " (%d)", fact->flags);
        if (fact->during.start != fact->during.end)
            ng_text_printf(&text, " from %lld to %lld", (long long)fact->during.start,
                           (long long)fact->during.end);
    }
    return facts->count ? text.data : "nothing";
}

void fleet_compare(const Fleet *indexed, const Fleet *scanned, Instant now, FleetFaults *faults) {
    uint32_t count = scanned->root->nodes.count;
    Slot *slots = NG_NEW(Slot, count);
    Facts expected = {0}, found = {0};

    if (indexed->root->nodes.count != count)
        fleet_faults_add(faults, ng_format("the index has %u nodes, the table %u",
                                           indexed->root->nodes.count, count));
    slot_list_copy(scanned->arena, &scanned->root->nodes, slots);
    NG_FOREACH (slot, slots, count) {
        list_facts(&expected, scanned, *slot, now);
        list_facts(&found, indexed, fleet_find_id(indexed, fleet_id(scanned, *slot)), now);
        if (!are_same(&expected, &found) && faults->count < FLEET_MAX_FAULTS)
            fleet_faults_add(faults, ng_format("the tables have [%s] where the index has [%s]",
                                               describe(&expected), describe(&found)));
        ng_check_interrupts();
    }
}
