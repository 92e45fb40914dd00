/* Turns rows into a fleet's state. Rows written past the tables' checks are read as best it can. */
#ifndef NODEGROUP_LOAD_H
#define NODEGROUP_LOAD_H

#include "index/changes.h"
#include "index/rows.h"

#include "core/fleet/fleet_write.h"

/* Into an empty fleet, without metrics. */
void load_all_nodes(Fleet *fleet, Rows *rows);
void load_all_metrics(Fleet *fleet, Rows *rows);

typedef enum LoadMetrics {
    LOAD_NO_METRICS,
    LOAD_NAMED_METRICS,
    LOAD_METRICS_WITH_NODES, /* also of every node whose own row is named */
} LoadMetrics;

/* Reads the named aspects of the named nodes again. The changes are sorted. */
void load_changes(Fleet *fleet, Rows *rows, const Changes *changes, LoadMetrics metrics);

#endif
