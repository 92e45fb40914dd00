/* What a request asks for, time aside. Term names are in lower case, with aliases resolved. */
#ifndef NODEGROUP_REQUEST_PART_H
#define NODEGROUP_REQUEST_PART_H

#include "core/formula/formula.h"
#include "core/values/hostlist.h"
#include "core/values/rangeset.h"
#include "core/values/resources.h"

typedef enum PropertyKind {
    PROPERTY_STRING,
    PROPERTY_NUMBER,  /* its text is that of numeric_normalize: 1.0 is "1" */
    PROPERTY_BOOLEAN, /* "true" or "false" */
} PropertyKind;

typedef struct PropertyValue {
    PropertyKind kind;
    int length;
    const char *text; /* not always NUL-terminated */
} PropertyValue;

/* Distinct, in byte order. */
typedef struct TermList {
    int count;
    const char **names;
} TermList;

/* Sorts the names in place, and drops those that repeat. */
TermList term_list_of(const char **names, int count);

bool term_lists_equal(const TermList *a, const TermList *b);

typedef struct MatchRule {
    const char *property;
    int count;
    PropertyValue *values;
} MatchRule;

typedef struct RequestFormula {
    const Formula *compiled; /* NULL if absent */
    const char *text;
    const char *key;
} RequestFormula;

/* No member is negative. */
typedef struct Demand {
    const char *term;
    RangeSet amounts;
} Demand;

/* In term order. `given` tells an empty share from none, which takes nodes whole. */
typedef struct Demands {
    bool given;
    int count;
    Demand *items;
} Demands;

typedef struct PropertyLimit {
    const char *property;
    int limit;
} PropertyLimit;

typedef struct PropertyLimits {
    int count;
    PropertyLimit *items;
} PropertyLimits;

typedef enum NodeCount {
    NODES_OPEN,  /* not given, beside `total`, `tasks` or `parts` */
    NODES_AMONG, /* a member of `nodes`, all of which are at least one; the default is {1} */
    NODES_ALL,
} NodeCount;

typedef enum Fit {
    FIT_TIGHTEST,
    FIT_LARGEST,
    FIT_RANK,
} Fit;

/*
 * A part holds only the keys that are written on it, and those that request_rules.h marks as
 * inherited. The rules of the parts around it bind its nodes too, but are not copied into it.
 */
typedef struct RequestPart {
    NodeCount node_count;
    RangeSet nodes;
    TermList same;

    int match_count;
    MatchRule *matches;
    int filter_count;
    RequestFormula *filters;
    Hostlist *hosts; /* NULL if absent */

    Demands per_node, total;
    int tasks; /* 0 if absent */
    Resources per_task;
    bool whole;     /* a part without parts, per_node, total or tasks */
    bool exclusive; /* also when whole, or with exclusive_groups */
    TermList exclusive_groups;

    RequestFormula rank; /* on the outermost part, nodegroup.default_rank if none is written */
    Fit fit;
    bool prefer_most;

    PropertyLimits max_per, max_groups;
    const char *compact; /* NULL if absent */
    bool balance;

    int copies; /* at least 1 */
    int part_count;
    struct RequestPart *parts;
    bool share_nodes;
    TermList apart;

    /* In a repair, the part whose lost share this one asks for. Otherwise NULL. */
    const struct RequestPart *written;
} RequestPart;

#endif
