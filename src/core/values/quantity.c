#include "core/values/quantity.h"

#include "core/base/text_scan.h"

#define UNIT_LETTERS "KMGTP"
#define UNIT_BITS 10

/* No exact amount in range has this many significant digits, whatever its unit. */
#define MAX_DIGITS 100
#define UNIT_MAX_DIGITS 16
#define QUANTITY_MAX_DIGITS 25
#define EXPONENT_CAP ((int64_t)1 << 40)

/* The number digits × 10^exponent. */
typedef struct Decimal {
    bool negative;
    int64_t exponent;
    int64_t count; /* may exceed MAX_DIGITS; then the digits are not all kept */
    uint8_t digits[MAX_DIGITS + UNIT_MAX_DIGITS]; /* the least significant first */
} Decimal;

static bool hint_range(NgError *error) {
    return ng_hint(error, "Quantities lie between -1048576PiB and 1048576PiB.");
}

static bool hint_precision(NgError *error) {
    return ng_hint(error, "Quantities are exact to 0.001 and are never rounded.");
}

static bool take_sign(TextScan *scan) {
    return !text_take(scan, '+') && text_take(scan, '-');
}

static void skip_digits(TextScan *scan) {
    scan->at += text_count_digits(scan->at, text_rest(scan));
}

/* Leaves the scan where it was unless an exponent follows. */
static int64_t take_exponent(TextScan *scan) {
    TextScan ahead = *scan;
    int64_t exponent = 0;
    if (!text_take(&ahead, 'e') && !text_take(&ahead, 'E'))
        return 0;
    bool negative = take_sign(&ahead);
    while (ahead.at < ahead.end && text_is_digit(*ahead.at)) {
        exponent = NG_MIN(exponent * 10 + (*ahead.at - '0'), EXPONENT_CAP);
        scan->at = ++ahead.at;
    }
    return negative ? -exponent : exponent;
}

static bool take_decimal(TextScan *scan, Decimal *number) {
    number->negative = take_sign(scan);
    const char *first = scan->at;
    skip_digits(scan);
    const char *point = scan->at;
    bool has_point = text_take(scan, '.');
    skip_digits(scan);
    const char *last = scan->at;
    if (last - first == has_point)
        return false;

    while (first < last && (*first == '0' || *first == '.'))
        first++;
    while (last > first && (last[-1] == '0' || last[-1] == '.'))
        last--;
    number->exponent = take_exponent(scan) + (point - last) + (last > point);
    number->count = 0;
    while (last > first) {
        if (*--last == '.')
            continue;
        if (number->count < MAX_DIGITS)
            number->digits[number->count] = (uint8_t)(*last - '0');
        number->count++;
    }
    return true;
}

static void multiply_decimal(Decimal *number, int64_t factor) {
    int64_t carry = 0;
    for (int i = 0; i < number->count; i++) {
        carry += number->digits[i] * factor;
        number->digits[i] = (uint8_t)(carry % 10);
        carry /= 10;
    }
    for (; carry; carry /= 10)
        number->digits[number->count++] = (uint8_t)(carry % 10);
}

typedef enum DecimalConversion {
    CONVERTED,
    TOO_LARGE,
    TOO_FINE,
} DecimalConversion;

static DecimalConversion convert_decimal(Decimal *number, int64_t unit, Quantity *result) {
    int64_t shift = number->exponent + 3;
    Quantity value = 0;

    *result = 0;
    if (number->count == 0)
        return CONVERTED;
    if (number->count + shift > QUANTITY_MAX_DIGITS)
        return TOO_LARGE;
    if (number->count > MAX_DIGITS)
        return TOO_FINE;
    multiply_decimal(number, unit);
    if (number->count + shift > QUANTITY_MAX_DIGITS)
        return TOO_LARGE;
    for (int64_t i = number->count - 1; i >= 0; i--) {
        if (i + shift >= 0)
            value = value * 10 + number->digits[i];
        else if (number->digits[i])
            return TOO_FINE;
    }
    for (; shift > 0; shift--)
        value *= 10;
    if (value > QUANTITY_MAX)
        return TOO_LARGE;
    *result = number->negative ? -value : value;
    return CONVERTED;
}

static bool fail_syntax(const char *text, size_t length, NgError *error) {
    ng_fail(error, NG_SYNTAX, "invalid quantity \"%s\"", ng_excerpt(text, length));
    if (!error->hint)
        ng_hint(error, "Write a number with an optional unit, such as 8, 0.5 or 32GiB.");
    return false;
}

