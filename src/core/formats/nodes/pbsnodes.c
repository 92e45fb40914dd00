/* pbsnodes -a, from OpenPBS, PBS Professional and Torque. */
#include "core/formats/nodes/node_formats.h"

#include <stdio.h>

#include "core/base/name_table.h"
#include "core/formats/text/measure.h"
#include "core/model/device_list.h"

#define CLOSED_STATES                                                                              \
    "down|offline|offline_by_mom|unknown|state-unknown|stale|unresolvable|maintenance|"            \
    "initializing|MOM-list-not-sent"
#define OPEN_STATES                                                                                \
    "free|busy|job-busy|job-exclusive|job-sharing|resv-exclusive|reserve|provisioning|"            \
    "wait-provisioning|sleep|time-shared"

#define VARIOUS "<various>"

/* From the sources of OpenPBS 23.06 and of Torque as of 2020. */
static const AttributeRule rules[] = {
    {ATTRIBUTE_READ,
     .keys = "resources_available.*|resources_assigned.*|state|Mom|Host|pcpus|queue|sharing|"
             "partition|Priority|comment|np|gpus|mics|properties|status|note|power_state|"
             "total_sockets|gpu_status"},
    /* What PBS's own jobs and reservations hold at the moment, and who may ask for more. */
    {ATTRIBUTE_INERT, .keys = "jobs|resv|maintenance_jobs|dedicated_*|mic_status|resv_enable|acl|"
                              "requestid"},
    /* What other fields say too. */
    {ATTRIBUTE_INERT,
     .keys = "name|resources_available|resources_assigned|ntype|in_multivnode_host|pnames|"
             "topology_info|total_*|num_node_boards|numa_*"},
    /* The daemons, PBS's own licences, power, and images that a job can have replaced. */
    {ATTRIBUTE_INERT,
     .keys = "Port|mom_*|pbs_version|server_instance_id|vnode_pool|license|license_info|"
             "lic_signature|last_*|no_tasks|power_provisioning|poweroff_eligible|"
             "provision_enable|current_aoe|current_eoe"},
    {ATTRIBUTE_REFUSED, "max_running|max_user_run|max_group_run",
     .hint = "The jobs on a node are not counted. Remove it, and have jobs ask for a resource of "
             "which the node has so many."},
    {ATTRIBUTE_REFUSED, "no_multinode_jobs", "false",
     "Remove it, and keep larger jobs off the node with a forced term."},
    {ATTRIBUTE_REFUSED, "TTL", "0",
     "Remove it, and close the node from that time with maintenance."},
    {0}};

/* The output does not say what type a site's resource has, so that is told from all its values. */
typedef struct PbsResource {
    bool is_assigned; /* Jobs have consumed it on some node. */
    bool has_non_number, has_non_boolean, has_list;
} PbsResource;

typedef struct PbsResources {
    NameTable names;
    PbsResource *items;
    int count, capacity;
} PbsResources;

static bool recognizes(Chars line) {
    return chars_find(line, " =") < line.length &&
           chars_is(chars_take_item(&line, "="), "Mom|state|ntype|np|pcpus");
}

/* PBS also counts in words of eight bytes: 4mw. */
static bool add_resource(NodeReader *reader, const char *term, Chars text, Quantity unit) {
    Quantity words;

    if (!chars_take_suffix(&text, "w"))
        return reader_add_resource(reader, term, reader_with_mega(text), unit);
    text = chars_of(ng_format("%.*sb", (int)text.length, text.text));
    return reader_quantity(reader, term, text, QUANTITY_ONE, &words) &&
           reader_add_amount(reader, term, words * 8);
}

static bool is_size(Chars text) {
    size_t digits = measure_number_length(text.text, text.length);
    return digits > 0 && chars_is(chars_from(text, digits), "b|kb|mb|gb|tb|pb|kw|mw|gw|tw|pw");
}

/* An @ lends the resource of another vnode, which is counted there. */
static bool has_own_value(Chars value) {
    return value.length && value.text[0] != '@' && !chars_is(value, VARIOUS);
}

static PbsResource *find_resource(PbsResources *all, Chars name) {
    int number = name_table_intern(&all->names, name.text, name.length);

    if (number == all->count)
        NG_PUSH(all->items, all->count, all->capacity, (PbsResource){0});
    return &all->items[number];
}

