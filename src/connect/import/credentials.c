#include "connect/import/credentials.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/varlena.h"

/* The patterns see a name in lower case, with a space on both sides of each word. */
static const char credential[] =
    /* These count wherever they stand. */
    "passw|passphrase|passcode|secret|token|credential|communit(y|ies)|keytab|htpass"
    /* These count at the end of a word, as in rootpw. */
    "|(pw|pwd|psk|creds?|pwhash|passhash) "
    /* These count as words of their own. */
    "| (t?otp|jwt|bearer|cookie|pem|dsn|connstr|conn(ection)? str(ing)?|authorization) "
    /* These count as the last word, but for one that says how the value is stored. */
    "|(pass|keys?| pin| auth| salt) ((hash|enc|encrypted|plain|text|hex|b|base|data|value|old|new) "
    ")*$"
    /* And a key of these kinds counts in any place. */
    "| (api|private|priv|access|ssh|auth) ?keys? | (ipmi|bmc|root|admin|user|db) pass ";

/* Words that only end like a credential, and keys that identify a row or a group. */
static const char harmless[] =
    " ((by|com|encom|over|under|sur|tres|high|low|band|multi)pass|(mon|don|hoc|tur|turn|hot)keys?"
    "|(rack|row|room|site|zone|region|location|switch|cluster|group|pool|asset|node|device"
    "|sort|partition|primary|foreign|natural|surrogate) ?keys?)(?= )";

/* "bmcPass2" becomes " bmc pass ". */
static text *words_of(const char *name, int length) {
    StringInfo words = makeStringInfo();

    appendStringInfoChar(words, ' ');
    for (int i = 0; i <= length; i++) {
        char c = i < length ? name[i] : ' ';
        bool is_upper = c >= 'A' && c <= 'Z', is_letter = is_upper || (c >= 'a' && c <= 'z');
        bool follows_lower = i > 0 && name[i - 1] >= 'a' && name[i - 1] <= 'z';

        if ((!is_letter || (is_upper && follows_lower)) && words->data[words->len - 1] != ' ')
            appendStringInfoChar(words, ' ');
        if (is_letter)
            appendStringInfoChar(words, (char)pg_ascii_tolower((unsigned char)c));
    }
    return cstring_to_text(words->data);
}

bool looks_like_credential(const char *name, int length) {
    text *words = replace_text_regexp(words_of(name, length), cstring_to_text(harmless),
                                      cstring_to_text(" x"), REG_ADVANCED, C_COLLATION_OID, 0, 0);

    return RE_compile_and_execute(cstring_to_text(credential), VARDATA_ANY(words),
                                  (int)VARSIZE_ANY_EXHDR(words), REG_ADVANCED, C_COLLATION_OID, 0,
                                  NULL);
}

PG_FUNCTION_INFO_V1(credentials_test_name);
Datum credentials_test_name(PG_FUNCTION_ARGS) {
    const text *name = PG_GETARG_TEXT_PP(0);

    PG_RETURN_BOOL(looks_like_credential(VARDATA_ANY(name), (int)VARSIZE_ANY_EXHDR(name)));
}
