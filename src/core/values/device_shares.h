/* Which devices of its node an allocation holds, and how much of each. */
#ifndef NODEGROUP_DEVICE_SHARES_H
#define NODEGROUP_DEVICE_SHARES_H

#include "core/values/quantity.h"

/* An amount of one device, in thousandths as a Quantity is. */
typedef int16_t DeviceAmount;
#define DEVICE_WHOLE 1000

typedef struct DeviceShare {
    const char *term, *device;
    DeviceAmount amount;
} DeviceShare;

/* Zeroed, it is empty. No device comes twice, and those of one term lie together. */
typedef struct DeviceShares {
    int count;
    DeviceShare *items;
} DeviceShares;

/* Those of one term, and all the others. The first result points into `shares`. */
DeviceShares device_shares_of(const DeviceShares *shares, const char *term);
DeviceShares device_shares_without(const DeviceShares *shares, const char *term);

/* The two have no term in common. The result shares their texts. */
DeviceShares device_shares_join(const DeviceShares *a, const DeviceShares *b);

DeviceShares device_shares_copy(const DeviceShares *shares);

Quantity device_shares_sum(const DeviceShares *shares, const char *term);

/* How much is held of the device that `like` names. */
DeviceAmount device_shares_amount(const DeviceShares *shares, const DeviceShare *like);

/* Whether `b` holds at least as much of each device as `a` does. */
bool device_shares_within(const DeviceShares *a, const DeviceShares *b);

/* A total order for shares whose items come in the same order, as they do from a table. */
int device_shares_compare(const DeviceShares *a, const DeviceShares *b);

static inline bool device_shares_equal(const DeviceShares *a, const DeviceShares *b) {
    return a->count == b->count && device_shares_within(a, b) && device_shares_within(b, a);
}

#endif
