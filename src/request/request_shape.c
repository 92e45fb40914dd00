/* Reads what a request asks for, part by part, and refuses keys that cannot apply together. */
#include "request/request_field.h"

#define NODES_HINT "Give a number from 1 up, a range set such as \"[4,16]\", or \"all\"."
#define PARTS_HINT "Write an array of requests, as in [{\"nodes\": 1}, {\"nodes\": 4}]."
#define TASKS_HINT "Give both, as in {\"tasks\": 8, \"per_task\": \"cpus=2\"}."
#define FORMULA_HINT "Write a formula as a string, such as \"load_avg / num_proc\"."

/* What a part takes from those around it. */
typedef struct Outer {
    int depth;
    bool ranked;
    Fit fit;
    bool prefer_most;
    ExpandedHosts *hosts;
} Outer;

/* What a part tells those around it. */
typedef struct Inner {
    int64 leaves; /* copies expanded */
    bool ranked;
} Inner;

static Inner read_part(const RequestKeys *keys, Outer outer, RequestPart *part);

static RequestFormula read_formula(const Field *field, const char *key,
                                   const ExpandedHosts *reading) {
    if (field->value.type != jbvString)
        field_expected(field, "a formula", FORMULA_HINT);
    RequestFormula formula =
        request_formula(field->value.val.string.val, field->value.val.string.len,
                        field->parent ? field_path(field) : key);
    if (!reading->allows_bare_sizes)
        request_formula_check_sizes(&formula);
    return formula;
}

static void read_eligibility(const RequestKeys *keys, ExpandedHosts *expanded, RequestPart *part) {
    const Field *match = request_key(keys, KEY_MATCH);
    const Field *filter = request_key(keys, KEY_FILTER);
    const Field *hosts = request_key(keys, KEY_HOSTS);
    if (match)
        request_read_matches(match, part);
    if (hosts)
        part->hosts = request_read_hosts(hosts, expanded);
    if (filter) {
        FieldCursor cursor = field_elements(filter, REQUEST_MAX_FILTERS);
        part->filters = NG_NEW(RequestFormula, cursor.count);
        for (Field item; field_next(&cursor, &item);)
            part->filters[part->filter_count++] = read_formula(&item, "filter", expanded);
    }
}

static void refuse_nothing(const Field *field) {
    field_refuse(field, "Ask for some resource, as in \"cpus=8\".", "asks for nothing");
}

static Resources read_per_task(const Field *field, const ExpandedHosts *reading) {
    Demands demands = request_read_demands(field, reading);
    if (demands.count == 0)
        refuse_nothing(field);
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

static const Demand *find_demand(const Demands *demands, const char *term) {
    NG_FOREACH (demand, demands->items, demands->count)
        if (strcmp(demand->term, term) == 0)
            return demand;
    return NULL;
}

/* The search takes the total of a term that tasks use as a check, and fits no range to it. */
static void check_task_totals(const Field *total, const RequestPart *part) {
    NG_FOREACH (item, part->per_task.items, part->per_task.count) {
        const Demand *per_node = find_demand(&part->per_node, item->term);
        if (per_node && !rangeset_is_single(&per_node->amounts) &&
            find_demand(&part->total, item->term))
            field_refuse(total, "Give \"per_node\" one amount of it, or leave it out of \"total\".",
                         "cannot name \"%s\", which is in \"per_task\" and has a range in "
                         "\"per_node\"",
                         ng_excerpt(item->term, strlen(item->term)));
    }
}

static void read_shares(const RequestKeys *keys, const ExpandedHosts *reading, RequestPart *part) {
    const Field *total = request_key(keys, KEY_TOTAL);
    const Field *tasks = request_key(keys, KEY_TASKS);
    const Field *per_task = request_key(keys, KEY_PER_TASK);
    part->per_node = request_read_demands(request_key(keys, KEY_PER_NODE), reading);
    part->total = request_read_demands(total, reading);
    if (total && part->total.count == 0)
        refuse_nothing(total);
    if (tasks)
        part->tasks = field_count(tasks, TASKS_HINT);
    if (per_task)
        part->per_task = read_per_task(per_task, reading);
    if (tasks && !per_task)
        field_refuse(tasks, TASKS_HINT, "needs \"per_task\"");
    if (per_task && !tasks)
        field_refuse(per_task, TASKS_HINT, "needs \"tasks\"");
    check_task_totals(total, part);
    part->whole = !part->per_node.given && !total && !tasks;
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
    } else if (nodes->value.type == jbvNumeric) {
        part->nodes = rangeset_of(field_count(nodes, NODES_HINT) * QUANTITY_ONE);
    } else if (nodes->value.type == jbvString &&
               !strpbrk(field_text(nodes, NODES_HINT), ",0123456789")) {
        field_expected(nodes, "a number, a range set or \"all\"", NODES_HINT);
    } else {
        part->nodes = request_read_amounts(nodes, NULL, NODES_HINT);
        rangeset_restrict(&part->nodes, QUANTITY_ONE, QUANTITY_ONE);
        if (part->nodes.count == 0 || part->nodes.ranges[0].low > PG_INT32_MAX * QUANTITY_ONE)
            field_refuse(nodes, NODES_HINT, "allows no whole number from 1 to %d: %s", PG_INT32_MAX,
                         field_shown(nodes));
    }
}

