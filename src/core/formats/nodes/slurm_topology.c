/* topology.conf. Each node gets its switches, level by level, or its block. */
#include "core/formats/nodes/node_formats.h"

#include "core/base/name_table.h"
#include "core/formats/nodes/slurm.h"

#define MAX_LEVELS 32
#define MAX_LINKS (2 * READER_MAX_NODES)

/* The numbers of some switches or blocks. */
typedef struct SwitchList {
    int count, capacity;
    int *items;
} SwitchList;

/* A switch or a block. */
typedef struct Switch {
    const char *name, *term;
    int line;
    int level; /* A leaf has level 1. */
    Hostlist children;
    SwitchList parents;
    int visitor; /* The last node that reached it, counted from 1. */
} Switch;

typedef struct Topology {
    NodeReader *reader;
    int count, capacity;
    Switch *switches;
    int link_count;

    NameTable nodes;
    SwitchList *leaves; /* For each node, the switches and blocks that list it. */
    int leaves_count, leaves_capacity;
} Topology;

static bool recognizes(Chars line) {
    return slurm_line_starts(line, "SwitchName|BlockName");
}

static void add_to(SwitchList *list, int number) {
    NG_PUSH(list->items, list->count, list->capacity, number);
}

static bool expand(Topology *topology, Chars hostlist, Hostlist *hosts) {
    NgError *error = &topology->reader->error;

    if (!hostlist_expand(hostlist.text, hostlist.length, hosts, error))
        return false;
    topology->link_count += hosts->count;
    return topology->link_count <= MAX_LINKS ||
           ng_fail(error, NG_LIMIT, "a topology cannot have more than %d links", MAX_LINKS);
}

/* Puts the nodes under the switch that is being read. */
static void add_nodes(Topology *topology, Hostlist nodes) {
    for (int i = 0; i < nodes.count; i++) {
        int node = name_table_intern(&topology->nodes, nodes.names[i], strlen(nodes.names[i]));
        ng_check_interrupts();
        if (node == topology->leaves_count)
            NG_PUSH(topology->leaves, topology->leaves_count, topology->leaves_capacity,
                    (SwitchList){0});
        add_to(&topology->leaves[node], topology->count);
    }
}

static bool read_switch(Topology *topology, const Attributes *attributes) {
    Attribute first = attributes->items[0];
    Switch added = {.name = ng_copy_text(first.value.text, first.value.length),
                    .term = chars_is(first.key, "BlockName") ? "block" : NULL,
                    .line = topology->reader->line,
                    .level = 1};
    Hostlist listed;
    int child_capacity = 0;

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
        if (!expand(topology, attribute.value, &listed))
            return false;
        if (chars_is(attribute.key, "Nodes"))
            add_nodes(topology, listed);
        else
            for (int k = 0; k < listed.count; k++)
                NG_PUSH(added.children.names, added.children.count, child_capacity,
                        listed.names[k]);
    }
    NG_PUSH(topology->switches, topology->count, topology->capacity, added);
    return true;
}

static bool fail_at(Topology *topology, int owner, const char *name, const char *problem) {
    topology->reader->line = topology->switches[owner].line;
    return ng_fail(&topology->reader->error, NG_INVALID, "switch \"%s\" %s",
                   chars_excerpt(chars_of(name)), problem);
}

static bool connect_switches(Topology *topology) {
    NameTable names = {0};
    SwitchList named = {0};

    for (int i = 0; i < topology->count; i++) {
        const char *name = topology->switches[i].name;
        if (topology->switches[i].term) /* Blocks have names of their own. */
            continue;
        if (name_table_intern(&names, name, strlen(name)) < named.count)
            return fail_at(topology, i, name, "is defined more than once");
        add_to(&named, i);
    }
    for (int i = 0; i < topology->count; i++) {
        NG_FOREACH (child, topology->switches[i].children.names,
                    topology->switches[i].children.count) {
            int found = name_table_find(&names, *child, strlen(*child));
            ng_check_interrupts();
            if (found < 0 || found >= named.count)
                return fail_at(topology, i, *child, "is not defined");
            add_to(&topology->switches[named.items[found]].parents, i);
        }
    }
    return true;
}

/* Lifts each switch above its children. Returns one that moved, or -1. */
static int lift_parents(Topology *topology) {
    int moved = -1;

    for (const Switch *child = topology->switches; child < topology->switches + topology->count;
         child++) {
        ng_check_interrupts();
        for (int i = 0; i < child->parents.count; i++) {
            Switch *parent = &topology->switches[child->parents.items[i]];
            if (parent->level <= child->level) {
                parent->level = child->level + 1;
                moved = child->parents.items[i];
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

/* Queues those of the switches that this node has not reached yet. */
static void visit(Topology *topology, SwitchList switches, int node, SwitchList *queue) {
    NG_FOREACH (number, switches.items, switches.count) {
        if (topology->switches[*number].visitor != node + 1)
            add_to(queue, *number);
        topology->switches[*number].visitor = node + 1;
    }
}

static bool emit_nodes(Topology *topology) {
    NodeReader *reader = topology->reader;
    SwitchList queue = {0};

    for (int node = 0; node < topology->leaves_count; node++) {
        queue.count = 0;
        visit(topology, topology->leaves[node], node, &queue);
        reader_start_node(reader);
        for (int next = 0; next < queue.count; next++) {
            const Switch *reached = &topology->switches[queue.items[next]];
            reader_add_property(reader, reached->term, FIELD_STRING, chars_of(reached->name));
            visit(topology, reached->parents, node, &queue);
        }
        reader->line = topology->switches[topology->leaves[node].items[0]].line;
        if (!reader_emit(reader, chars_of(topology->nodes.items[node].text)))
            return false;
    }
    return topology->leaves_count > 0 ||
           ng_fail(&reader->error, NG_INVALID, "no switch or block has any Nodes");
}

static bool read_text(NodeReader *reader, Chars body) {
    Topology topology = {.reader = reader};
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    Chars line;

    while (slurm_take_line(reader, &lines, &line)) {
        if (!reader->is_format_named && node_format_slurm_conf.recognizes(line))
            return slurm_fail_mixed(reader);
        if (slurm_line_starts(line, "Nodes|Switches"))
            return slurm_fail_orphan(reader, "SwitchName");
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
