/* Stretches of a text, which the readers cut up without copying. */
#ifndef NODEGROUP_CHARS_H
#define NODEGROUP_CHARS_H

#include "core/base/base.h"

typedef struct Chars {
    const char *text;
    size_t length;
} Chars;

static inline Chars chars_of(const char *text) {
    return (Chars){text, strlen(text)};
}

static inline Chars chars_before(Chars chars, size_t at) {
    NG_ASSERT(at <= chars.length);
    return (Chars){chars.text, at};
}

static inline Chars chars_from(Chars chars, size_t at) {
    return at < chars.length ? (Chars){chars.text + at, chars.length - at} : (Chars){"", 0};
}

static inline bool chars_equal(Chars a, Chars b) {
    return a.length == b.length && (a.length == 0 || memcmp(a.text, b.text, a.length) == 0);
}

static inline const char *chars_excerpt(Chars chars) {
    return ng_excerpt(chars.text, chars.length);
}

/* These two copy the text, and end it with a NUL. */
static inline char *chars_copy(Chars chars) {
    return ng_copy_text(chars.text, chars.length);
}

static inline char *chars_lower(Chars chars) {
    return ng_copy_lower(chars.text, chars.length);
}

Chars chars_trim(Chars chars);

/* Drops an opening double quote, and then a closing one. */
Chars chars_unquote(Chars chars);

/* Whether the text has no bytes but the given ones. An empty text has none. */
bool chars_has_only(Chars chars, const char *bytes);

/* The offset of the first of the given bytes, or the length. */
size_t chars_find_any(Chars chars, const char *bytes);

static inline bool chars_has_any(Chars chars, const char *bytes) {
    return chars_find_any(chars, bytes) < chars.length;
}

/* These ignore the case of ASCII letters. `words` has "|" between its words. */
bool chars_equal_folded(Chars a, Chars b);
bool chars_is(Chars chars, const char *words);
size_t chars_find(Chars chars, const char *word);
bool chars_take_prefix(Chars *chars, const char *word);
bool chars_take_suffix(Chars *chars, const char *word);

/* Cuts off what comes before the next of the separators, and returns it trimmed. */
Chars chars_take_item(Chars *rest, const char *separators);
Chars chars_take_word(Chars *rest);
int chars_count_words(Chars chars);

typedef struct LineScan {
    Chars rest;
    int number;    /* of the line last taken */
    size_t indent; /* what was trimmed from its start */
} LineScan;

/* The next line that is not blank, trimmed. Lines end in LF, CRLF or CR. */
bool chars_take_line(LineScan *scan, Chars *line);

#endif
