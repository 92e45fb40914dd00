/* Splits a formula into tokens. */
#ifndef NODEGROUP_FORMULA_LEXER_H
#define NODEGROUP_FORMULA_LEXER_H

#include "core/formula/formula_tree.h"

typedef enum FormulaTokenKind {
    LEXED_END,
    LEXED_CONSTANT, /* a number or a string */
    LEXED_WORD,     /* a keyword, a function or a term */
    LEXED_NAME,     /* quoted or after a dollar sign, and so a term */
    LEXED_OPERATOR,
    LEXED_OPEN,
    LEXED_CLOSE,
    LEXED_COMMA,
    LEXED_OTHER,
} FormulaTokenKind;

/* Starts with `text` and `length` set and the rest zeroed. */
typedef struct FormulaLexer {
    const char *text;
    int length;

    /* The current token. */
    int start, end;
    FormulaTokenKind kind;
    FormulaOp op;
    FormulaValue value; /* a constant, or a name's text */
    bool has_unit;      /* of a constant */
} FormulaLexer;

bool formula_next_token(FormulaLexer *lexer, NgError *error);

/* Whether the current token is this word or symbol, which is given in lower case. */
bool formula_token_is(const FormulaLexer *lexer, const char *text);

#endif
