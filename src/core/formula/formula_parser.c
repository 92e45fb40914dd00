/* Parses a formula by precedence climbing, with PostgreSQL's levels. */
#include "core/formula/formula_lexer.h"
#include "core/formula/formula_values.h"

#define ANY_COUNT (-1)

typedef enum Level {
    LEVEL_NONE,
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_IS,
    LEVEL_COMPARISON,
    LEVEL_MEMBERSHIP,
    LEVEL_SUM,
    LEVEL_PRODUCT,
    LEVEL_SIGN,
} Level;

typedef struct FormulaParser {
    FormulaLexer lexer;
    Formula *formula;
    NgError *error;
    int depth;
} FormulaParser;

typedef struct Function {
    const char *name;
    FormulaOp op;
    int argument_count;
} Function;

static const Function functions[] = {
    {"abs", FORMULA_ABS, 1},
    {"ceil", FORMULA_CEIL, 1},
    {"coalesce", FORMULA_COALESCE, ANY_COUNT},
    {"floor", FORMULA_FLOOR, 1},
    {"if", FORMULA_IF, 3},
    {"ln", FORMULA_LN, 1},
    {"max", FORMULA_MAX, ANY_COUNT},
    {"min", FORMULA_MIN, ANY_COUNT},
    {"pow", FORMULA_POW, 2},
    {"sqrt", FORMULA_SQRT, 1},
};

/* What people bring along from other languages. */
static const struct {
    const char *token, *hint;
} habits[] = {
    {"==", "Write = to compare."},
    {"&&", "Write \"and\"."},
    {"&", "Write \"and\"."},
    {"||", "Write \"or\"."},
    {"|", "Write \"or\"."},
    {"!", "Write \"not\"."},
    {"^", "Write pow(a, b)."},
    {"?", "Write if(condition, a, b)."},
    {"between", "Write x >= low and x <= high."},
};

static bool parse_expression(FormulaParser *parser, Level lowest);

static int position(const FormulaParser *parser) {
    return parser->lexer.start + 1;
}

static bool advance(FormulaParser *parser) {
    return formula_next_token(&parser->lexer, parser->error);
}

static bool at_word(const FormulaParser *parser, const char *word) {
    return parser->lexer.kind == LEXED_WORD && formula_token_is(&parser->lexer, word);
}

static bool unexpected(FormulaParser *parser, const char *hint) {
    const FormulaLexer *lexer = &parser->lexer;

    parser->error->position = position(parser);
    if (lexer->kind == LEXED_END)
        ng_fail(parser->error, NG_SYNTAX, "syntax error at end of formula");
    else
        ng_fail(parser->error, NG_SYNTAX, "syntax error in formula at or near \"%s\"",
                ng_excerpt(lexer->text + lexer->start, lexer->end - lexer->start));
    for (size_t i = 0; i < NG_LENGTH(habits); i++)
        if (formula_token_is(lexer, habits[i].token))
            hint = habits[i].hint;
    return ng_hint(parser->error, "%s", hint);
}

static bool expect_close(FormulaParser *parser) {
    if (parser->lexer.kind != LEXED_CLOSE)
        return unexpected(parser, "Expected an operator or a closing parenthesis.");
    return advance(parser);
}

static bool push(FormulaParser *parser, FormulaOp op, int operand_count, int at) {
    return formula_push_operation(parser->formula, op, operand_count, at, parser->error);
}

/* Multiplies the latest operand by a constant. A factor of 1 only makes a number of it. */
static bool scale(FormulaParser *parser, double factor, int at) {
    formula_push_constant(parser->formula, formula_number_value(factor), at);
    return push(parser, FORMULA_MULTIPLY, 2, at);
}

static const FormulaPart *last_part(const FormulaParser *parser) {
    return &parser->formula->parts[parser->formula->part_count - 1];
}

static bool push_term(FormulaParser *parser, const FormulaLexer *token, FormulaTerm term) {
    if (token->value.length == 0) {
        parser->error->position = token->start + 1;
        ng_fail(parser->error, NG_SYNTAX, "formula has a term with no name");
        return ng_hint(parser->error, "Double quotes make a term. The empty string is ''.");
    }
    term.name = ng_copy_lower(token->value.string, token->value.length);
    term.position = token->start + 1;
    return formula_push_term(parser->formula, term, parser->error);
}

/* Parses the argument of a function that takes a term's name. `term` says how it reads the term. */
static bool parse_term_argument(FormulaParser *parser, FormulaTerm term) {
    const char *hint =
        term.is_optional
            ? "optional() takes the name of one term, as in optional(rack)."
            : "total(), used() and their like take the name of one resource, as in total(cpus).";

    if (parser->lexer.kind != LEXED_WORD && parser->lexer.kind != LEXED_NAME)
        return unexpected(parser, hint);
    if (!push_term(parser, &parser->lexer, term) || !advance(parser))
        return false;
    return parser->lexer.kind == LEXED_CLOSE ? advance(parser) : unexpected(parser, hint);
}

