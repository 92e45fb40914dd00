/* The vector instructions that hand-written loops use. They are chosen at run time. */
#ifndef NODEGROUP_VECTOR_SET_H
#define NODEGROUP_VECTOR_SET_H

#include "core/base/base.h"

typedef enum VectorSet {
    VECTORS_PORTABLE,
    VECTORS_AVX2,
    VECTORS_AVX512,
} VectorSet;

/* The widest set that this CPU has. Tests lower it, to compare each loop with the portable one. */
extern VectorSet vector_set;

#ifdef __x86_64__
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,popcnt,bmi2")))

/* Runs the statement if the CPU has the set. Elsewhere than on x86-64 it is not even compiled. */
#define WITH_VECTORS(set, ...)                                                                     \
    do {                                                                                           \
        if (vector_set >= (set)) {                                                                 \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)
#else
#define WITH_VECTORS(set, ...)
#endif

#endif