bool quantity_parse(const char *text, size_t length, Quantity *result, NgError *error) {
    TextScan scan = {text, text + length};
    Decimal number;
    int64_t unit = 1;

    text_skip_space(&scan);
    while (scan.end > scan.at && text_is_space(scan.end[-1]))
        scan.end--;
    if (!take_decimal(&scan, &number))
        return fail_syntax(text, length, error);
    text_skip_space(&scan);
    if (text_rest(&scan) && !quantity_unit(scan.at, text_rest(&scan), &unit, error)) {
        if (text_rest(&scan) != 1 || *scan.at != 'm')
            return fail_syntax(text, length, error);
        return ng_fail(error, NG_SYNTAX, "ambiguous unit \"m\" in quantity \"%s\"",
                       ng_excerpt(text, length));
    }

    DecimalConversion conversion = convert_decimal(&number, unit, result);
    if (conversion == CONVERTED)
        return true;
    ng_fail(error, NG_OUT_OF_RANGE, "quantity \"%s\" is %s", ng_excerpt(text, length),
            conversion == TOO_LARGE ? "out of range" : "finer than 0.001");
    return conversion == TOO_LARGE ? hint_range(error) : hint_precision(error);
}

bool quantity_has_unit(const char *text, size_t length) {
    while (length > 0 && text_is_space(text[length - 1]))
        length--;
    return length > 0 && text[length - 1] != '.' && !text_is_digit(text[length - 1]);
}

bool quantity_unit(const char *text, size_t length, int64_t *multiplier, NgError *error) {
    size_t at = 0;

    if (length == 1 && text[0] == 'm') {
        ng_fail(error, NG_SYNTAX, "ambiguous unit \"m\"");
        return ng_hint(error, "Write MiB for mebibytes, or a fraction such as 0.5 for 500 milli.");
    }
    *multiplier = 1;
    for (int i = 0; length && UNIT_LETTERS[i]; i++) {
        if (ng_lower(text[0]) == ng_lower(UNIT_LETTERS[i])) {
            *multiplier = (int64_t)1 << (UNIT_BITS * (i + 1));
            at = length > 1 && ng_lower(text[1]) == 'i' ? 2 : 1;
        }
    }
    if (at < length && ng_lower(text[at]) == 'b')
        at++;
    if (at == length)
        return true;
    ng_fail(error, NG_SYNTAX, "unknown unit \"%s\"", ng_excerpt(text, length));
    return ng_hint(error, "Units are B and k, M, G, T or P, alone or followed by i, B or iB.");
}

bool quantity_check(Quantity quantity, NgError *error) {
    if (quantity >= -QUANTITY_MAX && quantity <= QUANTITY_MAX)
        return true;
    ng_fail(error, NG_OUT_OF_RANGE, "quantity is out of range");
    return hint_range(error);
}

bool quantity_add(Quantity a, Quantity b, Quantity *result, NgError *error) {
    *result = a + b;
    return quantity_check(*result, error);
}

bool quantity_multiply(Quantity a, Quantity b, Quantity *result, NgError *error) {
    if (b != 0 && quantity_magnitude(a) > QUANTITY_MAX * QUANTITY_ONE / quantity_magnitude(b))
        return quantity_check(QUANTITY_MAX + 1, error);
    if (a * b % QUANTITY_ONE != 0) {
        ng_fail(error, NG_OUT_OF_RANGE, "product of quantities is finer than 0.001");
        return hint_precision(error);
    }
    *result = a * b / QUANTITY_ONE;
    return true;
}

void quantity_print_plain(NgText *out, Quantity quantity) {
    char buffer[48];
    char *end = buffer + sizeof(buffer), *first = end;
    Magnitude rest = quantity_magnitude(quantity);

    for (int place = -3; rest || place <= 0; place++, rest /= 10) {
        if (place == 0 && first < end)
            *--first = '.';
        if (place >= 0 || first < end || rest % 10)
            *--first = (char)('0' + rest % 10);
    }
    if (quantity < 0)
        *--first = '-';
    ng_text_append(out, first, (size_t)(end - first));
}

void quantity_print_unit(NgText *out, Quantity quantity, int64_t least_unit) {
    for (int i = (int)strlen(UNIT_LETTERS) - 1; quantity != 0 && i >= 0; i--) {
        int64_t unit = (int64_t)1 << (UNIT_BITS * (i + 1));
        if (unit >= least_unit && quantity % (QUANTITY_ONE * unit) == 0) {
            quantity_print_plain(out, quantity / unit);
            ng_text_printf(out, "%ciB", UNIT_LETTERS[i]);
            return;
        }
    }
    quantity_print_plain(out, quantity);
}

void quantity_print_size(NgText *out, Quantity size) {
    quantity_print_unit(out, size, 1 << 10);
    if (quantity_is_small_size((Quantity)quantity_magnitude(size)) && size % (QUANTITY_ONE << 10))
        ng_text_append(out, "B", 1);
}

void quantity_print(NgText *out, Quantity quantity) {
    quantity_print_unit(out, quantity, 1 << 20);
}

double quantity_to_double(Quantity quantity) {
    if (quantity_magnitude(quantity) < (Magnitude)1 << 53)
        return (double)(int64_t)quantity / 1000;
    /* Converting before dividing would round twice, and miss whole numbers that a double holds. */
    Quantity whole = quantity / QUANTITY_ONE;
    if (quantity_magnitude(whole) >= (Magnitude)1 << 53)
        return (double)whole;
    return (double)whole + (double)(int)(quantity % QUANTITY_ONE) / 1000;
}
