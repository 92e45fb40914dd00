/* The data and functions that the files of the search share. README.md introduces the terms. */
#ifndef NODEGROUP_SHAPE_MODEL_H
#define NODEGROUP_SHAPE_MODEL_H

#include "core/solver/shape.h"
#include "core/solver/shape_support.h"

#define NO_LIMIT INT32_MAX

typedef struct Part Part;
typedef struct Copy Copy;

/* A resource that the request names. */
typedef struct Term {
    const char *name;
    const Quantity *free;    /* Per node. NULL if the plan's shares are fixed. */
    Quantity *taken;         /* Per node, by finished leaves. NULL unless parts share nodes. */
    const bool *has_devices; /* Per node. NULL if none has, or if the plan's shares are fixed. */
} Term;

/* A property that the request names. */
typedef struct Property {
    const char *name;
    ShapeProperty column;
    int *tally; /* Scratch, per code. It is all zero between uses. */
} Property;

/* The codes of one node's values of a property. */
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
    const Quantity *free; /* The term's, but no more than the devices could give to this leaf. */
    const RangeSet *per_node, *total; /* NULL if absent. */
    Quantity per_task;
    bool spread;   /* The total may be split in any way that per_node allows. */
    Quantity unit; /* Every share of a spread total is a multiple of this. */
} Draw;

/* A covering constraint: the weights of a leaf's nodes must add up to what the leaf needs. */
typedef struct Requirement {
    enum {
        REQUIRE_TASKS,     /* A node's weight is the number of tasks that fit on it. */
        REQUIRE_TERM,      /* It is what the node can give to the total of `draw`. */
        REQUIRE_SURROGATE, /* It is a weighted sum of its weights in the requirements before. */
    } kind;
    int draw;
    Quantity heaviest; /* No node has a greater weight. */
    double multiplier; /* Its factor in the surrogate. */
} Requirement;

/* A part's max_per, max_groups and compact on one property, with its active copy's counters. */
typedef struct Limit {
    Property *property;
    Part *owner;
    int per_value, values; /* max_per and max_groups, or NO_LIMIT. */
    bool compact;
    int *nodes_at; /* Per code, the nodes taken. */
    int open;      /* The number of values in use. */
    int peaks;     /* The number of values that hold as many nodes as GOAL_PEAK allows. */
    struct ValueBounds *value_bounds;
} Limit;

typedef struct Apart {
    Property *property;
    int *taken; /* Per code, the uses by the finished children of the active copy. */
} Apart;

/* A part as written. One copy of it is active at a time. */
struct Part {
    const RequestPart *source;
    Part *parent;
    int child_count; /* A leaf has none. */
    Part *children;

    bool *eligible; /* Per node, padded to whole words. With children, eligible for any of them. */
    int eligible_count;
    const double *scores;
    bool mixed_scores; /* Its leaves rank differently, and `scores` is the first one's. */

    int same_count; /* This leaves out the properties that an outer part fixes. */
    Property **same;
    const Part *groups_like; /* The first of a run of siblings with the same nodes and `same`. */

    /* Its own come first, then those of the parts around it. */
    int own_limits, limit_count;
    Limit **limits;
    int own_aparts, apart_count;
    Apart **aparts;

    int draw_count, requirement_count;
    Draw *draws;
    Requirement *requirements;
    bool open_count; /* It gives no number of nodes, and takes as few as possible. */

    /* Each is true if it holds for the part or for any part within it. */
    bool overlaps;  /* Its children may share nodes. */
    bool flexible;  /* It has tasks or a total to split among its nodes. */
    bool has_all;   /* It asks for "all" nodes. */
    bool has_whole; /* It takes its nodes whole. */

    Copy *active;
    bool stale;            /* Its bounds must be rebuilt before they are used. */
    int64_t last_conflict; /* The latest attempt that got stuck in this part. */
    int64_t tuned_for;     /* The group for which its surrogate was last tuned. */
    int slot;              /* Scratch. */
};

/* The nodes of a group in id order, with a cache of the lists and subgroups made from them. */
typedef struct NodeScope {
    NodeList members;
    const uint32_t *key;
    struct Derived *derived;
} NodeScope;

typedef struct Groups {
    int count;
    NodeScope *groups;
} Groups;

