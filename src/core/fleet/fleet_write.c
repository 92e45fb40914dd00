#include "core/fleet/fleet_write.h"

#include <math.h>

#include "core/fleet/bucket_heap.h"
#include "core/fleet/fleet_busy_bins.h"

static const Stability ALWAYS_STABLE = {INSTANT_MIN, INSTANT_MAX, INSTANT_MAX};

void fleet_create(Fleet *fleet, Instant clock) {
    fleet->root->free_slots = NO_SLOT;
    fleet->root->clock = clock;
    fleet->root->stability = ALWAYS_STABLE;
}

static void replace_code(Fleet *fleet, Column *column, Slot slot, Ref code) {
    Ref old = column_word(fleet->arena, column, slot);
    if (old != code)
        COLUMN_CELL(Ref, fleet->arena, column, slot, 0) = code;
    fleet_release(fleet, old);
}

/* Returns by how much the count of nodes with a number changes. */
static int replace_number(Fleet *fleet, Column *column, Slot slot, double number) {
    bool had = !isnan(column_number(fleet->arena, column, slot)), has = !isnan(number);
    if (had || has)
        COLUMN_CELL(double, fleet->arena, column, slot, COLUMN_NAN) = number;
    return has - had;
}

static inline void count_property(Fleet *fleet, FleetTerm *term, Ref code, int change) {
    if (!code)
        return;
    EntryKind kind = fleet_entry(fleet, code)->kind;
    term->property_nodes += change;
    term->coded_nodes += kind == ENTRY_STRING || kind == ENTRY_ARRAY ? change : 0;
    term->array_nodes += kind == ENTRY_ARRAY ? change : 0;
}

static inline void put_property(Fleet *fleet, FleetTerm *term, Slot slot, Ref code) {
    if (!code && !column_word(fleet->arena, &term->codes, slot))
        return;

    Ref *cell = &COLUMN_CELL(Ref, fleet->arena, &term->codes, slot, 0), old = *cell;
    *cell = code;
    count_property(fleet, term, code, 1);
    if (old) {
        count_property(fleet, term, old, -1);
        fleet_release(fleet, old);
    }
}

static void put_free(Fleet *fleet, FleetTerm *term, Slot slot, double amount) {
    Arena *arena = fleet->arena;
    uint32_t block = slot / BLOCK_SLOTS;
    const double *totals = column_page(arena, &term->total, block);
    double *page = column_page(arena, &term->free, block);

    if (!page && amount != totals[slot % BLOCK_SLOTS]) {
        size_t size = BLOCK_SLOTS * sizeof(double);
        page = memcpy(column_add_page(arena, &term->free, block, size, 0), totals, size);
    }
    if (page)
        page[slot % BLOCK_SLOTS] = amount;
    sketches_put(arena, &term->sketches, slot, amount);
}

static void put_total(Fleet *fleet, FleetTerm *term, Slot slot, double total) {
    Alike *alike =
        column_page_to_write(fleet->arena, &term->alike, slot / BLOCK_SLOTS, sizeof(Alike), 0);

    COLUMN_CELL(double, fleet->arena, &term->total, slot, 0) = total;
    if (!mask_any(alike->nodes))
        alike->total = total;
    mask_set(&alike->nodes, slot, total > 0 && total == alike->total);
}

static void put_device_room(Fleet *fleet, const FleetTerm *term, Slot slot, int count,
                            const DeviceAmount *room) {
    for (int device = 0; device < count; device++)
        COLUMN_CELL(DeviceAmount, fleet->arena, fleet_device_column(fleet, term, device), slot, 0) =
            room[device];
}

static void put_devices(Fleet *fleet, Ref ref, Slot slot, Ref code) {
    static const DeviceAmount nothing[DEVICES_MAX];
    FleetTerm *term = fleet_term(fleet, ref);
    const DeviceList *old = fleet_devices(fleet, slot, ref);
    int change = (code != 0) - (old != NULL);

    if (old)
        put_device_room(fleet, term, slot, old->count, nothing);
    if (code && !term->device_columns)
        term->device_columns = arena_grow(fleet->arena, 0, 0, DEVICES_MAX * sizeof(Column));
    replace_code(fleet, &term->device_lists, slot, code);
    term->device_nodes += change;
    fleet->root->device_list_count += change;
}

bool fleet_devices_differ(const Fleet *fleet, Slot slot, const NodeImage *node) {
    Capacity capacity = fleet_capacity(fleet, slot);
    int count = 0;

    NG_FOREACH (total, capacity.items, capacity.count)
        count += fleet_devices(fleet, slot, total->term) != NULL;
    NG_FOREACH (list, node->device_lists, node->device_list_count)
        if (column_word(fleet->arena, &fleet_term(fleet, list->term)->device_lists, slot) !=
            list->code)
            return true;
    return count != node->device_list_count;
}

