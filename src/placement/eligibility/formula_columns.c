#include "placement/eligibility/formula_columns.h"

#include <math.h>

#include "core/fleet/columns/masks.h"
#include "core/formula/formula_kernels.h"
#include "tables/nodes/vocabulary.h"
#include "placement/eligibility/device_measures.h"
#include "placement/search/fleet_terms.h"

StaticAssertDecl(FORMULA_BLOCK == BLOCK_SLOTS, "formulas run over the fleet's blocks");

#define FOR_BLOCK(at) for (uint32_t(at) = 0; (at) < BLOCK_SLOTS; (at)++)

typedef double Page[BLOCK_SLOTS];

typedef struct Metric {
    Ref term;
    const LoadAdjustment *adjustment;
    bool per_processor;
} Metric;

/* A page of one repeated value. Reading it again and again is cheaper than a column's pages. */
typedef struct Constant {
    double value; /* NaN until the page is filled. */
    Page page;
} Constant;

/*
 * Where the values of one term of a formula come from. One name can be a resource on one node, a
 * metric on the next and a property on a third.
 */
typedef struct Source {
    const Search *search;
    const Fleet *fleet;
    Room room;
    ResolvedTerm resolved;
    Ref cpus;
    Ref only_resource; /* Set if the name is a resource and nothing else. */
    FormulaNumbers in_own_unit;
    Constant *constants; /* One for `cpus`, and one for any other resource. */
    Metric metric, load; /* An np_ metric is derived from `load`. */

    /* The numbers of the latest block, for a term that has strings beside amounts or metrics. */
    double *numbers;
    uint32_t numbers_block;
} Source;

static const double *page_of(const Source *source, const Column *column, uint32_t block) {
    return column_page(source->fleet->arena, column, block);
}

static double *filled(double *page, double value) {
    FOR_BLOCK (at)
        page[at] = value;
    return page;
}

static const double *constant_page(Constant *constant, double value) {
    if (constant->value != value)
        filled(constant->page, value);
    constant->value = value;
    return constant->page;
}

static const double *totals_of(const Source *source, Ref ref, uint32_t block) {
    static const Page zeros;
    const FleetTerm *term = ref ? fleet_term(source->fleet, ref) : NULL;
    const Alike *alike = term ? column_page(source->fleet->arena, &term->alike, block) : NULL;

    if (!alike)
        return zeros;
    /* A column's pages mostly lie side by side, so this fetches those of the next blocks. */
    prefetch_lines(alike, 4 * sizeof(Alike), 2 * CACHE_LINE);
    if (mask_any(mask_without(fleet_block(source->fleet, block)->live, alike->nodes)))
        return page_of(source, &term->total, block);
    return constant_page(&source->constants[ref != source->cpus], alike->total);
}

static const double *amounts_of(const Source *source, Ref term, uint32_t block, double *scratch) {
    const double *totals = totals_of(source, term, block);
    if (source->resolved.measure == MEASURE_TOTAL)
        return totals;

    const double *left = room_free_page(&source->room, block, term, scratch);
    if (term && left == page_of(source, &fleet_term(source->fleet, term)->total, block))
        left = totals;
    if (source->resolved.measure == MEASURE_PLAIN)
        return left;
    FOR_BLOCK (at) { /* Fractions are subtracted exactly: 0.3 - 0.1 is not 0.2 in doubles. */
        Slot slot = block * BLOCK_SLOTS + at;
        if (left[at] == floor(left[at]) && totals[at] == floor(totals[at]))
            scratch[at] = totals[at] - left[at];
        else
            scratch[at] = quantity_to_double(fleet_total(source->fleet, slot, term) -
                                             room_free(&source->room, slot, term));
    }
    return scratch;
}

static const double *scaled(const Source *source, Ref ref, uint32_t block, double *scratch) {
    const FleetTerm *term = ref ? fleet_term(source->fleet, ref) : NULL;
    const double *values = term ? page_of(source, &term->metric, block) : NULL;
    const double *factors = term ? page_of(source, &term->scale, block) : NULL;

    if (!values)
        return filled(scratch, NAN);
    if (!factors)
        return values;
    FOR_BLOCK (at) {
        double value = isnan(factors[at]) ? values[at] : values[at] * factors[at];
        scratch[at] = isinf(value) ? NAN : value;
    }
    return scratch;
}

static const double *adjusted(const Source *source, const Metric *metric, uint32_t block,
                              const double *values, double *scratch) {
    const FleetBlock *nodes = fleet_block(source->fleet, block);

    if (!metric->adjustment || !mask_any(nodes->booked))
        return values;
    memmove(scratch, values, sizeof(Page));
    MASK_FOREACH (at, nodes->booked) {
        Calendar calendar = fleet_calendar(source->fleet, block * BLOCK_SLOTS + (Slot)at);
        double added = load_adjustment_at(metric->adjustment, &calendar, source->search->load_time);
        if (added != 0 && metric->per_processor)
            added /= totals_of(source, source->cpus, block)[at];
        scratch[at] = isinf(scratch[at] + added) ? NAN : scratch[at] + added;
    }
    return scratch;
}

