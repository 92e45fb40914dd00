#include "pg/host.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/varlena.h"

#include "core/base/sort.h"

/* Longer words are no typing slips, and the server's edit distance refuses them. */
#define SUGGESTION_MAX_BYTES 128

void *ng_alloc(size_t size) {
    return palloc_extended(size, MCXT_ALLOC_HUGE);
}

void *ng_realloc(void *pointer, size_t size) {
    return pointer ? repalloc_huge(pointer, size) : ng_alloc(size);
}

void ng_free(void *pointer) {
    if (pointer)
        pfree(pointer);
}

void (*ng_interrupt_hook)(void);

void ng_check_interrupts(void) {
    CHECK_FOR_INTERRUPTS();
    if (ng_interrupt_hook)
        ng_interrupt_hook();
}

int ng_character_length(const char *first_byte) {
    return pg_encoding_mblen(GetDatabaseEncoding(), first_byte);
}

void ng_sort_with(void *items, size_t count, size_t size, NgCompareWith compare, void *context) {
    if (count > 1)
        qsort_interruptible(items, count, size, compare, context);
}

static int compare_without_context(const void *left, const void *right, void *compare) {
    return (*(NgCompare *)compare)(left, right);
}

void ng_sort(void *items, size_t count, size_t size, NgCompare compare) {
    ng_sort_with(items, count, size, compare_without_context, (void *)&compare);
}

static int sqlstate(NgErrorCode code) {
    switch (code) {
    case NG_SYNTAX:
        return ERRCODE_INVALID_TEXT_REPRESENTATION;
    case NG_INVALID:
        return ERRCODE_INVALID_PARAMETER_VALUE;
    case NG_OUT_OF_RANGE:
        return ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE;
    case NG_BAD_BINARY:
        return ERRCODE_INVALID_BINARY_REPRESENTATION;
    case NG_LIMIT:
        return ERRCODE_PROGRAM_LIMIT_EXCEEDED;
    case NG_UNSUPPORTED:
        return ERRCODE_FEATURE_NOT_SUPPORTED;
    case NG_OK:
        break;
    }
    return ERRCODE_INTERNAL_ERROR;
}

char *ng_valid_text(const char *text) {
    char *copy = pstrdup(text);
    int length = (int)strlen(copy);
    for (int at = 0; at < length;) {
        at += pg_encoding_verifymbstr(GetDatabaseEncoding(), copy + at, length - at);
        if (at < length)
            copy[at] = '?';
    }
    return copy;
}

static int describe(const NgError *error) {
    errcode(sqlstate(error->code));
    if (error->line)
        errmsg("line %d: %s", error->line, ng_valid_text(error->message));
    else
        errmsg("%s", ng_valid_text(error->message));
    if (error->detail)
        errdetail("%s", ng_valid_text(error->detail));
    if (error->hint)
        errhint("%s", ng_valid_text(error->hint));
    return 0;
}

void ng_raise(const NgError *error) {
    ereport(ERROR, describe(error));
}

Datum ng_raise_input(FunctionCallInfo fcinfo, const NgError *error) {
#if PG_VERSION_NUM >= 160000
    ereturn(fcinfo->context, (Datum)0, describe(error));
#else
    ng_raise(error);
#endif
}

const char *ng_closest_word(const char *word, const List *candidates) {
    int length = (int)strlen(word);
    int best_distance = Max(1, (length + 1) / 3) + (length > 2) + 1;
    const char *best = NULL;
    ListCell *cell;

    if (length > SUGGESTION_MAX_BYTES)
        return NULL;
    foreach (cell, candidates) {
        const char *candidate = lfirst(cell);
        int distance = varstr_levenshtein_less_equal(
            word, length, candidate, (int)strlen(candidate), 1, 1, 1, best_distance, true);
        if (distance < best_distance ||
            (best && distance == best_distance && strcmp(candidate, best) < 0)) {
            best = candidate;
            best_distance = distance;
        }
    }
    return best;
}

MemoryContext ng_aggregate_context(FunctionCallInfo fcinfo) {
    MemoryContext context;
    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "aggregate function called in non-aggregate context");
    return context;
}

Datum ng_unchanged_state(FunctionCallInfo fcinfo) {
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
}
