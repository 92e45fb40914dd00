#include "formats/slurm_partitions.h"

#include <stdlib.h>

#include "formats/slurm.h"

#define MAX_SETS READER_MAX_FIELDS
#define MAX_MEMBERS (2 * READER_MAX_NODES)

/* A partition or a node set. */
typedef struct NodeSet {
    const char *name;
    bool is_partition, has_all;
    Chars feature;
    Hostlist hosts; /* sorted */
    int *subsets;   /* the node sets that a partition names among its hosts */
    int subset_count, subset_capacity;
} NodeSet;

struct SlurmPartitions {
    NodeSet *sets;
    int count, capacity;
    int members;
    uint64_t member_bytes;
};

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool lists(const NodeSet *set, const char *name) {
    return set->hosts.count && bsearch((const void *)&name, (const void *)set->hosts.names,
                                       (size_t)set->hosts.count, sizeof(char *), compare_names);
}

static bool read_hosts(SlurmPartitions *all, NodeReader *reader, Chars nodes, Hostlist *hosts) {
    if (chars_has_any(nodes, "{")) {
        reader_warn(reader, ng_format("skipped \"Nodes=%s\"", chars_excerpt(nodes)),
                    "List these nodes by name, or in a NodeSet with a Feature.");
        return true;
    }
    if (!hostlist_expand(nodes.text, nodes.length, hosts, &reader->error))
        return false;
    for (int i = 0; i < hosts->count; i++)
        all->member_bytes += strlen(hosts->names[i]);
    all->members += hosts->count;
    if (all->members > MAX_MEMBERS)
        return ng_fail(&reader->error, NG_LIMIT,
                       "partitions and node sets cannot list more than %d nodes", MAX_MEMBERS);
    if (hosts->count)
        qsort((void *)hosts->names, (size_t)hosts->count, sizeof(char *), compare_names);
    return hostlist_check_size(0, all->member_bytes, &reader->error);
}

static bool add_set(SlurmPartitions *all, NodeReader *reader, NodeSet set, Chars nodes) {
    /* Slurm ignores a second line for the same name. */
    for (int i = 0; i < all->count; i++)
        if (all->sets[i].is_partition == set.is_partition &&
            strcmp(all->sets[i].name, set.name) == 0)
            return true;
    if (all->count == MAX_SETS)
        return ng_fail(&reader->error, NG_LIMIT,
                       "there cannot be more than %d partitions and node sets", MAX_SETS);
    set.has_all = chars_is(nodes, "ALL");
    if (!set.has_all && !read_hosts(all, reader, nodes, &set.hosts))
        return false;
    NG_PUSH(all->sets, all->count, all->capacity, set);
    return true;
}

static void find_subsets(SlurmPartitions *all, NodeSet *partition) {
    ng_check_interrupts();
    for (int i = 0; i < all->count; i++)
        if (!all->sets[i].is_partition && lists(partition, all->sets[i].name))
            NG_PUSH(partition->subsets, partition->subset_count, partition->subset_capacity, i);
}

SlurmPartitions *slurm_partitions_read(NodeReader *reader, Chars body) {
    SlurmPartitions *all = NG_NEW(SlurmPartitions, 1);
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    Chars line, default_nodes = chars_of("");

    while (slurm_take_line(reader, &lines, &line)) {
        bool is_partition = slurm_line_starts(line, "PartitionName");
        if (!is_partition && !slurm_line_starts(line, "NodeSet"))
            continue;
        attributes.count = 0;
        if (!attributes_add(&attributes, chars_of("Nodes"),
                            is_partition ? default_nodes : chars_of(""), &reader->error) ||
            !slurm_add_pairs(reader, line, &attributes))
            return NULL;

        Chars name = attributes.items[1].value, nodes = attributes_get(&attributes, "Nodes");
        NodeSet set = {.name = ng_copy_text(name.text, name.length),
                       .is_partition = is_partition,
                       .feature = attributes_get(&attributes, "Feature")};
        if (is_partition && chars_is(name, "DEFAULT"))
            default_nodes = nodes;
        else if (!add_set(all, reader, set, nodes))
            return NULL;
    }
    for (int i = 0; i < all->count; i++)
        if (all->sets[i].is_partition)
            find_subsets(all, &all->sets[i]);
    return all;
}

static bool holds(const NodeSet *set, const NodeFields *properties, const char *name) {
    for (int i = 0; set->feature.length && i < properties->count; i++)
        if (strcmp(properties->items[i].term, "features") == 0 &&
            chars_equal(properties->items[i].text, set->feature))
            return true;
    return set->has_all || lists(set, name);
}

void slurm_partitions_add(const SlurmPartitions *partitions, NodeReader *reader, const char *name) {
    const NodeFields *properties = &reader->record.properties;

    for (int i = 0; i < partitions->count; i++) {
        const NodeSet *set = &partitions->sets[i];
        bool is_member = set->is_partition && holds(set, properties, name);

        ng_check_interrupts();
        for (int k = 0; k < set->subset_count && !is_member; k++)
            is_member = holds(&partitions->sets[set->subsets[k]], properties, name);
        if (is_member)
            reader_add_list(reader, "partitions", chars_of(set->name), "");
    }
}
