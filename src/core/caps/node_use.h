/* What the claims on one node add to the tallies that count them. */
#ifndef NODEGROUP_NODE_USE_H
#define NODEGROUP_NODE_USE_H

#include "core/caps/tally.h"

/* One claim, as one tally sees it. */
typedef struct CountedClaim {
    Tally *tally;
    Span during;
    Quantity share;
    bool is_alone;     /* It keeps others off the node, and so counts with `capacity`. */
    Quantity capacity; /* What the node has of the quota's term. */
} CountedClaim;

/* Starts zeroed. */
typedef struct CountedClaims {
    size_t count, capacity;
    CountedClaim *items;
} CountedClaims;

/* A stretch in which the node adds a constant amount to a tally. The amount is not zero. */
typedef struct UseRun {
    Tally *tally;
    Span during;
    Quantity amount;
} UseRun;

/* Starts zeroed. */
typedef struct UseRuns {
    size_t count, capacity;
    UseRun *items;
} UseRuns;

/* A node has few runs, and a fleet many nodes, so the list begins small. */
void use_runs_add(UseRuns *runs, UseRun run);

/*
 * Adds the runs that the claims come to. The node counts once however many claims there are, and
 * while one holds it alone, with its whole capacity and no further share. It reorders the claims.
 */
void node_use_runs(CountedClaims *claims, UseRuns *runs);

/* Orders the runs by tally and time, and joins those that continue one another. */
void use_runs_join(UseRuns *runs);

#endif
