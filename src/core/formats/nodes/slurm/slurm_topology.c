/* topology.conf, or scontrol show topology. Each node gets its block, or a switch at each level. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/nodes/slurm/name_links.h"
#include "core/formats/nodes/slurm/slurm_conf_keys.h"
#include "core/formats/nodes/slurm/slurm_node.h"
#include "core/formats/nodes/slurm/slurm_text.h"

static const AttributeRule rules[] = {
    {ATTRIBUTE_READ,
     .keys =
         "SwitchName|BlockName|RingName|Nodes|Switches|Level|AggregatedBlock|BlockSize|BlockSizes"},
    {ATTRIBUTE_INERT, .keys = "LinkSpeed|BlockIndex|RingIndex|Size"},
    {0}};

/* A switch or a block. */
typedef struct Switch {
    const char *name, *term, *file;
    int line;
    int level; /* A leaf has level 1. */
    bool is_top;
    int place; /* A block's place among the blocks, counted from 1. */
    IdList parents;
    int visitor; /* The last node that reached it, counted from 1. */
} Switch;

typedef struct Topology {
    NodeReader *reader;
    int count, capacity;
    Switch *switches;

    NameLinks nodes, children; /* The switches and blocks that list each node, and each switch. */

    IdList blocks;      /* These are the numbers of the blocks among the switches. */
    IdList block_sizes; /* These count nodes. The least is that of one block. */
    int smallest_block;
} Topology;

static bool recognizes(Chars line) {
    return slurm_line_starts(line, "SwitchName|BlockName|RingName|BlockSizes");
}

static bool read_switch(Topology *topology, const Attributes *attributes) {
    NgError *error = &topology->reader->error;
    Attribute first = attributes->items[0];
    Switch added = {.name = chars_copy(first.value),
                    .term = chars_is(first.key, "BlockName")  ? "block"
                            : chars_is(first.key, "RingName") ? "ring"
                                                              : NULL,
                    .file = topology->reader->file,
                    .line = topology->reader->line,
                    .level = 1};
    Hostlist listed;

    /* scontrol shows levels, and with a higher switch all the nodes below it. */
    bool lists_descendants = !chars_is(attributes_get(attributes, "Level"), "|0");

    if (first.value.length == 0)
        return ng_fail(error, NG_SYNTAX, "a switch or block has no name");
    for (int i = 1; i < attributes->count; i++) {
        Attribute attribute = attributes->items[i];
        if (chars_is(attribute.key, "Level|BlockSize") || chars_is(attribute.value, "(null)") ||
            (lists_descendants && chars_is(attribute.key, "Nodes")))
            continue;
        if (!chars_is(attribute.key, "Nodes|Switches"))
            return ng_fail(error, NG_SYNTAX, "expected Nodes or Switches, but found \"%s\"",
                           chars_excerpt(attribute.key));
        if (!hostlist_expand(attribute.value.text, attribute.value.length, &listed, error) ||
            !name_links_add(chars_is(attribute.key, "Nodes") ? &topology->nodes
                                                             : &topology->children,
                            listed, topology->count, error))
            return false;
        if (chars_is(first.key, "BlockName") && listed.count &&
            (!topology->smallest_block || listed.count < topology->smallest_block))
            topology->smallest_block = listed.count;
    }
    if (chars_is(first.key, "BlockName")) {
        id_list_add(&topology->blocks, topology->count);
        added.place = (int)topology->blocks.count;
    }
    NG_PUSH(topology->switches, topology->count, topology->capacity, added);
    return true;
}

/* topology.conf lists the sizes in one line, and scontrol gives one with each block. */
static bool read_block_sizes(Topology *topology, Chars list) {
    IdList *sizes = &topology->block_sizes;

    while (list.length) {
        Chars text = chars_take_item(&list, ",");
        int64_t size = 0;

        if (!slurm_read_count(topology->reader, "BlockSizes", text, &size))
            return false;
        if (id_list_find(sizes, size) >= 0)
            continue;
        id_list_add(sizes, size);
        id_list_sort(sizes);
        for (size_t i = 0; i < sizes->count; i++)
            if (size < 1 || sizes->count > SLURM_MAX_LEVELS ||
                sizes->items[i] % sizes->items[0] != 0)
                return attribute_fail(topology->reader, "BlockSizes", text,
                                      "one of a few multiples of the least size");
    }
    return true;
}

/* Without BlockSizes, neighbours pair up into ever larger blocks. */
static void assume_block_sizes(Topology *topology) {
    if (topology->block_sizes.count || !topology->smallest_block)
        return;
    for (int64_t span = 1; span == 1 || span < (int64_t)topology->blocks.count; span *= 2)
        id_list_add(&topology->block_sizes, span * topology->smallest_block);
}

/* A larger block is a run of neighbours in the text, and has the name of the first. */
static void add_larger_blocks(const Topology *topology, const Switch *block) {
    NodeReader *reader = topology->reader;
    IdList sizes = topology->block_sizes;

    for (size_t i = 0; i < sizes.count; i++) {
        int64_t span = sizes.items[i] / sizes.items[0];
        int64_t first = topology->blocks.items[(block->place - 1) / span * span];

        reader_add_list(reader, "block_sizes",
                        chars_of(ng_format("%lld", (long long)sizes.items[i])), "");
        if (i > 0)
            reader_add_property(reader, ng_format("block_%d", (int)i + 1), FIELD_STRING,
                                chars_of(topology->switches[first].name));
    }
}

static bool fail_at(Topology *topology, int owner, const char *name, const char *problem) {
    topology->reader->file = topology->switches[owner].file;
    topology->reader->line = topology->switches[owner].line;
    return ng_fail(&topology->reader->error, NG_INVALID, "switch \"%s\" %s",
                   chars_excerpt(chars_of(name)), problem);
}