static void read_exclusive(const Field *field, RequestPart *part) {
    if (field && field->value.type == jbvBool)
        part->exclusive = field->value.val.boolean;
    else if (field && field->value.type != jbvString && !field_is_array(field))
        field_expected(field, "a boolean or a list of properties",
                       "Write true for the chosen nodes, or [\"rack\"] for their whole racks.");
    else
        part->exclusive_groups = request_read_properties(field);
    part->exclusive |= part->whole || part->exclusive_groups.count > 0;
}

static void read_spread(const RequestKeys *keys, RequestPart *part) {
    const Field *compact = request_key(keys, KEY_COMPACT);
    const Field *balance = request_key(keys, KEY_BALANCE);
    part->same = request_read_properties(request_key(keys, KEY_SAME));
    part->max_per = request_read_limits(request_key(keys, KEY_MAX_PER));
    part->max_groups = request_read_limits(request_key(keys, KEY_MAX_GROUPS));
    part->compact = compact ? request_read_property(compact) : NULL;
    part->balance = balance && field_boolean(balance);
    if (part->balance && !compact)
        field_refuse(balance, "Name the property to balance over, as in \"compact\": \"switch\".",
                     "needs \"compact\"");
}

static void read_goals(const RequestKeys *keys, const Outer *outer, RequestPart *part) {
    static const char *const fits[] = {
        [FIT_TIGHTEST] = "tightest", [FIT_LARGEST] = "largest", [FIT_RANK] = "rank"};
    static const char *const preferences[] = {"least", "most"};
    const Field *rank = request_key(keys, KEY_RANK);
    const Field *fit = request_key(keys, KEY_FIT);
    const Field *prefer = request_key(keys, KEY_PREFER);

    if (rank)
        part->rank = read_formula(rank, "rank", outer->hosts);
    else if (outer->depth == 0)
        part->rank = request_default_rank();

    part->fit = rank ? FIT_RANK : outer->fit;
    if (fit)
        part->fit = field_choice(fit, fits, NG_LENGTH(fits),
                                 "Write \"tightest\", \"largest\" or \"rank\".");
    part->prefer_most = outer->prefer_most;
    if (prefer)
        part->prefer_most = field_choice(prefer, preferences, NG_LENGTH(preferences),
                                         "Write \"least\" or \"most\".");
}

static void refuse_keys(const RequestKeys *keys, uint32 unwanted, const char *complaint,
                        const char *hint) {
    if (keys->given & unwanted)
        field_refuse(&keys->fields[__builtin_ctz(keys->given & unwanted)], hint, "%s", complaint);
}

