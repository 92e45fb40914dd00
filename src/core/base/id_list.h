/* A list of the ids of nodes or reservations. */
#ifndef NODEGROUP_ID_LIST_H
#define NODEGROUP_ID_LIST_H

#include "core/base/base.h"

/* Starts zeroed. */
typedef struct IdList {
    size_t count, capacity;
    int64_t *items;
} IdList;

static inline void id_list_add(IdList *list, int64_t id) {
    NG_PUSH(list->items, list->count, list->capacity, id);
}

void id_list_add_all(IdList *list, const IdList *more);

/* Puts the ids in ascending order, and drops repeats. */
void id_list_sort(IdList *list);

/* The place of the id in a sorted list, or -1 if it is not there. */
ptrdiff_t id_list_find(const IdList *sorted, int64_t id);

#endif
