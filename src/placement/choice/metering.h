/*
 * Reduces the caps that bind one search to the budgets of a Meter, for the nodes at hand.
 * src/caps/README.md explains the reduction.
 */
#ifndef NODEGROUP_METERING_H
#define NODEGROUP_METERING_H

#include "placement/search/property_test.h"
#include "placement/search/search.h"

#include "core/caps/meter.h"
#include "core/caps/tally.h"
#include "caps/excess.h"

/* A cap that bears on the search. */
typedef struct MeteredCap {
    const Cap *cap;
    PropertyTest *tests; /* One for each rule of its `match`. */
    Ref per;
    List *quotas; /* Those that the request could add to. */

    CapBar bar;    /* Why it refuses some of the request's windows, if it does. */
    CapBar *bars;  /* For each timetable, why it keeps that off its nodes. */
    bool bars_all; /* It keeps all leaves off them. */

    /*
     * A reservation that is past a bar on time may keep as many nodes as it has. Then `bars` are
     * all BAR_NONE, and this quota counts its nodes within `barred`.
     */
    const Quota *kept_nodes;
    Spans barred;
} MeteredCap;

/* The windows of some leaves, or a slice of those. */
typedef struct Timetable {
    Spans windows;     /* Merged. Quotas charge for these. */
    Spans occurrences; /* As the request has them. Bars judge these. */
    IdList slices;     /* As in MeterPart. */
} Timetable;

typedef struct MeteredLeaf {
    const RequestPart *part;
    MeterPart metered;
} MeteredLeaf;

typedef struct Metering {
    const Search *search;
    List *leaves;     /* In the order of a placement's parts. Copies repeat theirs. */
    List *timetables; /* Each is a Timetable. The slices come last. */
    Spans windows;    /* Their union. */
    TermList held;    /* The properties whose groups some leaf holds. */
    bool shares_nodes, has_shared_leaf;
    List *caps;
    bool has_bars;      /* Some cap keeps the request off its nodes. */
    bool charges_nodes; /* It can matter to some quota which nodes are taken. */
} Metering;

/* The search must have an allowance. */
Metering *metering_begin(const Search *search);

static inline Timetable *metering_timetable(const Metering *metering, int number) {
    return list_nth(metering->timetables, number);
}

/* Whether a node can cost less because the quota already counts it at the same time. */
bool metering_minds_runs(const Metering *metering, const Quota *quota);

/*
 * The values of `per` under which the cap counts the node. A cap without `per` has the one value
 * zero. There are none if the node does not meet the cap's `match`.
 */
Codes metering_values(const Metering *metering, const MeteredCap *cap, Slot slot);

/* A quota's use under one such value. It lasts as long as the search's memo. */
typedef struct Gauge {
    int number;
    const char *key;
    const Tally *tally;
    UseProfile profile;
} Gauge;

const Gauge *metering_gauge(const Metering *metering, const Quota *quota, Ref value);

/* This is in meter_leaves.c. It sets the members from `leaves` to `has_shared_leaf`. */
void metering_list_leaves(Metering *metering);

/* These are in meter_bars.c. */

/* Sets the members about bars. */
void metering_find_bars(const Metering *metering, MeteredCap *metered);

/* The first cap that keeps a timetable off the node, or NULL. */
const MeteredCap *metering_bar(const Metering *metering, Slot slot, int timetable);

/* Whether the meter must charge for bars, since closing the barred nodes is not enough. */
static inline bool metering_charges_bars(const Metering *metering) {
    return metering->has_bars && (metering->held.count || metering->search->shape->is_repair);
}

/* The nodes that the search allows, without those that are barred. */
const Mask *metering_open_nodes(const Metering *metering);

/* The rest is in meter_build.c. */

/* Whether a cap on all nodes refuses even the least that the request could take. */
bool metering_refuses(const Metering *metering);

/* A meter whose first nodes are these. */
Meter *metering_meter(const Metering *metering, const Slot *slots, int count);

/* The first cap that the placement is past, if there is one. */
CapExcess metering_check(const Metering *metering, const Placement *placement);

#endif
