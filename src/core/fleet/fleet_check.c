#include "core/fleet/fleet_check.h"

#include <math.h>

#include "core/fleet/bucket_heap.h"
#include "core/fleet/fleet_devices.h"

void fleet_faults_add(FleetFaults *faults, const char *fault) {
    if (faults->count < FLEET_MAX_FAULTS)
        NG_PUSH(faults->items, faults->count, faults->capacity, fault);
}

static bool amounts_are_settled(const Fleet *fleet, Slot slot, Ref ref) {
    const FleetTerm *term = fleet_term(fleet, ref);
    const Span clock = {fleet->root->clock, fleet->root->clock + 1};
    const double *totals = column_page(fleet->arena, &term->total, slot / BLOCK_SLOTS);
    const Alike *alike = column_page(fleet->arena, &term->alike, slot / BLOCK_SLOTS);
    Calendar calendar = fleet_calendar(fleet, slot);
    Quantity total = fleet_total(fleet, slot, ref);
    Quantity left = total - calendar_peak_in(&calendar, &clock, 1, 0, ref);
    double unused = left < 0 || calendar_flags_in(&calendar, &clock, 1, 0) & STEP_CLOSED
                        ? 0
                        : quantity_to_double(left);
    const DeviceList *list = fleet_devices(fleet, slot, ref);
    double largest = unused;

    if (!totals)
        return total == 0;
    if (list) {
        DeviceAmount room[DEVICES_MAX];

        fleet_device_room(term, list, &calendar, calendar_step_at(&calendar, clock.start), room);
        for (int device = 0; device < list->count; device++) {
            const DeviceAmount *page = column_page(
                fleet->arena, fleet_device_column(fleet, term, device), slot / BLOCK_SLOTS);
            if (!page || page[slot % BLOCK_SLOTS] != room[device])
                return false;
        }
        unused = fmin(unused, quantity_to_double(device_room_sum(list, room)));
        largest = fmin(unused, quantity_to_double(device_room_largest(list, room)));
    }
    return totals[slot % BLOCK_SLOTS] == quantity_to_double(total) &&
           (!mask_has(&alike->nodes, slot) || alike->total == quantity_to_double(total)) &&
           fleet_free_page(fleet, term, slot / BLOCK_SLOTS)[slot % BLOCK_SLOTS] == unused &&
           sketches_hold(fleet->arena, &term->sketches, slot, largest);
}

static bool holds_for(const Stability *stability, const Calendar *calendar, int step) {
    return (step < 0 || stability->last_change >= calendar->at[step]) &&
           stability->next_change <= calendar_step_end(calendar, step) &&
           stability->next_drop <= calendar_next_drop(calendar, step);
}

static bool has_busy_bins(const Fleet *fleet, Slot slot, const Calendar *calendar) {
    const BusyBins *page = column_page(fleet->arena, &fleet->root->busy_bins, slot / BLOCK_SLOTS);
    BusyBins bins = busy_bins_of(fleet->root->grid, calendar);

    return page ? memcmp(&page[slot % BLOCK_SLOTS], &bins, sizeof(bins)) == 0
                : !calendar->step_count;
}

static bool is_settled(const Fleet *fleet, Slot slot) {
    const FleetBlock *block = fleet_block(fleet, slot / BLOCK_SLOTS);
    Calendar calendar = fleet_calendar(fleet, slot);
    int step = calendar_step_at(&calendar, fleet->root->clock);
    int flags = step < 0 ? 0 : calendar.flags[step];

    for (Ref term = fleet->root->terms; term; term = fleet_term(fleet, term)->next)
        if (!amounts_are_settled(fleet, slot, term))
            return false;
    return mask_has(&block->live, slot) &&
           mask_has(&block->booked, slot) == (calendar.step_count > 0) &&
           mask_has(&block->dropping, slot) ==
               (calendar_next_drop(&calendar, step) != INSTANT_MAX) &&
           mask_has(&block->occupied, slot) == (flags != 0) &&
           mask_has(&block->closed, slot) == ((flags & STEP_CLOSED) != 0) &&
           has_busy_bins(fleet, slot, &calendar) && holds_for(&block->stability, &calendar, step) &&
           holds_for(&fleet->root->stability, &calendar, step) &&
           fleet_find_name(fleet, fleet_name(fleet, slot)->bytes) == slot;
}

