/* For arrays that can be long, since the C library's sort cannot be interrupted. */
#ifndef NODEGROUP_SORT_H
#define NODEGROUP_SORT_H

#include "core/base/base.h"

typedef int (*NgCompare)(const void *left, const void *right);

/* As qsort, but `items` may be NULL if there are none. An interrupt leaves them garbled. */
void ng_sort(void *items, size_t count, size_t size, NgCompare compare);

#endif
