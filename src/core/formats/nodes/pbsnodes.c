/* pbsnodes -a, from OpenPBS, PBS Professional and Torque. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/text/measure.h"

#define CLOSED_STATES "down|offline|unknown|state-unknown|stale|unresolvable|maintenance"

static bool recognizes(Chars line) {
    return chars_find(line, " =") < line.length &&
           chars_is(chars_take_item(&line, "="), "Mom|state|ntype|np|pcpus");
}

static bool has_amount(const NodeReader *reader, const char *term) {
    for (int i = 0; i < reader->record.capacity.count; i++)
        if (strcmp(reader->record.capacity.items[i].term, term) == 0)
            return true;
    return false;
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

/* The output does not say what type a site's resource has, or whether jobs consume it. */
static bool is_consumable(const Attributes *attributes, const char *name, Chars value) {
    return is_size(value) ||
           (reader_is_plain_number(value) &&
            attributes_get(attributes, ng_format("resources_assigned.%s", name)).length);
}

static bool read_resource(NodeReader *reader, const Attributes *attributes, Attribute resource) {
    const char *name = ng_copy_lower(resource.key.text, resource.key.length);
    TermMeaning meaning = reader->look_up(name);
    Chars value = resource.value;

    /* An @ lends the resource of another vnode, which is counted there. */
    if (value.length == 0 || value.text[0] == '@' || chars_is(value, "<various>") ||
        strcmp(name, "vnode") == 0)
        return true;
    if (meaning.kind == TERM_RESOURCE)
        return add_resource(reader, meaning.name, value, meaning.unit);
    if (meaning.kind == TERM_METRIC)
        return reader_add_metric(reader, meaning.name, value, meaning.unit);
    if (meaning.kind == TERM_UNDECLARED && is_consumable(attributes, name, value))
        return add_resource(reader, name, value, QUANTITY_ONE);
    if (chars_has_any(value, ","))
        reader_add_list(reader, name, value, ",");
    else
        reader_add_property(reader, name,
                            chars_is(value, "true|false")   ? FIELD_BOOLEAN
                            : reader_is_plain_number(value) ? FIELD_NUMBER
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

        if (value.length && value.text[0] == '?') /* what the node could not find out */
            continue;
        if (metric && !reader_add_metric(reader, metric, value, QUANTITY_ONE))
            return false;
        if (resource && !has_amount(reader, resource) &&
            !add_resource(reader, resource, value, QUANTITY_ONE))
            return false;
        if (chars_is(key, "opsys|arch"))
            reader_add_property(reader, chars_is(key, "arch") ? "arch" : "os", FIELD_STRING, value);
    }
    return true;
}

static void read_state(NodeRecord *record, const Attributes *attributes) {
    Chars states = attributes_get(attributes, "state");

    if (states.length)
        record->availability = NODE_AVAILABLE;
    while (states.length)
        if (chars_is(chars_take_item(&states, ","), CLOSED_STATES))
            record->availability = NODE_UNAVAILABLE;
    if (record->availability == NODE_UNAVAILABLE)
        record->reason = attributes_get(attributes, "comment|note");
}

static bool add_unless_known(NodeReader *reader, const char *term, Chars text) {
    return has_amount(reader, term) || chars_is(text, "<various>") ||
           reader_add_resource(reader, term, text, QUANTITY_ONE);
}

static bool read_attributes(NodeReader *reader, const Attributes *attributes) {
    for (int i = 0; i < attributes->count; i++) {
        Attribute attribute = attributes->items[i];
        if (chars_take_prefix(&attribute.key, "resources_available.") &&
            !read_resource(reader, attributes, attribute))
            return false;
    }
    reader_add_list(reader, "features", attributes_get(attributes, "properties"), ",");
    reader_add_property(reader, "partition", FIELD_STRING, attributes_get(attributes, "partition"));
    reader_add_property(reader, "queue", FIELD_STRING, attributes_get(attributes, "queue"));
    read_state(&reader->record, attributes);
    return add_unless_known(reader, "cpus", attributes_get(attributes, "np|pcpus")) &&
           add_unless_known(reader, "gpus", attributes_get(attributes, "gpus")) &&
           add_unless_known(reader, "mics", attributes_get(attributes, "mics")) &&
           read_status(reader, attributes_get(attributes, "status"));
}

static bool finish_node(NodeReader *reader, Chars name, Attributes *attributes) {
    /* Above the first node there may be a title or a prompt. */
    if (attributes->count == 0 && (reader->node_count == 0 || name.text[0] == '$'))
        return true;
    if (!attributes_get(attributes, "state").length) {
        ng_fail(&reader->error, NG_SYNTAX, "node \"%s\" has no state", chars_excerpt(name));
        return ng_hint(&reader->error, "The output of pbsnodes may have been cut short.");
    }
    return reader_emit_attributes(reader, name, attributes, read_attributes);
}

static bool read_text(NodeReader *reader, Chars body) {
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    Chars name = chars_of(""), line;
    size_t name_indent = 0;

    while (chars_take_line(&lines, &line)) {
        if (chars_has_any(line, "=")) {
            Chars key = chars_take_item(&line, "=");
            if (chars_is(key, "state") && attributes_get(&attributes, "state").length) {
                reader->line = lines.number;
                return ng_fail(&reader->error, NG_SYNTAX,
                               "a node's name is missing above this line");
            }
            if (!attributes_add(&attributes, key, chars_trim(line), &reader->error))
                return false;
        } else if (attributes.count == 0 || lines.indent <= name_indent ||
                   !chars_has_any(line, " ,")) { /* else it goes on with a long value */
            if (!finish_node(reader, name, &attributes))
                return false;
            name = line;
            name_indent = lines.indent;
            reader->line = lines.number;
        }
    }
    return finish_node(reader, name, &attributes) &&
           (reader->node_count > 0 ||
            ng_fail(&reader->error, NG_SYNTAX, "found no node with \"key = value\" lines"));
}

const NodeFormat node_format_pbsnodes = {.name = "pbsnodes",
                                         .recognizes = recognizes,
                                         .read_text = read_text,
                                         .read_attributes = read_attributes};
