#include "index/copies/decoder.h"

#include <math.h>

#include "common/hashfn.h"
#include "utils/builtins.h"

#include "tables/device_json.h"
#include "types/resources_datum.h"

#define MEMO_NUMBERS 8192
#define MEMO_NUMBER_BYTES 16

/* Short texts are compared faster without a call. */
static inline bool has_text(const DictionaryEntry *entry, const char *text, size_t length) {
    if (entry->length != length)
        return false;
    if (length < 4 || length > 8)
        return memcmp(entry->bytes, text, length) == 0;
    return memcmp(entry->bytes, text, 4) == 0 &&
           memcmp(entry->bytes + length - 4, text + length - 4, 4) == 0;
}

static inline TermMemoEntry *recall(Fleet *fleet, TermMemo *memo, uint32 place, const char *name,
                                    size_t length) {
    TermMemoEntry *entry = &memo->places[place % MEMO_TERMS];

    if (!entry->name || !has_text(entry->name, name, length)) {
        entry->term = (memo->names_metrics ? fleet_add_metric : fleet_add_term)(
            fleet, ng_copy_lower(name, length), length);
        entry->name = fleet_entry(fleet, fleet_term(fleet, entry->term)->name);
    }
    return entry;
}

static TermMemoEntry *recall_key(Fleet *fleet, TermMemo *memo, const JsonMembers *members,
                                 const JsonbValue *key) {
    /* Objects with different numbers of keys use different places, and so evict nothing. */
    return recall(fleet, memo, members->count * (members->count - 1) / 2 + members->taken,
                  key->val.string.val, (size_t)key->val.string.len);
}

/* Returns zero for a value that counts as absent, such as null or an empty string. */
static Ref acquire_scalar(Fleet *fleet, const JsonbValue *json) {
    PropertyValue value;

    return json_property_value(json, &value) ? fleet_acquire_value(fleet, &value) : 0;
}

Ref decode_property(Fleet *fleet, const JsonbValue *json) {
    if (!json_is_array(json))
        return acquire_scalar(fleet, json);

    JsonMembers members = json_members(json->val.binary.data);
    Ref *elements = ng_alloc(members.count * sizeof(Ref));
    JsonbValue element;
    int count = 0;
    while (json_members_next(&members, NULL, &element)) {
        elements[count] = acquire_scalar(fleet, &element);
        count += elements[count] != 0;
    }
    return fleet_acquire_array(fleet, elements, count);
}

static Ref acquire_memoized(Fleet *fleet, TermMemoEntry *entry, const JsonbValue *json) {
    DictionaryEntry *last = dictionary_entry(fleet->arena, entry->value);

    if (json->type != jbvString)
        return decode_property(fleet, json);
    if (entry->value && has_text(last, json->val.string.val, (size_t)json->val.string.len)) {
        last->uses++;
        return entry->value;
    }
    fleet_release(fleet, entry->value);
    entry->value = acquire_scalar(fleet, json);
    return fleet_retain(fleet, entry->value);
}

void decode_properties(Decoder *decoder, JsonMembers properties, NodeImage *node) {
    Fleet *fleet = decoder->fleet;
    JsonbValue key = {0}, value;

    node->properties = ng_alloc(properties.count * sizeof(TermCode));
    while (json_members_next(&properties, &key, &value)) {
        TermMemoEntry *entry = recall_key(fleet, &decoder->properties, &properties, &key);
        TermCode property = {entry->term, acquire_memoized(fleet, entry, &value)};
        if (property.code)
            node->properties[node->property_count++] = property;
    }
}

/*
 * Converts as the cast to float8 does, but gives NaN where that fails. The cast prints and parses
 * the number, which would double the time to load metrics, so the last results are kept.
 */
static double number_to_double(Numeric number) {
    static struct {
        char stored[MEMO_NUMBER_BYTES];
        double value;
    } memo[MEMO_NUMBERS];
    size_t size = VARSIZE_ANY(number);
    uint32 place = hash_bytes((const unsigned char *)number, (int)size) % MEMO_NUMBERS;
    bool fits = size <= MEMO_NUMBER_BYTES;

    /* The bytes begin with their own count, so no number is a prefix of another. */
    if (fits && memcmp(memo[place].stored, number, size) == 0)
        return memo[place].value;

    double value =
        DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(number)));
    value = isfinite(value) ? value : NAN;
    if (fits) {
        memcpy(memo[place].stored, number, size);
        memo[place].value = value;
    }
    return value;
}