static const double *metric_of(const Source *source, const Metric *metric, uint32_t block,
                               double *scratch) {
    const double *values = scaled(source, metric->term, block, scratch);
    return metric->adjustment ? adjusted(source, metric, block, values, scratch) : values;
}

static FORMULA_VECTORIZED void divide(const double *restrict loads, const double *restrict cpus,
                                      double *restrict quotients) {
    FOR_BLOCK (at) {
        double quotient = loads[at] / cpus[at];
        quotients[at] = quotient + (quotient - quotient); /* Infinity becomes NaN. */
    }
}

static const double *load_per_cpu(const Source *source, uint32_t block, double *scratch) {
    Ref term = source->metric.term;
    Page other;

    divide(metric_of(source, &source->load, block, other), totals_of(source, source->cpus, block),
           scratch);
    if (term && fleet_term(source->fleet, term)->metric_nodes) {
        const double *reported = scaled(source, term, block, other);
        FOR_BLOCK (at)
            scratch[at] = isnan(reported[at]) ? scratch[at] : reported[at];
    }
    return adjusted(source, &source->metric, block, scratch, scratch);
}

static const double *ages(void *state, uint32_t block, double *scratch) {
    const Source *source = state;
    const double *reported_at = page_of(source, &source->fleet->root->reported_at, block);

    if (!reported_at)
        return filled(scratch, NAN);
    FOR_BLOCK (at) {
        double age = ((double)source->search->now - reported_at[at]) / USECS_PER_SEC;
        scratch[at] = age < 0 ? 0 : isinf(age) ? NAN : age;
    }
    return scratch;
}

static const uint32_t *codes_in(const Source *source, const Column *column, uint32_t block) {
    static const uint32_t none[BLOCK_SLOTS];
    const uint32_t *codes = column_page(source->fleet->arena, column, block);
    return codes ? codes : none;
}

static const uint32_t *property_codes(void *state, uint32_t block, uint32_t *scratch) {
    const Source *source = state;
    return codes_in(source, &fleet_term(source->fleet, source->resolved.term)->codes, block);
}

static const uint32_t *name_codes(void *state, uint32_t block, uint32_t *scratch) {
    const Source *source = state;
    return codes_in(source, &source->fleet->root->names, block);
}

static bool is_numeric(const DictionaryEntry *entry) {
    return entry->kind == ENTRY_NUMBER || entry->kind == ENTRY_BOOLEAN;
}

/* Fills the gaps in `values` from what else the name means on each node. */
static const double *with_other_meanings(Source *source, uint32_t block, const double *values,
                                         double *scratch) {
    const ResolvedTerm *resolved = &source->resolved;
    const uint32_t *codes = resolved->term ? property_codes(source, block, NULL) : NULL;
    const double *totals = totals_of(source, resolved->term, block);
    Page own_scratch, other_scratch;
    const double *own = amounts_of(source, resolved->term, block, own_scratch);
    const double *otherwise = resolved->meaning == MEANS_SLOTS
                                  ? amounts_of(source, source->cpus, block, other_scratch)
                                  : filled(other_scratch, resolved->is_resource ? 0 : NAN);
    bool amounts_only = resolved->measure != MEASURE_PLAIN;

    FOR_BLOCK (at) {
        const DictionaryEntry *entry =
            codes && codes[at] ? fleet_entry(source->fleet, codes[at]) : NULL;
        if (totals[at] > 0)
            scratch[at] = own[at];
        else if (amounts_only || (isnan(values[at]) && !entry))
            scratch[at] = otherwise[at];
        else if (!isnan(values[at]))
            scratch[at] = values[at];
        else
            scratch[at] = entry && is_numeric(entry) ? entry->payload.number : NAN;
    }
    return scratch;
}

static const double *amounts(void *state, uint32_t block, double *scratch) {
    const Source *source = state;
    return amounts_of(source, source->only_resource, block, scratch);
}

static const double *loads(void *state, uint32_t block, double *scratch) {
    const Source *source = state;
    return source->resolved.meaning == MEANS_LOAD_PER_CPU
               ? load_per_cpu(source, block, scratch)
               : metric_of(source, &source->metric, block, scratch);
}

static const double *mixed_numbers(void *state, uint32_t block, double *scratch) {
    return with_other_meanings(state, block, loads(state, block, scratch), scratch);
}

/* Chooses the cheapest way to read the term. Most names mean the same on all nodes. */
static FormulaNumbers reader_for(Source *source) {
    static const FleetTerm absent;
    const ResolvedTerm *resolved = &source->resolved;
    const FleetTerm *term = resolved->term ? fleet_term(source->fleet, resolved->term) : &absent;
    bool means_cpus = resolved->meaning == MEANS_SLOTS;

    if (resolved->is_resource && !term->metric_nodes && !term->property_nodes &&
        !(means_cpus && term->resource_nodes)) {
        source->only_resource = means_cpus ? source->cpus : resolved->term;
        return amounts;
    }
    return !resolved->is_resource && !term->property_nodes && resolved->measure == MEASURE_PLAIN
               ? loads
               : mixed_numbers;
}