static void check_counts(const Fleet *fleet, Ref ref, const Slot *slots, FleetFaults *faults) {
    const FleetTerm *term = fleet_term(fleet, ref);
    uint32_t properties = 0, resources = 0, metrics = 0;

    for (uint32_t i = 0; i < fleet->root->nodes.count; i++) {
        properties += fleet_values(fleet, ref, slots[i]).count > 0;
        resources += fleet_total(fleet, slots[i], ref) > 0;
        metrics += !isnan(column_number(fleet->arena, &term->metric, slots[i]));
    }
    if (properties != term->property_nodes || resources != term->resource_nodes ||
        metrics != term->metric_nodes)
        fleet_faults_add(
            faults, ng_format("the nodes with \"%s\" are miscounted", fleet_term_name(fleet, ref)));
}

typedef struct HeapCheck {
    const Fleet *fleet;
    const BucketHeap *heap;
    Partition partition;
    BucketOrder order;
    const Bucket *previous;
    uint32_t visited;
} HeapCheck;

static bool follows_previous(const HeapCheck *check, const Bucket *bucket) {
    const Bucket *previous = check->previous;
    if (!previous)
        return true;
    int order =
        fleet_compare_keys(check->fleet, bucket->key, previous->key, check->heap->subset.width);
    if (check->order == BY_KEY)
        return order > 0;
    return bucket->idle == previous->idle ? order < 0 : bucket->idle < previous->idle;
}

static bool bucket_is_right(void *state, const Bucket *bucket) {
    HeapCheck *check = state;
    const Partition *partition = &check->partition;
    uint32_t group = key_table_find(&partition->keys, bucket->key), idle = 0;

    if (group == NO_KEY || !follows_previous(check, bucket) ||
        bucket->members.count != partition->starts[group + 1] - partition->starts[group])
        return false;

    Slot *members = NG_NEW(Slot, bucket->members.count);
    bool right = true;
    slot_list_copy(check->fleet->arena, &bucket->members, members);
    for (uint32_t i = 0; i < bucket->members.count && right; i++) {
        BucketId id = column_word(check->fleet->arena, &check->heap->bucket_of, members[i]);
        right = members[i] == partition->members[partition->starts[group] + i] &&
                (id == SEVERAL_BUCKETS ? check->heap->nodes_in_several > 0
                                       : id && bucket_at(check->fleet, check->heap, id) == bucket);
        right &= members[i] >= bucket->lowest && members[i] <= bucket->highest &&
                 (!bucket_is_spread(bucket) ||
                  bucket_heap_spreads_over(check->fleet, check->heap, members[i] / BLOCK_SLOTS));
        idle += fleet_is_idle(check->fleet, members[i]);
    }
    ng_free(members);
    check->previous = bucket;
    check->visited++;
    return right && idle == bucket->idle;
}

static bool heap_is_right(const Fleet *fleet, const BucketHeap *heap, const Slot *slots) {
    HeapCheck check = {.fleet = fleet, .heap = heap};
    NgError error = {0};
    bool right = partition_nodes(fleet, &heap->subset, NULL, slots, fleet->root->nodes.count,
                                 &check.partition, &error);

    for (check.order = BY_IDLE; check.order <= BY_KEY && right; check.order++) {
        check.previous = NULL;
        check.visited = 0;
        right = bucket_heap_walk(fleet, heap, check.order, bucket_is_right, &check) &&
                check.visited == check.partition.keys.count && check.visited == heap->bucket_count;
    }
    partition_free(&check.partition);
    return right;
}

void fleet_check(const Fleet *fleet, FleetFaults *faults) {
    Slot *slots = NG_NEW(Slot, fleet->root->nodes.count);

    slot_list_copy(fleet->arena, &fleet->root->nodes, slots);
    for (uint32_t i = 0; i < fleet->root->nodes.count; i++) {
        if (!is_settled(fleet, slots[i]) ||
            (i && fleet_id(fleet, slots[i - 1]) >= fleet_id(fleet, slots[i])))
            fleet_faults_add(faults, ng_format("the columns of node \"%s\" are wrong",
                                               fleet_name(fleet, slots[i])->bytes));
        ng_check_interrupts();
    }
    for (Ref term = fleet->root->terms; term; term = fleet_term(fleet, term)->next) {
        check_counts(fleet, term, slots, faults);
        ng_check_interrupts();
    }
    BUCKET_HEAP_FOREACH (heap, fleet)
        if (!heap_is_right(fleet, heap, slots))
            fleet_faults_add(faults,
                             ng_format("the bucket-heap on \"%s\" and %d more properties is wrong",
                                       fleet_term_name(fleet, heap->subset.terms[0]),
                                       heap->subset.width - 1));
}
