/* What a request asks for, time aside. Term names are in lower case, with aliases resolved. */
#ifndef NODEGROUP_REQUEST_PART_H
#define NODEGROUP_REQUEST_PART_H

#include "core/base/id_list.h"
#include "core/base/spans.h"
#include "core/formula/formula.h"
#include "core/values/device_shares.h"
#include "core/values/hostlist.h"
#include "core/values/rangeset.h"
#include "core/values/resources.h"

typedef enum PropertyKind {
    PROPERTY_STRING,
    PROPERTY_NUMBER,  /* Its text comes from numeric_normalize, so 1.0 is "1". */
    PROPERTY_BOOLEAN, /* Its text is "true" or "false". */
} PropertyKind;

typedef struct PropertyValue {
    PropertyKind kind;
    int length;
    const char *text; /* It need not end with a NUL. */
} PropertyValue;

/* The names are distinct, and in byte order. */
typedef struct TermList {
    int count;
    const char **names;
} TermList;

/* For qsort, on items that begin with the name of a term. */
int term_name_compare(const void *a, const void *b);

/* Sorts the names in place, and drops those that repeat. */
TermList term_list_of(const char **names, int count);

bool term_lists_equal(const TermList *a, const TermList *b);

typedef struct MatchRule {
    const char *property;
    int count;
    PropertyValue *values;
} MatchRule;

/* What the devices of one resource that are taken on a node must meet. */
typedef struct DeviceRule {
    const char *term;
    int match_count;
    MatchRule *matches;
    TermList same;
} DeviceRule;

/* The devices that a reservation which is being changed has on one node. */
typedef struct HeldDevices {
    int64_t node;
    DeviceShares devices;
} HeldDevices;

typedef struct RequestFormula {
    const Formula *compiled; /* NULL if the key is absent. */
    const char *text;
    const char *key;
} RequestFormula;

/* The amounts of one resource that would do. None is negative. */
typedef struct Demand {
    const char *term;
    RangeSet amounts;
} Demand;

/* The items are in term order. A part that is not `given` any share takes its nodes whole. */
typedef struct Demands {
    bool given;
    int count;
    Demand *items;
} Demands;

/* Returns NULL if the term is not asked for. */
const Demand *demands_find(const Demands *demands, const char *term);

typedef struct PropertyLimit {
    const char *property;
    int limit;
} PropertyLimit;

typedef struct PropertyLimits {
    int count;
    PropertyLimit *items;
} PropertyLimits;

typedef enum NodeCount {
    NODES_OPEN,  /* The number follows from `total`, `tasks` or `parts`. */
    NODES_AMONG, /* The number is a member of `nodes`, and none of those is below one. */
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
    Hostlist *hosts;       /* NULL if the key is absent. */
    bool takes_every_host; /* `nodes` was "listed", and is now the number of hosts. */

    int device_rule_count;
    DeviceRule *device_rules;

    Demands per_node, total;
    int tasks; /* Zero if the key is absent. */
    Resources per_task;
    bool whole;     /* It has no `parts`, `per_node`, `total` or `tasks`. */
    bool exclusive; /* It is also set by `whole` and by `exclusive_groups`. */
    TermList exclusive_groups;

    Resources pooled; /* The outermost part takes this of the pools, once for all its nodes. */

    const int64_t *grace; /* In microseconds, or NULL unless the outermost part is preemptible. */
    bool preempts;

    RequestFormula rank; /* The outermost part falls back on nodegroup.default_rank. */
    Fit fit;
    bool prefer_most;

    PropertyLimits max_per, max_groups;
    const char *compact; /* NULL if the key is absent. */
    bool balance;

    int copies; /* At least 1. */
    int part_count;
    struct RequestPart *parts;
    bool share_nodes;
    TermList apart;

    /* In a repair, the part whose lost share this one asks for. Otherwise NULL. */
    const struct RequestPart *written;
    /* The outermost part of a repair, and a leaf in it that stands for nodes which stay. */
    bool is_repair, is_booked;
    /* In a repair, the times at which this part needs room. NULL stands for the search's. */
    const Spans *windows;
    /*
     * In an amendment, the nodes that the part holds and may keep, in ascending order. They are
     * known to meet its rules on single nodes, and are taken before any other. The outermost part
     * lists those of all its leaves.
     */
    IdList kept;
    /* In a repair, the tasks that each node's share is made of. `written` says what one takes. */
    int tasks_per_node;
    /*
     * In an amendment, the devices that a leaf has and prefers, in the order of the nodes. In a
     * repair, the outermost part lists those that stay where they are, and that no leaf can have.
     */
    int held_count;
    HeldDevices *held;
} RequestPart;

/* Returns the properties whose groups a part holds. `path` is the part and those around it. */
TermList request_held_groups(const RequestPart *const *path, int depth);

/*
 * A leaf is a part without parts, and a placement numbers the leaves from 1. This counts those in
 * one copy of the part, with each inner copy on its own.
 */
int request_leaf_count(const RequestPart *part);

/* Writes the parts from the outermost to the leaf of that number, and counts them. 0 for none. */
int request_leaf_path(const RequestPart *part, int number, const RequestPart **path);

#endif