static const double *numbers(void *state, uint32_t block, double *scratch) {
    Source *source = state;
    const double *values = source->in_own_unit(source, block, scratch);

    if (source->resolved.unit == 1)
        return values;
    FOR_BLOCK (at)
        scratch[at] = values[at] / source->resolved.unit;
    return scratch;
}

static FormulaValue decode(void *state, uint32_t code) {
    const Source *source = state;
    const DictionaryEntry *entry = fleet_entry(source->fleet, code);

    if (is_numeric(entry))
        return (FormulaValue){VALUE_NUMBER,
                              .number = entry->payload.number / source->resolved.unit};
    if (entry->kind != ENTRY_ARRAY)
        return (FormulaValue){VALUE_STRING, entry->length, .string = entry->bytes};

    int count = (int)(entry->length / sizeof(Ref));
    FormulaValue *elements = NG_NEW(FormulaValue, count);
    for (int i = 0; i < count; i++)
        elements[i] = decode(state, ((const Ref *)entry->bytes)[i]);
    return (FormulaValue){VALUE_ARRAY, count, .elements = elements};
}

/* Where strings mix with amounts or metrics, each node gets a code of its own: its slot + 1. */
static const uint32_t *slot_codes(void *state, uint32_t block, uint32_t *scratch) {
    FOR_BLOCK (at)
        scratch[at] = block * BLOCK_SLOTS + at + 1;
    return scratch;
}

static FormulaValue decode_slot(void *state, uint32_t code) {
    Source *source = state;
    uint32_t block = (code - 1) / BLOCK_SLOTS, at = (code - 1) % BLOCK_SLOTS;

    if (source->numbers_block != block)
        memmove(source->numbers, numbers(source, block, source->numbers), sizeof(Page));
    source->numbers_block = block;
    if (!isnan(source->numbers[at]))
        return (FormulaValue){VALUE_NUMBER, .number = source->numbers[at]};
    code = property_codes(source, block, NULL)[at];
    return code ? decode(source, code) : (FormulaValue){VALUE_NULL};
}

static const char *spell(void *state, const char *constant) {
    return vocabulary_value(((const Source *)state)->resolved.name, constant);
}

static Metric metric_named(const Search *search, const char *name) {
    return (Metric){fleet_find_term(search->fleet, name),
                    search->pretend_idle ? NULL : load_adjustments_find(&search->adjustments, name),
                    strncmp(name, "np_", strlen("np_")) == 0};
}

static FormulaColumn column_for(Source *source) {
    const ResolvedTerm *resolved = &source->resolved;
    const FleetTerm *term = resolved->term ? fleet_term(source->fleet, resolved->term) : NULL;

    if (measures_devices(resolved->measure))
        return device_measure_column(source->search, resolved);
    if (resolved->meaning == MEANS_NAME)
        return (FormulaColumn){source, .codes = name_codes, .decode = decode};
    if (resolved->meaning == MEANS_METRICS_AGE)
        return (FormulaColumn){source, .numbers = ages};

    source->metric = metric_named(source->search, resolved->name);
    if (resolved->load)
        source->load = metric_named(source->search, resolved->load);
    source->in_own_unit = reader_for(source);
    if (!term || !term->coded_nodes || resolved->measure != MEASURE_PLAIN)
        return (FormulaColumn){source,
                               .numbers = resolved->unit == 1 ? source->in_own_unit : numbers};
    if (resolved->meaning == MEANS_TERM && !resolved->is_resource && !term->metric_nodes)
        return (FormulaColumn){source, .codes = property_codes, .decode = decode, .spell = spell};
    source->numbers = ng_alloc(sizeof(Page));
    source->numbers_block = UINT32_MAX;
    return (FormulaColumn){source, .codes = slot_codes, .decode = decode_slot, .spell = spell};
}

FormulaBinding *formula_columns_bind(const Search *search, const RequestFormula *formula) {
    int count = formula_term_count(formula->compiled);
    FormulaColumn *columns = NG_NEW(FormulaColumn, count);
    Source *sources = NG_NEW(Source, count);
    Room room = search_room(search, NULL);
    Ref cpus = fleet_find_term(search->fleet, "cpus");

    for (int i = 0; i < count; i++) {
        sources[i] = (Source){.search = search,
                              .fleet = search->fleet,
                              .room = room,
                              .resolved = fleet_terms_resolve(search->fleet, formula, i),
                              .cpus = cpus,
                              .constants = ng_alloc(2 * sizeof(Constant))};
        sources[i].constants[0].value = sources[i].constants[1].value = NAN;
        columns[i] = column_for(&sources[i]);
    }
    return formula_bind(formula->compiled, columns);
}

FormulaBinding *formula_columns_bind_filter(const Search *search, const RequestFormula *filter) {
    RequestFormula read =
        search->pretend_idle ? fleet_terms_under_any_load(search->fleet, filter) : *filter;
    return formula_columns_bind(search, &read);
}

void formula_columns_filter(FormulaBinding *filter, uint32_t block, Mask *mask) {
    Page results;

    if (!mask_any(*mask))
        return;
    formula_evaluate(filter, block, mask->words, results);
    masks_keep_true(mask, results);
}
