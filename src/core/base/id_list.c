#include "core/base/id_list.h"

#include <stdlib.h>

#include "core/base/sort.h"

static int compare_ids(const void *a, const void *b) {
    return NG_COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

void id_list_add_all(IdList *list, const IdList *more) {
    NG_FOREACH (id, more->items, more->count)
        id_list_add(list, *id);
}

void id_list_sort(IdList *list) {
    size_t kept = 0;

    ng_sort(list->items, list->count, sizeof(int64_t), compare_ids);
    NG_FOREACH (id, list->items, list->count)
        if (!kept || *id != list->items[kept - 1])
            list->items[kept++] = *id;
    list->count = kept;
}

ptrdiff_t id_list_find(const IdList *sorted, int64_t id) {
    const int64_t *found =
        sorted->count ? bsearch(&id, sorted->items, sorted->count, sizeof(id), compare_ids) : NULL;
    return found ? found - sorted->items : -1;
}
