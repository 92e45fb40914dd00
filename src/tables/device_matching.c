/*
 * Recognizes a node's devices in a list without names. Devices are of one kind if they agree in all
 * that both lists say, where one of them may say it of the whole node. Each kind keeps its order,
 * and if it has become fewer, it has lost its unavailable devices and then its last ones.
 */
#include "tables/device_json.h"

#include "core/base/name_table.h"
#include "pg/result_row.h"
#include "tables/booking_tables.h"

typedef struct ListedDevice {
    Jsonb *json;
    bool available;
    int kind;
    int former; /* In the new list, its position in the old one, or -1. */
} ListedDevice;

typedef struct ComparedList {
    Jsonb *node_properties;
    int count;
    ListedDevice *items;
} ComparedList;

static ComparedList read_list(Jsonb *list, Jsonb *node_properties) {
    if (!JB_ROOT_IS_ARRAY(list) || JB_ROOT_IS_SCALAR(list) || JB_ROOT_COUNT(list) > DEVICES_MAX + 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("devices must be a list of at most %d", DEVICES_MAX));

    JsonMembers members = json_members(&list->root);
    ComparedList read = {node_properties, 0, NG_NEW(ListedDevice, members.count)};

    for (JsonbValue item; json_members_next(&members, NULL, &item);) {
        Jsonb *json = JsonbValueToJsonb(&item);
        const JsonbValue *available = json_find(&json->root, DEVICE_AVAILABLE_KEY);

        read.items[read.count++] = (ListedDevice){
            .json = json,
            .available = !available || available->type != jbvBool || available->val.boolean,
            .former = -1};
    }
    return read;
}

static void add_keys(NameTable *keys, const ComparedList *list) {
    NG_FOREACH (device, list->items, list->count) {
        JsonMembers members = json_members(&device->json->root);

        for (JsonbValue key, value; members.has_keys && json_members_next(&members, &key, &value);)
            name_table_intern(keys, key.val.string.val, (size_t)key.val.string.len);
    }
}

/* A node that has several values says nothing of any one device. */
static bool says(const ComparedList *list, const char *key) {
    const JsonbValue *of_node = json_find(&list->node_properties->root, key);

    NG_FOREACH (device, list->items, list->count)
        if (json_find(&device->json->root, key))
            return true;
    return of_node && !json_is_array(of_node);
}

static TermList shared_keys(const ComparedList *old, const ComparedList *new) {
    NameTable keys = {0};

    add_keys(&keys, old);
    add_keys(&keys, new);

    TermList shared = {0, NG_NEW(const char *, keys.count)};
    NG_FOREACH (key, keys.items, keys.count) {
        ng_check_interrupts();
        if (strcmp(key->text, DEVICE_NAME_KEY) != 0 &&
            strcmp(key->text, DEVICE_AVAILABLE_KEY) != 0 && says(old, key->text) &&
            says(new, key->text))
            shared.names[shared.count++] = key->text;
    }
    return shared;
}

/* A kind's name is the JSON text of its values. */
static void set_kinds(ComparedList *list, TermList keys, NameTable *kinds) {
    StringInfoData name;

    initStringInfo(&name);
    NG_FOREACH (device, list->items, list->count) {
        ng_check_interrupts();
        resetStringInfo(&name);
        NG_FOREACH (key, keys.names, keys.count) {
            JsonbValue *value = json_find(&device->json->root, *key);

            value = value ? value : json_find(&list->node_properties->root, *key);
            if (value && value->type == jbvNumeric)
                appendStringInfoString(&name, numeric_normalize(value->val.numeric));
            else if (value)
                JsonbToCString(&name, &JsonbValueToJsonb(value)->root, 0);
            appendStringInfoChar(&name, ',');
        }
        device->kind = name_table_intern(kinds, name.data, (size_t)name.len);
    }
}

static int count_kind(const ComparedList *list, int kind, bool only_available) {
    int count = 0;

    NG_FOREACH (device, list->items, list->count)
        count += device->kind == kind && (device->available || !only_available);
    return count;
}

/* Adds to `in_doubt` the names of the old devices whose place rests on a guess of which went. */
static void match_kind(const ComparedList *old, ComparedList *new, int kind, TermList *in_doubt) {
    int wanted = count_kind(new, kind, false), available = count_kind(old, kind, true);
    int available_left = Min(available, wanted), unavailable_left = wanted - available_left;
    bool is_guess = wanted && wanted < count_kind(old, kind, false) && wanted != available;
    bool may_follow_lost = wanted < available;
    ListedDevice *next = new->items;

    NG_FOREACH (device, old->items, old->count) {
        if (device->kind != kind)
            continue;

        const JsonbValue *name = json_find(&device->json->root, DEVICE_NAME_KEY);
        int *left = device->available ? &available_left : &unavailable_left;

        may_follow_lost |= !device->available;
        if (is_guess && may_follow_lost && name && name->type == jbvString)
            in_doubt->names[in_doubt->count++] =
                pnstrdup(name->val.string.val, (size_t)name->val.string.len);
        if (!*left)
            continue;
        --*left;
        while (next->kind != kind)
            next++;
        next++->former = (int)(device - old->items);
    }
}

PG_FUNCTION_INFO_V1(nodegroup_match_devices);
Datum nodegroup_match_devices(PG_FUNCTION_ARGS) {
    ComparedList old = read_list(PG_GETARG_JSONB_P(0), PG_GETARG_JSONB_P(1));
    ComparedList new = read_list(PG_GETARG_JSONB_P(2), PG_GETARG_JSONB_P(3));
    TermList keys = shared_keys(&old, &new), in_doubt = {0, NG_NEW(const char *, old.count)};
    NameTable kinds = {0};

    set_kinds(&old, keys, &kinds);
    set_kinds(&new, keys, &kinds);
    for (int kind = 0; kind < kinds.count; kind++)
        match_kind(&old, &new, kind, &in_doubt);

    InitMaterializedSRF(fcinfo, 0);
    for (int at = 0; at < new.count; at++) {
        int former = new.items[at].former;
        bool is_new = former < 0;
        Datum values[] = {Int32GetDatum(at + 1), PointerGetDatum(new.items[at].json),
                          PointerGetDatum(is_new ? NULL : old.items[former].json),
                          Int32GetDatum(former + 1), at ? 0 : term_list_to_array(&in_doubt)};
        bool nulls[] = {false, false, is_new, is_new, at > 0 || !in_doubt.count};

        result_row_put((ReturnSetInfo *)fcinfo->resultinfo, values, nulls, lengthof(values));
    }
    return (Datum)0;
}
