#include "core/base/base.h"

#include <stdio.h>

#define EXCERPT_BYTES 80

void *ng_alloc_zero(size_t size) {
    return memset(ng_alloc(size), 0, size);
}

char *ng_copy_text(const char *text, size_t length) {
    char *copy = ng_alloc(length + 1);
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

char *ng_copy_lower(const char *text, size_t length) {
    char *copy = ng_copy_text(text, length);
    for (size_t i = 0; i < length; i++)
        copy[i] = ng_lower(copy[i]);
    return copy;
}

void ng_text_grow(NgText *text, size_t more) {
    text->capacity = NG_MAX(text->capacity * 2, text->length + more + 32);
    text->data = ng_realloc(text->data, text->capacity);
}

void ng_text_append(NgText *text, const char *bytes, size_t length) {
    ng_text_reserve(text, length);
    if (length)
        memcpy(text->data + text->length, bytes, length);
    text->length += length;
    text->data[text->length] = '\0';
}

void ng_text_vprintf(NgText *text, const char *format, va_list arguments) {
    va_list measuring;
    va_copy(measuring, arguments);
    int length = vsnprintf(NULL, 0, format, measuring);
    va_end(measuring);
    ng_text_reserve(text, (size_t)length);
    text->length += vsnprintf(text->data + text->length, (size_t)length + 1, format, arguments);
}

#define APPEND_ARGUMENTS(text, format)                                                             \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        ng_text_vprintf(text, format, arguments);                                                  \
        va_end(arguments);                                                                         \
    } while (0)

void ng_text_printf(NgText *text, const char *format, ...) {
    APPEND_ARGUMENTS(text, format);
}

char *ng_format(const char *format, ...) {
    NgText text = {0};
    APPEND_ARGUMENTS(&text, format);
    return text.data;
}

bool ng_fail(NgError *error, NgErrorCode code, const char *format, ...) {
    NgText text = {0};
    APPEND_ARGUMENTS(&text, format);
    error->code = code;
    error->message = text.data;
    return false;
}

bool ng_hint(NgError *error, const char *format, ...) {
    NgText text = {0};
    APPEND_ARGUMENTS(&text, format);
    error->hint = text.data;
    return false;
}

const char *ng_excerpt(const char *text, size_t length) {
    if (length <= EXCERPT_BYTES)
        return ng_copy_text(text, length);
    int kept = EXCERPT_BYTES;
    while (kept > 0 && (text[kept] & 0xC0) == 0x80) /* not inside a UTF-8 character */
        kept--;
    return ng_format("%.*s...", kept, text);
}
