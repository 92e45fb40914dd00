/* Grid Engine's qhost. Its columns vary with the version, so they are taken from the header. */
#include "core/formats/nodes/node_formats.h"

#include "core/base/text_scan.h"
#include "core/formats/text/measure.h"
#include "core/formats/text/sheet_number.h"

#define UNKNOWN_SIZE (-1)

/* The columns, under their names in the text and in XML. qhost -F repeats them as complexes. */
#define COLUMNS                                                                                    \
    "ARCH|arch_string|NCPU|NPROC|num_proc|NSOC|m_socket|NCOR|m_core|NTHR|m_thread|LOAD|load_avg|"  \
    "NLOAD|np_load_avg|MEMTOT|mem_total|MEMUSE|mem_used|SWAPTO|swap_total|SWAPUS|swap_used"

/*
 * From the source of Son of Grid Engine 8.1.9. A complex has two letters before its name: h for the
 * host's or g for a global one, then l for a load, c for a consumable, and f or v for a fixed
 * value. The value of "queue:NAME" is the queue's slots on the host, and its states.
 */
static const AttributeRule rules[] = {
    {ATTRIBUTE_READ, .keys = COLUMNS "|hl:*|hc:*|hf:*|hv:*|gl:*|gf:*|gv:*|queue:*"},
    /* A global consumable is no host's. */
    {ATTRIBUTE_INERT, .keys = "HOSTNAME|gc:*"},
    {0}};

/* A queue starts no job while it is disabled, suspended, in error, unreachable or being removed. */
#define CLOSED_QUEUE_STATES "dDsSCEuco"

static bool recognizes(Chars line) {
    if (!chars_is(chars_take_word(&line), "HOSTNAME"))
        return false;
    while (line.length)
        if (chars_is(chars_take_word(&line), "NCPU|NPROC"))
            return chars_find(line, "MEMTOT") < line.length;
    return false;
}

/* qhost prints numbers in the user's locale. */
static Chars plain_value(Chars value) {
    Chars plain;

    if (chars_is(value, "-|-NA-"))
        return chars_of("");
    return chars_has_any(value, ",") && sheet_number(value, ',', &plain) ? plain : value;
}

static Chars get(const Attributes *attributes, const char *keys) {
    return plain_value(attributes_get(attributes, keys));
}

/* In whole bytes. Capitals are powers of 1024, and small letters powers of 1000. */
static bool read_size(NodeReader *reader, const char *term, Chars text, Quantity *size) {
    static const char decimal_units[] = "kmgt";
    Quantity unit = QUANTITY_ONE;

    *size = UNKNOWN_SIZE;
    if (text.length == 0)
        return true;
    for (int i = 0; decimal_units[i]; i++) {
        unit *= 1000;
        if (text.text[text.length - 1] == decimal_units[i])
            return reader_quantity(reader, term, chars_before(text, text.length - 1), unit, size);
    }
    if (!reader_quantity(reader, term, text, QUANTITY_ONE, size))
        return false;
    *size -= *size % QUANTITY_ONE;
    return true;
}

static void add_size(NodeReader *reader, const char *term, Quantity size) {
    NodeField field = {.term = term, .kind = FIELD_NUMBER, .text = chars_of("1"), .unit = size};

    if (size >= 0 && !reader_find_field(&reader->record.metrics, term))
        reader_add_field(&reader->record.metrics, field);
}

static bool read_memory(NodeReader *reader, const Attributes *attributes) {
    Quantity total, used, swap, swap_used;

    if (!read_size(reader, "mem_total", get(attributes, "MEMTOT|mem_total"), &total) ||
        !read_size(reader, "mem_used", get(attributes, "MEMUSE|mem_used"), &used) ||
        !read_size(reader, "swap_total", get(attributes, "SWAPTO|swap_total"), &swap) ||
        !read_size(reader, "swap_used", get(attributes, "SWAPUS|swap_used"), &swap_used))
        return false;
    add_size(reader, "mem_total", total);
    add_size(reader, "mem_used", used);
    add_size(reader, "mem_free", used >= 0 ? total - used : UNKNOWN_SIZE);
    add_size(reader, "swap_total", swap);
    add_size(reader, "swap_used", swap_used);
    add_size(reader, "swap_free", swap_used >= 0 ? swap - swap_used : UNKNOWN_SIZE);
    return total < 0 || reader_find_amount(reader, "memory") ||
           reader_add_amount(reader, "memory", total);
}

static bool read_consumable(NodeReader *reader, TermMeaning term, Chars value, bool is_size) {
    Quantity amount = 0;

    /* More than there is may have been handed out. */
    if (value.text[0] != '-' &&
        !(is_size ? read_size(reader, term.name, value, &amount)
                  : reader_quantity(reader, term.name, value, term.unit, &amount)))
        return false;
    return reader_find_amount(reader, term.name) || reader_add_amount(reader, term.name, amount);
}

