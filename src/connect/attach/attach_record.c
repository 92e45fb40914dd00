#include "connect/attach/attach_record.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "connect/import/credentials.h"
#include "core/formats/text/measure.h"
#include "pg/json_value.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"

#define QUANTITY_DECIMALS 3

typedef struct SourceRow {
    const AttachMapping *mapping;
    TupleTableSlot *slot;
    const AttrNumber *columns;
    NgError error;
} SourceRow;

static char *numeric_text(Numeric number) {
    return DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(number)));
}

/* JSON has no NaN and no infinity. */
static JsonbValue json_number(Datum datum) {
    Numeric number = DatumGetNumeric(datum);
    if (numeric_is_nan(number) || numeric_is_inf(number))
        return json_string(numeric_text(number));
    return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

static JsonbValue json_of(Datum datum, Oid type);

static JsonbValue json_of_array(Datum datum, Oid element_type) {
    ArrayIterator iterator = array_create_iterator(DatumGetArrayTypeP(datum), 0, NULL);
    JsonbParseState *state = NULL;
    Datum element;
    bool is_null;

    check_stack_depth();
    pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
    while (array_iterate(iterator, &element, &is_null))
        if (!is_null) {
            JsonbValue value = json_of(element, element_type);
            pushJsonbValue(&state, WJB_ELEM, &value);
        }
    return json_root(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_ARRAY, NULL)));
}

void attach_fix_settings(void) {
    static const char *const settings[][2] = {
        {"bytea_output", "hex"},       {"datestyle", "ISO, MDY"}, {"extra_float_digits", "1"},
        {"intervalstyle", "postgres"}, {"lc_monetary", "C"},      {"timezone", "UTC"}};

    for (size_t i = 0; i < lengthof(settings); i++)
        set_config_option(settings[i][0], settings[i][1], PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_SAVE, true, 0, false);
}

/* A key must come out the same for every writer, and so must equal properties. */
static char *print_under_fixed_settings(Oid output, Datum datum) {
    int level = NewGUCNestLevel();

    attach_fix_settings();
    char *text = OidOutputFunctionCall(output, datum);
    AtEOXact_GUC(true, level);
    return text;
}

static JsonbValue json_of_other(Datum datum, Oid type) {
    Oid base = getBaseType(type), element = get_element_type(type), output;
    bool is_varlena;

    if (base != type)
        return json_of(datum, base);
    if (OidIsValid(element))
        return json_of_array(datum, element);
    getTypeOutputInfo(type, &output, &is_varlena);
    if (type == BYTEAOID || (func_volatile(output) != PROVOLATILE_IMMUTABLE && !type_is_enum(type)))
        return json_string(print_under_fixed_settings(output, datum));
    return json_string(OidOutputFunctionCall(output, datum));
}

static JsonbValue json_of(Datum datum, Oid type) {
    static const int utc = 0;

    switch (type) {
    case TEXTOID:
    case VARCHAROID:
        return json_string(TextDatumGetCString(datum));
    case BPCHAROID:
        return json_of(DirectFunctionCall1(rtrim1, datum), TEXTOID);
    case BOOLOID:
        return (JsonbValue){.type = jbvBool, .val.boolean = DatumGetBool(datum)};
    case INT2OID:
        return json_number(DirectFunctionCall1(int2_numeric, datum));
    case INT4OID:
        return json_number(DirectFunctionCall1(int4_numeric, datum));
    case INT8OID:
        return json_number(DirectFunctionCall1(int8_numeric, datum));
    case FLOAT4OID:
        return json_number(DirectFunctionCall1(float4_numeric, datum));
    case FLOAT8OID:
        return json_number(DirectFunctionCall1(float8_numeric, datum));
    case NUMERICOID:
        return json_number(datum);
    case JSONBOID:
        return json_root(DatumGetJsonbP(datum));
    case JSONOID:
        return json_of(DirectFunctionCall1(jsonb_in, CStringGetDatum(TextDatumGetCString(datum))),
                       JSONBOID);
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID: /* whatever the writer's DateStyle and TimeZone */
        return json_string(JsonEncodeDateTime(NULL, datum, type, &utc));
    default:
        return json_of_other(datum, type);
    }
}

static JsonbValue read_cell(TupleTableSlot *row, AttrNumber column) {
    bool is_null;
    Datum datum = slot_getattr(row, column, &is_null);

    if (is_null)
        return (JsonbValue){.type = jbvNull};
    return json_of(datum, TupleDescAttr(row->tts_tupleDescriptor, column - 1)->atttypid);
}

