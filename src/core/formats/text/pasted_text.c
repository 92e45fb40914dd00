#include "core/formats/text/pasted_text.h"

#include "core/base/text_scan.h"

static const struct {
    const char *found, *plain;
} replacements[] = {
    {"\xC2\xA0", " "},     /* no-break space */
    {"\xE2\x80\xAF", " "}, /* its narrow form */
    {"\xE2\x80\x8B", ""},  /* zero-width space */
    {"\xEF\xBB\xBF", ""},  /* byte-order mark */
};

static bool take_colour(Chars *rest) {
    Chars code = *rest;

    if (!chars_take_prefix(&code, "\x1B["))
        return false;
    while (code.length && (text_is_digit(code.text[0]) || code.text[0] == ';'))
        code = chars_from(code, 1);
    if (!chars_take_prefix(&code, "m") && !chars_take_prefix(&code, "K"))
        return false;
    *rest = code;
    return true;
}

/* What stands for the start of the text, or NULL if that is to be kept. */
static const char *take_artefact(Chars *rest) {
    for (size_t i = 0; i < NG_LENGTH(replacements); i++)
        if (chars_take_prefix(rest, replacements[i].found))
            return replacements[i].plain;
    return take_colour(rest) ? "" : NULL;
}

static Chars without_fence(Chars text) {
    Chars inside = chars_trim(text);

    if (!chars_take_prefix(&inside, "```") || !chars_take_suffix(&inside, "```"))
        return text;
    return chars_from(inside, chars_find_any(inside, "\r\n"));
}

Chars pasted_text_clean(Chars text) {
    NgText clean = {0};
    size_t at = 0;

    while ((at += chars_find_any(chars_from(text, at), "\x1B\xC2\xE2\xEF")) < text.length) {
        Chars rest = chars_from(text, at);
        const char *plain = take_artefact(&rest);

        ng_check_interrupts();
        if (!plain) {
            at++;
            continue;
        }
        ng_text_append(&clean, text.text, at);
        ng_text_append(&clean, plain, strlen(plain));
        text = rest;
        at = 0;
    }
    if (!clean.data)
        return without_fence(text);
    ng_text_append(&clean, text.text, text.length);
    return without_fence((Chars){clean.data, clean.length});
}
