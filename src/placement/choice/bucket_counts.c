#include "placement/choice/bucket_counts.h"

#include "core/fleet/columns/masks.h"

/* The buckets of about so many blocks' nodes are counted together, which spares branches. */
#define LISTED_BLOCKS 4

/* Returns whether some count has just come to be enough. */
static bool count_listed(uint32_t *tally, const BucketId *listed, size_t count, uint32_t enough) {
    bool reached = false;
    size_t done = 0;

    /* Reading several ahead spares each load the wait for the address of the store before it. */
    for (; done + 8 <= count; done += 8) {
        BucketId ids[8];

#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            ids[i] = listed[done + i];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            reached |= ++tally[ids[i]] == enough;
    }
    for (; done < count; done++)
        reached |= ++tally[listed[done]] == enough;
    return reached;
}

/* Flags each word of the masks that, with the fuller of its neighbours, has enough bits set. */
static NG_VECTORIZED const uint8_t *rich_words(const Mask *masks, size_t blocks, uint32_t enough) {
    size_t words = blocks * BLOCK_WORDS;
    uint8_t *restrict counts = NG_NEW(uint8_t, words + 2), *restrict rich = ng_alloc(words);
    uint8_t least = (uint8_t)Min(enough, UINT8_MAX);

    for (size_t block = 0; block < blocks; block++)
        for (size_t word = 0; word < BLOCK_WORDS; word++)
            counts[1 + block * BLOCK_WORDS + word] =
                (uint8_t)__builtin_popcountll(masks[block].words[word]);
    for (size_t word = 0; word < words; word++)
        rich[word] = (uint8_t)(counts[word + 1] + Max(counts[word], counts[word + 2])) >= least;
    return rich;
}

/*
 * The members of most buckets lie within two neighbouring words of the masks. A block in which no
 * two words have enough eligible nodes is skipped, unless a bucket that is spread wider lies in it.
 */
bool bucket_counts(Eligibility *eligibility, const BucketHeap *heap, uint32_t enough,
                   uint32_t **counts) {
    const Fleet *fleet = eligibility->search->fleet;
    uint32_t blocks = fleet_block_count(fleet), *tally = NULL;
    const Mask *eligible = eligibility_all(eligibility);
    const uint8_t *rich = rich_words(eligible, blocks, enough);
    BucketId listed[(LISTED_BLOCKS + 1) * BLOCK_SLOTS];
    uint32_t listed_count = 0;
    bool reached = false;

    for (uint32_t block = 0; block < blocks; block++, rich += BLOCK_WORDS) {
        if (!bucket_heap_spreads_over(fleet, heap, block) &&
            memcmp(rich, (uint8_t[BLOCK_WORDS]){0}, BLOCK_WORDS) == 0)
            continue;
        const BucketId *buckets = column_page(fleet->arena, &heap->bucket_of, block);
        if (!buckets)
            continue;
        if (!tally) {
            tally = NG_NEW(uint32_t, heap->id_limit);
            tally[0] = enough; /* Nodes in no bucket count here, and must not reach `enough`. */
        }
        listed_count += masks_pack(&eligible[block], buckets, listed + listed_count);
        if (listed_count > LISTED_BLOCKS * BLOCK_SLOTS) {
            reached |= count_listed(tally, listed, listed_count, enough);
            listed_count = 0;
        }
    }
    if (tally)
        reached |= count_listed(tally, listed, listed_count, enough);
    *counts = tally;
    return reached;
}
