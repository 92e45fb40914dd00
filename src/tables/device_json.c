#include "tables/device_json.h"

#include "types/resources_datum.h"
#include "tables/later_columns.h"

Jsonb *devices_in_row(const TupleTableSlot *row) {
    int at = later_column(row->tts_tupleDescriptor, LATER_DEVICES);

    return at < 0 || row->tts_isnull[at] ? NULL : DatumGetJsonbP(row->tts_values[at]);
}

static bool is_key(const JsonbValue *key, const char *word) {
    return (size_t)key->val.string.len == strlen(word) &&
           memcmp(key->val.string.val, word, strlen(word)) == 0;
}

static void add_value(DeviceListDraft *draft, const JsonbValue *key, const JsonbValue *json) {
    PropertyValue value;

    if (json_property_value(json, &value))
        device_list_add_value(draft, key->val.string.val, (size_t)key->val.string.len, &value);
}

static void add_device(DeviceListDraft *draft, JsonbContainer *device) {
    JsonbValue *name = json_find(device, DEVICE_NAME_KEY);
    JsonbValue *available = json_find(device, DEVICE_AVAILABLE_KEY);
    JsonMembers members = json_members(device);
    JsonbValue key = {0}, value, element;

    if (!name || name->type != jbvString)
        return;
    device_list_add(draft, name->val.string.val, (size_t)name->val.string.len,
                    !available || available->type != jbvBool || available->val.boolean);
    while (json_members_next(&members, &key, &value)) {
        if (is_key(&key, DEVICE_NAME_KEY) || is_key(&key, DEVICE_AVAILABLE_KEY))
            continue;

        JsonMembers elements =
            json_is_array(&value) ? json_members(value.val.binary.data) : (JsonMembers){0};
        add_value(draft, &key, &value);
        while (json_members_next(&elements, NULL, &element))
            add_value(draft, &key, &element);
    }
}

DeviceList *device_list_from_json(const JsonbValue *array, size_t *size) {
    JsonMembers devices =
        json_is_array(array) ? json_members(array->val.binary.data) : (JsonMembers){0};
    DeviceListDraft draft = {0};
    JsonbValue device;

    while (draft.count < DEVICES_MAX && json_members_next(&devices, NULL, &device))
        if (json_is_object(&device))
            add_device(&draft, device.val.binary.data);
    return device_list_finish(&draft, size);
}

static JsonMembers members_of(Jsonb *document) {
    return JB_ROOT_IS_OBJECT(document) ? json_members(&document->root) : (JsonMembers){0};
}

static const char *text_of(const JsonbValue *string) {
    return ng_copy_text(string->val.string.val, (size_t)string->val.string.len);
}

NodeDevices node_devices_from_json(Jsonb *document) {
    JsonMembers terms = members_of(document);
    NodeDevices devices = {0, NG_NEW(TermDevices, terms.count)};
    JsonbValue term = {0}, list;

    while (json_members_next(&terms, &term, &list))
        devices.items[devices.count++] =
            (TermDevices){text_of(&term), device_list_from_json(&list, &(size_t){0})};
    return devices;
}

/* Zero unless it is a part of one device, or all of it. */
static DeviceAmount amount_of(const JsonbValue *json) {
    Quantity amount;

    if (json->type != jbvNumeric ||
        !quantity_from_numeric(json->val.numeric, &amount, &(NgError){0}))
        return 0;
    return (DeviceAmount)(amount > 0 && amount <= DEVICE_WHOLE ? amount : 0);
}

static DeviceShares read_shares(Jsonb *document, bool *is_well_formed) {
    JsonMembers terms = members_of(document);
    JsonbValue key = {0}, object, name = {0}, amount;
    DeviceShares shares = {0};
    int capacity = 0;

    *is_well_formed = JB_ROOT_IS_OBJECT(document);
    while (json_members_next(&terms, &key, &object)) {
        JsonMembers devices =
            json_is_object(&object) ? json_members(object.val.binary.data) : (JsonMembers){0};
        const char *term = text_of(&key);

        *is_well_formed &= devices.count > 0 && devices.count <= DEVICES_MAX;
        while (devices.taken < DEVICES_MAX && json_members_next(&devices, &name, &amount)) {
            DeviceShare share = {term, text_of(&name), amount_of(&amount)};

            *is_well_formed &= share.amount > 0;
            if (share.amount)
                NG_PUSH(shares.items, shares.count, capacity, share);
        }
    }
    return shares;
}

DeviceShares device_shares_from_json(Jsonb *document) {
    return read_shares(document, &(bool){true});
}

bool device_shares_are_well_formed(Jsonb *document) {
    bool is_well_formed;

    read_shares(document, &is_well_formed);
    return is_well_formed;
}

Jsonb *device_shares_to_json(const DeviceShares *shares) {
    JsonbParseState *state = NULL;
    JsonbValue amount = {.type = jbvNumeric};

    if (!shares->count)
        return NULL;
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    NG_FOREACH (share, shares->items, shares->count) {
        bool is_first = share == shares->items;

        if (is_first || strcmp(share->term, share[-1].term) != 0) {
            if (!is_first)
                pushJsonbValue(&state, WJB_END_OBJECT, NULL);
            json_push_string(&state, WJB_KEY, share->term);
            pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
        }
        if (is_first || share->amount != share[-1].amount)
            amount.val.numeric = quantity_to_numeric(share->amount);
        json_push_string(&state, WJB_KEY, share->device);
        pushJsonbValue(&state, WJB_VALUE, &amount);
    }
    pushJsonbValue(&state, WJB_END_OBJECT, NULL);
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}
