/* A refusal has a position and a hint. A result is the same whether a term is coded or not. */
#include "../unit/unit.h"

#include <stdlib.h>

#include "../unit/formula_fleet.h"

#define NODES 4

static void evaluate(const Formula *formula, bool coded, double *results) {
    const FormulaValue numbers[NODES] = {NO_VALUE, NUMBER(0), NUMBER(-2.5), NUMBER(1e300)};
    const FormulaValue labels[NODES] = {STRING("a\\"), STRING("%é_"), NUMBER(1),
                                        ARRAY(STRING("a"), NUMBER(2))};
    FleetTerm terms[] = {{.name = "p", .coded = true, .values = labels, .choices = {0, 1, 2, 3}},
                         {.name = "x", .coded = coded, .values = numbers, .choices = {3, 2, 1, 0}},
                         {.name = "y", .coded = coded, .values = numbers, .choices = {0, 1, 2, 3}}};
    const uint64_t wanted[FORMULA_BLOCK / 64] = {(1 << NODES) - 1};

    formula_evaluate(fleet_bind(formula, terms, NG_LENGTH(terms)), 0, wanted, results);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    NgError error = {0};
    Formula *formula = formula_compile((const char *)data, size, &error);
    double plain[FORMULA_BLOCK], coded[FORMULA_BLOCK];

    if (formula) {
        evaluate(formula, false, plain);
        evaluate(formula, true, coded);
        for (int i = 0; i < NODES; i++)
            if ((plain[i] != coded[i] && !(isnan(plain[i]) && isnan(coded[i]))) ||
                isinf(plain[i]) || (plain[i] == 0 && signbit(plain[i])))
                abort();
    } else if (!error.hint || error.position < 1 || (size_t)error.position > size + 1) {
        abort();
    }
    unit_free_all();
    return 0;
}
