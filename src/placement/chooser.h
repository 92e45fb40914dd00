/* Takes so many nodes from each group that it is offered, and orders the groups by `fit`. */
#ifndef NODEGROUP_CHOOSER_H
#define NODEGROUP_CHOOSER_H

#include "placement/eligibility.h"

#include <math.h>

typedef struct Chosen {
    double score; /* NaN for NULL */
    Slot slot;
    uint32_t place; /* among the group's eligible nodes, which are in id order */
} Chosen;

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
} Chooser;

/* False if a group with exactly so many eligible nodes is of no use, whatever their scores. */
bool chooser_wants(const Chooser *chooser, const Ref *key, uint32_t eligible);

/* Of a group's scores that are not NULL. */
typedef struct ScoreSummary {
    double sum, lowest, highest;
    uint64_t count;
} ScoreSummary;

#define NO_SCORES ((ScoreSummary){0, INFINITY, -INFINITY, 0})

static inline void score_summary_add(ScoreSummary *summary, double score) {
    summary->sum += score;
    summary->lowest = summary->lowest < score ? summary->lowest : score;
    summary->highest = summary->highest > score ? summary->highest : score;
    summary->count++;
}

/*
 * A lower bound on the sum of the lowest scores: all of them, less the highest once for each one
 * too many, with room for rounding. It rules out most groups without a selection.
 */
static inline double chooser_least_sum(const ScoreSummary *summary, uint32_t node_count) {
    double count = (double)(int64_t)summary->count;
    double rounding = 1e-15 * count * count * Max(fabs(summary->highest), fabs(summary->lowest));
    double bound = summary->sum - (count - node_count) * summary->highest;
    return isfinite(bound) ? Max(bound, node_count * summary->lowest) - rounding : -INFINITY;
}

/* For FIT_RANK: false if a group with such scores cannot beat the best so far. */
bool chooser_might_want(const Chooser *chooser, const Ref *key, const ScoreSummary *summary);

/* The slots are in id order. Without scores, only the first node_count are read. */
void chooser_offer(Chooser *chooser, const Ref *key, const Slot *slots, uint32_t eligible);

void chooser_sort(Chooser *chooser);

/* The `count` lowest by score and then by place, in that order. */
void chooser_take_lowest(Scores *scores, const Slot *slots, uint32_t slot_count, Chosen *lowest,
                         uint32_t count);

#endif
