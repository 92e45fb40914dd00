#include "core/model/device_list.h"

/* A value is stored as its device, its kind, the name of its property and its text. */
#define VALUE_HEAD_BYTES 2

_Static_assert(DEVICES_MAX <= 256, "a position is stored in one byte");

static void append_word(NgText *text, const char *word, size_t length) {
    ng_text_append(text, word, length);
    ng_text_append(text, "", 1);
}

void device_list_add(DeviceListDraft *draft, const char *name, size_t length, bool available) {
    NG_ASSERT(draft->count < DEVICES_MAX);
    if (!available)
        device_set_add(&draft->unavailable, draft->count);
    append_word(&draft->names, name, length);
    draft->count++;
}

void device_list_add_value(DeviceListDraft *draft, const char *property, size_t length,
                           const PropertyValue *value) {
    char head[VALUE_HEAD_BYTES] = {(char)(draft->count - 1), (char)value->kind};

    NG_ASSERT(draft->count > 0);
    ng_text_append(&draft->properties, head, sizeof(head));
    append_word(&draft->properties, property, length);
    append_word(&draft->properties, value->text, (size_t)value->length);
}

DeviceList *device_list_finish(const DeviceListDraft *draft, size_t *size) {
    *size = sizeof(DeviceList) + draft->properties.length + draft->names.length;

    DeviceList *list = ng_alloc(*size);
    list->unavailable = draft->unavailable;
    list->count = draft->count;
    list->properties_size = (uint32_t)draft->properties.length;
    if (draft->properties.length)
        memcpy(list->bytes, draft->properties.data, draft->properties.length);
    if (draft->names.length)
        memcpy(list->bytes + list->properties_size, draft->names.data, draft->names.length);
    return list;
}

static const char *next_word(const char *word) {
    return word + strlen(word) + 1;
}

const char *device_list_name(const DeviceList *list, int device) {
    const char *name = list->bytes + list->properties_size;

    NG_ASSERT(device < list->count);
    while (device--)
        name = next_word(name);
    return name;
}

int device_list_find(const DeviceList *list, const char *name) {
    const char *own = list->bytes + list->properties_size;

    for (int device = 0; device < list->count; device++, own = next_word(own))
        if (strcmp(own, name) == 0)
            return device;
    return -1;
}

bool device_list_next_value(const DeviceList *list, DeviceValue *value) {
    const char *head = value->property ? value->value.text + value->value.length + 1 : list->bytes;

    if (head == list->bytes + list->properties_size)
        return false;

    const char *text = next_word(head + VALUE_HEAD_BYTES);
    *value = (DeviceValue){(unsigned char)head[0],
                           head + VALUE_HEAD_BYTES,
                           {(PropertyKind)head[1], (int)strlen(text), text}};
    return true;
}

bool device_list_amounts(const DeviceList *list, const DeviceShares *of_term,
                         DeviceAmount *amounts) {
    bool has_all = true;

    memset(amounts, 0, (size_t)list->count * sizeof(DeviceAmount));
    NG_FOREACH (share, of_term->items, of_term->count) {
        int device = device_list_find(list, share->device);

        if (device >= 0)
            amounts[device] = share->amount;
        has_all &= device >= 0;
    }
    return has_all;
}

DeviceShares device_list_shares(const DeviceList *list, const char *term,
                                const DeviceAmount *amounts) {
    const char *name = list->bytes + list->properties_size;
    DeviceShares shares = {0, ng_alloc((size_t)list->count * sizeof(DeviceShare))};

    for (int device = 0; device < list->count; device++, name = next_word(name))
        if (amounts[device])
            shares.items[shares.count++] =
                (DeviceShare){term, ng_copy_text(name, strlen(name)), amounts[device]};
    return shares;
}

void device_list_room(const DeviceList *list, const Quantity *used, DeviceAmount *room) {
    for (int device = 0; device < list->count; device++)
        room[device] = device_set_has(&list->unavailable, device)
                           ? 0
                           : (DeviceAmount)(DEVICE_WHOLE - NG_MIN(used[device], DEVICE_WHOLE));
}

const DeviceList *node_devices_find(const NodeDevices *devices, const char *term) {
    NG_FOREACH (item, devices->items, devices->count)
        if (strcmp(item->term, term) == 0)
            return item->list;
    return NULL;
}

Resources node_devices_available(const NodeDevices *devices, const Resources *capacity) {
    Resources left = {0, NG_NEW(ResourceAmount, capacity->count)};

    NG_FOREACH (item, capacity->items, capacity->count) {
        const DeviceList *list = node_devices_find(devices, item->term);
        int missing = list ? device_set_count(&list->unavailable) : 0;

        left.items[left.count++] =
            (ResourceAmount){item->term, item->amount - QUANTITY_ONE * missing};
    }
    return left;
}
