/*
 * Two requests can rule most nodes out before they search: tasks with `compact`, and a total of
 * several terms. Without `same`, copying every node for the solver would take most of their time.
 * So the solver's presolve is applied here first, on the fleet's own columns.
 */
#ifndef NODEGROUP_SHAPED_PRESOLVE_H
#define NODEGROUP_SHAPED_PRESOLVE_H

#include "placement/choice/shaped_nodes.h"

/* Drops nodes that the best placement cannot use. Any other request keeps them all. */
void shaped_presolve(ShapedNodes *nodes);

#endif