static JsonbValue read_field(const SourceRow *row, const AttachField *field) {
    JsonbValue value = read_cell(row->slot, row->columns[field->column]);
    ListCell *cell;

    foreach (cell, field->path) {
        const char *key = lfirst(cell);
        if (!json_is_object(&value) ||
            !getKeyJsonValueFromContainer(value.val.binary.data, key, (int)strlen(key), &value))
            return (JsonbValue){.type = jbvNull};
    }
    if (value.type == jbvString && value.val.string.len == 0)
        value.type = jbvNull;
    return value;
}

static char *text_of(JsonbValue value) {
    if (value.type == jbvNull)
        return NULL;
    if (value.type == jbvString)
        return pnstrdup(value.val.string.val, value.val.string.len);
    if (value.type == jbvNumeric)
        return numeric_text(value.val.numeric);
    return JsonbToCString(NULL, &JsonbValueToJsonb(&value)->root, 0);
}

static bool refuse(SourceRow *row, const AttachField *field, JsonbValue value, const char *wanted) {
    const char *text = text_of(value);
    return ng_fail(&row->error, NG_INVALID, "\"%s\" in column \"%s\" is not %s",
                   ng_excerpt(text, strlen(text)),
                   (const char *)list_nth(row->mapping->columns, field->column), wanted);
}