/* It takes away the node's devices. */
static void put_capacity(Fleet *fleet, Slot slot, Ref code) {
    Capacity capacity = fleet_capacity(fleet, slot);

    for (int i = 0; i < capacity.count; i++) {
        FleetTerm *term = fleet_term(fleet, capacity.items[i].term);
        term->resource_nodes--;
        if (term->device_nodes)
            put_devices(fleet, capacity.items[i].term, slot, 0);
        put_total(fleet, term, slot, 0);
        put_free(fleet, term, slot, 0);
    }
    replace_code(fleet, &fleet->root->capacities, slot, code);
    capacity = fleet_capacity(fleet, slot);
    for (int i = 0; i < capacity.count; i++) {
        FleetTerm *term = fleet_term(fleet, capacity.items[i].term);
        term->resource_nodes++;
        put_total(fleet, term, slot, quantity_to_double(capacity.items[i].amount));
    }
}

static void narrow(Stability *stability, Stability by) {
    stability->last_change = NG_MAX(stability->last_change, by.last_change);
    stability->next_change = NG_MIN(stability->next_change, by.next_change);
    stability->next_drop = NG_MIN(stability->next_drop, by.next_drop);
}

/* The devices may offer less than their sum, which the columns hold already. */
static void settle_devices(Fleet *fleet, Ref ref, Slot slot, const Calendar *calendar, int step) {
    const DeviceList *list = fleet_devices(fleet, slot, ref);
    FleetTerm *term = fleet_term(fleet, ref);
    DeviceAmount room[DEVICES_MAX];

    if (!list)
        return;
    fleet_device_room(term, list, calendar, step, room);
    put_device_room(fleet, term, slot, list->count, room);

    double free = fleet_free_page(fleet, term, slot / BLOCK_SLOTS)[slot % BLOCK_SLOTS];
    double sum = quantity_to_double(device_room_sum(list, room));
    double largest = quantity_to_double(device_room_largest(list, room));

    put_free(fleet, term, slot, NG_MIN(free, sum));
    sketches_put(fleet->arena, &term->sketches, slot, NG_MIN(free, largest));
}

/* Writes what the node's calendar says of the clock's instant into the columns. */
static void settle(Fleet *fleet, Slot slot) {
    FleetRoot *root = fleet->root;
    FleetBlock *block = fleet_block(fleet, slot / BLOCK_SLOTS);
    Calendar calendar = fleet_calendar(fleet, slot);
    Capacity capacity = fleet_capacity(fleet, slot);
    int step = calendar_step_at(&calendar, root->clock);
    int flags = step < 0 ? 0 : calendar.flags[step];
    bool was_idle = fleet_is_idle(fleet, slot);

    mask_set(&block->occupied, slot, flags != 0);
    mask_set(&block->closed, slot, flags & STEP_CLOSED);
    if (fleet_is_idle(fleet, slot) != was_idle)
        bucket_heaps_recount(fleet, slot, was_idle ? -1 : 1);

    for (const TermAmount *total = capacity.items; capacity.count--; total++) {
        FleetTerm *term = fleet_term(fleet, total->term);
        Quantity used = calendar_used(&calendar, step, calendar_term(&calendar, total->term));
        if (flags & STEP_CLOSED || used >= total->amount)
            put_free(fleet, term, slot, 0);
        else if (used)
            put_free(fleet, term, slot, quantity_to_double(total->amount - used));
        else
            put_free(fleet, term, slot, column_number(fleet->arena, &term->total, slot));
        if (term->device_nodes)
            settle_devices(fleet, total->term, slot, &calendar, step);
    }

    mask_set(&block->dropping, slot, false);
    if (calendar.step_count) {
        Stability own = {step < 0 ? INSTANT_MIN : calendar.at[step],
                         calendar_step_end(&calendar, step), calendar_next_drop(&calendar, step)};
        mask_set(&block->dropping, slot, own.next_drop != INSTANT_MAX);
        COLUMN_CELL(Instant, fleet->arena, &root->changes_at, slot, 0) = own.next_change;
        COLUMN_CELL(Instant, fleet->arena, &root->drops_at, slot, 0) = own.next_drop;
        narrow(&block->stability, own);
        narrow(&root->stability, own);
    }
}

