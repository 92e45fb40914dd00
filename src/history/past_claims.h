/* The claims on each node over a range that may reach into the past. */
#ifndef NODEGROUP_PAST_CLAIMS_H
#define NODEGROUP_PAST_CLAIMS_H

#include "index/claim_reader.h"

/*
 * Like claimed_nodes_visit_wanted, but a held group claims the nodes that were in it at each
 * instant, and a node that has been removed has its last name. A claim's source may lie on another
 * node.
 */
void past_claims_visit(Span range, const IdList *wanted, ClaimedNodeVisitor visit, void *state);

#endif
