/* Builds a formula's parts, refusing what can never make sense and folding what is constant. */
#include "core/formula/formula_tree.h"

#include "core/formula/formula_values.h"

#define FOLDED_MAX_OPERANDS 3

int formula_term_count(const Formula *formula) {
    return formula->term_count;
}

const FormulaTerm *formula_term(const Formula *formula, int term) {
    return &formula->terms[term];
}

static void push(Formula *formula, FormulaPart part) {
    NG_PUSH(formula->parts, formula->part_count, formula->part_capacity, part);
}

void formula_push_constant(Formula *formula, FormulaValue value, int position) {
    int types = value.kind == VALUE_NUMBER   ? FORMULA_MAY_BE_NUMBER
                : value.kind == VALUE_STRING ? FORMULA_MAY_BE_STRING
                                             : 0;
    push(formula, (FormulaPart){.op = FORMULA_CONSTANT,
                                .first = formula->part_count,
                                .position = position,
                                .types = types,
                                .constant = value});
}

bool formula_push_term(Formula *formula, FormulaTerm term, NgError *error) {
    int index = 0;
    while (index < formula->term_count && (formula->terms[index].measure != term.measure ||
                                           strcmp(formula->terms[index].name, term.name) != 0))
        index++;
    if (index == FORMULA_MAX_TERMS) {
        error->position = term.position;
        ng_fail(error, NG_LIMIT, "formula has too many terms");
        return ng_hint(error, "A formula may read %d different terms.", FORMULA_MAX_TERMS);
    }
    if (index == formula->term_count)
        NG_PUSH(formula->terms, formula->term_count, formula->term_capacity, term);
    formula->terms[index].is_optional &= term.is_optional;

    int types = FORMULA_MAY_BE_NUMBER | (term.measure == MEASURE_PLAIN ? FORMULA_MAY_BE_STRING : 0);
    push(formula, (FormulaPart){.op = FORMULA_TERM,
                                .first = formula->part_count,
                                .position = term.position,
                                .types = types,
                                .term = index});
    return true;
}

static bool senseless(const FormulaPart *part, const char *problem, const char *hint,
                      NgError *error) {
    error->position = part->position;
    ng_fail(error, NG_INVALID, "formula %s", problem);
    return ng_hint(error, "%s", hint);
}

bool formula_check_number(const FormulaPart *part, NgError *error) {
    return part->types != FORMULA_MAY_BE_STRING ||
           senseless(part, "has a string where a number or a condition is needed",
                     "Single quotes make a string. Write a term bare or in double quotes.", error);
}

bool formula_check_comparable(int types, const FormulaPart *other, NgError *error) {
    return !types || !other->types || (types & other->types) ||
           senseless(other, "compares a string with a number",
                     "A string never equals a number. Write numbers without quotes.", error);
}

static bool check_like_operand(const FormulaPart *part, bool is_pattern, NgError *error) {
    if (part->types == FORMULA_MAY_BE_NUMBER)
        return senseless(part, "applies LIKE to a number",
                         "LIKE matches a string with a pattern, as in name like 'gpu%'.", error);
    if (is_pattern && part->op == FORMULA_CONSTANT && part->constant.kind == VALUE_STRING &&
        formula_pattern_is_cut(&part->constant))
        return senseless(part, "has a LIKE pattern that ends with an escape character",
                         "Write two backslashes to match one.", error);
    return true;
}

/* Checks the operands of a part that is about to be pushed, and sets its extent and types. */
static bool adopt_operands(const Formula *formula, FormulaPart *part, NgError *error) {
    const FormulaPart *parts = formula->parts;
    bool chooses = part->op == FORMULA_IF || part->op == FORMULA_COALESCE;
    int at = formula->part_count - 1;

    NG_ASSERT(part->operand_count <= formula->part_count);
    part->types = chooses ? 0 : FORMULA_MAY_BE_NUMBER;
    for (int i = part->operand_count - 1; i >= 0; i--) {
        const FormulaPart *operand = &parts[at];
        bool sensible = true;

        if (part->op < FORMULA_EQUAL || (part->op == FORMULA_IF && i == 0))
            sensible = formula_check_number(operand, error);
        else if (part->op == FORMULA_LIKE)
            sensible = check_like_operand(operand, i == 1, error);
        else if (chooses)
            part->types |= operand->types;
        else if (part->op != FORMULA_IN && formula_compares(part->op) && i == 0)
            sensible =
                formula_check_comparable(operand->types, &parts[formula->part_count - 1], error);
        if (!sensible)
            return false;
        part->first = operand->first;
        at = formula_previous_operand(parts, at);
    }
    return true;
}

