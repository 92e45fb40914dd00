/* scontrol show node, with one line for each node or several. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/nodes/slurm/slurm_node.h"
#include "core/formats/nodes/slurm/slurm_partition.h"
#include "core/formats/nodes/slurm/slurm_text.h"

/* From Slurm's source up to release 26.11. The names in lower case are those of its JSON. */
static const AttributeRule rules[] = {
    {ATTRIBUTE_READ,
     .keys = "Arch|AvailableFeatures|CoresPerSocket|CoreSpecCount|CPUEfctv|CPULoad|CPUSpecList|"
             "CPUTot|Features|FreeMem|Gres|MemSpecLimit|OS|Partitions|RealMemory|Reason|"
             "Sockets|State|ThreadsPerCore|TmpDisk|Topology|Weight"},
    /* What Slurm's own jobs and reservations hold at the moment. */
    {ATTRIBUTE_INERT,
     .keys = "CPUAlloc|CPUErr|Alloc*|GresUsed|Owner|MCS_label|ReservationName|reservation|"
             "gres_used|idle_cpus|tres_used|tres_weighted"},
    /* What other fields say too, or what a reboot can change. */
    {ATTRIBUTE_INERT,
     .keys = "NodeName|name|Boards|CfgTRES|tres|gpu_spec|ActiveFeatures|active_features|"
             "NextState|next_state_*"},
    /* Addresses, times, power and remarks. */
    {ATTRIBUTE_INERT,
     .keys = "NodeAddr|NodeHostName|BcastAddr|Port|Version|CpuBind|Parameters|RackMidplane|"
             "BootTime|SlurmdStartTime|LastBusyTime|ResumeAfterTime|SuspendTime|CapWatts|"
             "CurrentWatts|AveWatts|LowestJoules|ConsumedJoules|ExtSensors*|Comment|Extra|"
             "Instance*|TLS*|address|hostname|burstbuffer_network_address|cluster_name|"
             "cpu_binding|cert_flags|boot_time|slurmd_*|last_busy|resume_after|"
             "suspend_time|reason_*|energy|external_sensors|power"},
    {ATTRIBUTE_REFUSED, "RestrictedCoresPerGPU|res_cores_per_gpu", "0",
     SLURM_RESTRICTED_CORES_HINT},
    {ATTRIBUTE_REFUSED, "GresDrain|gres_drained", "n/a|(null)",
     "Take what is drained out of the node's Gres, and remove this field."},
    {ATTRIBUTE_REFUSED, "PartitionName",
     .hint = "Import partitions from slurm.conf or from the output of sinfo."},
    {0}};

#define FREE_TEXT_KEYS "OS|Reason|Comment|Extra"

/* What can follow free text on the same line. */
static const char *const keys_after_text[] = {
    " RealMemory=",   " Comment=",         " Extra=",           " InstanceId=",
    " InstanceType=", " ReservationName=", " TLSCertTokenSet=", " TLSCertLastRenewal=",
    " Topology="};

static bool recognizes(Chars line) {
    return slurm_line_starts(line, "NodeName|CPUAlloc|CPUTot") &&
           (chars_find(line, "CPUAlloc=") < line.length ||
            chars_find(line, "CPUTot=") < line.length);
}

static Chars take_free_text(Chars *rest) {
    Chars text = *rest;

    for (size_t i = 0; i < NG_LENGTH(keys_after_text); i++)
        text.length = chars_find(text, keys_after_text[i]);
    *rest = chars_from(*rest, text.length);
    return chars_trim(text);
}

/* Remarks may run over several lines. Once they begin, only Topology is still taken for a field. */
static bool add_pairs(NodeReader *reader, Chars line, Attributes *attributes, bool *in_remarks) {
    for (line = chars_trim(line); line.length; line = chars_trim(line)) {
        size_t end = chars_find_any(line, "= \t");
        bool is_pair = end < line.length && line.text[end] == '=';
        Chars key = chars_take_item(&line, "= \t");

        ng_check_interrupts();
        if (!is_pair || (*in_remarks && !chars_is(key, "Topology|PartitionName")))
            continue;

        Chars value =
            chars_is(key, FREE_TEXT_KEYS) ? take_free_text(&line) : chars_take_item(&line, " \t");
        *in_remarks |=
            chars_is(key, "Reason|Comment|Extra") && attributes_get(attributes, "State").length;
        if (!attributes_add(reader, rules, attributes, (Attribute){key, value}))
            return false;
    }
    return true;
}

static bool fill_node(NodeReader *reader, const ListedNode *node, void *has_partitions) {
    Chars partitions = attributes_get(&node->attributes, "Partitions");

    if (!chars_is(partitions, "(null)"))
        reader_add_list(reader, "partitions", partitions, ",");
    if (*(bool *)has_partitions)
        slurm_partition_finish(reader, chars_of(""));
    return slurm_read_node(reader, &node->attributes, &(SlurmSite){0});
}

/* Older releases show no partitions, so a node is in none only if others are in some. */
static bool read_list(NodeReader *reader, const NodeListing *nodes) {
    bool has_partitions = node_listing_has(nodes, "Partitions");

    reader->source = node_format_scontrol.name;
    reader_restate(reader, SLURM_GPU_TERMS "|features");
    if (has_partitions)
        slurm_partition_restate(reader, &(Attributes){0});
    return node_listing_emit(reader, nodes, fill_node, &has_partitions);
}

static bool check_complete(NodeReader *reader, const ListedNode *node) {
    if (!node || (attributes_get(&node->attributes, "CPUTot").length &&
                  attributes_get(&node->attributes, "State").length))
        return true;
    reader->line = node->line;
    ng_fail(&reader->error, NG_SYNTAX, "node \"%s\" lacks CPUTot or State",
            chars_excerpt(node->name));
    return ng_hint(&reader->error, "The output of scontrol may have been cut short.");
}

static bool read_text(NodeReader *reader, Chars body) {
    LineScan lines = {.rest = body};
    NodeListing nodes = {0};
    ListedNode *node = NULL;
    bool in_remarks = false;
    Chars line;

    while (chars_take_line(&lines, &line)) {
        reader->line = lines.number;
        if (slurm_line_starts(line, "NodeName")) {
            Chars name = chars_from(line, chars_find_any(line, "=") + 1);

            if (!check_complete(reader, node))
                return false;
            node = node_listing_add(reader, &nodes, chars_take_item(&name, " \t"));
            if (!node)
                return false;
            in_remarks = false;
        }
        if (node && line.text[0] != '#' && !add_pairs(reader, line, &node->attributes, &in_remarks))
            return false;
    }
    reader->line = 0;
    if (!node)
        return ng_fail(&reader->error, NG_SYNTAX, "found no NodeName line");
    return check_complete(reader, node) && read_list(reader, &nodes);
}

const NodeFormat node_format_scontrol = {.name = "scontrol",
                                         .recognizes = recognizes,
                                         .read_text = read_text,
                                         .rules = rules,
                                         .read_list = read_list};
