/* The keys of a request whose values name properties, resources or hosts. */
#include "request/request_field.h"

#include "types/resources_datum.h"

#define PROPERTY_HINT "Name a property of the nodes, such as \"rack\"."
#define LIMIT_HINT "Give a number for each property, as in {\"rack\": 1}."
#define MATCH_HINT "List the allowed values, as in {\"os\": \"linux\", \"rack\": [\"r1\", \"r2\"]}."
#define HOSTS_HINT "Write a hostlist, such as \"n[01-16],gpu1\"."
#define DEMAND_HINT "Write resources like \"cpus=8,memory=32GiB\" or {\"cpus\": \"[4,16]\"}."

/* The items begin with their term's name. */
static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Keys that differ in JSON can be one term, by letter case or through an alias. */
static void sort_by_term(const Field *field, void *items, int count, size_t size) {
    if (count < 2)
        return;
    qsort(items, count, size, compare_names);
    for (int i = 1; i < count; i++) {
        const void *item = (char *)items + i * size;
        if (compare_names((const char *)item - size, item) == 0)
            field_refuse(field, "Names ignore letter case, and an alias stands for its term.",
                         "names \"%s\" more than once", *(const char *const *)item);
    }
}

const char *request_read_property(const Field *field) {
    if (field->value.type != jbvString)
        field_expected(field, "the name of a property", PROPERTY_HINT);
    return field_term(field, field->value.val.string.val, field->value.val.string.len,
                      TERM_PROPERTY, NULL);
}

TermList request_sort_properties(const char **names, int count) {
    TermList list = {0, names};
    if (count > 1)
        qsort((void *)names, count, sizeof(char *), compare_names);
    for (int i = 0; i < count; i++)
        if (i == 0 || strcmp(names[i], names[list.count - 1]) != 0)
            names[list.count++] = names[i];
    return list;
}

TermList request_read_properties(const Field *field) {
    if (!field)
        return (TermList){0};
    FieldCursor cursor = field_elements(field, REQUEST_MAX_PROPERTIES);
    const char **names = NG_NEW(const char *, cursor.count);
    for (Field item; field_next(&cursor, &item);)
        names[cursor.next - 1] = request_read_property(&item);
    return request_sort_properties(names, cursor.count);
}

PropertyLimits request_read_limits(const Field *field) {
    if (!field)
        return (PropertyLimits){0};
    FieldCursor cursor = field_members(field, REQUEST_MAX_PROPERTIES, LIMIT_HINT);
    PropertyLimits limits = {0, NG_NEW(PropertyLimit, cursor.count)};
    for (Field item; field_next(&cursor, &item);)
        limits.items[limits.count++] =
            (PropertyLimit){field_term(field, item.name, item.name_length, TERM_PROPERTY, NULL),
                            field_count(&item, LIMIT_HINT)};
    sort_by_term(field, limits.items, limits.count, sizeof(PropertyLimit));
    return limits;
}

static PropertyValue read_match_value(const Field *field, const char *property, Quantity unit) {
    PropertyValue value;
    if (field->value.type == jbvBool) {
        value.kind = PROPERTY_BOOLEAN;
        value.text = field->value.val.boolean ? "true" : "false";
    } else if (field->value.type == jbvNumeric) {
        Numeric number = field->value.val.numeric;
        if (unit != QUANTITY_ONE)
            number = numeric_mul_opt_error(number, quantity_to_numeric(unit), NULL);
        value.kind = PROPERTY_NUMBER;
        value.text = numeric_normalize(number);
    } else if (field->value.type == jbvString && field->value.val.string.len > 0) {
        const char *written = field_text(field, MATCH_HINT);
        const char *canonical = vocabulary_value(property, written);
        value.kind = PROPERTY_STRING;
        value.text = canonical == written ? written : pstrdup(canonical);
    } else {
        field_expected(field, "a non-empty string, a number or a boolean",
                       field->value.type == jbvBinary
                           ? MATCH_HINT
                           : "To ask for nodes without a property, use a filter with \"is null\".");
    }
    value.length = (int)strlen(value.text);
    return value;
}

void request_read_matches(const Field *field, RequestPart *part) {
    FieldCursor members = field_members(field, REQUEST_MAX_PROPERTIES, MATCH_HINT);
    part->matches = NG_NEW(MatchRule, members.count);
    for (Field member; field_next(&members, &member);) {
        Quantity unit;
        MatchRule *rule = &part->matches[part->match_count++];
        rule->property = field_term(field, member.name, member.name_length, TERM_PROPERTY, &unit);

        FieldCursor values = field_elements(&member, REQUEST_MAX_VALUES);
        if (values.count == 0)
            field_refuse(&member, MATCH_HINT, "allows no value");
        rule->values = NG_NEW(PropertyValue, values.count);
        for (Field value; field_next(&values, &value);)
            rule->values[rule->count++] = read_match_value(&value, rule->property, unit);
    }
}

static Hostlist *expand_hosts(const Field *field) {
    NgText joined = {0};
    FieldCursor cursor = field_elements(field, HOSTLIST_MAX_HOSTS);
    for (Field item; field_next(&cursor, &item);) {
        if (item.value.type != jbvString)
            field_expected(&item, "a hostlist", HOSTS_HINT);
        if (joined.length > 0)
            ng_text_append(&joined, ",", 1);
        ng_text_append(&joined, item.value.val.string.val, item.value.val.string.len);
    }

    NgError error = {0};
    Hostlist *hosts = NG_NEW(Hostlist, 1);
    if (joined.length > 0 && !hostlist_expand(joined.data, joined.length, hosts, &error))
        field_raise(field, &error, HOSTS_HINT);
    if (hosts->count == 0)
        field_refuse(field, "Leave the key out to choose from every node.", "names no host");
    return hosts;
}

