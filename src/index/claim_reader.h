/*
 * Reads nodes and the claims on them straight from the tables. What keeps a node from being
 * overbooked rests on this and on row locks, never on the index.
 */
#ifndef NODEGROUP_CLAIM_READER_H
#define NODEGROUP_CLAIM_READER_H

#include "index/scan/group_reader.h"

#include "pg/query.h"

typedef struct ClaimedNode {
    int64 id;
    const char *name;        /* NULL if there is no such node. */
    Jsonb *properties;       /* May be NULL. */
    int64 turnaround;        /* What a new allocation on it records. */
    Allocations allocations; /* Those on the node itself. */
    Holder holder;           /* The source of each claim is an Allocation. */
} ClaimedNode;

/* Reads without regard to privileges and row security, and must not be moved once it is open. */
typedef struct ClaimReader {
    Tables tables;
    Rows rows;
    Span range;
    MemoryContext context;
    GroupReader holders;
    HeldGroups *groups;    /* Those that have been found to be held, or NULL. */
    Allocations *overruns; /* They are read when they are first needed. */
} ClaimReader;

/* Only allocations that overlap `range`, if only by their turnaround, are read. The snapshot must
 * stay valid meanwhile. */
void claim_reader_open(ClaimReader *reader, Snapshot snapshot, Span range);
void claim_reader_close(ClaimReader *reader);

/* The node and all its claims, in the current memory context. */
ClaimedNode claim_reader_node(ClaimReader *reader, int64 id);

/* The node's properties alone, or NULL. */
Jsonb *claim_reader_properties(ClaimReader *reader, int64 id);

/* Gives each row the turnaround that its node has under the snapshot. Maintenance gets none. */
void claim_reader_set_turnarounds(Snapshot snapshot, Allocations *rows);

/* The node lies in a memory context that is current during the call, and reset afterwards. */
typedef void (*ClaimedNodeVisitor)(const ClaimedNode *node, void *state);

/*
 * Visits each node that has a claim within the range, under the active snapshot. Unlike the rest
 * of this file, it reads with the user's privileges and row security.
 */
void claimed_nodes_visit(Span range, ClaimedNodeVisitor visit, void *state);

/*
 * The same for a caller that ignores all but the `wanted` nodes, if that is set. Others may come.
 */
void claimed_nodes_visit_wanted(Span range, const IdList *wanted, ClaimedNodeVisitor visit,
                                void *state);

/* Whether row security hides anything from that visit. Raises if the user may not make it. */
bool claimed_nodes_are_secured(void);

#endif
