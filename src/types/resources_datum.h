/* The stored form of the resources type. */
#ifndef NODEGROUP_RESOURCES_DATUM_H
#define NODEGROUP_RESOURCES_DATUM_H

#include "types/host.h"

#include "utils/jsonb.h"
#include "utils/numeric.h"

#include "core/resources.h"

Datum resources_to_datum(const Resources *resources);

/* The names point into the datum, or into its detoasted copy. */
Resources resources_from_datum(Datum datum);

Numeric quantity_to_numeric(Quantity quantity);

/* A JSON number, or a string with a unit. */
bool quantity_from_json(const JsonbValue *value, Quantity *result, NgError *error);

#endif
