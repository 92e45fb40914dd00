#include "core/fleet/columns/vector_set.h"

VectorSet vector_set = VECTORS_PORTABLE;

#ifdef __x86_64__
static __attribute__((constructor)) void choose_vector_set(void) {
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2"))
        return;

    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("bmi2");
    vector_set = has_avx512 ? VECTORS_AVX512 : VECTORS_AVX2;
}
#endif
