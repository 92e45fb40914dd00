/* pick_agg's final function. It leaves the state unchanged, since a window may call it again. */
#include "types/pick_agg.h"

#include <math.h>

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/float.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

/* The rows whose keys have the same bytes. Equal keys may have several spellings, as 1 and 1.0. */
typedef struct KeySpelling {
    Datum key;
    TableName text;
    const PickAggRows *rows;
} KeySpelling;

typedef struct KeyOrder {
    FmgrInfo *compare; /* NULL for a type with no order, whose keys are equal if their text is */
    Oid collation;
} KeyOrder;

typedef struct PickAggChoice {
    TableName key_text;
    size_t eligible;
    PickAggRow *rows; /* the best first */
    int null_scores;
    double score;
} PickAggChoice;

static int compare_text(TableName a, TableName b) {
    int order = memcmp(a.text, b.text, Min(a.length, b.length));
    return order ? order : NG_COMPARE(a.length, b.length);
}

static int compare_keys(const void *left, const void *right, void *argument) {
    const KeySpelling *a = left, *b = right;
    const KeyOrder *order = argument;

    if (!order->compare)
        return compare_text(a->text, b->text);
    return DatumGetInt32(FunctionCall2Coll(order->compare, order->collation, a->key, b->key));
}

/* In both of these NaN, which stands for NULL, comes last. */
static int compare_by_node(const void *left, const void *right, void *unused) {
    const PickAggRow *a = left, *b = right;
    int order = strcmp(a->node, b->node);
    return order ? order : float8_cmp_internal(a->score, b->score);
}

static int compare_by_score(const void *left, const void *right, void *unused) {
    const PickAggRow *a = left, *b = right;
    int order = float8_cmp_internal(a->score, b->score);
    return order ? order : strcmp(a->node, b->node);
}

static KeyOrder order_of_keys(Oid type, Oid collation) {
    TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO);
    /* Only equality matters, on which all deterministic collations agree. */
    bool bytes_decide = !OidIsValid(collation) || get_collation_isdeterministic(collation);

    return (KeyOrder){OidIsValid(entry->cmp_proc) ? &entry->cmp_proc_finfo : NULL,
                      bytes_decide ? C_COLLATION_OID : collation};
}

static size_t list_spellings(const PickAggState *state, KeySpelling *spellings) {
    MemoryContext scratch =
        AllocSetContextCreate(CurrentMemoryContext, "pick_agg key", ALLOCSET_SMALL_SIZES);
    size_t count = 0;

    for (int group = 0; group < state->group_count; group++) {
        /* The copy is aligned, as a Datum must be. */
        const TableName *bytes = &state->keys.items[group];
        Datum key = PointerGetDatum(ng_copy_text(bytes->text, bytes->length));
        NgText spelt = {0};
        if (state->arguments.key_by_value)
            memcpy(&key, bytes->text, sizeof(key));

        MemoryContext caller = MemoryContextSwitchTo(scratch);
        bool complete = pick_agg_spell_key(&spelt, key, state->arguments.key_type);
        MemoryContextSwitchTo(caller);
        if (complete)
            spellings[count++] = (KeySpelling){
                key, {ng_copy_text(spelt.data, spelt.length), spelt.length}, &state->groups[group]};
        MemoryContextReset(scratch);
    }
    MemoryContextDelete(scratch);
    return count;
}

/* A node that comes twice, as it may from a join, counts once, with its best score. */
static size_t keep_distinct_nodes(PickAggRow *rows, size_t count) {
    size_t kept = 0;

    qsort_interruptible(rows, count, sizeof(PickAggRow), compare_by_node, NULL);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || strcmp(rows[kept - 1].node, rows[i].node) != 0)
            rows[kept++] = rows[i];
    return kept;
}

/* Ranks the nodes of the group whose key has these spellings. False if it has too few. */
static bool choose_in_group(const PickAggArguments *arguments, const KeySpelling *spellings,
                            size_t count, PickAggChoice *choice) {
    size_t rows = 0;

    Assert(count > 0 && arguments->nodes > 0);
    for (size_t i = 0; i < count; i++)
        rows += spellings[i].rows->count;
    if (rows < (size_t)arguments->nodes)
        return false;

    *choice =
        (PickAggChoice){.key_text = spellings->text, .rows = ng_alloc(sizeof(PickAggRow) * rows)};
    for (size_t i = 0, at = 0; i < count; at += spellings[i++].rows->count) {
        memcpy(choice->rows + at, spellings[i].rows->items,
               sizeof(PickAggRow) * spellings[i].rows->count);
        if (compare_text(spellings[i].text, choice->key_text) < 0)
            choice->key_text = spellings[i].text;
    }
    choice->eligible = keep_distinct_nodes(choice->rows, rows);
    if (choice->eligible < (size_t)arguments->nodes)
        return false;
    qsort_interruptible(choice->rows, choice->eligible, sizeof(PickAggRow), compare_by_score, NULL);
    for (int i = 0; i < arguments->nodes; i++) {
        if (isnan(choice->rows[i].score))
            choice->null_scores++;
        else
            choice->score += choice->rows[i].score;
    }
    return true;
}

static bool is_better(const PickAggArguments *arguments, const PickAggChoice *a,
                      const PickAggChoice *b) {
    int order;

    if (!arguments->scored)
        order = NG_COMPARE(a->eligible, b->eligible);
    else if (a->null_scores != b->null_scores)
        order = a->null_scores - b->null_scores;
    else
        order = float8_cmp_internal(a->score, b->score);
    if (!order)
        order = compare_text(a->key_text, b->key_text);
    for (int i = 0; !order && i < arguments->nodes; i++)
        order = strcmp(a->rows[i].node, b->rows[i].node);
    return order < 0;
}

PG_FUNCTION_INFO_V1(ng_pick_agg_final);
Datum ng_pick_agg_final(PG_FUNCTION_ARGS) {
    const PickAggState *state = (PickAggState *)PG_GETARG_POINTER(0);
    const PickAggArguments *arguments = &state->arguments;
    KeyOrder order = order_of_keys(arguments->key_type, PG_GET_COLLATION());
    KeySpelling *spellings = ng_alloc(sizeof(KeySpelling) * state->group_count);
    size_t count = list_spellings(state, spellings);
    PickAggChoice best = {0}, choice;

    qsort_interruptible(spellings, count, sizeof(KeySpelling), compare_keys, &order);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        CHECK_FOR_INTERRUPTS();
        while (end < count && compare_keys(&spellings[first], &spellings[end], &order) == 0)
            end++;
        if (choose_in_group(arguments, spellings + first, end - first, &choice) &&
            (!best.rows || is_better(arguments, &choice, &best)))
            best = choice;
    }
    if (!best.rows)
        PG_RETURN_NULL();

    Datum *names = NG_NEW(Datum, arguments->nodes);
    for (int i = 0; i < arguments->nodes; i++)
        names[i] = CStringGetTextDatum(best.rows[i].node);
    PG_RETURN_ARRAYTYPE_P(
        construct_array(names, arguments->nodes, TEXTOID, -1, false, TYPALIGN_INT));
}
