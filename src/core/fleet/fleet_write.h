/* Changing a fleet. Every change keeps the cached bucket-heaps right. */
#ifndef NODEGROUP_FLEET_WRITE_H
#define NODEGROUP_FLEET_WRITE_H

#include "core/fleet/fleet_codes.h"

/* The root must be zeroed. */
void fleet_create(Fleet *fleet, Instant clock);

typedef struct TermCode {
    Ref term, code;
} TermCode;

typedef struct TermNumber {
    Ref term;
    double number;
} TermNumber;

/* What the table of nodes says of one. The fleet takes over the uses of its codes. */
typedef struct NodeImage {
    int64_t id;
    Ref name, capacity;
    bool available, has_turnaround;
    int64_t turnaround;
    int property_count, scale_count, device_list_count;
    TermCode *properties;
    TermCode *device_lists; /* Each is for another term of the capacity. */
    TermNumber *scales;
} NodeImage;

/*
 * Adds or replaces. A node that was there keeps its calendar and its metrics. The calendar knows
 * devices by their positions, so the caller must replace it if the lists have changed.
 */
Slot fleet_put_node(Fleet *fleet, const NodeImage *node);

/* Whether the node has other lists of devices than the image. */
bool fleet_devices_differ(const Fleet *fleet, Slot slot, const NodeImage *node);

/* Takes over the use of the code, which is zero when nothing is booked. */
void fleet_put_calendar(Fleet *fleet, Slot slot, Ref calendar);

/* Puts these into the node's calendar, beside what is there. */
void fleet_add_bookings(Fleet *fleet, Slot slot, const Booking *bookings, int count);

/* `reported_at` is NaN for a node that never reported. */
void fleet_put_metrics(Fleet *fleet, Slot slot, double reported_at, const TermNumber *metrics,
                       int count);
void fleet_clear_metrics(Fleet *fleet);

/* Frees the metrics that no node has any more. No SavedNode may be waiting to be put back. */
void fleet_drop_unused_metrics(Fleet *fleet);

void fleet_remove(Fleet *fleet, Slot slot);

static inline bool fleet_clock_is_behind(const Fleet *fleet, Instant now) {
    return fleet->root->stability.next_change <= now;
}

/* Brings the columns to `now`, unless they are past it. */
void fleet_advance_clock(Fleet *fleet, Instant now);

#endif
