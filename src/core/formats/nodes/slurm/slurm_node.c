#include "core/formats/nodes/slurm/slurm_node.h"

#include "core/base/id_list.h"
#include "core/base/text_scan.h"
#include "core/formats/text/measure.h"

/* States and their flags, in the long and the short forms. */
#define CLOSED_STATES                                                                              \
    "down|drain|drained|draining|drng|error|fail|failing|failg|future|futr|inval|invalid|"         \
    "invalid_reg|maint|maintenance|no_respond|not_responding|power_drain|external|ext"
#define OPEN_STATES                                                                                \
    "up|idle|alloc|allocated|mix|mixed|comp|completing|reserved|resv|res|planned|plnd|blocked|"    \
    "block|resume|resm|undrain|cloud|unknown|unk|dynamic|dynamic_future|dynamic_norm|npc|net|"     \
    "perfctrs|boot|reboot|reboot_issued|reboot_requested|reboot_canceled|cancel_reboot|canc_r|"    \
    "power|power_save|power_down|power_up|powered_down|powered_dn|powering_down|powring_dn|"       \
    "powering_up|pow_dn|pow_up"

#define MAX_CPUS 65535
#define INFINITE_WEIGHT 4294967294

static Chars get(const Attributes *attributes, const char *keys) {
    Chars value = attributes_get(attributes, keys);
    return chars_is(value, "n/a|none|(null)") ? chars_of("") : value;
}

bool slurm_read_count(NodeReader *reader, const char *key, Chars text, int64_t *count) {
    if (text.length == 0)
        return true;
    if (text.length > 10 || text_count_digits(text.text, text.length) < text.length)
        return attribute_fail(reader, key, text, "a count");
    *count = (int64_t)measure_number_value(text.text, text.length);
    return true;
}

bool slurm_read_size(NodeReader *reader, const char *term, Chars text, Quantity *size) {
    /* Slurm has no fractions, so this is more likely a separator of thousands. */
    if (chars_has_any(text, ".") && measure_number_length(text.text, text.length) == text.length)
        return attribute_fail(reader, term, text, "a whole number of MiB");
    return text.length == 0 ||
           reader_quantity(reader, term, reader_with_mega(text), READER_MIB, size);
}

static bool read_state(NodeReader *reader, const Attributes *attributes) {
    NodeRecord *record = &reader->record;
    Chars states = get(attributes, "State");

    if (states.length == 0 || chars_is(states, "unknown|unk|cloud"))
        return true;

    /* The suffix * means that the node does not respond, and $ that it is in maintenance. */
    record->availability = chars_has_any(states, "*$") ? NODE_UNAVAILABLE : NODE_AVAILABLE;
    while (states.length) {
        Chars state = chars_take_item(&states, "+,*~#%$@^!-");
        if (chars_is(state, CLOSED_STATES))
            record->availability = NODE_UNAVAILABLE;
        else if (state.length && !chars_is(state, OPEN_STATES))
            return attribute_fail(reader, "State", state, "a state of a Slurm node");
    }
    if (record->availability == NODE_UNAVAILABLE)
        record->reason = get(attributes, "Reason");
    return true;
}

/* A node's processors. Each count is zero where the text does not give it. */
typedef struct Processors {
    int64_t cpus, usable_cpus, boards, sockets, sockets_per_board, cores, threads, reserved_cores;
} Processors;

static bool read_processors(NodeReader *reader, const Attributes *attributes, Processors *node) {
    const struct {
        const char *key;
        int64_t *count;
    } counts[] = {{"Procs", &node->cpus},
                  {"CPUs", &node->cpus},
                  {"CPUTot", &node->cpus},
                  {"CPUEfctv", &node->usable_cpus},
                  {"Boards", &node->boards},
                  {"Sockets", &node->sockets},
                  {"SocketsPerBoard", &node->sockets_per_board},
                  {"CoresPerSocket", &node->cores},
                  {"ThreadsPerCore", &node->threads},
                  {"CoreSpecCount", &node->reserved_cores}};

    for (size_t i = 0; i < NG_LENGTH(counts); i++) {
        Chars text = get(attributes, counts[i].key);
        if (!slurm_read_count(reader, counts[i].key, text, counts[i].count))
            return false;
        if (*counts[i].count > MAX_CPUS)
            return attribute_fail(reader, counts[i].key, text, "a count that Slurm allows");
    }
    return true;
}

