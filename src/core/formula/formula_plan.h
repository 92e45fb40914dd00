/* A bound formula: the steps that turn one block of its columns into results. */
#ifndef NODEGROUP_FORMULA_PLAN_H
#define NODEGROUP_FORMULA_PLAN_H

#include "core/formula/formula_kernels.h"

#define FORMULA_SCALAR (-1)

/* An index into the binding's vectors, or FORMULA_SCALAR. */
typedef struct FormulaSource {
    int vector;
    double scalar;
} FormulaSource;

typedef enum FormulaMethod {
    FORMULA_BY_KERNEL,  /* one loop over the block */
    FORMULA_BY_LIBRARY, /* a call for each wanted node */
    FORMULA_BY_CODE,    /* a subtree that reads only one coded term, once for each code */
    FORMULA_BY_NODE,    /* any other subtree, for each wanted node */
} FormulaMethod;

typedef struct FormulaMemoEntry {
    uint32_t code;
    double result;
} FormulaMemoEntry;

/* A direct-mapped cache that grows while it keeps missing. */
typedef struct FormulaMemo {
    FormulaMemoEntry *entries;
    uint32_t size;
    uint64_t misses;
} FormulaMemo;

typedef struct FormulaStep {
    FormulaMethod method;
    int part;
    int target; /* a vector; the last step writes to the caller's results instead */
    int term;   /* FORMULA_BY_CODE */
    FormulaKernel kernel;
    int source_count;
    FormulaSource sources[3];
    FormulaMemo memo;
} FormulaStep;

struct FormulaBinding {
    const FormulaColumn *columns;
    int term_count, part_count;
    FormulaPart *parts; /* with constants as the columns spell them */
    FormulaStep *steps;
    int step_count, step_capacity;

    /* One vector for each term, then those that hold results between steps. */
    int vector_count;
    double *scratch;
    const double **vectors;
    const uint32_t **codes;

    FormulaValue *stack;
    uint32_t memo_entries;
};

static inline double *formula_scratch(const FormulaBinding *binding, int vector) {
    return binding->scratch + (size_t)vector * FORMULA_BLOCK;
}

#endif