Hostlist *request_read_hosts(const Field *field, ExpandedHosts *expanded) {
    if (field->value.type != jbvString && field->value.type != jbvBinary)
        field_expected(field, "a hostlist", HOSTS_HINT);
    void *source = field->value.type == jbvString ? (void *)field->value.val.string.val
                                                  : (void *)field->value.val.binary.data;
    ListCell *known, *hostlist;
    forboth (known, expanded->sources, hostlist, expanded->hostlists)
        if (lfirst(known) == source)
            return lfirst(hostlist);

    Hostlist *hosts = expand_hosts(field);
    if (expanded->allows_unknown_hosts)
        hosts->item_count = 0;
    expanded->total += hosts->count;
    if (expanded->total > REQUEST_MAX_HOSTS)
        field_too_many(field, REQUEST_MAX_HOSTS, "hosts in one request");
    expanded->sources = lappend(expanded->sources, source);
    expanded->hostlists = lappend(expanded->hostlists, hosts);
    return hosts;
}

RangeSet request_read_amounts(const Field *field, const BareNumbers *bare, const char *hint) {
    NgError error = {0};
    RangeSet amounts;
    Quantity only;
    if (field->value.type == jbvString) {
        if (!rangeset_parse_in(field->value.val.string.val, field->value.val.string.len, bare,
                               &amounts, &error))
            field_raise(field, &error, hint);
        return amounts;
    }
    if (field->value.type != jbvNumeric)
        field_expected(field, "a number or a range set",
                       field_is_array(field) ? "A range set is a string, such as \"[4,16]\"."
                                             : hint);
    if (!field_quantity(field, &only, &error) || (bare && !bare->convert(bare, &only, &error)))
        field_raise(field, &error, hint);
    return rangeset_of(only);
}

static bool apply_alias_unit(const BareNumbers *bare, Quantity *number, NgError *error) {
    return quantity_multiply(*number, vocabulary_alias(bare->name)->unit, number, error);
}

static bool refuse_small_size(const BareNumbers *bare, Quantity *number, NgError *error) {
    return vocabulary_check_size(bare->name, *number, error);
}

static Demand read_demand(const Field *item, const ExpandedHosts *reading) {
    Quantity unit;
    const char *term =
        field_term(item->parent, item->name, item->name_length, TERM_RESOURCE, &unit);
    BareNumbers bare = {.convert = refuse_small_size, .name = term};

    if (unit != QUANTITY_ONE)
        bare = (BareNumbers){apply_alias_unit, ng_copy_lower(item->name, item->name_length)};
    bool is_plain =
        unit == QUANTITY_ONE && (reading->allows_bare_sizes || !vocabulary_is_size(term));
    RangeSet amounts = request_read_amounts(item, is_plain ? NULL : &bare, DEMAND_HINT);
    if (amounts.count == 0)
        field_refuse(item, "Amounts are whole numbers unless a bound has a fraction.",
                     "allows no amount: %s", field_shown(item));
    rangeset_restrict(&amounts, 0, 1);
    if (amounts.count == 0)
        field_expected(item, "zero or more", "Ask for an amount that a node could have free.");
    return (Demand){term, amounts};
}

/* One term=amounts, as if it were a member of an object. */
static Field read_entry(const Field *field, TextScan *scan) {
    ResourceEntry entry;
    const char *complaint = resources_take_entry(scan, &entry);
    if (complaint)
        field_expected(field, "term=amount pairs", psprintf("%s " DEMAND_HINT, complaint));
    return (Field){.parent = field,
                   .name = entry.term,
                   .name_length = (int)strlen(entry.term),
                   .value = json_chars(entry.amount, entry.amount_length)};
}

/* Unlike the type's text it takes range sets, and an alias's unit applies to its bare numbers. */
static void read_demand_text(const Field *field, const ExpandedHosts *reading, Demands *demands) {
    const char *text = field->value.val.string.val;
    TextScan scan = {text, text + field->value.val.string.len};
    int capacity = 0;
    text_skip_space(&scan);
    if (!text_rest(&scan))
        return;
    do {
        if (demands->count == RESOURCES_MAX_TERMS)
            field_too_many(field, RESOURCES_MAX_TERMS, "entries");
        Field item = read_entry(field, &scan);
        NG_PUSH(demands->items, demands->count, capacity, read_demand(&item, reading));
    } while (text_take(&scan, ','));
}

Demands request_read_demands(const Field *field, const ExpandedHosts *reading) {
    Demands demands = {.given = field != NULL};
    if (!field)
        return demands;
    if (field->value.type == jbvString) {
        read_demand_text(field, reading, &demands);
    } else {
        if (!field_is_object(field))
            field_expected(field, "resources", DEMAND_HINT);
        FieldCursor cursor = field_members(field, RESOURCES_MAX_TERMS, DEMAND_HINT);
        demands.items = NG_NEW(Demand, cursor.count);
        for (Field item; field_next(&cursor, &item);)
            if (item.value.type != jbvNull)
                demands.items[demands.count++] = read_demand(&item, reading);
    }
    sort_by_term(field, demands.items, demands.count, sizeof(Demand));

    int kept = 0; /* zero is the same as absent */
    for (int i = 0; i < demands.count; i++) {
        const RangeSet *amounts = &demands.items[i].amounts;
        if (amounts->ranges[amounts->count - 1].high > 0)
            demands.items[kept++] = demands.items[i];
    }
    demands.count = kept;
    return demands;
}
