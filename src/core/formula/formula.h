/* The language of filters and ranks, evaluated over a block of nodes at a time. */
#ifndef NODEGROUP_FORMULA_H
#define NODEGROUP_FORMULA_H

#include "core/base/base.h"

#define FORMULA_BLOCK 256

#define FORMULA_MAX_BYTES 65536
#define FORMULA_MAX_DEPTH 200
#define FORMULA_MAX_TERMS 500

typedef struct Formula Formula;

typedef enum FormulaMeasure {
    MEASURE_PLAIN, /* cpus */
    MEASURE_TOTAL, /* total(cpus) */
    MEASURE_USED,  /* used(cpus) */
    MEASURE_ASKED,
    MEASURE_WHOLE,
    MEASURE_LEFT_OVER,
} FormulaMeasure;

/* A distinct thing that a formula reads. What the name means is the caller's business. */
typedef struct FormulaTerm {
    const char *name; /* in lower case */
    FormulaMeasure measure;
    int position;      /* of its first use, as in NgError */
    bool meets_unit;   /* somewhere it stands right beside a number with a unit, as in x > 2GiB */
    bool meets_string; /* somewhere it is compared with a string, as in x = 'a' */
    bool is_optional;  /* each use is in optional(), so it need not be known */
    double least_bare; /* the least positive number without a unit that it is compared with, or 0 */
} FormulaTerm;

/* NULL on error. The result is never changed, so it can be cached and shared. */
Formula *formula_compile(const char *text, size_t length, NgError *error);
int formula_term_count(const Formula *formula);
const FormulaTerm *formula_term(const Formula *formula, int term);

/* How a value can change while the node's properties and capacity stay as they are. */
typedef enum FormulaDrift {
    DRIFT_NONE = 0,
    DRIFT_DOWN = 1, /* It is greatest on an idle node, as a free amount is. */
    DRIFT_UP = 2,   /* It is least on an idle node. */
    DRIFT_ANY = DRIFT_DOWN | DRIFT_UP,
} FormulaDrift;

/*
 * Given each term's drift, returns a filter that is true on an idle node if `filter` can ever be
 * true on that node. It has the same terms. Returns `filter` itself where that will do.
 */
const Formula *formula_relax(const Formula *filter, const FormulaDrift *term_drifts);

/* Sets a detail that shows error->position in the text. formula_compile does so itself. */
void formula_locate(const char *text, size_t length, NgError *error);

typedef enum FormulaValueKind {
    VALUE_NULL,
    VALUE_NUMBER, /* booleans too */
    VALUE_STRING,
    VALUE_ARRAY, /* of numbers and strings */
} FormulaValueKind;

typedef struct FormulaValue {
    FormulaValueKind kind;
    int length; /* a string's bytes or an array's elements */
    double number;
    const char *string;
    const struct FormulaValue *elements;
} FormulaValue;

typedef const double *(*FormulaNumbers)(void *state, uint32_t block, double *scratch);

/* How the caller serves one term. Results need only last until its next call for that term. */
typedef struct FormulaColumn {
    void *state;

    /* For a term that is a number or NULL on every node: FORMULA_BLOCK values, NaN for NULL. */
    FormulaNumbers numbers;

    /*
     * For any other term: FORMULA_BLOCK codes, 0 for NULL. Throughout a binding, equal codes
     * stand for equal values. Decoded values last as long as the binding.
     */
    const uint32_t *(*codes)(void *state, uint32_t block, uint32_t *scratch);
    FormulaValue (*decode)(void *state, uint32_t code);

    /* Optional: the canonical spelling of a string constant compared with this term. */
    const char *(*spell)(void *state, const char *constant);
} FormulaColumn;

typedef struct FormulaBinding FormulaBinding;

/* One column per term, which must outlive the binding. */
FormulaBinding *formula_bind(const Formula *formula, const FormulaColumn *columns);

/*
 * Writes FORMULA_BLOCK results: NaN for NULL, 1 and 0 for truth, never -0. Only the nodes whose
 * bit is set in `wanted` need be right. It may allocate memory that must last as long as the
 * binding.
 */
void formula_evaluate(FormulaBinding *binding, uint32_t block, const uint64_t *wanted,
                      double *results);

/* The same result for one node of the block, at a fraction of the cost. */
double formula_evaluate_one(FormulaBinding *binding, uint32_t block, uint32_t node);

#endif
