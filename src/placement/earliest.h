/* The earliest start at which a request fits. */
#ifndef NODEGROUP_EARLIEST_H
#define NODEGROUP_EARLIEST_H

#include "placement/search.h"

/* If it fits, sets *start and the search's windows, and has run the search there. */
Verdict earliest_search(Search *search, const RequestTime *time, Instant *start, Found *found);

#endif
