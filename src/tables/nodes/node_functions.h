/* What the index needs to offer report_load. */
#ifndef NODEGROUP_NODE_FUNCTIONS_H
#define NODEGROUP_NODE_FUNCTIONS_H

#include "pg/host.h"

#include "utils/jsonb.h"

/* The first argument, which must not be null. */
Datum node_name_argument(FunctionCallInfo fcinfo);

/* Gets a report in normal form, and returns false to leave its writing to SQL. */
typedef bool (*LoadShortcut)(Datum name, Jsonb *report);

/* Fails for a bad report or an unknown node. Call vocabulary_refresh first. */
bool node_report_load(Datum name, Jsonb *report, LoadShortcut shortcut, NgError *error);

#endif
