/* A formula in a setting, whose terms are all numbers that the caller gives. */
#ifndef NODEGROUP_NUMBER_FORMULA_H
#define NODEGROUP_NUMBER_FORMULA_H

#include "request/request_formula.h"

#include "core/formula/formula.h"

typedef struct NumberFormula {
    const Formula *compiled;
    int term_count;
    double *values; /* The caller sets one for each term. */
    FormulaBinding *binding;
} NumberFormula;

NumberFormula number_formula(const char *text, const char *setting);

/* NaN stands for NULL. */
static inline double number_formula_value(const NumberFormula *formula) {
    return formula_evaluate_one(formula->binding, 0, 0);
}

/* For a setting's check hook. `terms` ends in NULL. If it is NULL itself, any name may be read. */
bool number_formula_check(const char *text, const char *const *terms);

#endif
