/* What server-free code stands on: memory, errors as values, and growing text. */
#ifndef NODEGROUP_BASE_H
#define NODEGROUP_BASE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define NG_PRINTF(text, arguments) __attribute__((format(__printf__, text, arguments)))
#define NG_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NG_MAX(a, b) ((a) > (b) ? (a) : (b))
#define NG_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define NG_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Compiles a hot loop once per instruction set; the loader picks for the CPU at hand. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define NG_VECTORIZED __attribute__((target_clones("avx2", "default"), optimize("O3")))
#else
#define NG_VECTORIZED
#endif

/*
 * The host supplies these: the current memory context in the server, tracked malloc in tests.
 * Allocation never returns NULL and the host frees everything in the end, so error paths need
 * not. Any of them may leave by longjmp. Long loops call ng_check_interrupts.
 */
void *ng_alloc(size_t size);
void *ng_realloc(void *pointer, size_t size);
void ng_free(void *pointer);
void ng_check_interrupts(void);

/* The bytes in the character that begins with this byte, in the host's encoding. */
int ng_character_length(const char *first_byte);

/* For a loop whose steps are too short to check in each. */
static inline void ng_check_interrupts_at(size_t step) {
    if (step % 65536 == 65535)
        ng_check_interrupts();
}

/* States an invariant. It is checked in the unit tests and in a server built with assertions. */
#ifdef NG_CHECK_ASSERTIONS
#include <assert.h>
#define NG_ASSERT(condition) assert(condition)
#else
#define NG_ASSERT(condition) ((void)sizeof(condition))
#endif

void *ng_alloc_zero(size_t size);
char *ng_copy_text(const char *text, size_t length);
char *ng_format(const char *format, ...) NG_PRINTF(1, 2);

#define NG_NEW(type, count) ((type *)ng_alloc_zero(sizeof(type) * (size_t)(count)))

/* Appends to a growing array; `capacity` is a variable of the same type as `count`. */
#define NG_PUSH(array, count, capacity, ...)                                                       \
    do {                                                                                           \
        if ((count) == (capacity)) {                                                               \
            (capacity) = (capacity) ? (capacity)*2 : 8;                                            \
            (array) = ng_realloc((void *)(array), sizeof(__typeof__(*(array))) * (capacity));      \
        }                                                                                          \
        (array)[(count)] = (__VA_ARGS__);                                                          \
        (count)++;                                                                                 \
    } while (0)

/* Visits each element by pointer. An empty array may be NULL, to which C lets nothing be added. */
#define NG_FOREACH(item, array, count)                                                             \
    for (__typeof__(*(array)) *(item) = (array),                                                   \
                              *item##_end = (count) ? (item) + (count) : (item);                   \
         (item) != item##_end; (item)++)

typedef enum NgErrorCode {
    NG_OK,
    NG_SYNTAX,       /* 22P02: text that is not of the expected form */
    NG_INVALID,      /* 22023: well formed, but senseless */
    NG_OUT_OF_RANGE, /* 22003 */
    NG_BAD_BINARY,   /* 22P03 */
    NG_LIMIT,        /* 54000: past a stated limit */
    NG_UNSUPPORTED,  /* 0A000: a rule that cannot be expressed */
} NgErrorCode;

/* Starts zeroed. */
typedef struct NgError {
    NgErrorCode code;
    const char *message;
    const char *detail;
    const char *hint;
    int line;     /* from 1, or 0; reported as a prefix of the message */
    int position; /* a byte of the input, from 1, or 0 */
} NgError;

/* Both return false, so that a parser can `return ng_fail(...)`. */
bool ng_fail(NgError *error, NgErrorCode code, const char *format, ...) NG_PRINTF(3, 4);
bool ng_hint(NgError *error, const char *format, ...) NG_PRINTF(2, 3);

/* A user's text cut to a length fit for a message. */
const char *ng_excerpt(const char *text, size_t length);

/* Starts zeroed. `data` is NUL-terminated once anything was appended. */
typedef struct NgText {
    char *data;
    size_t length, capacity;
} NgText;

void ng_text_grow(NgText *text, size_t more);

/* Where so many more bytes and a NUL can be written. */
static inline char *ng_text_reserve(NgText *text, size_t more) {
    if (text->length + more >= text->capacity)
        ng_text_grow(text, more);
    return text->data + text->length;
}

void ng_text_append(NgText *text, const char *bytes, size_t length);
void ng_text_vprintf(NgText *text, const char *format, va_list arguments) NG_PRINTF(2, 0);
void ng_text_printf(NgText *text, const char *format, ...) NG_PRINTF(2, 3);

/* Term names ignore the case of ASCII letters only, so no locale changes their meaning. */
static inline char ng_lower(char c) {
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

char *ng_copy_lower(const char *text, size_t length);

/* Microseconds, as in timestamptz. */
typedef int64_t Instant;
#define INSTANT_MIN INT64_MIN
#define INSTANT_MAX INT64_MAX

/* Half-open. */
typedef struct Span {
    Instant start, end;
} Span;

#endif
