#include "core/model/request_part.h"

#include <stdlib.h>

int term_name_compare(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

TermList term_list_of(const char **names, int count) {
    TermList list = {.names = names};

    if (count > 1)
        qsort((void *)names, (size_t)count, sizeof(char *), term_name_compare);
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

const Demand *demands_find(const Demands *demands, const char *term) {
    NG_FOREACH (demand, demands->items, demands->count)
        if (strcmp(demand->term, term) == 0)
            return demand;
    return NULL;
}

TermList request_held_groups(const RequestPart *const *path, int depth) {
    TermList held = {0};
    int capacity = 0;

    for (int i = 0; i < depth; i++)
        NG_FOREACH (name, path[i]->exclusive_groups.names, path[i]->exclusive_groups.count)
            NG_PUSH(held.names, held.count, capacity, *name);
    return term_list_of(held.names, held.count);
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
int request_leaf_count(const RequestPart *part) {
    int count = !part->part_count;

    for (int i = 0; i < part->part_count; i++)
        count += part->parts[i].copies * request_leaf_count(&part->parts[i]);
    return count;
}

int request_leaf_path(const RequestPart *part, int number, const RequestPart **path) {
    int depth = 0, before = number - 1; /* The leaves of this copy that come before it. */

    if (number < 1 || number > request_leaf_count(part))
        return 0;
    for (path[depth++] = part; part->part_count; path[depth++] = part) {
        for (part = part->parts; before >= part->copies * request_leaf_count(part); part++)
            before -= part->copies * request_leaf_count(part);
        before %= request_leaf_count(part);
    }
    return depth;
}
