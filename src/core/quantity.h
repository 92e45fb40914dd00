/* Exact amounts, counted in thousandths. */
#ifndef NODEGROUP_QUANTITY_H
#define NODEGROUP_QUANTITY_H

#include "core/base.h"

/* The server's allocators align to 8 bytes only. */
typedef __int128 Quantity __attribute__((aligned(8)));

#define QUANTITY_ONE ((Quantity)1000)
#define QUANTITY_MAX (QUANTITY_ONE << 70) /* 2^20 nodes of 1 PiB */

/* A decimal number with an optional exponent and unit: "8", "-0.25", "1e3", "32 GiB". */
bool quantity_parse(const char *text, size_t length, Quantity *result, NgError *error);

/* The size of a unit such as "k", "MiB" or "gb", as a plain multiplier. */
bool quantity_unit(const char *text, size_t length, int64_t *multiplier, NgError *error);

/* These fail past QUANTITY_MAX, and a product also where it is finer than 0.001. */
bool quantity_add(Quantity a, Quantity b, Quantity *result, NgError *error);
bool quantity_multiply(Quantity a, Quantity b, Quantity *result, NgError *error);

/* Plain decimal digits, and the form for people, with a unit where one is exact. */
void quantity_print_plain(NgText *out, Quantity quantity);
void quantity_print(NgText *out, Quantity quantity);

/* In whole units. Never decreasing, and distinct for distinct amounts below 2^51 thousandths. */
double quantity_to_double(Quantity quantity);

#endif
