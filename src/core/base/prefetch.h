/* Asks for memory ahead of a sweep. The processor's own guesses stop at every 4 KiB boundary. */
#ifndef NODEGROUP_PREFETCH_H
#define NODEGROUP_PREFETCH_H

#include "core/base/base.h"

#define CACHE_LINE 64

/* GCC takes a function that only prefetches for one without effect, and drops calls to it. */
#define PREFETCHER static inline __attribute__((always_inline))

/* The bytes from `offset` on need not lie in the object, or be valid at all. */
PREFETCHER void prefetch_lines(const void *start, size_t offset, size_t size) {
#pragma GCC unroll 16
    for (size_t done = 0; done < size; done += CACHE_LINE)
        __builtin_prefetch((const void *)((uintptr_t)start + offset + done));
}

#endif