/* Fills in the sockets and the cpus as Slurm does for a line of slurm.conf. */
static void infer_processors(Processors *node) {
    int64_t boards = NG_MAX(node->boards, 1);
    int64_t per_socket = NG_MAX(node->cores, 1) * NG_MAX(node->threads, 1);

    if (node->sockets_per_board)
        node->sockets = NG_MIN(boards * node->sockets_per_board, MAX_CPUS);
    else if (!node->sockets)
        node->sockets =
            node->cpus && node->cpus % per_socket == 0 ? node->cpus / per_socket : boards;
    if (!node->cpus)
        node->cpus = node->sockets * per_socket;
}

/* Slurm sets aside each core of which a list such as 0-3,8 has a cpu. */
static bool count_listed_cores(NodeReader *reader, Chars list, int64_t cpus_per_core,
                               Processors *node) {
    IdList cores = {0};

    while (list.length) {
        Chars range = chars_take_item(&list, ","), high = range;
        Chars low = chars_take_item(&high, "-");
        int64_t first = -1, last = -1;

        if (!slurm_read_count(reader, "CpuSpecList", low, &first) ||
            !slurm_read_count(reader, "CpuSpecList", high.length ? high : low, &last))
            return false;
        if (first < 0 || last < first || last >= node->cpus ||
            (int64_t)cores.count + last - first > MAX_CPUS)
            return attribute_fail(reader, "CpuSpecList", range, "among the node's cpus");
        for (int64_t cpu = first; cpu <= last; cpu++)
            id_list_add(&cores, cpu / cpus_per_core);
    }
    id_list_sort(&cores);
    node->reserved_cores = (int64_t)cores.count;
    ng_free(cores.items);
    return true;
}

static bool add_usable_cpus(NodeReader *reader, const Attributes *attributes, Processors *node) {
    int64_t cpus_per_core = NG_MAX(node->threads, 1);
    Chars list = get(attributes, "CpuSpecList");

    if (!node->usable_cpus) {
        if (list.length && !count_listed_cores(reader, list, cpus_per_core, node))
            return false;
        node->usable_cpus = node->cpus - node->reserved_cores * cpus_per_core;
    }
    if (node->usable_cpus <= 0 && node->reserved_cores)
        return ng_fail(&reader->error, NG_INVALID, "all the node's cores are set aside");
    return !node->cpus || reader_add_amount(reader, "cpus", node->usable_cpus * QUANTITY_ONE);
}

static bool read_cpus(NodeReader *reader, const Attributes *attributes, bool is_configuration) {
    Processors node = {0};

    if (!read_processors(reader, attributes, &node))
        return false;
    if (is_configuration)
        infer_processors(&node);

    /* Where CPUs counts cores, jobs cannot be given their threads one by one. */
    if (node.threads && node.cpus && node.sockets * NG_MAX(node.cores, 1) >= node.cpus)
        node.threads = 1;
    if (node.sockets)
        reader_add_count(reader, "sockets", node.sockets);
    if (node.cores)
        reader_add_count(reader, "cores_per_socket", node.cores);
    if (node.threads)
        reader_add_count(reader, "threads_per_core", node.threads);
    return add_usable_cpus(reader, attributes, &node);
}

static bool read_memory(NodeReader *reader, const Attributes *attributes) {
    Chars real = get(attributes, "RealMemory"), limit = get(attributes, "MemSpecLimit");
    Quantity total = 0, reserved = 0;

    if (real.length == 0)
        return true;
    if (!slurm_read_size(reader, "memory", real, &total) ||
        !slurm_read_size(reader, "memory", limit, &reserved))
        return false;
    if (reserved && reserved >= total)
        return attribute_fail(reader, "MemSpecLimit", limit, "less than RealMemory");
    return reader_add_amount(reader, "memory", total - reserved);
}

