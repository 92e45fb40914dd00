/*
 * A request as an integer program. shape_guide.c makes its sites and takes and reads its solution,
 * and shape_formulation.c states the rules on them.
 */
#ifndef NODEGROUP_SHAPE_FORMULATION_H
#define NODEGROUP_SHAPE_FORMULATION_H

#include "core/solver/shape_bounds.h"
#include "core/solver/shape_program.h"

#define MAX_TAKES 20000

/*
 * The order of branching. Values come first, those of the property with the fewest before the
 * others. Sites follow, those of the largest leaves first.
 */
enum {
    BRANCH_SITE = 1 << 30,
    BRANCH_OWNER,
    BRANCH_PIECE,
    BRANCH_TAKE
};

/* Copies that the program does not tell apart. */
typedef struct Party {
    int count;
    Copy **copies;
    int placed; /* How many have their guide. */
} Party;

/* A group in which a party may be placed. Its column counts the copies that are. */
typedef struct Site {
    Party *party;
    const uint32_t *key;
    int column;
    NodeList takes;
} Site;

/* The nodes of one kind that a site takes: its column times `size`. */
typedef struct Take {
    int kind, column, size;
    const Copy *leaf;
    int tasks; /* Where leaves share nodes, the column for its tasks. */
} Take;

typedef struct Formulation {
    Plan *plan;
    Program program;
    Groups kinds;
    uint32_t *kind_of; /* Per node, its kind plus one. */
    NodeList samples;  /* One node of each kind. */
    int party_count, site_count, take_count;
    Party *parties;
    Site *sites;
    Take *takes;
    int *indexes;    /* The numbers of the takes in order, for lists to point into. */
    Property *views; /* For each of the plan's properties and then the kinds, the takes' values. */
} Formulation;

static inline const Take *take_at(const Formulation *model, NodeList takes, int i) {
    return &model->takes[takes.nodes[i]];
}

static inline int sample_of(const Formulation *model, const Take *take) {
    return model->samples.nodes[take->kind];
}

static inline int high_of(const Formulation *model, int column) {
    return model->program.columns[column].high;
}

/* Costs differ a little, since ties make the simplex method stall. */
static inline int add_column(Formulation *model, int high, int priority, double cost) {
    uint64_t noise = shape_mix((Fingerprint){0}, model->program.column_count).low >> 44;
    return shape_program_column(&model->program,
                                (ProgramColumn){.high = high,
                                                .priority = priority,
                                                .is_gate = priority < BRANCH_SITE / 2,
                                                .cost = cost * (1 + (double)noise * 0x1p-23)});
}

/* The most nodes that the takes could add up to. */
static inline int supply_of(const Formulation *model, NodeList takes) {
    int64_t supply = 0;
    for (int i = 0; i < takes.count; i++) {
        const Take *take = take_at(model, takes, i);
        supply += (int64_t)take->size * high_of(model, take->column);
    }
    return (int)NG_MIN(supply, model->plan->root->eligible_count);
}

/* Only the outermost part has ceilings on its goals. */
static inline int under_ceiling(const Formulation *model, const Limit *limit, int most, Goal goal) {
    bool applies = limit->compact && !limit->owner->parent;
    return applies ? NG_MIN(most, model->plan->attempt.ceilings.of[goal]) : most;
}

static inline int most_per_value(const Formulation *model, const Limit *limit) {
    return under_ceiling(model, limit, limit->per_value, GOAL_PEAK);
}

/* A leaf with nothing to cover gains nothing by more nodes than its least. */
static inline int most_nodes(const Copy *leaf) {
    return leaf->part->requirement_count ? leaf->most : leaf->least;
}

/* Adds the rows for all rules. The sites and takes must be there. */
void shape_state_rules(Formulation *model);

#endif