static void observe_resource(PbsResources *all, Attribute attribute) {
    ng_check_interrupts();
    if (chars_take_prefix(&attribute.key, "resources_assigned.")) {
        find_resource(all, attribute.key)->is_assigned = true;
    } else if (chars_take_prefix(&attribute.key, "resources_available.") &&
               has_own_value(attribute.value)) {
        PbsResource *resource = find_resource(all, attribute.key);
        FieldKind kind = reader_kind_of(attribute.value);

        resource->has_non_number |= kind != FIELD_NUMBER;
        resource->has_non_boolean |= kind != FIELD_BOOLEAN;
        resource->has_list |= chars_has_any(attribute.value, ",");
    }
}

static bool read_resource(NodeReader *reader, PbsResources *all, Attribute attribute) {
    const char *name = chars_lower(attribute.key);
    const PbsResource *resource = find_resource(all, attribute.key);
    TermMeaning meaning = reader->look_up(name);
    Chars value = attribute.value;

    if (!has_own_value(value) || chars_is(attribute.key, "vnode|host"))
        return true;
    if (meaning.kind == TERM_RESOURCE)
        return add_resource(reader, meaning.name, value, meaning.unit);
    if (meaning.kind == TERM_METRIC)
        return reader_add_metric(reader, meaning.name, value, meaning.unit);
    if (meaning.kind == TERM_UNDECLARED &&
        (is_size(value) || (resource->is_assigned && !resource->has_non_number)))
        return add_resource(reader, name, value, QUANTITY_ONE);

    /* PBS reports the operating system as the architecture. */
    if (chars_is(attribute.key, "arch") && chars_is(value, "linux|windows"))
        reader_add_property(reader, "os", FIELD_STRING, value);
    if (resource->has_list)
        reader_add_list(reader, name, value, ",");
    else
        reader_add_property(reader, name,
                            !resource->has_non_boolean  ? FIELD_BOOLEAN
                            : !resource->has_non_number ? FIELD_NUMBER
                                                        : FIELD_STRING,
                            value);
    return true;
}

/* Torque's report from the node itself. */
static bool read_status(NodeReader *reader, Chars status) {
    while (status.length) {
        Chars value = chars_take_item(&status, ",");
        Chars key = chars_take_item(&value, "=");
        const char *metric = chars_is(key, "loadave")    ? "load_avg"
                             : chars_is(key, "availmem") ? "virtual_free"
                             : chars_is(key, "totmem")   ? "virtual_total"
                                                         : NULL;
        const char *resource = chars_is(key, "physmem")  ? "memory"
                               : chars_is(key, "totmem") ? "virtual_memory"
                                                         : NULL;

        if (value.length && value.text[0] == '?') /* The node could not find it out. */
            continue;
        if (metric && !reader_add_metric(reader, metric, value, QUANTITY_ONE))
            return false;
        if (resource && !reader_find_amount(reader, resource) &&
            !add_resource(reader, resource, value, QUANTITY_ONE))
            return false;
        if (chars_is(key, "opsys|arch"))
            reader_add_property(reader, chars_is(key, "arch") ? "arch" : "os", FIELD_STRING, value);
    }
    return true;
}

static NodeField gpu_field(Chars gpu, const char *key, const char *term) {
    Chars rest = chars_from(gpu, chars_find(gpu, key) + strlen(key));

    return (NodeField){.term = term, .text = chars_take_item(&rest, ";")};
}

/* Torque reports each GPU as gpu[1]=gpu_id=00:82.0;gpu_product_name=Tesla K80, in any order. */
static void read_gpu_status(NodeReader *reader, Chars status, Chars gpus) {
    DeviceRuns *runs = &reader->record.devices;
    int count = 0;

    for (; count < DEVICES_MAX; count++) {
        char start[32];

        snprintf(start, sizeof(start), "gpu[%d]=", count);

        Chars gpu = chars_from(status, chars_find(status, start));

        ng_check_interrupts();
        if (!gpu.length)
            break;
        gpu = chars_take_item(&gpu, ",");
        NG_PUSH(runs->items, runs->count, runs->capacity,
                (DeviceRun){.term = "gpus",
                            .count = QUANTITY_ONE,
                            .type = gpu_field(gpu, "gpu_product_name=", "gpu_type"),
                            .place = gpu_field(gpu, "gpu_id=", "gpu_id"),
                            .has_identity = true});
    }

    /* Where a node offers only some of its GPUs, the text does not say which. */
    if (count && !chars_is(gpus, ng_format("%d", count)))
        runs->count = 0;
}