TermNumber *decode_numbers(Fleet *fleet, TermMemo *memo, JsonMembers members, int *count) {
    *count = 0;
    if (!members.count)
        return NULL;

    TermNumber *numbers = ng_alloc(members.count * sizeof(TermNumber));
    JsonbValue key = {0}, value;

    while (json_members_next(&members, &key, &value)) {
        if (value.type != jbvNumeric && value.type != jbvBool)
            continue;
        numbers[(*count)++] = (TermNumber){
            recall_key(fleet, memo, &members, &key)->term,
            value.type == jbvBool ? value.val.boolean : number_to_double(value.val.numeric)};
    }
    return numbers;
}

const AmountsMemo *decode_amounts(Decoder *decoder, Datum datum) {
    AmountsMemo *memo = &decoder->amounts;
    struct varlena *stored = PG_DETOAST_DATUM_PACKED(datum);
    size_t size = VARSIZE_ANY(stored);
    if (size == memo->size && memcmp(stored, memo->stored, size) == 0)
        return memo;

    Resources resources = resources_from_datum(PointerGetDatum(stored));
    memo->size = size <= MEMO_BYTES ? size : 0;
    memcpy(memo->stored, stored, memo->size);
    memo->items = MemoryContextAlloc(decoder->context, resources.count * sizeof(TermAmount));
    memo->count = 0;
    memo->cpus = quantity_to_double(resources_amount(&resources, "cpus"));
    for (int i = 0; i < resources.count; i++) {
        const ResourceAmount *item = &resources.items[i];

        if (item->amount <= 0)
            continue;

        const TermMemoEntry *entry =
            recall(decoder->fleet, &decoder->resources, (uint32)(resources.count * 8 + i),
                   item->term, strlen(item->term));
        memo->items[memo->count++] = (TermAmount){item->amount, entry->term};
    }
    return memo;
}

static void forget_devices(Decoder *decoder) {
    NG_FOREACH (list, decoder->devices.lists, decoder->devices.count)
        fleet_release(decoder->fleet, list->code);
    ng_free(decoder->devices.stored);
    ng_free(decoder->devices.lists);
}

static void memoize_devices(Decoder *decoder, Jsonb *stored) {
    JsonMembers terms = JB_ROOT_IS_OBJECT(stored) ? json_members(&stored->root) : (JsonMembers){0};
    DevicesMemo *memo = &decoder->devices;
    JsonbValue key = {0}, value;

    forget_devices(decoder);
    *memo = (DevicesMemo){
        memcpy(MemoryContextAlloc(decoder->context, VARSIZE(stored)), stored, VARSIZE(stored)), 0,
        MemoryContextAlloc(decoder->context, terms.count * sizeof(TermCode))};
    while (json_members_next(&terms, &key, &value)) {
        size_t size;
        const DeviceList *list = device_list_from_json(&value, &size);

        memo->lists[memo->count++] =
            (TermCode){fleet_add_term(decoder->fleet, key.val.string.val, key.val.string.len),
                       fleet_acquire_devices(decoder->fleet, list, size)};
    }
}

void decode_devices(Decoder *decoder, Jsonb *stored, const AmountsMemo *capacity, NodeImage *node) {
    const DevicesMemo *memo = &decoder->devices;

    if (!memo->stored || VARSIZE(memo->stored) != VARSIZE(stored) ||
        memcmp(memo->stored, stored, VARSIZE(stored)) != 0)
        memoize_devices(decoder, stored);
    node->device_lists = ng_alloc(memo->count * sizeof(TermCode));
    NG_FOREACH (list, memo->lists, memo->count)
        NG_FOREACH (total, capacity->items, capacity->count)
            if (total->term == list->term)
                node->device_lists[node->device_list_count++] =
                    (TermCode){list->term, fleet_retain(decoder->fleet, list->code)};
}

void decoder_end(Decoder *decoder) {
    for (int i = 0; i < MEMO_TERMS; i++)
        if (decoder->properties.places[i].value)
            fleet_release(decoder->fleet, decoder->properties.places[i].value);
    forget_devices(decoder);
}