/* The objectives, which are minimized in this order. The search holds each under a ceiling. */
typedef enum Goal {
    GOAL_VALUES, /* The number of values of the `compact` property. */
    GOAL_PEAK,   /* The most nodes on one such value. */
    GOAL_PEAKS,  /* The number of values with that many. */
    GOAL_NODES,
    GOAL_COUNT,
} Goal;

/* One copy of a part. Copies are stored outermost first, in written order. */
struct Copy {
    Part *part;
    Copy *parent;
    Copy *end; /* Just past the last copy that it contains. */
    int child_count;
    Copy **children; /* In the order of this attempt. */

    /* What `prefer` has left of each range set: first the node count, then one for each draw. */
    QuantityRange *domains;

    /* shape_derive_demands works these out from the domains. */
    int least, most; /* The number of distinct nodes. */
    Quantity *bases; /* Per draw, what each node gives at least, apart from its tasks. */
    Quantity *needs; /* Per requirement. */
    bool raised;     /* A base is above its least, so an eligible node may lack room for it. */

    bool pooled;      /* Its nodes count towards one GOAL_NODES for the whole request. */
    int pooled_after; /* The least that later pooled leaves take. */
    bool loose;       /* It takes every node that it may, and keeps those that get a share. */

    NodeScope *scope;
    NodeScope *guide;       /* The nodes that a guided attempt gives a leaf. */
    NodeList list;          /* A leaf's candidates, in the order of this attempt. */
    int levels[GOAL_COUNT]; /* The ceilings that its goals have been given. */
    int first_use;          /* Where its uses begin in the plan's stack. */
    int held;               /* The distinct nodes that it has taken. */
    int refuted;            /* The kinds of node that it may not take next. */
};

/* A node that a leaf has taken. */
typedef struct Use {
    Copy *leaf;
    int node;
    int position; /* In the leaf's list. */
    int previous; /* The node's use before this one, or -1. */
    int tasks;
} Use;

/* A value for each goal. */
typedef struct Levels {
    int of[GOAL_COUNT];
} Levels;

/* How one depth-first search is run. */
typedef struct ShapeAttempt {
    bool greedy;          /* It stops where it would have to backtrack over a node or a goal. */
    bool guided;          /* It tries only the nodes that an integer program has chosen. */
    bool ranked;          /* It tries nodes in the request's order, not the most promising first. */
    bool goals;           /* It minimizes the goals of each part as it comes to that part. */
    bool deferred;        /* It splits the tasks and totals of all leaves jointly. */
    bool conflicts_first; /* It starts with the parts in which earlier attempts got stuck. */
    Levels ceilings;
    int64_t allowance; /* The steps that it may take. */
} ShapeAttempt;

/* The compiled request, and the whole state of the search. */
typedef struct Plan {
    const ShapeFleet *fleet;
    ShapeBudget *budget;
    Part *root;
    int term_count, term_capacity, property_count, property_capacity;
    Term **terms;
    Property **properties;
    int copy_count, leaf_count;
    Copy *copies;
    int share_width;       /* The most draws of any leaf. */
    bool shares_are_fixed; /* A node gives at most one fixed share, so any eligible one has room. */
    bool coupled;          /* How one leaf splits its tasks or total may matter to a later one. */
    bool checks_devices;   /* Draw.free is only a bound, so shape_devices.c has the last word. */
    int pooled_least;
    int64_t group_serial, attempt_serial;

    ShapeAttempt attempt;
    int64_t spent, next_interrupt_check;
    bool stopped; /* The attempt is over, and is only undoing its steps. */
    bool inexact; /* Something was left untried, so a failure proves nothing. */
    Bump memory;  /* Lasts for one attempt. */
    Bump scratch;
    Bump lasting; /* Nothing in it is given back. */

    /* The stack of the nodes taken so far. */
    int use_count, use_capacity, pooled_uses;
    Use *uses;
    Quantity *shares; /* share_width amounts for each use. */
    int *last_use;    /* Per node, its latest use plus one. NULL if the request has no parts. */
    int *barred;      /* Per node, how many finished copies forbid taking it again. */

    struct CapState *caps; /* NULL if no limit or pool binds. */
    struct Bounds *bounds;
    int values_wanted; /* A lower bound on GOAL_VALUES, set when a value bound fails. */
    struct Symmetry *symmetry;
    double *sort_keys; /* Scratch, per node. */
} Plan;

