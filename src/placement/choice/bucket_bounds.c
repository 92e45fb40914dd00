#include "placement/choice/bucket_bounds.h"

#include <math.h>

#include "port/pg_bitutils.h"

#include "core/fleet/columns/masks.h"
#include "core/base/prefetch.h"

#define MAX_SAMPLED_BLOCKS 8
#define BLOCKS_PER_SAMPLED 24

/* The sample is thinned until the quantile is among its lowest so many. */
#define QUANTILE_PLACE 32

/* From the threshold down to the sample's lowest score there are so many units of gain. */
#define UNITS_IN_SAMPLE 1024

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

    uint32_t count = sample->count;
    uint64_t members = 0;
    MASK_FOREACH (at, scored) {
        sample->scores[count++] = values[at];
        members += bucket_at(fleet, heap, buckets[at])->members.count;
    }
    sample->count = count;
    sample->rivals += (double)members * mask_count(scored) / Max(mask_count(grouped), 1);
}

typedef struct ScoreRange {
    double low, high;
} ScoreRange;

/* The scores among which about this share of the sample lies, from the lowest up. */
static ScoreRange lowest_share(const ScoreSample *sample, double share) {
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
    return (ScoreRange){lowest[0], lowest[kept - 1]};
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
static ScoreRange guess_winning_scores(Scores *scores, const BucketHeap *heap,
                                       uint32_t node_count) {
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
        return (ScoreRange){0, 0};
    double share_taken = (double)node_count * sample.count / sample.rivals;
    return lowest_share(&sample,
                        Min(1, best_to_average(node_count, heap->bucket_count) * share_taken));
}

/* Each amount was rounded down, which the extra unit makes up for. */
static void add_gains(uint64_t *gains, Shortfalls *below) {
    const int shift = below->word_bits;
    const uint32_t id_mask = (1U << shift) - 1;
    const uint32_t *next = below->entries, *end = next + below->count;

    /* Reading several ahead spares each load the wait for the address of the store before it. */
    for (; end - next >= 8; next += 8) {
        uint32_t entries[8];

#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            entries[i] = next[i];
#pragma GCC unroll 8
        for (size_t i = 0; i < 8; i++)
            gains[entries[i] & id_mask] += (entries[i] >> shift) + 1;
    }
    for (; next < end; next++)
        gains[*next & id_mask] += (*next >> shift) + 1;
    below->count = 0;
}

/*
 * Adds up the gains, in units of about `unit`. Returns false if some score lay so far below the
 * threshold that its units were cut short.
 */
static bool sweep_gains(BucketBounds *bounds, Scores *scores, const BucketHeap *heap, double unit) {
    const Fleet *fleet = scores->fleet;
    _Alignas(CACHE_LINE) double values[BLOCK_SLOTS];
    Shortfalls below = {.bound = bounds->threshold,
                        .scale = 1 / Min(Max(unit, 1e-300), 1e300),
                        .word_bits = bounds->id_bits,
                        .lowest = bounds->threshold};

    memset(bounds->gains, 0, heap->id_limit * sizeof(uint64_t));
    for (uint32_t block = 0; block < fleet_block_count(fleet); block++) {
        const BucketId *buckets = column_page(fleet->arena, &heap->bucket_of, block);
        const Mask *eligible = buckets ? eligibility_block(scores->of, block) : NULL;
        if (!eligible || !mask_any(*eligible))
            continue;
        prefetch_lines(buckets, 0, BLOCK_SLOTS * sizeof(BucketId));
        formula_evaluate(scores->binding, block, eligible->words, values);
        masks_pack_below(eligible, values, buckets, &below);
        if (below.count + BLOCK_SLOTS > SHORTFALL_CAPACITY)
            add_gains(bounds->gains, &below);
    }
    add_gains(bounds->gains, &below);
    bounds->lowest = below.lowest;
    bounds->unit = 1 / below.scale;
    return (below.bound - below.lowest) * below.scale <= UINT32_MAX >> below.word_bits;
}

static void choose_favourites(BucketBounds *bounds) {
    const uint64_t *gains = bounds->gains;
    BucketId *favourites = bounds->favourites;
    uint64_t enough = 0;
    int count = 0;

    for (BucketId id = 1, limit = bounds->id_limit; id < limit; id++) {
        if (likely(gains[id] < enough))
            continue;
        int at = count < MAX_FAVOURITES ? count++ : count - 1;
        for (; at > 0 && gains[favourites[at - 1]] < gains[id]; at--)
            favourites[at] = favourites[at - 1];
        favourites[at] = id;
        enough = count < MAX_FAVOURITES ? 0 : gains[favourites[count - 1]] + 1;
    }
    bounds->favourite_count = count;
}

void bucket_bounds(BucketBounds *bounds, Scores *scores, const BucketHeap *heap,
                   uint32_t node_count) {
    eligibility_expect_sweep(scores->of);

    ScoreRange range = guess_winning_scores(scores, heap, node_count);
    *bounds = (BucketBounds){.threshold = range.high,
                             .node_count = node_count,
                             .id_limit = heap->id_limit,
                             .id_bits = pg_leftmost_one_pos32(heap->id_limit | 1) + 1,
                             .gains = ng_alloc(heap->id_limit * sizeof(uint64_t))};

    /* Any unit gives true bounds. If the guess is too fine, the lowest score tells what will do. */
    double width = range.high > range.low ? range.high - range.low : Max(fabs(range.high), 1);
    double most = (UINT32_MAX >> bounds->id_bits) / 2.0;
    if (!sweep_gains(bounds, scores, heap, width / Min(UNITS_IN_SAMPLE, most)) &&
        !sweep_gains(bounds, scores, heap, (bounds->threshold - bounds->lowest) / most))
        bounds->unit = INFINITY;
    choose_favourites(bounds);
}

/*
 * The bound falls as the gain rises. It allows for the rounding of a sum of so many scores. Where
 * that sum could overflow it is NaN or -infinity, which rules out nothing.
 */
static double least_sum(const BucketBounds *bounds, uint64_t units) {
    double count = bounds->node_count, gain = (double)units * bounds->unit;
    double magnitude = count * fabs(bounds->threshold) + gain;

    return count * bounds->threshold - gain - 2 * magnitude * (1e-15 * (count + 2));
}

ScoreBound bucket_bound(const BucketBounds *bounds, BucketId id) {
    uint64_t gain = bounds->gains[id];

    return (ScoreBound){gain ? bounds->lowest : bounds->threshold, least_sum(bounds, gain)};
}

static bool is_favourite(const BucketBounds *bounds, BucketId id) {
    bool found = false;
    for (int i = 0; i < bounds->favourite_count; i++)
        found |= bounds->favourites[i] == id;
    return found;
}

BucketId bucket_bounds_next(BucketBounds *bounds, BucketId after, double sum) {
    for (BucketId id = after + 1; id < bounds->id_limit; id++) {
        uint64_t gain = bounds->gains[id];

        if (likely(gain < bounds->least_gain))
            continue;
        if (least_sum(bounds, gain) > sum)
            bounds->least_gain = gain + 1;
        else if (!is_favourite(bounds, id))
            return id;
    }
    return 0;
}
