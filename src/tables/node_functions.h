/* What the index needs to offer report_load. */
#ifndef NODEGROUP_NODE_FUNCTIONS_H
#define NODEGROUP_NODE_FUNCTIONS_H

#include "pg/host.h"

#include "utils/jsonb.h"

/* Checks the arguments, and merges the report through SQL unless `shortcut` has done so. */
void node_report_load(FunctionCallInfo fcinfo, bool (*shortcut)(Datum name, Jsonb *report));

#endif
