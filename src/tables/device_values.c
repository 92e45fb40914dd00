#include "tables/device_values.h"

#include "utils/builtins.h"

#include "core/base/name_table.h"
#include "pg/query.h"
#include "pg/restore.h"
#include "tables/booking_tables.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"

#define DEVICE_NAME_MAX_BYTES 255

#define LIST_HINT                                                                                  \
    "Write a list such as [{\"name\": \"0\", \"gpu_type\": \"a100\"}, {\"name\": \"1\"}]."

typedef struct WrittenDevice {
    const char *name;
    bool available;
    Jsonb *properties; /* May be NULL. */
} WrittenDevice;

typedef struct WrittenList {
    int64 node_id;
    const char *term;
    const DeviceList *previous; /* May be NULL. */
    int count;
    WrittenDevice items[DEVICES_MAX];
    NameTable names; /* It keeps those of devices that were dropped, too. */
    NgError *error;
} WrittenList;

static bool refuse(const WrittenList *list, const char *what, const JsonbValue *value) {
    ng_fail(list->error, NG_INVALID, "invalid %s for the devices of \"%s\": %s", what, list->term,
            json_excerpt(value));
    return ng_hint(list->error, "%s", LIST_HINT);
}

static bool check_count(const WrittenList *list, Quantity amount) {
    NgText digits = {0};

    if (amount <= DEVICES_MAX * QUANTITY_ONE && amount % QUANTITY_ONE == 0)
        return true;
    quantity_print_plain(&digits, amount);
    ng_fail(list->error, amount % QUANTITY_ONE ? NG_INVALID : NG_LIMIT,
            "%s=%s cannot be made into devices", list->term, digits.data);
    return ng_hint(list->error, "A node has a whole number of them, at most %d of one resource.",
                   DEVICES_MAX);
}

static bool read_name(WrittenList *list, const JsonbValue *json, WrittenDevice *device) {
    PropertyValue name;

    if (json->type == jbvBool || !json_property_value(json, &name) ||
        name.length > DEVICE_NAME_MAX_BYTES)
        return refuse(list, "name", json);
    device->name = pnstrdup(name.text, name.length);
    return true;
}

static bool was_available(const WrittenList *list, const char *name) {
    int device = list->previous ? device_list_find(list->previous, name) : -1;

    return device < 0 || !device_set_has(&list->previous->unavailable, device);
}

static bool read_device(WrittenList *list, const JsonbValue *json) {
    WrittenDevice device = {.name = psprintf("%d", list->count)};
    JsonbValue key = {0}, value, available = {.type = jbvNull};
    JsonbParseState *state = NULL;

    if (!json_is_object(json))
        return refuse(list, "item", json);
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (JsonMembers members = json_members(json->val.binary.data);
         json_members_next(&members, &key, &value);) {
        const char *word = ng_copy_lower(key.val.string.val, (size_t)key.val.string.len);

        if (strcmp(word, DEVICE_AVAILABLE_KEY) == 0) {
            available = value;
        } else if (strcmp(word, DEVICE_NAME_KEY) != 0) {
            pushJsonbValue(&state, WJB_KEY, &key);
            pushJsonbValue(&state, WJB_VALUE, &value);
        } else if (!read_name(list, &value, &device)) {
            return false;
        }
    }
    if (available.type != jbvNull && available.type != jbvBool)
        return refuse(list, "value of \"available\"", &available);
    if (name_table_intern(&list->names, device.name, strlen(device.name)) < list->count)
        return ng_fail(list->error, NG_INVALID, "two devices of \"%s\" are named \"%s\"",
                       list->term, device.name);
    device.available =
        available.type == jbvBool ? available.val.boolean : was_available(list, device.name);
    device.properties = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
    if (!node_normalize_document(&device.properties, DOCUMENT_PROPERTIES, NULL, list->error))
        return false;
    list->items[list->count++] = device;
    return true;
}

static bool read_list(WrittenList *list, const JsonbValue *json) {
    JsonbValue device;

    if (!json_is_array(json))
        return refuse(list, "list", json);

    JsonMembers devices = json_members(json->val.binary.data);
    if (!check_count(list, devices.count * QUANTITY_ONE))
        return false;
    while (json_members_next(&devices, NULL, &device))
        if (!read_device(list, &device))
            return false;
    return true;
}

/* A capacity does not say which devices are gone. The check belongs to the booking layer above. */
static void refuse_cut_under_jobs(const WrittenList *list) {
    static SqlQuery refusal = {"SELECT nodegroup._refuse_booked_numbers($1, $2, $3, true)",
                               {INT8OID, TEXTOID, TEXTARRAYOID}};
    TermList names = {0, NG_NEW(const char *, list->count)};

    NG_FOREACH (device, list->items, list->count)
        names.names[names.count++] = device->name;
    query_run(&refusal, (QueryRun){.values = (Datum[]){Int64GetDatum(list->node_id),
                                                       CStringGetTextDatum(list->term),
                                                       term_list_to_array(&names)}});
}

