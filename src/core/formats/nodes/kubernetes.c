/* kubectl get nodes -o json. The attributes are label.NAME, allocatable.NAME, ready and so on. */
#include "core/formats/nodes/node_formats.h"

#include "core/formats/text/measure.h"

/* The scheduler reads a node's labels, what is allocatable, and its spec. This is all of a spec. */
static const AttributeRule rules[] = {
    {ATTRIBUTE_READ, .keys =
                         "label.*|allocatable.*|ready|spec.unschedulable|NoSchedule.*|NoExecute.*|"
                         "PreferNoSchedule.*"},
    {ATTRIBUTE_INERT,
     .keys = "spec.podCIDR|spec.podCIDRs|spec.providerID|spec.externalID|spec.configSource|"
             "spec.podPreemptionPolicy"},
    {0}};

/* Unlike the rest, Kubernetes means powers of 1000 by k, M and G, and a thousandth by m. */
static bool read_amount(NodeReader *reader, const char *term, Chars text, Quantity *amount) {
    static const char units[] = "KMGTPE";
    Chars number = chars_before(text, measure_number_length(text.text, text.length));
    Chars suffix = chars_from(text, number.length);
    Quantity decimal = QUANTITY_ONE, binary = QUANTITY_ONE;
    Quantity unit = suffix.length == 0 ? QUANTITY_ONE : chars_equal(suffix, chars_of("m"));

    for (int i = 0; units[i]; i++) {
        decimal *= 1000;
        binary *= 1024;
        if (suffix.length == 1 && suffix.text[0] == (i == 0 ? 'k' : units[i]))
            unit = decimal;
        else if (suffix.length == 2 && suffix.text[0] == units[i] && suffix.text[1] == 'i')
            unit = binary;
    }
    if (number.length == 0 || unit == 0)
        return ng_fail(&reader->error, NG_SYNTAX, "%s: \"%s\" is not a Kubernetes quantity",
                       chars_excerpt(chars_of(term)), chars_excerpt(text));
    return reader_quantity(reader, term, number, unit, amount);
}

static bool read_allocatable(NodeReader *reader, Attribute resource) {
    const char *term = chars_lower(resource.key);
    TermMeaning meaning = reader_resource(reader, term);
    Quantity amount = 0;

    return read_amount(reader, term, resource.value, &amount) &&
           quantity_multiply(amount, meaning.unit, &amount, &reader->error) &&
           reader_add_amount(reader, meaning.name, amount);
}

/* A label or a taint with no value says something just by being there. */
static NodeField field_of(const char *term, Chars value) {
    return value.length
               ? (NodeField){.term = term, .text = value}
               : (NodeField){.term = term, .kind = FIELD_BOOLEAN, .text = chars_of("true")};
}

static void read_label(NodeReader *reader, const Attributes *attributes, Attribute label) {
    NodeField field = field_of(chars_lower(label.key), label.value);
    TermMeaning meaning = reader->look_up(field.term);

    /* A site's own label "os" stands in place of kubernetes.io/os. */
    if (meaning.kind != TERM_PROPERTY || strcmp(meaning.name, field.term) == 0 ||
        !attributes_get(attributes, ng_format("label.%s", meaning.name)).length)
        reader_add_property(reader, field.term, field.kind, field.text);
}

static void read_taint(NodeReader *reader, Attribute taint, bool repels) {
    const char *key = chars_lower(taint.key);
    NodeField field = field_of(ng_format(repels ? "taint.%s" : "avoid.%s", key), taint.value);

    (repels ? reader_force_property : reader_add_property)(reader, field.term, field.kind,
                                                           field.text);
}

static bool fill_node(NodeReader *reader, const ListedNode *node, void *context) {
    const Attributes *attributes = &node->attributes;
    NodeRecord *record = &reader->record;

    (void)context;
    for (int i = 0; i < attributes->count; i++) {
        Attribute attribute = attributes->items[i];
        if (chars_take_prefix(&attribute.key, "label."))
            read_label(reader, attributes, attribute);
        else if (chars_take_prefix(&attribute.key, "NoSchedule.") ||
                 chars_take_prefix(&attribute.key, "NoExecute."))
            read_taint(reader, attribute, true);
        else if (chars_take_prefix(&attribute.key, "PreferNoSchedule."))
            read_taint(reader, attribute, false);
        else if (chars_take_prefix(&attribute.key, "allocatable.") &&
                 !read_allocatable(reader, attribute))
            return false;
    }
    if (!chars_is(attributes_get(attributes, "ready"), "True"))
        record->reason = chars_of("NotReady");
    else if (chars_is(attributes_get(attributes, "spec.unschedulable"), "true"))
        record->reason = chars_of("SchedulingDisabled");
    record->availability = record->reason.length ? NODE_UNAVAILABLE : NODE_AVAILABLE;
    return true;
}

static bool read_list(NodeReader *reader, const NodeListing *nodes) {
    reader->source = node_format_kubernetes.name;
    reader_restate(reader, "gpus");
    return node_listing_emit(reader, nodes, fill_node, NULL);
}

static bool recognizes(Chars line) {
    return chars_is(line, "apiVersion: v1") || (chars_is(chars_take_word(&line), "NAME") &&
                                                chars_is(chars_take_word(&line), "STATUS") &&
                                                chars_is(chars_take_word(&line), "ROLES"));
}

static bool read_text(NodeReader *reader, Chars body) {
    (void)body;
    ng_fail(&reader->error, NG_UNSUPPORTED, "Kubernetes nodes are read only from JSON");
    return ng_hint(&reader->error, "Run kubectl get nodes -o json.");
}

const NodeFormat node_format_kubernetes = {.name = "kubernetes",
                                           .recognizes = recognizes,
                                           .read_text = read_text,
                                           .rules = rules,
                                           .read_list = read_list};
