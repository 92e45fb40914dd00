/* What a formula's operations mean for numbers, NaN being NULL. No result is -0. */
#ifndef NODEGROUP_FORMULA_KERNELS_H
#define NODEGROUP_FORMULA_KERNELS_H

#include "core/formula/formula_tree.h"

/* Like NG_VECTORIZED, but for AVX-512 too, which arithmetic on whole blocks gains from. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define FORMULA_VECTORIZED                                                                         \
    __attribute__((target_clones("avx512f", "avx2", "default"), optimize("O3")))
#else
#define FORMULA_VECTORIZED
#endif

/* FORMULA_BLOCK values, or where those are NULL one scalar for all. */
typedef struct FormulaOperand {
    const double *values;
    double scalar;
} FormulaOperand;

/* `out` overlaps no operand. */
typedef void (*FormulaKernel)(double *restrict out, const FormulaOperand *operands);

/*
 * The loop for an operation, or NULL where only the C library can do it, one number at a time.
 * Some operand must have values: for FORMULA_IF the first. FORMULA_TERM copies its one operand,
 * whichever it is. FORMULA_IN takes a number, an item of its list and the result so far.
 */
FormulaKernel formula_kernel(FormulaOp op);

/* An operation on one or two numbers; one that takes one ignores `b`. */
double formula_compute(FormulaOp op, double a, double b);

#endif