/* What a successful attempt found. */
typedef struct Solution {
    bool wants_placement;
    ShapePlacement placement;
    Levels levels;
    Quantity *values; /* If not NULL, receives the value that each copy took from each domain. */
} Solution;

/* An array with an element for each node, which lasts as long as the plan. It is not zeroed. */
#define PER_NODE_NEW(plan, type) BUMP_NEW(&(plan)->lasting, type, (plan)->fleet->node_count)
#define PER_NODE_ZERO(plan, type) BUMP_ZERO(&(plan)->lasting, type, (plan)->fleet->node_count)

static inline int shape_domain_count(const Plan *plan) {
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

static inline Quantity shape_draw_room(const Draw *draw, int node) {
    Quantity room = shape_room(draw->term, node);
    return draw->free != draw->term->free ? NG_MIN(room, draw->free[node]) : room;
}

/* Whether it is a total that nodes with devices give in whole ones. */
static inline bool shape_splits_whole(const Draw *draw) {
    return draw->spread && !draw->per_node && draw->term->has_devices;
}

static inline Quantity *shape_shares_of(const Plan *plan, int use) {
    return &plan->shares[(size_t)use * plan->share_width];
}

/*
 * Divides amounts that are not negative. Integer division is slow, and below 2^52 a quotient of
 * doubles never rounds up to a whole number.
 */
static inline Quantity shape_divide(Quantity a, Quantity b) {
    return (a | b) >> 52 ? a / b : (int64_t)((double)(int64_t)a / (double)(int64_t)b);
}

static inline Quantity shape_divide_up(Quantity a, Quantity b) {
    return shape_divide(a + b - 1, b);
}

static inline double shape_to_double(Quantity amount) {
    return amount >> 63 ? (double)amount : (double)(int64_t)amount;
}

static inline Quantity shape_common_divisor(Quantity a, Quantity b) {
    while (b) {
        Quantity rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

static inline Quantity shape_highest(const RangeSet *set) {
    return set->ranges[set->count - 1].high;
}

/* Charges steps to the attempt. Returns false once the attempt has to stop. */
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
void shape_open_domains(Plan *plan);
bool shape_alike(const Copy *a, const Copy *b);

/* shape_demand.c: what a leaf asks of its nodes. */
bool shape_derive_demands(Plan *plan); /* False if the domains contradict the rules. */
Quantity shape_weight(const Copy *leaf, int requirement, int node);
Quantity shape_heaviest(const Copy *leaf, int requirement);
int shape_count_at_least(const Copy *leaf, int count); /* NO_LIMIT if none is allowed */
int shape_most_nodes(const Plan *plan, const Copy *leaf);
bool shape_total_at_least(const Copy *leaf, int draw, Quantity bound, Quantity *total);
void shape_tune_surrogate(Plan *plan, Copy *leaf, NodeList list);

/* shape_scope.c: groups, and the order of nodes. */
NodeList shape_all_nodes(Bump *memory, const ShapeFleet *fleet);
Groups shape_split(Bump *memory, Property *property, NodeList list);
Groups shape_partition(const Plan *plan, Bump *memory, const Part *part, NodeList list);
const Groups *shape_subgroups(Plan *plan, NodeScope *scope, const Copy *copy);
NodeList shape_ranked(Plan *plan, NodeScope *scope, const double *scores);
NodeList shape_candidates(Plan *plan, NodeScope *scope, Copy *leaf);
ShapeScore shape_lowest_score(Plan *plan, const double *scores, NodeList list, int count);

/* What `fit` compares groups by. */
typedef struct GroupMerit {
    const uint32_t *key;
    int eligible;
    ShapeScore score;
} GroupMerit;

int shape_compare_fit(const Plan *plan, const Part *part, const GroupMerit *a, const GroupMerit *b);
int *shape_fit_order(Plan *plan, Bump *memory, const Part *part, const GroupMerit *merits,
                     int count);

/* shape_state.c: the rules, against the nodes taken so far. */
void shape_take(Plan *plan, Copy *leaf, int position);
void shape_untake(Plan *plan);
void shape_leave(Plan *plan, Copy *copy, int sign); /* -1 undoes 1 */

/* shape_bounds.c: proofs that a choice leads nowhere. */
bool shape_bounds_hold(Plan *plan, Copy *copy, int from);
bool shape_bounds_accept(Plan *plan, Copy *leaf, int node); /* If so, the caller takes it. */
bool shape_bounds_met(const Plan *plan, const Copy *leaf);
void shape_bounds_narrow(Plan *plan, Copy *leaf);

/* shape_lookahead.c: whether the children from `first` on could still all be placed. */
bool shape_lookahead(Plan *plan, Copy *parent, int first);

/* shape_guide.c: sets each leaf's guide. False if nothing fits, or if it cannot tell. */
bool shape_can_guide(const Plan *plan);
bool shape_guide(Plan *plan, const NodeScope *group);

/* shape_symmetry.c */
void shape_symmetry_start(Plan *plan, NodeList nodes);
Groups shape_kinds(Plan *plan, NodeList nodes, uint32_t *kind_of); /* Numbers them from 1. */
NodeList shape_symmetry_trim(Plan *plan, NodeList list);
void shape_refute(Plan *plan, Copy *leaf, int node);
void shape_forget_refuted(Plan *plan, Copy *leaf, int beyond_depth);
bool shape_is_refuted(const Plan *plan, const Copy *leaf, int node);
bool shape_is_nogood(Plan *plan, const Copy *next);
void shape_add_nogood(Plan *plan, const Copy *next);

/* shape_shares.c and shape_joint.c: how much each chosen node gives. */
bool shape_split_shares(Plan *plan, Copy *leaf);
bool shape_raise_least(Plan *plan, Copy *leaf);
void shape_reserve_least(Plan *plan, const Copy *leaf);
bool shape_gets_nothing(const Plan *plan, int use);
bool shape_split_jointly(Plan *plan, bool keep); /* Without `keep`, it only tests. */

/* shape_devices.c, for a plan that checks devices: what fits beside the other leaves on a node. */
bool shape_devices_take(Plan *plan, const Copy *leaf, int node, int tasks);
Quantity shape_devices_capacity(Plan *plan, const Copy *leaf, const Requirement *requirement,
                                int node, Quantity most);
bool shape_devices_hold_totals(Plan *plan); /* After a joint split. A failure proves nothing. */

/* shape_caps.c and the files beside it, for a plan that has caps. */
void shape_caps_plan(Plan *plan);
bool shape_caps_prepare(Plan *plan, NodeList group); /* False if the budgets rule the group out. */
void shape_caps_take(Plan *plan, const Copy *leaf, int node);
void shape_caps_untake(Plan *plan);
bool shape_caps_allow(const Plan *plan, const Copy *leaf, int node);
bool shape_caps_accept(Plan *plan, const Copy *leaf, int node, bool commit);
bool shape_caps_supply(Plan *plan, const Copy *leaf, NodeList pool); /* Enough for its needs? */
uintptr_t shape_caps_likeness(const Plan *plan, const Copy *leaf);   /* Equal if they pay alike. */
double shape_caps_burden(const Plan *plan, const Copy *leaf, int node);
bool shape_caps_bind_shares(const Plan *plan); /* Whether the split of shares matters. */
bool shape_caps_may_split(Plan *plan);         /* For the leaves so far. It changes nothing. */
bool shape_caps_split(Plan *plan);             /* For a whole placement. */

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
ShapeVerdict shape_attempt(Plan *plan, const NodeScope *group, ShapeAttempt attempt,
                           Solution *solution);

/* shape_presolve.c and shape_dominance.c: drop nodes that the group's best placement cannot use. */
NodeList shape_drop_dominated(Plan *plan, Bump *memory, NodeList group);
NodeList shape_presolve(Plan *plan, Bump *memory, NodeList group);

/* shape_result.c */
void shape_record(Plan *plan, Solution *solution);
void shape_discard(ShapePlacement *placement);

/* shape_solve.c: all attempts on one outer group. */
ShapeVerdict shape_solve(Plan *plan, const NodeScope *group, Solution *solution);
ShapeVerdict shape_solve_any(Plan *plan, Groups groups, Solution *solution);

/* shape_prefer.c: narrows each domain to the best value that any of the groups allows. */
typedef struct Preferences Preferences;
Preferences *shape_preferences(Plan *plan); /* NULL without range sets */
ShapeVerdict shape_settle(Plan *plan, Preferences *all, Groups groups);

/* One number per range set, lower where the settled value is better. */
Quantity *shape_settled_ranks(Bump *memory, const Preferences *all, int *count);

#endif
