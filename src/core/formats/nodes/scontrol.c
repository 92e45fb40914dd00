/* scontrol show node, with one line for each node or several. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/nodes/slurm.h"

#define FREE_TEXT_KEYS "OS|Reason|Comment|Extra"

/* What can follow free text on the same line. */
static const char *const keys_after_text[] = {
    " RealMemory=",         " Comment=",      " Extra=",
    " InstanceId=",         " InstanceType=", " ReservationName=",
    " TLSCertLastRenewal=", " Topology="};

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

/* Once remarks begin, a later word that looks like a pair is part of them. */
static bool add_pairs(NodeReader *reader, Chars line, Attributes *attributes, bool *in_remarks) {
    for (line = chars_trim(line); line.length && !*in_remarks; line = chars_trim(line)) {
        size_t end = chars_find_any(line, "= \t");
        bool is_pair = end < line.length && line.text[end] == '=';
        Chars key = chars_take_item(&line, "= \t");

        if (!is_pair)
            continue;

        Chars value =
            chars_is(key, FREE_TEXT_KEYS) ? take_free_text(&line) : chars_take_item(&line, " \t");
        *in_remarks =
            chars_is(key, "Reason|Comment|Extra") && attributes_get(attributes, "State").length;
        if (!attributes_add(attributes, key, value, &reader->error))
            return false;
    }
    return true;
}

static bool finish_node(NodeReader *reader, Attributes *attributes) {
    Chars name = attributes_get(attributes, "NodeName");

    if (attributes->count == 0)
        return true;
    if (!attributes_get(attributes, "CPUTot").length ||
        !attributes_get(attributes, "State").length) {
        ng_fail(&reader->error, NG_SYNTAX, "node \"%s\" lacks CPUTot or State",
                chars_excerpt(name));
        return ng_hint(&reader->error, "The output of scontrol may have been cut short.");
    }
    return reader_emit_attributes(reader, name, attributes, slurm_read_node);
}

static bool read_text(NodeReader *reader, Chars body) {
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    bool in_remarks = true;
    Chars line;

    while (chars_take_line(&lines, &line)) {
        if (slurm_line_starts(line, "NodeName")) {
            if (!finish_node(reader, &attributes))
                return false;
            reader->line = lines.number;
            in_remarks = false;
        }
        if (!add_pairs(reader, line, &attributes, &in_remarks))
            return false;
    }
    return finish_node(reader, &attributes) &&
           (reader->node_count > 0 || ng_fail(&reader->error, NG_SYNTAX, "found no NodeName line"));
}

const NodeFormat node_format_scontrol = {.name = "scontrol",
                                         .recognizes = recognizes,
                                         .read_text = read_text,
                                         .read_attributes = slurm_read_node};
