/* Every inventory reader gets the input: as text, and as lines of key=value attributes. */
#include "../unit/node_transcript.h"
#include "../unit/unit.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_attributes(Chars body, const NodeFormat *format) {
    NodeReader reader = transcript_reader();
    LineScan lines = {.rest = body};
    Attributes attributes = {0};
    Chars line;

    while (chars_take_line(&lines, &line)) {
        Chars key = chars_take_item(&line, "=");
        if (!attributes_add(&attributes, key, chars_trim(line), &reader.error))
            return;
    }
    reader_start_node(&reader);
    if (format->read_attributes(&reader, &attributes))
        reader_emit(&reader, chars_of("node"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const NodeFormat *const formats[] = {
        &node_format_csv,      &node_format_keyvalue,  &node_format_slurm_conf,
        &node_format_scontrol, &node_format_pbsnodes,  &node_format_slurm_topology,
        &node_format_qhost,    &node_format_kubernetes};
    Chars body = {(const char *)data, size};

    /* A text value holds no NUL. */
    if (!size || memchr(data, '\0', size))
        return 0;
    node_format_detect(body);
    for (size_t i = 0; i < NG_LENGTH(formats); i++) {
        transcript_of(body, formats[i]);
        if (formats[i]->read_attributes)
            read_as_attributes(body, formats[i]);
        unit_free_all();
    }
    return 0;
}
