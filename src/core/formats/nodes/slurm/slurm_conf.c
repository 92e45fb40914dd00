/* slurm.conf. Nodes, partitions and the cluster's settings may come in any order. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/nodes/slurm/slurm_conf_keys.h"
#include "core/formats/nodes/slurm/slurm_node.h"
#include "core/formats/nodes/slurm/slurm_partition.h"
#include "core/formats/nodes/slurm/slurm_sets.h"
#include "core/formats/nodes/slurm/slurm_text.h"

typedef struct SlurmConf {
    Attributes cluster, node_defaults, partition_defaults;
    NodeListing nodes; /* A name here is a hostlist. */

    /* The PartitionName, NodeSet and DownNodes lines, under their numbers in `sets`. */
    NodeListing set_lines;
    SlurmPartition *partitions; /* A line of another kind has one with no name. */
    SlurmSets sets;
    NameTable partition_names, node_set_names;
    Chars default_partition;
    GresConf gres;
} SlurmConf;

static bool recognizes(Chars line) {
    return slurm_line_starts(line, "NodeName");
}

/* Keeps only the last value of each key, so that many lines still leave few settings. */
static void merge(Attributes *settings, const Attributes *later) {
    NG_FOREACH (attribute, later->items, later->count) {
        int kept = 0;
        for (int i = 0; i < settings->count; i++)
            if (!chars_equal_folded(settings->items[i].key, attribute->key))
                settings->items[kept++] = settings->items[i];
        settings->count = kept;
        NG_PUSH(settings->items, settings->count, settings->capacity, *attribute);
    }
}

/* The first key of a line names what it is about. */
static bool read_named_line(NodeReader *reader, const AttributeRule *rules, Chars line,
                            Attributes *own) {
    if (!slurm_add_pairs(reader, rules, line, own))
        return false;
    for (int i = 1; i < own->count; i++)
        if (chars_equal_folded(own->items[i].key, own->items[0].key))
            return ng_fail(&reader->error, NG_SYNTAX, "%s is given more than once",
                           chars_excerpt(own->items[0].key));
    return true;
}

static ListedNode *list_line(NodeReader *reader, NodeListing *list, const Attributes *defaults,
                             const Attributes *own) {
    ListedNode *listed = node_listing_add(reader, list, own->items[0].value);

    if (listed) {
        merge(&listed->attributes, defaults);
        merge(&listed->attributes, own);
    }
    return listed;
}

static bool read_node_line(NodeReader *reader, SlurmConf *conf, Chars line) {
    Attributes own = {0};

    if (!read_named_line(reader, slurm_node_rules, line, &own))
        return false;
    if (chars_is(own.items[0].value, "DEFAULT"))
        merge(&conf->node_defaults, &own);
    else if (!list_line(reader, &conf->nodes, &conf->node_defaults, &own))
        return false;
    ng_free(own.items);
    return true;
}

/* Slurm ignores a second line for the same name. */
static bool is_repeat(NameTable *names, Chars name) {
    int known = names->count;
    return name_table_intern(names, name.text, name.length) < known;
}

static bool add_set(NodeReader *reader, SlurmConf *conf, const Attributes *defaults,
                    const Attributes *own) {
    const ListedNode *set = list_line(reader, &conf->set_lines, defaults, own);

    return set && slurm_sets_add(&conf->sets, reader, attributes_get(own, "NodeSet"),
                                 attributes_get(&set->attributes, "Nodes|DownNodes"),
                                 attributes_get(own, "Feature"));
}

static bool read_partition_line(NodeReader *reader, SlurmConf *conf, Chars line) {
    Attributes own = {0};

    if (!read_named_line(reader, slurm_partition_rules, line, &own))
        return false;
    if (chars_is(own.items[0].value, "DEFAULT")) {
        merge(&conf->partition_defaults, &own);
        return true;
    }
    return is_repeat(&conf->partition_names, own.items[0].value) ||
           add_set(reader, conf, &conf->partition_defaults, &own);
}

static bool read_node_set_line(NodeReader *reader, SlurmConf *conf, Chars line) {
    Attributes own = {0};

    return read_named_line(reader, slurm_node_set_rules, line, &own) &&
           (is_repeat(&conf->node_set_names, own.items[0].value) ||
            add_set(reader, conf, &(Attributes){0}, &own));
}

/* A DownNodes line closes its nodes unless its State is UNKNOWN or CLOUD. */
static bool read_down_nodes_line(NodeReader *reader, SlurmConf *conf, Chars line) {
    Attributes own = {0};

    return read_named_line(reader, slurm_down_nodes_rules, line, &own) &&
           (chars_is(attributes_get(&own, "State"), "unknown|cloud") ||
            add_set(reader, conf, &(Attributes){0}, &own));
}

/* A list such as "ansys:20,matlab". Old versions write a star for the colon. */
static bool read_licences(NodeReader *reader, Chars list) {
    int capacity = 0;

    reader->licences = (Resources){0};
    while (list.length) {
        Chars count = chars_take_item(&list, ",;"), name = chars_take_item(&count, ":*");
        ResourceAmount licence = {chars_copy(name), QUANTITY_ONE};

        if (count.length &&
            !quantity_parse(count.text, count.length, &licence.amount, &reader->error))
            return false;
        if (name.length)
            NG_PUSH(reader->licences.items, reader->licences.count, capacity, licence);
    }
    return resources_normalize(&reader->licences, &reader->error);
}