static bool read_disk(NodeReader *reader, Chars text) {
    Quantity size = 0;
    return text.length == 0 || (slurm_read_size(reader, "disk", text, &size) &&
                                reader_add_amount(reader, "disk", size));
}

static bool read_weight(NodeReader *reader, Chars text) {
    int64_t weight = INFINITE_WEIGHT;

    if (!chars_is(text, "infinite|unlimited") && !slurm_read_count(reader, "Weight", text, &weight))
        return false;
    if (text.length)
        reader_add_count(reader, "weight", weight);
    return true;
}

const char *slurm_switch_term(int level) {
    return level == 1 ? "switch" : ng_format("switch_%d", level);
}

static bool read_switch_path(NodeReader *reader, Chars path) {
    Chars top = chars_before(path, chars_find_any(path, ":"));
    int levels = 0;

    for (Chars rest = path; rest.length; levels++)
        if (levels == SLURM_MAX_LEVELS || chars_take_item(&rest, ":").length == 0)
            return attribute_fail(reader, "Topology", path, "a path of switches");
    for (; levels > 0; levels--)
        reader_add_property(reader, slurm_switch_term(levels), FIELD_STRING,
                            chars_take_item(&path, ":"));
    reader_add_property(reader, "switch_tree", FIELD_STRING, top);
    return true;
}

/* Only topology.yaml says whether a lone unit is a leaf switch or a block, so it may be both. */
static bool read_topology(NodeReader *reader, Chars topology, const SlurmSite *site) {
    Chars whole = topology, unit = chars_of(""), switches = chars_of("");

    while (topology.length) {
        Chars path = chars_take_item(&topology, ",");

        chars_take_item(&path, ":"); /* the topology's name */
        Chars *kind = chars_has_any(path, ":") ? &switches : &unit;

        if (path.length == 0)
            return attribute_fail(reader, "Topology", whole, "of the form name:unit");
        if (kind->length) {
            ng_fail(&reader->error, NG_UNSUPPORTED, "Topology \"%s\" has two of one kind",
                    chars_excerpt(whole));
            return ng_hint(&reader->error, "Keep only the topology that jobs are to follow.");
        }
        *kind = path;
    }
    if (switches.length || !chars_is(site->topology_plugin, "topology/tree"))
        reader_add_property(reader, "block", FIELD_STRING, unit);
    if (switches.length)
        return read_switch_path(reader, switches);
    if (!chars_is(site->topology_plugin, "topology/block"))
        reader_add_property(reader, "switch", FIELD_STRING, unit);
    return true;
}

bool slurm_read_node(NodeReader *reader, const Attributes *attributes, const SlurmSite *site) {
    Chars system = get(attributes, "OS");

    reader_add_property(reader, "arch", FIELD_STRING, get(attributes, "Arch"));
    reader_add_property(reader, "os", FIELD_STRING, chars_take_word(&system));
    reader_add_property(reader, "os_version", FIELD_STRING, chars_take_word(&system));
    reader_add_list(reader, "features", get(attributes, "AvailableFeatures|Features|Feature"), ",");
    return read_state(reader, attributes) &&
           read_cpus(reader, attributes, site->is_configuration) &&
           read_memory(reader, attributes) && read_weight(reader, get(attributes, "Weight")) &&
           read_disk(reader, get(attributes, "TmpDisk")) &&
           slurm_read_gres(reader, get(attributes, "Gres")) &&
           read_topology(reader, get(attributes, "Topology"), site) &&
           reader_add_metric(reader, "load_avg", get(attributes, "CPULoad"), QUANTITY_ONE) &&
           reader_add_metric(reader, "mem_free", get(attributes, "FreeMem"), READER_MIB);
}
