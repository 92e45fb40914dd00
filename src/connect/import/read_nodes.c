/* Turns the records of an inventory reader into rows, checked as the tables would check them. */
#include "connect/import/node_documents.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "connect/import/credentials.h"
#include "core/base/name_table.h"
#include "core/model/device_list.h"
#include "tables/device_values.h"
#include "tables/nodes/node_values.h"
#include "tables/nodes/vocabulary.h"
#include "pg/json_value.h"
#include "pg/result_row.h"
#include "pg/user_text.h"

/* What _read_nodes returns. */
enum {
    PLACE,
    NAME,
    PROPERTIES,
    FORCED,
    CAPACITY,
    ZEROS,
    METRICS,
    AVAILABLE,
    REASON,
    IS_PARTIAL,
    SOURCE,
    RESTATED,
    LICENCES,
    DEVICES,
    RESULT_COLUMNS
};

typedef struct TermSecrecy {
    bool is_secret, has_warned;
} TermSecrecy;

typedef struct NodeRows {
    ReturnSetInfo *result;
    Jsonb *files;
    NameTable names;
    int *lines; /* The line of each name, by its number. */
    int line_count, line_capacity;
    NameTable terms;
    TermSecrecy *secrecies; /* These are numbered like the terms. */
    int secrecy_count, secrecy_capacity;
    MemoryContext name_memory, row_memory;
} NodeRows;

static void warn(const NgError *warning) {
    ereport(WARNING, errmsg("line %d: %s", warning->line, warning->message),
            warning->hint ? errhint("%s", warning->hint) : 0);
}

static bool find_file(NodeReader *reader, Chars path, Chars *text) {
    Jsonb *files = ((NodeRows *)reader->state)->files;
    JsonbValue value;

    if (!files || !getKeyJsonValueFromContainer(&files->root, path.text, (int)path.length, &value))
        return false;
    if (value.type != jbvString)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("text of file \"%s\" must be a JSON string", chars_excerpt(path)));
    *text = user_text_clean(value.val.string.val, (size_t)value.val.string.len);
    return true;
}

static JsonbValue json_scalar(const NodeField *field, bool is_metric) {
    if (field->kind == FIELD_STRING)
        return json_chars(field->text.text, field->text.length);
    if (field->kind == FIELD_BOOLEAN)
        return (JsonbValue){.type = jbvBool, .val.boolean = chars_is(field->text, "true")};

    Numeric number = node_number(pnstrdup(field->text.text, field->text.length));
    if (is_metric && field->unit != QUANTITY_ONE)
        number = node_scale_number(number, field->unit);
    return (JsonbValue){.type = jbvNumeric, .val.numeric = number};
}

static TermSecrecy *secrecy_of(NodeRows *rows, const NodeField *field) {
    MemoryContext caller = MemoryContextSwitchTo(rows->name_memory);
    int number = name_table_intern(&rows->terms, field->term, strlen(field->term));
    bool is_new = number == rows->secrecy_count;

    if (is_new)
        NG_PUSH(rows->secrecies, rows->secrecy_count, rows->secrecy_capacity, (TermSecrecy){0});
    MemoryContextSwitchTo(caller);
    if (is_new && vocabulary_meaning(field->term).kind == TERM_UNDECLARED) {
        Chars name = field->heading.length ? field->heading : chars_of(field->term);
        rows->secrecies[number].is_secret = looks_like_credential(name.text, (int)name.length);
    }
    return &rows->secrecies[number];
}

/*
 * Every viewer can read the nodes, so a term that may hold a secret is left out unless the site has
 * declared it. A lone boolean holds none, and a forced term must stay to keep requests off its
 * node.
 */
static bool is_left_out(NodeRows *rows, const NodeField *field, bool is_array) {
    TermSecrecy *secrecy = secrecy_of(rows, field);

    if (!secrecy->is_secret || field->is_forced ||
        (!is_array && chars_is(field->text, "true|false")))
        return false;
    if (!secrecy->has_warned)
        ereport(WARNING,
                errmsg("left out \"%s\", which looks like a credential",
                       chars_excerpt(chars_of(field->term))),
                errhint("If everyone who may see the nodes may read it, declare it in terms."));
    secrecy->has_warned = true;
    return true;
}

static Jsonb *build_document(NodeRows *rows, const NodeFields *fields, bool is_metric) {
    const NodeField *end = fields->count ? fields->items + fields->count : fields->items;
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (const NodeField *first = fields->items, *next; first < end; first = next) {
        JsonbValue value = json_string(first->term);

        for (next = first + 1; next < end && strcmp(next->term, first->term) == 0;)
            next++;
        bool is_array = first->in_array || next - first > 1;
        if (is_left_out(rows, first, is_array))
            continue;
        pushJsonbValue(&state, WJB_KEY, &value);
        if (is_array)
            pushJsonbValue(&state, WJB_BEGIN_ARRAY, NULL);
        for (const NodeField *field = first; field < next; field++) {
            value = json_scalar(field, is_metric);
            pushJsonbValue(&state, is_array ? WJB_ELEM : WJB_VALUE, &value);
        }
        if (is_array)
            pushJsonbValue(&state, WJB_END_ARRAY, NULL);
    }
    return JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
}

