/*
 * What is used of the caps. A session counts a quota when it first needs it, and from then on
 * follows the index's change log, so that a booking costs the same however much else is booked.
 * README.md has the argument for why the result equals a scan under the snapshot.
 */
#ifndef NODEGROUP_COUNTS_H
#define NODEGROUP_COUNTS_H

#include "caps/uses.h"

#include "core/caps/node_use.h"
#include "index/log/changes.h"
#include "index/log/frontier.h"

/* The tallies of one quota, for one owner if its scope is `each`. */
typedef struct Counter {
    const Quota *quota;
    int owner;
    int number;     /* In the order in which they were first asked for. */
    NameTable keys; /* As cap_keys_of gives them. */
    List *tallies;  /* One for each key. */
} Counter;

/* Another node whose count depends on an allocation of this one. */
typedef struct Dependent {
    int64 node;
    Span during;
} Dependent;

typedef struct CountedNode {
    UseRuns runs;
    int dependent_count, dependent_capacity;
    Dependent *dependents;
} CountedNode;

typedef struct Counts {
    MemoryContext context;
    Caps *caps;
    uint64 caps_version;
    uint64 version; /* It changes whenever a count may have, and never repeats. */
    bool is_valid;  /* False while it changes, and if the log cannot be followed. */
    Instant origin; /* That of the tallies. */
    Instant since;  /* No counter counts an earlier time. */

    TablesIdentity identity;
    Frontier *frontier;
    Changes own;        /* This transaction's changes that have been counted. */
    uint64 transaction; /* The one that made them. */

    KeyTable counter_keys;
    List *counters;
    int loaded_count; /* So many of the counters are counted. */

    KeyTable node_keys;
    size_t node_capacity;
    CountedNode *nodes;
} Counts;

/* Brings the session's counts to the snapshot. The result lasts as long as the transaction. */
Counts *counts_at(Caps *caps, Snapshot snapshot);

/* Finds or adds a counter. One that is new is empty until counts_load, under the same snapshot. */
Counter *counts_counter(Counts *counts, const Quota *quota, int owner);
void counts_load(Counts *counts, Snapshot snapshot);

/* Finds or adds a tally, and settles it. */
Tally *counts_tally(Counts *counts, Counter *counter, const char *key);

/* Settles all of them. After that, a FleetReader may call counts_tally for the counter. */
void counts_settle(Counts *counts, Counter *counter);

/* Returns NULL for a node that adds nothing to any tally, and never has. */
const CountedNode *counts_node(const Counts *counts, int64 id);

/* Adds what the node's uses come to within the span, in the counters from `first_counter` on. */
void counts_runs_of(Counts *counts, UseReader *reader, UsedNode *node, Span span, int first_counter,
                    UseRuns *runs);

/* Adds the nodes whose counts may depend on the node's allocations that overlap the span. */
void counts_add_dependents(const Counts *counts, int64 id, Span span, IdList *nodes);

#endif