/* A text that has a unit of its own keeps it. */
static bool apply_unit(SourceRow *row, const AttachField *field, JsonbValue *value) {
    Numeric unit = field->unit;
    Measure measure;

    if (value->type == jbvString &&
        measure_parse(value->val.string.val, value->val.string.len, &measure, &(NgError){0})) {
        *value = json_number(DirectFunctionCall3(numeric_in, CStringGetDatum(measure.number),
                                                 ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
        if (measure.has_unit)
            unit = int64_to_numeric(measure.multiplier);
    }
    if (value->type != jbvNumeric)
        return refuse(row, field, *value, "a quantity");
    if (unit)
        *value = json_number(DirectFunctionCall1(
            numeric_trim_scale, DirectFunctionCall2(numeric_mul, NumericGetDatum(unit),
                                                    NumericGetDatum(value->val.numeric))));
    return true;
}

/* Refuses a small size that has no unit. Other faults of the value are found later. */
static bool check_size(SourceRow *row, AttachSection section, const char *term, JsonbValue value) {
    Measure measure;
    Quantity number;

    if (section == ATTACH_PROPERTIES || !vocabulary_is_size(vocabulary_meaning(term).name))
        return true;
    if (value.type == jbvString &&
        (!measure_parse(value.val.string.val, value.val.string.len, &measure, &(NgError){0}) ||
         measure.has_unit))
        return true;
    return !quantity_from_json(&value, &number, &(NgError){0}) ||
           vocabulary_check_size(term, number, &row->error);
}

/* Reads a column that holds all the terms of a section. */
static bool read_whole(SourceRow *row, AttachSection section, Jsonb **document) {
    JsonbValue whole = read_field(row, row->mapping->sections[section].whole), key = {0}, value;
    bool skips = section == ATTACH_PROPERTIES && row->mapping->skips_credentials;
    JsonbParseState *state = NULL;

    if (!json_is_object(&whole)) {
        *document = whole.type == jbvNull ? node_empty_document() : JsonbValueToJsonb(&whole);
        return true;
    }
    JsonMembers members = json_members(whole.val.binary.data);
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    while (json_members_next(&members, &key, &value)) {
        if (skips && value.type != jbvBool &&
            looks_like_credential(key.val.string.val, key.val.string.len))
            continue;
        if (!check_size(row, section, ng_copy_lower(key.val.string.val, key.val.string.len), value))
            return false;
        pushJsonbValue(&state, WJB_KEY, &key);
        pushJsonbValue(&state, WJB_VALUE, &value);
    }
    *document = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
    return true;
}

static bool read_section(SourceRow *row, AttachSection section, Jsonb **document) {
    const AttachFields *fields = &row->mapping->sections[section];
    JsonbParseState *state = NULL;
    ListCell *cell;

    if (fields->whole)
        return read_whole(row, section, document);
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    foreach (cell, fields->terms) {
        const AttachField *field = lfirst(cell);
        JsonbValue term = json_string(field->term), value = read_field(row, field);
        if (value.type == jbvNull)
            continue;
        if (!field->unit && !check_size(row, section, field->term, value))
            return false;
        if ((field->unit || section == ATTACH_CAPACITY) && !apply_unit(row, field, &value))
            return false;
        /* 15.6789 GiB is no whole number of thousandths of a byte. */
        if (field->unit && section == ATTACH_CAPACITY)
            value =
                json_number(DirectFunctionCall2(numeric_trunc, NumericGetDatum(value.val.numeric),
                                                Int32GetDatum(QUANTITY_DECIMALS)));
        pushJsonbValue(&state, WJB_KEY, &term);
        pushJsonbValue(&state, WJB_VALUE, &value);
    }
    *document = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
    return true;
}

static bool read_document(SourceRow *row, AttachSection section, DocumentKind kind, Datum *result) {
    Jsonb *document;
    if (!read_section(row, section, &document) ||
        !node_normalize_document(&document, kind, NULL, &row->error))
        return false;
    *result = JsonbPGetDatum(document);
    return true;
}

static bool read_capacity(SourceRow *row, Datum *result) {
    Jsonb *document;
    Resources resources;

    if (!read_section(row, ATTACH_CAPACITY, &document))
        return false;
    JsonbValue value = json_root(document);
    if (!resources_from_json(&value, &resources, &row->error))
        return false;
    *result = resources_to_datum(&resources);
    return node_normalize_capacity(result, NULL, &row->error);
}

/* A NULL counts as no, unless `in` lists it. */
static bool read_test(SourceRow *row, const AttachField *field, bool *holds) {
    JsonbValue value = read_field(row, field);

    *holds = field->any && value.type != jbvBinary &&
             findJsonbValueFromContainer(field->any, JB_FARRAY, &value);
    if (field->any || value.type == jbvNull)
        return true;
    return parse_bool(text_of(value), holds) || refuse(row, field, value, "a boolean");
}

static bool read_available(SourceRow *row, bool *available) {
    const AttachField *field = row->mapping->available;

    *available = !field;
    if (!field || read_field(row, field).type == jbvNull)
        return true;
    return read_test(row, field, available);
}

static bool read_conditions(SourceRow *row, bool *hold) {
    ListCell *cell;

    *hold = true;
    foreach (cell, row->mapping->conditions)
        if (*hold && !read_test(row, lfirst(cell), hold))
            return false;
    return true;
}

/* A row whose conditions cannot be read counts, so that it is listed as unusable. */
bool attach_row_is_node(const AttachMapping *mapping, TupleTableSlot *row,
                        const AttrNumber *columns) {
    SourceRow source = {.mapping = mapping, .slot = row, .columns = columns};
    bool hold;

    return !read_conditions(&source, &hold) || hold;
}

char *attach_cell_text(TupleTableSlot *row, AttrNumber column) {
    JsonbValue value = read_cell(row, column);

    if (value.type == jbvNumeric)
        value = json_number(
            DirectFunctionCall1(numeric_trim_scale, NumericGetDatum(value.val.numeric)));
    return text_of(value);
}

const char *attach_row_key(const AttachMapping *mapping, TupleTableSlot *row,
                           const AttrNumber *columns) {
    SourceRow source = {.mapping = mapping, .slot = row, .columns = columns};
    const char *key = text_of(read_field(&source, mapping->key));
    return key && strlen(key) <= NODE_NAME_MAX_BYTES ? key : "";
}

bool attach_row_is_available(const AttachMapping *mapping, TupleTableSlot *row,
                             const AttrNumber *columns) {
    SourceRow source = {.mapping = mapping, .slot = row, .columns = columns};
    bool available;

    return read_available(&source, &available) && available;
}

static bool read_record(SourceRow *row, AttachRecord *record) {
    const char *name = text_of(read_field(row, row->mapping->name));
    bool is_node;

    if (!name)
        return ng_fail(&row->error, NG_INVALID, "the row has no name");
    if (!node_check_name(name, strlen(name), &row->error))
        return false;
    record->name = name;
    if (!*record->key)
        return ng_fail(&row->error, NG_INVALID, "the row has no key of at most %d bytes",
                       NODE_NAME_MAX_BYTES);
    return read_conditions(row, &is_node) &&
           read_document(row, ATTACH_PROPERTIES, DOCUMENT_PROPERTIES,
                         &record->sections[ATTACH_PROPERTIES]) &&
           read_capacity(row, &record->sections[ATTACH_CAPACITY]) &&
           read_document(row, ATTACH_METRICS, DOCUMENT_METRICS,
                         &record->sections[ATTACH_METRICS]) &&
           read_available(row, &record->available);
}

AttachRecord attach_row_record(const AttachMapping *mapping, TupleTableSlot *row,
                               const AttrNumber *columns) {
    SourceRow source = {.mapping = mapping, .slot = row, .columns = columns};
    AttachRecord record = {.key = attach_row_key(mapping, row, columns)};

    if (!read_record(&source, &record))
        return (AttachRecord){
            .key = record.key, .name = record.name, .error = source.error.message};
    if (mapping->reason && !record.available)
        record.reason = text_of(read_field(&source, mapping->reason));
    return record;
}
