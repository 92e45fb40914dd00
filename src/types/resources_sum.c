/*
 * sum(resources). Only the final amounts are checked against the range of a quantity, so the
 * order of the rows never decides whether it fails. A Quantity has 47 bits to spare for that.
 */
#include "types/resources_datum.h"

typedef struct ResourcesSum {
    Resources totals; /* in term order; may hold zeros */
    int capacity;
} ResourcesSum;

static void insert_term(ResourcesSum *sum, int at, const char *term) {
    Resources *totals = &sum->totals;
    NgError error = {0};

    if (!resources_check_count(totals->count + 1, &error))
        ng_raise(&error);
    NG_PUSH(totals->items, totals->count, sum->capacity, (ResourceAmount){0});
    memmove(&totals->items[at + 1], &totals->items[at],
            sizeof(ResourceAmount) * (totals->count - 1 - at));
    totals->items[at] = (ResourceAmount){pstrdup(term), 0};
}

static Datum accumulate(FunctionCallInfo fcinfo, const Resources *addend) {
    MemoryContext caller = MemoryContextSwitchTo(ng_aggregate_context(fcinfo));
    ResourcesSum *sum =
        PG_ARGISNULL(0) ? NG_NEW(ResourcesSum, 1) : (ResourcesSum *)PG_GETARG_POINTER(0);

    for (int i = 0, at = 0; i < addend->count; i++, at++) {
        const ResourceAmount *item = &addend->items[i];
        int order = 1;
        while (at < sum->totals.count &&
               (order = strcmp(sum->totals.items[at].term, item->term)) < 0)
            at++;
        if (order != 0)
            insert_term(sum, at, item->term);
        sum->totals.items[at].amount += item->amount;
    }
    MemoryContextSwitchTo(caller);
    PG_RETURN_POINTER(sum);
}

PG_FUNCTION_INFO_V1(ng_resources_sum_step);
Datum ng_resources_sum_step(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return ng_unchanged_state(fcinfo);
    Resources addend = PG_GETARG_RESOURCES(1);
    return accumulate(fcinfo, &addend);
}

PG_FUNCTION_INFO_V1(ng_resources_sum_combine);
Datum ng_resources_sum_combine(PG_FUNCTION_ARGS) {
    if (PG_ARGISNULL(1))
        return ng_unchanged_state(fcinfo);
    return accumulate(fcinfo, &((ResourcesSum *)PG_GETARG_POINTER(1))->totals);
}

PG_FUNCTION_INFO_V1(ng_resources_sum_serialize);
Datum ng_resources_sum_serialize(PG_FUNCTION_ARGS) {
    return resources_to_datum(&((ResourcesSum *)PG_GETARG_POINTER(0))->totals);
}

PG_FUNCTION_INFO_V1(ng_resources_sum_deserialize);
Datum ng_resources_sum_deserialize(PG_FUNCTION_ARGS) {
    ResourcesSum *sum = NG_NEW(ResourcesSum, 1);

    sum->totals = resources_from_datum(PointerGetDatum(PG_GETARG_BYTEA_P_COPY(0)));
    sum->capacity = sum->totals.count;
    PG_RETURN_POINTER(sum);
}

PG_FUNCTION_INFO_V1(ng_resources_sum_final);
Datum ng_resources_sum_final(PG_FUNCTION_ARGS) {
    const ResourcesSum *sum = (ResourcesSum *)PG_GETARG_POINTER(0);
    Resources result;
    NgError error = {0};

    /* Adding nothing checks the range and drops the zeros. */
    if (!resources_add(&sum->totals, &(Resources){0}, &result, &error))
        ng_raise(&error);
    return resources_to_datum(&result);
}
