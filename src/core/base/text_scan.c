#include "core/base/text_scan.h"

char *text_take_quoted(TextScan *scan) {
    NgText name = {0};
    for (;;) {
        const char *quote = memchr(scan->at, '"', text_rest(scan));
        if (!quote)
            return NULL;
        ng_text_append(&name, scan->at, (size_t)(quote - scan->at));
        scan->at = quote + 1;
        if (!text_take(scan, '"'))
            return name.data;
        ng_text_append(&name, "\"", 1);
    }
}

bool text_needs_quotes(const char *name, const char *special) {
    return !*name || strpbrk(name, " \t\n\v\f\r\"") || strpbrk(name, special);
}

void text_print_quoted(NgText *out, const char *text, char quote) {
    ng_text_append(out, &quote, 1);
    for (; *text; text++) {
        if (*text == quote)
            ng_text_append(out, text, 1);
        ng_text_append(out, text, 1);
    }
    ng_text_append(out, &quote, 1);
}

void text_print_name(NgText *out, const char *name, const char *special) {
    if (text_needs_quotes(name, special))
        text_print_quoted(out, name, '"');
    else
        ng_text_append(out, name, strlen(name));
}
