#include "core/formats/nodes/slurm.h"

#include "core/base/text_scan.h"
#include "core/formats/text/measure.h"

#define CLOSED_STATES                                                                              \
    "down|drain|drained|draining|error|fail|failing|future|inval|invalid_reg|maint|maintenance|"   \
    "no_respond|not_responding"

bool slurm_line_starts(Chars line, const char *keys) {
    return chars_has_any(line, "=") && chars_is(chars_take_item(&line, "="), keys);
}

static Chars without_comment(Chars line) {
    for (size_t i = 0; i < line.length; i++)
        if (line.text[i] == '#' && (i == 0 || line.text[i - 1] != '\\'))
            return chars_trim(chars_before(line, i));
    return line;
}

static bool take_continued(LineScan *lines, Chars *line) {
    LineScan ahead = *lines;

    if (!chars_take_line(&ahead, line) || ahead.number != lines->number + 1)
        return false;
    *lines = ahead;
    *line = without_comment(*line);
    return true;
}

bool slurm_take_line(NodeReader *reader, LineScan *lines, Chars *line) {
    if (!chars_take_line(lines, line))
        return false;
    reader->line = lines->number;
    *line = without_comment(*line);

    Chars piece = *line;
    if (!chars_take_suffix(&piece, "\\"))
        return true;

    NgText joined = {0};
    bool continues = true;
    ng_text_append(&joined, piece.text, piece.length);
    while (continues && take_continued(lines, &piece)) {
        continues = chars_take_suffix(&piece, "\\");
        if (lines->indent && joined.length && joined.data[joined.length - 1] != ',')
            ng_text_append(&joined, " ", 1);
        ng_text_append(&joined, piece.text, piece.length);
    }
    *line = chars_trim((Chars){joined.data, joined.length});
    return true;
}

static bool take_value(Chars *rest, Chars *value, NgError *error) {
    Chars ahead = *rest;
    bool is_set_off = rest->length && text_is_space(rest->text[0]);

    *value = chars_take_word(&ahead);
    if (is_set_off && chars_has_any(*value, "=")) { /* the next pair: this value is empty */
        value->length = 0;
        return true;
    }
    *rest = chars_trim(*rest);
    if (!chars_take_prefix(rest, "\"")) {
        *rest = ahead;
        return true;
    }
    if (!chars_has_any(*rest, "\""))
        return ng_fail(error, NG_SYNTAX, "a quoted value is never closed");
    *value = chars_take_item(rest, "\"");
    return true;
}

bool slurm_add_pairs(NodeReader *reader, Chars line, Attributes *attributes) {
    for (line = chars_trim(line); line.length; line = chars_trim(line)) {
        Chars whole = line, value;
        bool has_value = chars_has_any(line, "=");
        Chars key = chars_take_item(&line, "=");

        if (!has_value || key.length == 0 || chars_has_any(key, " \t"))
            return ng_fail(&reader->error, NG_SYNTAX, "expected Key=value, but found \"%s\"",
                           chars_excerpt(chars_take_word(&whole)));
        if (!take_value(&line, &value, &reader->error) ||
            !attributes_add(attributes, key, value, &reader->error))
            return false;
    }
    return true;
}

bool slurm_fail_mixed(NodeReader *reader) {
    ng_fail(&reader->error, NG_INVALID, "the text has lines of both slurm.conf and topology.conf");
    return ng_hint(&reader->error,
                   "Import it twice, with the formats slurm_conf and slurm_topology.");
}

bool slurm_fail_orphan(NodeReader *reader, const char *first_key) {
    ng_fail(&reader->error, NG_SYNTAX, "the line lacks its %s", first_key);
    return ng_hint(&reader->error,
                   "If it continues the line above, end that one with a backslash.");
}

static Chars get(const Attributes *attributes, const char *keys) {
    Chars value = attributes_get(attributes, keys);
    return chars_is(value, "n/a|none|(null)") ? chars_of("") : value;
}

static bool is_count(Chars text) {
    size_t digits = measure_number_length(text.text, text.length);
    return digits > 0 && chars_is(chars_from(text, digits), "|k|m|g|t|p");
}

