/* Finds the cycles that new dependencies close. */
#ifndef NODEGROUP_CYCLES_H
#define NODEGROUP_CYCLES_H

#include "core/dag/dag.h"

/* Raises if a cycle passes through one of the edges, which are in the table already. */
void cycles_refuse(const char *dag_name, const Dag *added);

#endif
