/*
 * The format is detected, unless the first line names it. Its reader gets the input as text, and
 * as lines of key=value attributes in place of JSON or XML. What follows a form feed is gres.conf.
 */
#include "../unit/unit.h"

#include <stdlib.h>

#include "../unit/node_transcript.h"
#include "core/formats/text/measure.h"

static Chars gres_conf;

static bool find_file(NodeReader *reader, Chars path, Chars *text) {
    *text = gres_conf;
    return chars_is(path, "gres.conf") || transcript_file(reader, path, text);
}

/* What the server relies on when it makes a JSON object of them. */
static void check_fields(const NodeFields *fields) {
    for (int i = 0; i < fields->count; i++) {
        Chars text = fields->items[i].text;
        FieldKind kind = fields->items[i].kind;

        if (text.length == 0 || (kind == FIELD_BOOLEAN && !chars_is(text, "true|false")) ||
            (kind == FIELD_NUMBER && measure_number_length(text.text, text.length) < text.length))
            abort();
    }
}

static bool check_node(NodeReader *reader, Chars name) {
    const Resources *capacity = &reader->record.capacity;

    check_fields(&reader->record.properties);
    check_fields(&reader->record.metrics);
    for (int i = 0; i < capacity->count; i++)
        if (capacity->items[i].amount < 0)
            abort();
    NG_FOREACH (run, reader->record.devices.items, reader->record.devices.count)
        if (run->count < 0)
            abort();
    return transcript_node(reader, name) &&
           (reader->node_count < 20 || ng_fail(&reader->error, NG_LIMIT, "enough nodes"));
}

static bool read_as_attributes(NodeReader *reader, Chars body, const NodeFormat *format) {
    LineScan lines = {.rest = body};
    NodeListing nodes = {0};
    ListedNode *node = NULL;
    Chars line;

    while (chars_take_line(&lines, &line)) {
        if (!node || !chars_has_any(line, "="))
            node = node_listing_add(reader, &nodes, line);

        Chars key = chars_take_item(&line, "=");
        if (line.length && !attributes_add(reader, format->rules, &node->attributes,
                                           (Attribute){key, chars_trim(line)}))
            return false;
    }
    return format->read_list(reader, &nodes);
}

static void read_with(const NodeFormat *format, Chars body, bool as_text) {
    NodeReader reader = transcript_reader();

    reader.take_node = check_node;
    reader.find_file = find_file;
    if (!(as_text ? format->read_text(&reader, body) : read_as_attributes(&reader, body, format)) &&
        !reader.error.message)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    /* A text value holds no NUL. */
    if (!size || memchr(data, '\0', size))
        return 0;

    Chars input = pasted_text_clean((Chars){(const char *)data, size});
    Chars body = chars_before(input, chars_find_any(input, "\f"));
    Chars rest = body, name = chars_take_item(&rest, "\n");
    const NodeFormat *named =
        node_format_named(ng_copy_text(name.text, name.length), &(NgError){0});
    const NodeFormat *format = named ? named : node_format_detect(body);

    gres_conf = chars_from(input, body.length + 1);
    read_with(format, named ? rest : body, true);
    if (format->read_list)
        read_with(format, named ? rest : body, false);
    unit_free_all();
    return 0;
}
