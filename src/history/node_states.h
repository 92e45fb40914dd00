/*
 * Reads the nodes as they have been over time, with the user's privileges and row security and
 * under the active snapshot. A state is a row of node_history. Each call reads all of that view.
 */
#ifndef NODEGROUP_NODE_STATES_H
#define NODEGROUP_NODE_STATES_H

#include "index/copies/fleet_reader.h"

#include "utils/jsonb.h"

#include "core/model/claim.h"

/* The term that counts the nodes themselves, in sums over them. */
#define NODES_TERM "nodes"

typedef struct NodeState {
    int64 number; /* From 1. It is the same in all calls whose range has the same start. */
    int64 node_id;
    const char *name;
    Span during; /* Cut to the range. The claims may reach beyond it. */
    Jsonb *properties;
    Holder holder; /* Devices have no history, so only a state that lasts beyond now has them. */
} NodeState;

/* If this is false, the nodes have been as they are ever since that instant. */
bool node_states_differ_since(Instant instant);

/* The state lies in a memory context that is current during the call, and reset afterwards. */
typedef void (*NodeStateVisitor)(const NodeState *node, void *state);

/* Visits each state in the range, with claims or without. `numbers` is NULL for all. */
void node_states_visit(Span range, const IdList *numbers, NodeStateVisitor visit, void *state);

/* The same, of only the nodes that have been in a held group. The states are numbered anew. */
void node_states_visit_held(Span range, NodeStateVisitor visit, void *state);

/*
 * Like view_read, for an idle fleet that has a node for each state from `since` on. Its id is the
 * state's number. Metrics have no history, so each state has its node's latest.
 */
void node_states_read_fleet(const View *view, Instant since, FleetReader read, void *state);

#endif
