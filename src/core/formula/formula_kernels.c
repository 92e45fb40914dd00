#include "core/formula/formula_kernels.h"

/* Nothing reads the floating-point exception flags, and keeping them exact forbids vectors. */
#ifndef __clang__
#pragma GCC optimize("no-trapping-math", "fp-contract=off")
#endif

#include <math.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "core/base/prefetch.h"

#define KERNEL_INLINE static inline __attribute__((always_inline))
#define PER_LINE (CACHE_LINE / sizeof(double))

/* Turns an infinity into NaN and -0 into 0, without a branch. */
KERNEL_INLINE double finite_or_null(double x) {
    return x + (x - x);
}

KERNEL_INLINE double strict(double a, double b, double result) {
    return isunordered(a, b) ? NAN : result;
}

KERNEL_INLINE double truth(bool holds) {
    return holds ? 1.0 : 0.0;
}

KERNEL_INLINE bool is_true(double x) {
    return fabs(x) > 0;
}

#define BINARY_OPERATIONS(X)                                                                       \
    X(FORMULA_ADD, add, finite_or_null(a + b))                                                     \
    X(FORMULA_SUBTRACT, subtract, finite_or_null(a - b))                                           \
    X(FORMULA_MULTIPLY, multiply, finite_or_null((a) * (b)))                                       \
    X(FORMULA_DIVIDE, divide, finite_or_null(a / b))                                               \
    X(FORMULA_MIN, min, strict(a, b, a < b ? a : b) + 0.0)                                         \
    X(FORMULA_MAX, max, strict(a, b, a > b ? a : b) + 0.0)                                         \
    X(FORMULA_AND, and, (a == 0) | (b == 0) ? 0.0 : strict(a, b, 1.0))                             \
    X(FORMULA_OR, or, (fabs(a) > 0) | (fabs(b) > 0) ? 1.0 : strict(a, b, 0.0))                     \
    X(FORMULA_EQUAL, equal, strict(a, b, truth(a == b)))                                           \
    X(FORMULA_NOT_EQUAL, not_equal, strict(a, b, truth(a != b)))                                   \
    X(FORMULA_LESS, less, strict(a, b, truth(a < b)))                                              \
    X(FORMULA_LESS_EQUAL, less_equal, strict(a, b, truth(a <= b)))                                 \
    X(FORMULA_GREATER, greater, strict(a, b, truth(a > b)))                                        \
    X(FORMULA_GREATER_EQUAL, greater_equal, strict(a, b, truth(a >= b)))                           \
    X(FORMULA_COALESCE, coalesce, (isnan(a) ? b : a) + 0.0)

#define UNARY_OPERATIONS(X)                                                                        \
    X(FORMULA_ABS, abs, fabs(a))                                                                   \
    X(FORMULA_FLOOR, floor, floor(a) + 0.0)                                                        \
    X(FORMULA_CEIL, ceil, ceil(a) + 0.0)                                                           \
    X(FORMULA_NOT, not, strict(a, a, truth(a == 0)))                                               \
    X(FORMULA_IS_NULL, is_null, truth(isnan(a)))

/* A column's next page mostly follows this one, and can arrive while this one is worked on. */
PREFETCHER void prefetch_next(const double *values, size_t line) {
    prefetch_lines(values + line, FORMULA_BLOCK * sizeof(double), CACHE_LINE);
}

/* The operands are read before the choice is made, so that the choice needs no branch. */
#define LOOP(prefetch, first, second, expression)                                                  \
    for (size_t line = 0; line < FORMULA_BLOCK; line += PER_LINE) {                                \
        prefetch;                                                                                  \
        _Pragma("GCC unroll 2") for (size_t lane = 0; lane < PER_LINE; lane++) {                   \
            size_t i = line + lane;                                                                \
            double a = (first), b = (second);                                                      \
            out[i] = (expression);                                                                 \
        }                                                                                          \
    }

#define LOOP_OVER_PAIR(left, right, expression)                                                    \
    if (!(left).values)                                                                            \
        LOOP(prefetch_next((right).values, line), (left).scalar, (right).values[i], expression)    \
    else if (!(right).values)                                                                      \
        LOOP(prefetch_next((left).values, line), (left).values[i], (right).scalar, expression)     \
    else                                                                                           \
        LOOP((prefetch_next((left).values, line), prefetch_next((right).values, line)),            \
             (left).values[i], (right).values[i], expression)

