#include "core/formats/nodes/node_reader.h"

#include "core/base/text_scan.h"
#include "core/formats/text/measure.h"

void reader_start_node(NodeReader *reader) {
    NodeRecord *record = &reader->record;

    record->properties.count = record->metrics.count = record->capacity.count = 0;
    record->devices.count = 0;
    record->availability = NODE_UNSTATED;
    record->reason = chars_of("");
}

bool reader_emit(NodeReader *reader, Chars name) {
    ng_check_interrupts();
    if (name.length == 0)
        return ng_fail(&reader->error, NG_INVALID, "node number %d has no name",
                       reader->node_count + 1);
    if (reader->record.properties.count > READER_MAX_FIELDS)
        return ng_fail(&reader->error, NG_LIMIT, "node \"%s\" has more than %d property values",
                       chars_excerpt(name), READER_MAX_FIELDS);
    if (++reader->node_count > READER_MAX_NODES)
        return ng_fail(&reader->error, NG_LIMIT, "an inventory cannot have more than %d nodes",
                       READER_MAX_NODES);
    return reader->take_node(reader, name);
}

bool reader_emit_hosts(NodeReader *reader, Chars hostlist) {
    Hostlist hosts;

    if (!hostlist_expand(hostlist.text, hostlist.length, &hosts, &reader->error))
        return false;
    if (hosts.count == 0)
        return reader_emit(reader, chars_of(""));
    for (int i = 0; i < hosts.count; i++)
        if (!reader_emit(reader, chars_of(hosts.names[i])))
            return false;
    return true;
}

void reader_restate(NodeReader *reader, const char *terms) {
    ng_text_printf(&reader->restated, "|%s", terms);
}

void reader_warn(NodeReader *reader, const char *message, const char *hint) {
    reader->warn(
        &(NgError){.code = NG_INVALID, .message = message, .hint = hint, .line = reader->line});
}

/* Past the limit the fields stop growing, and reader_emit refuses the record. */
static bool takes_field(const NodeFields *fields, Chars text) {
    return text.length && fields->count <= READER_MAX_FIELDS;
}

void reader_add_field(NodeFields *fields, NodeField field) {
    if (takes_field(fields, field.text))
        NG_PUSH(fields->items, fields->count, fields->capacity, field);
}

static void join_field(NodeFields *fields, NodeField field) {
    if (!takes_field(fields, field.text))
        return;

    int at = fields->count;
    while (at > 0 && strcmp(fields->items[at - 1].term, field.term) != 0)
        at--;
    for (int i = at - 1; i >= 0 && strcmp(fields->items[i].term, field.term) == 0; i--)
        if (chars_equal(fields->items[i].text, field.text))
            return;
    reader_add_field(fields, field);
    if (at > 0) {
        memmove(&fields->items[at + 1], &fields->items[at],
                (size_t)(fields->count - 1 - at) * sizeof(NodeField));
        fields->items[at] = field;
    }
}

void reader_add_property(NodeReader *reader, const char *term, FieldKind kind, Chars text) {
    join_field(&reader->record.properties, (NodeField){.term = term, .kind = kind, .text = text});
}

void reader_add_list(NodeReader *reader, const char *term, Chars list, const char *separators) {
    while (list.length) {
        NodeField field = {.term = term, .text = chars_take_item(&list, separators)};
        field.in_array = true;
        ng_check_interrupts();
        join_field(&reader->record.properties, field);
    }
}

void reader_force_property(NodeReader *reader, const char *term, FieldKind kind, Chars text) {
    join_field(&reader->record.properties,
               (NodeField){.term = term, .kind = kind, .text = text, .is_forced = true});
}

void reader_add_count(NodeReader *reader, const char *term, int64_t count) {
    reader_add_property(reader, term, FIELD_NUMBER, chars_of(ng_format("%lld", (long long)count)));
}

const NodeField *reader_find_field(const NodeFields *fields, const char *term) {
    NG_FOREACH (field, fields->items, fields->count)
        if (strcmp(field->term, term) == 0)
            return field;
    return NULL;
}

Quantity *reader_find_amount(const NodeReader *reader, const char *term) {
    NG_FOREACH (item, reader->record.capacity.items, reader->record.capacity.count)
        if (strcmp(item->term, term) == 0)
            return &item->amount;
    return NULL;
}

