/* Undoing changes to a node, for a reader that lays its own view over a shared fleet. */
#ifndef NODEGROUP_SAVED_NODE_H
#define NODEGROUP_SAVED_NODE_H

#include "core/fleet/fleet_write.h"

/* A node as it is, or its absence, to be put back once. */
typedef struct SavedNode {
    bool present;
    NodeImage image;
    Ref calendar;
    double reported_at;
    int metric_count;
    TermNumber *metrics;
} SavedNode;

SavedNode fleet_save(Fleet *fleet, int64_t id);
void fleet_restore(Fleet *fleet, const SavedNode *saved);

#endif
