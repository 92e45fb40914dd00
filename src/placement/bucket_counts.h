/* One sweep that counts the eligible nodes of each bucket. */
#ifndef NODEGROUP_BUCKET_COUNTS_H
#define NODEGROUP_BUCKET_COUNTS_H

#include "placement/eligibility.h"

#include "core/fleet/bucket_heap.h"

/*
 * For a heap with no node in several buckets. The counts, by id, are right where they reach
 * `enough`, and too low at worst elsewhere. False if none reaches it.
 */
bool bucket_counts(Eligibility *eligibility, const BucketHeap *heap, uint32_t enough,
                   uint32_t **counts);

#endif
