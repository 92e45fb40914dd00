/* Hands a search to the code that serves its shape. */
#ifndef NODEGROUP_SEARCH_RUN_H
#define NODEGROUP_SEARCH_RUN_H

#include "placement/search/search.h"

/*
 * Searches in the given windows: by the bucket-heaps if the request is plain, else by the solver.
 */
Verdict search_run(const Search *search, Found *found);

#endif
