/*
 * ASan cannot see inside a memory context, so the linker sends the library's allocations here.
 * Each is made large enough for a malloc block of its own, and what follows its end is poisoned.
 */
#include "postgres.h"

#include "utils/memutils.h"

/* A server with assertions wipes freed memory, which poison forbids, and has fences of its own. */
#ifdef USE_ASSERT_CHECKING
#define FENCE_BYTES 0
#else
#define FENCE_BYTES (ALLOCSET_SEPARATE_THRESHOLD + 1)
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier): ASan and the linker choose these names. */
void __asan_poison_memory_region(const volatile void *start, size_t size);
void *__real_palloc_extended(Size size, int flags);
void *__real_repalloc_huge(void *pointer, Size size);

static void *fenced(char *chunk, Size size) {
    __asan_poison_memory_region(chunk + size, FENCE_BYTES);
    return chunk;
}

void *__wrap_palloc_extended(Size size, int flags) {
    /* So that a size that wrapped around is still refused. */
    Size padded = Max(size, size + FENCE_BYTES);
    return fenced(__real_palloc_extended(padded, flags), size);
}

void *__wrap_palloc(Size size) {
    return __wrap_palloc_extended(size, 0);
}

void *__wrap_palloc0(Size size) {
    return memset(__wrap_palloc(size), 0, size);
}

void *__wrap_repalloc_huge(void *pointer, Size size) {
    return fenced(__real_repalloc_huge(pointer, size + FENCE_BYTES), size);
}

char *__wrap_pnstrdup(const char *text, Size length) {
    length = strnlen(text, length);
    return memcpy(__wrap_palloc0(length + 1), text, length);
}

char *__wrap_pstrdup(const char *text) {
    return __wrap_pnstrdup(text, strlen(text));
}
/* NOLINTEND(bugprone-reserved-identifier) */
