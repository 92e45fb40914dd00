#include "core/model/request_part.h"

#include <stdlib.h>

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

TermList term_list_of(const char **names, int count) {
    TermList list = {.names = names};

    if (count > 1)
        qsort((void *)names, (size_t)count, sizeof(char *), compare_names);
    for (int i = 0; i < count; i++)
        if (i == 0 || strcmp(names[i], names[list.count - 1]) != 0)
            names[list.count++] = names[i];
    return list;
}

bool term_lists_equal(const TermList *a, const TermList *b) {
    for (int i = 0; i < a->count && a->count == b->count; i++)
        if (strcmp(a->names[i], b->names[i]) != 0)
            return false;
    return a->count == b->count;
}
