/* Random formulas against a model that walks a tree for each node. */
#include <stdio.h>

#include "formula_fleet.h"
#include "unit.h"

#define ROUNDS 1200
#define MAX_ARGUMENTS 4
#define SERIALS 600

/* The levels of PostgreSQL's grammar, which say where parentheses are needed. */
enum {
    OR,
    AND,
    NOT,
    IS,
    COMPARISON,
    LIST,
    SUM,
    PRODUCT,
    SIGN,
    ATOM
};

typedef struct Tree {
    const char *op;
    const char *text;
    int level;
    int count;
    struct Tree *arguments[MAX_ARGUMENTS];
    const FleetTerm *term;
    FormulaValue constant;
} Tree;

typedef enum Sort {
    NUMERIC,
    TEXTUAL,
    TERM, /* fits anywhere */
} Sort;

static FleetTerm fleet[6];

#define PICK(...)                                                                                  \
    (((const char *[]){__VA_ARGS__})[unit_random(NG_LENGTH(((const char *[]){__VA_ARGS__})))])

static Tree *random_tree(Sort sort, int depth);

static Tree *leaf(Sort sort) {
    static const double numbers[] = {0, 1, 2, 3, 0.5, 7, 1e300};
    Tree *tree = NG_NEW(Tree, 1);

    tree->level = ATOM;
    if (sort == TERM || unit_random(2)) {
        tree->term = &fleet[unit_random(sort == NUMERIC && unit_random(4) ? 3 : NG_LENGTH(fleet))];
        tree->text = tree->term->name;
    } else if (unit_random(12) == 0) {
        tree->text = "null";
    } else if (sort == TEXTUAL) {
        const char *string = PICK("", "a", "ab", "b", "a%", "%b", "_", "%a_%", "a\\%");
        tree->constant = STRING(string);
        tree->text = ng_format("'%s'", string);
    } else {
        tree->constant = NUMBER(numbers[unit_random(NG_LENGTH(numbers))]);
        tree->text = ng_format("%g", tree->constant.number);
    }
    return tree;
}

static const char *add_argument(Tree *tree, Sort sort, int depth, int least_level) {
    Tree *argument = tree->arguments[tree->count++] = random_tree(sort, depth - 1);
    return argument->level < least_level ? ng_format("(%s)", argument->text) : argument->text;
}

static const char *add_list(Tree *tree, Sort sort, int depth, int count) {
    const char *text = add_argument(tree, sort, depth, OR);
    while (--count > 0)
        text = ng_format("%s, %s", text, add_argument(tree, sort, depth, OR));
    return text;
}

static void make_infix(Tree *tree, const char *op, int level, Sort left, Sort right, int depth) {
    bool chains = level != COMPARISON && level != LIST;
    const char *first = add_argument(tree, left, depth, level + !chains);

    tree->op = op;
    tree->level = level;
    tree->text = strstr(op, "in") ? ng_format("%s %s (%s)", first, op,
                                              add_list(tree, right, depth, 1 + (int)unit_random(3)))
                                  : ng_format("%s %s %s", first, op,
                                              add_argument(tree, right, depth, level + 1));
}

static void make_call(Tree *tree, const char *op, Sort sort, int depth, int count) {
    const char *condition =
        strcmp(op, "if") ? "" : ng_format("%s, ", add_argument(tree, NUMERIC, depth, OR));

    tree->op = op;
    tree->level = ATOM;
    tree->text = ng_format("%s(%s%s)", op, condition, add_list(tree, sort, depth, count));
}

static void make_affix(Tree *tree, const char *op, int level, Sort sort, int depth) {
    const char *argument = add_argument(tree, sort, depth, level);

    tree->op = op;
    tree->level = level;
    tree->text = level == IS ? ng_format("%s %s", argument, op) : ng_format("%s %s", op, argument);
}