/* `origin` is the second letter before the name. */
static bool read_complex(NodeReader *reader, char origin, Chars name, Chars value) {
    const char *lower = chars_lower(name);
    TermMeaning term = reader->look_up(lower);

    /* A map of resources shows their ids after their number: 2(0 1). */
    if (origin == 'c')
        value = chars_take_item(&value, "(");
    value = plain_value(value);

    size_t digits = measure_number_length(value.text, value.length);
    bool is_number = digits > 0 && digits == value.length;
    bool is_size = digits > 0 && chars_is(chars_from(value, digits), "k|m|g|t");
    Quantity size;

    if (!is_number && !is_size) {
        reader_add_property(reader, lower, reader_kind_of(value), value);
        return true;
    }
    if (origin != 'l' &&
        (term.kind == TERM_RESOURCE || (origin == 'c' && term.kind == TERM_UNDECLARED)))
        return read_consumable(reader, term, value, is_size);

    /* The load "cpu" is the busy percentage, and no alias of the resource. */
    bool is_metric = origin == 'l' ? term.kind != TERM_PROPERTY : term.kind == TERM_METRIC;
    if (is_number && is_metric)
        return reader_add_metric(reader, lower, value, QUANTITY_ONE);
    if (is_number) {
        reader_add_property(reader, lower, FIELD_NUMBER, value);
        return true;
    }
    if (!read_size(reader, lower, value, &size))
        return false;
    if (is_metric)
        add_size(reader, lower, size);
    else
        reader_add_count(reader, lower, (int64_t)NG_MIN(size / QUANTITY_ONE, INT64_MAX));
    return true;
}

static bool read_complexes(NodeReader *reader, const Attributes *attributes) {
    NG_FOREACH (attribute, attributes->items, attributes->count) {
        Chars name = chars_from(attribute->key, strlen("hl:"));

        if (name.length && attribute->key.text[2] == ':' && !chars_is(name, COLUMNS) &&
            !read_complex(reader, ng_lower(attribute->key.text[1]), name, attribute->value))
            return false;
    }
    return true;
}

/* The queues' slots bound those of the host's own consumable, and so take its place if fewer. */
static bool read_queues(NodeReader *reader, const Attributes *attributes) {
    NodeRecord *record = &reader->record;
    Quantity total = 0;

    NG_FOREACH (attribute, attributes->items, attributes->count) {
        Chars name = attribute->key, states = attribute->value, count = chars_take_word(&states);
        Quantity slots;

        if (!chars_take_prefix(&name, "queue:") || chars_has_any(states, CLOSED_QUEUE_STATES))
            continue;
        if (!reader_quantity(reader, "slots", count, QUANTITY_ONE, &slots) ||
            !quantity_add(total, slots, &total, &reader->error))
            return false;
        if (slots > 0)
            reader_add_list(reader, "queue", name, "");
    }
    if (total == 0 && record->availability != NODE_UNAVAILABLE) {
        record->availability = NODE_UNAVAILABLE;
        record->reason = chars_of("has no open queue");
    }

    Quantity *stated = reader_find_amount(reader, "slots");
    if (stated)
        *stated = NG_MIN(*stated, total);
    return stated || reader_add_amount(reader, "slots", total);
}

static void read_properties(NodeReader *reader, const Attributes *attributes) {
    static const struct {
        const char *keys, *term;
    } counts[] = {{"NSOC|m_socket|hl:m_socket", "sockets"},
                  {"NCOR|m_core|hl:m_core", "m_core"},
                  {"NTHR|m_thread|hl:m_thread", "m_thread"}};
    Chars arch = get(attributes, "ARCH|arch_string|hl:arch");

    reader_add_property(reader, "arch", FIELD_STRING, arch);
    if (chars_take_prefix(&arch, "lx") || chars_take_prefix(&arch, "ulx") ||
        chars_take_prefix(&arch, "linux"))
        reader_add_property(reader, "os", FIELD_STRING, chars_of("linux"));
    for (size_t i = 0; i < NG_LENGTH(counts); i++) {
        Chars count = get(attributes, counts[i].keys);
        chars_take_suffix(&count, ".000000");
        if (reader_is_plain_number(count))
            reader_add_property(reader, counts[i].term, FIELD_NUMBER, count);
    }
}

