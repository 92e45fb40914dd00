#include "request/request_formula.h"

#include "mb/pg_wchar.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "tables/nodes/vocabulary.h"

#define DEFAULT_RANK "nodegroup.default_rank"

static char *default_rank;

typedef struct FormulaPlace {
    const char *text;
    int character;
} FormulaPlace;

static void point_at(void *argument) {
    const FormulaPlace *place = argument;
    internalerrquery(place->text);
    internalerrposition(place->character);
}

static int character_at(const char *text, int position) {
    return pg_mbstrlen_with_len(text, Min(position - 1, (int)strlen(text))) + 1;
}

void request_formula_raise(const RequestFormula *formula, NgError *error) {
    ng_fail(error, error->code == NG_LIMIT ? NG_LIMIT : NG_INVALID, "formula in \"%s\": %s",
            formula->key, error->message);
    if (error->code == NG_LIMIT)
        ng_raise(error);

    if (!error->hint)
        error->hint = "A formula looks like \"cpus >= 8 and os = 'linux'\" or \"load_avg / 2\".";
    FormulaPlace place = {formula->text, character_at(formula->text, Max(error->position, 1))};
    error->detail = psprintf("At character %d.", place.character); /* psql draws a caret. */
    ErrorContextCallback callback = {error_context_stack, point_at, &place};
    error_context_stack = &callback; /* Whoever catches the error resets this. */
    ng_raise(error);
}

RequestFormula request_formula(const char *text, size_t length, const char *key) {
    NgError error = {0};
    RequestFormula formula = {.text = ng_copy_text(text, length), .key = key};
    formula.compiled = formula_compile(formula.text, length, &error);
    if (!formula.compiled)
        request_formula_raise(&formula, &error);
    return formula;
}

void request_formula_check_sizes(const RequestFormula *formula) {
    for (int i = 0; i < formula_term_count(formula->compiled); i++) {
        const FormulaTerm *term = formula_term(formula->compiled, i);
        Quantity number = (int64)(Min(term->least_bare, PG_INT32_MAX) * (double)QUANTITY_ONE);
        NgError error = {.position = term->position};

        if (!vocabulary_check_size(term->name, number, &error))
            request_formula_raise(formula, &error);
    }
}

RequestFormula request_default_rank(void) {
    if (!default_rank || !*default_rank)
        return (RequestFormula){0};
    return request_formula(default_rank, strlen(default_rank), DEFAULT_RANK);
}

/* Checks only the syntax, since the terms that exist differ between databases and over time. */
static bool check_default_rank(char **value, void **extra, GucSource source) {
    if (!*value || !**value)
        return true;
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, DEFAULT_RANK, ALLOCSET_SMALL_SIZES);
    MemoryContext caller = MemoryContextSwitchTo(scratch);
    NgError error = {0};
    bool valid = formula_compile(*value, strlen(*value), &error) != NULL;
    MemoryContextSwitchTo(caller);
    if (!valid) {
        GUC_check_errdetail("At character %d: %s.", character_at(*value, Max(error.position, 1)),
                            error.message);
        if (error.hint)
            GUC_check_errhint("%s", error.hint);
    }
    MemoryContextDelete(scratch);
    return valid;
}

void request_define_settings(void) {
    DefineCustomStringVariable(DEFAULT_RANK,
                               "The formula that ranks nodes when a request has none.",
                               "The lowest score is best. It does not change the default fit.",
                               &default_rank, "", PGC_USERSET, 0, check_default_rank, NULL, NULL);
}