static bool parse_arguments(FormulaParser *parser, const Function *function, int at) {
    bool chained = function->argument_count == ANY_COUNT;
    int count = 0;

    do {
        if ((count > 0 && !advance(parser)) || !parse_expression(parser, LEVEL_OR))
            return false;
        if (++count > 1 && chained && !push(parser, function->op, 2, at))
            return false;
    } while (parser->lexer.kind == LEXED_COMMA);
    if (!expect_close(parser))
        return false;

    if (chained)
        return count > 1 || function->op == FORMULA_COALESCE || scale(parser, 1, at);
    if (count == function->argument_count)
        return push(parser, function->op, count, at);
    parser->error->position = at;
    ng_fail(parser->error, NG_SYNTAX, "wrong number of arguments for %s() in formula",
            function->name);
    return ng_hint(parser->error, "It takes %d, not %d.", function->argument_count, count);
}

/* The current token is the opening parenthesis. */
static bool parse_call(FormulaParser *parser, const FormulaLexer *name) {
    static const char *const measures[] = {[MEASURE_TOTAL] = "total",
                                           [MEASURE_USED] = "used",
                                           [MEASURE_ASKED] = "asked",
                                           [MEASURE_WHOLE] = "whole",
                                           [MEASURE_LEFT_OVER] = "left_over"};

    for (FormulaMeasure measure = MEASURE_TOTAL; measure < NG_LENGTH(measures); measure++)
        if (formula_token_is(name, measures[measure]))
            return advance(parser) &&
                   parse_term_argument(parser, (FormulaTerm){.measure = measure});
    if (formula_token_is(name, "optional"))
        return advance(parser) && parse_term_argument(parser, (FormulaTerm){.is_optional = true});
    for (size_t i = 0; i < NG_LENGTH(functions); i++)
        if (formula_token_is(name, functions[i].name))
            return advance(parser) && parse_arguments(parser, &functions[i], name->start + 1);

    NgText names = {0};
    for (size_t i = 0; i < NG_LENGTH(functions); i++)
        ng_text_printf(&names, "%s, ", functions[i].name);
    parser->error->position = name->start + 1;
    ng_fail(parser->error, NG_SYNTAX, "unknown function \"%s\" in formula",
            ng_excerpt(name->value.string, name->value.length));
    return ng_hint(parser->error,
                   "The functions are %soptional, total, used, asked, whole and left_over.",
                   names.data);
}

static Level operator_level(FormulaOp op) {
    if (formula_compares(op))
        return LEVEL_COMPARISON;
    return op == FORMULA_ADD || op == FORMULA_SUBTRACT ? LEVEL_SUM : LEVEL_PRODUCT;
}

/* The level of the current token, taken as something that follows an operand. */
static Level infix_level(const FormulaParser *parser) {
    if (parser->lexer.kind == LEXED_OPERATOR)
        return operator_level(parser->lexer.op);
    if (at_word(parser, "and"))
        return LEVEL_AND;
    if (at_word(parser, "or"))
        return LEVEL_OR;
    if (at_word(parser, "is"))
        return LEVEL_IS;
    if (at_word(parser, "in") || at_word(parser, "like") || at_word(parser, "not"))
        return LEVEL_MEMBERSHIP;
    return LEVEL_NONE;
}

static bool take_constant(FormulaParser *parser, FormulaValue value) {
    formula_push_constant(parser->formula, value, position(parser));
    parser->formula->parts[parser->formula->part_count - 1].has_unit =
        parser->lexer.kind == LEXED_CONSTANT && value.kind == VALUE_NUMBER &&
        parser->lexer.has_unit;
    return advance(parser);
}

static bool parse_operand(FormulaParser *parser) {
    FormulaLexer token = parser->lexer;
    int at = position(parser);

    if (token.kind == LEXED_CONSTANT)
        return take_constant(parser, token.value);
    if (token.kind == LEXED_OPEN)
        return advance(parser) && parse_expression(parser, LEVEL_OR) && expect_close(parser);
    if (token.kind == LEXED_OPERATOR && operator_level(token.op) == LEVEL_SUM)
        return advance(parser) && parse_expression(parser, LEVEL_SIGN) &&
               scale(parser, token.op == FORMULA_ADD ? 1 : -1, at);
    if (at_word(parser, "not"))
        return advance(parser) && parse_expression(parser, LEVEL_NOT) &&
               push(parser, FORMULA_NOT, 1, at);
    if (at_word(parser, "true") || at_word(parser, "false"))
        return take_constant(parser, formula_number_value(at_word(parser, "true")));
    if (at_word(parser, "null"))
        return take_constant(parser, (FormulaValue){.kind = VALUE_NULL});
    if (token.kind != LEXED_NAME && (token.kind != LEXED_WORD || infix_level(parser) != LEVEL_NONE))
        return unexpected(parser, "Expected a number, a string, a term or a parenthesis.");

    if (!advance(parser))
        return false;
    if (token.kind == LEXED_WORD && parser->lexer.kind == LEXED_OPEN)
        return parse_call(parser, &token);
    return push_term(parser, &token, (FormulaTerm){0});
}

