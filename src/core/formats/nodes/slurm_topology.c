/* topology.conf. Each node gets its switches, level by level, or its block. */
#include "core/formats/nodes/node_formats.h"

#include <stdlib.h>

#include "core/base/sort.h"
#include "core/formats/nodes/slurm.h"

#define MAX_LEVELS 32
#define MAX_LINKS (2 * READER_MAX_NODES)

typedef struct Switch {
    const char *name, *term;
    int line;
    int level; /* 1 for a leaf */
    int *parents;
    int parent_count, parent_capacity;
    int visitor; /* the last node that reached it, from 1 */
} Switch;

/* A name in the Nodes or Switches of a switch, or that switch's own. */
typedef struct Link {
    const char *name;
    int owner;
    int order;
} Link;

typedef struct Links {
    int count, capacity;
    Link *items;
} Links;

typedef struct Topology {
    NodeReader *reader;
    int count, capacity;
    Switch *switches;
    Links names, nodes, children;
} Topology;

static bool recognizes(Chars line) {
    return slurm_line_starts(line, "SwitchName|BlockName");
}

static void add_link(Links *links, const char *name, int owner) {
    NG_PUSH(links->items, links->count, links->capacity, (Link){name, owner, links->count});
}

static bool add_links(Topology *topology, Links *links, Chars hostlist) {
    NgError *error = &topology->reader->error;
    Hostlist hosts;

    if (!hostlist_expand(hostlist.text, hostlist.length, &hosts, error))
        return false;
    if (links->count + hosts.count > MAX_LINKS)
        return ng_fail(error, NG_LIMIT, "a topology cannot have more than %d links", MAX_LINKS);
    for (int i = 0; i < hosts.count; i++)
        add_link(links, hosts.names[i], topology->count);
    return true;
}

static bool read_switch(Topology *topology, const Attributes *attributes) {
    Attribute first = attributes->items[0];
    Switch added = {.name = ng_copy_text(first.value.text, first.value.length),
                    .term = chars_is(first.key, "BlockName") ? "block" : NULL,
                    .line = topology->reader->line,
                    .level = 1};

    if (first.value.length == 0)
        return ng_fail(&topology->reader->error, NG_SYNTAX, "a switch or block has no name");
    for (int i = 1; i < attributes->count; i++) {
        Attribute attribute = attributes->items[i];
        if (chars_is(attribute.key, "LinkSpeed"))
            continue;
        if (!chars_is(attribute.key, "Nodes|Switches"))
            return ng_fail(&topology->reader->error, NG_SYNTAX,
                           "expected Nodes or Switches, but found \"%s\"",
                           chars_excerpt(attribute.key));
        if (!add_links(topology,
                       chars_is(attribute.key, "Nodes") ? &topology->nodes : &topology->children,
                       attribute.value))
            return false;
    }
    if (!added.term)
        add_link(&topology->names, added.name, topology->count);
    NG_PUSH(topology->switches, topology->count, topology->capacity, added);
    return true;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Link *)a)->name, ((const Link *)b)->name);
}

static int compare_orders(const void *a, const void *b) {
    return ((const Link *)a)->order - ((const Link *)b)->order;
}

static int compare_links(const void *a, const void *b) {
    int by_name = compare_names(a, b);
    return by_name ? by_name : compare_orders(a, b);
}

static void sort_links(Links *links, int (*compare)(const void *, const void *)) {
    ng_sort(links->items, (size_t)links->count, sizeof(Link), compare);
}

static bool fail_at(Topology *topology, int owner, const char *name, const char *problem) {
    topology->reader->line = topology->switches[owner].line;
    return ng_fail(&topology->reader->error, NG_INVALID, "switch \"%s\" %s",
                   chars_excerpt(chars_of(name)), problem);
}

static bool connect_switches(Topology *topology) {
    Links *names = &topology->names;

    sort_links(names, compare_links);
    for (int i = 1; i < names->count; i++)
        if (compare_names(&names->items[i - 1], &names->items[i]) == 0)
            return fail_at(topology, names->items[i].owner, names->items[i].name,
                           "is defined more than once");
    for (int i = 0; i < topology->children.count; i++) {
        const Link *link = &topology->children.items[i];
        ng_check_interrupts();
        const Link *found = names->count ? bsearch(link, names->items, (size_t)names->count,
                                                   sizeof(Link), compare_names)
                                         : NULL;
        if (!found)
            return fail_at(topology, link->owner, link->name, "is not defined");

        Switch *child = &topology->switches[found->owner];
        NG_PUSH(child->parents, child->parent_count, child->parent_capacity, link->owner);
    }
    return true;
}

