/* The checks and the normal form of nodes.devices. */
#ifndef NODEGROUP_DEVICE_VALUES_H
#define NODEGROUP_DEVICE_VALUES_H

#include "tables/device_json.h"

/*
 * Also keeps each list as long as the capacity of its term. A list that was written sets the
 * capacity. Any other follows it: it loses its unavailable devices and then its last ones, or gains
 * some with the lowest free numbers for names. `previous` is the value that is replaced, or NULL,
 * and a device that does not say whether it is available stays as it was there.
 *
 * Raises NG002 if that drops available devices while a job runs on a numbered one. `node_id` is
 * only read if there is a previous value.
 *
 * `*devices` becomes NULL if there is no list. Call vocabulary_refresh first.
 */
bool node_normalize_devices(int64 node_id, Jsonb **devices, Jsonb *previous, Resources *capacity,
                            NgError *error);

#endif
