/* The counts as they would be if some nodes were used otherwise. The counts stay as they are. */
#ifndef NODEGROUP_SUPPOSED_H
#define NODEGROUP_SUPPOSED_H

#include "caps/counts.h"

#include "index/copies/endings.h"

typedef struct SupposedNode {
    UsedNode node;
    UseRuns runs;
    bool is_stale; /* Its uses have changed since `runs` was worked out. */
} SupposedNode;

/* It stays true for as long as the counts keep their version. */
typedef struct Supposed {
    MemoryContext context;
    Counts *counts;
    uint64 version;
    Span span;            /* Outside this, nothing differs. */
    int counter_count;    /* So many counters are worked out for the nodes that are not stale. */
    size_t booking_count; /* For the caller: how many of a scenario's bookings it has added. */

    const Endings *endings; /* The caller sets it, and reads the nodes again on which it changes. */
    size_t endings_seen;    /* For the caller, as for endings_follow. */

    KeyTable node_keys, tally_keys;
    List *nodes, *stale;
    List *differences; /* A Tally for each of `tally_keys`. */
} Supposed;

/* It lives in a context of its own, below the current one. */
Supposed *supposed_create(Counts *counts, Span span);

/*
 * Takes a node, and those that depend on it, as the reader sees them. Of the released reservations,
 * which are in ascending order, all uses are left out. Nodes that were taken before keep
 * their uses, and are counted again.
 */
void supposed_read(Supposed *supposed, UseReader *reader, int64 id, const IdList *released);

/* Adds the uses of rows, which must last. The other uses of their nodes are read as above. */
void supposed_add(Supposed *supposed, UseReader *reader, const Allocations *rows,
                  const Owned *owned, const IdList *released);

/*
 * A job that has overrun keeps what it has, but no row says so and the counts lack it. The first
 * adds those of overruns_read. The second gives the counts with only these added, or NULL for none.
 */
void supposed_add_overruns(Supposed *supposed, UseReader *reader, const Allocations *overruns,
                           const IdList *released);
Supposed *supposed_overruns(Counts *counts, Snapshot snapshot);

/* Works out the differences, for the counters that are loaded. */
void supposed_count(Supposed *supposed, UseReader *reader);

/* The tally as it would be. `supposed` may be NULL, here and below. */
UseLevels supposed_levels(const Supposed *supposed, const Tally *tally);

/* What the node adds to the tallies within the span. */
UseRuns supposed_runs(const Supposed *supposed, const Counts *counts, int64 id);

#endif
