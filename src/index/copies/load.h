/* Loads rows into a fleet. What a row holds against the tables' checks is skipped, not refused. */
#ifndef NODEGROUP_LOAD_H
#define NODEGROUP_LOAD_H

#include "index/log/changes.h"
#include "index/scan/rows.h"

#include "core/fleet/fleet_write.h"

/* The first fills an empty fleet with nodes and allocations. The second replaces its metrics. */
void load_all_nodes(Fleet *fleet, Rows *rows);
void load_all_metrics(Fleet *fleet, Rows *rows);

typedef enum LoadMetrics {
    LOAD_NO_METRICS,
    LOAD_NAMED_METRICS,
    LOAD_METRICS_WITH_NODES, /* Also those of each node whose row in nodes has changed. */
} LoadMetrics;

/* Reads the named aspects of the named nodes again. The changes are sorted. */
void load_changes(Fleet *fleet, Rows *rows, const Changes *changes, LoadMetrics metrics);

#endif
