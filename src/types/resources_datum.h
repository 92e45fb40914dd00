/* The stored form of the resources type. */
#ifndef NODEGROUP_RESOURCES_DATUM_H
#define NODEGROUP_RESOURCES_DATUM_H

#include "pg/host.h"

#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "core/values/resources.h"

Datum resources_to_datum(const Resources *resources);

/* The names point into the datum, or into its detoasted copy. */
Resources resources_from_datum(Datum datum);

/* The names point into a copy, which outlasts the row that the datum came from. */
static inline Resources resources_copy_from_datum(Datum datum) {
    return resources_from_datum(PointerGetDatum(PG_DETOAST_DATUM_COPY(datum)));
}

Numeric quantity_to_numeric(Quantity quantity);
bool quantity_from_numeric(Numeric number, Quantity *result, NgError *error);

/* A JSON number, or a string with a unit. */
bool quantity_from_json(const JsonbValue *value, Quantity *result, NgError *error);

/* An object of such quantities, or a string in the text form. */
bool resources_from_json(const JsonbValue *value, Resources *result, NgError *error);
Jsonb *resources_to_jsonb(const Resources *resources);

#define PG_GETARG_RESOURCES(n) resources_from_datum(PG_GETARG_DATUM(n))

#endif
