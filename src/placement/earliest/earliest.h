/* The earliest start at which a request fits. */
#ifndef NODEGROUP_EARLIEST_H
#define NODEGROUP_EARLIEST_H

#include "placement/search/search.h"

/* Finds the first start at which the request fits, and sets the search's windows to it. */
Verdict earliest_search(Search *search, const RequestTime *time, Instant *start, Found *found);

#endif
