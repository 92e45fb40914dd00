/* Limits and pools in the search. README.md explains why these bounds miss no fit. */
#ifndef NODEGROUP_SHAPE_CAPS_H
#define NODEGROUP_SHAPE_CAPS_H

#include "core/solver/shape_model.h"

/* What an attempt has worked out for one leaf. Leaves that are alike share it. */
typedef struct CapLeaf {
    const MeterPart *part;
    Resources least;  /* What it takes of each of its nodes at least. */
    Quantity *floors; /* Per budget, the least that any of its nodes costs. */
    Quantity *needs;  /* Per budget, the least that the whole leaf costs. */
    Quantity *shares; /* The same, for its shares alone. */
    int most;         /* The most nodes that the budgets allow it. */
} CapLeaf;

typedef struct CapState {
    Meter *meter;
    bool binds_shares; /* How tasks or totals are split can matter to a budget. */
    bool is_additive;  /* What a node costs never depends on the nodes taken before it. */
    CapLeaf **leaves;  /* Per copy. */
    Quantity *pledged; /* Per budget, what the greedy attempt's leaf could put on its nodes. */

    /* Per kind of node, whether the leaf could take it when the meter last had this version. */
    int64_t version, *known_at;
    const Copy *asker;
    bool *is_allowed;
} CapState;

static inline const CapLeaf *shape_cap_leaf(const Plan *plan, const Copy *leaf) {
    return plan->caps->leaves[leaf - plan->copies];
}

/* What the leaf takes of a term on each of its nodes at least: its base and one task. */
static inline Quantity shape_least_share(const Copy *leaf, int draw) {
    return leaf->bases[draw] + leaf->part->draws[draw].per_task;
}

/* Whether the charge grows with the share. A limit counts all of a node that is held alone. */
static inline bool shape_cap_follows_share(const Charge *charge, const MeterPart *part) {
    return charge->is_pool || !part->is_alone;
}

/* How much of the term each task, or each thousandth of a total, takes towards the requirement. */
static inline Quantity shape_cap_grain(const Part *part, const Requirement *requirement,
                                       const char *term) {
    for (int d = 0; term && d < part->draw_count; d++)
        if (strcmp(part->draws[d].term->name, term) == 0)
            return requirement->kind == REQUIRE_TASKS ? part->draws[d].per_task
                                                      : requirement->draw == d;
    return 0;
}

/* The most nodes of the list that such a part could take. */
int shape_caps_most(Plan *plan, const MeterPart *part, const Resources *least, NodeList list);

#endif
