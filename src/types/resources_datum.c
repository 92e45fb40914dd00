#include "types/resources_datum.h"

#include "utils/builtins.h"

#include "core/values/resources_packed.h"
#include "pg/json_value.h"

#define USUAL_SIZE 128

Datum resources_to_datum(const Resources *resources) {
    static const char header[VARHDRSZ];
    NgText bytes = {palloc(USUAL_SIZE), 0, USUAL_SIZE};

    ng_text_append(&bytes, header, sizeof(header));
    resources_pack(&bytes, resources);
    SET_VARSIZE(bytes.data, bytes.length);
    return PointerGetDatum(bytes.data);
}

Resources resources_from_datum(Datum datum) {
    struct varlena *stored = PG_DETOAST_DATUM_PACKED(datum);
    Resources resources;
    NgError error = {0};

    if (!resources_unpack(VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored), &resources, &error))
        ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED), errmsg("%s", error.message));
    return resources;
}

Numeric quantity_to_numeric(Quantity quantity) {
    NgText digits = {0};

    if (quantity_magnitude(quantity) <= PG_INT64_MAX && (int64)quantity % 1000 == 0)
        return int64_to_numeric((int64)quantity / 1000);
    quantity_print_plain(&digits, quantity);
    return DatumGetNumeric(DirectFunctionCall3(numeric_in, CStringGetDatum(digits.data),
                                               ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

bool quantity_from_numeric(Numeric number, Quantity *result, NgError *error) {
    char *digits = numeric_normalize(number);
    return quantity_parse(digits, strlen(digits), result, error);
}

bool quantity_from_json(const JsonbValue *value, Quantity *result, NgError *error) {
    if (value->type == jbvNumeric)
        return quantity_from_numeric(value->val.numeric, result, error);
    if (value->type == jbvString)
        return quantity_parse(value->val.string.val, value->val.string.len, result, error);
    ng_fail(error, NG_INVALID, "JSON value %s is not a quantity", json_excerpt(value));
    return ng_hint(error, "Write a number, or a string with a unit such as \"32GiB\".");
}

bool resources_from_json(const JsonbValue *value, Resources *result, NgError *error) {
    JsonbValue scalar, key = {0}, amount;

    if (value->type == jbvBinary && JsonbExtractScalar(value->val.binary.data, &scalar))
        value = &scalar;
    if (value->type == jbvString)
        return resources_parse(value->val.string.val, value->val.string.len, result, error);
    if (!json_is_object(value)) {
        ng_fail(error, NG_INVALID, "JSON value %s is not a set of resources", json_excerpt(value));
        return ng_hint(error, "Write an object such as {\"cpus\": 8, \"memory\": \"32GiB\"}.");
    }

    JsonMembers members = json_members(value->val.binary.data);
    if (!resources_check_count(members.count, error))
        return false;
    *result = (Resources){.count = members.count, .items = NG_NEW(ResourceAmount, members.count)};
    for (ResourceAmount *item = result->items; json_members_next(&members, &key, &amount); item++) {
        item->term = ng_copy_text(key.val.string.val, key.val.string.len);
        if (!quantity_from_json(&amount, &item->amount, error)) {
            error->detail = ng_format("It is the amount of \"%s\".",
                                      ng_excerpt(item->term, strlen(item->term)));
            return false;
        }
    }
    return resources_normalize(result, error);
}

Jsonb *resources_to_jsonb(const Resources *resources) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (int i = 0; i < resources->count; i++) {
        const ResourceAmount *item = &resources->items[i];
        JsonbValue amount = {.type = jbvNumeric, .val.numeric = quantity_to_numeric(item->amount)};
        json_push_string(&state, WJB_KEY, item->term);
        pushJsonbValue(&state, WJB_VALUE, &amount);
    }
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}
