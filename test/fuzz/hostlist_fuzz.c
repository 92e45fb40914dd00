/* Folding what a hostlist expands to must give a list of those same names, each once. */
#include "unit.h"

#include <stdlib.h>

#include "core/values/hostlist.h"

#define MOST_HOSTS 120

/* Asks without expanding: the first item leaves little room, and the last is an error. */
static bool is_too_long(const char *text, size_t length) {
    NgText probe = {0};
    NgError error = {0};

    ng_text_printf(&probe, "[1-%d],", HOSTLIST_MAX_HOSTS - MOST_HOSTS);
    ng_text_append(&probe, text, length);
    ng_text_append(&probe, ",]", 2);
    return hostlist_expand(probe.data, probe.length, &(Hostlist){0}, &error) ||
           error.code == NG_LIMIT;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool lists_each_once(Hostlist distinct, Hostlist all) {
    int matched = 0;

    qsort((void *)distinct.names, distinct.count, sizeof(char *), compare_names);
    qsort((void *)all.names, all.count, sizeof(char *), compare_names);
    for (int i = 0; i < all.count; i++) {
        if (i > 0 && strcmp(all.names[i - 1], all.names[i]) == 0)
            continue;
        if (matched == distinct.count || strcmp(distinct.names[matched++], all.names[i]) != 0)
            return false;
    }
    return matched == distinct.count;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    NgText folded = {0}, again = {0};
    NgError error = {0};
    Hostlist hosts, back;

    if (!is_too_long((const char *)data, size) &&
        hostlist_expand((const char *)data, size, &hosts, &error)) {
        hostlist_fold(&folded, &hosts);
        if (!hostlist_expand(folded.data, folded.length, &back, &error) ||
            !lists_each_once(back, hosts))
            abort();
        hostlist_fold(&again, &back);
        if (strcmp(folded.data, again.data) != 0)
            abort();
    }
    unit_free_all();
    return 0;
}
