/* Sorts for arrays that can be long, since the C library's sort cannot be interrupted. */
#ifndef NODEGROUP_SORT_H
#define NODEGROUP_SORT_H

#include "core/base/base.h"

typedef int (*NgCompare)(const void *left, const void *right);
typedef int (*NgCompareWith)(const void *left, const void *right, void *context);

/*
 * The host supplies these. They work as qsort and qsort_r do, so equal items end in any order, but
 * `items` may be NULL if there are none. An interrupt leaves the items garbled.
 */
void ng_sort(void *items, size_t count, size_t size, NgCompare compare);
void ng_sort_with(void *items, size_t count, size_t size, NgCompareWith compare, void *context);

#endif
