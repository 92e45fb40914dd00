/* The function request, which builds the JSON for typed arguments, and the type request_value. */
#include "pg/host.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/jsonapi.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/model/request_rules.h"
#include "pg/extension.h"
#include "pg/json_value.h"
#include "tables/nodes/vocabulary.h"
#include "types/list_text.h"
#include "types/resources_datum.h"

static void push_boolean(JsonbParseState **state, JsonbIteratorToken token, bool truth) {
    pushJsonbValue(state, token, &(JsonbValue){.type = jbvBool, .val.boolean = truth});
}

static void push_jsonb(JsonbParseState **state, JsonbIteratorToken token, Datum datum) {
    JsonbValue value = json_root(DatumGetJsonbP(datum));
    pushJsonbValue(state, token, &value);
}

static void push_json_text(JsonbParseState **state, JsonbIteratorToken token, const char *text) {
    push_jsonb(state, token, DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));
}

static char *output_text(Datum datum, Oid type) {
    Oid function;
    bool is_varlena;
    getTypeOutputInfo(type, &function, &is_varlena);
    return OidOutputFunctionCall(function, datum);
}

/* Prints an interval in the one style that reads back the same under every IntervalStyle. */
static char *interval_text(Datum datum) {
    Interval *interval = DatumGetIntervalP(datum);
#if PG_VERSION_NUM >= 170000
    if (INTERVAL_NOT_FINITE(interval))
        return output_text(datum, INTERVALOID);
#endif
    struct pg_itm fields;
    char *text = palloc(MAXDATELEN + 1);
    interval2itm(*interval, &fields);
    EncodeInterval(&fields, INTSTYLE_POSTGRES, text);
    return text;
}

static void push_scalar(JsonbParseState **state, JsonbIteratorToken token, Datum datum, Oid type) {
    switch (type) {
    case BOOLOID:
        push_boolean(state, token, DatumGetBool(datum));
        break;
    case JSONBOID:
        push_jsonb(state, token, datum);
        break;
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        json_push_string(state, token, JsonEncodeDateTime(NULL, datum, type, NULL));
        break;
    case INTERVALOID:
        json_push_string(state, token, interval_text(datum));
        break;
    default: {
        const char *text = output_text(datum, type);
        if (type == JSONOID || (TypeCategory(type) == TYPCATEGORY_NUMERIC &&
                                IsValidJsonNumber(text, (int)strlen(text))))
            push_json_text(state, token, text);
        else
            json_push_string(state, token, text);
    }
    }
}

static void push_array(JsonbParseState **state, Datum datum) {
    ArrayType *array = DatumGetArrayTypeP(datum);
    Oid type = getBaseType(ARR_ELEMTYPE(array));
    ArrayIterator iterator = array_create_iterator(array, 0, NULL);
    Datum element;
    bool is_null;
    pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
    while (array_iterate(iterator, &element, &is_null)) {
        CHECK_FOR_INTERRUPTS();
        if (is_null)
            pushJsonbValue(state, WJB_ELEM, &(JsonbValue){.type = jbvNull});
        else
            push_scalar(state, WJB_ELEM, element, type);
    }
    pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

/* Under an alias with a unit, only a bare number means what the value does in a capacity. */
static void push_resources(JsonbParseState **state, Datum datum) {
    Resources resources = resources_from_datum(datum);
    NgError error = {0};
    bool scaled = false;

    vocabulary_refresh();
    NG_FOREACH (item, resources.items, resources.count) {
        const TermAlias *alias = vocabulary_alias_as(item->term, TERM_RESOURCE);
        if (!vocabulary_check_bare(item, &error))
            ng_raise(&error);
        scaled |= alias && alias->unit != QUANTITY_ONE;
    }
    if (!scaled) {
        json_push_string(state, WJB_VALUE, vocabulary_print(&resources));
        return;
    }
    pushJsonbValue(state, WJB_BEGIN_OBJECT, NULL);
    NG_FOREACH (item, resources.items, resources.count) {
        NgText amount = {0};

        json_push_string(state, WJB_KEY, item->term);
        quantity_print_plain(&amount, item->amount);
        if (vocabulary_check_size(item->term, item->amount, &error))
            push_json_text(state, WJB_VALUE, amount.data);
        else
            json_push_string(state, WJB_VALUE, psprintf("%sB", amount.data));
    }
    pushJsonbValue(state, WJB_END_OBJECT, NULL);
}

static bool is_own_type(Oid type, const char *name) {
    return type >= FirstNormalObjectId &&
           type == GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name),
                                   ObjectIdGetDatum(get_namespace_oid("nodegroup", false)));
}

