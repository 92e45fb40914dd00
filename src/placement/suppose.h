/* The questions of functions that book nothing, whose requests may have the key `suppose`. */
#ifndef NODEGROUP_SUPPOSE_H
#define NODEGROUP_SUPPOSE_H

#include "placement/place.h"

/*
 * Like place_question, with what the request supposes as the scenario. A reservation or a host that
 * row security hides is as unknown as one that does not exist. `any_start` is as in request.h.
 */
Question suppose_question(Jsonb *document, Wanted wanted, bool any_start);

#endif
