#include "core/formats/nodes/slurm_sets.h"

#include <stdlib.h>

#include "core/base/sort.h"
#include "core/formats/nodes/slurm.h"

#define MAX_SETS READER_MAX_FIELDS
#define MAX_MEMBERS (2 * READER_MAX_NODES)

typedef enum SetKind {
    SET_NAMED,
    SET_PARTITION,
    SET_DOWN,
} SetKind;

typedef struct NodeSet {
    SetKind kind;
    const char *name;
    bool has_all;
    Chars feature, reason;
    Hostlist hosts; /* sorted */
    int *subsets;   /* the node sets that a partition names among its hosts */
    int subset_count, subset_capacity;
} NodeSet;

struct SlurmSets {
    NodeSet *sets;
    int count, capacity;
    int members;
    uint64_t member_bytes;
    bool is_partial; /* some partitions or members are in text that was skipped */
    const char *restated;
};

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static bool lists(const NodeSet *set, const char *name) {
    return set->hosts.count && bsearch((const void *)&name, (const void *)set->hosts.names,
                                       (size_t)set->hosts.count, sizeof(char *), compare_names);
}

static bool read_hosts(SlurmSets *all, NodeReader *reader, Chars nodes, Hostlist *hosts) {
    if (chars_has_any(nodes, "{")) {
        reader_warn(reader, ng_format("skipped \"Nodes=%s\"", chars_excerpt(nodes)),
                    "List these nodes by name, or in a NodeSet with a Feature.");
        all->is_partial = true;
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
    ng_sort((void *)hosts->names, (size_t)hosts->count, sizeof(char *), compare_names);
    return hostlist_check_size(0, all->member_bytes, &reader->error);
}

static bool add_set(SlurmSets *all, NodeReader *reader, NodeSet set, Chars nodes) {
    /* Slurm ignores a second line for the same name. */
    for (int i = 0; i < all->count; i++)
        if (set.kind != SET_DOWN && all->sets[i].kind == set.kind &&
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

/* A DownNodes line closes its nodes unless its State is UNKNOWN. */
static bool add_down_nodes(SlurmSets *all, NodeReader *reader, Chars line) {
    Attributes attributes = {0};

    if (!slurm_add_pairs(reader, line, &attributes))
        return false;
    return chars_is(attributes_get(&attributes, "State"), "unknown") ||
           add_set(all, reader,
                   (NodeSet){SET_DOWN, .reason = attributes_get(&attributes, "Reason")},
                   attributes_get(&attributes, "DownNodes"));
}

static void find_subsets(SlurmSets *all, NodeSet *partition) {
    ng_check_interrupts();
    for (int i = 0; i < all->count; i++)
        if (all->sets[i].kind == SET_NAMED && lists(partition, all->sets[i].name))
            NG_PUSH(partition->subsets, partition->subset_count, partition->subset_capacity, i);
}

SlurmSets *slurm_sets_read(NodeReader *reader, Chars body) {
    SlurmSets *all = NG_NEW(SlurmSets, 1);
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    Chars line, default_nodes = chars_of("");

    while (slurm_take_line(reader, &lines, &line)) {
        bool is_partition = slurm_line_starts(line, "PartitionName");
        Chars words = line;
        all->is_partial |= chars_is(chars_take_word(&words), "include");
        if (slurm_line_starts(line, "DownNodes") && !add_down_nodes(all, reader, line))
            return NULL;
        if (!is_partition && !slurm_line_starts(line, "NodeSet"))
            continue;
        attributes.count = 0;
        if (!attributes_add(&attributes, chars_of("Nodes"),
                            is_partition ? default_nodes : chars_of(""), &reader->error) ||
            !slurm_add_pairs(reader, line, &attributes))
            return NULL;

        Chars name = attributes.items[1].value, nodes = attributes_get(&attributes, "Nodes");
        NodeSet set = {.name = ng_copy_text(name.text, name.length),
                       .kind = is_partition ? SET_PARTITION : SET_NAMED,
                       .feature = attributes_get(&attributes, "Feature")};
        if (is_partition && chars_is(name, "DEFAULT"))
            default_nodes = nodes;
        else if (!add_set(all, reader, set, nodes))
            return NULL;
    }
    for (int i = 0; i < all->count; i++) {
        if (all->sets[i].kind != SET_PARTITION)
            continue;
        find_subsets(all, &all->sets[i]);
        all->restated = all->is_partial ? NULL : reader->look_up("partitions").name;
    }
    return all;
}

static bool holds(const NodeSet *set, const NodeFields *properties, const char *name) {
    for (int i = 0; set->feature.length && i < properties->count; i++)
        if (strcmp(properties->items[i].term, "features") == 0 &&
            chars_equal(properties->items[i].text, set->feature))
            return true;
    return set->has_all || lists(set, name);
}

void slurm_sets_apply(const SlurmSets *all, NodeReader *reader, const char *name) {
    NodeRecord *record = &reader->record;

    record->restated = all->restated;
    for (int i = 0; i < all->count; i++) {
        const NodeSet *set = &all->sets[i];
        bool is_member = set->kind != SET_NAMED && holds(set, &record->properties, name);

        ng_check_interrupts();
        for (int k = 0; k < set->subset_count && !is_member; k++)
            is_member = holds(&all->sets[set->subsets[k]], &record->properties, name);
        if (is_member && set->kind == SET_PARTITION) {
            reader_add_list(reader, "partitions", chars_of(set->name), "");
        } else if (is_member) {
            record->availability = NODE_UNAVAILABLE;
            record->reason = set->reason;
        }
    }
}
