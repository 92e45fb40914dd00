/* A made-up fleet for the formula tests: a table of values, served as columns. */
#ifndef NODEGROUP_FORMULA_FLEET_H
#define NODEGROUP_FORMULA_FLEET_H

#include <math.h>

#include "core/formula/formula.h"

#define FLEET_BLOCKS 3
#define FLEET_NODES (FLEET_BLOCKS * FORMULA_BLOCK)

#define NUMBER(x) ((FormulaValue){.kind = VALUE_NUMBER, .number = (x)})
#define STRING(x) ((FormulaValue){.kind = VALUE_STRING, .string = (x), .length = (int)strlen(x)})
#define ARRAY(...)                                                                                 \
    ((FormulaValue){.kind = VALUE_ARRAY,                                                           \
                    .elements = (FormulaValue[]){__VA_ARGS__},                                     \
                    .length = NG_LENGTH(((FormulaValue[]){__VA_ARGS__}))})
#define NO_VALUE ((FormulaValue){.kind = VALUE_NULL})

/* Node n has values[choices[n]]. */
typedef struct FleetTerm {
    const char *name;
    bool coded;
    const FormulaValue *values;
    uint32_t choices[FLEET_NODES];
    int decodes;
    const char *(*spell)(void *state, const char *constant);
} FleetTerm;

static const double *fleet_numbers(void *state, uint32_t block, double *scratch) {
    const FleetTerm *term = state;
    for (uint32_t i = 0; i < FORMULA_BLOCK; i++) {
        const FormulaValue *value = &term->values[term->choices[block * FORMULA_BLOCK + i]];
        scratch[i] = value->kind == VALUE_NUMBER ? value->number : NAN;
    }
    return scratch;
}

static const uint32_t *fleet_codes(void *state, uint32_t block, uint32_t *scratch) {
    const FleetTerm *term = state;
    for (uint32_t i = 0; i < FORMULA_BLOCK; i++) {
        uint32_t choice = term->choices[block * FORMULA_BLOCK + i];
        scratch[i] = term->values[choice].kind == VALUE_NULL ? 0 : choice + 1;
    }
    return scratch;
}

static FormulaValue fleet_decode(void *state, uint32_t code) {
    FleetTerm *term = state;
    term->decodes++;
    return term->values[code - 1];
}

/* The last term also stands for any name that none has. */
static FormulaBinding *fleet_bind(const Formula *formula, FleetTerm *terms, int count) {
    FormulaColumn *columns = NG_NEW(FormulaColumn, formula_term_count(formula));

    for (int i = 0; i < formula_term_count(formula); i++) {
        FleetTerm *term = terms;
        while (term < terms + count - 1 && strcmp(term->name, formula_term(formula, i)->name) != 0)
            term++;
        columns[i] = (FormulaColumn){term, term->coded ? NULL : fleet_numbers, fleet_codes,
                                     fleet_decode, term->spell};
    }
    return formula_bind(formula, columns);
}

#endif
