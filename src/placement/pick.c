/* pick, groups and rank_nodes. */
#include "placement/place.h"

#include <math.h>

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/snapmgr.h"

#include "inventory/booking_tables.h"
#include "inventory/vocabulary.h"
#include "placement/chooser.h"

static Question simple_question(FunctionCallInfo fcinfo, Wanted wanted) {
    Instant now = GetCurrentStatementStartTimestamp();
    Datum same =
        PG_ARGISNULL(1) ? PointerGetDatum(construct_empty_array(TEXTOID)) : PG_GETARG_DATUM(1);

    /* No rows would say that nothing fits. */
    if (PG_ARGISNULL(0))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"nodes\" must not be null"), errhint("Say how many nodes are wanted."));
    vocabulary_refresh();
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

        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
}

static Datum answer(FunctionCallInfo fcinfo, Question question) {
    Answer answer = place_request(&question);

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
    return answer(fcinfo, place_question(PG_GETARG_JSONB_P(0), WANT_PLACEMENT));
}

PG_FUNCTION_INFO_V1(nodegroup_pick_text);
Datum nodegroup_pick_text(PG_FUNCTION_ARGS) {
    return answer(fcinfo, place_question(place_text_document(PG_GETARG_DATUM(0)), WANT_PLACEMENT));
}

PG_FUNCTION_INFO_V1(nodegroup_pick_simple);
Datum nodegroup_pick_simple(PG_FUNCTION_ARGS) {
    return answer(fcinfo, simple_question(fcinfo, WANT_PLACEMENT));
}

PG_FUNCTION_INFO_V1(nodegroup_groups);
Datum nodegroup_groups(PG_FUNCTION_ARGS) {
    return answer(fcinfo, place_question(PG_GETARG_JSONB_P(0), WANT_GROUPS));
}

PG_FUNCTION_INFO_V1(nodegroup_groups_text);
Datum nodegroup_groups_text(PG_FUNCTION_ARGS) {
    return answer(fcinfo, place_question(place_text_document(PG_GETARG_DATUM(0)), WANT_GROUPS));
}

PG_FUNCTION_INFO_V1(nodegroup_groups_simple);
Datum nodegroup_groups_simple(PG_FUNCTION_ARGS) {
    return answer(fcinfo, simple_question(fcinfo, WANT_GROUPS));
}

typedef struct Ranking {
    RequestFormula filter;
    uint32_t top, count;
    Chosen *nodes;
    const char **names;
} Ranking;

/* Nodes without room are ranked too, so this is not the eligibility of a request. */
static uint32_t gather_available(const Search *search, const RequestFormula *filter, Slot *slots) {
    const Fleet *fleet = search->fleet;
    Scores *passes = scores_create(search, filter, NULL);
    uint32_t count = 0;

    slot_list_copy(fleet->arena, &fleet->root->nodes, slots);
    for (uint32_t i = 0; i < fleet->root->nodes.count; i++)
        if (mask_has(&fleet_block(fleet, slots[i] / BLOCK_SLOTS)->available, slots[i]) &&
            (!passes || fabs(scores_get(passes, slots[i])) > 0))
            slots[count++] = slots[i];
    return count;
}

static void rank(Search *search, void *state) {
    Ranking *ranking = state;
    Slot *slots = ng_alloc(search->fleet->root->nodes.count * sizeof(Slot));
    uint32_t count = gather_available(search, &ranking->filter, slots);
    double *scores = ng_alloc(count * sizeof(double));

    ranking->count = Min(count, ranking->top);
    ranking->nodes = NG_NEW(Chosen, ranking->count);
    ranking->names = NG_NEW(const char *, ranking->count);
    scores_read(scores_create(search, &search->shape->rank, NULL), slots, count, scores);
    chooser_take_lowest(scores, slots, count, ranking->nodes, ranking->count);
    for (uint32_t i = 0; i < ranking->count; i++)
        ranking->names[i] = search_node_name(search, ranking->nodes[i].slot);
}

PG_FUNCTION_INFO_V1(nodegroup_rank_nodes);
Datum nodegroup_rank_nodes(PG_FUNCTION_ARGS) {
    ReturnSetInfo *result = (ReturnSetInfo *)fcinfo->resultinfo;
    Ranking ranking = {.top = PG_ARGISNULL(2) ? UINT32_MAX : (uint32_t)PG_GETARG_INT32(2)};

    if (!PG_ARGISNULL(2) && PG_GETARG_INT32(2) < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("top must not be negative, but is %d", PG_GETARG_INT32(2)));

    Question question = place_question(place_text_document(CStringGetTextDatum("{}")), WANT_GROUPS);
    RequestPart *shape = &question.choices.choices[0].shape;
    if (!PG_ARGISNULL(0))
        shape->rank = place_formula(PG_GETARG_DATUM(0), "formula");
    if (!shape->rank.compiled)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("there is no formula to rank by"),
                errhint("Pass one, or set nodegroup.default_rank."));
    if (!PG_ARGISNULL(1)) {
        ranking.filter = place_formula(PG_GETARG_DATUM(1), "filter");
        shape->filters = &ranking.filter;
        shape->filter_count = 1;
    }
    place_with_search(&question, 0, rank, &ranking);

    /* Deriving the row type from OUT arguments would leak until the end of the query. */
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    for (uint32_t i = 0; i < ranking.count; i++) {
        Datum values[] = {Int32GetDatum(i + 1), CStringGetTextDatum(ranking.names[i]),
                          Float8GetDatum(ranking.nodes[i].score)};
        bool nulls[] = {false, false, isnan(ranking.nodes[i].score)};

        tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
        CHECK_FOR_INTERRUPTS();
    }
    return (Datum)0;
}