static bool make_document(NodeRows *rows, const NodeFields *fields, DocumentKind kind,
                          Datum *result, NgError *error) {
    Jsonb *document = build_document(rows, fields, kind == DOCUMENT_METRICS);

    if (!node_normalize_document(&document, kind, NULL, error))
        return false;
    *result = JsonbPGetDatum(document);
    return true;
}

/* A resources value cannot say "no GPUs any more", so the zeros go beside it. */
static bool make_capacity(const Resources *stated, Datum *values, NgError *error) {
    Resources capacity = {.items = palloc(stated->count * sizeof(ResourceAmount))};
    Datum *zeros = palloc(stated->count * sizeof(Datum));
    int zero_count = 0;

    for (; capacity.count < stated->count; capacity.count++) {
        capacity.items[capacity.count] = stated->items[capacity.count];
        if (stated->items[capacity.count].amount == 0)
            zeros[zero_count++] = CStringGetTextDatum(stated->items[capacity.count].term);
    }
    if (!resources_normalize(&capacity, error))
        return false;
    values[ZEROS] =
        PointerGetDatum(construct_array(zeros, zero_count, TEXTOID, -1, false, TYPALIGN_INT));
    values[CAPACITY] = resources_to_datum(&capacity);
    return node_normalize_capacity(&values[CAPACITY], NULL, error);
}

static void push_field(JsonbParseState **state, const NodeField *field) {
    if (!field->text.length)
        return;

    JsonbValue value = json_scalar(field, false);
    json_push_string(state, WJB_KEY, field->term);
    pushJsonbValue(state, WJB_VALUE, &value);
}

/* A list that is too long is cut one past the limit, which is enough to have it refused. */
static void push_devices(JsonbParseState **state, const DeviceRuns *runs, const char *term) {
    int count = 0;

    json_push_string(state, WJB_KEY, term);
    pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
    NG_FOREACH (run, runs->items, runs->count) {
        Quantity units = strcmp(run->term, term) == 0 ? run->count / QUANTITY_ONE : 0;

        for (; units > 0 && count <= DEVICES_MAX; units--, count++) {
            pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
            push_field(state, &run->type);
            push_field(state, &run->place);
            pushJsonbValue(state, WJB_END_OBJECT, NULL);
        }
    }
    pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

static bool make_devices(const DeviceRuns *runs, Datum *values, NgError *error) {
    JsonbParseState *state = NULL;
    NameTable terms = {0};

    NG_FOREACH (run, runs->items, runs->count) {
        int known = terms.count;

        if (!run->has_identity || name_table_intern(&terms, run->term, strlen(run->term)) < known)
            continue;
        if (!state)
            pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
        push_devices(&state, runs, run->term);
    }
    if (!state)
        return true;

    Jsonb *devices = JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL));
    Resources capacity = resources_from_datum(values[CAPACITY]);
    bool is_valid = node_normalize_devices(0, &devices, NULL, &capacity, error);

    values[DEVICES] = PointerGetDatum(devices);
    return is_valid;
}

static bool check_new_name(NodeReader *reader, Chars name) {
    NodeRows *rows = reader->state;
    MemoryContext caller = MemoryContextSwitchTo(rows->name_memory);
    int number = name_table_intern(&rows->names, name.text, name.length);
    bool is_new = number == rows->line_count;

    if (is_new)
        NG_PUSH(rows->lines, rows->line_count, rows->line_capacity, reader->line);
    MemoryContextSwitchTo(caller);
    if (is_new)
        return true;
    if (rows->lines[number])
        reader->error.detail = psprintf("It is also in line %d.", rows->lines[number]);
    return ng_fail(&reader->error, NG_INVALID, "node \"%s\" is listed more than once",
                   chars_excerpt(name));
}

static Datum text_datum(Chars chars) {
    return PointerGetDatum(cstring_to_text_with_len(chars.text, (int)chars.length));
}

/* The site may have made the reader's name for a term an alias. */
static void add_term(ArrayBuildState *terms, Chars name) {
    const char *term = vocabulary_meaning(pnstrdup(name.text, name.length)).name;
    accumArrayResult(terms, CStringGetTextDatum(term), false, TEXTOID, CurrentMemoryContext);
}

static Datum forced_terms(const NodeFields *properties) {
    ArrayBuildState *terms = initArrayResult(TEXTOID, CurrentMemoryContext, false);

    NG_FOREACH (field, properties->items, properties->count)
        if (field->is_forced)
            add_term(terms, chars_of(field->term));
    return makeArrayResult(terms, CurrentMemoryContext);
}

