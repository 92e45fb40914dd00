/* pick and groups. */
#include "placement/suppose.h"

#include <math.h>

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "tables/booking_tables.h"
#include "pg/result_row.h"
#include "placement/preempt.h"

static Question simple_question(FunctionCallInfo fcinfo, Wanted wanted) {
    Instant now = clock_now();
    Datum same =
        PG_ARGISNULL(1) ? PointerGetDatum(construct_empty_array(TEXTOID)) : PG_GETARG_DATUM(1);

    /* A strict function would return no rows, which would say that nothing fits. */
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"nodes\" must not be null"), errhint("Say how many nodes are wanted."));
    return (Question){request_simple(PG_GETARG_INT32(0), same, now), GetActiveSnapshot(), now,
                      wanted};
}

static void put_groups(FunctionCallInfo fcinfo, const Found *found) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;

    InitMaterializedSRF(fcinfo, 0);
    for (int i = 0; i < found->group_count; i++) {
        const PlacedGroup *group = &found->groups[i];
        Datum values[] = {JsonbPGetDatum(group->key), Int32GetDatum(group->eligible),
                          Float8GetDatum(group->score),
                          term_list_to_array(&(TermList){group->node_count, group->nodes})};
        bool nulls[] = {false, false, isnan(group->score), false};

        result_row_put(result, values, nulls, lengthof(values));
        CHECK_FOR_INTERRUPTS();
    }
}

static Datum answer(FunctionCallInfo fcinfo, Question question) {
    Answer answer = preempt_place(&question);

    if (answer.verdict == VERDICT_UNDECIDED)
        place_raise_undecided();
    if (answer.verdict == VERDICT_NO_FIT)
        answer.found = (Found){0};
    if (question.wanted == WANT_GROUPS)
        put_groups(fcinfo, &answer.found);
    else
        place_put_rows(fcinfo, &answer, 0);
    return (Datum)0;
}

PG_FUNCTION_INFO_V1(nodegroup_pick);
Datum nodegroup_pick(PG_FUNCTION_ARGS) {
    return answer(fcinfo, suppose_question(PG_GETARG_JSONB_P(0), WANT_PLACEMENT, false));
}

PG_FUNCTION_INFO_V1(nodegroup_pick_text);
Datum nodegroup_pick_text(PG_FUNCTION_ARGS) {
    return answer(fcinfo,
                  suppose_question(place_text_document(PG_GETARG_DATUM(0)), WANT_PLACEMENT, false));
}

PG_FUNCTION_INFO_V1(nodegroup_pick_simple);
Datum nodegroup_pick_simple(PG_FUNCTION_ARGS) {
    return answer(fcinfo, simple_question(fcinfo, WANT_PLACEMENT));
}

PG_FUNCTION_INFO_V1(nodegroup_groups);
Datum nodegroup_groups(PG_FUNCTION_ARGS) {
    return answer(fcinfo, suppose_question(PG_GETARG_JSONB_P(0), WANT_GROUPS, false));
}

PG_FUNCTION_INFO_V1(nodegroup_groups_text);
Datum nodegroup_groups_text(PG_FUNCTION_ARGS) {
    return answer(fcinfo,
                  suppose_question(place_text_document(PG_GETARG_DATUM(0)), WANT_GROUPS, false));
}

PG_FUNCTION_INFO_V1(nodegroup_groups_simple);
Datum nodegroup_groups_simple(PG_FUNCTION_ARGS) {
    return answer(fcinfo, simple_question(fcinfo, WANT_GROUPS));
}