/* name[:type][:no_consume][:count] */
static bool read_one_gres(NodeReader *reader, Chars gres) {
    Chars name = chars_take_item(&gres, ":"), count = chars_of("1"), type = chars_of("");
    bool is_consumed = true;

    while (gres.length) {
        Chars part = chars_take_item(&gres, ":");
        if (chars_is(part, "no_consume"))
            is_consumed = false;
        else if (gres.length == 0 && is_count(part))
            count = reader_with_mega(part);
        else if (type.length == 0)
            type = part;
        else
            return ng_fail(&reader->error, NG_SYNTAX, "invalid count \"%s\" for Gres \"%s\"",
                           chars_excerpt(part), chars_excerpt(name));
    }

    const char *term = ng_copy_lower(name.text, name.length);
    reader_add_property(reader, ng_format("%s_type", term), FIELD_STRING, type);
    if (is_consumed) {
        TermMeaning meaning = reader->look_up(term);
        return meaning.kind == TERM_RESOURCE
                   ? reader_add_resource(reader, meaning.name, count, meaning.unit)
                   : reader_add_resource(reader, term, count, QUANTITY_ONE);
    }

    Quantity amount;
    NgText digits = {0};
    if (!reader_quantity(reader, term, count, QUANTITY_ONE, &amount))
        return false;
    quantity_print_plain(&digits, amount);
    reader_add_property(reader, term, FIELD_NUMBER, chars_of(digits.data));
    return true;
}

static bool read_gres(NodeReader *reader, Chars list) {
    while (list.length) {
        size_t end = chars_find_any(list, ",(");
        bool has_sockets = end < list.length && list.text[end] == '(';
        Chars gres = chars_take_item(&list, ",(");

        ng_check_interrupts();
        if (has_sockets) /* (S:0,2-3) */
            chars_take_item(&list, ")");
        if (gres.length && !read_one_gres(reader, gres))
            return false;
    }
    return true;
}

static void read_state(NodeRecord *record, const Attributes *attributes) {
    Chars states = get(attributes, "State");

    if (states.length == 0 || chars_is(states, "unknown|cloud"))
        return;
    record->availability = chars_has_any(states, "*") ? NODE_UNAVAILABLE : NODE_AVAILABLE;
    while (states.length)
        if (chars_is(chars_take_item(&states, "+,*~#%$@^!-"), CLOSED_STATES))
            record->availability = NODE_UNAVAILABLE;
    if (record->availability == NODE_UNAVAILABLE)
        record->reason = get(attributes, "Reason");
}

static bool read_counts(NodeReader *reader, const Attributes *attributes) {
    static const struct {
        const char *keys, *term;
    } counts[] = {{"Sockets", "sockets"},
                  {"CoresPerSocket", "cores_per_socket"},
                  {"ThreadsPerCore", "threads_per_core"},
                  {"Weight", "weight"}};

    for (size_t i = 0; i < NG_LENGTH(counts); i++) {
        Chars text = get(attributes, counts[i].keys);
        if (measure_number_length(text.text, text.length) < text.length)
            return ng_fail(&reader->error, NG_SYNTAX, "%s: \"%s\" is not a number", counts[i].keys,
                           chars_excerpt(text));
        reader_add_property(reader, counts[i].term, FIELD_NUMBER, text);
    }
    return true;
}

bool slurm_read_node(NodeReader *reader, const Attributes *attributes) {
    Chars system = get(attributes, "OS");

    reader_add_property(reader, "arch", FIELD_STRING, get(attributes, "Arch"));
    reader_add_property(reader, "os", FIELD_STRING, chars_take_word(&system));
    reader_add_property(reader, "os_version", FIELD_STRING, chars_take_word(&system));
    reader_add_list(reader, "features", get(attributes, "AvailableFeatures|Features|Feature"), ",");
    reader_add_list(reader, "partitions", get(attributes, "Partitions"), ",");
    read_state(&reader->record, attributes);
    return read_counts(reader, attributes) &&
           reader_add_resource(reader, "cpus", get(attributes, "CPUTot"), QUANTITY_ONE) &&
           reader_add_resource(reader, "memory", reader_with_mega(get(attributes, "RealMemory")),
                               READER_MIB) &&
           reader_add_resource(reader, "disk", reader_with_mega(get(attributes, "TmpDisk")),
                               READER_MIB) &&
           read_gres(reader, get(attributes, "Gres")) &&
           reader_add_metric(reader, "load_avg", get(attributes, "CPULoad"), QUANTITY_ONE) &&
           reader_add_metric(reader, "mem_free", get(attributes, "FreeMem"), READER_MIB);
}
