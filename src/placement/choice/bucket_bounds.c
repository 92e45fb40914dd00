#include "placement/choice/bucket_bounds.h"

#include <math.h>

#include "core/fleet/masks.h"
#include "core/base/prefetch.h"

#define MAX_SAMPLED_BLOCKS 8
#define BLOCKS_PER_SAMPLED 24
#define QUANTILE_PLACE                                                                             \
    32 /* The sample is thinned until the quantile is among its lowest so many. */

typedef struct ScoreSample {
    uint32_t count;
    double scores[MAX_SAMPLED_BLOCKS * BLOCK_SLOTS];
    double rivals; /* The estimated eligible nodes in the bucket of each sampled node, added up. */
} ScoreSample;

static void sample_block(ScoreSample *sample, Scores *scores, const BucketHeap *heap,
                         uint32_t block) {
    const Fleet *fleet = scores->fleet;
    const BucketId *buckets = column_page(fleet->arena, &heap->bucket_of, block);
    Mask grouped = fleet_block(fleet, block)->live;
    double values[BLOCK_SLOTS];

    if (!buckets)
        return;
    masks_keep_other_than(&grouped, buckets, 0);
    Mask scored = mask_and(grouped, *eligibility_block(scores->of, block));
    formula_evaluate(scores->binding, block, scored.words, values);
    masks_keep_below(&scored, values, INFINITY);

    double eligible_share = (double)mask_count(scored) / Max(mask_count(grouped), 1);
    MASK_FOREACH (at, scored) {
        sample->scores[sample->count++] = values[at];
        sample->rivals += eligible_share * bucket_at(fleet, heap, buckets[at])->members.count;
    }
}

/* The score that about this share of the sample does not exceed. */
static double quantile(const ScoreSample *sample, double share) {
    uint32_t stride = (uint32_t)ceil(share * sample->count / QUANTILE_PLACE), kept = 0;
    uint32_t place = (uint32_t)Min(ceil(share * sample->count / stride), QUANTILE_PLACE);
    double lowest[QUANTILE_PLACE] = {0};

    for (uint32_t i = 0; i < sample->count; i += stride) {
        if (kept == place && sample->scores[i] >= lowest[kept - 1])
            continue;
        uint32_t at = kept < place ? kept++ : kept - 1;
        for (; at > 0 && lowest[at - 1] > sample->scores[i]; at--)
            lowest[at] = lowest[at - 1];
        lowest[at] = sample->scores[i];
    }
    return lowest[kept - 1];
}

/*
 * The best threshold is the highest score that is taken from the winning bucket. If scores are
 * random, the winner takes a smaller quantile than an average bucket does. This estimates the ratio
 * from the lower tail of a gamma distribution, by the Wilson-Hilferty approximation.
 */
static double best_to_average(uint32_t node_count, uint32_t bucket_count) {
    double deviations = Max(sqrt(2 * log(bucket_count)) - 1, 0);
    double root = Max(1 - deviations / (3 * sqrt(node_count)), 0.5);
    return root * root * root;
}

/* Cuts the fleet into stretches, and samples the first block with eligible nodes in each. */
static double guess_threshold(Scores *scores, const BucketHeap *heap, uint32_t node_count) {
    uint32_t blocks = fleet_block_count(scores->fleet);
    uint32_t stretches = Min(1 + blocks / BLOCKS_PER_SAMPLED, MAX_SAMPLED_BLOCKS);
    ScoreSample sample;

    sample.count = 0;
    sample.rivals = 0;
    for (uint32_t i = 0; i < stretches; i++) {
        uint32_t block = blocks * i / stretches, end = blocks * (i + 1) / stretches;
        while (block < end && !mask_any(*eligibility_block(scores->of, block)))
            block++;
        if (block < end)
            sample_block(&sample, scores, heap, block);
    }
    if (!sample.count)
        return 0;
    double share_taken = (double)node_count * sample.count / sample.rivals;
    return quantile(&sample, Min(1, best_to_average(node_count, heap->bucket_count) * share_taken));
}

