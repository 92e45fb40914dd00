#include "request/request_shape.h"

#include "core/base/name_table.h"
#include "request/request_formula.h"
#include "request/request_limits.h"
#include "request/request_time.h"

#define NODES_HINT "Give a number from 1 up, a range set such as \"[4,16]\", \"all\" or \"listed\"."
#define PARTS_HINT "Write an array of requests, as in [{\"nodes\": 1}, {\"nodes\": 4}]."

/* What a part takes from those around it. */
typedef struct OuterParts {
    int depth;
    const RequestPart *nearest; /* NULL for the request itself. */
    bool ranked;
    RequestReading *reading;
} OuterParts;

/* What a part tells those around it. */
typedef struct PartSummary {
    int64 leaves; /* Copies are expanded. */
    bool ranked;
} PartSummary;

static PartSummary read_part(const RequestKeys *keys, OuterParts outer, RequestPart *part);

static void check_scope(const RequestKeys *keys, const RequestRule *rule, bool is_inner) {
    const Field *field = request_key(keys, rule_key(rule));

    if (rule->scope == SCOPE_OUTERMOST && is_inner)
        field_refuse(field, "Move it to the outermost request.", "cannot be used in a part");
    if (rule->scope == SCOPE_INNER && !is_inner)
        field_refuse(field, psprintf("Write {\"parts\": [{\"%s\": 3, ...}]}.", rule->name),
                     "can be used only in a part");
    if (rule->scope == SCOPE_LEAF && request_key(keys, KEY_PARTS))
        field_refuse(field, "Move it into each part that it is meant for.",
                     "cannot be used beside \"parts\"");
}

/* Reads each key that the table of rules says enough about. */
static void read_rules(const RequestKeys *keys, const OuterParts *outer, RequestPart *part) {
    if (outer->nearest)
        RULES_FOREACH (rule)
            if (rule->is_inherited)
                rule_copy(rule, part, outer->nearest);

    for (RequestKey key = 0; key < KEY_COUNT; key++) {
        const RequestRule *rule = &request_rules[key];
        const Field *field = request_key(keys, key);

        if (!field)
            continue;
        check_scope(keys, rule, outer->nearest != NULL);
        request_read_value(rule, field, outer->reading, part);
        if (rule->needs && rule_count(rule, part) && !request_key(keys, rule_key(rule->needs)))
            field_refuse(field, rule->hint, "needs \"%s\"", rule->needs->name);
    }
}

/* Where tasks use a term, the search only checks its total. It cannot fit a range to that total. */
static void check_task_totals(const Field *total, const RequestPart *part) {
    NG_FOREACH (item, part->per_task.items, part->per_task.count) {
        const Demand *per_node = demands_find(&part->per_node, item->term);
        if (per_node && !rangeset_is_single(&per_node->amounts) &&
            demands_find(&part->total, item->term))
            field_refuse(total, "Give \"per_node\" one amount of it, or leave it out of \"total\".",
                         "cannot name \"%s\", which is in \"per_task\" and has a range in "
                         "\"per_node\"",
                         ng_excerpt(item->term, strlen(item->term)));
    }
}

static void check_asks_something(const Field *field, int terms) {
    if (field && terms == 0)
        field_refuse(field, "Ask for some resource, as in \"cpus=8\".", "asks for nothing");
}

static void settle_shares(const RequestKeys *keys, RequestPart *part) {
    const Field *total = request_key(keys, KEY_TOTAL);

    check_asks_something(total, part->total.count);
    check_asks_something(request_key(keys, KEY_PER_TASK), part->per_task.count);
    check_task_totals(total, part);
    part->per_node.given = request_key(keys, KEY_PER_NODE) != NULL;
    part->total.given = total != NULL;
    part->whole = !part->per_node.given && !total && !part->tasks;
}

/* Each host becomes an item of its own, so that a hole in a range is an unknown host. */
static void take_every_host(const Field *nodes, RequestPart *part) {
    NameTable distinct = {0};

    if (!part->hosts)
        field_refuse(nodes,
                     "List them beside it, as in {\"nodes\": \"listed\", \"hosts\": \"n[1-4]\"}.",
                     "is \"listed\", which needs \"hosts\"");

    /* Other choices may share the hostlist. */
    part->hosts = memcpy(ng_alloc(sizeof(Hostlist)), part->hosts, sizeof(Hostlist));
    part->hosts->item_count = part->hosts->item_count ? part->hosts->count : 0;
    part->hosts->item_ends = NG_NEW(int, part->hosts->count);
    for (int i = 0; i < part->hosts->count; i++) {
        part->hosts->item_ends[i] = i + 1;
        name_table_intern(&distinct, part->hosts->names[i], strlen(part->hosts->names[i]));
        ng_check_interrupts_at((size_t)i);
    }
    part->nodes = rangeset_of(distinct.count * QUANTITY_ONE);
    part->takes_every_host = true;
}

