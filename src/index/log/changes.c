#include "index/log/changes.h"

#include "lib/qunique.h"

static int compare_changes(const void *a, const void *b) {
    const Change *left = a, *right = b;
    if (left->id != right->id)
        return left->id > right->id ? 1 : -1;
    return (int)left->source - (int)right->source;
}

void changes_sort(Changes *changes) {
    if (changes->count < 2)
        return;
    qsort(changes->items, changes->count, sizeof(Change), compare_changes);
    changes->count = qunique(changes->items, changes->count, sizeof(Change), compare_changes);
}
