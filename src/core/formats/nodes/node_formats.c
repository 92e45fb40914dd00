#include "core/formats/nodes/node_formats.h"

/* More than the settings that come before the nodes in any slurm.conf. */
#define DETECTION_LINES 2000

/* The first to recognize a line has it. */
static const NodeFormat *const formats[] = {
    &node_format_scontrol, &node_format_slurm_conf, &node_format_slurm_topology,
    &node_format_pbsnodes, &node_format_qhost,      &node_format_sinfo,
    &node_format_keyvalue, &node_format_csv,        &node_format_kubernetes,
};

const NodeFormat *node_format_named(const char *name, NgError *error) {
    for (size_t i = 0; i < NG_LENGTH(formats); i++)
        if (chars_is(chars_of(name), formats[i]->name))
            return formats[i];
    ng_fail(error, NG_INVALID, "unknown inventory format \"%s\"", chars_excerpt(chars_of(name)));
    ng_hint(error, "The formats are csv, keyvalue, slurm_conf, slurm_topology, scontrol, "
                   "sinfo, pbsnodes, qhost and kubernetes.");
    return NULL;
}

static const NodeFormat *recognizer(Chars line) {
    for (size_t i = 0; i < NG_LENGTH(formats) && line.text[0] != '#'; i++)
        if (formats[i]->recognizes && formats[i]->recognizes(line))
            return formats[i];
    return NULL;
}

const NodeFormat *node_format_detect(Chars body) {
    LineScan lines = {.rest = body};
    const NodeFormat *format = NULL;
    bool includes = false;
    Chars line;

    for (int tried = 0; !format && tried < DETECTION_LINES && chars_take_line(&lines, &line);) {
        format = recognizer(line);
        tried += line.text[0] != '#';
        includes |= chars_is(chars_take_word(&line), "Include") && line.length &&
                    !chars_has_any(chars_trim(line), " \t,;|");
    }

    /* scontrol may show itself only in a node's second line, and a CSV file after its title. */
    const NodeFormat *next = chars_take_line(&lines, &line) ? recognizer(line) : NULL;
    if ((format == &node_format_slurm_conf && next == &node_format_scontrol) ||
        (format == &node_format_keyvalue && next == &node_format_csv))
        return next;
    return format ? format : includes ? &node_format_slurm_conf : &node_format_csv;
}
