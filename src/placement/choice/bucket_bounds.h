/*
 * Finds a lower bound on the sum of the k lowest scores of each bucket, in one sweep.
 *
 * Take any threshold t, and call the sum of t - s over a bucket's scores s below t its gain. Any k
 * of its scores add up to at least k * t - gain. So only nodes below the threshold need to be
 * visited. The threshold is estimated from a sample, and a poor estimate only weakens the bounds.
 * Gains are rounded up to whole units, since integers are quicker to add.
 */
#ifndef NODEGROUP_BUCKET_BOUNDS_H
#define NODEGROUP_BUCKET_BOUNDS_H

#include "placement/choice/chooser.h"

#include "core/fleet/bucket_heap.h"

#define MAX_FAVOURITES 8

typedef struct BucketBounds {
    double threshold, node_count;
    double lowest; /* The least of all scores and the threshold. */
    double unit;   /* That of the gains. It is infinite if they tell nothing. */
    BucketId id_limit;
    int id_bits;         /* Every id fits in so many. */
    uint64_t *gains;     /* One for each bucket id. */
    uint64_t least_gain; /* bucket_bounds_next has found that any less is too little. */

    /* The buckets with the largest gains, largest first. */
    int favourite_count;
    BucketId favourites[MAX_FAVOURITES];
} BucketBounds;

/* No node of the heap may be in several buckets, and `scores` must have an eligibility. */
void bucket_bounds(BucketBounds *bounds, Scores *scores, const BucketHeap *heap,
                   uint32_t node_count);

ScoreBound bucket_bound(const BucketBounds *bounds, BucketId id);

/*
 * Returns the next bucket, other than the favourites, whose bound is not above `sum`; or zero. The
 * sum must not rise from one call to the next.
 */
BucketId bucket_bounds_next(BucketBounds *bounds, BucketId after, double sum);

#endif
