/* What the files of the search share. shape.md introduces these terms. */
#ifndef NODEGROUP_SHAPE_MODEL_H
#define NODEGROUP_SHAPE_MODEL_H

#include "core/solver/shape.h"
#include "core/solver/shape_support.h"

#define NO_LIMIT INT32_MAX

typedef struct Part Part;
typedef struct Copy Copy;

typedef struct Term {
    const char *name;
    const Quantity *free; /* NULL in a rigid plan */
    Quantity *taken;      /* by finished leaves; NULL unless parts share nodes */
} Term;

typedef struct Property {
    const char *name;
    ShapeProperty column;
    int *tally; /* per code; all zero between uses */
} Property;

typedef struct Values {
    int count;
    const uint32_t *codes;
} Values;

typedef struct NodeList {
    int count;
    const int *nodes;
} NodeList;

/* What a leaf takes of one term. */
typedef struct Draw {
    Term *term;
    const RangeSet *per_node, *total; /* NULL if absent */
    Quantity per_task;
    bool spread;   /* the total is split freely, within per_node */
    Quantity unit; /* divides every share of a spread total */
} Draw;

/* Something that a leaf's nodes must supply between them. */
typedef struct Measure {
    enum {
        MEASURE_TASKS,
        MEASURE_TERM,
        MEASURE_BLEND, /* a weighted sum of the measures before it */
    } kind;
    int draw;
    Quantity heaviest; /* no node supplies more */
    double emphasis;   /* its weight in the blend */
} Measure;

/* max_per, max_groups and compact on one property, and how the active copy stands on them. */
typedef struct Limit {
    Property *property;
    Part *owner;
    int per_value, values;
    bool compact;
    int *nodes_at; /* per code */
    int open;      /* values in use */
    int peaks;     /* values that hold as many nodes as GOAL_PEAK allows */
    struct Covers *covers;
} Limit;

typedef struct Apart {
    Property *property;
    int *taken; /* per code: uses by the finished children of the active copy */
} Apart;

/* A part as written. One copy of it is active at a time. */
struct Part {
    const RequestPart *source;
    Part *parent;
    int child_count; /* 0 for a leaf */
    Part *children;

    bool *eligible; /* per node, in whole words; for a part with parts, to any of them */
    int eligible_count;
    const double *scores;
    bool mixed_scores; /* its leaves rank differently, and `scores` is the first one's */

    int same_count; /* without those that an outer part fixes */
    Property **same;
    const Part *kin; /* the first of the neighbours that have the same groups of the same nodes */

    /* Its own come first, then those of the parts around it. */
    int own_limits, limit_count;
    Limit **limits;
    int own_aparts, apart_count;
    Apart **aparts;

    int draw_count, measure_count;
    Draw *draws;
    Measure *measures;
    bool open_count; /* as few nodes as possible */

    /* Of the part or anything in it. */
    bool overlaps, flexible, has_all, has_whole;

    Copy *active;
    bool stale;    /* its bounds do not describe the active copy as it stands */
    int64_t blame; /* how lately it was where an attempt got stuck */
    int64_t tuned_for;
    int slot; /* scratch */
};

/* Nodes in id order, with the lists and subgroups derived from them so far. */
typedef struct Scope {
    NodeList members;
    const uint32_t *key;
    struct Derived *derived;
} Scope;

typedef struct Groups {
    int count;
    Scope *groups;
} Groups;

/* In the order in which they are settled. Each is a ceiling. */
typedef enum Goal {
    GOAL_VALUES, /* of the `compact` property */
    GOAL_PEAK,   /* nodes on one such value */
    GOAL_PEAKS,  /* values with that many */
    GOAL_NODES,
    GOAL_COUNT,
} Goal;

/* One copy of a part. Copies are stored outermost first, in written order. */
struct Copy {
    Part *part;
    Copy *parent;
    Copy *end; /* just past all that it contains */
    int child_count;
    Copy **children; /* in the order of this attempt */

    /* What `prefer` has left of the range sets: the nodes, then one per draw. */
    QuantityRange *windows;

    /* These follow from the windows. */
    int least, most; /* distinct nodes */
    Quantity *bases; /* per draw: what each node gives at least, tasks aside */
    Quantity *needs; /* per measure */
    bool raised;     /* an eligible node may lack room for the bases */

    bool pooled;      /* its nodes count towards "fewest nodes" over all parts */
    int pooled_after; /* what later pooled leaves take at least */
    bool loose;       /* takes every node, and keeps those that get a share */

    Scope *scope;
    NodeList list; /* a leaf's candidates, in the order of this attempt */
    int levels[GOAL_COUNT];
    int first_use, held, refuted;
};