static bool parse_list(FormulaParser *parser, int at) {
    int types = last_part(parser)->types;
    FormulaValue *constants = NULL;
    int count = 0, capacity = 0, operand_count = 1;
    bool has_unit = false;

    if (parser->lexer.kind != LEXED_OPEN)
        return unexpected(parser, "Put the list in parentheses, as in rack in ('r1', 'r2').");
    do {
        if (!advance(parser) || !parse_expression(parser, LEVEL_OR) ||
            !formula_check_comparable(types, last_part(parser), parser->error))
            return false;
        if (last_part(parser)->op == FORMULA_CONSTANT) {
            NG_PUSH(constants, count, capacity, last_part(parser)->constant);
            has_unit |= last_part(parser)->has_unit;
            parser->formula->part_count--;
        } else {
            operand_count++;
        }
    } while (parser->lexer.kind == LEXED_COMMA);
    return expect_close(parser) &&
           formula_push_in(parser->formula, operand_count, formula_make_set(constants, count),
                           has_unit, at, parser->error);
}

static bool parse_right_operand(FormulaParser *parser, FormulaOp op, Level level, int at) {
    if (!advance(parser) || !parse_expression(parser, level + 1) || !push(parser, op, 2, at))
        return false;
    if ((level == LEVEL_COMPARISON || level == LEVEL_MEMBERSHIP) && infix_level(parser) == level)
        return unexpected(parser, "Comparisons do not chain. Join them with \"and\".");
    return true;
}

static bool parse_membership(FormulaParser *parser, int at) {
    if (at_word(parser, "in"))
        return advance(parser) && parse_list(parser, at);
    if (at_word(parser, "like"))
        return parse_right_operand(parser, FORMULA_LIKE, LEVEL_MEMBERSHIP, at);
    return unexpected(parser, "After a value, \"not\" begins \"not in\" or \"not like\".");
}

static bool parse_null_test(FormulaParser *parser, int at) {
    if (!at_word(parser, "null"))
        return unexpected(parser, "Write \"is null\" or \"is not null\".");
    return advance(parser) && push(parser, FORMULA_IS_NULL, 1, at);
}

static bool parse_negatable(FormulaParser *parser, bool (*parse)(FormulaParser *, int), int at) {
    if (!at_word(parser, "not"))
        return parse(parser, at);
    return advance(parser) && parse(parser, at) && push(parser, FORMULA_NOT, 1, at);
}

static bool parse_infix(FormulaParser *parser, Level level) {
    int at = position(parser);

    switch (level) {
    case LEVEL_OR:
        return parse_right_operand(parser, FORMULA_OR, level, at);
    case LEVEL_AND:
        return parse_right_operand(parser, FORMULA_AND, level, at);
    case LEVEL_IS:
        return advance(parser) && parse_negatable(parser, parse_null_test, at);
    case LEVEL_MEMBERSHIP:
        return parse_negatable(parser, parse_membership, at);
    default:
        return parse_right_operand(parser, parser->lexer.op, level, at);
    }
}

/* All recursion passes through here. */
static bool parse_expression(FormulaParser *parser, Level lowest) {
    if (parser->depth++ > FORMULA_MAX_DEPTH) {
        parser->error->position = position(parser);
        ng_fail(parser->error, NG_LIMIT, "formula is nested too deeply");
        return ng_hint(parser->error, "A formula may be %d levels deep.", FORMULA_MAX_DEPTH);
    }
    if (!parse_operand(parser))
        return false;
    for (Level level = infix_level(parser); level >= lowest; level = infix_level(parser))
        if (!parse_infix(parser, level))
            return false;
    parser->depth--;
    return true;
}

static bool parse_formula(FormulaParser *parser) {
    if (!advance(parser) || !parse_expression(parser, LEVEL_OR))
        return false;
    if (parser->lexer.kind == LEXED_CLOSE)
        return unexpected(parser, "This parenthesis closes nothing.");
    if (parser->lexer.kind != LEXED_END)
        return unexpected(parser, "Expected an operator. Put a string in single quotes, and a term "
                                  "with unusual characters in double quotes.");
    return formula_check_number(last_part(parser), parser->error);
}

Formula *formula_compile(const char *text, size_t length, NgError *error) {
    if (length > FORMULA_MAX_BYTES) {
        error->position = FORMULA_MAX_BYTES + 1;
        ng_fail(error, NG_LIMIT, "formula is too long (%zu bytes)", length);
        ng_hint(error, "A formula may take %d bytes.", FORMULA_MAX_BYTES);
        return NULL;
    }
    FormulaParser parser = {.lexer = {.text = text, .length = (int)length},
                            .formula = NG_NEW(Formula, 1),
                            .error = error};
    if (parse_formula(&parser))
        return parser.formula;
    formula_locate(text, length, error);
    return NULL;
}
