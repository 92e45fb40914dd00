/* Folding what a hostlist expands to must give a list of those same names. */
#include "unit.h"

#include <stdlib.h>

#include "core/hostlist.h"

#define MOST_HOSTS_TO_FOLD 2000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    NgText folded = {0}, again = {0};
    NgError error = {0};
    Hostlist hosts, back;

    if (hostlist_expand((const char *)data, size, &hosts, &error) &&
        hosts.count <= MOST_HOSTS_TO_FOLD) {
        hostlist_fold(&folded, &hosts);
        if (!hostlist_expand(folded.data, folded.length, &back, &error) || back.count > hosts.count)
            abort();
        hostlist_fold(&again, &back);
        if (strcmp(folded.data, again.data) != 0)
            abort();
    }
    unit_free_all();
    return 0;
}
