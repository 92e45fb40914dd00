#include "tables/nodes/node_values.h"

#include <math.h>

#include "utils/builtins.h"

#include "core/formats/text/measure.h"
#include "pg/json_value.h"
#include "pg/restore.h"
#include "tables/nodes/vocabulary.h"

/* One key of a document on its way to normal form. */
typedef struct DocumentEntry {
    DocumentKind kind;
    const char *written; /* its name in messages */
    const char *term;
    Quantity unit;
    bool use_aliases;
    bool aliased; /* an alias has been applied */
    bool changed;
    NgError *error;
} DocumentEntry;

static const char *const entry_nouns[] = {
    [DOCUMENT_PROPERTIES] = "property",
    [DOCUMENT_LOAD_SCALING] = "load scaling factor",
    [DOCUMENT_METRICS] = "metric",
    [DOCUMENT_LOAD_REPORT] = "metric",
};

static const char *const document_nouns[] = {
    [DOCUMENT_PROPERTIES] = "properties",
    [DOCUMENT_LOAD_SCALING] = "load_scaling",
    [DOCUMENT_METRICS] = "metrics",
    [DOCUMENT_LOAD_REPORT] = "metrics",
};

static const char *const value_hints[] = {
    [DOCUMENT_PROPERTIES] = "A property is a string, a number, a boolean or an array of them.",
    [DOCUMENT_LOAD_SCALING] = "A factor is a number.",
    [DOCUMENT_METRICS] = "A metric is a number, a boolean or a quantity such as \"12GiB\".",
    [DOCUMENT_LOAD_REPORT] = "A metric is a number, a boolean or a quantity such as \"12GiB\".",
};

bool node_check_name(const char *name, size_t length, NgError *error) {
    if (length == 0)
        return ng_fail(error, NG_INVALID, "a node's name must not be empty");
    if (length > NODE_NAME_MAX_BYTES)
        return ng_fail(error, NG_LIMIT, "node name \"%s\" is longer than %d bytes",
                       ng_excerpt(name, length), NODE_NAME_MAX_BYTES);
    return true;
}

bool node_blame(NgError *error, const char *name, size_t length) {
    error->message = ng_format("node \"%s\": %s", ng_excerpt(name, length), error->message);
    return false;
}

Jsonb *node_empty_document(void) {
    JsonbValue empty = {.type = jbvObject};
    return JsonbValueToJsonb(&empty);
}

static bool refuse_value(const DocumentEntry *entry, JsonbValue *value) {
    ng_fail(entry->error, NG_INVALID, "invalid value for %s \"%s\": %s", entry_nouns[entry->kind],
            entry->written, json_excerpt(value));
    return ng_hint(entry->error, "%s", value_hints[entry->kind]);
}

static bool fits_float8(Numeric number) {
    bool is_large = false;

    /* Most numbers are ordinary, and this finds that out without going through text. */
    if (numeric_int4_opt_error(number, &is_large) != 0 && !is_large)
        return true;

    Datum datum = NumericGetDatum(number);
    double value = DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, datum));
    if (value == 0)
        return DatumGetBool(
            DirectFunctionCall2(numeric_eq, datum, NumericGetDatum(int64_to_numeric(0))));
    return isfinite(value);
}

