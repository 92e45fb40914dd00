/* The argument `filter` of capacity and calendar: a formula that is judged on an idle node. */
#ifndef NODEGROUP_NODE_FILTER_H
#define NODEGROUP_NODE_FILTER_H

#include "placement/place.h"

#include "index/copies/fleet_reader.h"

typedef struct NodeFilter {
    View view;         /* What node_filter_apply needs of the fleet. */
    RequestPart shape; /* It has the formula as its one filter, or none. */
    IdList passing;    /* In ascending order. */
} NodeFilter;

/* Reads the function's argument of that number. A NULL lets every node pass. */
NodeFilter node_filter_from_argument(FunctionCallInfo fcinfo, int argument);

/* A FleetReader for a NodeFilter. It finds the nodes that pass, available or not. */
void node_filter_apply(const Fleet *fleet, void *state);

/* Those that pass, or NULL if all do. */
static inline const IdList *node_filter_ids(const NodeFilter *filter) {
    return filter->shape.filter_count ? &filter->passing : NULL;
}

static inline bool node_filter_passes(const NodeFilter *filter, int64 id) {
    return !filter->shape.filter_count || id_list_find(&filter->passing, id) >= 0;
}

#endif
