/* Requests that are more than so many nodes alike. */
#ifndef NODEGROUP_SHAPED_H
#define NODEGROUP_SHAPED_H

#include "placement/search.h"

/*
 * Settles search->shape for the search's fixed windows; `otherwise` and the start are the
 * caller's, and all terms are known to exist. For an earliest start it is called at each candidate
 * time with WANT_VERDICT and `allowed` cut down to one outer group, so it should cost little when
 * few nodes are allowed, and spend no budget on what it decides without searching. It is given
 * eligibility.h for who may serve and at what score, search_room for what is free, and fleet.h
 * for properties. It adds the steps it takes to *search->memo->steps.
 */
Verdict shaped_search(const Search *search, Found *found);

void shaped_define_settings(void);

#endif
