/* The pieces that the text forms of quantities, resources and hostlists share. */
#ifndef NODEGROUP_TEXT_SCAN_H
#define NODEGROUP_TEXT_SCAN_H

#include "core/base/base.h"

typedef struct TextScan {
    const char *at, *end;
} TextScan;

static inline bool text_is_digit(char c) {
    return c >= '0' && c <= '9';
}

static inline bool text_is_space(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

/* How many digits the text starts with. */
static inline size_t text_count_digits(const char *text, size_t length) {
    size_t digits = 0;
    while (digits < length && text_is_digit(text[digits]))
        digits++;
    return digits;
}

static inline bool text_take(TextScan *scan, char wanted) {
    if (scan->at == scan->end || *scan->at != wanted)
        return false;
    scan->at++;
    return true;
}

static inline void text_skip_space(TextScan *scan) {
    while (scan->at < scan->end && text_is_space(*scan->at))
        scan->at++;
}

static inline size_t text_rest(const TextScan *scan) {
    return (size_t)(scan->end - scan->at);
}

/* Reads on from just after an opening double quote. NULL if it is never closed. */
char *text_take_quoted(TextScan *scan);

/* Encloses a text in quotes, and doubles those within it. */
void text_print_quoted(NgText *out, const char *text, char quote);

/* Adds double quotes where the name is empty or holds white space, a quote or one of `special`. */
void text_print_name(NgText *out, const char *name, const char *special);
bool text_needs_quotes(const char *name, const char *special);

#endif