/* A node that a leaf has taken. */
typedef struct Use {
    Copy *leaf;
    int node;
    int position; /* in the leaf's list */
    int previous; /* the node's use before this one, or -1 */
    int tasks;
} Use;

/* The measures of a placement, goal by goal; GOAL_NODES counts the pooled leaves' nodes. */
typedef struct Levels {
    int of[GOAL_COUNT];
} Levels;

typedef struct Attempt {
    bool greedy;   /* gives up rather than go back on a node or a goal */
    bool ranked;   /* tries nodes in the request's order, not the most promising first */
    bool goals;    /* settles the goals of each part on the way */
    bool deferred; /* leaves tasks and totals unsplit until all nodes are chosen */
    bool blamed;   /* starts with the parts on which earlier attempts got stuck */
    Levels ceilings;
    int64_t allowance;
} Attempt;

typedef struct Plan {
    const ShapeFleet *fleet;
    ShapeBudget *budget;
    Part *root;
    int term_count, term_capacity, property_count, property_capacity;
    Term **terms;
    Property **properties;
    int copy_count, leaf_count;
    Copy *copies;
    int share_width; /* the most draws of any leaf */
    bool rigid;      /* each node gives one fixed share at most, so being eligible is room enough */
    bool entangled;  /* how one leaf splits its tasks or total may matter to a later one */
    int pooled_least;
    int64_t group_serial, attempt_serial;

    Attempt attempt;
    int64_t spent, next_interrupt_check;
    bool stopped; /* every step is being undone */
    bool inexact; /* something was left untried, so failure proves nothing */
    Bump memory;  /* lasts for one attempt */
    Bump scratch;

    int use_count, use_capacity, pooled_uses;
    Use *uses;
    Quantity *shares; /* share_width per use */
    int *last_use;    /* per node, from 1; NULL without parts */
    int *barred;      /* per node: reasons why the active leaf may not share it */

    struct Bounds *bounds;
    int values_wanted; /* a lower bound on GOAL_VALUES, left by bounds that failed */
    struct Symmetry *symmetry;
    double *sort_keys; /* per node; scratch */
} Plan;

/* What a successful attempt found. */
typedef struct Outcome {
    bool wants_placement;
    ShapePlacement placement;
    Levels levels;
    Quantity *values; /* if not NULL: per copy, what it took of each window */
} Outcome;

static inline int shape_window_count(const Plan *plan) {
    return plan->share_width + 1;
}

static inline Values shape_values(const Property *property, int node) {
    const ShapeProperty *column = &property->column;
    if (!column->first)
        return (Values){column->codes[node] != 0, &column->codes[node]};
    return (Values){(int)(column->first[node + 1] - column->first[node]),
                    &column->codes[column->first[node]]};
}

static inline Quantity shape_room(const Term *term, int node) {
    if (!term->free)
        return QUANTITY_MAX;
    return term->taken ? term->free[node] - term->taken[node] : term->free[node];
}

static inline Quantity *shape_shares_of(const Plan *plan, int use) {
    return &plan->shares[(size_t)use * plan->share_width];
}

/* For amounts that are not negative. Wide division is slow, and seldom needed. */
static inline Quantity shape_divide(Quantity a, Quantity b) {
    return (a | b) >> 63 ? a / b : (Quantity)((uint64_t)a / (uint64_t)b);
}

static inline Quantity shape_divide_up(Quantity a, Quantity b) {
    return shape_divide(a + b - 1, b);
}

static inline Quantity shape_highest(const RangeSet *set) {
    return set->ranges[set->count - 1].high;
}

/* Counts work. False once the attempt has to stop. */
static inline bool shape_spend(Plan *plan, int64_t steps) {
    plan->spent += steps;
    if (plan->spent > plan->next_interrupt_check) {
        plan->next_interrupt_check = plan->spent + 10000;
        ng_check_interrupts();
    }
    if (plan->spent > plan->attempt.allowance)
        plan->stopped = true;
    return !plan->stopped;
}

/* shape_plan.c */
Plan *shape_plan(const RequestPart *request, const ShapeFleet *fleet, ShapeBudget *budget);
void shape_open_windows(Plan *plan);
bool shape_alike(const Copy *a, const Copy *b);

/* shape_demand.c: what a leaf asks of its nodes. */
bool shape_derive_demands(Plan *plan); /* false if the windows contradict the rules */
Quantity shape_weight(const Copy *leaf, int measure, int node);
Quantity shape_heaviest(const Copy *leaf, int measure);
int shape_count_at_least(const Copy *leaf, int count); /* NO_LIMIT if none is allowed */
int shape_most_nodes(const Plan *plan, const Copy *leaf);
bool shape_total_at_least(const Copy *leaf, int draw, Quantity bound, Quantity *total);
void shape_tune_blend(Plan *plan, Copy *leaf, NodeList list);

