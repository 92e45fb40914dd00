#include "placement/eligibility/scores.h"

#include "utils/memutils.h"

#include "placement/eligibility/formula_columns.h"

/* So many nodes cost about as much one by one as their whole block. */
#define NODES_WORTH_A_BLOCK 4

Scores *scores_create(const Search *search, const RequestFormula *rank, Eligibility *of) {
    if (!rank->compiled)
        return NULL;

    size_t blocks = fleet_block_count(search->fleet);
    Scores *scores = palloc(sizeof(Scores));
    *scores = (Scores){formula_columns_bind(search, rank), of, search->fleet,
                       NG_NEW(double *, blocks), NG_NEW(uint8_t, blocks)};
    return scores;
}

void scores_work_out(Scores *scores, uint32_t block) {
    const Mask *wanted = scores->of ? eligibility_block(scores->of, block)
                                    : &fleet_block(scores->fleet, block)->live;

    /* A caller may reset the current context between its nodes, so the page lies in ours. */
    scores->pages[block] =
        MemoryContextAlloc(GetMemoryChunkContext(scores), BLOCK_SLOTS * sizeof(double));
    formula_evaluate(scores->binding, block, wanted->words, scores->pages[block]);
}

void scores_read(Scores *scores, const Slot *slots, uint32_t count, double *values) {
    bool are_few = count < fleet_block_count(scores->fleet);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t block = slots[i] / BLOCK_SLOTS, later = i + NODES_WORTH_A_BLOCK - 1;
        bool is_alone = !scores->pages[block] && are_few &&
                        (later >= count || slots[later] / BLOCK_SLOTS != block) &&
                        ++scores->visits[block] < NODES_WORTH_A_BLOCK;
        values[i] = is_alone ? formula_evaluate_one(scores->binding, block, slots[i] % BLOCK_SLOTS)
                             : scores_get(scores, slots[i]);
    }
}
