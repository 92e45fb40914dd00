#include "placement/search_run.h"

#include "placement/fleet_terms.h"
#include "placement/plain.h"
#include "placement/shaped.h"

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

Verdict search_run(const Search *search, Found *found) {
    if (plain_serves(search->shape))
        return plain_search(search, found);
    if (!search->pretend_idle)
        return shaped_search(search, found);

    /* Where load decides which nodes pass a filter, "all" may come to mean any of them. */
    RequestPart shape = with_all_as_any(search->fleet, *search->shape, false);
    Search idle = *search;
    idle.shape = &shape;
    return shaped_search(&idle, found);
}
