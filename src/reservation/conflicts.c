/* The `match` rules of a stored request, for the view conflicts. */
#include "request/request_stored.h"

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/json.h"

#include "tables/vocabulary.h"
#include "pg/result_row.h"

static Datum allowed_values(const MatchRule *rule) {
    StringInfoData json;

    initStringInfo(&json);
    NG_FOREACH (value, rule->values, rule->count) {
        appendStringInfoChar(&json, value == rule->values ? '[' : ',');
        if (value->kind == PROPERTY_STRING)
            escape_json(&json, pnstrdup(value->text, (size_t)value->length));
        else
            appendBinaryStringInfo(&json, value->text, value->length);
    }
    appendStringInfoChar(&json, ']');
    return DirectFunctionCall1(jsonb_in, CStringGetDatum(json.data));
}

/* For all the copies of a part, the first of which starts at the part number `first`. */
static void put_rules(ReturnSetInfo *result, const RequestPart *part, int first) {
    int leaves = request_leaf_count(part);

    for (int i = 0; i < part->match_count; i++) {
        Datum values[] = {0, CStringGetTextDatum(part->matches[i].property),
                          allowed_values(&part->matches[i])};
        for (int leaf = 0; leaf < leaves * part->copies; leaf++) {
            values[0] = Int32GetDatum(first + leaf);
            result_row_put(result, values, (bool[]){false, false, false}, lengthof(values));
            CHECK_FOR_INTERRUPTS();
        }
    }
    for (int copy = 0; copy < part->copies; copy++) {
        NG_FOREACH (inner, part->parts, part->part_count) {
            put_rules(result, inner, first);
            first += inner->copies * request_leaf_count(inner);
        }
    }
}

/* One request that no longer parses must not take the view down. Parsing holds no resources. */
static bool try_shape(Jsonb *document, int choice, RequestPart *shape) {
    MemoryContext caller = CurrentMemoryContext;
    volatile bool valid = true;

    PG_TRY();
    *shape = request_stored_shape(document, choice);
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);
        if (ERRCODE_TO_CATEGORY(geterrcode()) != ERRCODE_DATA_EXCEPTION &&
            geterrcode() != ERRCODE_PROGRAM_LIMIT_EXCEEDED)
            PG_RE_THROW();
        FlushErrorState();
        valid = false;
    }
    PG_END_TRY();
    return valid;
}

PG_FUNCTION_INFO_V1(nodegroup_match_rules);
Datum nodegroup_match_rules(PG_FUNCTION_ARGS) {
    RequestPart shape;

    vocabulary_refresh();
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    if (try_shape(PG_GETARG_JSONB_P(0), PG_GETARG_INT32(1), &shape))
        put_rules((ReturnSetInfo *)fcinfo->resultinfo, &shape, 1);
    return (Datum)0;
}
