#include "core/formula/formula_lexer.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "core/values/quantity.h"
#include "core/base/text_scan.h"

#define EXACT_DIGITS 15
#define CONTEXT_BYTES 30

static bool starts_word(char c) {
    return (ng_lower(c) >= 'a' && ng_lower(c) <= 'z') || c == '_' || (c & 0x80);
}

static bool continues_word(char c) {
    return starts_word(c) || text_is_digit(c) || c == '.';
}

static char peek(const FormulaLexer *lexer, int at) {
    return (char)(at < lexer->length ? lexer->text[at] : '\0');
}

static inline int skip(const FormulaLexer *lexer, int at, bool (*belongs)(char)) {
    while (belongs(peek(lexer, at)))
        at++;
    return at;
}

static bool read_magnitude(FormulaLexer *lexer, double *number) {
    int at = skip(lexer, lexer->start, text_is_digit);
    int digits_end = at;

    if (peek(lexer, at) == '.')
        at = skip(lexer, at + 1, text_is_digit);
    if (ng_lower(peek(lexer, at)) == 'e') {
        int exponent = at + 1 + (peek(lexer, at + 1) == '+' || peek(lexer, at + 1) == '-');
        if (text_is_digit(peek(lexer, exponent)))
            at = skip(lexer, exponent, text_is_digit);
    }
    lexer->end = at;

    if (at == digits_end && at - lexer->start <= EXACT_DIGITS) {
        *number = 0;
        for (int i = lexer->start; i < at; i++)
            *number = *number * 10 + (lexer->text[i] - '0');
        return true;
    }
    char *digits = ng_copy_text(lexer->text + lexer->start, at - lexer->start);
    errno = 0;
    *number = strtod(digits, NULL);
    bool vanished = errno == ERANGE && *number == 0;
    ng_free(digits);
    return !vanished;
}

/* After a space, only a word that could be a unit is taken for one. */
static bool read_unit(FormulaLexer *lexer, int64_t *multiplier, NgError *error) {
    int start = skip(lexer, lexer->end, text_is_space);
    int end = skip(lexer, start, continues_word);
    bool attached = start == lexer->end;

    if (start == end ||
        (!attached && (end - start > 3 || !strchr("bkmgtp", ng_lower(lexer->text[start])))))
        return true;
    if (!quantity_unit(lexer->text + start, end - start, multiplier, error)) {
        error->position = start + 1;
        if (!error->hint)
            ng_hint(error, "Units are k, M, G, T and P, alone or with i, B or iB.");
        return false;
    }
    lexer->end = end;
    return true;
}

static bool read_number(FormulaLexer *lexer, NgError *error) {
    double number;
    int64_t multiplier = 1;
    bool representable = read_magnitude(lexer, &number);
    int digits_end = lexer->end;

    if (!read_unit(lexer, &multiplier, error))
        return false;
    number *= (double)multiplier;
    if (!representable || isinf(number)) {
        error->position = lexer->start + 1;
        ng_fail(error, NG_OUT_OF_RANGE, "number \"%s\" in formula is out of range",
                ng_excerpt(lexer->text + lexer->start, lexer->end - lexer->start));
        return ng_hint(error, "Formulas compute in double precision.");
    }
    lexer->kind = LEXED_CONSTANT;
    lexer->value = (FormulaValue){.kind = VALUE_NUMBER, .number = number};
    lexer->has_unit = lexer->end > digits_end;
    return true;
}

static bool read_quoted(FormulaLexer *lexer, int opening, NgError *error) {
    char quote = lexer->text[opening];
    int closing = opening + 1;

    while (peek(lexer, closing) != quote || peek(lexer, closing + 1) == quote) {
        if (!peek(lexer, closing)) {
            error->position = opening + 1;
            ng_fail(error, NG_SYNTAX, "unterminated quoted %s in formula",
                    quote == '"' ? "term" : "string");
            return ng_hint(error, "Close it with %c, and double any %c inside it.", quote, quote);
        }
        closing += peek(lexer, closing) == quote ? 2 : 1;
    }

    char *content = ng_alloc(closing - opening);
    int length = 0;
    for (int at = opening + 1; at < closing; at += lexer->text[at] == quote ? 2 : 1)
        content[length++] = lexer->text[at];
    content[length] = '\0';
    lexer->kind = quote == '"' ? LEXED_NAME : LEXED_CONSTANT;
    lexer->value = (FormulaValue){.kind = VALUE_STRING, .string = content, .length = length};
    lexer->end = closing + 1;
    return true;
}