static Tree *random_tree(Sort sort, int depth) {
    if (sort == TERM || depth <= 0 || unit_random(6) == 0)
        return leaf(sort);

    Tree *tree = NG_NEW(Tree, 1);
    Sort compared = unit_random(3) ? NUMERIC : TEXTUAL, left = unit_random(3) ? compared : TERM;
    int some = 1 + (int)unit_random(3);
    switch (unit_random(sort == TEXTUAL ? 2 : 16)) {
    case 0:
        make_call(tree, "if", sort, depth, 2);
        break;
    case 1:
        make_call(tree, "coalesce", sort, depth, some);
        break;
    case 2:
        make_call(tree, PICK("min", "max"), NUMERIC, depth, some);
        break;
    case 3:
        make_call(tree, PICK("abs", "sqrt", "ln", "floor", "ceil"), NUMERIC, depth, 1);
        break;
    case 4:
        make_call(tree, "pow", NUMERIC, depth, 2);
        break;
    case 5:
        make_affix(tree, PICK("negate", "keep"), SIGN, NUMERIC, depth);
        tree->text = ng_format("%c%s", tree->op[0] == 'n' ? '-' : '+', strchr(tree->text, ' ') + 1);
        break;
    case 6:
        make_affix(tree, "not", NOT, NUMERIC, depth);
        break;
    case 7:
        make_affix(tree, PICK("is null", "is not null"), IS, compared, depth);
        break;
    case 8:
        make_infix(tree, "and", AND, NUMERIC, NUMERIC, depth);
        break;
    case 9:
        make_infix(tree, "or", OR, NUMERIC, NUMERIC, depth);
        break;
    case 10:
        make_infix(tree, PICK("in", "not in"), LIST, left, compared, depth);
        break;
    case 11:
        make_infix(tree, PICK("like", "not like"), LIST, TEXTUAL, TEXTUAL, depth);
        break;
    case 12:
        make_infix(tree, PICK("+", "-"), SUM, NUMERIC, NUMERIC, depth);
        break;
    case 13:
        make_infix(tree, PICK("*", "/", "%"), PRODUCT, NUMERIC, NUMERIC, depth);
        break;
    default:
        make_infix(tree, PICK("=", "<>", "!=", "<", "<=", ">", ">="), COMPARISON, left, compared,
                   depth);
    }
    return tree;
}

static bool is(const char *op, const char *name) {
    return op[0] == name[0] && strcmp(op, name) == 0;
}

static FormulaValue checked(double number) {
    return isfinite(number) ? NUMBER(number) : NO_VALUE;
}

static bool is_known(FormulaValue value, bool truth) {
    return value.kind == VALUE_NUMBER && (value.number != 0) == truth;
}

static FormulaValue negation(FormulaValue value) {
    return value.kind == VALUE_NUMBER ? NUMBER(value.number == 0) : NO_VALUE;
}

static FormulaValue either(FormulaValue a, FormulaValue b) {
    if (is_known(a, true) || is_known(b, true))
        return NUMBER(1);
    return is_known(a, false) && is_known(b, false) ? NUMBER(0) : NO_VALUE;
}

static bool matches(const char *text, const char *pattern) {
    if (*pattern == '%')
        return matches(text, pattern + 1) || (*text && matches(text + 1, pattern));
    if (!*text || !*pattern)
        return !*text && !*pattern;
    if (*pattern == '\\')
        return *text == pattern[1] && matches(text + 1, pattern + 2);
    return (*pattern == '_' || *pattern == *text) && matches(text + 1, pattern + 1);
}

static FormulaValue compare(const char *op, FormulaValue a, FormulaValue b) {
    if (a.kind == VALUE_ARRAY || b.kind == VALUE_ARRAY) {
        FormulaValue any = NUMBER(0), array = a.kind == VALUE_ARRAY ? a : b;
        for (int i = 0; i < array.length; i++)
            any = either(any, a.kind == VALUE_ARRAY ? compare(op, a.elements[i], b)
                                                    : compare(op, a, b.elements[i]));
        return any;
    }
    if (a.kind == VALUE_NULL || b.kind == VALUE_NULL)
        return NO_VALUE;
    if (is(op, "like"))
        return NUMBER(a.string && b.string && matches(a.string, b.string));
    if (a.kind != b.kind)
        return is(op, "=") ? NUMBER(0) : NO_VALUE;
    double x = a.string ? strcmp(a.string, b.string) : a.number, y = a.string ? 0 : b.number;
    return NUMBER(strchr(op, x < y ? '<' : x > y ? '>' : '=') != NULL);
}

static FormulaValue calculate(const char *op, const FormulaValue *values, int count) {
    double x = values[0].number, y = values[count - 1].number, least = x, most = x;

    for (int i = 0; i < count; i++) {
        if (values[i].kind != VALUE_NUMBER)
            return NO_VALUE;
        least = fmin(least, values[i].number);
        most = fmax(most, values[i].number);
    }
    return checked(is(op, "+")        ? x + y
                   : is(op, "-")      ? x - y
                   : is(op, "*")      ? x * y
                   : is(op, "/")      ? (y == 0 ? NAN : x / y)
                   : is(op, "%")      ? fmod(x, y)
                   : is(op, "negate") ? -x
                   : is(op, "pow")    ? pow(x, y)
                   : is(op, "min")    ? least
                   : is(op, "max")    ? most
                   : is(op, "abs")    ? fabs(x)
                   : is(op, "sqrt")   ? sqrt(x)
                   : is(op, "ln")     ? log(x)
                   : is(op, "floor")  ? floor(x)
                   : is(op, "ceil")   ? ceil(x)
                                      : x);
}