static void read_node_count(const Field *nodes, RequestPart *part) {
    part->node_count = NODES_AMONG;
    if (!nodes) {
        if (part->total.given || part->tasks > 0)
            part->node_count = NODES_OPEN;
        else
            part->nodes = rangeset_of(QUANTITY_ONE);
    } else if (field_is_word(nodes, "all")) {
        part->node_count = NODES_ALL;
    } else if (field_is_word(nodes, "listed")) {
        take_every_host(nodes, part);
    } else if (nodes->value.type == jbvNumeric) {
        part->nodes = rangeset_of(field_count(nodes, NODES_HINT) * QUANTITY_ONE);
    } else if (nodes->value.type == jbvString &&
               !strpbrk(field_text(nodes, NODES_HINT), ",0123456789")) {
        field_expected(nodes, "a number, a range set, \"all\" or \"listed\"", NODES_HINT);
    } else {
        part->nodes = request_read_amounts(nodes, NULL, NODES_HINT);
        rangeset_restrict(&part->nodes, QUANTITY_ONE, QUANTITY_ONE);
        if (part->nodes.count == 0 || part->nodes.ranges[0].low > PG_INT32_MAX * QUANTITY_ONE)
            field_refuse(nodes, NODES_HINT, "allows no whole number from 1 to %d: %s", PG_INT32_MAX,
                         json_excerpt(&nodes->value));
    }
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static PartSummary read_parts(const Field *parts, OuterParts outer, RequestPart *part) {
    if (!field_is_array(parts) || JsonContainerSize(parts->value.val.binary.data) == 0)
        field_expected(parts, "an array of one or more requests", PARTS_HINT);
    if (outer.depth == REQUEST_MAX_DEPTH)
        field_too_many(parts, REQUEST_MAX_DEPTH, "levels of parts");

    outer.depth++;
    outer.nearest = part;
    outer.ranked |= part->rank.compiled != NULL;

    PartSummary all = {0};
    FieldCursor cursor = field_elements(parts, REQUEST_MAX_PARTS);
    part->node_count = NODES_OPEN;
    part->parts = NG_NEW(RequestPart, cursor.count);
    for (Field item; field_next(&cursor, &item);) {
        RequestKeys keys;

        if (!field_is_object(&item))
            field_expected(&item, "an object", PARTS_HINT);
        request_keys_read(&keys, item.value.val.binary.data, &item);

        PartSummary inner = read_part(&keys, outer, &part->parts[part->part_count++]);
        all.ranked |= inner.ranked;
        all.leaves += inner.leaves;
        if (all.leaves > REQUEST_MAX_PARTS)
            field_too_many(parts, REQUEST_MAX_PARTS, "parts, copies included");
    }
    return all;
}

/* Fills a zeroed part. What follows read_rules is where a key's default depends on other keys. */
static PartSummary read_part(const RequestKeys *keys, OuterParts outer, RequestPart *part) {
    const Field *fit = request_key(keys, KEY_FIT), *parts = request_key(keys, KEY_PARTS);
    PartSummary summary = {.leaves = 1};

    part->copies = 1;
    read_rules(keys, &outer, part);
    if (part->rank.compiled && !fit)
        part->fit = FIT_RANK;
    if (!part->rank.compiled && !outer.nearest)
        part->rank = request_default_rank();
    if (parts) {
        summary = read_parts(parts, outer, part);
    } else {
        settle_shares(keys, part);
        read_node_count(request_key(keys, KEY_NODES), part);
    }
    part->exclusive |= part->whole || part->exclusive_groups.count > 0;

    summary.leaves *= part->copies;
    summary.ranked |= part->rank.compiled != NULL;
    if (part->fit == FIT_RANK && !summary.ranked && !outer.ranked) {
        if (fit)
            field_refuse(fit, "Add \"rank\" to the request, or set nodegroup.default_rank.",
                         "is \"rank\", but there is no formula to rank by");
        part->fit = FIT_TIGHTEST; /* It was inherited for the sake of another part's formula. */
    }
    return summary;
}

void request_read_shape(const RequestKeys *keys, RequestReading *reading, RequestPart *shape) {
    read_part(keys, (OuterParts){.reading = reading}, shape);
    if (keys->given[KEY_PREEMPTIBLE])
        shape->grace = request_read_grace(&keys->fields[KEY_PREEMPTIBLE]);
    if (shape->grace && shape->preempts)
        field_refuse(&keys->fields[KEY_PREEMPT],
                     "Leave one out, or they could displace each other for ever.",
                     "cannot be used beside \"preemptible\"");
}
