/* One sweep that counts the eligible nodes of each bucket. */
#ifndef NODEGROUP_BUCKET_COUNTS_H
#define NODEGROUP_BUCKET_COUNTS_H

#include "placement/eligibility/eligibility.h"

#include "core/fleet/bucket_heap.h"

/*
 * Sets `counts`, by bucket id, for a heap in which no node is in several buckets. A count is exact
 * if it reaches `enough`, and may be too low otherwise. Returns false if none reaches it.
 */
bool bucket_counts(Eligibility *eligibility, const BucketHeap *heap, uint32_t enough,
                   uint32_t **counts);

#endif
