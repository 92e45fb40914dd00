/* Decimal numbers with a unit, kept as text, since a metric may be finer than a quantity. */
#ifndef NODEGROUP_MEASURE_H
#define NODEGROUP_MEASURE_H

#include "core/base/base.h"

/* Keeps every number well within what the server's numeric type reads. */
#define MEASURE_MAX_BYTES 100

/* How many bytes at the start of the text are a decimal number; 0 if none or too many. */
size_t measure_number_length(const char *text, size_t length);

/* The nearest double to a text that is nothing but such a number. */
double measure_number_value(const char *text, size_t length);

typedef struct Measure {
    const char *number;
    bool has_unit;
    int64_t multiplier;
} Measure;

/* "0.00025", "12GiB", " 1.5 k ". */
bool measure_parse(const char *text, size_t length, Measure *result, NgError *error);

#endif