static FormulaValue apply(const char *op, const FormulaValue *values, int count) {
    if (is(op, "not"))
        return negation(values[0]);
    if (is(op, "not in") || is(op, "not like"))
        return negation(apply(op + strlen("not "), values, count));
    if (is(op, "<>") || is(op, "!="))
        return negation(apply("=", values, count));
    if (is(op, "is null") || is(op, "is not null"))
        return NUMBER((values[0].kind == VALUE_NULL) == is(op, "is null"));
    if (is(op, "or"))
        return either(values[0], values[1]);
    if (is(op, "and"))
        return negation(either(negation(values[0]), negation(values[1])));
    if (is(op, "if"))
        return values[is_known(values[0], true) ? 1 : 2];
    if (is(op, "coalesce"))
        return count == 1 || values[0].kind != VALUE_NULL ? values[0]
                                                          : apply(op, values + 1, count - 1);
    if (is(op, "in"))
        return count == 1 ? NUMBER(0)
                          : either(apply(op, values, count - 1),
                                   compare("=", values[0], values[count - 1]));
    if (is(op, "like") || strchr("<=>", op[0]))
        return compare(op, values[0], values[1]);
    return calculate(op, values, count);
}

static FormulaValue walk(const Tree *tree, int node) {
    FormulaValue values[MAX_ARGUMENTS] = {0};

    if (tree->count == 0)
        return tree->term ? tree->term->values[tree->term->choices[node]] : tree->constant;
    for (int i = 0; i < tree->count; i++)
        values[i] = walk(tree->arguments[i], node);
    return apply(tree->op, values, tree->count);
}

static void populate(int index, const char *name, bool coded, const FormulaValue *values,
                     size_t count) {
    fleet[index] = (FleetTerm){.name = name, .coded = coded, .values = values};
    for (int node = 0; node < FLEET_NODES; node++)
        fleet[index].choices[node] = (uint32_t)unit_random(count);
}

static bool is_result(double result, FormulaValue expected) {
    if (expected.kind != VALUE_NUMBER)
        return isnan(result);
    return result == expected.number && !(result == 0 && signbit(result));
}

static bool agrees(const Tree *tree, FormulaBinding *binding, uint32_t block) {
    uint64_t wanted[FORMULA_BLOCK / 64];
    double results[FORMULA_BLOCK];

    for (size_t i = 0; i < NG_LENGTH(wanted); i++)
        wanted[i] = unit_random(UINT64_MAX) >> unit_random(64);
    formula_evaluate(binding, block, wanted, results);
    for (int i = 0; i < FORMULA_BLOCK; i++) {
        if (!(wanted[i / 64] >> i % 64 & 1))
            continue;
        FormulaValue expected = walk(tree, (int)block * FORMULA_BLOCK + i);
        if (!is_result(results[i], expected) ||
            (i % 8 == 0 && !is_result(formula_evaluate_one(binding, block, i), expected)))
            return false;
    }
    return true;
}

static void random_formulas_agree_with_the_model(void) {
    const FormulaValue numbers[] = {NO_VALUE,      NUMBER(0),   NUMBER(-0.0), NUMBER(1),
                                    NUMBER(2),     NUMBER(3),   NUMBER(-2),   NUMBER(-0.5),
                                    NUMBER(1e200), NUMBER(7.25)};
    const FormulaValue mixed[] = {NO_VALUE,
                                  STRING("a"),
                                  STRING("ab"),
                                  STRING("a%"),
                                  STRING("bab"),
                                  NUMBER(1),
                                  NUMBER(0),
                                  ARRAY(STRING("a"), STRING("b")),
                                  ARRAY(NUMBER(2), STRING("ab")),
                                  ARRAY(NUMBER(0.5), NUMBER(7))};
    static FormulaValue serials[SERIALS];

    for (int i = 0; i < SERIALS; i++)
        serials[i] = NUMBER(i / 50.0);
    for (int i = 0; i < 3; i++)
        populate(i, (const char *[]){"x", "y", "z"}[i], false, numbers, NG_LENGTH(numbers));
    populate(3, "p", true, mixed, NG_LENGTH(mixed));
    populate(4, "q", true, mixed, NG_LENGTH(mixed));
    populate(5, "serial", true, serials, SERIALS);

    for (int round = 0; round < ROUNDS; round++, unit_free_all()) {
        Tree *tree = random_tree(NUMERIC, 1 + round % 5);
        NgError error = {0};
        Formula *formula = formula_compile(tree->text, strlen(tree->text), &error);
        bool right = CHECK_TEXT(error.message, NULL);
        FormulaBinding *binding = right ? fleet_bind(formula, fleet, NG_LENGTH(fleet)) : NULL;

        for (uint32_t block = 0; right && block < FLEET_BLOCKS; block++)
            right = CHECK(agrees(tree, binding, block));
        if (!right)
            printf("# %s\n", tree->text);
    }
}

int main(void) {
    RUN(random_formulas_agree_with_the_model);
    return unit_finish();
}
