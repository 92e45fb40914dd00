/* What a formula's operations mean for one node, with strings and arrays. */
#ifndef NODEGROUP_FORMULA_VALUES_H
#define NODEGROUP_FORMULA_VALUES_H

#include <math.h>

#include "core/formula/formula_tree.h"

static inline FormulaValue formula_number_value(double number) {
    return (FormulaValue){.kind = isnan(number) ? VALUE_NULL : VALUE_NUMBER, .number = number};
}

static inline double formula_as_number(const FormulaValue *value) {
    return value->kind == VALUE_NUMBER ? value->number + 0.0 : NAN;
}

/* Sorts in place, NULLs first, and returns the array. */
FormulaValue formula_make_set(FormulaValue *items, int count);

/* Whether a LIKE pattern ends in the middle of an escape. */
bool formula_pattern_is_cut(const FormulaValue *pattern);

FormulaValue formula_apply(const FormulaPart *part, const FormulaValue *operands);

#endif
