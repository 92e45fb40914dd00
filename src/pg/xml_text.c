#include "pg/xml_text.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#define ESCAPE_BYTES 5

static bool is_escape(const char *at) {
    return at[0] == '_' && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
           isxdigit((unsigned char)at[3]) && at[4] == '_';
}

char *xml_text_encode(const char *document) {
    StringInfoData out;

    if (GetDatabaseEncoding() == PG_UTF8)
        return pstrdup(document);
    initStringInfo(&out);
    for (const char *at = document; *at; at++) {
        CHECK_FOR_INTERRUPTS();
        if (IS_HIGHBIT_SET(*at) || (at[0] == '_' && at[1] == 'x'))
            appendStringInfo(&out, "_x%02X_", (unsigned char)*at);
        else
            appendStringInfoChar(&out, *at);
    }
    return out.data;
}

const char *xml_text_decode(const char *text) {
    if (GetDatabaseEncoding() == PG_UTF8)
        return text;

    /* What is not ASCII here was a character reference. */
    const char *at = pg_any_to_server(text, (int)strlen(text), PG_UTF8);
    char *decoded = palloc0(strlen(at) + 1), *end = decoded;

    for (; *at; end++) {
        bool escaped = is_escape(at);
        if (escaped)
            hex_decode(at + 2, 2, end);
        else
            *end = *at;
        at += escaped ? ESCAPE_BYTES : 1;
    }
    pg_verifymbstr(decoded, (int)(end - decoded), false);
    return decoded;
}
