#include "workflow/cycle/number_formula.h"

#include "utils/guc.h"
#include "utils/memutils.h"

static const double *read_value(void *value, uint32_t block, double *scratch) {
    scratch[0] = *(double *)value;
    return scratch;
}

NumberFormula number_formula(const char *text, const char *setting) {
    NumberFormula formula = {.compiled = request_formula(text, strlen(text), setting).compiled};

    formula.term_count = formula_term_count(formula.compiled);
    formula.values = NG_NEW(double, formula.term_count);

    FormulaColumn *columns = NG_NEW(FormulaColumn, formula.term_count);
    for (int i = 0; i < formula.term_count; i++)
        columns[i] = (FormulaColumn){.state = &formula.values[i], .numbers = read_value};
    formula.binding = formula_bind(formula.compiled, columns);
    return formula;
}

static bool is_among(const char *name, const char *const *terms) {
    while (*terms && strcmp(*terms, name) != 0)
        terms++;
    return *terms != NULL;
}

static bool has_usable_terms(const Formula *formula, const char *const *terms, NgError *error) {
    for (int i = 0; i < formula_term_count(formula); i++) {
        const FormulaTerm *term = formula_term(formula, i);

        if (term->measure != MEASURE_PLAIN || term->meets_string ||
            (terms && !is_among(term->name, terms)))
            return ng_fail(error, NG_INVALID, "\"%s\" cannot be used here in that way", term->name);
    }
    return true;
}

bool number_formula_check(const char *text, const char *const *terms) {
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "nodegroup formula", ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    NgError error = {0};
    const Formula *formula = formula_compile(text, strlen(text), &error);
    bool is_valid = formula && has_usable_terms(formula, terms, &error);

    MemoryContextSwitchTo(caller);
    if (!is_valid)
        GUC_check_errdetail("In the formula, %s.", error.message);
    MemoryContextDelete(scratch);
    return is_valid;
}
