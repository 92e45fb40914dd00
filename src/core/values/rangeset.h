/* Sets of quantities, written like a nummultirange with units: "{[2,2],[8GiB,)}". */
#ifndef NODEGROUP_RANGESET_H
#define NODEGROUP_RANGESET_H

#include "core/values/quantity.h"

#define RANGESET_MAX_RANGES 1000

/* Both ends are members, and multiples of the set's step. */
typedef struct QuantityRange {
    Quantity low, high;
} QuantityRange;

/* Ascending and disjoint. An unbounded end lies at the limit of a quantity. */
typedef struct RangeSet {
    int count;
    QuantityRange *ranges;
    Quantity step; /* QUANTITY_ONE, or 1 where a bound has a fraction */
} RangeSet;

/* A range, a multirange or a single quantity. The result may be empty, as "(2,3)" is. */
bool rangeset_parse(const char *text, size_t length, RangeSet *result, NgError *error);

/* How to read a number that is written without a unit. `convert` may scale it or refuse it. */
typedef struct BareNumbers {
    bool (*convert)(const struct BareNumbers *self, Quantity *number, NgError *error);
    const char *name; /* What the numbers are written for. */
} BareNumbers;

/* Parses as rangeset_parse does, and passes each bound without a unit through `bare`, if given. */
bool rangeset_parse_in(const char *text, size_t length, const BareNumbers *bare, RangeSet *result,
                       NgError *error);

void rangeset_print(NgText *out, const RangeSet *set, bool is_size);
RangeSet rangeset_of(Quantity only);

/* Keeps, in place, the members from `least` up that are multiples of `step`. */
void rangeset_restrict(RangeSet *set, Quantity least, Quantity step);

/* The nearest member on one side of a bound; false if there is none. */
bool rangeset_at_least(const RangeSet *set, Quantity bound, Quantity *member);
bool rangeset_at_most(const RangeSet *set, Quantity bound, Quantity *member);

static inline bool rangeset_is_single(const RangeSet *set) {
    return set->count == 1 && set->ranges[0].low == set->ranges[0].high;
}

#endif