/* Lifts each switch above its children. Returns one that moved, or -1. */
static int lift_parents(Topology *topology) {
    int moved = -1;

    for (const Switch *child = topology->switches; child < topology->switches + topology->count;
         child++) {
        ng_check_interrupts();
        for (int i = 0; i < child->parent_count; i++) {
            Switch *parent = &topology->switches[child->parents[i]];
            if (parent->level <= child->level) {
                parent->level = child->level + 1;
                moved = child->parents[i];
                if (parent->level > MAX_LEVELS)
                    return moved;
            }
        }
    }
    return moved;
}

static bool name_levels(Topology *topology) {
    for (int moved; (moved = lift_parents(topology)) >= 0;)
        if (topology->switches[moved].level > MAX_LEVELS)
            return fail_at(topology, moved, topology->switches[moved].name,
                           ng_format("is on or above a cycle, or over %d levels up", MAX_LEVELS));
    for (Switch *each = topology->switches; each < topology->switches + topology->count; each++)
        if (!each->term)
            each->term = each->level == 1 ? "switch" : ng_format("switch_%d", each->level);
    return true;
}

static void visit(Topology *topology, int at, int visitor, int *queue, int *queued) {
    if (topology->switches[at].visitor != visitor) {
        topology->switches[at].visitor = visitor;
        queue[(*queued)++] = at;
    }
}

/* `first` is the node's first link, once they are sorted by name. */
static bool emit_node(Topology *topology, int first, int *queue) {
    NodeReader *reader = topology->reader;
    const Link *links = topology->nodes.items;
    int queued = 0;

    for (int i = first; i < topology->nodes.count && !compare_names(&links[i], &links[first]); i++)
        visit(topology, links[i].owner, first + 1, queue, &queued);
    reader_start_node(reader);
    for (int next = 0; next < queued; next++) {
        const Switch *reached = &topology->switches[queue[next]];
        reader_add_property(reader, reached->term, FIELD_STRING, chars_of(reached->name));
        for (int i = 0; i < reached->parent_count; i++)
            visit(topology, reached->parents[i], first + 1, queue, &queued);
    }
    reader->line = topology->switches[links[first].owner].line;
    return reader_emit(reader, chars_of(links[first].name));
}

static bool emit_nodes(Topology *topology) {
    Links *nodes = &topology->nodes, firsts = {0};
    int *queue = NG_NEW(int, topology->count);

    if (nodes->count == 0)
        return ng_fail(&topology->reader->error, NG_INVALID, "no switch or block has any Nodes");
    sort_links(nodes, compare_links);
    for (int i = 0; i < nodes->count; i++)
        if (i == 0 || compare_names(&nodes->items[i - 1], &nodes->items[i]) != 0)
            NG_PUSH(firsts.items, firsts.count, firsts.capacity,
                    (Link){.owner = i, .order = nodes->items[i].order});
    sort_links(&firsts, compare_orders);
    for (int i = 0; i < firsts.count; i++)
        if (!emit_node(topology, firsts.items[i].owner, queue))
            return false;
    return true;
}

static bool read_text(NodeReader *reader, Chars body) {
    Topology topology = {.reader = reader};
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    Chars line;

    while (slurm_take_line(reader, &lines, &line)) {
        if (!reader->is_format_named && node_format_slurm_conf.recognizes(line))
            return slurm_fail_mixed(reader);
        attributes.count = 0;
        if (recognizes(line) &&
            (!slurm_add_pairs(reader, line, &attributes) || !read_switch(&topology, &attributes)))
            return false;
    }
    reader->line = 0;
    if (topology.count == 0)
        return ng_fail(&reader->error, NG_SYNTAX, "found no SwitchName or BlockName line");
    return connect_switches(&topology) && name_levels(&topology) && emit_nodes(&topology);
}

const NodeFormat node_format_slurm_topology = {
    .name = "slurm_topology", .recognizes = recognizes, .read_text = read_text};
