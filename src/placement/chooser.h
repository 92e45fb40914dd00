/* Takes so many nodes from each group that it is offered, and orders the groups by `fit`. */
#ifndef NODEGROUP_CHOOSER_H
#define NODEGROUP_CHOOSER_H

#include "placement/scores.h"

#include "core/fleet/lowest.h"

typedef struct Choice {
    Ref *key;
    uint32_t eligible;
    uint32_t null_scores;
    double score; /* the sum of the others, from the lowest up */
    Chosen *nodes;
} Choice;

/* Starts with its first six members set. */
typedef struct Chooser {
    const Fleet *fleet;
    int key_width;
    uint32_t node_count;
    Fit fit;
    Scores *scores; /* or NULL */
    bool keeps_all; /* or only the best */

    int count, capacity;
    Choice *choices;
    Choice spare;
    double *offered; /* the scores of the group on offer */
    uint32_t offered_capacity;
} Chooser;

/* False if a group with exactly so many eligible nodes is of no use, whatever their scores. */
bool chooser_wants(const Chooser *chooser, const Ref *key, uint32_t eligible);

/* What a group's scores are at least, if it has enough that are not NULL. */
typedef struct ScoreFloor {
    double each;
    double sum; /* of any node_count of them, however it is rounded; NaN if unknown */
} ScoreFloor;

/* Whether a group has been found that only one with no NULL among its scores could beat. */
static inline bool chooser_has_bar(const Chooser *chooser) {
    return !chooser->keeps_all && chooser->count && !chooser->choices->null_scores;
}

/* For FIT_RANK: false if a group with such scores cannot beat the best so far. */
bool chooser_might_want(const Chooser *chooser, const Ref *key, ScoreFloor floor);

/* Slots with equal scores are in id order. Without scores, only the first node_count are read. */
void chooser_offer(Chooser *chooser, const Ref *key, const Slot *slots, uint32_t eligible);

void chooser_sort(Chooser *chooser);

#endif
