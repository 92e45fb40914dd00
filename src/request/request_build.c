/* request(...), which builds the JSON document for typed arguments. */
#include "pg/host.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "common/jsonapi.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/model/request_rules.h"
#include "pg/json_value.h"
#include "tables/vocabulary.h"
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

/* Text stays text, unless it is the literal of something else that the key takes. */
static void push_literal(JsonbParseState **state, const RequestRule *rule, const char *text) {
    char first = text[strspn(text, " \t\n\r")];
    bool takes_resources = rule->term_kind == TERM_RESOURCE;
    bool takes_list = rule->kind == RULE_FILTERS || rule->kind == RULE_EXCLUSIVE;

    if (rule->is_json || (takes_resources && first == '{') || (takes_list && first == '['))
        push_json_text(state, WJB_VALUE, text);
    else if (takes_list && first == '{')
        push_array(state, OidInputFunctionCall(F_ARRAY_IN, unconstify(char *, text), TEXTOID, -1));
    else if (rule->kind == RULE_EXCLUSIVE &&
             (pg_strcasecmp(text, "true") == 0 || pg_strcasecmp(text, "false") == 0))
        push_boolean(state, WJB_VALUE, ng_lower(first) == 't');
    else
        json_push_string(state, WJB_VALUE, text);
}

static bool is_resources(Oid type) {
    return type == GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("resources"),
                                   ObjectIdGetDatum(get_namespace_oid("nodegroup", false)));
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

PG_FUNCTION_INFO_V1(ng_request);
Datum ng_request(PG_FUNCTION_ARGS) {
    JsonbParseState *state = NULL;
    pushJsonbValue(&state, WJB_BEGIN_OBJECT, NULL);
    RULES_FOREACH (rule) {
        int at = rule->argument - 1;
        if (at < 0 || at >= PG_NARGS() || PG_ARGISNULL(at))
            continue;
        Datum argument = PG_GETARG_DATUM(at);
        Oid type = getBaseType(get_fn_expr_argtype(fcinfo->flinfo, at));
        json_push_string(&state, WJB_KEY, rule->name);
        if (type == UNKNOWNOID || TypeCategory(type) == TYPCATEGORY_STRING)
            push_literal(&state, rule, output_text(argument, type));
        else if (type_is_array(type))
            push_array(&state, argument);
        else if (type >= FirstNormalObjectId && is_resources(type))
            push_resources(&state, argument);
        else
            push_scalar(&state, WJB_VALUE, argument, type);
    }
    PG_RETURN_JSONB_P(JsonbValueToJsonb(pushJsonbValue(&state, WJB_END_OBJECT, NULL)));
}