Numeric node_number(const char *digits) {
    return DatumGetNumeric(DirectFunctionCall3(numeric_in, CStringGetDatum(digits),
                                               ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

Numeric node_scale_number(Numeric number, Quantity unit) {
    Datum product = DirectFunctionCall2(numeric_mul, NumericGetDatum(number),
                                        NumericGetDatum(quantity_to_numeric(unit)));
    return DatumGetNumeric(DirectFunctionCall1(numeric_trim_scale, product));
}

static bool check_range(const DocumentEntry *entry, JsonbValue *value) {
    return fits_float8(value->val.numeric) ||
           ng_fail(entry->error, NG_OUT_OF_RANGE,
                   "value of %s \"%s\" is out of range for type double precision: %s",
                   entry_nouns[entry->kind], entry->written, json_excerpt(value));
}

static bool normalize_number(DocumentEntry *entry, JsonbValue *value) {
    if (!check_range(entry, value))
        return false;
    if (entry->unit == QUANTITY_ONE || entry->kind == DOCUMENT_LOAD_SCALING)
        return true;
    value->val.numeric = node_scale_number(value->val.numeric, entry->unit);
    return check_range(entry, value);
}

static bool normalize_measure(DocumentEntry *entry, JsonbValue *value) {
    Measure measure;
    NgError cause = {0};

    if (!measure_parse(value->val.string.val, value->val.string.len, &measure, &cause)) {
        refuse_value(entry, value);
        if (cause.hint)
            entry->error->hint = cause.hint;
        return false;
    }
    entry->changed = true;
    value->type = jbvNumeric;
    value->val.numeric =
        node_scale_number(node_number(measure.number), measure.multiplier * QUANTITY_ONE);
    return measure.has_unit ? check_range(entry, value) : normalize_number(entry, value);
}

static void respell(DocumentEntry *entry, JsonbValue *value) {
    const char *written = pnstrdup(value->val.string.val, value->val.string.len);
    const char *canonical = vocabulary_value(entry->term, written);

    if (strcmp(canonical, written) == 0)
        return;
    value->val.string.val = pstrdup(canonical);
    value->val.string.len = (int)strlen(canonical);
    entry->aliased = entry->changed = true;
}

/* What is absent becomes a JSON null. */
static bool normalize_scalar(DocumentEntry *entry, JsonbValue *value) {
    if (value->type == jbvString && value->val.string.len == 0) {
        value->type = jbvNull;
        entry->changed = true;
    }
    if (value->type == jbvNull)
        return true;
    if (value->type == jbvNumeric)
        return normalize_number(entry, value);
    if (value->type == jbvBinary || entry->kind == DOCUMENT_LOAD_SCALING)
        return refuse_value(entry, value);
    if (value->type == jbvBool)
        return true;
    if (entry->kind != DOCUMENT_PROPERTIES)
        return normalize_measure(entry, value);
    if (entry->use_aliases)
        respell(entry, value);
    return true;
}

static bool normalize_array(DocumentEntry *entry, JsonbValue *value) {
    JsonbContainer *array = value->val.binary.data;
    uint32 size = JsonContainerSize(array);

    if (size > PROPERTY_MAX_ELEMENTS)
        return ng_fail(entry->error, NG_LIMIT, "property \"%s\" has more than %d elements",
                       entry->written, PROPERTY_MAX_ELEMENTS);

    JsonbValue *elements = palloc(size * sizeof(JsonbValue));
    int kept = 0;
    for (uint32 i = 0; i < size; i++) {
        elements[kept] = *getIthJsonbValueFromContainer(array, i);
        if (!normalize_scalar(entry, &elements[kept]))
            return false;
        kept += elements[kept].type != jbvNull;
    }
    entry->changed |= kept < (int)size;
    *value = (JsonbValue){.type = kept ? jbvArray : jbvNull,
                          .val.array = {.nElems = kept, .elems = elements}};
    return true;
}

static bool normalize_pair(DocumentEntry *entry, JsonbPair *pair) {
    const char *key = pair->key.val.string.val;
    int length = pair->key.val.string.len;

    if (length == 0)
        return ng_fail(entry->error, NG_INVALID, "the name of a %s must not be empty",
                       entry_nouns[entry->kind]);
    if (length > TERM_NAME_MAX_BYTES)
        return ng_fail(entry->error, NG_LIMIT, "name of %s \"%s\" is longer than %d bytes",
                       entry_nouns[entry->kind], ng_excerpt(key, length), TERM_NAME_MAX_BYTES);

    entry->written = entry->term = ng_copy_lower(key, length);
    entry->changed = memcmp(entry->term, key, length) != 0;
    entry->unit = QUANTITY_ONE;

    TermKind kind = entry->kind == DOCUMENT_PROPERTIES ? TERM_PROPERTY : TERM_METRIC;
    const TermAlias *alias = entry->use_aliases ? vocabulary_alias_as(entry->term, kind) : NULL;
    if (alias) {
        entry->term = alias->term;
        entry->unit = alias->unit;
        entry->aliased = entry->changed = true;
        pair->key.val.string.len = (int)strlen(alias->term);
    }
    pair->key.val.string.val = unconstify(char *, entry->term);

    if (entry->kind == DOCUMENT_PROPERTIES && pair->value.type == jbvBinary &&
        JsonContainerIsArray(pair->value.val.binary.data))
        return normalize_array(entry, &pair->value);
    return normalize_scalar(entry, &pair->value);
}

static bool is_carried_over(JsonbPair *pair, Jsonb *previous) {
    JsonbValue *before =
        previous ? findJsonbValueFromContainer(&previous->root, JB_FOBJECT, &pair->key) : NULL;
    return before && compareJsonbContainers(&JsonbValueToJsonb(before)->root,
                                            &JsonbValueToJsonb(&pair->value)->root) == 0;
}

/* The order in which jsonb stores keys. */
static int compare_keys(const void *first, const void *second) {
    const JsonbValue *a = &((const JsonbPair *)first)->key;
    const JsonbValue *b = &((const JsonbPair *)second)->key;

    if (a->val.string.len != b->val.string.len)
        return a->val.string.len - b->val.string.len;
    return memcmp(a->val.string.val, b->val.string.val, a->val.string.len);
}

static bool rebuild(Jsonb **document, DocumentKind kind, JsonbPair *pairs, int count,
                    NgError *error) {
    qsort(pairs, count, sizeof(JsonbPair), compare_keys);
    for (int i = 1; i < count; i++) {
        if (compare_keys(&pairs[i - 1], &pairs[i]) == 0) {
            ng_fail(error, NG_INVALID, "%s \"%s\" is given more than once", entry_nouns[kind],
                    pairs[i].key.val.string.val);
            return ng_hint(error,
                           "Term names ignore letter case, and an alias stands for its term.");
        }
    }

    JsonbValue object = {.type = jbvObject, .val.object.pairs = pairs};
    for (int i = 0; i < count; i++)
        if (pairs[i].value.type != jbvNull || kind == DOCUMENT_LOAD_REPORT)
            pairs[object.val.object.nPairs++] = pairs[i];
    *document = JsonbValueToJsonb(&object);
    return true;
}

static bool normalize_non_object(Jsonb **document, DocumentKind kind, NgError *error) {
    JsonbValue value = json_root(*document);

    if (value.type == jbvNull) {
        *document = node_empty_document();
        return true;
    }
    return ng_fail(error, NG_INVALID, "%s must be a JSON object, not %s", document_nouns[kind],
                   json_excerpt(&value));
}

bool node_normalize_document(Jsonb **document, DocumentKind kind, Jsonb *previous, NgError *error) {
    if (!JB_ROOT_IS_OBJECT(*document))
        return normalize_non_object(document, kind, error);

    int count = (int)JB_ROOT_COUNT(*document);
    if (count == 0)
        return true;
    if (count > DOCUMENT_MAX_TERMS)
        return ng_fail(error, NG_LIMIT, "%s must not have more than %d terms", document_nouns[kind],
                       DOCUMENT_MAX_TERMS);

    JsonbPair *pairs = palloc(count * sizeof(JsonbPair));
    JsonMembers members = json_members(&(*document)->root);
    bool use_aliases = !restore_is_loading();
    bool changed = false;
    JsonbPair written = {0};

    for (int i = 0; json_members_next(&members, &written.key, &written.value); i++) {
        DocumentEntry entry = {.kind = kind, .use_aliases = use_aliases, .error = error};

        pairs[i] = written;
        if (!normalize_pair(&entry, &pairs[i]))
            return false;
        if (entry.aliased && is_carried_over(&written, previous)) {
            entry.use_aliases = false;
            pairs[i] = written;
            if (!normalize_pair(&entry, &pairs[i]))
                return false;
        }
        changed |=
            entry.changed || (pairs[i].value.type == jbvNull && kind != DOCUMENT_LOAD_REPORT);
    }
    return !changed || rebuild(document, kind, pairs, count, error);
}

static bool refuse_negative(const ResourceAmount *item, NgError *error) {
    NgText amount = {0};
    quantity_print(&amount, item->amount);
    return ng_fail(error, NG_INVALID, "capacity must not be negative: %s=%s", item->term,
                   amount.data);
}

static bool is_amount_carried_over(const ResourceAmount *item, const Datum *previous) {
    if (!previous)
        return false;
    Resources before = resources_from_datum(*previous);
    return resources_amount(&before, item->term) == item->amount;
}

bool node_normalize_capacity(Datum *capacity, const Datum *previous, NgError *error) {
    Resources resources = resources_from_datum(*capacity);
    bool use_aliases = !restore_is_loading();
    bool changed = false;

    for (int i = 0; i < resources.count; i++) {
        ResourceAmount *item = &resources.items[i];
        if (item->amount < 0)
            return refuse_negative(item, error);

        const TermAlias *alias =
            use_aliases ? vocabulary_alias_as(item->term, TERM_RESOURCE) : NULL;
        if (!alias || is_amount_carried_over(item, previous))
            continue;
        if (!vocabulary_check_bare(item, error) ||
            !quantity_multiply(item->amount, alias->unit, &item->amount, error))
            return false;
        item->term = alias->term;
        changed = true;
    }
    if (!changed)
        return true;
    if (!resources_normalize(&resources, error))
        return false;
    *capacity = resources_to_datum(&resources);
    return true;
}

JsonbValue node_property_json(const PropertyValue *value) {
    if (value->kind == PROPERTY_BOOLEAN)
        return (JsonbValue){.type = jbvBool, .val.boolean = value->text[0] == 't'};
    if (value->kind == PROPERTY_STRING)
        return json_chars(value->text, value->length);
    return (JsonbValue){.type = jbvNumeric, .val.numeric = node_number(value->text)};
}
