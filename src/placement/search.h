/* One attempt to place one request on a fleet, and what it finds. */
#ifndef NODEGROUP_SEARCH_H
#define NODEGROUP_SEARCH_H

#include "placement/load_adjustments.h"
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
    WANT_VERDICT, /* only whether it fits */
} Wanted;

/* What lasts through all the starts that are tried for one request. */
typedef struct SearchMemo {
    MemoryContext context;
    Span range;      /* holds every window that will be tried */
    List *holds;     /* see search_room */
    int64 *steps;    /* of the search budget that the whole call has spent */
    bool *cut_short; /* unless NULL, searches are brief, and one that needs longer sets this */
} SearchMemo;

typedef struct Search {
    const Fleet *fleet;
    const RequestPart *shape;
    Wanted wanted;
    Windows windows;
    Instant now;
    LoadAdjustments adjustments;
    TermList forced;     /* The rows of forced_terms. */
    Instant load_time;   /* when the adjustments are taken */
    bool pretend_idle;   /* as if there were no reservation, maintenance or drained node */
    const Mask *allowed; /* for each block, the nodes to choose from; NULL for all */
    SearchMemo *memo;
} Search;

/* Room in the search's windows, for a part that would hold the groups `exclusive_groups` (or NULL).
 */
Room search_room(const Search *search, const TermList *exclusive_groups);

/* Nothing from here on points into the fleet. */

typedef struct PlacedNode {
    int64 id;
    const char *name;
    int part;  /* from 1 */
    int tasks; /* 0 without the key `tasks` */
    Resources share;
    double score; /* NaN for NULL */
    Jsonb *group_key;
    bool exclusive;
    TermList exclusive_groups;
} PlacedNode;

/* Ordered by part, score and id. */
typedef struct Placement {
    int count;
    PlacedNode *nodes;
} Placement;

typedef struct PlacedGroup {
    Jsonb *key;
    int eligible;
    double score; /* the sum of the chosen nodes' scores; NaN if none has one */
    int node_count;
    const char **nodes;
} PlacedGroup;

/* The member that `wanted` names is filled if the verdict is that it fits. */
typedef struct Found {
    Placement placement;
    int group_count;
    PlacedGroup *groups; /* in the order of `fit` */
} Found;

/* A copy of the node's name. */
const char *search_node_name(const Search *search, Slot slot);

/* Maps the properties to the values with these codes. */
Jsonb *search_group_key(const Search *search, const TermList *properties, const Ref *values);

#endif
