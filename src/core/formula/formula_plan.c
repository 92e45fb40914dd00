/* Chooses, once it is known which terms are numbers, how each part of a formula is evaluated. */
#include "core/formula/formula_plan.h"

#include "core/formula/formula_values.h"
#include "core/base/prefetch.h"

#define READS_NOTHING (-1)
#define READS_MORE (-2)

/* Past this, a binary search for each node beats a pass for each item. */
#define LIST_MAX_PASSES 32

typedef struct Analysis {
    int reads;         /* the one coded term that the subtree reads, or READS_* */
    bool textual;      /* it may yield a string or an array */
    bool needs_values; /* no kernel can take its operands */
    bool covered;      /* it is inside a subtree that one step evaluates */
} Analysis;

typedef struct Planner {
    FormulaBinding *binding;
    Analysis *analyses;
    FormulaSource *stack;
    int depth;
    int *spare; /* vectors whose results were used up */
    int spare_count;
} Planner;

static FormulaValue spelled(const FormulaColumn *column, FormulaValue value) {
    const char *spelling =
        value.kind == VALUE_STRING ? column->spell(column->state, value.string) : NULL;
    if (spelling) {
        value.string = spelling;
        value.length = (int)strlen(spelling);
    }
    return value;
}

/* `other` is what `term` is compared with: a constant, or the list that it is looked up in. */
static void respell(const FormulaBinding *binding, const FormulaPart *term, FormulaPart *other) {
    const FormulaColumn *column = term->op == FORMULA_TERM ? &binding->columns[term->term] : NULL;

    if (!column || !column->spell)
        return;
    if (other->constant.kind != VALUE_ARRAY) {
        other->constant = spelled(column, other->constant);
        return;
    }
    int count = other->constant.length;
    FormulaValue *items = NG_NEW(FormulaValue, count);
    for (int i = 0; i < count; i++)
        items[i] = spelled(column, other->constant.elements[i]);
    other->constant = formula_make_set(items, count);
}

static void respell_comparison(const FormulaBinding *binding, int index) {
    FormulaPart *parts = binding->parts, *part = &parts[index];
    int left = formula_first_operand(parts, index - 1, part->operand_count);

    if (part->op == FORMULA_IN)
        respell(binding, &parts[left], part);
    else if (parts[index - 1].op == FORMULA_CONSTANT)
        respell(binding, &parts[left], &parts[index - 1]);
    else if (parts[left].op == FORMULA_CONSTANT)
        respell(binding, &parts[index - 1], &parts[left]);
}

static Analysis analyze(const Planner *planner, int index) {
    const FormulaPart *parts = planner->binding->parts, *part = &parts[index];
    Analysis analysis = {.reads = READS_NOTHING};

    if (part->op == FORMULA_CONSTANT) {
        analysis.textual = part->constant.kind == VALUE_STRING;
    } else if (part->op == FORMULA_TERM) {
        analysis.textual = !planner->binding->columns[part->term].numbers;
        analysis.reads = analysis.textual ? part->term : READS_MORE;
    }
    analysis.needs_values = part->op == FORMULA_LIKE ||
                            (part->op == FORMULA_IN &&
                             (part->operand_count > 1 || part->constant.length > LIST_MAX_PASSES ||
                              part->constant.elements[0].kind == VALUE_STRING));

    int at = index - 1;
    for (int i = part->operand_count - 1; i >= 0; i--) {
        const Analysis *operand = &planner->analyses[at];

        if (operand->reads != READS_NOTHING && operand->reads != analysis.reads)
            analysis.reads = analysis.reads == READS_NOTHING ? operand->reads : READS_MORE;
        if (operand->textual && part->op >= FORMULA_EQUAL && (part->op != FORMULA_IF || i > 0)) {
            analysis.needs_values = true;
            analysis.textual = part->op == FORMULA_IF || part->op == FORMULA_COALESCE;
        }
        at = formula_previous_operand(parts, at);
    }
    return analysis;
}

static bool is_one_step(const Analysis *analysis) {
    return analysis->reads >= 0 || analysis->needs_values;
}

static void cover_subtrees(const Planner *planner, int part_count) {
    int covered_from = part_count;
    for (int i = part_count - 1; i >= 0; i--) {
        planner->analyses[i].covered = i >= covered_from;
        if (i < covered_from && is_one_step(&planner->analyses[i]))
            covered_from = planner->binding->parts[i].first;
    }
}

static FormulaSource scalar_source(double scalar) {
    return (FormulaSource){FORMULA_SCALAR, scalar};
}

static void release(Planner *planner, FormulaSource source) {
    if (source.vector >= planner->binding->term_count)
        planner->spare[planner->spare_count++] = source.vector;
}

