/* The load that reservations are assumed to cause before reports show it. */
#ifndef NODEGROUP_LOAD_ADJUSTMENTS_H
#define NODEGROUP_LOAD_ADJUSTMENTS_H

#include "pg/host.h"

#include "utils/snapshot.h"

#include "core/fleet/fleet.h"

typedef struct LoadAdjustment {
    const char *metric;
    double per_cpu;
    double decay; /* In microseconds. */
} LoadAdjustment;

typedef struct LoadAdjustments {
    int count, capacity;
    LoadAdjustment *items;
} LoadAdjustments;

LoadAdjustments load_adjustments_read(Snapshot snapshot);

/* NULL if the metric has none. */
const LoadAdjustment *load_adjustments_find(const LoadAdjustments *adjustments, const char *metric);

/* What a node's reservations add at an instant, before any division by its processors. */
double load_adjustment_at(const LoadAdjustment *adjustment, const Calendar *calendar, Instant at);

#endif