static Slot add_slot(Fleet *fleet, int64_t id) {
    FleetRoot *root = fleet->root;
    Slot slot = root->free_slots;

    if (slot != NO_SLOT) {
        root->free_slots = (Slot)fleet_id(fleet, slot);
    } else {
        slot = root->slot_count++;
        if (slot % BLOCK_SLOTS == 0) {
            FleetBlock *block = column_add_page(fleet->arena, &root->blocks, slot / BLOCK_SLOTS,
                                                sizeof(FleetBlock), 0);
            block->stability = ALWAYS_STABLE;
        }
    }
    root->highest_id = NG_MAX(root->highest_id, id);
    COLUMN_CELL(int64_t, fleet->arena, &root->ids, slot, 0) = id;
    mask_set(&fleet_block(fleet, slot / BLOCK_SLOTS)->live, slot, true);
    slot_list_insert(fleet->arena, &root->nodes, &root->ids, slot);
    return slot;
}

static bool has_properties(const Fleet *fleet, Slot slot, const NodeImage *node) {
    int count = 0;
    for (Ref term = fleet->root->terms; term; term = fleet_term(fleet, term)->next)
        count += column_word(fleet->arena, &fleet_term(fleet, term)->codes, slot) != 0;
    for (int i = 0; i < node->property_count; i++) {
        const TermCode *property = &node->properties[i];
        if (column_word(fleet->arena, &fleet_term(fleet, property->term)->codes, slot) !=
            property->code)
            return false;
        for (int k = 0; k < i; k++) /* a row written past the checks may spell one name twice */
            if (node->properties[k].term == property->term)
                return false;
    }
    return count == node->property_count;
}

static void clear_terms(Fleet *fleet, Slot slot) {
    for (Ref ref = fleet->root->terms; ref; ref = fleet_term(fleet, ref)->next) {
        put_property(fleet, fleet_term(fleet, ref), slot, 0);
        replace_number(fleet, &fleet_term(fleet, ref)->scale, slot, NAN);
    }
}

static void put_turnaround(Fleet *fleet, Slot slot, const NodeImage *node) {
    FleetRoot *root = fleet->root;

    root->turnaround_nodes += replace_number(fleet, &root->turnarounds, slot,
                                             node->has_turnaround ? (double)node->turnaround : NAN);
    root->longest_turnaround =
        root->turnaround_nodes ? NG_MAX(root->longest_turnaround, node->turnaround) : 0;
}

Slot fleet_put_node(Fleet *fleet, const NodeImage *node) {
    Slot slot = node->id > fleet->root->highest_id ? NO_SLOT : fleet_find_id(fleet, node->id);
    bool regroups = slot == NO_SLOT || !has_properties(fleet, slot, node);

    if (slot == NO_SLOT) {
        slot = add_slot(fleet, node->id);
    } else {
        if (regroups)
            bucket_heaps_leave(fleet, slot);
        clear_terms(fleet, slot);
    }
    for (int i = 0; i < node->property_count; i++)
        put_property(fleet, fleet_term(fleet, node->properties[i].term), slot,
                     node->properties[i].code);
    for (int i = 0; i < node->scale_count; i++)
        replace_number(fleet, &fleet_term(fleet, node->scales[i].term)->scale, slot,
                       node->scales[i].number);
    replace_code(fleet, &fleet->root->names, slot, node->name);
    dictionary_entry(fleet->arena, node->name)->payload.link = slot;
    put_capacity(fleet, slot, node->capacity);
    NG_FOREACH (list, node->device_lists, node->device_list_count)
        put_devices(fleet, list->term, slot, list->code);
    put_turnaround(fleet, slot, node);

    bool was_idle = fleet_is_idle(fleet, slot);
    mask_set(&fleet_block(fleet, slot / BLOCK_SLOTS)->available, slot, node->available);
    if (regroups)
        bucket_heaps_join(fleet, slot);
    else if (fleet_is_idle(fleet, slot) != was_idle)
        bucket_heaps_recount(fleet, slot, was_idle ? -1 : 1);
    settle(fleet, slot);
    return slot;
}

void fleet_put_calendar(Fleet *fleet, Slot slot, Ref calendar) {
    FleetBlock *block = fleet_block(fleet, slot / BLOCK_SLOTS);

    replace_code(fleet, &fleet->root->calendars, slot, calendar);
    bool holding = fleet_calendar(fleet, slot).hold_count > 0;
    fleet->root->holding_nodes += holding - mask_has(&block->holding, slot);
    mask_set(&block->holding, slot, holding);
    mask_set(&block->booked, slot, calendar != 0);
    settle(fleet, slot);
    fleet_put_busy_bins(fleet, slot);
}

