#include "core/formats/text/sheet_number.h"

#include "core/base/text_scan.h"
#include "core/formats/text/measure.h"

#define GROUP_DIGITS 3

static size_t leading_digits(Chars chars) {
    return text_count_digits(chars.text, chars.length);
}

static bool take_group_separator(Chars *rest, char mark) {
    Chars after = *rest;

    if (!chars_take_prefix(&after, mark == '.' ? "," : ".") && !chars_take_prefix(&after, " ") &&
        !chars_take_prefix(&after, "'") && !chars_take_prefix(&after, "\xE2\x80\x99"))
        return false;
    if (leading_digits(after) != GROUP_DIGITS)
        return false;
    *rest = after;
    return true;
}

static void move(NgText *to, Chars *from, size_t count) {
    ng_text_append(to, from->text, count);
    *from = chars_from(*from, count);
}

bool sheet_number(Chars cell, char mark, Chars *plain) {
    size_t length = measure_number_length(cell.text, cell.length);

    if (length == cell.length && (mark == '.' || !chars_has_any(cell, "."))) {
        *plain = cell;
        return length > 0;
    }
    if (length == 0)
        return false;

    NgText text = {0};
    Chars rest = cell;
    move(&text, &rest, cell.text[0] == '-' || cell.text[0] == '+');

    size_t digits = leading_digits(rest);
    bool may_group = digits > 0 && digits <= GROUP_DIGITS && rest.text[0] != '0';
    move(&text, &rest, digits);
    while (may_group && take_group_separator(&rest, mark))
        move(&text, &rest, GROUP_DIGITS);
    if (chars_take_prefix(&rest, mark == '.' ? "." : ",")) {
        ng_text_append(&text, ".", 1);
        move(&text, &rest, leading_digits(rest));
    }

    if (chars_has_any(rest, ".,")) {
        ng_free(text.data);
        return false;
    }
    move(&text, &rest, rest.length);
    *plain = (Chars){text.data, text.length};
    return true;
}
