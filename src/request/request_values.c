#include "request/request_values.h"

#include "request/request_formula.h"
#include "request/request_limits.h"
#include "types/resources_datum.h"

#define PROPERTY_HINT "Name a property of the nodes, such as \"rack\"."
#define LIMIT_HINT "Give a number for each property, as in {\"rack\": 1}."
#define MATCH_HINT "List the allowed values, as in {\"os\": \"linux\", \"rack\": [\"r1\", \"r2\"]}."
#define HOSTS_HINT "Write a hostlist, such as \"n[01-16],gpu1\"."
#define FORMULA_HINT "Write a formula as a string, such as \"load_avg / num_proc\"."
#define DEMAND_HINT "Write resources like \"cpus=8,memory=32GiB\" or {\"cpus\": \"[4,16]\"}."

/* Keys that differ in JSON can be one term, by letter case or through an alias. */
static void sort_by_term(const Field *field, void *items, int count, size_t size) {
    if (count < 2)
        return;
    qsort(items, count, size, term_name_compare);
    for (int i = 1; i < count; i++) {
        const void *item = (char *)items + i * size;
        if (term_name_compare((const char *)item - size, item) == 0)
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

static TermList read_properties(const Field *field) {
    FieldCursor cursor = field_elements(field, REQUEST_MAX_PROPERTIES);
    const char **names = NG_NEW(const char *, cursor.count);
    for (Field item; field_next(&cursor, &item);)
        names[cursor.next - 1] = request_read_property(&item);
    return term_list_of(names, cursor.count);
}

static TermList read_exclusive(const Field *field, RequestPart *part) {
    if (field->value.type == jbvString || field_is_array(field))
        return read_properties(field);
    if (field->value.type != jbvBool)
        field_expected(field, "a boolean or a list of properties",
                       "Write true for the chosen nodes, or [\"rack\"] for their whole racks.");
    part->exclusive = field->value.val.boolean;
    return (TermList){0};
}

static PropertyLimits read_limits(const Field *field) {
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
    JsonbValue json = field->value;
    PropertyValue value;

    if (json.type == jbvNumeric && unit != QUANTITY_ONE)
        json.val.numeric = numeric_mul_opt_error(json.val.numeric, quantity_to_numeric(unit), NULL);
    if (!json_property_value(&json, &value))
        field_expected(field, "a non-empty string, a number or a boolean",
                       json.type == jbvBinary
                           ? MATCH_HINT
                           : "To ask for nodes without a property, use a filter with \"is null\".");

    if (value.kind == PROPERTY_STRING) {
        value.text = pstrdup(vocabulary_value(property, pnstrdup(value.text, value.length)));
        value.length = (int)strlen(value.text);
    }
    return value;
}

static MatchRule read_match(const Field *member) {
    Quantity unit;
    MatchRule rule = {.property = field_term(member->parent, member->name, member->name_length,
                                             TERM_PROPERTY, &unit)};
    FieldCursor values = field_elements(member, REQUEST_MAX_VALUES);

    if (values.count == 0)
        field_refuse(member, MATCH_HINT, "allows no value");
    rule.values = NG_NEW(PropertyValue, values.count);
    for (Field value; field_next(&values, &value);)
        rule.values[rule.count++] = read_match_value(&value, rule.property, unit);
    return rule;
}

static MatchRule *read_matches(const Field *field, int *count) {
    FieldCursor cursor = field_members(field, REQUEST_MAX_PROPERTIES, MATCH_HINT);
    MatchRule *matches = NG_NEW(MatchRule, cursor.count);

    for (Field member; field_next(&cursor, &member);)
        matches[cursor.next - 1] = read_match(&member);
    *count = cursor.count;
    return matches;
}

static DeviceRule read_device_rule(const Field *member, const char *hint) {
    DeviceRule rule = {
        .term = field_term(member->parent, member->name, member->name_length, TERM_RESOURCE, NULL)};
    FieldCursor cursor = field_members(member, REQUEST_MAX_PROPERTIES, hint);

    for (Field item; field_next(&cursor, &item);) {
        const char *key = ng_copy_lower(item.name, item.name_length);
        bool is_match = strcmp(key, "match") == 0;

        if (!is_match && strcmp(key, "same") != 0)
            field_refuse(&item, hint, "is neither \"match\" nor \"same\"");
        if (item.value.type == jbvNull)
            continue;
        if (is_match ? rule.matches != NULL : rule.same.names != NULL)
            field_refuse(&item, "Keys ignore letter case.", "is given more than once");
        if (is_match)
            rule.matches = read_matches(&item, &rule.match_count);
        else
            rule.same = read_properties(&item);
    }
    return rule;
}

static void store_device_rules(const RequestRule *rule, const Field *field, RequestPart *part) {
    FieldCursor cursor = field_members(field, REQUEST_MAX_PROPERTIES, rule->hint);
    DeviceRule *rules = NG_NEW(DeviceRule, cursor.count);
    int count = 0;

    for (Field member; field_next(&cursor, &member);)
        if (member.value.type != jbvNull)
            rules[count++] = read_device_rule(&member, rule->hint);
    sort_by_term(field, rules, count, sizeof(DeviceRule));
    rule_store(rule, part, rules, count);
}

static RequestFormula read_formula(const RequestRule *rule, const Field *field,
                                   const RequestReading *reading) {
    if (field->value.type != jbvString)
        field_expected(field, "a formula", FORMULA_HINT);

    RequestFormula formula =
        request_formula(field->value.val.string.val, field->value.val.string.len,
                        field->parent ? field_path(field) : rule->name);
    if (!reading->allows_bare_sizes)
        request_formula_check_sizes(&formula);
    return formula;
}

static void store_filters(const RequestRule *rule, const Field *field,
                          const RequestReading *reading, RequestPart *part) {
    FieldCursor cursor = field_elements(field, REQUEST_MAX_FILTERS);
    RequestFormula *filters = NG_NEW(RequestFormula, cursor.count);

    for (Field item; field_next(&cursor, &item);)
        filters[cursor.next - 1] = read_formula(rule, &item, reading);
    rule_store(rule, part, filters, cursor.count);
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

Hostlist *request_read_hosts(const Field *field, RequestReading *reading) {
    if (field->value.type != jbvString && field->value.type != jbvBinary)
        field_expected(field, "a hostlist", HOSTS_HINT);
    void *source = field->value.type == jbvString ? (void *)field->value.val.string.val
                                                  : (void *)field->value.val.binary.data;
    ListCell *known, *hostlist;
    forboth (known, reading->host_sources, hostlist, reading->hostlists)
        if (lfirst(known) == source)
            return lfirst(hostlist);

    Hostlist *hosts = expand_hosts(field);
    if (reading->allows_unknown_hosts)
        hosts->item_count = 0;
    reading->host_count += hosts->count;
    if (reading->host_count > REQUEST_MAX_HOSTS)
        field_too_many(field, REQUEST_MAX_HOSTS, "hosts in one request");
    reading->host_sources = lappend(reading->host_sources, source);
    reading->hostlists = lappend(reading->hostlists, hosts);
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

static Demand read_demand(const Field *item, const RequestReading *reading) {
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
                     "allows no amount: %s", json_excerpt(&item->value));
    rangeset_restrict(&amounts, 0, 1);
    if (amounts.count == 0)
        field_expected(item, "zero or more", "Ask for an amount that a node could have free.");
    return (Demand){term, amounts};
}

/* Reads one term=amounts, and returns it as if it were a member of an object. */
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

/* Unlike the type resources, this takes range sets, and gives bare numbers an alias's unit. */
static void read_demand_text(const Field *field, const RequestReading *reading, Demands *demands) {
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

static Demands read_demands(const Field *field, const RequestReading *reading) {
    Demands demands = {0};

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

    int kept = 0; /* An amount of zero is the same as none. */
    for (int i = 0; i < demands.count; i++) {
        const RangeSet *amounts = &demands.items[i].amounts;
        if (amounts->ranges[amounts->count - 1].high > 0)
            demands.items[kept++] = demands.items[i];
    }
    demands.count = kept;
    return demands;
}

static Resources read_single_amounts(const Field *field, const RequestReading *reading) {
    Demands demands = read_demands(field, reading);
    Resources piece = {demands.count, NG_NEW(ResourceAmount, demands.count)};

    for (int i = 0; i < demands.count; i++) {
        const Demand *demand = &demands.items[i];
        if (!rangeset_is_single(&demand->amounts))
            field_refuse(field, "Only \"nodes\", \"per_node\" and \"total\" take range sets.",
                         "must give one amount of \"%s\"", demand->term);
        piece.items[i] = (ResourceAmount){demand->term, demand->amounts.ranges[0].low};
    }
    return piece;
}

/* The stored form is at most some times longer than the text, so a huge one is never printed. */
static void check_labels(const RequestRule *rule, const Field *field) {
    if (!field_is_object(field))
        field_expected(field, "an object", rule->hint);

    int stored_bytes = field->value.val.binary.len;
    if (stored_bytes > 16 * REQUEST_MAX_LABEL_BYTES ||
        strlen(JsonbToCString(NULL, field->value.val.binary.data, stored_bytes)) >
            REQUEST_MAX_LABEL_BYTES)
        field_too_many(field, REQUEST_MAX_LABEL_BYTES, "bytes");
}

static void store_number(const RequestRule *rule, RequestPart *part, int number) {
    bool truth = number != 0;
    rule_store(rule, part, rule->storage.item_size == sizeof(bool) ? (void *)&truth : &number, 1);
}

void request_read_value(const RequestRule *rule, const Field *field, RequestReading *reading,
                        RequestPart *part) {
    switch (rule->kind) {
    case RULE_OWN_READER:
        break;
    case RULE_LABELS:
        check_labels(rule, field);
        break;
    case RULE_BOOLEAN:
        store_number(rule, part, field_boolean(field));
        break;
    case RULE_NUMBER:
        store_number(rule, part, field_count(field, rule->hint));
        break;
    case RULE_CHOICE:
        store_number(rule, part, field_choice(field, rule->words, rule->hint));
        break;
    case RULE_PROPERTY:
        rule_store(rule, part, (const void *)(const char *[]){request_read_property(field)}, 1);
        break;
    case RULE_PROPERTIES:
    case RULE_EXCLUSIVE: {
        TermList list =
            rule->kind == RULE_EXCLUSIVE ? read_exclusive(field, part) : read_properties(field);
        rule_store(rule, part, (const void *)list.names, list.count);
        break;
    }
    case RULE_LIMITS: {
        PropertyLimits limits = read_limits(field);
        rule_store(rule, part, limits.items, limits.count);
        break;
    }
    case RULE_MATCHES: {
        int count;
        MatchRule *matches = read_matches(field, &count);
        rule_store(rule, part, matches, count);
        break;
    }
    case RULE_DEVICES:
        store_device_rules(rule, field, part);
        break;
    case RULE_FORMULA:
        rule_store(rule, part, (RequestFormula[]){read_formula(rule, field, reading)}, 1);
        break;
    case RULE_FILTERS:
        store_filters(rule, field, reading, part);
        break;
    case RULE_HOSTS:
        rule_store(rule, part, (const void *)(Hostlist *[]){request_read_hosts(field, reading)}, 1);
        break;
    case RULE_DEMANDS: {
        Demands demands = read_demands(field, reading);
        rule_store(rule, part, demands.items, demands.count);
        break;
    }
    case RULE_AMOUNTS: {
        Resources amounts = read_single_amounts(field, reading);
        rule_store(rule, part, amounts.items, amounts.count);
        break;
    }
    }
}
