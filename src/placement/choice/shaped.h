/* Answers the requests that plain.h cannot, by running the solver on the eligible nodes. */
#ifndef NODEGROUP_SHAPED_H
#define NODEGROUP_SHAPED_H

#include "placement/search/search.h"

/*
 * Decides search->shape for the search's fixed windows. The caller deals with `otherwise` and the
 * start, and has checked that all terms exist. The steps taken are added to *search->memo->steps.
 *
 * The search for an earliest start calls this at each candidate time, with `allowed` cut down to
 * one outer group. So the cost must follow the number of allowed nodes, not the size of the fleet.
 */
Verdict shaped_search(const Search *search, Found *found);

/* Charges other work to the same budget. False if that has run out. */
bool shaped_spend(const Search *search, int64 steps);

void shaped_define_settings(void);

#endif
