/*
 * sinfo, with any columns that include the nodes' names. It has a row for each partition and state,
 * so a node may be in several.
 */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/nodes/slurm/name_links.h"
#include "core/formats/nodes/slurm/sinfo_table.h"
#include "core/formats/nodes/slurm/slurm_node.h"
#include "core/formats/nodes/slurm/slurm_partition.h"

typedef struct SinfoRow {
    int line;
    Attributes node;
    SlurmPartition partition; /* with no name if there is no such column */
} SinfoRow;

typedef struct Sinfo {
    NodeReader *reader;
    SinfoHeader header;
    int count, capacity;
    SinfoRow *rows;
    Chars default_partition;
    Attributes partition_keys; /* those of one row, to tell what the text says of partitions */
    NameLinks nodes;           /* the rows that list each */
} Sinfo;

static void set(Attributes *attributes, const char *key, Chars value) {
    NG_PUSH(attributes->items, attributes->count, attributes->capacity,
            (Attribute){chars_of(key), value});
}

/* Adds a cell such as 2:8:1 under a key for each part. */
static void set_parts(Attributes *attributes, const char *keys, Chars cell, const char *separator) {
    for (Chars rest = chars_of(keys); rest.length;)
        NG_PUSH(attributes->items, attributes->count, attributes->capacity,
                (Attribute){chars_take_word(&rest), chars_take_item(&cell, separator)});
}

/* 2-8, or 4 for exactly so many nodes. */
static void set_job_size(Attributes *attributes, Chars cell) {
    Chars least = chars_take_item(&cell, "-");

    set(attributes, "MinNodes", least);
    set(attributes, "MaxNodes", cell.length ? cell : least);
}

static bool fail_cell(NodeReader *reader, Chars heading, Chars cell, const char *problem) {
    ng_fail(&reader->error, NG_INVALID, "\"%s\" under %s %s", chars_excerpt(cell),
            chars_excerpt(heading), problem);
    return ng_hint(
        &reader->error,
        "Run sinfo -N -o \"%%N|%%P|%%a|%%T|%%c|%%m|%%G|%%f\", which shows each node in full.");
}

static bool read_cell(NodeReader *reader, const SinfoHeader *header, int at, Chars cell,
                      Attributes *attributes) {
    const SinfoColumn *column = header->columns[at];
    Chars heading = header->headings[at];
    Chars key = chars_of(column->key);

    if (chars_is(key,
                 "CPUs|Layout|Sockets|CoresPerSocket|ThreadsPerCore|RealMemory|TmpDisk|Weight") &&
        chars_has_any(cell, "+") && !chars_has_any(cell, "eE"))
        return fail_cell(reader, heading, cell, "is only the least of several nodes");

    /* sinfo may widen the columns of names to fit them, but no others. */
    if (cell.length && cell.length == header->widths[at] &&
        (chars_is(key, "Features|Gres") || (chars_is(key, "NodeName|NodeHostname|PartitionName") &&
                                            heading.length < strlen(column->heading))))
        return fail_cell(reader, heading, cell, "may have been cut short");

    if (chars_is(key, "Layout"))
        set_parts(attributes, "Sockets CoresPerSocket ThreadsPerCore", cell, ":");
    else if (chars_is(key, "NodeSummary"))
        set_parts(attributes, "Allocated Idle OtherNodes NodeCount", cell, "/");
    else if (chars_is(key, "CpuSummary"))
        set_parts(attributes, "Allocated Idle OtherCpus AllCpus", cell, "/");
    else if (chars_is(key, "JobSize"))
        set_job_size(attributes, cell);
    else if (!chars_is(key, "CPULoad|FreeMem") || !chars_has_any(cell, "-")) /* not a range */
        set(attributes, column->key, cell);
    return true;
}

/* Works out what a row without the columns STATE or CPUS says about them. */
static bool complete_node(NodeReader *reader, Attributes *node, int count) {
    Chars others = attributes_get(node, "OtherNodes|OtherCpus");
    Chars all_cpus = attributes_get(node, "AllCpus");
    int64_t stated_count = count;

    if (!slurm_read_count(reader, "NODES", attributes_get(node, "NodeCount"), &stated_count))
        return false;
    if (count == 0 && !attributes_find(node, "NodeCount") &&
        !chars_is(attributes_get(node, "State"), "n/a") &&
        !chars_is(attributes_get(node, "CPUs"), "0"))
        return ng_fail(&reader->error, NG_INVALID, "the row names no node");
    if (stated_count != count)
        return fail_cell(reader, chars_of("NODES"), attributes_get(node, "NodeCount"),
                         ng_format("does not match the %d nodes that the row lists", count));
    if (count == 1 && all_cpus.length && !attributes_find(node, "CPUs"))
        set(node, "CPUs", all_cpus);
    if (attributes_find(node, "State"))
        return true;

    /* sinfo -R lists the nodes that are down or drained. */
    if (!chars_is(attributes_get(node, "Reason"), "|none") ||
        (count == 1 && !chars_is(others, "|0")))
        set(node, "State", chars_of("down"));
    else if (!chars_is(others, "|0"))
        return fail_cell(reader, chars_of("A/I/O/T"), others, "does not tell which nodes are down");
    return true;
}

