#include "core/fleet/saved_node.h"

#include <math.h>

SavedNode fleet_save(Fleet *fleet, int64_t id) {
    FleetRoot *root = fleet->root;
    Slot slot = fleet_find_id(fleet, id);
    SavedNode saved = {.present = slot != NO_SLOT, .image.id = id};
    NodeImage *image = &saved.image;
    int property_room = 0, scale_room = 0, metric_room = 0, list_room = 0;

    if (!saved.present)
        return saved;
    for (Ref ref = root->terms; ref; ref = fleet_term(fleet, ref)->next) {
        const FleetTerm *term = fleet_term(fleet, ref);
        TermCode property = {ref, column_word(fleet->arena, &term->codes, slot)};
        TermNumber scale = {ref, column_number(fleet->arena, &term->scale, slot)};
        TermNumber metric = {ref, column_number(fleet->arena, &term->metric, slot)};
        TermCode devices = {ref, column_word(fleet->arena, &term->device_lists, slot)};

        if (fleet_retain(fleet, devices.code))
            NG_PUSH(image->device_lists, image->device_list_count, list_room, devices);
        if (fleet_retain(fleet, property.code))
            NG_PUSH(image->properties, image->property_count, property_room, property);
        if (!isnan(scale.number))
            NG_PUSH(image->scales, image->scale_count, scale_room, scale);
        if (!isnan(metric.number))
            NG_PUSH(saved.metrics, saved.metric_count, metric_room, metric);
    }
    image->name = fleet_retain(fleet, column_word(fleet->arena, &root->names, slot));
    image->capacity = fleet_retain(fleet, column_word(fleet->arena, &root->capacities, slot));
    image->available = mask_has(&fleet_block(fleet, slot / BLOCK_SLOTS)->available, slot);
    double turnaround = column_number(fleet->arena, &root->turnarounds, slot);
    image->has_turnaround = !isnan(turnaround);
    image->turnaround = image->has_turnaround ? (int64_t)turnaround : 0;
    saved.calendar = fleet_retain(fleet, column_word(fleet->arena, &root->calendars, slot));
    saved.reported_at = column_number(fleet->arena, &root->reported_at, slot);
    return saved;
}

void fleet_restore(Fleet *fleet, const SavedNode *saved) {
    if (saved->present) {
        Slot slot = fleet_put_node(fleet, &saved->image);
        fleet_put_calendar(fleet, slot, saved->calendar);
        fleet_put_metrics(fleet, slot, saved->reported_at, saved->metrics, saved->metric_count);
        return;
    }
    Slot slot = fleet_find_id(fleet, saved->image.id);
    if (slot != NO_SLOT)
        fleet_remove(fleet, slot);
}
