/* The search for a placement of any shape, in one window. README.md explains how it works. */
#ifndef NODEGROUP_SHAPE_H
#define NODEGROUP_SHAPE_H

#include "core/caps/meter.h"

/*
 * The values of one property, as codes from 1 to below `code_limit`. Without `first`, a node's
 * only code is codes[node], 0 if it has none. With it, a node's distinct codes run from
 * codes[first[node]] to before codes[first[node + 1]].
 */
typedef struct ShapeProperty {
    const uint32_t *codes;
    const uint32_t *first;
    uint32_t code_limit;
    bool everywhere; /* every node is known to have a value */
} ShapeProperty;

typedef struct ShapeCandidates {
    const bool *passes;   /* availability, match, filter, hosts and exclusive; NULL if all do */
    const double *scores; /* NaN for NULL; NULL without a rank. Share one array where you can. */
} ShapeCandidates;

typedef enum ShapeVerdict {
    SHAPE_NO_FIT,
    SHAPE_FITS,
    SHAPE_UNDECIDED,
} ShapeVerdict;

/* What one leaf takes of one term on one node. */
typedef struct ShapeDeviceUse {
    const RequestPart *leaf;
    int tasks;
    Quantity amount; /* The tasks' included. */
} ShapeDeviceUse;

/* What the search must know of the terms that some nodes have as devices. */
typedef struct ShapeDevices {
    /* Flags the nodes that have the term as devices. It returns NULL if none has. */
    const bool *(*nodes)(void *state, const char *term);

    /* Lowers a copy of the free amounts to what the leaf, if alone, could take of each node. */
    void (*lower)(void *state, const RequestPart *leaf, const char *term, Quantity *amounts);

    /* Whether the node's devices can serve all these uses. It adds its work to `steps`. */
    ShapeVerdict (*fit)(void *state, int node, const char *term, const ShapeDeviceUse *uses,
                        int count, int64_t *steps);

    /* A hash that is equal for two nodes only if `fit` cannot tell them apart. */
    uint64_t (*kind)(void *state, int node);
} ShapeDevices;

/*
 * The limits and pools that a placement must keep within. The meter's first nodes are the fleet's.
 */
typedef struct ShapeCaps {
    Meter *meter; /* NULL if there are none. */
    const MeterPart *(*part)(const void *state, const RequestPart *leaf);
    const void *state;
} ShapeCaps;

/* Nodes are numbered from 0 in id order. Arrays are asked for once and must outlast the search. */
typedef struct ShapeFleet {
    int node_count;
    ShapeCaps caps;
    void *state;
    const Quantity *(*free_amounts)(void *state, const char *term);
    ShapeProperty (*property)(void *state, const char *name);

    /*
     * Describes the nodes for a leaf, given the path from the outermost part to it. A node passes
     * only if it has the least of the leaf's per_node free.
     */
    ShapeCandidates (*candidates)(void *state, const RequestPart *const *path, int length);

    /* Orders two values of a property by their text, and with `kinds` also "1" before 1. */
    int (*compare)(void *state, const char *property, uint32_t a, uint32_t b, bool kinds);

    /* Allocates working memory that the search never frees. NULL stands for ng_alloc. */
    void *(*alloc)(size_t size);

    const ShapeDevices *devices; /* NULL if devices do not matter to any leaf. */
} ShapeFleet;

/* The steps that are left, shared by all the searches for one request. Greedy attempts are free. */
typedef struct ShapeBudget {
    int64_t deciding;  /* When these run out, the verdict is undecided. */
    int64_t improving; /* When these run out, the best placement so far is the answer. */
} ShapeBudget;

#define SHAPE_DEFAULT_STEPS 30000000

static inline ShapeBudget shape_budget(int64_t steps) {
    return (ShapeBudget){.deciding = steps, .improving = steps / 3};
}

typedef struct ShapeValue {
    const char *property;
    uint32_t code;
} ShapeValue;

typedef struct ShapeKey {
    int count;
    ShapeValue *values;
} ShapeKey;

typedef struct ShapeRow {
    int node;
    int tasks; /* 0 if the part has none */
    double score;
    Resources share; /* empty if the node is taken whole */
} ShapeRow;

/* What one copy of a part without parts takes. */
typedef struct ShapePiece {
    const RequestPart *part;
    ShapeKey key; /* the `same` values of this part and those around it */
    int row_count;
    ShapeRow *rows; /* by score, then node */
} ShapePiece;

typedef struct ShapeScore {
    int nulls;
    double sum; /* of the others, added in ascending order */
} ShapeScore;

typedef struct ShapePlacement {
    ShapeKey key; /* of the outermost `same` */
    int eligible; /* nodes of the group that some part could take */
    ShapeScore score;
    int piece_count;
    ShapePiece *pieces; /* in written order, copies expanded */
} ShapePlacement;

typedef enum ShapeQuestion {
    SHAPE_ANY,   /* only the verdict */
    SHAPE_BEST,  /* one placement */
    SHAPE_EVERY, /* one per outer group that could serve, best first */
} ShapeQuestion;

typedef struct ShapeAnswer {
    ShapeVerdict verdict;
    int count; /* 0 unless it fits */
    ShapePlacement *placements;
} ShapeAnswer;

/* Never frees its working memory, so the caller should run it in memory of its own. */
ShapeAnswer shape_search(const RequestPart *request, const ShapeFleet *fleet,
                         ShapeQuestion question, ShapeBudget *budget);

/*
 * The search drops nodes that the best placement cannot use. A caller may find those out first, and
 * so spare itself their copies, if the request has no `same` and no cap or device binds it.
 */

/* Whether a part has tasks with `compact`, and no other rule on its nodes together. */
bool shape_is_compact_tasks(const RequestPart *part);

/*
 * For such a request, lists the nodes that are worth keeping, and returns how many. The property
 * must be an array on no node. `weights` says how many tasks fit on each, and is overwritten.
 */
int shape_narrow_compact_tasks(const RequestPart *request, const ShapeFleet *fleet, int *weights,
                               const int **kept);

/* Whether a part has a total of several terms, and no other rule on its nodes together. */
bool shape_is_bare_total(const RequestPart *part);

/* How many nodes, the first in the request's order, make a good sample of so many. */
int shape_dominance_sample(int node_count);

/*
 * For such a request, returns an amount for each term of the total, or NULL. A node after the
 * sample is worth keeping only if it has more than that of some term.
 */
const Quantity *shape_dominance_floors(const RequestPart *request, const ShapeFleet *sample);

#endif
