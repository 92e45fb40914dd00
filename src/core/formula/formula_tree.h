/* A compiled formula, as the formula*.c files share it. */
#ifndef NODEGROUP_FORMULA_TREE_H
#define NODEGROUP_FORMULA_TREE_H

#include "core/formula/formula.h"

typedef enum FormulaOp {
    FORMULA_CONSTANT,
    FORMULA_TERM,

    /* These read their operands as numbers. */
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
    FORMULA_MODULO,
    FORMULA_POW,
    FORMULA_MIN,
    FORMULA_MAX,
    FORMULA_ABS,
    FORMULA_SQRT,
    FORMULA_LN,
    FORMULA_FLOOR,
    FORMULA_CEIL,
    FORMULA_AND,
    FORMULA_OR,
    FORMULA_NOT,

    /* These take strings and arrays as well. */
    FORMULA_EQUAL,
    FORMULA_NOT_EQUAL,
    FORMULA_LESS,
    FORMULA_LESS_EQUAL,
    FORMULA_GREATER,
    FORMULA_GREATER_EQUAL,
    FORMULA_IN,
    FORMULA_LIKE,
    FORMULA_IS_NULL,
    FORMULA_COALESCE,
    FORMULA_IF,
} FormulaOp;

static inline bool formula_compares(FormulaOp op) {
    return op >= FORMULA_EQUAL && op <= FORMULA_IN;
}

/* What a part can be besides NULL, as far as the text alone tells. */
#define FORMULA_MAY_BE_NUMBER 1
#define FORMULA_MAY_BE_STRING 2

/* Parts are kept in postfix order, so that nothing after the parser recurses. */
typedef struct FormulaPart {
    FormulaOp op;
    int operand_count;
    int first; /* where this part's subtree begins */
    int position;
    int types;
    int term;
    bool has_unit; /* a constant that was written with one, or a list with such a constant */

    /* For FORMULA_IN, the sorted constants of its list; the other items follow as operands. */
    FormulaValue constant;
} FormulaPart;

struct Formula {
    FormulaPart *parts;
    int part_count, part_capacity;
    FormulaTerm *terms;
    int term_count, term_capacity;
};

/* A part's last operand is just before it; this steps from one operand to the one before. */
static inline int formula_previous_operand(const FormulaPart *parts, int operand) {
    return parts[operand].first - 1;
}

/* The first of so many operands, given the last. */
static inline int formula_first_operand(const FormulaPart *parts, int last, int count) {
    int operand = last;

    for (int i = 1; i < count; i++)
        operand = formula_previous_operand(parts, operand);
    return operand;
}

/* Building, in postfix order. Operations are checked for sense, and folded where constant. */
void formula_push_constant(Formula *formula, FormulaValue value, int position);
bool formula_push_term(Formula *formula, FormulaTerm term, NgError *error);
bool formula_push_operation(Formula *formula, FormulaOp op, int operand_count, int position,
                            NgError *error);
bool formula_push_in(Formula *formula, int operand_count, FormulaValue constants, bool has_unit,
                     int position, NgError *error);
bool formula_check_comparable(int types, const FormulaPart *other, NgError *error);
bool formula_check_number(const FormulaPart *part, NgError *error);

#endif
