#include "core/formats/nodes/slurm/slurm_partition.h"

#include "core/formats/nodes/slurm/slurm_node.h"

#define YES "yes|up|true|1"

typedef enum SettingKind {
    SETTING_COUNT,
    SETTING_MEMORY,
    SETTING_TIME,
    SETTING_NAMES,
} SettingKind;

static const struct PartitionSetting {
    const char *key, *term;
    SettingKind kind;
    const char *unset; /* the values, beside those for infinity, that bind no job */
    const char *rival; /* a key that takes its place */
    bool yields;       /* to the rival, where one line has both */
} settings[] = {
    {"DefaultTime", "partition_default_time", SETTING_TIME, .unset = "none|0"},
    {"MaxTime", "partition_max_time", SETTING_TIME, .unset = "0"},
    {"MinNodes", "partition_min_nodes", SETTING_COUNT, .unset = "0|1"},
    {"MaxNodes", "partition_max_nodes", SETTING_COUNT, .unset = ""},
    {"MaxCPUsPerNode", "partition_max_cpus_per_node", SETTING_COUNT, .unset = ""},
    {"DefCPUPerGPU", "partition_def_cpu_per_gpu", SETTING_COUNT, .unset = "0"},
    {"DefMemPerGPU", "partition_def_mem_per_gpu", SETTING_MEMORY, .unset = "0"},
    {"DefMemPerCPU", "partition_def_mem_per_cpu", SETTING_MEMORY, "0", "DefMemPerNode", true},
    {"DefMemPerNode", "partition_def_mem_per_node", SETTING_MEMORY, "0", "DefMemPerCPU", false},
    {"MaxMemPerCPU", "partition_max_mem_per_cpu", SETTING_MEMORY, "0", "MaxMemPerNode", true},
    {"MaxMemPerNode", "partition_max_mem_per_node", SETTING_MEMORY, "0", "MaxMemPerCPU", false},
    {"AllowAccounts", "partition_allow_accounts", SETTING_NAMES, .unset = "all"},
    {"DenyAccounts", "partition_deny_accounts", SETTING_NAMES, "", "AllowAccounts", true},
    {"AllowQos", "partition_allow_qos", SETTING_NAMES, .unset = "all"},
    {"DenyQos", "partition_deny_qos", SETTING_NAMES, "", "AllowQos", true},
};

static void add_setting(SlurmPartition *partition, const char *term, Chars value) {
    const char *text = ng_format("%.*s=%.*s", (int)partition->name.length, partition->name.text,
                                 (int)value.length, value.text);

    reader_add_field(&partition->settings, (NodeField){.term = term, .text = chars_of(text)});
}

/* A partition that sets a key or its rival overrides both of the cluster's. */
static Chars value_of(const struct PartitionSetting *setting, const Attributes *own,
                      const Attributes *cluster) {
    bool is_own = attributes_find(own, setting->key) ||
                  (setting->rival && attributes_find(own, setting->rival));
    const Attributes *from = is_own ? own : cluster;

    const Attribute *rival = setting->yields ? attributes_find(from, setting->rival) : NULL;
    if (rival && !chars_is(rival->value, "all"))
        return chars_of("");
    return attributes_get(from, setting->key);
}

static bool read_setting(NodeReader *reader, const struct PartitionSetting *setting, Chars value,
                         SlurmPartition *partition) {
    int64_t count;

    if (chars_is(value, setting->kind == SETTING_NAMES ? "" : "|infinite|unlimited|-1|n/a") ||
        chars_is(value, setting->unset))
        return true;
    if (setting->kind == SETTING_TIME && !chars_has_only(value, "0123456789:-"))
        return attribute_fail(reader, setting->key, value, "a time such as 1-12:00:00");
    if (setting->kind == SETTING_COUNT && !slurm_read_count(reader, setting->key, value, &count))
        return false;
    if (setting->kind == SETTING_MEMORY) {
        Quantity size = 0;
        NgText mebibytes = {0};

        if (!slurm_read_size(reader, setting->key, value, &size))
            return false;
        quantity_print_plain(&mebibytes, (size + READER_MIB - 1) / READER_MIB * QUANTITY_ONE);
        value = chars_of(mebibytes.data);
    }
    add_setting(partition, setting->term, value);
    return true;
}