static bool read_state(NodeReader *reader, const Attributes *attributes) {
    NodeRecord *record = &reader->record;
    Chars states = attributes_get(attributes, "state");

    if (states.length)
        record->availability = NODE_AVAILABLE;
    while (states.length) {
        Chars state = chars_take_item(&states, ",");
        if (chars_is(state, CLOSED_STATES))
            record->availability = NODE_UNAVAILABLE;
        else if (!chars_is(state, OPEN_STATES "|" VARIOUS))
            return attribute_fail(reader, "state", state, "a state of a PBS node");
    }
    if (!chars_is(attributes_get(attributes, "power_state"), "|Running"))
        record->availability = NODE_UNAVAILABLE;
    if (record->availability == NODE_UNAVAILABLE)
        record->reason = attributes_get(attributes, "comment|note");
    return true;
}

/* A vnode such as n1[0] that names no host is on that of its daemon, or else on n1. */
static Chars host_of(const ListedNode *node) {
    Chars host = attributes_get(&node->attributes, "resources_available.host");
    Chars daemon = attributes_get(&node->attributes, "Mom|Host"), name = node->name;

    if (has_own_value(host))
        return host;
    if (has_own_value(daemon) && chars_has_any(name, "["))
        return chars_take_item(&daemon, ".,");
    return chars_take_item(&name, "[");
}

static bool read_use(NodeReader *reader, const Attributes *attributes) {
    Chars queue = attributes_get(attributes, "queue");
    Chars sharing = attributes_get(attributes, "sharing");
    Chars priority = attributes_get(attributes, "Priority");
    Chars partition = attributes_get(attributes, "partition");

    if (chars_is(queue, VARIOUS) || chars_is(sharing, VARIOUS)) {
        ng_fail(&reader->error, NG_UNSUPPORTED, "the host's vnodes differ in queue or sharing");
        return ng_hint(&reader->error, "Run pbsnodes -av, which shows each vnode.");
    }
    if (!chars_is(
            sharing,
            "|default_shared|default_excl|default_exclhost|ignore_excl|force_excl|force_exclhost"))
        return attribute_fail(reader, "sharing", sharing, "a way of sharing that PBS has");
    if (!chars_is(sharing, "default_shared"))
        reader_add_property(reader, "sharing", FIELD_STRING, chars_of(chars_lower(sharing)));
    if (reader_is_plain_number(priority))
        reader_add_property(reader, "priority", FIELD_NUMBER, priority);
    if (has_own_value(partition))
        reader_add_property(reader, "partition", FIELD_STRING, partition);
    reader_force_property(reader, "queue", FIELD_STRING, queue);
    return true;
}

static bool add_unless_known(NodeReader *reader, const char *term, Chars text) {
    return reader_find_amount(reader, term) || chars_is(text, VARIOUS) ||
           reader_add_resource(reader, term, text, QUANTITY_ONE);
}

static bool fill_node(NodeReader *reader, const ListedNode *node, void *resources) {
    const Attributes *attributes = &node->attributes;
    Chars sockets = attributes_get(attributes, "total_sockets");
    bool is_vnode = false;

    for (int i = 0; i < attributes->count; i++) {
        Attribute attribute = attributes->items[i];
        if (!chars_take_prefix(&attribute.key, "resources_available."))
            continue;
        is_vnode = true;
        if (!read_resource(reader, resources, attribute))
            return false;
    }
    if (is_vnode || attributes_find(attributes, "Mom"))
        reader_add_property(reader, "host", FIELD_STRING, host_of(node));
    if (reader_is_plain_number(sockets))
        reader_add_property(reader, "sockets", FIELD_NUMBER, sockets);
    reader_add_list(reader, "features", attributes_get(attributes, "properties"), ",");
    read_gpu_status(reader, attributes_get(attributes, "gpu_status"),
                    attributes_get(attributes, "gpus"));

    /* A vnode that borrows its cpus must not offer the host's as well. */
    bool has_ncpus = attributes_find(attributes, "resources_available.ncpus");
    return read_use(reader, attributes) && read_state(reader, attributes) &&
           add_unless_known(reader, "cpus",
                            attributes_get(attributes, has_ncpus ? "np" : "np|pcpus")) &&
           add_unless_known(reader, "gpus", attributes_get(attributes, "gpus")) &&
           add_unless_known(reader, "mics", attributes_get(attributes, "mics")) &&
           read_status(reader, attributes_get(attributes, "status"));
}

