/* Entering names and values into a fleet's dictionary, which counts the uses of each code. */
#ifndef NODEGROUP_FLEET_CODES_H
#define NODEGROUP_FLEET_CODES_H

#include "core/fleet/fleet_devices.h"

/* These find or add. The name is in lower case. The second's result may only name metrics. */
Ref fleet_add_term(Fleet *fleet, const char *name, size_t length);
Ref fleet_add_metric(Fleet *fleet, const char *name, size_t length);

/* These give the caller a use of a code. An array takes over its elements' uses. */
Ref fleet_acquire_value(Fleet *fleet, const PropertyValue *value);
Ref fleet_acquire_array(Fleet *fleet, Ref *elements, int count);
Ref fleet_acquire_capacity(Fleet *fleet, const TermAmount *amounts, int count);
Ref fleet_acquire_name(Fleet *fleet, const char *name, size_t length);
Ref fleet_acquire_devices(Fleet *fleet, const DeviceList *list, size_t size);
Ref fleet_acquire_calendar(Fleet *fleet, const Booking *bookings, int count);
Ref fleet_acquire_spliced(Fleet *fleet, Ref old, Ref patch, Span stretch, Instant cutoff);
Ref fleet_acquire_extended(Fleet *fleet, Ref old, const Booking *bookings, int count);

/* Both ignore zero. */
Ref fleet_retain(Fleet *fleet, Ref code);
void fleet_release(Fleet *fleet, Ref code);

#endif
