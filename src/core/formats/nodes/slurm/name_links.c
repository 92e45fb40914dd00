#include "core/formats/nodes/slurm/name_links.h"

#define MAX_LINKS (2 * HOSTLIST_MAX_HOSTS)

bool name_links_add(NameLinks *links, Hostlist names, int lister, NgError *error) {
    links->total += (uint64_t)names.count;
    if (links->total > MAX_LINKS)
        return ng_fail(error, NG_LIMIT, "the hostlists cannot have more than %d names in all",
                       MAX_LINKS);
    NG_FOREACH (name, names.names, names.count) {
        size_t length = strlen(*name);
        int number = name_table_intern(&links->names, *name, length);

        ng_check_interrupts();
        if (number == links->count)
            NG_PUSH(links->listers, links->count, links->capacity, (IdList){0});
        id_list_add(&links->listers[number], lister);
        links->total_bytes += length;
    }
    return hostlist_check_size(0, links->total_bytes, error);
}
