/* Which subsets have a bucket-heap: made on demand, dropped when least recently used. */
#ifndef NODEGROUP_HEAP_CACHE_H
#define NODEGROUP_HEAP_CACHE_H

#include "core/fleet/bucket_heap.h"

/* Every cached heap costs each change some time, however small it is. */
#define HEAP_CACHE_MAX_HEAPS 64

/* The subset's own heap, or else the cached coarser one with the most buckets, or NULL. */
BucketHeap *heap_cache_closest(const Fleet *fleet, const Subset *subset);

/* Counts a use of a heap for a subset, its own or a finer one. Needs no exclusive access. */
void heap_cache_touch(BucketHeap *heap, const Subset *subset, Instant now);

/*
 * Counts a request for the subset, and says whether its heap should now be made: at once if no
 * coarser one is cached, else once it was derived `promotion` times. Needs no exclusive access.
 */
bool heap_cache_wants(const Fleet *fleet, const Subset *subset, int promotion);

/*
 * Makes the heap if it is missing and fits the budget and the arena, evicting others for it. None
 * is made where array properties multiply the groups far past the values that the nodes have.
 */
void heap_cache_add(Fleet *fleet, const Subset *subset, size_t budget, Instant now);

size_t heap_cache_bytes(const Fleet *fleet);
void heap_cache_trim(Fleet *fleet, size_t budget);

#endif
