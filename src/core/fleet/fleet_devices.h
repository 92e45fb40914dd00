/*
 * The devices of a fleet's nodes. Each position in a resource's lists is a term of its own in the
 * calendars, and has a column of what is free on it at the clock.
 */
#ifndef NODEGROUP_FLEET_DEVICES_H
#define NODEGROUP_FLEET_DEVICES_H

#include "core/devices/device_pieces.h"
#include "core/fleet/fleet.h"

static inline bool fleet_has_devices(const Fleet *fleet, Ref term) {
    return term && fleet_term(fleet, term)->device_nodes;
}

/* NULL if the node only counts the resource. `term` may be zero. */
static inline const DeviceList *fleet_devices(const Fleet *fleet, Slot slot, Ref term) {
    Ref code = fleet_has_devices(fleet, term)
                   ? column_word(fleet->arena, &fleet_term(fleet, term)->device_lists, slot)
                   : 0;
    return code ? (const DeviceList *)fleet_entry(fleet, code)->bytes : NULL;
}

/* The column of DeviceAmounts for one position. It is zero where a node has no such device. */
static inline Column *fleet_device_column(const Fleet *fleet, const FleetTerm *term, int device) {
    return (Column *)arena_at(fleet->arena, term->device_columns) + device;
}

/* Returns the share, followed by a calendar term for each of the devices that the node has. */
const TermAmount *fleet_share_with_devices(const Fleet *fleet, Slot slot, const TermAmount *share,
                                           int *count, const DeviceShares *devices);

/* The name of a calendar's term, which for a device is like gpus[3]. */
const char *fleet_calendar_term_name(const Fleet *fleet, Ref term);

/* Writes what each available device has free in the step. Other devices have nothing. */
void fleet_device_room(const FleetTerm *term, const DeviceList *list, const Calendar *calendar,
                       int step, DeviceAmount *room);

/* Lowers what `room` holds to what is free in the step. */
void fleet_lower_device_room(const FleetTerm *term, const DeviceList *list,
                             const Calendar *calendar, int step, DeviceAmount *room);

static inline Quantity device_room_sum(const DeviceList *list, const DeviceAmount *room) {
    int sum = 0;

    for (int device = 0; device < list->count; device++)
        sum += room[device];
    return sum;
}

/* The largest share that fits, if any of the devices will do. */
static inline Quantity device_room_largest(const DeviceList *list, const DeviceAmount *room) {
    DeviceSet all = device_set_first(list->count);

    return device_largest_share(room, &(DeviceGroups){1, &all});
}

/* Whether any device has a value for the property. It reads the lists until it finds one. */
bool fleet_devices_carry(const Fleet *fleet, const char *property);

#endif