/* Recursion ends at REQUEST_MAX_DEPTH. */
static Inner read_inner_part(const Field *field, Outer outer, RequestPart *part) {
    if (!field_is_object(field))
        field_expected(field, "an object", PARTS_HINT);
    RequestKeys keys;
    keys.given = 0;
    request_keys_read(&keys, field->value.val.binary.data, field);
    refuse_keys(&keys, ~0U << KEY_START, "cannot be used in a part",
                "Move it to the outermost request.");

    Inner inner = read_part(&keys, outer, part);
    const Field *copies = request_key(&keys, KEY_COPIES);
    if (copies)
        part->copies = field_count(copies, "Say how many times the part is wanted.");
    inner.leaves *= part->copies;
    return inner;
}

static Inner read_parts(const RequestKeys *keys, Outer outer, RequestPart *part) {
    const Field *parts = request_key(keys, KEY_PARTS);
    refuse_keys(keys,
                1U << KEY_NODES | 1U << KEY_PER_NODE | 1U << KEY_TOTAL | 1U << KEY_TASKS |
                    1U << KEY_PER_TASK,
                "cannot be used beside \"parts\"", "Move it into each part that it is meant for.");
    if (!field_is_array(parts) || JsonContainerSize(parts->value.val.binary.data) == 0)
        field_expected(parts, "an array of one or more requests", PARTS_HINT);
    if (outer.depth == REQUEST_MAX_DEPTH)
        field_too_many(parts, REQUEST_MAX_DEPTH, "levels of parts");

    outer.depth++;
    outer.ranked |= part->rank.compiled != NULL;
    outer.fit = part->fit;
    outer.prefer_most = part->prefer_most;

    Inner all = {0};
    FieldCursor cursor = field_elements(parts, REQUEST_MAX_PARTS);
    part->node_count = NODES_OPEN;
    part->parts = NG_NEW(RequestPart, cursor.count);
    for (Field item; field_next(&cursor, &item);) {
        Inner inner = read_inner_part(&item, outer, &part->parts[part->part_count++]);
        all.ranked |= inner.ranked;
        all.leaves += inner.leaves;
        if (all.leaves > REQUEST_MAX_PARTS)
            field_too_many(parts, REQUEST_MAX_PARTS, "parts, copies included");
    }
    return all;
}

static void read_relations(const RequestKeys *keys, RequestPart *part) {
    const Field *share_nodes = request_key(keys, KEY_SHARE_NODES);
    const Field *apart = request_key(keys, KEY_APART);
    part->share_nodes = share_nodes && field_boolean(share_nodes);
    part->apart = request_read_properties(apart);
    if (part->part_count == 0 && (part->share_nodes || part->apart.count > 0))
        field_refuse(part->share_nodes ? share_nodes : apart,
                     "Write it beside the \"parts\" that it relates.", "needs \"parts\"");
}

/* Fills a zeroed part. */
static Inner read_part(const RequestKeys *keys, Outer outer, RequestPart *part) {
    Inner inner = {.leaves = 1};
    part->copies = 1;
    read_eligibility(keys, outer.hosts, part);
    read_spread(keys, part);
    read_goals(keys, &outer, part);
    if (request_key(keys, KEY_PARTS)) {
        inner = read_parts(keys, outer, part);
    } else {
        read_shares(keys, outer.hosts, part);
        read_node_count(request_key(keys, KEY_NODES), part);
    }
    read_exclusive(request_key(keys, KEY_EXCLUSIVE), part);
    read_relations(keys, part);

    const Field *fit = request_key(keys, KEY_FIT);
    inner.ranked |= part->rank.compiled != NULL;
    if (part->fit == FIT_RANK && !inner.ranked && !outer.ranked) {
        if (fit)
            field_refuse(fit, "Add \"rank\" to the request, or set nodegroup.default_rank.",
                         "is \"rank\", but there is no formula to rank by");
        part->fit = FIT_TIGHTEST; /* inherited for the sake of another part's formula */
    }
    return inner;
}

void request_read_shape(const RequestKeys *keys, ExpandedHosts *hosts, RequestPart *shape) {
    refuse_keys(keys, 1U << KEY_COPIES, "can be used only in a part",
                "Write {\"parts\": [{\"copies\": 3, ...}]}.");
    read_part(keys, (Outer){.fit = FIT_TIGHTEST, .hosts = hosts}, shape);
}
