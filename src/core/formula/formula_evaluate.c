/* Runs a bound formula's steps over a block of nodes. */
#include "core/formula/formula_plan.h"
#include "core/formula/formula_values.h"

#define MEMO_FIRST_SIZE 32
#define MEMO_GROWTH 4
#define MEMO_MAX_SIZE 32768
#define MEMO_MAX_TOTAL 262144

#define FOR_EACH_WANTED(node, wanted)                                                              \
    for (int word = 0; word < FORMULA_BLOCK / 64; word++)                                          \
        for (uint64_t bits = (wanted)[word], (node);                                               \
             bits && ((node) = word * 64 + __builtin_ctzll(bits), true); bits &= bits - 1)

static FormulaValue read_term(const FormulaBinding *binding, int term, size_t node) {
    const FormulaColumn *column = &binding->columns[term];

    if (column->numbers)
        return formula_number_value(binding->vectors[term][node]);
    uint32_t code = binding->codes[term][node];
    return code ? column->decode(column->state, code) : (FormulaValue){.kind = VALUE_NULL};
}

static double evaluate_subtree(const FormulaBinding *binding, int root, size_t node) {
    FormulaValue *top = binding->stack;

    ng_check_interrupts();
    for (int i = binding->parts[root].first; i <= root; i++) {
        const FormulaPart *part = &binding->parts[i];

        top -= part->operand_count;
        if (part->op == FORMULA_CONSTANT)
            *top = part->constant;
        else if (part->op == FORMULA_TERM)
            *top = read_term(binding, part->term, node);
        else
            *top = formula_apply(part, top);
        top++;
    }
    NG_ASSERT(top == binding->stack + 1);
    return formula_as_number(binding->stack);
}

static void grow_memo(FormulaBinding *binding, FormulaMemo *memo) {
    uint32_t size = memo->size ? memo->size * MEMO_GROWTH : MEMO_FIRST_SIZE;

    if (memo->size && (size > MEMO_MAX_SIZE || binding->memo_entries + size > MEMO_MAX_TOTAL))
        return;
    FormulaMemoEntry *entries = ng_alloc(size * sizeof(FormulaMemoEntry));

    /* An entry is empty while it holds a code that belongs elsewhere. */
    for (uint32_t i = 0; i < size; i++)
        entries[i] = (FormulaMemoEntry){.code = i + 1};
    for (uint32_t i = 0; i < memo->size; i++)
        if (memo->entries[i].code % memo->size == i)
            entries[memo->entries[i].code & (size - 1)] = memo->entries[i];
    ng_free(memo->entries);
    binding->memo_entries += size - memo->size;
    *memo = (FormulaMemo){.entries = entries, .size = size};
}

static void run_by_code(FormulaBinding *binding, FormulaStep *step, const uint64_t *wanted,
                        double *out) {
    if (step->memo.misses >= step->memo.size)
        grow_memo(binding, &step->memo);

    const uint32_t *codes = binding->codes[step->term];
    FormulaMemoEntry *entries = step->memo.entries;
    uint32_t mask = step->memo.size - 1;
    FOR_EACH_WANTED(node, wanted) {
        FormulaMemoEntry *entry = &entries[codes[node] & mask];
        if (__builtin_expect(entry->code != codes[node], false)) {
            *entry = (FormulaMemoEntry){codes[node], evaluate_subtree(binding, step->part, node)};
            step->memo.misses++;
        }
        out[node] = entry->result;
    }
}

static double operand_at(const FormulaOperand *operand, size_t node) {
    return operand->values ? operand->values[node] : operand->scalar;
}

static void run_step(FormulaBinding *binding, FormulaStep *step, const uint64_t *wanted,
                     double *out) {
    FormulaOperand operands[NG_LENGTH(step->sources)] = {0};

    for (int i = 0; i < step->source_count; i++) {
        const FormulaSource *source = &step->sources[i];
        operands[i].values =
            source->vector == FORMULA_SCALAR ? NULL : binding->vectors[source->vector];
        operands[i].scalar = source->scalar;
    }
    if (step->method == FORMULA_BY_KERNEL) {
        step->kernel(out, operands);
        return;
    }

    /* Later kernels read the unwanted nodes too. */
    memset(out, 0, FORMULA_BLOCK * sizeof(double));
    if (step->method == FORMULA_BY_CODE) {
        run_by_code(binding, step, wanted, out);
    } else if (step->method == FORMULA_BY_NODE) {
        FOR_EACH_WANTED(node, wanted) {
            out[node] = evaluate_subtree(binding, step->part, node);
        }
    } else {
        FormulaOp op = binding->parts[step->part].op;
        FOR_EACH_WANTED(node, wanted) {
            out[node] =
                formula_compute(op, operand_at(&operands[0], node), operand_at(&operands[1], node));
        }
    }
}

static inline void read_columns(FormulaBinding *binding, uint32_t block) {
    for (int term = 0; term < binding->term_count; term++) {
        const FormulaColumn *column = &binding->columns[term];
        void *scratch = formula_scratch(binding, term);

        if (column->numbers)
            binding->vectors[term] = column->numbers(column->state, block, scratch);
        else
            binding->codes[term] = column->codes(column->state, block, scratch);
    }
}

double formula_evaluate_one(FormulaBinding *binding, uint32_t block, uint32_t node) {
    read_columns(binding, block);
    return evaluate_subtree(binding, binding->part_count - 1, node) + 0.0;
}

void formula_evaluate(FormulaBinding *binding, uint32_t block, const uint64_t *wanted,
                      double *results) {
    ng_check_interrupts();
    read_columns(binding, block);
    for (int i = 0; i < binding->step_count; i++) {
        FormulaStep *step = &binding->steps[i];
        bool last = i == binding->step_count - 1;
        run_step(binding, step, wanted, last ? results : formula_scratch(binding, step->target));
    }
}
