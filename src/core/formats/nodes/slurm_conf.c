/* The NodeName lines of slurm.conf. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/nodes/slurm.h"
#include "core/formats/nodes/slurm_sets.h"

#define NODE_KEYS                                                                                  \
    "Boards|CoresPerSocket|CPUs|Feature|Features|Gres|NodeAddr|NodeHostname|Procs|RealMemory|"     \
    "Sockets|SocketsPerBoard|State|ThreadsPerCore|TmpDisk|Weight"

static bool recognizes(Chars line) {
    return slurm_line_starts(line, "NodeName");
}

/*
 * Folds a DEFAULT line into the defaults, keeping only the last value of each key. Returns their
 * number.
 */
static int merge_defaults(Attributes *attributes, int default_count) {
    for (int i = default_count + 1; i < attributes->count; i++) {
        Attribute attribute = attributes->items[i];
        int kept = 0;
        for (int j = 0; j < default_count; j++)
            if (!chars_equal_folded(attributes->items[j].key, attribute.key))
                attributes->items[kept++] = attributes->items[j];
        attributes->items[kept] = attribute;
        default_count = kept + 1;
    }
    return default_count;
}

static bool read_cpus(NodeReader *reader, const Attributes *attributes) {
    static const char *const factors[] = {"Boards", "Sockets|SocketsPerBoard", "CoresPerSocket",
                                          "ThreadsPerCore"};
    Chars stated = attributes_get(attributes, "CPUs");
    Quantity cpus = QUANTITY_ONE;

    if (stated.length == 0)
        stated = attributes_get(attributes, "Procs");
    if (stated.length)
        return reader_add_resource(reader, "cpus", stated, QUANTITY_ONE);
    for (size_t i = 0; i < NG_LENGTH(factors); i++) {
        Chars text = attributes_get(attributes, factors[i]);
        Quantity factor;
        if (text.length && (!reader_quantity(reader, "cpus", text, QUANTITY_ONE, &factor) ||
                            !quantity_multiply(cpus, factor, &cpus, &reader->error)))
            return false;
    }
    return reader_add_amount(reader, "cpus", cpus);
}

static void warn_of_include(NodeReader *reader, Chars line) {
    Chars rest = line;

    if (chars_is(chars_take_word(&rest), "include"))
        reader_warn(reader, ng_format("skipped \"%s\"", chars_excerpt(line)),
                    "If that file defines nodes, put its text in place of this line.");
}

/* The nodes of one line differ only by the sets that they are in. */
static bool emit_nodes(NodeReader *reader, const SlurmSets *sets, Chars hostlist) {
    NodeRecord *record = &reader->record;
    const NodeRecord shared = *record;
    Hostlist hosts;

    if (!hostlist_expand(hostlist.text, hostlist.length, &hosts, &reader->error))
        return false;
    for (int i = 0; i < hosts.count; i++) {
        record->properties.count = shared.properties.count;
        record->availability = shared.availability;
        record->reason = shared.reason;
        slurm_sets_apply(sets, reader, hosts.names[i]);
        if (!reader_emit(reader, chars_of(hosts.names[i])))
            return false;
    }
    return hosts.count > 0 || reader_emit(reader, chars_of(""));
}

static bool read_text(NodeReader *reader, Chars body) {
    const SlurmSets *sets = slurm_sets_read(reader, body);
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    int default_count = 0;
    Chars line;

    if (!sets)
        return false;
    while (slurm_take_line(reader, &lines, &line)) {
        if (!reader->is_format_named && node_format_slurm_topology.recognizes(line))
            return slurm_fail_mixed(reader);
        if (slurm_line_starts(line, NODE_KEYS))
            return slurm_fail_orphan(reader, "NodeName");
        if (!recognizes(line)) {
            warn_of_include(reader, line);
            continue;
        }
        attributes.count = default_count;
        if (!slurm_add_pairs(reader, line, &attributes))
            return false;

        Chars names = attributes.items[default_count].value;
        if (attributes_get(&attributes, "NodeName").text != names.text)
            return ng_fail(&reader->error, NG_SYNTAX, "NodeName is given more than once");
        if (attributes_get(&attributes, "Name|File|AutoDetect").length)
            return ng_fail(&reader->error, NG_INVALID,
                           "this is a line of gres.conf, not slurm.conf");
        if (attributes_get(&attributes, "CPUTot|Partitions").length)
            return ng_fail(&reader->error, NG_INVALID,
                           "this is output of scontrol, not slurm.conf");
        if (chars_is(names, "DEFAULT")) {
            default_count = merge_defaults(&attributes, default_count);
            continue;
        }
        reader_start_node(reader);
        if (!read_cpus(reader, &attributes) || !slurm_read_node(reader, &attributes) ||
            !emit_nodes(reader, sets, names))
            return false;
    }
    reader->line = 0;
    return reader->node_count > 0 || ng_fail(&reader->error, NG_SYNTAX, "found no NodeName line");
}

const NodeFormat node_format_slurm_conf = {
    .name = "slurm_conf", .recognizes = recognizes, .read_text = read_text};
