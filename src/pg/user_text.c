#include "pg/user_text.h"

#include "mb/pg_wchar.h"

/* Each encoding has its own code for a no-break space, so the cleaning is done in UTF-8. */
Chars user_text_clean(const char *text, size_t length) {
    char *utf8 = pg_server_to_any(pnstrdup(text, length), (int)length, PG_UTF8);
    Chars clean = pasted_text_clean(chars_of(utf8));

    return chars_of(
        pg_any_to_server(pnstrdup(clean.text, clean.length), (int)clean.length, PG_UTF8));
}
