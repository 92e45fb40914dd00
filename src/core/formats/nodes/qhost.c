/* Grid Engine's qhost. Its columns vary with the version, so they are taken from the header. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/nodes/sheet_number.h"

#define UNKNOWN_SIZE (-1)

static bool recognizes(Chars line) {
    if (!chars_is(chars_take_word(&line), "HOSTNAME"))
        return false;
    while (line.length)
        if (chars_is(chars_take_word(&line), "NCPU|NPROC"))
            return chars_find(line, "MEMTOT") < line.length;
    return false;
}

/* qhost prints numbers in the user's locale. */
static Chars get(const Attributes *attributes, const char *keys) {
    Chars value = attributes_get(attributes, keys), plain;

    if (chars_is(value, "-|-NA-"))
        return chars_of("");
    return chars_has_any(value, ",") && sheet_number(value, ',', &plain) ? plain : value;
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

    if (size >= 0)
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
    return total < 0 || reader_add_amount(reader, "memory", total);
}

static bool read_attributes(NodeReader *reader, const Attributes *attributes) {
    Chars arch = get(attributes, "ARCH|arch_string");
    Chars sockets = get(attributes, "NSOC|m_socket");
    Chars load = get(attributes, "LOAD|load_avg");
    Chars load_per_cpu = get(attributes, "NLOAD|np_load_avg");

    reader_add_property(reader, "arch", FIELD_STRING, arch);
    if (chars_take_prefix(&arch, "lx") || chars_take_prefix(&arch, "ulx"))
        reader_add_property(reader, "os", FIELD_STRING, chars_of("linux"));
    if (reader_is_plain_number(sockets))
        reader_add_property(reader, "sockets", FIELD_NUMBER, sockets);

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
           read_memory(reader, attributes);
}

static bool read_row(NodeReader *reader, Chars header, Chars row, Attributes *attributes) {
    attributes->count = 0;
    while (header.length && row.length)
        if (!attributes_add(attributes, chars_take_word(&header), chars_take_word(&row),
                            &reader->error))
            return false;
    if (header.length || row.length)
        return ng_fail(&reader->error, NG_SYNTAX, "row has %s columns than the header",
                       row.length ? "more" : "fewer");

    Chars name = attributes_get(attributes, "HOSTNAME");
    return chars_is(name, "global") ||
           reader_emit_attributes(reader, name, attributes, read_attributes);
}

static bool is_rule(Chars line) {
    while (chars_take_prefix(&line, "-"))
        line = chars_trim(line);
    return line.length == 0;
}

static int count_words(Chars line) {
    int count = 0;
    for (; line.length; count++)
        chars_take_word(&line);
    return count;
}

static bool read_text(NodeReader *reader, Chars body) {
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    Chars header, line;

    do {
        if (!chars_take_line(&lines, &header))
            return ng_fail(&reader->error, NG_SYNTAX, "found no header that starts with HOSTNAME");
    } while (!recognizes(header));

    size_t indent = lines.indent;
    int columns = count_words(header);
    while (chars_take_line(&lines, &line)) {
        /* The options -q, -j and -F add lines under a host, indented by three or more. */
        bool is_detail =
            lines.indent > indent + 2 || (lines.indent > indent && count_words(line) != columns);

        reader->line = lines.number;
        if (!is_detail && !is_rule(line) && !recognizes(line) &&
            !read_row(reader, header, line, &attributes))
            return false;
    }
    return true;
}

const NodeFormat node_format_qhost = {.name = "qhost",
                                      .recognizes = recognizes,
                                      .read_text = read_text,
                                      .read_attributes = read_attributes};
