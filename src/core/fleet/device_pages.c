#include "core/fleet/device_pages.h"

void device_pages_open(DevicePages *pages, const Room *room, Ref term, uint32_t block) {
    const Fleet *fleet = room->fleet;
    const FleetTerm *stored = fleet_has_devices(fleet, term) ? fleet_term(fleet, term) : NULL;

    pages->room = room;
    pages->term = term;
    pages->block = block;
    pages->lists = stored ? column_page(fleet->arena, &stored->device_lists, block) : NULL;
    pages->unsettled = pages->lists ? room_unsettled(room, block) : (Mask){0};
    for (pages->count = 0; pages->lists && pages->count < DEVICES_MAX; pages->count++) {
        pages->pages[pages->count] =
            column_page(fleet->arena, fleet_device_column(fleet, stored, pages->count), block);
        if (!pages->pages[pages->count])
            break;
    }
}

static NG_VECTORIZED void count_page(const DeviceAmount *restrict page, int16_t *restrict wholes,
                                     DeviceAmount *restrict fractions) {
    for (int at = 0; at < BLOCK_SLOTS; at++) {
        DeviceAmount fraction = page[at] == DEVICE_WHOLE ? 0 : page[at];

        wholes[at] = (int16_t)(wholes[at] + (page[at] == DEVICE_WHOLE));
        fractions[at] = NG_MAX(fractions[at], fraction);
    }
}

void device_pages_count(const DevicePages *pages, const DeviceSet *group, int16_t *wholes,
                        DeviceAmount *fractions) {
    memset(wholes, 0, BLOCK_SLOTS * sizeof(int16_t));
    memset(fractions, 0, BLOCK_SLOTS * sizeof(DeviceAmount));
    DEVICE_SET_FOREACH (device, *group)
        count_page(pages->pages[device], wholes, fractions);
}

static NG_VECTORIZED void fit_page(const DeviceAmount *restrict page, DeviceAmount size,
                                   DeviceAmount *restrict rooms) {
    for (int at = 0; at < BLOCK_SLOTS; at++) {
        DeviceAmount room = page[at] >= size ? page[at] : INT16_MAX;

        rooms[at] = NG_MIN(rooms[at], room);
    }
}

void device_pages_best_fit(const DevicePages *pages, DeviceAmount size, DeviceAmount *rooms) {
    for (int at = 0; at < BLOCK_SLOTS; at++)
        rooms[at] = INT16_MAX;
    for (int device = 0; device < pages->count; device++)
        fit_page(pages->pages[device], size, rooms);
}
