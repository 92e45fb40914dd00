#include "core/formats/text/measure.h"

#include <stdlib.h>

#include "core/values/quantity.h"
#include "core/base/text_scan.h"

#define EXPONENT_MAX_DIGITS 3

static size_t skip_digits(const char *text, size_t length, size_t at) {
    return at + text_count_digits(text + at, length - at);
}

static size_t skip_sign(const char *text, size_t length, size_t at) {
    return at + (at < length && (text[at] == '-' || text[at] == '+'));
}

size_t measure_number_length(const char *text, size_t length) {
    size_t start = skip_sign(text, length, 0);
    size_t end = skip_digits(text, length, start);
    size_t digits = end - start;

    if (end < length && text[end] == '.') {
        end = skip_digits(text, length, end + 1);
        digits = end - start - 1;
    }
    if (digits == 0)
        return 0;
    if (end < length && ng_lower(text[end]) == 'e') {
        size_t exponent = skip_sign(text, length, end + 1);
        size_t exponent_end = skip_digits(text, length, exponent);
        if (exponent_end > exponent && exponent_end - exponent <= EXPONENT_MAX_DIGITS)
            end = exponent_end;
    }
    return end <= MEASURE_MAX_BYTES ? end : 0;
}

double measure_number_value(const char *text, size_t length) {
    char number[MEASURE_MAX_BYTES + 1] = {0};

    NG_ASSERT(length <= MEASURE_MAX_BYTES);
    return strtod(memcpy(number, text, length), NULL);
}

bool measure_parse(const char *text, size_t length, Measure *result, NgError *error) {
    for (; length && text[0] == ' '; length--)
        text++;
    while (length && text[length - 1] == ' ')
        length--;

    size_t at = measure_number_length(text, length);
    if (at == 0)
        return ng_fail(error, NG_SYNTAX, "\"%s\" is not a number", ng_excerpt(text, length));
    *result = (Measure){.number = ng_copy_text(text, at), .has_unit = at < length, .multiplier = 1};
    while (at < length && text[at] == ' ')
        at++;
    return !result->has_unit || quantity_unit(text + at, length - at, &result->multiplier, error);
}
