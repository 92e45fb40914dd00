/*
 * Devices as the tables hold them. nodes.devices is {"gpus": [{"name": "0", "numa": 0}, ...]},
 * where a device that is not available says so, and allocations.devices is {"gpus": {"0": 1, "3":
 * 0.5}}.
 */
#ifndef NODEGROUP_DEVICE_JSON_H
#define NODEGROUP_DEVICE_JSON_H

#include "pg/json_value.h"

#include "executor/tuptable.h"

#include "core/model/device_list.h"

#define DEVICE_NAME_KEY "name"
#define DEVICE_AVAILABLE_KEY "available"

/* The column of a deformed row of either table, or NULL. */
Jsonb *devices_in_row(const TupleTableSlot *row);

/* These three skip what the tables' checks would refuse, and their results point into nothing. */
DeviceList *device_list_from_json(const JsonbValue *array, size_t *size);
NodeDevices node_devices_from_json(Jsonb *document);
DeviceShares device_shares_from_json(Jsonb *document);

/* Whether the last of those would skip nothing. */
bool device_shares_are_well_formed(Jsonb *document);

/* NULL if there are none. */
Jsonb *device_shares_to_json(const DeviceShares *shares);

#endif
