#include "core/base/sort.h"

#include <stdlib.h>

/* So many items are sorted or merged between two checks for interrupts. */
#define RUN_ITEMS 4096

static void sort_run(char *items, size_t count, size_t size, NgCompare compare) {
    for (size_t i = 1; i < count; i++)
        if (compare(items + (i - 1) * size, items + i * size) > 0) {
            qsort(items, count, size, compare);
            return;
        }
}

/* Of the neighbours [start, middle) and [middle, end). `spare` has room for the second. */
static void merge(char *start, char *middle, char *end, char *spare, size_t size,
                  NgCompare compare) {
    char *left = middle, *right = spare + (end - middle);

    if (compare(middle - size, middle) <= 0)
        return;
    memcpy(spare, middle, (size_t)(end - middle));
    for (size_t merged = 0; left > start && right > spare; merged++) {
        if (merged % RUN_ITEMS == 0)
            ng_check_interrupts();
        char **greater = compare(left - size, right - size) > 0 ? &left : &right;
        *greater -= size;
        end -= size;
        memcpy(end, *greater, size);
    }
    memcpy(start, spare, (size_t)(right - spare));
}

void ng_sort(void *items, size_t count, size_t size, NgCompare compare) {
    char *bytes = items;

    if (count <= RUN_ITEMS) {
        sort_run(bytes, count, size, compare);
        return;
    }
    for (size_t start = 0; start < count; start += RUN_ITEMS) {
        ng_check_interrupts();
        sort_run(bytes + start * size, NG_MIN(count - start, RUN_ITEMS), size, compare);
    }

    char *spare = ng_alloc(count / 2 * size);
    for (size_t run = RUN_ITEMS; run < count; run *= 2)
        for (size_t middle = run; middle < count; middle += 2 * run)
            merge(bytes + (middle - run) * size, bytes + middle * size,
                  bytes + NG_MIN(middle + run, count) * size, spare, size, compare);
    ng_free(spare);
}
