/* One attempt to place one request on a fleet, and what it finds. */
#ifndef NODEGROUP_SEARCH_H
#define NODEGROUP_SEARCH_H

#include "placement/search/load_adjustments.h"
#include "request/request.h"

#include "core/fleet/room.h"

typedef enum Verdict {
    VERDICT_NO_FIT,
    VERDICT_FITS,
    VERDICT_UNDECIDED,
} Verdict;

typedef enum Wanted {
    WANT_PLACEMENT,
    WANT_GROUPS,
    WANT_VERDICT, /* Only whether the request fits. */
} Wanted;

/* What lasts through all the starts that are tried for one request. */
typedef struct SearchMemo {
    MemoryContext context;
    Span range;            /* It covers every window that will be tried. */
    List *holds;           /* The held groups that search_room has worked out. */
    int64 *steps;          /* How much of the search budget the whole call has spent. */
    struct Gauges *gauges; /* The use of caps that metering.c has worked out. */
} SearchMemo;

/*
 * Has resource-hours judged as if the windows lay anywhere from where they are to so much later.
 * The request then fits at none of those times if it is refused or, with `is_for_all`, at all of
 * them if it is placed.
 */
typedef struct WindowSlide {
    int64 start, end;
    bool is_for_all;
} WindowSlide;

typedef struct Search {
    const Fleet *fleet;
    const RequestPart *shape;
    Wanted wanted;
    Windows windows;
    Instant now;
    LoadAdjustments adjustments;
    TermList forced;     /* The rows of forced_terms. */
    Instant load_time;   /* The instant at which the adjustments are computed. */
    bool pretend_idle;   /* Search as if there were no reservation, maintenance or drained node. */
    const Mask *allowed; /* The nodes to choose from in each block, or NULL for all. */
    SearchMemo *memo;
    int depth; /* If not zero, formulas speak of the last part of `path`, and not of the shape. */
    const RequestPart *const *path;
    Turnarounds turnarounds;           /* Zeroed for a look at one instant. */
    const struct Allowance *allowance; /* NULL if no limit or pool binds. */
    const struct Metering *metering;   /* If this is set, the solver keeps within the caps. */
    WindowSlide slide;
} Search;

/* The turnarounds that a booking on this fleet would get. */
Turnarounds search_turnarounds(const Fleet *fleet);

/* Time alone can bring a start within `max_wait`, so that key never makes a request impossible. */
static inline Instant search_last_start(const Search *search, const RequestTime *time) {
    return search->pretend_idle ? INSTANT_MAX : time->last_start;
}

/* The room in the search's windows, for a part that holds `exclusive_groups`. It may be NULL. */
Room search_room(const Search *search, const TermList *exclusive_groups);

/* Returns a search whose formulas speak of the last of these parts. The path must last. */
const Search *search_for_part(const Search *search, const RequestPart *const *path, int depth);

/* Nothing from here on points into the fleet. */

typedef struct PlacedNode {
    int64 id;
    const char *name;
    int part;  /* Counted from 1. */
    int tasks; /* Zero without the key `tasks`. */
    Resources share;
    double score; /* NaN stands for NULL. */
    Jsonb *group_key;
    bool exclusive;
    TermList exclusive_groups;
    DeviceShares devices;
} PlacedNode;

/* The nodes are ordered by part, score and id. */
typedef struct Placement {
    int count;
    PlacedNode *nodes;
} Placement;

typedef struct PlacedGroup {
    Jsonb *key;
    int eligible;
    double score; /* The sum of the chosen nodes' scores, or NaN if none has one. */
    int node_count;
    const char **nodes;
} PlacedGroup;

/* The member that `wanted` names is filled if the verdict is that it fits. */
typedef struct Found {
    Placement placement;
    int group_count;
    PlacedGroup *groups; /* They are in the order of `fit`. */
} Found;

/* A copy of the node's name. */
const char *search_node_name(const Search *search, Slot slot);

/* Maps the properties to the values with these codes. */
Jsonb *search_group_key(const Search *search, const TermList *properties, const Ref *values);

#endif
