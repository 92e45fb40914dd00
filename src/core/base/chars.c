#include "core/base/chars.h"

#include "core/base/text_scan.h"

Chars chars_trim(Chars chars) {
    while (chars.length && text_is_space(chars.text[0]))
        chars = chars_from(chars, 1);
    while (chars.length && text_is_space(chars.text[chars.length - 1]))
        chars.length--;
    return chars;
}

Chars chars_unquote(Chars chars) {
    if (chars_take_prefix(&chars, "\""))
        chars_take_suffix(&chars, "\"");
    return chars;
}

bool chars_has_only(Chars chars, const char *bytes) {
    for (size_t at = 0; at < chars.length; at++)
        if (!strchr(bytes, chars.text[at]))
            return false;
    return true;
}

size_t chars_find_any(Chars chars, const char *bytes) {
    for (size_t at = 0; at < chars.length; at++) {
        ng_check_interrupts_at(at);
        for (const char *byte = bytes; *byte; byte++)
            if (chars.text[at] == *byte)
                return at;
    }
    return chars.length;
}

bool chars_equal_folded(Chars a, Chars b) {
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++)
        if (ng_lower(a.text[i]) != ng_lower(b.text[i]))
            return false;
    return true;
}

bool chars_is(Chars chars, const char *words) {
    for (;;) {
        Chars word = {words, 0};
        while (words[word.length] && words[word.length] != '|')
            word.length++;
        if (chars_equal_folded(chars, word))
            return true;
        if (!words[word.length])
            return false;
        words += word.length + 1;
    }
}

size_t chars_find(Chars chars, const char *word) {
    Chars wanted = chars_of(word);
    for (size_t at = 0; at + wanted.length <= chars.length; at++) {
        ng_check_interrupts_at(at);
        if (chars_equal_folded((Chars){chars.text + at, wanted.length}, wanted))
            return at;
    }
    return chars.length;
}

bool chars_take_prefix(Chars *chars, const char *word) {
    Chars prefix = chars_of(word);
    if (!chars_equal_folded(chars_before(*chars, NG_MIN(chars->length, prefix.length)), prefix))
        return false;
    *chars = chars_from(*chars, prefix.length);
    return true;
}

bool chars_take_suffix(Chars *chars, const char *word) {
    Chars suffix = chars_of(word);
    if (chars->length < suffix.length ||
        !chars_equal_folded(chars_from(*chars, chars->length - suffix.length), suffix))
        return false;
    chars->length -= suffix.length;
    return true;
}

Chars chars_take_item(Chars *rest, const char *separators) {
    Chars item = chars_before(*rest, chars_find_any(*rest, separators));
    *rest = chars_from(*rest, item.length + 1);
    return chars_trim(item);
}

Chars chars_take_word(Chars *rest) {
    *rest = chars_trim(*rest);
    return chars_take_item(rest, " \t");
}

int chars_count_words(Chars chars) {
    int count = 0;

    for (; chars.length; count++)
        chars_take_word(&chars);
    return count;
}

bool chars_take_line(LineScan *scan, Chars *line) {
    while (scan->rest.length) {
        Chars whole = chars_before(scan->rest, chars_find_any(scan->rest, "\r\n"));

        ng_check_interrupts();
        scan->number++;
        scan->rest = chars_from(scan->rest, whole.length);
        if (!chars_take_prefix(&scan->rest, "\r\n"))
            scan->rest = chars_from(scan->rest, 1);
        *line = chars_trim(whole);
        if (line->length) {
            scan->indent = (size_t)(line->text - whole.text);
            return true;
        }
    }
    return false;
}