/* YES and FORCE would let jobs share a cpu. Here none do, which only rules placements out. */
static bool read_exclusive(NodeReader *reader, const Attributes *own, const Attributes *cluster,
                           SlurmPartition *partition) {
    Chars sharing = attributes_get(own, "OverSubscribe|Shared"), count = sharing;
    Chars scope = attributes_get(own, "Exclusive");
    bool is_whole = chars_is(attributes_get(cluster, "SelectType"), "select/linear");

    if (!chars_is(chars_take_item(&count, ":"), "|no|yes|force|exclusive|exclusiv"))
        return attribute_fail(reader, "OverSubscribe", sharing, "NO, YES, FORCE or EXCLUSIVE");
    if (!chars_is(scope, "|no|none|node|user|topo"))
        return attribute_fail(reader, "Exclusive", scope, "NO, NODE, USER or TOPO");
    is_whole |= chars_is(scope, "node") ||
                (chars_is(sharing, "exclusive|exclusiv") && !chars_is(scope, "no|none"));

    if (scope.length ? chars_is(scope, "topo")
                     : chars_is(attributes_get(own, "ExclusiveTopo"), YES))
        add_setting(partition, "partition_exclusive", chars_of("topo"));
    else if (is_whole)
        add_setting(partition, "partition_exclusive", chars_of("node"));
    else if (scope.length ? chars_is(scope, "user")
                          : chars_is(attributes_get(own, "ExclusiveUser"), YES))
        add_setting(partition, "partition_exclusive", chars_of("user"));
    return true;
}

static bool has_parameter(Chars parameters, const char *names) {
    while (parameters.length)
        if (chars_is(chars_take_item(&parameters, ","), names))
            return true;
    return false;
}

static void read_selection(const Attributes *own, const Attributes *cluster,
                           SlurmPartition *partition) {
    Chars general = attributes_get(cluster, "SelectTypeParameters");
    Chars special = attributes_get(own, "SelectTypeParameters");
    Chars units = special.length ? special : general;

    if (has_parameter(units, "CR_Socket|CR_Socket_Memory"))
        add_setting(partition, "partition_unit", chars_of("socket"));
    else if (has_parameter(units, "CR_Core|CR_Core_Memory"))
        add_setting(partition, "partition_unit", chars_of("core"));
    if (has_parameter(general, "CR_ONE_TASK_PER_CORE"))
        add_setting(partition, "partition_tasks_per_core", chars_of("1"));
    if (has_parameter(general, "CR_LLN") || chars_is(attributes_get(own, "LLN"), YES))
        add_setting(partition, "partition_lln", chars_of("yes"));
}

bool slurm_partition_read(NodeReader *reader, const Attributes *attributes,
                          const Attributes *cluster, SlurmPartition *partition) {
    Chars state = attributes_get(attributes, "State");

    *partition = (SlurmPartition){
        .name = attributes_get(attributes, "PartitionName"),
        .is_open = chars_is(state, "|up") && !chars_is(attributes_get(attributes, "ReqResv"), YES),
        .is_default = chars_is(attributes_get(attributes, "Default"), YES)};
    if (partition->name.length == 0)
        return ng_fail(&reader->error, NG_SYNTAX, "a partition has no name");
    if (!chars_is(state, "|up|down|drain|inactive|inact"))
        return attribute_fail(reader, "State", state, "UP, DOWN, DRAIN or INACTIVE");
    for (size_t i = 0; i < NG_LENGTH(settings); i++)
        if (!read_setting(reader, &settings[i], value_of(&settings[i], attributes, cluster),
                          partition))
            return false;
    read_selection(attributes, cluster, partition);
    return read_exclusive(reader, attributes, cluster, partition);
}

void slurm_partition_restate(NodeReader *reader, const Attributes *keys) {
    reader_restate(reader, "partitions|no_partition");
    if (!keys)
        reader_restate(reader, "partition_unit|partition_tasks_per_core|partition_lln");
    if (!keys || attributes_find(keys, "Default"))
        reader_restate(reader, "default_partition");
    if (!keys || attributes_find(keys, "State"))
        reader_restate(reader, "closed_partitions");
    if (!keys || attributes_find(keys, "OverSubscribe"))
        reader_restate(reader, "partition_exclusive");
    for (size_t i = 0; i < NG_LENGTH(settings); i++)
        if (!keys || attributes_find(keys, settings[i].key))
            reader_restate(reader, settings[i].term);
}

void slurm_partition_join(NodeReader *reader, const SlurmPartition *partition) {
    reader_add_list(reader, partition->is_open ? "partitions" : "closed_partitions",
                    partition->name, "");
    NG_FOREACH (setting, partition->settings.items, partition->settings.count)
        reader_add_list(reader, setting->term, setting->text, "");
}

void slurm_partition_finish(NodeReader *reader, Chars default_name) {
    if (!reader_find_field(&reader->record.properties, "partitions"))
        reader_force_property(reader, "no_partition", FIELD_BOOLEAN, chars_of("true"));
    reader_add_property(reader, "default_partition", FIELD_STRING, default_name);
}