static Datum restated_terms(const NodeReader *reader) {
    ArrayBuildState *terms = initArrayResult(TEXTOID, CurrentMemoryContext, false);
    Chars rest = chars_from((Chars){reader->restated.data, reader->restated.length}, 1);

    while (rest.length)
        add_term(terms, chars_take_item(&rest, "|"));
    return makeArrayResult(terms, CurrentMemoryContext);
}

static bool take_node(NodeReader *reader, Chars name) {
    NodeRows *rows = reader->state;
    const NodeRecord *record = &reader->record;
    NgError *error = &reader->error;
    bool is_first = reader->node_count == 1;
    Datum values[RESULT_COLUMNS] = {0};
    bool nulls[RESULT_COLUMNS] = {[AVAILABLE] = record->availability == NODE_UNSTATED,
                                  [REASON] = record->reason.length == 0,
                                  [SOURCE] = !is_first || !reader->source,
                                  [RESTATED] = !is_first,
                                  [LICENCES] = !is_first || !reader->licences.count};

    if (!node_check_name(name.text, name.length, error) || !check_new_name(reader, name))
        return false;

    MemoryContext caller = MemoryContextSwitchTo(rows->row_memory);
    MemoryContextReset(rows->row_memory);
    bool is_valid =
        make_document(rows, &record->properties, DOCUMENT_PROPERTIES, &values[PROPERTIES], error) &&
        make_document(rows, &record->metrics, DOCUMENT_METRICS, &values[METRICS], error) &&
        make_capacity(&record->capacity, values, error) &&
        make_devices(&record->devices, values, error);
    if (is_valid) {
        nulls[DEVICES] = !values[DEVICES];
        values[PLACE] = Int32GetDatum(reader->node_count);
        values[NAME] = text_datum(name);
        values[FORCED] = forced_terms(&record->properties);
        values[IS_PARTIAL] = BoolGetDatum(record->is_partial);
        values[SOURCE] = nulls[SOURCE] ? 0 : CStringGetTextDatum(reader->source);
        values[RESTATED] = nulls[RESTATED] ? 0 : restated_terms(reader);
        values[LICENCES] = nulls[LICENCES] ? 0 : resources_to_datum(&reader->licences);
        values[AVAILABLE] = BoolGetDatum(record->availability == NODE_AVAILABLE);
        values[REASON] = text_datum(record->reason);
        result_row_put(rows->result, values, nulls, lengthof(values));
    }
    MemoryContextSwitchTo(caller);
    return is_valid || node_blame(error, name.text, name.length);
}

static void read_body(NodeReader *reader, Chars body, const NodeFormat *format) {
    if (chars_trim(body).length == 0) {
        if (!format)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("the inventory is empty"));
        return;
    }
    if ((!format || format->read_list) && node_documents_recognize(body)) {
        node_documents_read(reader, body, format);
        return;
    }

    const NodeFormat *chosen = format ? format : node_format_detect(body);
    if (!chosen->read_text(reader, body)) {
        reader->error.line = reader->line;
        if (reader->file && reader->line)
            reader->error.detail =
                psprintf("That line is in the included file \"%s\".", reader->file);
        if (!format && !reader->error.detail)
            reader->error.detail = psprintf("The text was read as %s.", chosen->name);
        ng_raise(&reader->error);
    }
}

PG_FUNCTION_INFO_V1(nodegroup_read_nodes);
Datum nodegroup_read_nodes(PG_FUNCTION_ARGS) {
    NodeRows rows = {.result = (ReturnSetInfo *)fcinfo->resultinfo,
                     .name_memory = CurrentMemoryContext,
                     .row_memory = AllocSetContextCreate(CurrentMemoryContext, "nodegroup node",
                                                         ALLOCSET_DEFAULT_SIZES)};
    NodeReader reader = {.look_up = vocabulary_meaning,
                         .take_node = take_node,
                         .warn = warn,
                         .find_file = find_file,
                         .state = &rows,
                         .is_format_named = !PG_ARGISNULL(1)};
    const NodeFormat *format = NULL;

    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("the text of an inventory must not be null"));
    if (!PG_ARGISNULL(1)) {
        format = node_format_named(text_to_cstring(PG_GETARG_TEXT_PP(1)), &reader.error);
        if (!format)
            ng_raise(&reader.error);
    }

    rows.files = PG_ARGISNULL(2) ? NULL : PG_GETARG_JSONB_P(2);
    if (rows.files && !JB_ROOT_IS_OBJECT(rows.files))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"files\" must be a JSON object"),
                errhint("Map each path to the text of that file."));

    text *body = PG_GETARG_TEXT_PP(0);
    vocabulary_refresh();
    read_body(&reader, user_text_clean(VARDATA_ANY(body), VARSIZE_ANY_EXHDR(body)), format);
    return (Datum)0;
}
