/* Exact amounts, counted in thousandths. */
#ifndef NODEGROUP_QUANTITY_H
#define NODEGROUP_QUANTITY_H

#include "core/base/base.h"

/* The server's allocators align to 8 bytes only. */
typedef __int128 Quantity __attribute__((aligned(8)));
typedef unsigned __int128 Magnitude __attribute__((aligned(8)));

#define QUANTITY_ONE ((Quantity)1000)
#define QUANTITY_MAX (QUANTITY_ONE << 70) /* 2^20 nodes of 1 PiB */

/* A size below this needs its unit, since a bare 64 hardly ever means 64 bytes. */
static inline bool quantity_is_small_size(Quantity size) {
    return size > 0 && size < QUANTITY_ONE << 20;
}

/* A decimal number with an optional exponent and unit: "8", "-0.25", "1e3", "32 GiB". */
bool quantity_parse(const char *text, size_t length, Quantity *result, NgError *error);

/* Whether a text that quantity_parse has accepted ends with a unit. */
bool quantity_has_unit(const char *text, size_t length);

/* The size of a unit such as "k", "MiB" or "gb", as a plain multiplier. */
bool quantity_unit(const char *text, size_t length, int64_t *multiplier, NgError *error);

/* These fail past QUANTITY_MAX, and a product also where it is finer than 0.001. */
bool quantity_add(Quantity a, Quantity b, Quantity *result, NgError *error);
bool quantity_multiply(Quantity a, Quantity b, Quantity *result, NgError *error);

/* Fails past QUANTITY_MAX. */
bool quantity_check(Quantity quantity, NgError *error);

/* Plain decimal digits. */
void quantity_print_plain(NgText *out, Quantity quantity);

/* With the largest unit that is exact, if that is at least `least_unit` (a multiplier). */
void quantity_print_unit(NgText *out, Quantity quantity, int64_t least_unit);

/* For bytes, in a form that a request takes: 64B, 2KiB, 1000000000. */
void quantity_print_size(NgText *out, Quantity size);

/* For an amount of nothing in particular: 1024, but 8GiB. */
void quantity_print(NgText *out, Quantity quantity);

/* In whole units. Never decreasing, and distinct for distinct amounts below 2^51 thousandths. */
double quantity_to_double(Quantity quantity);

static inline Magnitude quantity_magnitude(Quantity quantity) {
    return quantity < 0 ? -(Magnitude)quantity : (Magnitude)quantity;
}

static inline int magnitude_bit_length(Magnitude value) {
    if (value >> 64)
        return 128 - __builtin_clzll((uint64_t)(value >> 64));
    return value ? 64 - __builtin_clzll((uint64_t)value) : 0;
}

#endif
