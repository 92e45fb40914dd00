/* Arithmetic, comparison and hashing of resources. */
#include "types/resources_datum.h"

#include "utils/builtins.h"

typedef bool (*Arithmetic)(const Resources *, const Resources *, Resources *, NgError *);

static Datum calculate(Arithmetic arithmetic, Resources a, Resources b) {
    Resources result;
    NgError error = {0};

    if (!arithmetic(&a, &b, &result, &error))
        ng_raise(&error);
    return resources_to_datum(&result);
}

PG_FUNCTION_INFO_V1(ng_resources_add);
Datum ng_resources_add(PG_FUNCTION_ARGS) {
    return calculate(resources_add, PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1));
}

PG_FUNCTION_INFO_V1(ng_resources_subtract);
Datum ng_resources_subtract(PG_FUNCTION_ARGS) {
    return calculate(resources_subtract, PG_GETARG_RESOURCES(0), PG_GETARG_RESOURCES(1));
}

PG_FUNCTION_INFO_V1(ng_resources_negate);
Datum ng_resources_negate(PG_FUNCTION_ARGS) {
    return calculate(resources_subtract, (Resources){0}, PG_GETARG_RESOURCES(0));
}

/* In numeric, since a factor may be finer than a quantity: 32GiB * 0.0625 is exact. */
static Datum multiply(Resources resources, Numeric factor) {
    NgError error = {0};

    if (numeric_is_nan(factor) || numeric_is_inf(factor))
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("cannot multiply resources by %s", numeric_normalize(factor)));
    for (int i = 0; i < resources.count; i++) {
        ResourceAmount *item = &resources.items[i];
        Datum product =
            DirectFunctionCall2(numeric_mul, NumericGetDatum(quantity_to_numeric(item->amount)),
                                NumericGetDatum(factor));
        if (!quantity_from_numeric(DatumGetNumeric(product), &item->amount, &error)) {
            error.detail = ng_format("It is the product for \"%s\".", item->term);
            ng_raise(&error);
        }
    }
    if (!resources_normalize(&resources, &error))
        ng_raise(&error);
    return resources_to_datum(&resources);
}

PG_FUNCTION_INFO_V1(ng_resources_times_numeric);
Datum ng_resources_times_numeric(PG_FUNCTION_ARGS) {
    return multiply(PG_GETARG_RESOURCES(0), PG_GETARG_NUMERIC(1));
}

PG_FUNCTION_INFO_V1(ng_numeric_times_resources);
Datum ng_numeric_times_resources(PG_FUNCTION_ARGS) {
    return multiply(PG_GETARG_RESOURCES(1), PG_GETARG_NUMERIC(0));
}

PG_FUNCTION_INFO_V1(ng_resources_amount);
Datum ng_resources_amount(PG_FUNCTION_ARGS) {
    Resources resources = PG_GETARG_RESOURCES(0);
    text *written = PG_GETARG_TEXT_PP(1);
    char *term = ng_copy_lower(VARDATA_ANY(written), VARSIZE_ANY_EXHDR(written));

    PG_RETURN_NUMERIC(quantity_to_numeric(resources_amount(&resources, term)));
}

PG_FUNCTION_INFO_V1(ng_resources_fits);
Datum ng_resources_fits(PG_FUNCTION_ARGS) {
    Resources need = PG_GETARG_RESOURCES(0), room = PG_GETARG_RESOURCES(1);
    PG_RETURN_BOOL(resources_fit(&need, &room));
}

PG_FUNCTION_INFO_V1(ng_resources_covers);
Datum ng_resources_covers(PG_FUNCTION_ARGS) {
    Resources room = PG_GETARG_RESOURCES(0), need = PG_GETARG_RESOURCES(1);
    PG_RETURN_BOOL(resources_fit(&need, &room));
}

/* Sorts and index builds call this in a long-lived context, so it frees all that it takes. */
static int compare_arguments(FunctionCallInfo fcinfo) {
    bytea *stored_a = PG_GETARG_BYTEA_PP(0), *stored_b = PG_GETARG_BYTEA_PP(1);
    Resources a = resources_from_datum(PointerGetDatum(stored_a));
    Resources b = resources_from_datum(PointerGetDatum(stored_b));
    int order = resources_compare(&a, &b);

    ng_free(a.items);
    ng_free(b.items);
    PG_FREE_IF_COPY(stored_a, 0);
    PG_FREE_IF_COPY(stored_b, 1);
    return order;
}

PG_FUNCTION_INFO_V1(ng_resources_cmp);
Datum ng_resources_cmp(PG_FUNCTION_ARGS) {
    PG_RETURN_INT32(compare_arguments(fcinfo));
}

PG_FUNCTION_INFO_V1(ng_resources_lt);
Datum ng_resources_lt(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(compare_arguments(fcinfo) < 0);
}

PG_FUNCTION_INFO_V1(ng_resources_le);
Datum ng_resources_le(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(compare_arguments(fcinfo) <= 0);
}

PG_FUNCTION_INFO_V1(ng_resources_gt);
Datum ng_resources_gt(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(compare_arguments(fcinfo) > 0);
}

PG_FUNCTION_INFO_V1(ng_resources_ge);
Datum ng_resources_ge(PG_FUNCTION_ARGS) {
    PG_RETURN_BOOL(compare_arguments(fcinfo) >= 0);
}

/* Equal values have equal bytes, so bytea's equality and hashing serve. */
PG_FUNCTION_INFO_V1(ng_resources_eq);
Datum ng_resources_eq(PG_FUNCTION_ARGS) {
    return byteaeq(fcinfo);
}

PG_FUNCTION_INFO_V1(ng_resources_ne);
Datum ng_resources_ne(PG_FUNCTION_ARGS) {
    return byteane(fcinfo);
}

PG_FUNCTION_INFO_V1(ng_resources_hash);
Datum ng_resources_hash(PG_FUNCTION_ARGS) {
    return hashvarlena(fcinfo);
}

PG_FUNCTION_INFO_V1(ng_resources_hash_extended);
Datum ng_resources_hash_extended(PG_FUNCTION_ARGS) {
    return hashvarlenaextended(fcinfo);
}