static void add_gains(BucketGain *gains, const BucketId *buckets, const double *scores,
                      const Mask *eligible, double threshold) {
    PackedBlock below;
    uint32_t count = masks_pack_below(eligible, scores, threshold, buckets, &below);

    for (uint32_t i = 0; i < count; i++) {
        BucketGain *bucket = &gains[below.words[i]];
        double score = below.values[i];
        bucket->gain += threshold - score;
        bucket->lowest = bucket->lowest < score ? bucket->lowest : score;
    }
}

static void choose_favourites(BucketBounds *bounds) {
    const BucketGain *gains = bounds->gains;
    BucketId *favourites = bounds->favourites;
    double least = -1;
    int count = 0;

    for (BucketId id = 1, limit = bounds->id_limit; id < limit; id++) {
        if (likely(gains[id].gain <= least))
            continue;
        int at = count < MAX_FAVOURITES ? count++ : count - 1;
        for (; at > 0 && gains[favourites[at - 1]].gain < gains[id].gain; at--)
            favourites[at] = favourites[at - 1];
        favourites[at] = id;
        least = count < MAX_FAVOURITES ? least : gains[favourites[count - 1]].gain;
    }
    bounds->favourite_count = count;
}

void bucket_bounds(BucketBounds *bounds, Scores *scores, const BucketHeap *heap,
                   uint32_t node_count) {
    const Fleet *fleet = scores->fleet;
    double threshold = guess_threshold(scores, heap, node_count);
    _Alignas(CACHE_LINE) double values[BLOCK_SLOTS];
    BucketGain *gains = ng_alloc(heap->id_limit * sizeof(BucketGain));
    double additions = (double)fleet->root->nodes.count + node_count;

    for (BucketId id = 0, limit = heap->id_limit; id < limit; id++)
        gains[id] = (BucketGain){0, threshold};
    eligibility_expect_sweep(scores->of);
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        const BucketId *buckets = column_page(fleet->arena, &heap->bucket_of, block);
        const Mask *eligible = buckets ? eligibility_block(scores->of, block) : NULL;
        if (!eligible || !mask_any(*eligible))
            continue;
        prefetch_lines(buckets, 0, BLOCK_SLOTS * sizeof(BucketId));
        formula_evaluate(scores->binding, block, eligible->words, values);
        add_gains(gains, buckets, values, eligible, threshold);
    }
    *bounds = (BucketBounds){threshold, node_count, 1e-15 * additions * node_count, heap->id_limit,
                             gains};
    choose_favourites(bounds);
}

/* A bucket's lower bound. If a sum could overflow it is NaN or -infinity, which rules out nothing.
 */
static inline double least_sum(const BucketBounds *bounds, BucketGain bucket) {
    double by_gain = bounds->node_count * bounds->threshold - bucket.gain;
    double by_lowest = bounds->node_count * bucket.lowest;
    double slack = bounds->rounding * (fabs(bounds->threshold) + bucket.gain);
    double bound = by_gain > by_lowest ? by_gain : by_lowest;
    return bound - (slack + (by_gain + by_lowest) * 0);
}

ScoreBound bucket_bound(const BucketBounds *bounds, BucketId id) {
    return (ScoreBound){bounds->gains[id].lowest, least_sum(bounds, bounds->gains[id])};
}

static bool is_favourite(const BucketBounds *bounds, BucketId id) {
    bool found = false;
    for (int i = 0; i < bounds->favourite_count; i++)
        found |= bounds->favourites[i] == id;
    return found;
}

BucketId bucket_bounds_next(const BucketBounds *bounds, BucketId after, double sum) {
    for (BucketId id = after + 1; id < bounds->id_limit; id++)
        if (unlikely(!(least_sum(bounds, bounds->gains[id]) > sum)) && !is_favourite(bounds, id))
            return id;
    return 0;
}