static bool read_partition(Sinfo *sinfo, Attributes *attributes, SlurmPartition *partition) {
    Chars name = attributes_get(attributes, "PartitionName");

    if (!attributes_find(attributes, "PartitionName"))
        return true;
    if (chars_take_suffix(&name, "*")) {
        sinfo->default_partition = name;
        set(attributes, "PartitionName", name);
        set(attributes, "Default", chars_of("yes"));
    }
    if (sinfo->count == 0 || attributes_find(attributes, "Default"))
        sinfo->partition_keys = *attributes;
    return slurm_partition_read(sinfo->reader, attributes, &(Attributes){0}, partition);
}

static bool read_row(Sinfo *sinfo, Chars line) {
    NodeReader *reader = sinfo->reader;
    const SinfoHeader *header = &sinfo->header;
    SinfoRow row = {.line = reader->line};
    Attributes partition = {0};
    Chars cells[SINFO_MAX_COLUMNS];
    Hostlist hosts;

    if (!sinfo_split_row(reader, header, line, cells))
        return false;
    for (int i = 0; i < header->count; i++) {
        const SinfoColumn *column = header->columns[i];
        if (column && column->subject != SINFO_INERT &&
            !read_cell(reader, header, i, cells[i],
                       column->subject == SINFO_NODE ? &row.node : &partition))
            return false;
    }

    Chars names = attributes_get(
        &row.node, attributes_find(&row.node, "NodeName") ? "NodeName" : "NodeHostname");
    if (!hostlist_expand(names.text, names.length, &hosts, &reader->error) ||
        !complete_node(reader, &row.node, hosts.count) ||
        !read_partition(sinfo, &partition, &row.partition) ||
        !name_links_add(&sinfo->nodes, hosts, sinfo->count, &reader->error))
        return false;
    NG_PUSH(sinfo->rows, sinfo->count, sinfo->capacity, row);
    return true;
}

/* The columns vary, so only a text with the same ones takes the place of this one. */
static void set_source(const Sinfo *sinfo) {
    NodeReader *reader = sinfo->reader;
    NgText source = {0};

    ng_text_printf(&source, "%s", node_format_sinfo.name);
    NG_FOREACH (column, sinfo->header.columns, sinfo->header.count)
        if (*column)
            ng_text_printf(&source, " %s", (*column)->heading);
    reader->source = source.data;
    if (sinfo_column_of(&sinfo->header, "GRES") >= 0)
        reader_restate(reader, SLURM_GPU_TERMS);
    if (sinfo_column_of(&sinfo->header, "AVAIL_FEATURES|FEATURES") >= 0)
        reader_restate(reader, "features");
    if (sinfo->partition_keys.count)
        slurm_partition_restate(reader, &sinfo->partition_keys);
}

static bool emit_node(const Sinfo *sinfo, int name) {
    NodeReader *reader = sinfo->reader;
    const IdList *rows = &sinfo->nodes.listers[name];
    const SinfoRow *first = &sinfo->rows[rows->items[0]];

    reader->line = first->line;
    reader_start_node(reader);
    if (!slurm_read_node(reader, &first->node, &(SlurmSite){0}))
        return false;
    NG_FOREACH (number, rows->items, rows->count) {
        const SinfoRow *row = &sinfo->rows[*number];

        if (!chars_equal(attributes_get(&row->node, "State"),
                         attributes_get(&first->node, "State")) ||
            !chars_equal(attributes_get(&row->node, "CPUs"),
                         attributes_get(&first->node, "CPUs"))) {
            reader->line = row->line;
            return ng_fail(&reader->error, NG_INVALID, "node \"%s\" differs from what line %d says",
                           chars_excerpt(chars_of(sinfo->nodes.names.items[name].text)),
                           first->line);
        }
        if (row->partition.name.length)
            slurm_partition_join(reader, &row->partition);
    }
    if (first->partition.name.length)
        slurm_partition_finish(reader, sinfo->default_partition);
    return reader_emit(reader, chars_of(sinfo->nodes.names.items[name].text));
}

static bool read_text(NodeReader *reader, Chars body) {
    Sinfo sinfo = {.reader = reader, .default_partition = chars_of("")};
    LineScan lines = {.rest = body};
    Chars line;

    if (!sinfo_find_header(reader, &lines, &sinfo.header))
        return false;
    while (chars_take_line(&lines, &line)) {
        reader->line = lines.number;
        if (sinfo_is_row(&sinfo.header, line) && !read_row(&sinfo, line))
            return false;
    }
    set_source(&sinfo);
    for (int name = 0; name < sinfo.nodes.count; name++)
        if (!emit_node(&sinfo, name))
            return false;
    return true;
}

const NodeFormat node_format_sinfo = {
    .name = "sinfo", .recognizes = sinfo_is_header, .read_text = read_text};