static bool connect_switches(Topology *topology) {
    NameTable names = {0};
    IdList named = {0};

    for (int i = 0; i < topology->count; i++) {
        const char *name = topology->switches[i].name;
        if (topology->switches[i].term) /* Blocks have names of their own. */
            continue;
        if (name_table_intern(&names, name, strlen(name)) < (int)named.count)
            return fail_at(topology, i, name, "is defined more than once");
        id_list_add(&named, i);
    }
    for (int i = 0; i < topology->children.count; i++) {
        TableName child = topology->children.names.items[i];
        IdList parents = topology->children.listers[i];
        int found = name_table_find(&names, child.text, child.length);

        ng_check_interrupts();
        if (found < 0 || found >= (int)named.count)
            return fail_at(topology, (int)parents.items[0], child.text, "is not defined");
        topology->switches[named.items[found]].parents = parents;
    }
    return true;
}

/* Lifts each switch above its children. Returns one that moved, or -1. */
static int lift_parents(Topology *topology) {
    int moved = -1;

    for (const Switch *child = topology->switches; child < topology->switches + topology->count;
         child++) {
        ng_check_interrupts();
        for (size_t i = 0; i < child->parents.count; i++) {
            Switch *parent = &topology->switches[child->parents.items[i]];
            if (parent->level <= child->level) {
                parent->level = child->level + 1;
                moved = (int)child->parents.items[i];
                if (parent->level > SLURM_MAX_LEVELS)
                    return moved;
            }
        }
    }
    return moved;
}

static bool name_levels(Topology *topology) {
    for (int moved; (moved = lift_parents(topology)) >= 0;)
        if (topology->switches[moved].level > SLURM_MAX_LEVELS)
            return fail_at(
                topology, moved, topology->switches[moved].name,
                ng_format("is on or above a cycle, or over %d levels up", SLURM_MAX_LEVELS));
    for (Switch *each = topology->switches; each < topology->switches + topology->count; each++) {
        if (each->term)
            continue;
        each->term = slurm_switch_term(each->level);
        each->is_top = each->parents.count == 0;
    }
    return true;
}

/* Queues those of the switches that this node has not reached yet. */
static void visit(Topology *topology, IdList switches, int node, IdList *queue) {
    NG_FOREACH (number, switches.items, switches.count) {
        if (topology->switches[*number].visitor != node + 1)
            id_list_add(queue, *number);
        topology->switches[*number].visitor = node + 1;
    }
}

static bool emit_nodes(Topology *topology) {
    NodeReader *reader = topology->reader;
    IdList queue = {0};

    for (int node = 0; node < topology->nodes.count; node++) {
        queue.count = 0;
        visit(topology, topology->nodes.listers[node], node, &queue);
        reader_start_node(reader);
        for (size_t next = 0; next < queue.count; next++) {
            const Switch *reached = &topology->switches[queue.items[next]];
            reader_add_property(reader, reached->term, FIELD_STRING, chars_of(reached->name));
            if (reached->is_top)
                reader_add_property(reader, "switch_tree", FIELD_STRING, chars_of(reached->name));
            if (reached->place)
                add_larger_blocks(topology, reached);
            visit(topology, reached->parents, node, &queue);
        }
        reader->file = topology->switches[topology->nodes.listers[node].items[0]].file;
        reader->line = topology->switches[topology->nodes.listers[node].items[0]].line;
        if (!reader_emit(reader, chars_of(topology->nodes.names.items[node].text)))
            return false;
    }
    return topology->nodes.count > 0 ||
           ng_fail(&reader->error, NG_INVALID, "no switch or block has any Nodes");
}

/* A user who names the format may give a text that has the lines of slurm.conf too. */
static bool read_line(NodeReader *reader, Chars line, void *topology) {
    Chars key = chars_trim(chars_before(line, chars_find_any(line, "=")));
    Attributes attributes = {0};

    if (slurm_line_starts(line, "Nodes|Switches|Level"))
        return slurm_fail_orphan(reader, "SwitchName");
    if (slurm_line_starts(line, "NodeName|PartitionName|NodeSet|DownNodes"))
        return reader->is_format_named || slurm_fail_mixed(reader);
    if (!recognizes(line) && attribute_rule(slurm_cluster_rules, key))
        return true;
    if (!slurm_add_pairs(reader, rules, line, &attributes) ||
        !read_block_sizes(topology, attributes_get(&attributes, "BlockSize|BlockSizes")))
        return false;
    if (chars_is(key, "AggregatedBlock") || (chars_is(key, "BlockSizes") && attributes.count == 1))
        return true;
    if (attributes.count && !chars_is(key, "SwitchName|BlockName|RingName"))
        return slurm_fail_orphan(reader, "SwitchName");
    return attributes.count == 0 || read_switch(topology, &attributes);
}

static bool read_text(NodeReader *reader, Chars body) {
    Topology topology = {.reader = reader};

    if (!slurm_read_lines(reader, body, read_line, &topology))
        return false;
    reader->source = node_format_slurm_topology.name;
    reader_restate(reader, "block|block_sizes|ring|switch_tree");
    for (int level = 1; level <= SLURM_MAX_LEVELS; level++) {
        reader_restate(reader, slurm_switch_term(level));
        if (level > 1)
            reader_restate(reader, ng_format("block_%d", level));
    }
    assume_block_sizes(&topology);
    if (topology.count == 0)
        return ng_fail(&reader->error, NG_SYNTAX, "found no SwitchName or BlockName line");
    return connect_switches(&topology) && name_levels(&topology) && emit_nodes(&topology);
}

const NodeFormat node_format_slurm_topology = {
    .name = "slurm_topology", .recognizes = recognizes, .read_text = read_text};