static bool is_foldable(const Formula *formula, const FormulaPart *part) {
    if (part->operand_count > FOLDED_MAX_OPERANDS)
        return false;
    for (int i = 1; i <= part->operand_count; i++)
        if (formula->parts[formula->part_count - i].op != FORMULA_CONSTANT)
            return false;
    return true;
}

/*
 * Marks the terms that are combined with a constant that has a unit. A product is exempt, since
 * multiplying by a unit converts the term. Returns whether the part has such a constant.
 */
static bool note_units(Formula *formula, const FormulaPart *part) {
    const FormulaPart *parts = formula->parts;
    bool has_unit = part->has_unit;
    int last = formula->part_count - 1;

    for (int at = last; at >= part->first; at = formula_previous_operand(parts, at))
        has_unit |= parts[at].op == FORMULA_CONSTANT && parts[at].has_unit;
    for (int at = last; at >= part->first; at = formula_previous_operand(parts, at))
        if (has_unit && part->op != FORMULA_MULTIPLY && parts[at].op == FORMULA_TERM)
            formula->terms[parts[at].term].meets_unit = true;
    return has_unit;
}

static void note_constant(FormulaTerm *term, const FormulaValue *constant, bool has_unit) {
    term->meets_string |= constant->kind == VALUE_STRING;
    if (constant->kind == VALUE_NUMBER && !has_unit && constant->number > 0 &&
        (term->least_bare == 0 || constant->number < term->least_bare))
        term->least_bare = constant->number;
}

/* Records the constants that a comparison sets directly against a term. */
static void note_comparison(Formula *formula, const FormulaPart *part) {
    int last = formula->part_count - 1;
    const FormulaPart *parts = formula->parts, *right = &parts[last];
    const FormulaPart *left = &parts[formula_first_operand(parts, last, part->operand_count)];

    if (left->op == FORMULA_TERM && part->op == FORMULA_IN)
        NG_FOREACH (item, part->constant.elements, part->constant.length)
            note_constant(&formula->terms[left->term], item, part->has_unit);
    else if (left->op == FORMULA_TERM && right->op == FORMULA_CONSTANT)
        note_constant(&formula->terms[left->term], &right->constant, right->has_unit);
    else if (left->op == FORMULA_CONSTANT && right->op == FORMULA_TERM)
        note_constant(&formula->terms[right->term], &left->constant, left->has_unit);
}

static bool push_operation(Formula *formula, FormulaPart part, NgError *error) {
    if (!adopt_operands(formula, &part, error))
        return false;
    if (formula_compares(part.op) || part.op == FORMULA_LIKE)
        note_comparison(formula, &part);
    part.has_unit = note_units(formula, &part);
    if (is_foldable(formula, &part)) {
        FormulaValue operands[FOLDED_MAX_OPERANDS] = {0};
        for (int i = 0; i < part.operand_count; i++)
            operands[i] = formula->parts[part.first + i].constant;
        part.constant = formula_apply(&part, operands);
        part.op = FORMULA_CONSTANT;
        part.operand_count = 0;
        formula->part_count = part.first;
    }
    push(formula, part);
    return true;
}

bool formula_push_operation(Formula *formula, FormulaOp op, int operand_count, int position,
                            NgError *error) {
    FormulaPart part = {.op = op, .operand_count = operand_count, .position = position};
    return push_operation(formula, part, error);
}

bool formula_push_in(Formula *formula, int operand_count, FormulaValue constants, bool has_unit,
                     int position, NgError *error) {
    FormulaPart part = {.op = FORMULA_IN,
                        .operand_count = operand_count,
                        .position = position,
                        .has_unit = has_unit,
                        .constant = constants};
    return push_operation(formula, part, error);
}
