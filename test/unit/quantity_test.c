#include "unit.h"

#include "core/values/quantity.h"

/* The amount in plain digits, or the class of the error. */
static const char *reading_of(const char *text) {
    NgError error = {0};
    NgText out = {0};
    Quantity quantity;
    if (!quantity_parse(text, strlen(text), &quantity, &error))
        return error.code == NG_SYNTAX          ? "syntax"
               : strstr(error.message, "finer") ? "fine"
                                                : "range";
    quantity_print_plain(&out, quantity);
    return out.data;
}

static void reads_numbers_and_units(void) {
    static const char *const cases[][2] = {
        {"0", "0"},
        {"-0.000", "0"},
        {" +007 ", "7"},
        {"100", "100"},
        {"100.", "100"},
        {".5", "0.5"},
        {"-0.001", "-0.001"},
        {"10.010000", "10.01"},
        {"1e3", "1000"},
        {"2500E-3", "2.5"},
        {"0e99999999999999999999", "0"},
        {"1e+1k", "10240"},
        {"5b", "5"},
        {"1K", "1024"},
        {"1 kB", "1024"},
        {"1M", "1048576"},
        {"1mi", "1048576"},
        {"1mb", "1048576"},
        {"7.8g", "8375186227.2"},
        {"1TIB", "1099511627776"},
        {"0.0009765625KiB", "1"},
        {"-1048576P", "-1180591620717411303424"},
        {"1.00000000000000088817841970012523233890533447265625P", "1125899906842625"},
    };
    for (size_t i = 0; i < NG_LENGTH(cases); i++)
        CHECK_TEXT(reading_of(cases[i][0]), cases[i][1]);
}

static void refuses_rather_than_guess_or_round(void) {
    static const char *const malformed[] = {"",      ".",   "-",   "k",   "1m",  "1 m",
                                            "1e",    "1E",  "1i",  "1kk", "1 2", "1,5",
                                            "1.2.3", "+-1", "NaN", "0x10"};
    for (size_t i = 0; i < NG_LENGTH(malformed); i++)
        CHECK_TEXT(reading_of(malformed[i]), "syntax");
    CHECK_TEXT(reading_of("0.0015"), "fine");
    CHECK_TEXT(reading_of("0.0001k"), "fine");
    CHECK_TEXT(reading_of("1e-99999999999999999999"), "fine");
    CHECK_TEXT(reading_of(ng_format("1.%0300d", 1)), "fine");
    CHECK_TEXT(reading_of("1180591620717411303424.001"), "range");
    CHECK_TEXT(reading_of("9999999999999999999999P"), "range");
    CHECK_TEXT(reading_of("1e99999999999999999999"), "range");
    CHECK_TEXT(reading_of(ng_format("1%0300d", 1)), "range");
}

static Quantity random_quantity(void) {
    Quantity bits = (Quantity)unit_random((uint64_t)1 << unit_random(40)) << unit_random(30);
    return bits * (unit_random(2) ? QUANTITY_ONE : 1) * (unit_random(2) ? 1 : -1);
}

static void printing_round_trips(void) {
    for (int i = 0; i < 20000; i++) {
        Quantity quantity = random_quantity(), read = 0;
        NgError error = {0};
        NgText out = {0};
        quantity_print_unit(&out, quantity, (int64_t)1 << unit_random(60));
        CHECK(quantity_parse(out.data, out.length, &read, &error) && read == quantity);
    }
}

static void arithmetic_is_exact_or_fails(void) {
    NgError error = {0};
    Quantity result;
    CHECK(quantity_add(QUANTITY_MAX - 1, 1, &result, &error) && result == QUANTITY_MAX);
    CHECK(!quantity_add(-QUANTITY_MAX, -1, &result, &error));
    CHECK(quantity_multiply(2500, -400, &result, &error) && result == -1000);
    CHECK(quantity_multiply(QUANTITY_MAX, QUANTITY_ONE, &result, &error) && result == QUANTITY_MAX);
    CHECK(quantity_multiply(QUANTITY_MAX, 0, &result, &error) && result == 0);
    CHECK(!quantity_multiply(QUANTITY_MAX, QUANTITY_MAX, &result, &error));
    CHECK(!quantity_multiply(1, 1, &result, &error));
}

static void doubles_keep_the_order(void) {
    CHECK(quantity_to_double(100) == 0.1);
    CHECK(quantity_to_double(QUANTITY_ONE * 9007199254740991) == 9007199254740991.0);
    for (int bits = 40; bits < 80; bits++) {
        for (int offset = -1500; offset < 1500; offset++) {
            Quantity near[] = {((Quantity)1 << bits) + offset,
                               (QUANTITY_ONE << (bits - 10)) + offset};
            for (size_t i = 0; i < NG_LENGTH(near); i++) {
                double low = quantity_to_double(near[i]), high = quantity_to_double(near[i] + 1);
                CHECK(bits < 51 ? low < high : low <= high);
            }
        }
    }
}

int main(void) {
    RUN(reads_numbers_and_units);
    RUN(refuses_rather_than_guess_or_round);
    RUN(printing_round_trips);
    RUN(arithmetic_is_exact_or_fails);
    RUN(doubles_keep_the_order);
    return unit_finish();
}
