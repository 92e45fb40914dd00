/* Takes the best nodes of each group that is offered to it, and keeps the best group by `fit`. */
#ifndef NODEGROUP_CHOOSER_H
#define NODEGROUP_CHOOSER_H

#include "placement/eligibility/scores.h"

#include "core/fleet/lowest.h"

typedef struct Choice {
    Ref *key;
    uint32_t eligible;
    uint32_t null_scores;
    double score; /* The sum of the scores that are not NULL, added from the lowest up. */
    Chosen *nodes;
} Choice;

/* The caller sets the members up to `keeps_all`, and zeroes the rest. */
typedef struct Chooser {
    const Fleet *fleet;
    int key_width;
    uint32_t node_count;
    Fit fit;
    Scores *scores; /* NULL if nodes are not ranked. */
    bool keeps_all; /* Every group that could serve is kept, not only the best. */

    int count, capacity;
    Choice *choices;
    Choice spare;
    double *offered; /* The scores of the group that is being offered. */
    uint32_t offered_capacity;
} Chooser;

/* False if a group with exactly so many eligible nodes is of no use, whatever their scores. */
bool chooser_wants(const Chooser *chooser, const Ref *key, uint32_t eligible);

/* Lower bounds on a group's scores, which hold if it has enough that are not NULL. */
typedef struct ScoreBound {
    double each;
    double sum; /* Of any node_count of them, whatever the rounding. NaN if unknown. */
} ScoreBound;

/* Whether there is a best group with no NULL score, against which lower bounds can be held. */
static inline bool chooser_has_incumbent(const Chooser *chooser) {
    return !chooser->keeps_all && chooser->count && !chooser->choices->null_scores;
}

/* For FIT_RANK: false if a group with such scores cannot beat the best so far. */
bool chooser_might_want(const Chooser *chooser, const Ref *key, ScoreBound bound);

/*
 * Offers the eligible nodes of one group. Nodes with equal scores must come in id order. Without a
 * rank, only the first node_count slots are read.
 */
void chooser_offer(Chooser *chooser, const Ref *key, const Slot *slots, uint32_t eligible);

void chooser_sort(Chooser *chooser);

#endif
