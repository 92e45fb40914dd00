#include "core/values/device_shares.h"

DeviceShares device_shares_of(const DeviceShares *shares, const char *term) {
    DeviceShares found = {0};

    NG_FOREACH (share, shares->items, shares->count)
        if (strcmp(share->term, term) == 0 && !found.count++)
            found.items = share;
    return found;
}

DeviceShares device_shares_without(const DeviceShares *shares, const char *term) {
    DeviceShares rest = {0, NG_NEW(DeviceShare, shares->count)};

    NG_FOREACH (share, shares->items, shares->count)
        if (strcmp(share->term, term) != 0)
            rest.items[rest.count++] = *share;
    return rest;
}

DeviceShares device_shares_join(const DeviceShares *a, const DeviceShares *b) {
    if (!a->count || !b->count)
        return a->count ? *a : *b;

    DeviceShares both = {a->count + b->count, NG_NEW(DeviceShare, a->count + b->count)};
    memcpy(both.items, a->items, (size_t)a->count * sizeof(DeviceShare));
    memcpy(both.items + a->count, b->items, (size_t)b->count * sizeof(DeviceShare));
    return both;
}

DeviceShares device_shares_copy(const DeviceShares *shares) {
    DeviceShares copy = {0, shares->count ? NG_NEW(DeviceShare, shares->count) : NULL};

    NG_FOREACH (share, shares->items, shares->count)
        copy.items[copy.count++] =
            (DeviceShare){ng_copy_text(share->term, strlen(share->term)),
                          ng_copy_text(share->device, strlen(share->device)), share->amount};
    return copy;
}

Quantity device_shares_sum(const DeviceShares *shares, const char *term) {
    DeviceShares own = device_shares_of(shares, term);
    Quantity sum = 0;

    NG_FOREACH (share, own.items, own.count)
        sum += share->amount;
    return sum;
}

DeviceAmount device_shares_amount(const DeviceShares *shares, const DeviceShare *like) {
    NG_FOREACH (share, shares->items, shares->count)
        if (strcmp(share->device, like->device) == 0 && strcmp(share->term, like->term) == 0)
            return share->amount;
    return 0;
}

bool device_shares_within(const DeviceShares *a, const DeviceShares *b) {
    NG_FOREACH (share, a->items, a->count)
        if (device_shares_amount(b, share) < share->amount)
            return false;
    return true;
}

int device_shares_compare(const DeviceShares *a, const DeviceShares *b) {
    int order = NG_COMPARE(a->count, b->count);

    for (int i = 0; i < a->count && !order; i++) {
        order = strcmp(a->items[i].term, b->items[i].term);
        order = order ? order : strcmp(a->items[i].device, b->items[i].device);
        order = order ? order : NG_COMPARE(a->items[i].amount, b->items[i].amount);
    }
    return order;
}
