/* Exact sums of amounts over time. */
#ifndef NODEGROUP_RESOURCE_HOURS_H
#define NODEGROUP_RESOURCE_HOURS_H

#include "pg/host.h"

#include "core/values/resources.h"

/* An amount times a duration is kept in two parts, so that it is exact and cannot overflow. */
typedef struct TermHours {
    const char *term;
    Quantity hours, microseconds;
} TermHours;

/* Starts zeroed. */
typedef struct ResourceHours {
    size_t count, capacity;
    TermHours *items;
} ResourceHours;

/* The span must be finite. The sum grows in the current memory context. */
void resource_hours_add(ResourceHours *sum, const char *term, Quantity amount, Span span);

/* As a value of the type resources, rounded to the nearest thousandth. */
Datum resource_hours_datum(const ResourceHours *sum);

#endif