TermMeaning reader_resource(const NodeReader *reader, const char *name) {
    TermMeaning meaning = reader->look_up(name);

    return meaning.kind == TERM_RESOURCE ? meaning
                                         : (TermMeaning){.name = name, .unit = QUANTITY_ONE};
}

bool reader_add_amount(NodeReader *reader, const char *term, Quantity amount) {
    Resources *capacity = &reader->record.capacity;
    Quantity *before = reader_find_amount(reader, term);

    if (before)
        return quantity_add(*before, amount, before, &reader->error);
    NG_PUSH(capacity->items, capacity->count, reader->record.capacity_room,
            (ResourceAmount){term, amount});
    return resources_check_count(capacity->count, &reader->error);
}

static bool blame_term(NodeReader *reader, const char *term) {
    reader->error.message =
        ng_format("%s: %s", ng_excerpt(term, strlen(term)), reader->error.message);
    return false;
}

static bool lacks_unit(const NodeReader *reader, const char *term, double number, Quantity unit) {
    return unit == QUANTITY_ONE && number > 0 && number < (1 << 20) &&
           reader->look_up(term).is_size;
}

static bool fail_without_unit(NodeReader *reader, const char *term, Chars number) {
    const char *text = chars_excerpt(number);

    ng_fail(&reader->error, NG_INVALID, "%s has no unit, and would be bytes", text);
    ng_hint(&reader->error,
            "Write the unit, as in %sGiB or %sB. In a table it can also be in the heading, as in "
            "\"%s (GiB)\".",
            text, text, term);
    return blame_term(reader, term);
}

bool reader_quantity(NodeReader *reader, const char *term, Chars text, Quantity unit,
                     Quantity *result) {
    bool is_bare = measure_number_length(text.text, text.length) == text.length;

    if (!quantity_parse(text.text, text.length, result, &reader->error) ||
        (is_bare && !quantity_multiply(*result, unit, result, &reader->error)))
        return blame_term(reader, term);
    if (is_bare && lacks_unit(reader, term, quantity_to_double(*result), unit))
        return fail_without_unit(reader, term, text);
    if (*result >= 0)
        return true;
    ng_fail(&reader->error, NG_INVALID, "amount \"%s\" is negative", chars_excerpt(text));
    return blame_term(reader, term);
}

bool reader_add_resource(NodeReader *reader, const char *term, Chars text, Quantity unit) {
    Quantity amount;
    return text.length == 0 || (reader_quantity(reader, term, text, unit, &amount) &&
                                reader_add_amount(reader, term, amount));
}

bool reader_add_metric(NodeReader *reader, const char *term, Chars text, Quantity unit) {
    NodeField field = {.term = term, .kind = FIELD_NUMBER, .text = text, .unit = unit};
    Measure measure;

    if (chars_is(text, "true|false")) {
        field.kind = FIELD_BOOLEAN;
    } else if (measure_number_length(text.text, text.length) < text.length) {
        if (!measure_parse(text.text, text.length, &measure, &reader->error))
            return blame_term(reader, term);
        field.text = chars_of(measure.number);
        if (measure.has_unit)
            field.unit = measure.multiplier * QUANTITY_ONE;
    } else if (lacks_unit(reader, term, measure_number_value(text.text, text.length), unit)) {
        return fail_without_unit(reader, term, text);
    }
    reader_add_field(&reader->record.metrics, field);
    return true;
}

Chars reader_with_mega(Chars size) {
    if (!chars_take_suffix(&size, "m"))
        return size;
    return chars_of(ng_format("%.*sM", (int)size.length, size.text));
}

bool reader_is_plain_number(Chars text) {
    if (text.length == 0 || measure_number_length(text.text, text.length) < text.length)
        return false;
    chars_take_prefix(&text, "-");
    return text_is_digit(text.text[0]) && text_is_digit(text.text[text.length - 1]) &&
           !chars_has_any(text, "eE") &&
           (text.text[0] != '0' || text.length == 1 || text.text[1] == '.');
}

FieldKind reader_kind_of(Chars text) {
    return chars_is(text, "true|false")   ? FIELD_BOOLEAN
           : reader_is_plain_number(text) ? FIELD_NUMBER
                                          : FIELD_STRING;
}
