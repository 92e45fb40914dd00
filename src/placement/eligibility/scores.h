/* A formula's results for the nodes. Each block is worked out when first asked for. */
#ifndef NODEGROUP_SCORES_H
#define NODEGROUP_SCORES_H

#include "placement/eligibility/eligibility.h"

typedef struct Scores {
    FormulaBinding *binding;
    Eligibility *of; /* The nodes to score, or NULL for all. */
    const Fleet *fleet;
    double **pages;  /* One for each block, which is NULL until it is worked out. */
    uint8_t *visits; /* How many of each block's nodes have been scored one by one. */
} Scores;

/* NULL if there is no formula. Only the scores of eligible nodes are right. */
Scores *scores_create(const Search *search, const RequestFormula *rank, Eligibility *of);
void scores_work_out(Scores *scores, uint32_t block);

/* Returns a node's score, which is NaN where the formula is NULL. */
static inline double scores_get(Scores *scores, Slot slot) {
    if (unlikely(!scores->pages[slot / BLOCK_SLOTS]))
        scores_work_out(scores, slot / BLOCK_SLOTS);
    return scores->pages[slot / BLOCK_SLOTS][slot % BLOCK_SLOTS];
}

/* The same for several. It works out no whole block for the sake of a node or two. */
void scores_read(Scores *scores, const Slot *slots, uint32_t count, double *values);

#endif
