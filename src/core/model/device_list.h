/*
 * The devices that one resource of one node consists of. A list is an immutable string of bytes
 * with no pointer in it, so the index can keep it as it is. A device is known by its position.
 */
#ifndef NODEGROUP_DEVICE_LIST_H
#define NODEGROUP_DEVICE_LIST_H

#include "core/model/request_part.h"

/* The most devices of one resource on one node. */
#define DEVICES_MAX 256
#define DEVICE_SET_WORDS (DEVICES_MAX / 64)

/* One bit for each position. */
typedef struct DeviceSet {
    uint64_t words[DEVICE_SET_WORDS];
} DeviceSet;

static inline bool device_set_has(const DeviceSet *set, int device) {
    return set->words[device / 64] >> (device % 64) & 1;
}

static inline void device_set_add(DeviceSet *set, int device) {
    set->words[device / 64] |= (uint64_t)1 << (device % 64);
}

static inline DeviceSet device_set_and(DeviceSet a, DeviceSet b) {
    for (int i = 0; i < DEVICE_SET_WORDS; i++)
        a.words[i] &= b.words[i];
    return a;
}

static inline DeviceSet device_set_or(DeviceSet a, DeviceSet b) {
    for (int i = 0; i < DEVICE_SET_WORDS; i++)
        a.words[i] |= b.words[i];
    return a;
}

static inline bool device_set_within(const DeviceSet *a, const DeviceSet *b) {
    uint64_t outside = 0;

    for (int i = 0; i < DEVICE_SET_WORDS; i++)
        outside |= a->words[i] & ~b->words[i];
    return !outside;
}

static inline bool device_set_is_empty(const DeviceSet *set) {
    return device_set_within(set, &(DeviceSet){0});
}

static inline int device_set_count(const DeviceSet *set) {
    int count = 0;

    for (int i = 0; i < DEVICE_SET_WORDS; i++)
        count += __builtin_popcountll(set->words[i]);
    return count;
}

static inline DeviceSet device_set_first(int count) {
    DeviceSet set = {0};

    for (int i = 0; i < DEVICE_SET_WORDS && count > 0; i++, count -= 64)
        set.words[i] = count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
    return set;
}

/* Declares `device`, the position of each member in turn. `break` does not leave the loop. */
#define DEVICE_SET_FOREACH(device, set)                                                            \
    for (int device##_word = 0, (device) = 0; device##_word < DEVICE_SET_WORDS; device##_word++)   \
        for (uint64_t device##_bits = (set).words[device##_word];                                  \
             device##_bits &&                                                                      \
             ((device) = device##_word * 64 + __builtin_ctzll(device##_bits), true);               \
             device##_bits &= device##_bits - 1)

typedef struct DeviceList {
    DeviceSet unavailable;
    int32_t count;
    uint32_t properties_size;
    char bytes[]; /* The values of the properties, and then the names, each ending with a NUL. */
} DeviceList;

/* Starts zeroed. */
typedef struct DeviceListDraft {
    DeviceSet unavailable;
    int count;
    NgText properties, names;
} DeviceListDraft;

void device_list_add(DeviceListDraft *draft, const char *name, size_t length, bool available);

/* Adds a value to the device that was added last. An array is one call for each element. */
void device_list_add_value(DeviceListDraft *draft, const char *property, size_t length,
                           const PropertyValue *value);

DeviceList *device_list_finish(const DeviceListDraft *draft, size_t *size);

/* Takes time in proportion to the position. */
const char *device_list_name(const DeviceList *list, int device);

/* The position of the device of that name, or -1. */
int device_list_find(const DeviceList *list, const char *name);

/* One value of one property of one device. Its texts end with a NUL. */
typedef struct DeviceValue {
    int device;
    const char *property;
    PropertyValue value;
} DeviceValue;

/* Steps through the values, from one that is zeroed. Returns false after the last. */
bool device_list_next_value(const DeviceList *list, DeviceValue *value);

/* Writes an amount for each device. Returns false if the list lacks one that is held. */
bool device_list_amounts(const DeviceList *list, const DeviceShares *of_term,
                         DeviceAmount *amounts);

/* The reverse. The result does not point into the list. */
DeviceShares device_list_shares(const DeviceList *list, const char *term,
                                const DeviceAmount *amounts);

/* Writes what each device has free, given what is used of it. An unavailable one has nothing. */
void device_list_room(const DeviceList *list, const Quantity *used, DeviceAmount *room);

typedef struct TermDevices {
    const char *term;
    const DeviceList *list;
} TermDevices;

/* All the lists of one node. Zeroed, it has none. */
typedef struct NodeDevices {
    int count;
    TermDevices *items;
} NodeDevices;

/* NULL if the node only counts that resource. */
const DeviceList *node_devices_find(const NodeDevices *devices, const char *term);

/* The node's capacity without its unavailable devices. A term keeps its place even at zero. */
Resources node_devices_available(const NodeDevices *devices, const Resources *capacity);

#endif
