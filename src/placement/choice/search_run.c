#include "placement/choice/search_run.h"

#include "placement/search/fleet_terms.h"
#include "placement/choice/metering.h"
#include "placement/choice/plain.h"
#include "placement/choice/shaped.h"

/* Recursion ends at REQUEST_MAX_DEPTH. */
static RequestPart with_all_as_any(const Fleet *fleet, RequestPart part, bool filter_passes) {
    const RequestPart *parts = part.parts;

    NG_FOREACH (filter, part.filters, part.filter_count)
        filter_passes |= fleet_terms_under_any_load(fleet, filter).compiled != filter->compiled;
    if (filter_passes && part.node_count == NODES_ALL) {
        part.node_count = NODES_AMONG;
        part.nodes = rangeset_of(QUANTITY_ONE);
        part.nodes.ranges[0].high = QUANTITY_MAX;
    }
    part.parts = NG_NEW(RequestPart, part.part_count);
    for (int i = 0; i < part.part_count; i++)
        part.parts[i] = with_all_as_any(fleet, parts[i], filter_passes);
    return part;
}

static Verdict search_freely(const Search *search, Found *found) {
    return plain_serves(search->shape) ? plain_search(search, found) : shaped_search(search, found);
}

/* Searches without regard to the caps, and is true if the verdict stands within them too. */
static bool stands_freely(const Metering *metering, Search search, Found *found, Verdict *verdict) {
    Found unchecked = {0};

    search.wanted = WANT_PLACEMENT;
    *verdict = search_freely(&search, &unchecked);
    if (*verdict == VERDICT_FITS && metering_check(metering, &unchecked.placement).cap)
        return false;
    *found = unchecked;
    return true;
}

/* Most answers are within the caps as they are, so the solver heeds those only where one is not. */
static Verdict search_within_caps(Search search, Found *found) {
    const Metering *metering = metering_begin(&search);
    bool is_plain = plain_serves(search.shape) && search.wanted != WANT_GROUPS;
    Verdict verdict;

    if (metering_refuses(metering))
        return VERDICT_NO_FIT;
    if (is_plain && metering->has_bars && stands_freely(metering, search, found, &verdict))
        return verdict;
    search.allowed = metering_open_nodes(metering);
    if (!metering->charges_nodes)
        return search_freely(&search, found);
    if ((is_plain || search.wanted == WANT_PLACEMENT) &&
        stands_freely(metering, search, found, &verdict))
        return verdict;
    search.metering = metering;
    return shaped_search(&search, found);
}

Verdict search_run(const Search *search, Found *found) {
    Search run = *search;
    RequestPart shape;

    /* Where load decides which nodes pass a filter, or a pool has room for few, "all" may come to
     * mean any of them. */
    if (search->pretend_idle && !plain_serves(search->shape)) {
        shape = with_all_as_any(search->fleet, *search->shape, search->allowance != NULL);
        run.shape = &shape;
    }
    return run.allowance ? search_within_caps(run, found) : search_freely(&run, found);
}
