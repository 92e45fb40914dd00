#include "core/formula/formula_values.h"

#include <stdlib.h>

#include "core/formula/formula_kernels.h"

/* In this order, "or" is the greater of two. */
typedef enum Ternary {
    TRUTH_FALSE,
    TRUTH_UNKNOWN,
    TRUTH_TRUE,
} Ternary;

static Ternary truth_of(bool holds) {
    return holds ? TRUTH_TRUE : TRUTH_FALSE;
}

static FormulaValue truth_value(Ternary truth) {
    return formula_number_value(truth == TRUTH_UNKNOWN ? NAN : (double)(truth == TRUTH_TRUE));
}

static int order(const void *left, const void *right) {
    const FormulaValue *a = left, *b = right;

    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->kind == VALUE_NUMBER)
        return NG_COMPARE(a->number, b->number);
    if (a->kind != VALUE_STRING)
        return 0;
    int shared = NG_MIN(a->length, b->length);
    int difference = shared ? memcmp(a->string, b->string, shared) : 0;
    return difference ? difference : a->length - b->length;
}

FormulaValue formula_make_set(FormulaValue *items, int count) {
    if (count > 1)
        qsort(items, count, sizeof(FormulaValue), order);
    return (FormulaValue){.kind = VALUE_ARRAY, .elements = items, .length = count};
}

bool formula_pattern_is_cut(const FormulaValue *pattern) {
    int backslashes = 0;
    while (backslashes < pattern->length &&
           pattern->string[pattern->length - 1 - backslashes] == '\\')
        backslashes++;
    return backslashes % 2;
}

static int next_character(const FormulaValue *text, int at) {
    int next = at + ng_character_length(&text->string[at]);
    return next < text->length ? next : text->length;
}

/* Only the latest % is ever retried, so the time is at most the product of the lengths. */
static bool is_like(const FormulaValue *text, const FormulaValue *pattern) {
    int at = 0, next = 0, retry_at = 0, retry_next = -1;

    while (at < text->length) {
        const char *symbol = next < pattern->length ? &pattern->string[next] : NULL;
        int escaped = symbol && *symbol == '\\';

        if (symbol && *symbol == '%') {
            retry_next = ++next;
            retry_at = at;
            if (next == pattern->length)
                return true;
        } else if (symbol && *symbol == '_') {
            at = next_character(text, at);
            next++;
        } else if (symbol && symbol[escaped] == text->string[at]) {
            at++;
            next += 1 + escaped;
        } else if (retry_next >= 0) {
            at = retry_at = next_character(text, retry_at);
            next = retry_next;
            if (at % 1024 == 0)
                ng_check_interrupts();
        } else {
            return false;
        }
    }
    while (next < pattern->length && pattern->string[next] == '%')
        next++;
    return next == pattern->length;
}

/* For FORMULA_IN, `b` is a set. */
static Ternary test_element(FormulaOp op, const FormulaValue *a, const FormulaValue *b) {
    if (a->kind == VALUE_NULL || b->kind == VALUE_NULL)
        return TRUTH_UNKNOWN;

    switch (op) {
    case FORMULA_EQUAL:
        return truth_of(order(a, b) == 0);
    case FORMULA_IN:
        if (b->length == 0)
            return TRUTH_FALSE;
        if (bsearch(a, b->elements, b->length, sizeof(FormulaValue), order))
            return TRUTH_TRUE;
        return b->elements[0].kind == VALUE_NULL ? TRUTH_UNKNOWN : TRUTH_FALSE;
    case FORMULA_LIKE:
        if (a->kind != VALUE_STRING || b->kind != VALUE_STRING)
            return TRUTH_FALSE;
        return formula_pattern_is_cut(b) ? TRUTH_UNKNOWN : truth_of(is_like(a, b));
    default:
        if (a->kind != b->kind)
            return TRUTH_UNKNOWN;
        return truth_of(formula_compute(op, order(a, b), 0) != 0);
    }
}

static Ternary test_any(FormulaOp op, const FormulaValue *a, const FormulaValue *b) {
    bool a_is_array = a->kind == VALUE_ARRAY;
    bool b_is_array = b->kind == VALUE_ARRAY && op != FORMULA_IN;
    int a_count = a_is_array ? a->length : 1, b_count = b_is_array ? b->length : 1;
    const FormulaValue *left = a_is_array ? a->elements : a, *right = b_is_array ? b->elements : b;
    Ternary any = TRUTH_FALSE;

    for (int i = 0; i < a_count; i++) {
        if (i > 0)
            ng_check_interrupts();
        for (int j = 0; j < b_count; j++) {
            Ternary one = test_element(op, &left[i], &right[j]);
            if (one == TRUTH_TRUE)
                return one;
            any = NG_MAX(any, one);
        }
    }
    return any;
}

static Ternary test_list(const FormulaPart *part, const FormulaValue *operands) {
    Ternary any = test_any(FORMULA_IN, &operands[0], &part->constant);
    for (int i = 1; i < part->operand_count && any != TRUTH_TRUE; i++) {
        Ternary one = test_any(FORMULA_EQUAL, &operands[0], &operands[i]);
        any = NG_MAX(any, one);
    }
    return any;
}

FormulaValue formula_apply(const FormulaPart *part, const FormulaValue *operands) {
    switch (part->op) {
    case FORMULA_EQUAL:
    case FORMULA_LESS:
    case FORMULA_LESS_EQUAL:
    case FORMULA_GREATER:
    case FORMULA_GREATER_EQUAL:
    case FORMULA_LIKE:
        return truth_value(test_any(part->op, &operands[0], &operands[1]));
    case FORMULA_NOT_EQUAL:
        return truth_value(TRUTH_TRUE - test_any(FORMULA_EQUAL, &operands[0], &operands[1]));
    case FORMULA_IN:
        return truth_value(test_list(part, operands));
    case FORMULA_IS_NULL:
        return formula_number_value(operands[0].kind == VALUE_NULL);
    case FORMULA_COALESCE:
        return operands[operands[0].kind == VALUE_NULL];
    case FORMULA_IF:
        return operands[fabs(formula_as_number(&operands[0])) > 0 ? 1 : 2];
    default:
        return formula_number_value(
            formula_compute(part->op, formula_as_number(&operands[0]),
                            formula_as_number(&operands[part->operand_count - 1])));
    }
}
