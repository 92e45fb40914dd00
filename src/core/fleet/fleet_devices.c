#include "core/fleet/fleet_devices.h"

/* A device's term is a reference into its resource's array of columns, so no other can equal it. */
_Static_assert(sizeof(Column) >= 8, "the array has a reference for each position");

const TermAmount *fleet_share_with_devices(const Fleet *fleet, Slot slot, const TermAmount *share,
                                           int *count, const DeviceShares *devices) {
    TermAmount *all = ng_alloc((size_t)(*count + devices->count) * sizeof(TermAmount));

    if (*count)
        memcpy(all, share, (size_t)*count * sizeof(TermAmount));
    NG_FOREACH (held, devices->items, devices->count) {
        Ref term = fleet_find_term(fleet, held->term);
        const DeviceList *list = fleet_devices(fleet, slot, term);
        int device = list ? device_list_find(list, held->device) : -1;

        if (device >= 0)
            all[(*count)++] = (TermAmount){
                held->amount, fleet_term(fleet, term)->device_columns + (Ref)device, 0};
    }
    return all;
}

const char *fleet_calendar_term_name(const Fleet *fleet, Ref term) {
    for (Ref ref = fleet->root->terms; ref; ref = fleet_term(fleet, ref)->next) {
        Ref first = fleet_term(fleet, ref)->device_columns;

        if (first && term - first < DEVICES_MAX)
            return ng_format("%s[%u]", fleet_term_name(fleet, ref), term - first);
    }
    return fleet_term_name(fleet, term);
}

void fleet_lower_device_room(const FleetTerm *term, const DeviceList *list,
                             const Calendar *calendar, int step, DeviceAmount *room) {
    if (step < 0)
        return;
    if (calendar->flags[step] & STEP_CLOSED) {
        memset(room, 0, (size_t)list->count * sizeof(DeviceAmount));
        return;
    }
    for (int i = 0; i < calendar->term_count; i++) {
        Ref device = calendar->terms[i] - term->device_columns;

        if (device < (Ref)list->count) {
            int left = DEVICE_WHOLE - (int)NG_MIN(calendar_used(calendar, step, i), DEVICE_WHOLE);
            room[device] = (DeviceAmount)NG_MIN(room[device], left);
        }
    }
}

void fleet_device_room(const FleetTerm *term, const DeviceList *list, const Calendar *calendar,
                       int step, DeviceAmount *room) {
    for (int device = 0; device < list->count; device++)
        room[device] = device_set_has(&list->unavailable, device) ? 0 : DEVICE_WHOLE;
    fleet_lower_device_room(term, list, calendar, step, room);
}

static bool list_carries(const DeviceList *list, const char *property) {
    for (DeviceValue value = {0}; device_list_next_value(list, &value);)
        if (strcmp(value.property, property) == 0)
            return true;
    return false;
}

bool fleet_devices_carry(const Fleet *fleet, const char *property) {
    for (Ref term = fleet->root->terms; term; term = fleet_term(fleet, term)->next) {
        const DeviceList *last = NULL;

        for (Slot slot = 0; fleet_has_devices(fleet, term) && slot < fleet->root->slot_count;
             slot++) {
            const DeviceList *list = fleet_devices(fleet, slot, term);

            if (!list || list == last)
                continue;
            if (list_carries(list, property))
                return true;
            last = list;
            ng_check_interrupts();
        }
    }
    return false;
}
