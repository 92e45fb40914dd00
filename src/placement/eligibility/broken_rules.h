/* Tests whether a stored placement still meets the rules of its request. */
#ifndef NODEGROUP_BROKEN_RULES_H
#define NODEGROUP_BROKEN_RULES_H

#include "request/request.h"

#include "core/fleet/fleet.h"

/* What one part of a reservation holds. A node may come once for each part. */
typedef struct HeldNode {
    int64 node_id;
    int part;             /* From 1, with copies expanded. */
    Jsonb *group_key;     /* May be NULL. */
    bool is_running;      /* The reservation has begun. Then a new name does not break `hosts`. */
    DeviceShares devices; /* Where it has none of a resource, any of the node's would do. */
} HeldNode;

typedef void (*BrokenRuleReport)(void *state, const HeldNode *node, const char *cause);

/*
 * Reports the nodes that must be replaced for the rules to hold again, each once for a cause:
 * "match", "hosts", "filter", "devices", "group", "max_per", "max_groups" or "apart". Where a rule
 * binds the nodes together, as many as can be are kept. A filter is judged by properties and
 * capacity alone. Nodes that the fleet lacks are passed over, and a term that has vanished is no
 * error.
 *
 * Without a `shape`, the nodes of a part that have one group_key must share its properties.
 *
 * The cost is in proportion to the placement and the request, whatever the size of the fleet.
 * Call vocabulary_refresh first. If fleet_terms_need_metrics(shape), the fleet must have metrics.
 */
void broken_rules_find(const Fleet *fleet, Instant now, const RequestPart *shape, HeldNode *nodes,
                       int count, BrokenRuleReport report, void *state);

#endif
