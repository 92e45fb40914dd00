/* Reads an inventory without a server, and writes down what comes of it, one line a node. */
#ifndef NODEGROUP_NODE_TRANSCRIPT_H
#define NODEGROUP_NODE_TRANSCRIPT_H

#include "core/formats/nodes/node_formats.h"
#include "core/formats/text/pasted_text.h"

#define TRANSCRIPT_MAX_NODES 1000

static NgText transcript;

static TermMeaning transcript_look_up(const char *name) {
    static const struct {
        const char *names;
        TermMeaning meaning;
    } vocabulary[] = {
        {"cpus|cpu|cores|ncpus", {"cpus", TERM_RESOURCE, .unit = QUANTITY_ONE}},
        {"memory|ram|mem", {"memory", TERM_RESOURCE, .unit = QUANTITY_ONE, .is_size = true}},
        {"mem_free", {"mem_free", TERM_METRIC, .unit = QUANTITY_ONE, .is_size = true}},
        {"mem_total", {"mem_total", TERM_METRIC, .unit = QUANTITY_ONE, .is_size = true}},
        {"gpus|gpu", {"gpus", TERM_RESOURCE, .unit = QUANTITY_ONE}},
        {"load_avg", {"load_avg", TERM_METRIC, .unit = QUANTITY_ONE}},
        {"features", {"features", TERM_PROPERTY, .unit = QUANTITY_ONE}},
    };

    for (size_t i = 0; i < NG_LENGTH(vocabulary); i++)
        if (chars_is(chars_of(name), vocabulary[i].names))
            return vocabulary[i].meaning;
    return (TermMeaning){name, TERM_UNDECLARED, .unit = QUANTITY_ONE};
}

static void transcript_fields(const NodeFields *fields, const char *sign) {
    for (int i = 0; i < fields->count; i++) {
        const NodeField *field = &fields->items[i];
        const char *quote = field->kind == FIELD_STRING ? "'" : "";
        ng_text_printf(&transcript, " %s%s%s%s%.*s%s", field->is_forced ? "!" : "", field->term,
                       sign, quote, (int)field->text.length, field->text.text, quote);
    }
}

static bool transcript_node(NodeReader *reader, Chars name) {
    const NodeRecord *record = &reader->record;

    if (reader->node_count > TRANSCRIPT_MAX_NODES)
        return ng_fail(&reader->error, NG_LIMIT, "too many nodes to write down");
    ng_text_append(&transcript, name.text, name.length);
    transcript_fields(&record->properties, ":");
    for (int i = 0; i < record->capacity.count; i++) {
        ng_text_printf(&transcript, " %s=", record->capacity.items[i].term);
        quantity_print(&transcript, record->capacity.items[i].amount);
    }
    transcript_fields(&record->metrics, "~");
    if (record->availability == NODE_UNAVAILABLE)
        ng_text_printf(&transcript, " closed(%s)", chars_excerpt(record->reason));
    ng_text_append(&transcript, "\n", 1);
    return true;
}

static void transcript_warning(const NgError *warning) {
    ng_text_printf(&transcript, "warning %d: %s\n", warning->line, warning->message);
}

/* The files that a text can include. */
static bool transcript_file(NodeReader *reader, Chars path, Chars *text) {
    static const char *const files[][2] = {
        {"nodes.conf", "NodeName=i[1-2] CPUs=2\nInclude ash/parts.conf"},
        {"ash/parts.conf", "PartitionName=p Nodes=i2"},
        {"switches.conf", "SwitchName=s Nodes=i1"},
        {"bad.conf", "\n\nNodeName=i1 CPUs=x"},
        {"loop.conf", "Include loop.conf"}};

    (void)reader;
    for (size_t i = 0; i < NG_LENGTH(files); i++) {
        *text = chars_of(files[i][1]);
        if (chars_equal(path, chars_of(files[i][0])))
            return true;
    }
    return false;
}

static NodeReader transcript_reader(void) {
    transcript = (NgText){0};
    ng_text_append(&transcript, "", 0);
    return (NodeReader){.look_up = transcript_look_up,
                        .take_node = transcript_node,
                        .warn = transcript_warning,
                        .find_file = transcript_file};
}

/* A NULL format is detected. After an error, only that is given. */
static const char *transcript_of(Chars body, const NodeFormat *format) {
    NodeReader reader = transcript_reader();

    reader.is_format_named = format != NULL;
    body = pasted_text_clean(body);
    if ((format ? format : node_format_detect(body))->read_text(&reader, body))
        return transcript.data;
    return ng_format("error %d: %s", reader.line, reader.error.message);
}

#endif
