/*
 * Nodes and their bookings straight from the tables, as of the latest commit. What keeps a node
 * from being overbooked rests on this and on row locks, never on the index.
 */
#ifndef NODEGROUP_TRUTH_H
#define NODEGROUP_TRUTH_H

#include "reservation/allocation.h"

#include "index/rows.h"

typedef struct Truth {
    Tables tables;
    Rows rows;
    MemoryContext context;

    Span range;
    Snapshot unseen_by; /* if set, only allocations that it does not see are read */
} Truth;

/* Only allocations that overlap `range` are read. It sees this transaction's writes so far. */
void truth_open(Truth *truth, Span range);
void truth_close(Truth *truth);

typedef struct TrueNode {
    int64 id;
    const char *name;  /* NULL if there is no such node */
    Jsonb *properties; /* may be NULL */
    Resources capacity;
    bool available;
} TrueNode;

TrueNode truth_node(Truth *truth, int64 id);

/* Both add to `found`. The second reads those that hold groups, on any node. */
void truth_allocations(Truth *truth, int64 node_id, Allocations *found);
void truth_group_holders(Truth *truth, Allocations *found);

/* Starts zeroed. */
typedef struct NodeIds {
    size_t count, capacity;
    int64 *items;
} NodeIds;

static inline void node_ids_add(NodeIds *ids, int64 id) {
    NG_PUSH(ids->items, ids->count, ids->capacity, id);
}

#endif
