/* Reads from the tables who uses which nodes, without regard to privileges and row security. */
#ifndef NODEGROUP_USES_H
#define NODEGROUP_USES_H

#include "caps/caps.h"

#include "core/caps/node_use.h"
#include "index/claim_reader.h"
#include "history/node_past.h"

/* What a reservation takes under `pooled` is counted as a use of a node that only it has. */
#define POOLED_NODES (-(INT64CONST(1) << 62))

static inline bool is_pooled_node(int64 node) {
    return node < 0;
}

/* What caps need to know of a reservation. */
typedef struct Owned {
    int owner; /* Negative if there is no such reservation. */
    Resources pooled;
    bool recurs, is_preemptible;
} Owned;

typedef struct NodeUse {
    int64 node;
    int64 source; /* The allocation's own node. It differs for a held group, and for `pooled`. */
    int64 reservation;
    int owner;
    bool is_alone, is_preemptible;
    Span during;
    Resources share;
} NodeUse;

/* Starts zeroed. A sorted list is in the order of the nodes, and then of the reservations. */
typedef struct NodeUses {
    size_t count, capacity;
    NodeUse *items;
} NodeUses;

static inline void node_uses_add(NodeUses *uses, NodeUse use) {
    NG_PUSH(uses->items, uses->count, uses->capacity, use);
}

/* The first use of the node or, if it has none, of a later one. They must be sorted. */
size_t node_uses_find(const NodeUses *uses, int64 node);

/* When the uses of one node lie or, for zero, those of all. They must be sorted. */
Spans node_uses_times(const NodeUses *uses, int64 node);

/* The members beside `id` and `uses` are read when they are first asked for. */
typedef struct UsedNode {
    int64 id;
    NodeUses uses;
    Allocations allocations; /* Only use_reader_node reads these. */
    bool has_row, has_past, exists;
    Jsonb *properties;
    Resources capacity;
    NodePast past;
} UsedNode;

/* It must not be moved once it is open. */
typedef struct UseReader {
    Caps *caps;
    ClaimReader claims;
    KeyTable reservations;
    List *owned; /* An Owned for each of `reservations`. */
    NameTable groups;
    List *members;    /* An IdList for each of `groups`. */
    KeyTable reached; /* What use_reader_add_reached has dealt with. */
} UseReader;

/* Without `caps`, it can tell only which nodes some rows use, and not who uses them. */
void use_reader_open(UseReader *reader, Caps *caps, Snapshot snapshot, Span range);
void use_reader_close(UseReader *reader);

const Owned *use_reader_owned(UseReader *reader, int64 reservation);

/* All of a reservation's allocations but maintenance, whatever the range. */
Allocations use_reader_allocations(UseReader *reader, int64 reservation);

/* The node with all its uses that overlap the range. It may be a pooled one. */
UsedNode use_reader_node(UseReader *reader, int64 id);

/* The uses that one owner has in a reservation, sorted. */
NodeUses use_reader_reservation(UseReader *reader, int64 reservation, int owner);

/* As cap_keys_of. A node that has been removed has its last properties. */
List *use_reader_keys(UseReader *reader, UsedNode *node, const Cap *cap);

/* As node_past_capacity. */
const Resources *use_reader_former_capacity(UseReader *reader, UsedNode *node, int64 reservation,
                                            Span during);

/* The amount of a term, with those under its aliases. What is pooled or past may have such names.
 */
Quantity amount_under_any_name(const Resources *amounts, const char *term);

/* Fills in all of the claim but its tally. False if the quota counts nothing of the use. */
bool use_reader_count(UseReader *reader, UsedNode *node, const NodeUse *use, const Quota *quota,
                      CountedClaim *claim);

/*
 * The uses of some allocations, sorted: of their nodes, of the groups that they hold, and of what
 * is pooled. If `owned` is NULL, their reservations are looked up.
 */
NodeUses use_reader_uses(UseReader *reader, const Allocations *rows, const Owned *owned);

/*
 * Adds the other nodes that the node's allocations use, through groups or by what they pool. Those
 * that an earlier call has added may be left out.
 */
void use_reader_add_reached(UseReader *reader, const UsedNode *node, IdList *nodes);

/*
 * The uses of these owners within the range or, if the list is NULL, those of all, sorted.
 * In that case, what several allocations have in common has the first of their nodes as its source.
 */
NodeUses use_reader_owners(UseReader *reader, const IdList *owners);

#endif
