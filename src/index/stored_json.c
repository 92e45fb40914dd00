#include "index/stored_json.h"

#include <math.h>

#include "utils/builtins.h"
#include "utils/numeric.h"

#include "core/values/quantity.h"

/* digits / divisor, both at most 10^20. */
typedef struct Fraction {
    bool negative;
    Magnitude digits, divisor;
} Fraction;

/* Takes only numerics in the short form: a header, then digits to the base 10,000. */
static bool read_fraction(Numeric number, Fraction *fraction) {
    const int most_digits = 5;

    if (!VARATT_IS_4B_U(number))
        return false;
    const uint16 *words = (const uint16 *)VARDATA(number);
    int count = (int)(VARSIZE(number) - VARHDRSZ) / 2 - 1;
    int weight = (words[0] & 0x3F) - (words[0] & 0x40);
    if ((words[0] & 0xC000) != 0x8000 || count > most_digits || weight >= most_digits ||
        count - 1 - weight > most_digits)
        return false;

    *fraction = (Fraction){(words[0] & 0x2000) != 0, 0, 1};
    for (int i = 0; i < Max(count, weight + 1); i++)
        fraction->digits = fraction->digits * 10000 + (i < count ? words[1 + i] : 0);
    for (int i = weight + 1; i < count; i++)
        fraction->divisor *= 10000;
    return true;
}

double stored_number_to_double(Numeric number) {
    Fraction fraction;
    double result;

    if (!read_fraction(number, &fraction)) {
        result = DatumGetFloat8(
            DirectFunctionCall1(numeric_float8_no_overflow, NumericGetDatum(number)));
        return isfinite(result) ? result : NAN;
    }
    if ((fraction.digits | fraction.divisor) >> 53 == 0) {
        result = (double)(int64)fraction.digits / (double)(int64)fraction.divisor;
    } else if (fraction.digits == 0) {
        result = 0;
    } else {
        /* Sixty bits of quotient and a sticky one round as the exact value would. */
        uint64 high = (uint64)(fraction.digits >> 64);
        int shift = high ? __builtin_clzll(high) : 64 + __builtin_clzll((uint64)fraction.digits);
        Magnitude scaled = fraction.digits << shift, quotient = scaled / fraction.divisor;
        result = ldexp((double)(quotient | (quotient * fraction.divisor != scaled)), -shift);
    }
    return fraction.negative ? -result : result;
}

const char *stored_number_to_text(Numeric number, char *buffer) {
    Fraction fraction;

    if (!read_fraction(number, &fraction) || fraction.divisor != 1 ||
        fraction.digits > PG_INT64_MAX)
        return numeric_normalize(number);
    pg_lltoa(fraction.negative ? -(int64)fraction.digits : (int64)fraction.digits, buffer);
    return buffer;
}