#define DEFINE_BINARY(op, name, expression)                                                        \
    FORMULA_VECTORIZED static void run_##name(double *restrict out,                                \
                                              const FormulaOperand *operands) {                    \
        FormulaOperand left = operands[0], right = operands[1];                                    \
        LOOP_OVER_PAIR(left, right, expression)                                                    \
    }

#define DEFINE_UNARY(op, name, expression)                                                         \
    FORMULA_VECTORIZED static void run_##name(double *restrict out,                                \
                                              const FormulaOperand *operands) {                    \
        const double *values = operands[0].values;                                                 \
        for (int i = 0; i < FORMULA_BLOCK; i++) {                                                  \
            double a = values[i];                                                                  \
            out[i] = (expression);                                                                 \
        }                                                                                          \
    }

BINARY_OPERATIONS(DEFINE_BINARY)
UNARY_OPERATIONS(DEFINE_UNARY)

FORMULA_VECTORIZED static void run_copy(double *restrict out, const FormulaOperand *operands) {
    FormulaOperand source = operands[0];
    for (int i = 0; i < FORMULA_BLOCK; i++)
        out[i] = (source.values ? source.values[i] : source.scalar) + 0.0;
}

FORMULA_VECTORIZED static void run_if(double *restrict out, const FormulaOperand *operands) {
    const double *condition = operands[0].values;
    FormulaOperand left = operands[1], right = operands[2];

    if (!left.values && !right.values) {
        LOOP(prefetch_next(condition, line), left.scalar, right.scalar,
             is_true(condition[i]) ? a : b)
    } else {
        LOOP_OVER_PAIR(left, right, (is_true(condition[i]) ? a : b) + 0.0)
    }
}

FORMULA_VECTORIZED static void run_in(double *restrict out, const FormulaOperand *operands) {
    const double *values = operands[0].values, *so_far = operands[2].values;
    double item = operands[1].scalar;
    LOOP(prefetch_next(values, line), values[i], so_far[i], a == item ? 1.0 : b)
}

/* The compiler leaves sqrt() scalar for the sake of errno. */
static void run_sqrt(double *restrict out, const FormulaOperand *operands) {
    const double *values = operands[0].values;
#ifdef __SSE2__
    for (int i = 0; i < FORMULA_BLOCK; i += 2)
        _mm_storeu_pd(out + i, _mm_add_pd(_mm_sqrt_pd(_mm_loadu_pd(values + i)), _mm_setzero_pd()));
#else
    for (int i = 0; i < FORMULA_BLOCK; i++)
        out[i] = formula_compute(FORMULA_SQRT, values[i], 0);
#endif
}

#define RETURN_KERNEL(op, name, expression)                                                        \
    case op:                                                                                       \
        return run_##name;

FormulaKernel formula_kernel(FormulaOp op) {
    switch (op) {
        BINARY_OPERATIONS(RETURN_KERNEL)
        UNARY_OPERATIONS(RETURN_KERNEL)
    case FORMULA_TERM:
        return run_copy;
    case FORMULA_IF:
        return run_if;
    case FORMULA_IN:
        return run_in;
    case FORMULA_SQRT:
        return run_sqrt;
    default:
        return NULL;
    }
}

#define RETURN_RESULT(op, name, expression)                                                        \
    case op:                                                                                       \
        return (expression);

double formula_compute(FormulaOp op, double a, double b) {
    switch (op) {
        BINARY_OPERATIONS(RETURN_RESULT)
        UNARY_OPERATIONS(RETURN_RESULT)
    case FORMULA_MODULO:
        return finite_or_null(fmod(a, b));
    case FORMULA_POW:
        return strict(a, b, finite_or_null(pow(a, b)));
    case FORMULA_SQRT:
        return a < 0 ? NAN : sqrt(a) + 0.0;
    case FORMULA_LN:
        return a > 0 ? finite_or_null(log(a)) : NAN;
    default:
        return NAN;
    }
}