static void resize(WrittenList *list, int count) {
    for (int at = list->count - 1; at >= 0 && list->count > count; at--)
        if (!list->items[at].available)
            memmove(&list->items[at], &list->items[at + 1],
                    (--list->count - at) * sizeof(WrittenDevice));
    if (count && list->count > count)
        refuse_cut_under_jobs(list);
    list->count = Min(list->count, count);
    for (int number = 0; list->count < count; number++) {
        const char *name = psprintf("%d", number);

        if (name_table_find(&list->names, name, strlen(name)) < 0)
            list->items[list->count++] = (WrittenDevice){name, true};
    }
}

static void push_device(JsonbParseState **state, const WrittenDevice *device) {
    JsonMembers members =
        device->properties ? json_members(&device->properties->root) : (JsonMembers){0};
    JsonbValue key = {0}, value;

    pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
    while (json_members_next(&members, &key, &value)) {
        pushJsonbValue(state, WJB_KEY, &key);
        pushJsonbValue(state, WJB_VALUE, &value);
    }
    json_push_string(state, WJB_KEY, DEVICE_NAME_KEY);
    json_push_string(state, WJB_VALUE, device->name);
    if (!device->available) {
        json_push_string(state, WJB_KEY, DEVICE_AVAILABLE_KEY);
        pushJsonbValue(state, WJB_VALUE, &(JsonbValue){.type = jbvBool, .val.boolean = false});
    }
    pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

static const char *resource_named(const char *name, size_t length) {
    const char *term = ng_copy_lower(name, length);
    const TermAlias *alias = restore_is_loading() ? NULL : vocabulary_alias_as(term, TERM_RESOURCE);

    return alias ? pstrdup(alias->term) : term;
}

static bool are_equal(JsonbValue *a, JsonbValue *b) {
    return compareJsonbContainers(&JsonbValueToJsonb(a)->root, &JsonbValueToJsonb(b)->root) == 0;
}

/* A list that was written sets the capacity. Any other is cut or lengthened to it. */
static bool settle_length(WrittenList *list, bool is_written, Resources *capacity) {
    Quantity amount = resources_amount(capacity, list->term);
    ResourceAmount change = {list->term, list->count * QUANTITY_ONE - amount};
    Resources before = *capacity, added = {1, &change};

    if (is_written)
        return !change.amount || (resources_normalize(&added, list->error) &&
                                  resources_add(&before, &added, capacity, list->error));
    if (!check_count(list, amount))
        return false;
    resize(list, (int)(amount / QUANTITY_ONE));
    return true;
}

bool node_normalize_devices(int64 node_id, Jsonb **devices, Jsonb *previous, Resources *capacity,
                            NgError *error) {
    JsonbValue root = json_root(*devices), key = {0}, json;
    JsonbParseState *state = NULL;
    NameTable terms = {0};

    if (!json_is_object(&root))
        return ng_fail(error, NG_INVALID,
                       "devices must be an object with a list for each resource, not %s",
                       json_excerpt(&root));

    JsonMembers members = json_members(&(*devices)->root);
    if (!resources_check_count(members.count, error))
        return false;
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    while (json_members_next(&members, &key, &json)) {
        const char *term = resource_named(key.val.string.val, (size_t)key.val.string.len);
        JsonbValue *before = previous ? json_find(&previous->root, term) : NULL;
        WrittenList list = {.node_id = node_id,
                            .term = term,
                            .previous = before ? device_list_from_json(before, &(size_t){0}) : NULL,
                            .error = error};

        if (name_table_intern(&terms, term, strlen(term)) < members.taken - 1)
            return ng_fail(error, NG_INVALID, "the devices of \"%s\" are given more than once",
                           term);
        if (!read_list(&list, &json) ||
            !settle_length(&list, !before || !are_equal(before, &json), capacity))
            return false;
        json_push_string(&state, WJB_KEY, term);
        pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
        NG_FOREACH (device, list.items, list.count)
            push_device(&state, device);
        pushJsonbValue(&state, WJB_END_ARRAY, NULL);
    }
    *devices = terms.count ? JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)) : NULL;
    return true;
}

PG_FUNCTION_INFO_V1(nodegroup_resource_named);
Datum nodegroup_resource_named(PG_FUNCTION_ARGS) {
    const text *name = PG_GETARG_TEXT_PP(0);

    vocabulary_refresh();
    PG_RETURN_TEXT_P(cstring_to_text(resource_named(VARDATA_ANY(name), VARSIZE_ANY_EXHDR(name))));
}
