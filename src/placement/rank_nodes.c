/* rank_nodes. */
#include "placement/place.h"

#include <math.h>

#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "core/fleet/lowest.h"
#include "placement/eligibility/formula_columns.h"
#include "pg/result_row.h"

typedef struct Ranking {
    RequestFormula filter;
    uint32_t top, count;
    Chosen *nodes;
    const char **names;
} Ranking;

/* Nodes without room are ranked too, so this is not the eligibility of a request. */
static const Mask *available_nodes(const Search *search, const RequestFormula *filter) {
    FormulaBinding *binding = filter->compiled ? formula_columns_bind(search, filter) : NULL;
    Mask *masks = NG_NEW(Mask, fleet_block_count(search->fleet));

    for (uint32_t block = 0; block < fleet_block_count(search->fleet); block++) {
        masks[block] = fleet_block(search->fleet, block)->available;
        if (binding)
            formula_columns_filter(binding, block, &masks[block]);
    }
    return masks;
}

static void rank(Search *search, void *state) {
    Ranking *ranking = state;
    uint32_t most = Min(ranking->top, search->fleet->root->nodes.count);

    ranking->nodes = ng_alloc(most * sizeof(Chosen));
    ranking->count =
        lowest_of_fleet(search->fleet, available_nodes(search, &ranking->filter),
                        formula_columns_bind(search, &search->shape->rank), ranking->nodes, most);
    ranking->names = NG_NEW(const char *, ranking->count);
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

        result_row_put(result, values, nulls, lengthof(values));
        CHECK_FOR_INTERRUPTS();
    }
    return (Datum)0;
}
