#include "core/formats/nodes/slurm/slurm_sets.h"

typedef struct SlurmSet {
    Chars name;
    int last_search; /* This is the number of the last search that has found it. */
} SlurmSet;

static char *feature_member(Chars feature) {
    return ng_format("feature{%.*s}", (int)feature.length, feature.text);
}

bool slurm_sets_add(SlurmSets *all, NodeReader *reader, Chars name, Chars nodes, Chars feature) {
    NgError *error = &reader->error;
    Hostlist hosts;

    if (all->count == SLURM_MAX_SETS)
        return ng_fail(error, NG_LIMIT, "there cannot be more than %d partitions and node sets",
                       SLURM_MAX_SETS);
    if (!hostlist_expand(nodes.text, nodes.length, &hosts, error))
        return false;
    NG_FOREACH (host, hosts.names, hosts.count) {
        if (strchr(*host, '{') && strncmp(*host, "feature{", strlen("feature{")) != 0) {
            ng_fail(error, NG_UNSUPPORTED, "cannot tell which nodes \"%s\" means",
                    chars_excerpt(chars_of(*host)));
            return ng_hint(error, "List them by name, or by a feature.");
        }
        if (chars_is(chars_of(*host), "ALL"))
            *host = ng_format("ALL");
    }

    Hostlist by_feature = {.count = feature.length > 0,
                           .names = (char *[]){feature_member(feature)}};
    NG_PUSH(all->sets, all->count, all->capacity, (SlurmSet){.name = name});
    return name_links_add(&all->members, hosts, all->count - 1, error) &&
           name_links_add(&all->members, by_feature, all->count - 1, error);
}

static void add_holders(SlurmSets *all, Chars name, IdList *found) {
    int member = name_table_find(&all->members.names, name.text, name.length);

    ng_check_interrupts();
    if (member < 0)
        return;
    NG_FOREACH (set, all->members.listers[member].items, all->members.listers[member].count) {
        if (all->sets[*set].last_search != all->search_count)
            id_list_add(found, *set);
        all->sets[*set].last_search = all->search_count;
    }
}

void slurm_sets_find(SlurmSets *all, Chars name, Chars features, IdList *found) {
    found->count = 0;
    if (all->count == 0)
        return;
    all->search_count++;
    add_holders(all, name, found);
    add_holders(all, chars_of("ALL"), found);
    while (features.length) {
        char *member = feature_member(chars_take_item(&features, ","));
        add_holders(all, chars_of(member), found);
        ng_free(member);
    }
    for (size_t i = 0; i < found->count; i++)
        if (all->sets[found->items[i]].name.length)
            add_holders(all, all->sets[found->items[i]].name, found);
    id_list_sort(found);
}
