/*
 * One sweep that bounds each bucket's scores from below.
 *
 * For any mark, k scores add up to at least k marks less the bucket's gain: the sum of how far its
 * scores lie below the mark. So only the nodes below the mark need be looked at one by one. The
 * mark is guessed from a sample, and a poor guess only leaves more buckets to look into.
 */
#ifndef NODEGROUP_BUCKET_FLOORS_H
#define NODEGROUP_BUCKET_FLOORS_H

#include "placement/chooser.h"

#include "core/fleet/bucket_heap.h"

#define MAX_FAVOURITES 8

typedef struct BucketGain {
    double gain;
    double lowest; /* of its scores and the mark */
} BucketGain;

typedef struct BucketFloors {
    double mark, node_count;
    double rounding; /* what a floor may be off by, relative to the mark and the gain */
    BucketId id_limit;
    BucketGain *gains; /* by id */

    /* The buckets with the largest gains, largest first. */
    int favourite_count;
    BucketId favourites[MAX_FAVOURITES];
} BucketFloors;

/* For a heap with no node in several buckets, and the scores of some eligibility. */
void bucket_floors(BucketFloors *floors, Scores *scores, const BucketHeap *heap,
                   uint32_t node_count);

ScoreFloor bucket_floor(const BucketFloors *floors, BucketId id);

/* The next bucket that is no favourite and might not add up to more than `sum`; or zero. */
BucketId bucket_floors_next(const BucketFloors *floors, BucketId after, double sum);

#endif