static FormulaSource add_step(Planner *planner, FormulaStep step) {
    FormulaBinding *binding = planner->binding;

    step.target =
        planner->spare_count ? planner->spare[--planner->spare_count] : binding->vector_count++;
    NG_PUSH(binding->steps, binding->step_count, binding->step_capacity, step);
    return (FormulaSource){.vector = step.target};
}

/* The sources stay in use. */
static FormulaSource add_computation(Planner *planner, FormulaOp op, int part,
                                     const FormulaSource *sources, int count) {
    FormulaStep step = {.part = part, .kernel = formula_kernel(op), .source_count = count};

    step.method = step.kernel ? FORMULA_BY_KERNEL : FORMULA_BY_LIBRARY;
    memcpy(step.sources, sources, count * sizeof(FormulaSource));
    return add_step(planner, step);
}

/* NULL items sort first, so the first comparison already gives what a miss should. */
static FormulaSource plan_list(Planner *planner, int part, FormulaSource number) {
    const FormulaValue *list = &planner->binding->parts[part].constant;
    FormulaSource sources[3] = {number, scalar_source(formula_as_number(&list->elements[0]))};
    FormulaSource result = add_computation(planner, FORMULA_EQUAL, part, sources, 2);

    for (int i = 1; i < list->length && list->elements[i].kind != VALUE_STRING; i++) {
        sources[1] = scalar_source(formula_as_number(&list->elements[i]));
        sources[2] = result;
        result = add_computation(planner, FORMULA_IN, part, sources, 3);
        release(planner, sources[2]);
    }
    return result;
}

static FormulaSource plan_operation(Planner *planner, int index) {
    const FormulaPart *part = &planner->binding->parts[index];
    FormulaSource *sources = &planner->stack[planner->depth -= part->operand_count];

    if (part->op == FORMULA_IF && sources[0].vector == FORMULA_SCALAR)
        sources[0] = add_computation(planner, FORMULA_TERM, index, sources, 1);
    FormulaSource result = part->op == FORMULA_IN ? plan_list(planner, index, sources[0])
                                                  : add_computation(planner, part->op, index,
                                                                    sources, part->operand_count);
    for (int i = 0; i < part->operand_count; i++)
        release(planner, sources[i]);
    return result;
}

static FormulaSource plan_part(Planner *planner, int index) {
    const FormulaPart *part = &planner->binding->parts[index];
    const Analysis *analysis = &planner->analyses[index];

    if (is_one_step(analysis)) {
        FormulaMethod method = analysis->reads >= 0 ? FORMULA_BY_CODE : FORMULA_BY_NODE;
        return add_step(planner,
                        (FormulaStep){.method = method, .part = index, .term = analysis->reads});
    }
    if (part->op == FORMULA_CONSTANT)
        return scalar_source(formula_as_number(&part->constant));
    if (part->op == FORMULA_TERM)
        return (FormulaSource){.vector = part->term};
    return plan_operation(planner, index);
}

static void plan(FormulaBinding *binding) {
    int part_count = binding->part_count;
    Planner planner = {.binding = binding,
                       .analyses = NG_NEW(Analysis, part_count),
                       .stack = NG_NEW(FormulaSource, part_count),
                       .spare = NG_NEW(int, part_count + 2)};

    for (int i = 0; i < part_count; i++) {
        if (formula_compares(binding->parts[i].op))
            respell_comparison(binding, i);
        planner.analyses[i] = analyze(&planner, i);
    }
    cover_subtrees(&planner, part_count);
    for (int i = 0; i < part_count; i++) {
        if (!planner.analyses[i].covered) {
            FormulaSource result = plan_part(&planner, i);
            planner.stack[planner.depth++] = result;
        }
    }
    NG_ASSERT(planner.depth == 1);
    if (binding->step_count == 0)
        add_computation(&planner, FORMULA_TERM, 0, planner.stack, 1);
    ng_free(planner.analyses);
    ng_free(planner.stack);
    ng_free(planner.spare);
}

FormulaBinding *formula_bind(const Formula *formula, const FormulaColumn *columns) {
    FormulaBinding *binding = NG_NEW(FormulaBinding, 1);
    size_t parts_size = formula->part_count * sizeof(FormulaPart);

    binding->columns = columns;
    binding->term_count = binding->vector_count = formula->term_count;
    binding->parts = memcpy(ng_alloc(parts_size), formula->parts, parts_size);
    binding->part_count = formula->part_count;
    plan(binding);

    char *memory = ng_alloc(sizeof(double) * FORMULA_BLOCK * binding->vector_count + CACHE_LINE);
    binding->scratch = (double *)(memory + (-(uintptr_t)memory % CACHE_LINE));
    binding->vectors = NG_NEW(const double *, binding->vector_count);
    for (int i = binding->term_count; i < binding->vector_count; i++)
        binding->vectors[i] = formula_scratch(binding, i);
    binding->codes = NG_NEW(const uint32_t *, binding->term_count);
    binding->stack = ng_alloc(formula->part_count * sizeof(FormulaValue));
    return binding;
}
