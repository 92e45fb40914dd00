/* A list of nodes that may have changed, each with the source table in which it did. */
#ifndef NODEGROUP_CHANGES_H
#define NODEGROUP_CHANGES_H

#include "index/scan/tables.h"

#include "core/base/spans.h"

typedef struct Change {
    int64 id;
    IndexTable source;
} Change;

/* Starts zeroed. */
typedef struct Changes {
    size_t count, capacity;
    Change *items;
    Span during; /* It covers every allocation that changed, as it was and as it is. */
} Changes;

static inline void changes_add(Changes *changes, int64 id, IndexTable source) {
    NG_PUSH(changes->items, changes->count, changes->capacity, (Change){id, source});
}

/* Orders by id, then by source, and drops repeats. */
void changes_sort(Changes *changes);

#endif