static bool fill_node(NodeReader *reader, const ListedNode *node, void *shows_queues) {
    const Attributes *attributes = &node->attributes;
    Chars load = get(attributes, "LOAD|load_avg|hl:load_avg");
    Chars load_per_cpu = get(attributes, "NLOAD|np_load_avg|hl:np_load_avg");

    read_properties(reader, attributes);

    /* Grid Engine starts nothing on a host whose load it does not know. */
    if (load.length || load_per_cpu.length) {
        reader->record.availability = NODE_AVAILABLE;
    } else if (attributes_get(attributes, "LOAD|load_avg|NLOAD|np_load_avg").length) {
        reader->record.availability = NODE_UNAVAILABLE;
        reader->record.reason = chars_of("reports no load");
    }
    return reader_add_resource(reader, "cpus", get(attributes, "NCPU|NPROC|num_proc"),
                               QUANTITY_ONE) &&
           reader_add_metric(reader, "load_avg", load, QUANTITY_ONE) &&
           reader_add_metric(reader, "np_load_avg", load_per_cpu, QUANTITY_ONE) &&
           read_complexes(reader, attributes) && read_memory(reader, attributes) &&
           (!*(bool *)shows_queues || read_queues(reader, attributes));
}

static bool read_list(NodeReader *reader, const NodeListing *nodes) {
    bool shows_queues = false;

    NG_FOREACH (node, nodes->items, nodes->count)
        NG_FOREACH (attribute, node->attributes.items, node->attributes.count) {
            Chars key = attribute->key;
            shows_queues |= chars_take_prefix(&key, "queue:");
        }
    reader->source = node_format_qhost.name;
    return node_listing_emit(reader, nodes, fill_node, &shows_queues);
}

static bool read_row(NodeReader *reader, Chars header, Chars row, Attributes *attributes) {
    while (header.length && row.length) {
        Attribute cell = {.key = chars_take_word(&header)};

        cell.value = chars_take_word(&row);
        if (!attributes_add(reader, rules, attributes, cell))
            return false;
    }
    return (header.length == 0 && row.length == 0) ||
           ng_fail(&reader->error, NG_SYNTAX, "row has %s columns than the header",
                   row.length ? "more" : "fewer");
}

/* Reads a line such as "hc:gpu=2" from -F, or "all.q BIP 0/2/16 d" from -q, if it is one. */
static bool parse_detail(Chars line, Attribute *detail) {
    if (chars_take_prefix(&line, "Host Resource(s):"))
        line = chars_trim(line);
    if (line.length > 2 && line.text[2] == ':' && chars_has_any(line, "=")) {
        detail->key = chars_take_item(&line, "=");
        detail->value = chars_trim(line);
        return true;
    }

    Chars name = chars_take_word(&line), type = chars_take_word(&line),
          slots = chars_take_word(&line);
    if (!chars_has_any(slots, "/") || !text_is_digit(slots.text[0]) ||
        !chars_has_any(type, "BIPCN"))
        return false;
    while (chars_has_any(slots, "/"))
        chars_take_item(&slots, "/");
    detail->key = chars_of(ng_format("queue:%.*s", (int)name.length, name.text));
    detail->value = chars_of(
        ng_format("%.*s %.*s", (int)slots.length, slots.text, (int)line.length, line.text));
    return true;
}

static bool is_rule(Chars line) {
    while (chars_take_prefix(&line, "-"))
        line = chars_trim(line);
    return line.length == 0;
}

static bool read_text(NodeReader *reader, Chars body) {
    LineScan lines = {.rest = body};
    NodeListing nodes = {0};
    Attributes global = {0}; /* The row of this name is no host. */
    Chars header, line;

    do {
        if (!chars_take_line(&lines, &header))
            return ng_fail(&reader->error, NG_SYNTAX, "found no header that starts with HOSTNAME");
    } while (!recognizes(header));

    size_t indent = lines.indent;
    int columns = chars_count_words(header);
    Attributes *host = &global;
    while (chars_take_line(&lines, &line)) {
        Chars rest = line, name = chars_take_word(&rest);
        Attribute detail;

        reader->line = lines.number;
        if (parse_detail(line, &detail)) {
            if (!attributes_add(reader, rules, host, detail))
                return false;
            continue;
        }

        /* The option -j lists jobs under a host, indented by three or more. */
        if (lines.indent > indent + 2 ||
            (lines.indent > indent && chars_count_words(line) != columns) || is_rule(line) ||
            recognizes(line) || strchr("#$", line.text[0]))
            continue;

        ListedNode *node = chars_is(name, "global") ? NULL : node_listing_add(reader, &nodes, name);
        if (reader->error.code != NG_OK)
            return false;
        global.count = 0;
        host = node ? &node->attributes : &global;
        if (!read_row(reader, header, line, host))
            return false;
    }
    return read_list(reader, &nodes);
}

const NodeFormat node_format_qhost = {.name = "qhost",
                                      .recognizes = recognizes,
                                      .read_text = read_text,
                                      .rules = rules,
                                      .read_list = read_list};