/* A request_value is stored as the JSON that stands for it. */
static Datum to_request_value(Datum datum, Oid type) {
    JsonbParseState *state = NULL;

    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    json_push_string(&state, WJB_KEY, "value");
    if (type_is_array(type))
        push_array(&state, datum);
    else if (is_own_type(type, "resources"))
        push_resources(&state, datum);
    else
        push_scalar(&state, WJB_VALUE, datum, type);

    JsonbValue *object = pushJsonbValue(&state, WJB_END_OBJECT, NULL);
    return JsonbPGetDatum(JsonbValueToJsonb(&object->val.object.pairs[0].value));
}

static Oid argument_type(FunctionCallInfo fcinfo, int at) {
    return getBaseType(get_fn_expr_argtype(fcinfo->flinfo, at));
}

/* Returns NULL unless the request_value is a string. */
static char *string_of(Datum request_value) {
    JsonbValue value = json_root(DatumGetJsonbP(request_value));

    return value.type == jbvString ? pnstrdup(value.val.string.val, value.val.string.len) : NULL;
}

PG_FUNCTION_INFO_V1(ng_request_value);
Datum ng_request_value(PG_FUNCTION_ARGS) {
    return to_request_value(PG_GETARG_DATUM(0), argument_type(fcinfo, 0));
}

PG_FUNCTION_INFO_V1(ng_request_value_in);
Datum ng_request_value_in(PG_FUNCTION_ARGS) {
    return to_request_value(PG_GETARG_DATUM(0), CSTRINGOID);
}

PG_FUNCTION_INFO_V1(ng_request_value_out);
Datum ng_request_value_out(PG_FUNCTION_ARGS) {
    char *text = string_of(PG_GETARG_DATUM(0));

    return text ? CStringGetDatum(text) : DirectFunctionCall1(jsonb_out, PG_GETARG_DATUM(0));
}

static void push_list(JsonbParseState **state, const List *items) {
    ListCell *cell;

    pushJsonbValue(state, WJB_BEGIN_ARRAY, NULL);
    foreach (cell, items)
        json_push_string(state, WJB_ELEM, lfirst(cell));
    pushJsonbValue(state, WJB_END_ARRAY, NULL);
}

static bool is_word(const char *text, const char *word) {
    return pg_strcasecmp(text, word) == 0;
}

/* Text stays text, unless it is the literal of something else that the key takes. */
static void push_literal(JsonbParseState **state, const RequestRule *rule, const char *text) {
    char first = text[strspn(text, " \t\n\r")];
    bool takes_resources = rule->term_kind == TERM_RESOURCE;
    bool takes_boolean = rule->kind == RULE_EXCLUSIVE || rule_key(rule) == KEY_PREEMPTIBLE;
    bool takes_list =
        rule->kind == RULE_FILTERS || rule->kind == RULE_EXCLUSIVE || rule->kind == RULE_HOSTS;

    if (rule->is_json || (takes_resources && first == '{') ||
        (rule_key(rule) == KEY_NODES && IsValidJsonNumber(text, (int)strlen(text))))
        push_json_text(state, WJB_VALUE, text);
    else if (takes_list && list_text_is_list(text))
        push_list(state, list_text_items(text));
    else if (takes_boolean && (is_word(text, "true") || is_word(text, "false")))
        push_boolean(state, WJB_VALUE, ng_lower(first) == 't');
    else
        json_push_string(state, WJB_VALUE, text);
}

static char **argument_names(Oid function) {
    HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
    Oid *types;
    char **names, *modes;

    if (!HeapTupleIsValid(row))
        elog(ERROR, "cache lookup failed for function %u", function);
    get_func_arg_info(row, &types, &names, &modes);
    ReleaseSysCache(row);
    return names;
}

PG_FUNCTION_INFO_V1(ng_request);
Datum ng_request(PG_FUNCTION_ARGS) {
    JsonbParseState *state = NULL;

    extension_check_version();

    char **names = argument_names(fcinfo->flinfo->fn_oid);
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    for (int at = 0; at < PG_NARGS(); at++) {
        if (PG_ARGISNULL(at))
            continue;

        const RequestRule *rule = names ? rule_named(names[at], strlen(names[at])) : NULL;
        if (!rule)
            elog(ERROR, "argument %d of request() is not named after a key", at + 1);

        Datum value = PG_GETARG_DATUM(at);
        Oid type = argument_type(fcinfo, at);
        if (!is_own_type(type, "request_value"))
            value = to_request_value(value, type);

        const char *text = string_of(value);
        json_push_string(&state, WJB_KEY, rule->name);
        if (text)
            push_literal(&state, rule, text);
        else
            push_jsonb(&state, WJB_VALUE, value);
    }
    PG_RETURN_JSONB_P(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}
