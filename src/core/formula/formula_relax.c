/*
 * Relaxes a filter, so that it tells on an idle node whether that node could ever pass. Each
 * condition under the filter's "and", "or" and "not" is kept if an idle node is its best case. Any
 * other gets the value that favours the node.
 */
#include "core/formula/formula_tree.h"

typedef struct PartTrend {
    FormulaDrift drift;
    bool is_condition; /* Only "and", "or" and "not" stand between it and the root. */
    bool is_negated;   /* An odd number of those are "not". */
} PartTrend;

static FormulaDrift reversed(FormulaDrift drift) {
    return drift == DRIFT_DOWN ? DRIFT_UP : drift == DRIFT_UP ? DRIFT_DOWN : drift;
}

static bool is_logical(FormulaOp op) {
    return op == FORMULA_AND || op == FORMULA_OR || op == FORMULA_NOT;
}

/* The drift of a value that is multiplied or divided by `factor`, which has none. */
static FormulaDrift scaled(const Formula *formula, FormulaDrift drift, const FormulaPart *factor) {
    if (factor->op == FORMULA_CONSTANT)
        return factor->constant.number < 0 ? reversed(drift) : drift;
    if (factor->op == FORMULA_TERM && formula->terms[factor->term].measure == MEASURE_TOTAL)
        return drift;
    return drift ? DRIFT_ANY : DRIFT_NONE;
}

/* The drifts of the part's operands are known. */
static FormulaDrift drift_of_operation(const Formula *formula, const PartTrend *trends, int index) {
    const FormulaPart *parts = formula->parts, *part = &parts[index];
    int first = index - 1, last = index - 1;
    FormulaDrift any = trends[last].drift;

    for (int i = 1; i < part->operand_count; i++) {
        first = formula_previous_operand(parts, first);
        any |= trends[first].drift;
    }
    FormulaDrift left = trends[first].drift, right = trends[last].drift;

    if (!any)
        return DRIFT_NONE;
    switch (part->op) {
    case FORMULA_ADD:
    case FORMULA_MIN:
    case FORMULA_MAX:
    case FORMULA_FLOOR:
    case FORMULA_CEIL:
    case FORMULA_COALESCE:
        return any;
    case FORMULA_SUBTRACT:
    case FORMULA_GREATER:
    case FORMULA_GREATER_EQUAL:
        return left | reversed(right);
    case FORMULA_LESS:
    case FORMULA_LESS_EQUAL:
        return reversed(left) | right;
    case FORMULA_MULTIPLY:
        return left && right ? DRIFT_ANY : scaled(formula, any, &parts[left ? last : first]);
    case FORMULA_DIVIDE:
        return right ? DRIFT_ANY : scaled(formula, left, &parts[last]);
    case FORMULA_IF:
        return left ? DRIFT_ANY : any;
    case FORMULA_IS_NULL:
        return any == DRIFT_ANY ? DRIFT_ANY : DRIFT_NONE;
    default:
        return DRIFT_ANY;
    }
}

static PartTrend *find_trends(const Formula *formula, const FormulaDrift *term_drifts) {
    const FormulaPart *parts = formula->parts;
    PartTrend *trends = NG_NEW(PartTrend, formula->part_count);

    for (int i = 0; i < formula->part_count; i++) {
        if (parts[i].op == FORMULA_TERM)
            trends[i].drift = term_drifts[parts[i].term];
        else if (parts[i].op != FORMULA_CONSTANT)
            trends[i].drift = drift_of_operation(formula, trends, i);
    }
    trends[formula->part_count - 1].is_condition = true;
    for (int i = formula->part_count - 1; i >= 0; i--) {
        if (!trends[i].is_condition || !is_logical(parts[i].op))
            continue;
        for (int at = i - 1; at >= parts[i].first; at = formula_previous_operand(parts, at)) {
            trends[at].is_condition = true;
            trends[at].is_negated = trends[i].is_negated != (parts[i].op == FORMULA_NOT);
        }
    }
    return trends;
}

/* The truth of a value follows its drift only if the value is never negative. */
static bool is_best_when_idle(const FormulaPart *part, const PartTrend *trend) {
    return !trend->drift || (trend->drift == (trend->is_negated ? DRIFT_UP : DRIFT_DOWN) &&
                             (part->op == FORMULA_TERM || formula_compares(part->op)));
}

/* A free amount can come to equal a number only where it is at least that on an idle node. */
static bool asks_for_exact_amount(const FormulaPart *parts, const PartTrend *trends, int index) {
    return parts[index].op == FORMULA_EQUAL && !trends[index].is_negated &&
           !trends[index - 1].drift &&
           trends[formula_previous_operand(parts, index - 1)].drift == DRIFT_DOWN;
}

const Formula *formula_relax(const Formula *filter, const FormulaDrift *term_drifts) {
    PartTrend *trends = find_trends(filter, term_drifts);
    int *new_places = NG_NEW(int, filter->part_count);
    Formula *relaxed = NG_NEW(Formula, 1);
    bool changed = false;

    NG_FOREACH (term, filter->terms, filter->term_count)
        NG_PUSH(relaxed->terms, relaxed->term_count, relaxed->term_capacity, *term);
    for (int i = 0; i < filter->part_count; i++) {
        FormulaPart part = filter->parts[i];
        bool is_dropped = false;

        new_places[i] = relaxed->part_count;
        part.first = new_places[part.first];
        if (trends[i].is_condition && is_logical(part.op)) {
            /* This folds constants, as evaluation expects, and cannot fail on conditions. */
            formula_push_operation(relaxed, part.op, part.operand_count, part.position,
                                   &(NgError){0});
            continue;
        }
        if (trends[i].is_condition && !is_best_when_idle(&part, &trends[i])) {
            changed = true;
            is_dropped = !asks_for_exact_amount(filter->parts, trends, i);
            part.op = FORMULA_GREATER_EQUAL;
        }
        if (is_dropped) {
            relaxed->part_count = part.first;
            formula_push_constant(relaxed,
                                  (FormulaValue){VALUE_NUMBER, .number = !trends[i].is_negated},
                                  part.position);
        } else {
            NG_PUSH(relaxed->parts, relaxed->part_count, relaxed->part_capacity, part);
        }
    }
    ng_free(trends);
    ng_free(new_places);
    return changed ? relaxed : filter;
}