/* Only the settings that are read are taken apart, since the values of others can be any text. */
static bool read_cluster_line(NodeReader *reader, SlurmConf *conf, Chars line) {
    Chars key = chars_trim(chars_before(line, chars_find_any(line, "=")));
    const AttributeRule *rule = attribute_rule(slurm_cluster_rules, key);
    Attributes own = {0};

    if (rule && rule->use == ATTRIBUTE_INERT)
        return true;
    if (!rule && attribute_rule(slurm_node_rules, key) && key.length < line.length)
        return slurm_fail_orphan(reader, "NodeName");
    if (!rule && attribute_rule(slurm_partition_rules, key) && key.length < line.length)
        return slurm_fail_orphan(reader, "PartitionName");
    if (!slurm_add_pairs(reader, slurm_cluster_rules, line, &own))
        return false;
    merge(&conf->cluster, &own);
    return !attributes_find(&own, "Licenses") ||
           read_licences(reader, attributes_get(&own, "Licenses"));
}

static bool read_line(NodeReader *reader, Chars line, void *conf) {
    if (recognizes(line))
        return read_node_line(reader, conf, line);
    if (slurm_line_starts(line, "PartitionName"))
        return read_partition_line(reader, conf, line);
    if (slurm_line_starts(line, "NodeSet"))
        return read_node_set_line(reader, conf, line);
    if (slurm_line_starts(line, "DownNodes"))
        return read_down_nodes_line(reader, conf, line);
    if (node_format_slurm_topology.recognizes(line))
        return reader->is_format_named || slurm_fail_mixed(reader);
    return read_cluster_line(reader, conf, line);
}

/* Of several default partitions, Slurm takes the last. */
static bool read_partitions(NodeReader *reader, SlurmConf *conf) {
    conf->partitions = NG_NEW(SlurmPartition, conf->set_lines.count + 1);
    for (int i = 0; i < conf->set_lines.count; i++) {
        const ListedNode *line = &conf->set_lines.items[i];
        SlurmPartition *partition = &conf->partitions[i];

        reader->file = line->file;
        reader->line = line->line;
        if (attributes_find(&line->attributes, "PartitionName") &&
            !slurm_partition_read(reader, &line->attributes, &conf->cluster, partition))
            return false;
        if (partition->is_default)
            conf->default_partition = partition->name;
    }
    return true;
}

static void join_sets(NodeReader *reader, const SlurmConf *conf, const IdList *sets) {
    NG_FOREACH (set, sets->items, sets->count) {
        const Attributes *line = &conf->set_lines.items[*set].attributes;

        if (conf->partitions[*set].name.length) {
            slurm_partition_join(reader, &conf->partitions[*set]);
        } else if (attributes_find(line, "DownNodes")) {
            reader->record.availability = NODE_UNAVAILABLE;
            reader->record.reason = attributes_get(line, "Reason");
        }
    }
    if (conf->partition_names.count)
        slurm_partition_finish(reader, conf->default_partition);
}

/* The nodes of one line differ only by the sets that they are in, and by gres.conf. */
static bool emit_line(NodeReader *reader, SlurmConf *conf, const ListedNode *line) {
    NodeRecord *record = &reader->record;
    const NodeRecord shared = *record;
    Chars features = attributes_get(&line->attributes, "Features|Feature");
    IdList sets = {0};
    Hostlist hosts;
    DeviceRun *runs = NG_NEW(DeviceRun, shared.devices.count);

    for (int i = 0; i < shared.devices.count; i++)
        runs[i] = shared.devices.items[i];
    if (!hostlist_expand(line->name.text, line->name.length, &hosts, &reader->error))
        return false;
    NG_FOREACH (host, hosts.names, hosts.count) {
        record->properties.count = shared.properties.count;
        record->availability = shared.availability;
        record->reason = shared.reason;
        record->devices.count = shared.devices.count;
        for (int i = 0; i < shared.devices.count; i++)
            record->devices.items[i] = runs[i];
        slurm_sets_find(&conf->sets, chars_of(*host), features, &sets);
        join_sets(reader, conf, &sets);
        if (!gres_conf_apply(reader, &conf->gres, chars_of(*host)) ||
            !reader_emit(reader, chars_of(*host)))
            return false;
    }
    return hosts.count > 0 || reader_emit(reader, chars_of(""));
}

static bool read_text(NodeReader *reader, Chars body) {
    SlurmConf conf = {.default_partition = chars_of("")};

    if (!slurm_read_lines(reader, body, read_line, &conf))
        return false;
    if (conf.nodes.count == 0)
        return ng_fail(&reader->error, NG_SYNTAX, "found no NodeName line");
    if (!read_partitions(reader, &conf) || !gres_conf_read(reader, &conf.gres))
        return false;

    SlurmSite site = {.is_configuration = true,
                      .topology_plugin = attributes_get(&conf.cluster, "TopologyPlugin")};
    reader->source = node_format_slurm_conf.name;
    reader_restate(reader, SLURM_GPU_TERMS "|features");

    /* A text with no partitions is a part of slurm.conf, and says nothing about them. */
    if (conf.partition_names.count)
        slurm_partition_restate(reader, NULL);
    NG_FOREACH (line, conf.nodes.items, conf.nodes.count) {
        reader->file = line->file;
        reader->line = line->line;
        reader_start_node(reader);
        if (!slurm_read_node(reader, &line->attributes, &site) || !emit_line(reader, &conf, line))
            return false;
    }
    return true;
}

const NodeFormat node_format_slurm_conf = {
    .name = "slurm_conf", .recognizes = recognizes, .read_text = read_text};