static bool read_list(NodeReader *reader, const NodeListing *nodes) {
    PbsResources resources = {0};

    NG_FOREACH (node, nodes->items, nodes->count)
        NG_FOREACH (attribute, node->attributes.items, node->attributes.count)
            observe_resource(&resources, *attribute);
    reader->source = node_format_pbsnodes.name;
    reader_restate(reader, "gpus|queue");
    return node_listing_emit(reader, nodes, fill_node, &resources);
}

/* pbsnodes puts spaces around the "=", whereas a long value that has been wrapped has none. */
static bool is_attribute(Chars line) {
    Chars key = chars_before(line, chars_find_any(line, "="));

    return key.length < line.length && key.length && !chars_has_any(chars_trim(key), " ,:") &&
           (chars_trim(key).length < key.length || !chars_has_any(line, ",") ||
            chars_is(key, "properties|status|gpu_status|jobs") ||
            chars_take_prefix(&key, "resources_"));
}

/* Adds the lines over which a value has been wrapped. Unlike a name, they are indented. */
static Chars with_continuations(LineScan *lines, size_t name_indent, Chars value) {
    LineScan ahead = *lines;
    NgText joined = {0};
    Chars line;

    while (
        chars_take_line(&ahead, &line) && ahead.number == lines->number + 1 &&
        !is_attribute(line) &&
        (chars_has_any(line, "=") || (ahead.indent > name_indent && chars_has_any(line, " ,")))) {
        if (!joined.data)
            ng_text_append(&joined, value.text, value.length);
        ng_text_append(&joined, line.text, line.length);
        *lines = ahead;
    }
    return joined.data ? (Chars){joined.data, joined.length} : value;
}

typedef struct PbsText {
    LineScan lines;
    NodeListing nodes;
    ListedNode *node; /* This is NULL between a name and its first attribute. */
    Chars name;
    int name_line;
    size_t name_indent;
} PbsText;

static bool finish_node(NodeReader *reader, const PbsText *text) {
    /* Above the first node there may be a title or a prompt. */
    if (text->node ? attributes_get(&text->node->attributes, "state").length > 0
                   : text->nodes.count == 0 || text->name.text[0] == '$')
        return true;
    reader->line = text->name_line;
    ng_fail(&reader->error, NG_SYNTAX, "node \"%s\" has no state", chars_excerpt(text->name));
    return ng_hint(&reader->error, "The output of pbsnodes may have been cut short.");
}

static bool read_attribute(NodeReader *reader, PbsText *text, Chars line) {
    Chars key = chars_take_item(&line, "=");

    reader->line = text->name_line;
    if (!text->node)
        text->node = node_listing_add(reader, &text->nodes, text->name);
    if (!text->node)
        return false;
    reader->line = text->lines.number;
    if (chars_is(key, "state") && attributes_find(&text->node->attributes, "state"))
        return ng_fail(&reader->error, NG_SYNTAX, "a node's name is missing above this line");
    line = with_continuations(&text->lines, text->name_indent, chars_trim(line));
    return attributes_add(reader, rules, &text->node->attributes, (Attribute){key, line});
}

static bool read_text(NodeReader *reader, Chars body) {
    PbsText text = {.lines.rest = body, .name = chars_of("")};
    Chars line;

    while (chars_take_line(&text.lines, &line)) {
        if (line.text[0] == '#')
            continue;
        if (is_attribute(line)) {
            if (!read_attribute(reader, &text, line))
                return false;
            continue;
        }
        if (!finish_node(reader, &text))
            return false;
        text.node = NULL;
        text.name = line;
        text.name_line = text.lines.number;
        text.name_indent = text.lines.indent;
    }
    if (text.nodes.count == 0)
        return ng_fail(&reader->error, NG_SYNTAX, "found no node with \"key = value\" lines");
    return finish_node(reader, &text) && read_list(reader, &text.nodes);
}

const NodeFormat node_format_pbsnodes = {.name = "pbsnodes",
                                         .recognizes = recognizes,
                                         .read_text = read_text,
                                         .rules = rules,
                                         .read_list = read_list};