void fleet_add_bookings(Fleet *fleet, Slot slot, const Booking *bookings, int count) {
    Ref old = column_word(fleet->arena, &fleet->root->calendars, slot);

    fleet_put_calendar(fleet, slot, fleet_acquire_extended(fleet, old, bookings, count));
}

void fleet_put_metrics(Fleet *fleet, Slot slot, double reported_at, const TermNumber *metrics,
                       int count) {
    bool had_any = !isnan(column_number(fleet->arena, &fleet->root->reported_at, slot));

    for (Ref ref = fleet->root->terms; ref && had_any; ref = fleet_term(fleet, ref)->next) {
        FleetTerm *term = fleet_term(fleet, ref);
        if (!term->metric_nodes)
            continue;
        term->metric_nodes += replace_number(fleet, &term->metric, slot, NAN);
        fleet->root->has_lost_metrics |= !term->metric_nodes;
    }
    for (int i = 0; i < count; i++) {
        FleetTerm *term = fleet_term(fleet, metrics[i].term);
        term->metric_nodes += replace_number(fleet, &term->metric, slot, metrics[i].number);
    }
    replace_number(fleet, &fleet->root->reported_at, slot, reported_at);
}

void fleet_clear_metrics(Fleet *fleet) {
    for (Ref ref = fleet->root->terms; ref; ref = fleet_term(fleet, ref)->next) {
        column_free(fleet->arena, &fleet_term(fleet, ref)->metric, BLOCK_SLOTS * sizeof(double));
        fleet_term(fleet, ref)->metric_nodes = 0;
    }
    column_free(fleet->arena, &fleet->root->reported_at, BLOCK_SLOTS * sizeof(double));
    fleet->root->has_lost_metrics = true;
}

void fleet_drop_unused_metrics(Fleet *fleet) {
    for (Ref *link = &fleet->root->terms; *link && fleet->root->has_lost_metrics;) {
        Ref ref = *link;
        FleetTerm *term = fleet_term(fleet, ref);

        if (!term->metric_nodes)
            column_free(fleet->arena, &term->metric, BLOCK_SLOTS * sizeof(double));
        if (term->metric_nodes || !term->is_transient) {
            link = &term->next;
            continue;
        }
        *link = term->next;
        fleet_release(fleet, term->name);
        arena_free(fleet->arena, ref, sizeof(FleetTerm));
    }
    fleet->root->has_lost_metrics = false;
}

void fleet_remove(Fleet *fleet, Slot slot) {
    FleetRoot *root = fleet->root;
    FleetBlock *block = fleet_block(fleet, slot / BLOCK_SLOTS);

    NG_ASSERT(mask_has(&block->live, slot));
    fleet_put_calendar(fleet, slot, 0);
    fleet_put_metrics(fleet, slot, NAN, NULL, 0);
    bucket_heaps_leave(fleet, slot);
    clear_terms(fleet, slot);
    put_capacity(fleet, slot, 0);
    put_turnaround(fleet, slot, &(NodeImage){0});
    replace_code(fleet, &root->names, slot, 0);
    mask_set(&block->live, slot, false);
    mask_set(&block->available, slot, false);
    slot_list_remove(fleet->arena, &root->nodes, &root->ids, slot);
    COLUMN_CELL(int64_t, fleet->arena, &root->ids, slot, 0) = root->free_slots;
    root->free_slots = slot;
}

static void advance_block(Fleet *fleet, uint32_t number) {
    FleetBlock *block = fleet_block(fleet, number);
    const Instant *changes_at = column_page(fleet->arena, &fleet->root->changes_at, number);
    const Instant *drops_at = column_page(fleet->arena, &fleet->root->drops_at, number);

    block->stability.next_change = block->stability.next_drop = INSTANT_MAX;
    MASK_FOREACH (at, block->booked) {
        if (changes_at[at] <= fleet->root->clock)
            settle(fleet, number * BLOCK_SLOTS + (Slot)at);
        else
            narrow(&block->stability, (Stability){INSTANT_MIN, changes_at[at], drops_at[at]});
    }
}

void fleet_advance_clock(Fleet *fleet, Instant now) {
    FleetRoot *root = fleet->root;

    root->clock = NG_MAX(root->clock, now);
    if (!fleet_clock_is_behind(fleet, root->clock))
        return;
    root->stability.next_change = root->stability.next_drop = INSTANT_MAX;
    for (uint32_t number = 0; number < fleet_block_count(fleet); number++) {
        const Stability *stability = &fleet_block(fleet, number)->stability;
        if (NG_MIN(stability->next_change, stability->next_drop) <= root->clock)
            advance_block(fleet, number);
        narrow(&root->stability, *stability);
    }
}