/* shape_scope.c: groups, and the order of nodes. */
Groups shape_split(Bump *memory, Property *property, NodeList list);
Groups shape_partition(const Plan *plan, Bump *memory, const Part *part, NodeList list);
const Groups *shape_subgroups(Plan *plan, Scope *scope, const Copy *copy);
NodeList shape_candidates(Plan *plan, Scope *scope, Copy *leaf);
ShapeScore shape_lowest_score(Plan *plan, const double *scores, NodeList list, int count);

typedef struct Standing {
    const uint32_t *key;
    int eligible;
    ShapeScore score;
} Standing;

int shape_compare_fit(const Plan *plan, const Part *part, const Standing *a, const Standing *b);
int *shape_fit_order(Plan *plan, Bump *memory, const Part *part, const Standing *standings,
                     int count);

/* shape_state.c: the rules, against the nodes taken so far. */
void shape_take(Plan *plan, Copy *leaf, int position);
void shape_untake(Plan *plan);
void shape_leave(Plan *plan, Copy *copy, int sign); /* -1 undoes 1 */

/* shape_bounds.c: proofs that a choice leads nowhere. */
bool shape_bounds_hold(Plan *plan, Copy *copy, int from);
bool shape_bounds_accept(Plan *plan, Copy *leaf, int node); /* if so, it must be taken */
bool shape_bounds_met(const Plan *plan, const Copy *leaf);
void shape_bounds_narrow(Plan *plan, Copy *leaf);

/* shape_outlook.c: whether the children from `first` on could still all be placed. */
bool shape_outlook(Plan *plan, Copy *parent, int first);

/* shape_symmetry.c */
void shape_symmetry_start(Plan *plan, NodeList nodes);
NodeList shape_symmetry_thin(Plan *plan, NodeList list);
void shape_refute(Plan *plan, Copy *leaf, int node);
void shape_forget_refuted(Plan *plan, Copy *leaf, int beyond_depth);
bool shape_is_refuted(const Plan *plan, const Copy *leaf, int node);
bool shape_is_dead_end(Plan *plan, const Copy *next);
void shape_note_dead_end(Plan *plan, const Copy *next);

/* shape_shares.c and shape_joint.c: how much each chosen node gives. */
bool shape_split_shares(Plan *plan, Copy *leaf);
bool shape_raise_least(Plan *plan, Copy *leaf);
void shape_reserve_least(Plan *plan, const Copy *leaf);
bool shape_gets_nothing(const Plan *plan, int use);
bool shape_split_jointly(Plan *plan, bool keep); /* or only tell whether it can be done */

/* shape_fill.c: the leaf's first set of nodes from a position on, and its next. */
bool shape_fill_first(Plan *plan, Copy *leaf, int from);
bool shape_fill_next(Plan *plan, Copy *leaf);

/* shape_steps.c and shape_attempt.c */
typedef struct Step {
    enum {
        STEP_ENTER,
        STEP_GROUP,
        STEP_GOAL,
        STEP_FILL,
        STEP_LEAVE,
    } kind;
    Copy *copy;
    Goal goal;
    int sibling;       /* its copy's place among the children */
    int twin_distance; /* back to the same step of an identical copy, or 0 */
    int twin_lead;     /* steps of that copy before this one */
    int choice;
    bool has_failed;
} Step;

Step *shape_lay_steps(Plan *plan, int *count);
ShapeVerdict shape_attempt(Plan *plan, const Scope *group, Attempt attempt, Outcome *outcome);

/* shape_shortlist.c: some of the group's nodes, among which its best placement lies. */
NodeList shape_shortlist(Plan *plan, Bump *memory, NodeList group);

/* shape_result.c */
void shape_record(Plan *plan, Outcome *outcome);
void shape_discard(ShapePlacement *placement);

/* shape_solve.c: all attempts on one outer group. */
ShapeVerdict shape_solve(Plan *plan, const Scope *group, Outcome *outcome);
ShapeVerdict shape_solve_any(Plan *plan, Groups groups, Outcome *outcome);

/* shape_prefer.c: narrows each window to the best value that any of the groups allows. */
typedef struct Preferences Preferences;
Preferences *shape_preferences(Plan *plan); /* NULL without range sets */
ShapeVerdict shape_settle(Plan *plan, Preferences *all, Groups groups);

/* One number per range set, lower where the settled value is better. */
Quantity *shape_settled_ranks(Bump *memory, const Preferences *all, int *count);

#endif
