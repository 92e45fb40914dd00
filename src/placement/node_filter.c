#include "placement/node_filter.h"

#include <math.h>

#include "utils/snapmgr.h"

#include "pg/clock.h"
#include "tables/nodes/vocabulary.h"
#include "placement/search/fleet_terms.h"
#include "placement/eligibility/scores.h"

NodeFilter node_filter_from_argument(FunctionCallInfo fcinfo, int argument) {
    NodeFilter filter = {.view = {.snapshot = GetActiveSnapshot(), .now = clock_now()}};

    vocabulary_refresh();
    if (PG_ARGISNULL(argument))
        return filter;
    filter.shape.filters = NG_NEW(RequestFormula, 1);
    filter.shape.filters[filter.shape.filter_count++] =
        place_formula(PG_GETARG_DATUM(argument), "filter");
    filter.view.metrics = fleet_terms_need_metrics(&filter.shape);
    return filter;
}

void node_filter_apply(const Fleet *fleet, void *state) {
    NodeFilter *filter = state;
    Search idle = {
        .fleet = fleet, .shape = &filter->shape, .now = filter->view.now, .pretend_idle = true};

    if (!filter->shape.filter_count)
        return;
    filter->passing = (IdList){0};
    fleet_terms_check(fleet, &filter->shape);

    Scores *passes = scores_create(&idle, filter->shape.filters, NULL);
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        ng_check_interrupts();
        MASK_FOREACH (at, fleet_block(fleet, block)->live) {
            Slot slot = block * BLOCK_SLOTS + (Slot)at;

            if (fabs(scores_get(passes, slot)) > 0)
                id_list_add(&filter->passing, fleet_id(fleet, slot));
        }
    }
    id_list_sort(&filter->passing);
}
