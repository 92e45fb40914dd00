/* Requests for a fixed number of nodes, each whole or with the same share. */
#ifndef NODEGROUP_PLAIN_H
#define NODEGROUP_PLAIN_H

#include "placement/search/search.h"

bool plain_serves(const RequestPart *shape);
Verdict plain_search(const Search *search, Found *found);

#endif