static void read_word(FormulaLexer *lexer, int start, FormulaTokenKind kind) {
    lexer->kind = kind;
    lexer->end = skip(lexer, start, continues_word);
    lexer->value = (FormulaValue){
        .kind = VALUE_STRING, .string = lexer->text + start, .length = lexer->end - start};
}

static void read_symbol(FormulaLexer *lexer) {
    /* A symbol comes before any that it begins with. */
    static const struct {
        char text[3];
        FormulaTokenKind kind;
        FormulaOp op;
    } symbols[] = {
        {.text = "(", .kind = LEXED_OPEN},          {.text = ")", .kind = LEXED_CLOSE},
        {.text = ",", .kind = LEXED_COMMA},         {"+", LEXED_OPERATOR, FORMULA_ADD},
        {"-", LEXED_OPERATOR, FORMULA_SUBTRACT},    {"*", LEXED_OPERATOR, FORMULA_MULTIPLY},
        {"/", LEXED_OPERATOR, FORMULA_DIVIDE},      {"%", LEXED_OPERATOR, FORMULA_MODULO},
        {"<=", LEXED_OPERATOR, FORMULA_LESS_EQUAL}, {">=", LEXED_OPERATOR, FORMULA_GREATER_EQUAL},
        {"<>", LEXED_OPERATOR, FORMULA_NOT_EQUAL},  {"!=", LEXED_OPERATOR, FORMULA_NOT_EQUAL},
        {.text = "==", .kind = LEXED_OTHER},        {"=", LEXED_OPERATOR, FORMULA_EQUAL},
        {"<", LEXED_OPERATOR, FORMULA_LESS},        {">", LEXED_OPERATOR, FORMULA_GREATER},
        {.text = "&&", .kind = LEXED_OTHER},        {.text = "||", .kind = LEXED_OTHER},
    };
    char first = peek(lexer, lexer->start), second = peek(lexer, lexer->start + 1);

    lexer->kind = LEXED_OTHER;
    lexer->end = lexer->start + 1;
    for (size_t i = 0; i < NG_LENGTH(symbols); i++) {
        if (symbols[i].text[0] == first && (!symbols[i].text[1] || symbols[i].text[1] == second)) {
            lexer->kind = symbols[i].kind;
            lexer->op = symbols[i].op;
            lexer->end += symbols[i].text[1] != '\0';
            return;
        }
    }
}

bool formula_next_token(FormulaLexer *lexer, NgError *error) {
    int at = lexer->start = lexer->end = skip(lexer, lexer->end, text_is_space);
    char first = peek(lexer, at), second = peek(lexer, at + 1);

    if (text_is_digit(first) || (first == '.' && text_is_digit(second)))
        return read_number(lexer, error);
    if (first == '\'' || first == '"')
        return read_quoted(lexer, at, error);
    if (first == '$' && second == '"')
        return read_quoted(lexer, at + 1, error);

    if (at == lexer->length)
        lexer->kind = LEXED_END;
    else if (starts_word(first))
        read_word(lexer, at, LEXED_WORD);
    else if (first == '$' && starts_word(second))
        read_word(lexer, at + 1, LEXED_NAME);
    else
        read_symbol(lexer);
    return true;
}

bool formula_token_is(const FormulaLexer *lexer, const char *text) {
    for (int at = lexer->start; at < lexer->end; at++, text++)
        if (!*text || ng_lower(lexer->text[at]) != *text)
            return false;
    return !*text;
}

static bool is_inside_character(char c) {
    return (c & 0xC0) == 0x80;
}

static void append_on_one_line(NgText *out, const char *text, size_t from, size_t to) {
    for (size_t at = from; at < to; at++)
        ng_text_append(out, (unsigned char)text[at] < ' ' ? " " : text + at, 1);
}

static int count_characters(const char *text, size_t length) {
    int count = 0;
    for (size_t at = 0; at < length; at++)
        count += !is_inside_character(text[at]);
    return count;
}

void formula_locate(const char *text, size_t length, NgError *error) {
    if (error->position < 1)
        return;
    size_t at = NG_MIN((size_t)error->position - 1, length);
    size_t from = at - NG_MIN(at, CONTEXT_BYTES), to = NG_MIN(at + CONTEXT_BYTES, length);
    while (from < at && is_inside_character(text[from]))
        from++;
    while (to > at && to < length && is_inside_character(text[to]))
        to--;

    NgText detail = {0};
    const char *lead = from > 0 ? "..." : "";
    ng_text_printf(&detail, "At character %d:\n%s", count_characters(text, at) + 1, lead);
    append_on_one_line(&detail, text, from, to);
    ng_text_printf(&detail, "%s\n%*s^", to < length ? "..." : "",
                   (int)strlen(lead) + count_characters(text + from, at - from), "");
    error->detail = detail.data;
}
